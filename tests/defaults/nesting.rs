//! A task never runs on top of another task, unless `CallerRuns` asks for it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::hint::black_box;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crewpool::RejectionPolicy::{self, *};
use crewpool::{JoinErrorKind, ThreadPoolExecutor};

use crate::child::{alone, each_alone};
use crate::fixtures::{A_WHILE, Gate};
use crate::support::*;

/// How the task on a pool's only worker comes to wait for another task of that pool.
#[derive(Clone, Copy, Debug)]
enum Wait {
    ExecuteOnAFullQueue,
    SubmitOnAFullQueue,
    KeyedExecuteOnAFullQueue,
    ExecuteWithNoQueue,
    Join(RejectionPolicy),
    JoinALaterTaskOfItsKey,
}

impl Wait {
    fn all() -> impl Iterator<Item = Self> {
        use Wait::*;
        let full = [ExecuteOnAFullQueue, SubmitOnAFullQueue, KeyedExecuteOnAFullQueue];
        let others = [ExecuteWithNoQueue, JoinALaterTaskOfItsKey];
        full.into_iter().chain(others).chain(POLICIES.map(Join))
    }

    /// Runs `parent`, which calls its argument to hand over `child`, and then closes the pool.
    fn run(
        self,
        parent: impl FnOnce(Box<dyn FnOnce()>) + Send + 'static,
        child: impl FnOnce() + Send + 'static,
    ) {
        let pool = match self {
            Self::ExecuteWithNoQueue => sized(1, 1, 0).rejection_policy(Block),
            Self::Join(policy) => sized(1, 1, 2).rejection_policy(policy),
            _ => sized(1, 1, 2).rejection_policy(Block),
        };
        let pool = pool.build().unwrap();
        let parent = move |pool| parent(Box::new(move || self.hand_over(&pool, child)));
        from_task(&pool, parent).join().unwrap();
        assert!(pool.close().terminated);
        assert_eq!(pool.stats().failed.total(), 0, "failed tasks");
        assert_balanced(&pool);
    }

    fn hand_over(self, pool: &ThreadPoolExecutor, child: impl FnOnce() + Send + 'static) {
        let full = || {
            while pool.try_execute(|| ()).is_ok() {}
            pool.task()
        };
        match self {
            Self::ExecuteOnAFullQueue | Self::ExecuteWithNoQueue => full().execute(child).unwrap(),
            Self::SubmitOnAFullQueue => drop(full().submit(child).unwrap()),
            Self::KeyedExecuteOnAFullQueue => full().key(1).execute(child).unwrap(),
            Self::Join(_) => pool.submit(child).unwrap().join().unwrap(),
            Self::JoinALaterTaskOfItsKey => {
                pool.task().key(1).execute(child).unwrap();
                pool.task().key(1).submit(|| ()).unwrap().join().unwrap();
            }
        }
    }
}

fn this_thread() -> ThreadId {
    thread::current().id()
}

#[test]
fn an_insert_is_not_rolled_back_with_its_submitters_transaction() {
    thread_local! {
        static TRANSACTION: RefCell<Option<Vec<&'static str>>> = const { RefCell::new(None) };
    }
    each_alone(Wait::all(), |wait| {
        let table = Log::new();
        let commit = table.task("row");
        wait.run(
            |insert| {
                TRANSACTION.set(Some(Vec::new()));
                insert();
                TRANSACTION.set(None);
            },
            || {
                TRANSACTION.with_borrow_mut(|transaction| match transaction {
                    Some(uncommitted) => uncommitted.push("row"),
                    None => commit(),
                });
            },
        );
        assert_eq!(table.entries(), ["row"]);
    });
}

#[test]
fn a_thread_local_may_stay_borrowed_across_a_wait() {
    thread_local! {
        static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    }
    each_alone(Wait::all(), |wait| {
        wait.run(|child| BUFFER.with_borrow_mut(|_| child()), || BUFFER.set(vec![1]));
    });
}

#[test]
fn parent_and_child_may_both_call_block_on() {
    fn block_on(work: impl FnOnce()) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { work() });
    }
    each_alone(Wait::all(), |wait| wait.run(block_on, || block_on(|| ())));
}

#[test]
fn a_task_that_holds_a_mutex_which_its_child_needs_waits_for_room() {
    static TOTAL: Mutex<u32> = Mutex::new(0);
    // With three workers held, one of them makes room. With none besides, a spare thread does.
    each_alone([4, 1], |threads| {
        let pool = ThreadPoolExecutor::fixed("test", threads, 2).unwrap();
        let others = Vec::from_iter((1..threads).map(|_| hold(&pool)));
        let parent = from_task(&pool, |pool| {
            let mut total = TOTAL.lock().unwrap();
            Wait::ExecuteOnAFullQueue.hand_over(&pool, || *TOTAL.lock().unwrap() *= 2);
            *total = 21;
        });
        if threads > 1 {
            until_blocked(&pool, 1);
            assert!(!parent.wait_timeout(A_WHILE));
            assert_eq!(pool.stats().threads_started, 4, "no spare starts while a worker runs");
        }
        drop(others);
        parent.join().unwrap();
        pool.close();
        assert_eq!(*TOTAL.lock().unwrap(), 42);
    });
}

#[test]
fn when_every_worker_waits_for_room_the_oldest_task_goes_first() {
    alone(|| {
        let (pool, log) = (ThreadPoolExecutor::fixed("test", 1, 2).unwrap(), Log::new());
        let tasks = Vec::from_iter((0..10).map(|n| log.task(n)));
        let parent = from_task(&pool, |pool| tasks.into_iter().try_for_each(|t| pool.execute(t)));
        parent.join().unwrap().unwrap();
        pool.close();
        assert_eq!(log.entries(), Vec::from_iter(0..10));
    });
}

/// Returns `levels`, counted by that many nested tasks that each use 64 KiB of stack.
fn descend(pool: ThreadPoolExecutor, levels: usize) -> usize {
    let mut frame = [0_u8; 64 << 10];
    black_box(&mut frame);
    if levels == 0 {
        return 0;
    }
    let below = from_task(&pool, move |pool| descend(pool, levels - 1)).join().unwrap();
    black_box(&mut frame);
    below + 1
}

#[test]
fn forty_nested_joins_with_large_frames_finish() {
    each_alone([(Abort, 8), (Block, 0), (CallerRuns, 8), (CallerRuns, 0)], |(policy, queue)| {
        let pool = sized(1, 1, queue).rejection_policy(policy).build().unwrap();
        assert_eq!(from_task(&pool, |pool| descend(pool, 40)).join().unwrap(), 40);
    });
}

#[test]
fn a_caller_that_runs_tasks_waits_for_room_once_its_stack_is_short() {
    alone(|| {
        let pool = sized(1, 1, 0).rejection_policy(CallerRuns).build().unwrap();
        let held = hold(&pool);
        let caller = from_thread(&pool, |pool| descend(pool, 40));
        until_blocked(&pool, 1);
        assert!(pool.stats().rejected.ran_on_caller() > 0);
        drop(held);
        assert_eq!(caller.join().unwrap(), 40);
    });
}

#[test]
fn a_chain_of_spare_threads_ends_in_an_error_at_sixty_four() {
    /// The threads of the tasks that started, and why the last could go no deeper.
    fn chain(pool: ThreadPoolExecutor, left: usize) -> (HashSet<ThreadId>, Option<JoinErrorKind>) {
        let own = pool.clone();
        // The task whose join failed runs later, when the pool may be closed.
        let next = (left > 0).then(|| pool.submit(move || chain(own, left - 1)).ok()).flatten();
        let (mut threads, error) = match next.map(|next| next.join()) {
            Some(Ok(below)) => below,
            last => (HashSet::new(), last.and_then(Result::err).map(|error| error.kind())),
        };
        threads.insert(this_thread());
        (threads, error)
    }
    alone(|| {
        let pool = sized(1, 1, 8).build().unwrap();
        let (threads, error) = from_task(&pool, |pool| chain(pool, 100)).join().unwrap();
        assert_eq!(error, Some(JoinErrorKind::WouldDeadlock));
        assert!((64..=65).contains(&threads.len()), "{} threads", threads.len());
        assert!(pool.close().terminated);
    });
}

#[test]
fn a_spare_thread_runs_the_hooks_and_is_counted() {
    alone(|| {
        let (started, stopped) = (Log::new(), Log::new());
        let note = |log: Log<ThreadId>| move || log.push(this_thread());
        let pool = sized(1, 1, 8).on_thread_start(note(started.clone()));
        let pool = pool.on_thread_stop(note(stopped.clone())).build().unwrap();
        let parent = from_task(&pool, |pool| {
            (this_thread(), from_task(&pool, |pool| (this_thread(), pool.stats())).join().unwrap())
        });
        let (worker, (spare, stats)) = parent.join().unwrap();
        assert_eq!((stats.threads, stats.threads_started), (2, 2));
        assert!(pool.close().terminated);
        assert_eq!(started.entries(), [worker, spare]);
        assert_eq!(HashSet::from_iter(stopped.entries()), HashSet::from([worker, spare]));
    });
}

#[test]
fn with_spare_threads_no_more_than_max_threads_tasks_make_progress() {
    static WORKING: AtomicUsize = AtomicUsize::new(0);
    static PEAK: AtomicUsize = AtomicUsize::new(0);
    fn work() -> ThreadId {
        PEAK.fetch_max(WORKING.fetch_add(1, SeqCst) + 1, SeqCst);
        thread::sleep(Duration::from_millis(1));
        WORKING.fetch_sub(1, SeqCst);
        this_thread()
    }
    each_alone([1, 3], |threads| {
        let pool = sized(threads, threads, 200).build().unwrap();
        let parent = |pool: ThreadPoolExecutor| {
            work();
            (pool.submit(work).unwrap().join().unwrap(), work())
        };
        for parent in Vec::from_iter((0..60).map(|_| from_task(&pool, parent))) {
            let (child, parent) = parent.join().unwrap();
            assert_ne!(child, parent, "the child ran on its joiner");
        }
        assert!(PEAK.load(SeqCst) <= threads, "{PEAK:?} at once");
    });
}

#[test]
fn a_timed_submit_lends_no_thread_and_a_join_does() {
    alone(|| {
        let pool = ThreadPoolExecutor::fixed("test", 1, 1).unwrap();
        let parent = from_task(&pool, |pool| {
            let child = pool.submit(this_thread).unwrap();
            assert!(pool.execute_timeout(|| (), A_WHILE).is_err());
            assert_eq!(pool.stats().threads_started, 1);
            assert_ne!(child.join().unwrap(), this_thread(), "the child ran on its joiner");
        });
        parent.join().unwrap();
    });
}

#[test]
fn a_spare_thread_waits_for_a_paused_pool_to_resume() {
    alone(|| {
        let (pool, gate) = (sized(1, 1, 8).build().unwrap(), Gate::closed());
        let (until_paused, (ran, runs)) = (gate.passing(), mpsc::channel());
        let parent = from_task(&pool, move |pool| {
            until_paused();
            pool.submit(move || ran.send(this_thread()).unwrap()).unwrap().join().unwrap();
            this_thread()
        });
        gate.until_waiting(1);
        pool.pause();
        gate.open();
        assert!(runs.recv_timeout(A_WHILE).is_err());
        pool.resume();
        assert_ne!(runs.recv().unwrap(), parent.join().unwrap(), "the child ran on its joiner");
    });
}

#[test]
fn a_timed_wait_lends_its_turn_as_a_join_does() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 2).build().unwrap();
    let parent = from_task(&pool, |pool| pool.submit(|| ()).unwrap().wait_timeout(PATIENCE));
    assert!(parent.join().unwrap());
}

#[test]
fn a_timed_wait_ends_although_the_child_keeps_the_turn() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 2).build().unwrap();
    let parent = from_task(&pool, |pool| {
        let (_held, task) = Held::task();
        let child = pool.submit(task).unwrap();
        eventually("it starts", || !child.wait_timeout(MOMENT) && pool.stats().active == 2);
        child.wait_timeout(MOMENT)
    });
    assert!(!parent.join().unwrap());
    assert!(pool.close().terminated);
    assert_balanced(&pool);
}

#[test]
fn a_cycle_with_a_timed_wait_in_it_is_no_deadlock() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 2).build().unwrap();
    let (send, receive) = mpsc::channel::<crewpool::TaskHandle<bool>>();
    let joiner = pool.submit(move || receive.recv().unwrap().join().map_err(|it| it.kind()));
    let (joiner, (give_back, given)) = (joiner.unwrap(), mpsc::channel());
    let timed = move || {
        let has_ended = joiner.wait_timeout(Duration::from_millis(700));
        give_back.send(joiner).unwrap();
        has_ended
    };
    let began = std::time::Instant::now();
    send.send(pool.submit(timed).unwrap()).unwrap();
    assert_eq!(given.recv().unwrap().join().unwrap(), Ok(false));
    assert!(began.elapsed() >= Duration::from_millis(700));
}
