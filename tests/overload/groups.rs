//! Groups share a pool's threads and its queue.

use std::sync::mpsc;

use crewpool::JoinErrorKind::{Evicted, Expired};
use crewpool::Priority::{High, Low};
use crewpool::RejectReason::{GroupLimit, Saturated};
use crewpool::RejectionPolicy::{Block, CallerRuns, DiscardOldest};
use crewpool::{JoinErrorKind, ThreadPoolExecutor};

use crate::support::*;

/// A task of this group that runs until its `Held` is dropped. It may not have started.
fn submit_held(pool: &ThreadPoolExecutor, group: &str) -> Held {
    let (held, task) = Held::task();
    pool.task().group(group).execute(task).unwrap();
    held
}

fn hold_in(pool: &ThreadPoolExecutor, group: &str) -> Held {
    let held = submit_held(pool, group);
    held.wait_until_started();
    held
}

/// Returns how many got in before the group met its limit.
fn flood(pool: &ThreadPoolExecutor, group: &str) -> usize {
    let answers = std::iter::repeat_with(|| pool.task().group(group).try_execute(|| ()));
    answers
        .take_while(|answer| {
            answer.as_ref().inspect_err(|it| assert_eq!(it.reason(), GroupLimit)).is_ok()
        })
        .count()
}

#[test]
fn a_quiet_groups_task_starts_ahead_of_a_flood() {
    let (pool, log) = (sized(1, 1, 100).build().unwrap(), Log::new());
    let held = hold_in(&pool, "flood");
    (0..50).for_each(|_| {
        pool.task().group("flood").priority(High).execute(log.task("flood")).unwrap()
    });
    pool.task().group("quiet").priority(Low).execute(log.task("quiet")).unwrap();
    std::thread::sleep(MOMENT);
    drop(held);
    pool.close();
    assert_eq!(log.entries()[0], "quiet");
}

#[test]
fn within_a_group_the_order_is_by_priority_and_then_age() {
    let (pool, log) = (sized(1, 1, 100).build().unwrap(), Log::new());
    let held = hold_in(&pool, "other");
    pool.task().group(7_u8).priority(Low).execute(log.task("low")).unwrap();
    pool.task().group(7_i64).execute(log.task("first")).unwrap();
    pool.task().group(7_u32).execute(log.task("second")).unwrap();
    pool.task().group(7_u64).priority(High).execute(log.task("high")).unwrap();
    assert_eq!(pool.stats().active_groups, 2);
    drop(held);
    pool.close();
    assert_eq!(log.entries(), ["high", "first", "second", "low"]);
}

#[test]
fn tasks_that_were_there_before_the_first_group_form_one_together() {
    let (pool, log) = (sized(1, 1, 100).build().unwrap(), Log::new());
    let held = hold(&pool);
    (0..50).for_each(|_| pool.execute(log.task("plain")).unwrap());
    pool.task().group("quiet").execute(log.task("quiet")).unwrap();
    let heaviest = &pool.groups()[0];
    assert_eq!((&*heaviest.name, heaviest.running, heaviest.queued), ("(no group)", 1, 50));
    std::thread::sleep(MOMENT);
    drop(held);
    pool.close();
    assert_eq!((log.entries()[0], log.entries().len()), ("quiet", 51));
}

#[test]
fn fair_sharing_groups_by_name_or_else_by_call_site() {
    let pool = sized(1, 1, 1_000).fair_sharing(true).build().unwrap();
    pool.pause();
    (0..3).for_each(|_| pool.execute(|| ()).unwrap());
    let line = line!() - 1;
    pool.execute(|| ()).unwrap();
    pool.task().name("mail").execute(|| ()).unwrap();
    pool.task().name("mail").execute(|| ()).unwrap();
    (0..4).for_each(|_| pool.task().name("mail").group("acme").execute(|| ()).unwrap());
    let groups = Vec::from_iter(pool.groups().into_iter().map(|group| (group.name, group.queued)));
    assert_eq!(
        (groups.len(), &groups[0], &groups[2]),
        (4, &("acme".into(), 4), &("mail".into(), 2))
    );
    assert!(groups[1].0.starts_with(&format!("{}:{line}:", file!())), "{groups:?}");
    // Names past the cap on labels are still told apart.
    (0..200).for_each(|n| pool.task().name(format!("task-{}", n % 100)).execute(|| ()).unwrap());
    assert_eq!((pool.stats().active_groups, pool.groups().len()), (104, 10));
}

#[test]
fn a_flood_is_refused_while_quiet_groups_still_get_in() {
    let pool = sized(1, 1, 100).build().unwrap();
    let _held = hold_in(&pool, "flood");
    assert_eq!(flood(&pool, "flood"), 80);
    let message = pool.task().group("flood").execute(|| ()).unwrap_err().to_string();
    assert!(message.contains("no more room for this group"), "{message}");
    assert_eq!(flood(&pool, "second flood"), 16);
    (0..4).for_each(|quiet| pool.task().group(quiet).execute(|| ()).unwrap());
    assert_eq!(pool.task().group("too late").execute(|| ()).unwrap_err().reason(), Saturated);
    assert_eq!((pool.stats().queued, pool.stats().dropped.total()), (100, 0));
}

#[test]
fn even_a_tiny_queue_keeps_its_last_space_for_another_group() {
    for capacity in 2..8 {
        let pool = sized(1, 1, capacity).build().unwrap();
        let _held = hold_in(&pool, "flood");
        assert!(flood(&pool, "flood") > 0);
        pool.task().group("quiet").execute(|| ()).unwrap();
    }
}

#[test]
fn a_group_at_its_share_of_the_queue_makes_the_pool_grow() {
    let pool = sized(1, 3, 5).build().unwrap();
    let held = Vec::from_iter((0..7).map(|_| submit_held(&pool, "flood")));
    assert_eq!((pool.stats().threads, pool.stats().queued, flood(&pool, "flood")), (3, 4, 0));
    drop(held);
}

#[test]
fn discard_oldest_evicts_from_the_group_with_the_longest_queue() {
    let pool = sized(1, 1, 5).rejection_policy(DiscardOldest).build().unwrap();
    let held = hold_in(&pool, "flood");
    let submit = |group| pool.task().group(group).submit(|| ()).unwrap();
    let quiet = submit("quiet");
    let mut flooding = Vec::from_iter((0..6).map(|_| submit("flood")));
    let others = [submit("b"), submit("c")];
    drop(held);
    let kept = flooding.split_off(4);
    assert_eq!(Vec::from_iter(flooding.into_iter().map(fate)), [Evicted; 4]);
    kept.into_iter().chain(others).chain([quiet]).for_each(|task| task.join().unwrap());
}

#[test]
fn a_blocked_flood_holds_up_no_other_group_and_gets_in_later_in_order() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 5).rejection_policy(Block).build().unwrap(), Log::new());
    let held = hold_in(&pool, "flood");
    flood(&pool, "flood");
    let blocked = [1, 2, 3].map(|n| {
        let task = log.task(n);
        let submitter = from_thread(&pool, |pool| pool.task().group("flood").execute(task));
        eventually("it blocks", || pool.stats().blocked_submitters == n);
        submitter
    });
    pool.task().group("quiet").try_execute(|| ()).unwrap();
    drop(held);
    blocked.into_iter().for_each(|submitter| submitter.join().unwrap().unwrap());
    pool.close();
    assert_eq!(log.entries(), [1, 2, 3]);
}

#[test]
fn a_group_alone_has_every_thread_and_leaves_one_once_another_has_come() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 100).build().unwrap();
    let alone = [(); 4].map(|()| hold_in(&pool, "flood"));
    let next = [(); 8].map(|()| submit_held(&pool, "flood"));
    let quiet = pool.task().group("quiet").submit(|| ()).unwrap();
    drop(alone);
    quiet.join().unwrap();
    eventually("the flood goes on", || pool.stats().completed == 5 && pool.stats().active == 3);
    pool.task().group("quiet").submit(|| ()).unwrap().join().unwrap();
    assert_eq!((pool.stats().active, pool.stats().queued), (3, 5));
    drop(next);
    assert_eq!(pool.close().completed, 14);
}

#[test]
fn a_group_that_finds_every_core_thread_taken_gets_a_new_one() {
    let _guard = fail_if_hung();
    let pool = sized(2, 8, 100).build().unwrap();
    let _held = [(); 2].map(|()| hold_in(&pool, "flood"));
    pool.task().group("quiet").submit(|| ()).unwrap().join().unwrap();
}

#[test]
fn a_cap_holds_a_group_back_beside_idle_threads_until_it_is_lifted() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 10).prestart(true).max_running_per_group(2).build().unwrap();
    let held = [(); 4].map(|()| submit_held(&pool, "a"));
    held[..2].iter().for_each(Held::wait_until_started);
    let late = pool.task().group("a").start_deadline(MOMENT).submit(|| ()).unwrap();
    assert_eq!(fate(late), Expired);
    pool.submit(|| ()).unwrap().join().unwrap();
    assert_eq!((pool.stats().active, pool.stats().queued), (2, 2));
    pool.reconfigure(|config| config.max_running_per_group = Some(3)).unwrap();
    held[2].wait_until_started();
    let error = pool.reconfigure(|config| config.max_running_per_group = Some(0)).unwrap_err();
    assert!(error.to_string().contains("max_running_per_group"), "{error}");
}

#[test]
fn a_capped_groups_tasks_can_submit_and_join_more_of_it_while_others_stay_busy() {
    fn count_leaves(pool: ThreadPoolExecutor, levels: u32) -> u32 {
        let child = |_| {
            let own = pool.clone();
            pool.task().group("nested").submit(move || count_leaves(own, levels - 1)).unwrap()
        };
        if levels == 0 {
            1
        } else {
            [(); 3].map(child).into_iter().map(|it| it.join().unwrap()).sum()
        }
    }
    let _guard = fail_if_hung();
    for (policy, capacity) in [(Block, 0), (Block, 2), (Block, 50), (CallerRuns, 2)] {
        let pool = sized(4, 4, capacity).rejection_policy(policy).max_running_per_group(1);
        let pool = pool.build().unwrap();
        let (_busy, own) = (hold_in(&pool, "other"), pool.clone());
        let root = pool.task().group("nested").submit(|| count_leaves(own, 3)).unwrap();
        assert_eq!(root.join().unwrap(), 27);
    }
}

#[test]
fn a_cycle_through_a_groups_cap_and_another_pool_ends_in_an_error() {
    let _guard = fail_if_hung();
    let pool = sized(4, 4, 10).max_running_per_group(1).build().unwrap();
    let (other, _busy) = (one_thread("other", 1).build().unwrap(), hold_in(&pool, "busy"));
    let (own, through, (failed, failures)) = (pool.clone(), other.clone(), mpsc::channel());
    let report = move |result: Result<(), crewpool::JoinError>| {
        result.unwrap_or_else(|it| failed.send(it.kind()).unwrap())
    };
    let root = pool.task().group("a").submit(move || {
        let inner = report.clone();
        report(
            through
                .submit(move || inner(own.task().group("a").submit(|| ()).unwrap().join()))
                .unwrap()
                .join(),
        );
    });
    root.unwrap().join().unwrap();
    other.close();
    assert_eq!(Vec::from_iter(failures.try_iter()), [JoinErrorKind::WouldDeadlock]);
}

#[test]
fn a_key_keeps_its_order_across_groups() {
    let (pool, log) = (sized(3, 3, 1_000).build().unwrap(), Log::new());
    (0..300).for_each(|n| {
        pool.task().group(n % 7).weight(n % 3).key("k").execute(log.task(n)).unwrap()
    });
    pool.close();
    assert_eq!(log.entries(), Vec::from_iter(0..300));
}

#[test]
fn the_heaviest_groups_are_listed_with_their_shares() {
    let pool = sized(4, 4, 10).build().unwrap();
    assert_eq!(pool.groups(), []);
    pool.task().group(("eu", 17)).weight(3).submit(|| ()).unwrap().join().unwrap();
    let _held = [(); 2].map(|()| hold_in(&pool, "<heavy>"));
    eventually("its running tasks count", || {
        pool.groups()[0].share > 0.99 && pool.groups()[0].running == 2
    });
    let listed = Vec::from_iter(pool.groups().into_iter().map(|group| (group.name, group.weight)));
    assert_eq!(listed, [("<heavy>".into(), 1), ("eu/17".into(), 3)]);
}

#[test]
fn with_auto_size_the_thread_for_other_groups_comes_on_top_of_the_limit() {
    // A floor above the cores fixes where the limit starts.
    let floor = std::thread::available_parallelism().unwrap().get().max(3);
    let pool = ThreadPoolExecutor::builder("test").auto_size(true).core_threads(floor);
    let pool = pool.max_threads(floor + floor.div_ceil(20)).build().unwrap();
    pool.task().group("quiet").submit(|| ()).unwrap().join().unwrap();
    let running = Vec::from_iter((0..floor).map(|_| hold_in(&pool, "flood")));
    let quiet = hold_in(&pool, "quiet");
    assert_eq!(pool.stats().active, floor + 1);
    drop((running, quiet));
}

#[test]
fn a_flood_that_leaves_threads_to_others_still_makes_a_self_sizing_pool_grow() {
    let pool = ThreadPoolExecutor::builder("test").auto_size(true).build().unwrap();
    let wanted = (4 * pool.stats().limit).min(400);
    eventually("the pool grows", || {
        pool.task().group("quiet").execute(|| ()).unwrap();
        let sleep = || std::thread::sleep(std::time::Duration::from_millis(5));
        (pool.stats().queued..200).for_each(|_| pool.task().group("flood").execute(sleep).unwrap());
        pool.stats().limit >= wanted
    });
    drop(pool.shutdown_now());
}

#[test]
fn a_task_can_wait_for_room_behind_a_key_that_its_own_groups_cap_holds_back() {
    let _guard = fail_if_hung();
    for threads in [1, 2] {
        let pool = sized(threads, threads, 3).prestart(true).max_running_per_group(1);
        let pool = pool.rejection_policy(crewpool::RejectionPolicy::Block).build().unwrap();
        let own = pool.clone();
        let parent = pool.task().group("a").submit(move || {
            ["a", "b", "b"].map(|group| own.task().group(group).key(1).execute(|| ()).is_ok())
        });
        assert_eq!(parent.unwrap().join().unwrap(), [true; 3]);
    }
}

#[test]
fn a_waiting_group_gets_in_as_soon_as_its_share_allows_whoever_frees_the_space() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 10).build().unwrap();
    pool.pause();
    let queue = |group| pool.task().group(group).try_submit(|| ()).unwrap();
    let (of_large, of_small) = (["large"; 8].map(queue), queue("small"));
    let [_large, small] =
        ["large", "small"].map(|group| waiting(pool.task().group(group).submit_async(|| ())));

    // With two spaces free the small group may queue, and the large one now needs three.
    assert!(of_large[0].cancel());
    assert_eq!(pool.stats().blocked_submitters, 1);
    assert!(of_small.cancel());
    assert_eq!(pool.stats().blocked_submitters, 1);
    assert!(futures_lite::future::block_on(small).unwrap().cancel());
    assert_eq!((pool.stats().blocked_submitters, pool.stats().queued), (0, 8));
}
