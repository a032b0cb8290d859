//! Closing a set, and dropping one.

use std::sync::mpsc;
use std::thread;

use crewpool::{Pools, ThreadPoolExecutor};
use futures_lite::future::{block_on, poll_once};

use crate::fixtures::*;
use crate::support::{Held, PATIENCE, eventually, hold};

/// Declared against their closing order, so that no accident of order can pass.
const CHAIN: &str = "
    pools.archive.close_after = ['audit']
    pools.audit.close_after = ['mail']
    pools.mail.max_threads = 1
    pools.bystander.max_threads = 1";

/// Occupies a worker until the result is dropped, and then runs `last` on it.
fn hold_then(pool: &ThreadPoolExecutor, last: impl FnOnce() + Send + 'static) -> Held {
    let (held, wait) = Held::task();
    let task = move || {
        wait();
        last();
    };
    pool.execute(task).unwrap();
    held.wait_until_started();
    held
}

#[test]
fn pools_close_side_by_side() {
    let pools = from_toml("[pools.a]\n[pools.b]\n[pools.c]");
    let holds: Vec<_> = pools.all().iter().map(hold).collect();
    let report = thread::scope(|scope| {
        let closing = scope.spawn(|| pools.close());
        eventually("all are draining at once", || {
            pools.all().iter().all(|pool| pool.is_shutdown())
        });
        drop(holds);
        closing.join().unwrap()
    });
    assert!(report.terminated);
    let completed: Vec<_> = report.pools.iter().map(|r| (&*r.pool, r.completed)).collect();
    assert_eq!(completed, [("a", 1), ("b", 1), ("c", 1)]);
}

#[test]
fn a_pool_stays_open_for_the_pools_that_feed_it() {
    let pools = from_toml(CHAIN);
    let [archive, audit, mail, bystander] = pools.all().try_into().unwrap();
    let (finish, finished) = mpsc::channel();
    let (to_audit, to_archive) = (audit.clone(), archive.clone());
    let release = hold_then(&mail, move || {
        let archive = move || to_archive.execute(move || finish.send(()).unwrap()).unwrap();
        to_audit.execute(archive).unwrap();
    });

    let mut closing = Box::pin(pools.close_async());
    eventually("closing is under way", || mail.is_shutdown() && bystander.is_terminated());
    assert!(block_on(poll_once(&mut closing)).is_none());
    assert!(!audit.is_shutdown() && !archive.is_shutdown());

    drop(release);
    assert!(block_on(closing).terminated);
    finished.try_recv().unwrap();
}

#[test]
fn a_feeder_that_runs_out_of_time_is_reported_and_its_followers_still_close() {
    let builder = Pools::builder().toml(
        "pools.stuck = { max_threads = 1, await_termination_timeout = '20ms' }\n[pools.next]",
    );
    let pools = builder.close_after("next", "stuck").build().unwrap();
    let stuck = pools.get("stuck").unwrap();
    let _release = hold(&stuck);
    stuck.execute(|| ()).unwrap();

    let report = pools.close();
    let [stuck, next] = &report.pools[..] else { panic!("{report}") };
    assert_eq!((report.terminated, stuck.terminated, next.terminated), (false, false, true));
    assert_eq!((stuck.still_running.len(), stuck.unstarted.len()), (1, 1));
    assert_mentions(&report, &["stuck", "next", file!(), "some pools still at work"]);
}

#[test]
fn a_task_can_close_its_own_set() {
    let pools = from_toml(CHAIN);
    let inside = pools.clone();
    let task = pools.get("mail").unwrap().submit(move || inside.close().terminated).unwrap();
    assert!(task.wait_timeout(PATIENCE));
    assert!(!task.join().unwrap());
    eventually("all have closed", || pools.all().iter().all(|pool| pool.is_terminated()));
}

#[test]
fn a_task_can_drop_the_last_handle_of_its_own_set() {
    let pools = from_toml(CHAIN);
    let mail = pools.get("mail").unwrap();
    let release = hold_then(&mail, move || drop(pools));
    let (finish, finished) = mpsc::channel();
    mail.execute(move || finish.send(()).unwrap()).unwrap();
    drop((mail, release));
    finished.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn dropping_a_set_drains_its_pools_but_spares_those_held_elsewhere() {
    let file = Saved::new("pools.toml", CHAIN);
    let pools = file.load().unwrap();
    pools.watch().unwrap();
    let kept = pools.get("bystander").unwrap();
    let (finish, finished) = mpsc::channel();
    for _ in 0..500 {
        let (audit, finish) = (pools.get("audit").unwrap(), finish.clone());
        let follow_up = move || audit.execute(move || finish.send(()).unwrap()).unwrap();
        pools.get("mail").unwrap().execute(follow_up).unwrap();
    }
    drop(pools);
    assert_eq!(finished.try_iter().count(), 500);
    assert_eq!(kept.submit(|| 42).unwrap().join().unwrap(), 42);
}
