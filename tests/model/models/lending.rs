//! A worker that waits on its own pool lends its turn to a spare thread.

use crewpool::{JoinErrorKind, RejectionPolicy, ThreadPoolExecutor};
use shuttle::thread;

use crate::spawning::failing;
use crate::support::*;

/// Fails the model if more than `max` calls of `work` overlap.
#[derive(Clone)]
struct Turns {
    max: u64,
    begun: Runs,
    ended: Runs,
}

impl Turns {
    fn new(max: usize) -> Self {
        Self { max: max as u64, begun: Runs::default(), ended: Runs::default() }
    }

    fn work(&self) {
        self.begun.add();
        assert!(self.begun.count() - self.ended.count() <= self.max, "too many are in progress");
        // Long enough for another thread to wake and start a task.
        (0..8).for_each(|_| dawdle());
        self.ended.add();
    }
}

/// Submits two children and joins them, with some work after each wait.
fn parent(pool: &ThreadPoolExecutor, turns: &Turns) -> impl FnOnce() + Send + use<> {
    let (pool, turns) = (pool.clone(), turns.clone());
    move || {
        let children = [turns.clone(), turns.clone()].map(|own| {
            let child = pool.submit(move || own.work()).unwrap();
            turns.work();
            child
        });
        for child in children {
            outcome(child).unwrap();
            turns.work();
        }
    }
}

#[test]
fn a_joined_task_starts_at_once_and_not_on_its_joiners_thread() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 4), Runs::default());
        let (inner, older) = (pool.clone(), runs.clone());
        let outer = pool.submit(move || {
            inner.execute(older.task()).unwrap();
            for _ in 0..2 {
                let child = inner.submit(|| thread::current().id()).unwrap();
                assert_ne!(outcome(child).unwrap(), thread::current().id());
            }
            older.count()
        });
        assert_eq!(outcome(outer.unwrap()), Ok(0));
        let stats = finish(&pool);
        assert_eq!((stats.completed, stats.threads_started), (4, 2), "one spare serves both");
    });
}

#[test]
fn no_more_than_max_threads_tasks_are_in_progress() {
    check(|| {
        let (core, max) = any_of(&[(1, 1), (1, 2), (2, 2)]);
        let pool = builder(core, max, any_of(&[0, 1, 4])).rejection_policy(RejectionPolicy::Block);
        let (pool, turns) = (pool.eager_growth(maybe()).build().unwrap(), Turns::new(max));
        (0..2).for_each(|_| pool.execute(parent(&pool, &turns)).unwrap());
        assert_eq!(finish(&pool).completed, 6);
    });
}

#[test]
fn a_join_of_a_task_behind_a_key_starts_those_ahead_of_it_in_order() {
    check(|| {
        let (pool, ended) = (pool(1, any_of(&[1, 2]), 4), Runs::default());
        let inner = pool.clone();
        let outer = pool.submit(move || {
            let [first, second, third] = [0, 1, 2].map(|turn| {
                let ended = ended.clone();
                let task = move || {
                    assert_eq!(ended.count(), turn);
                    dawdle();
                    ended.add();
                };
                inner.task().key("key").submit(task).unwrap()
            });
            (outcome(third), first.is_finished(), second.is_finished())
        });
        assert_eq!(outcome(outer.unwrap()), Ok((Ok(()), true, true)));
        finish(&pool);
    });
}

#[test]
fn a_worker_that_waits_for_room_lends_its_turn_only_once_every_worker_waits() {
    check(|| {
        let pool = builder(2, 2, 1).rejection_policy(RejectionPolicy::Block).build().unwrap();
        let (oldest, later) = (Runs::default(), Runs::default());
        let [first, second] = [held_task(), held_task()].map(|(held, wait)| {
            let (inner, child) = (pool.clone(), later.task());
            pool.execute(move || (wait(), inner.execute(child).unwrap()).1).unwrap();
            held
        });
        let (queued, wait) = held_task();
        let started = oldest.clone();
        pool.execute(move || (started.add(), wait()).1).unwrap();
        drop(first);
        come_to_rest();
        assert_eq!((pool.stats().blocked_submitters, pool.stats().spare_threads), (1, 0));
        drop(second);
        come_to_rest();
        assert_eq!((oldest.count(), pool.stats().spare_threads), (1, 1));
        drop(queued);
        assert_eq!((finish(&pool).completed, later.count()), (5, 2));
    });
}

#[test]
fn no_spare_starts_a_task_in_a_paused_pool() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(RejectionPolicy::Block).build().unwrap();
        let (inner, runs, joins) = (pool.clone(), Runs::default(), maybe());
        let counted = runs.clone();
        let outer = pool.submit(move || {
            let child = inner.submit(counted.task()).unwrap();
            inner.pause();
            match joins {
                true => outcome(child).unwrap(),
                false => inner.execute(|| ()).unwrap(),
            }
        });
        come_to_rest();
        // The wait is no deadlock, since anyone may resume the pool.
        pool.upkeep();
        come_to_rest();
        assert_eq!(runs.count(), 0);
        if joins && maybe() {
            pool.shutdown()
        } else {
            pool.resume()
        }
        assert_eq!((outcome(outer.unwrap()), runs.count()), (Ok(()), 1));
        finish(&pool);
    });
}

#[test]
fn a_worker_whose_wait_is_over_gets_the_next_turn() {
    check(|| {
        let pool = pool(2, 2, 4);
        let (on_worker, (on_spare, ahead), inner) = (hold(&pool), held_task(), pool.clone());
        let waiter = pool.submit(move || {
            inner.task().key("key").execute(ahead).unwrap();
            outcome(inner.task().key("key").start_deadline(TICK).submit(|| ()).unwrap())
        });
        let waiter = waiter.unwrap();
        // The joined task expires, while the one ahead of it keeps the turn that it was lent.
        tick_at_rest();
        come_to_rest();
        assert!(!waiter.is_finished());
        let (queued, task) = held_task();
        pool.execute(task).unwrap();
        drop(on_worker);
        assert_eq!(outcome(waiter), Ok(Err(JoinErrorKind::Expired)));
        drop((on_spare, queued));
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn a_join_that_finds_no_free_turn_waits_for_one() {
    check(|| {
        let (pool, runs) = (pool(2, 2, 4), Runs::default());
        let (other, (held, wait), inner) = (hold(&pool), held_task(), pool.clone());
        let child = runs.task();
        let outer = pool.submit(move || (wait(), outcome(inner.submit(child).unwrap())).1);
        come_to_rest();
        // The other task now has the only turn.
        resize(&pool, 1, 1);
        drop(held);
        come_to_rest();
        assert_eq!(runs.count(), 0);
        drop(other);
        assert_eq!(outcome(outer.unwrap()), Ok(Ok(())));
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn a_worker_goes_on_without_a_turn_if_none_comes() {
    check(|| {
        let pool = builder(1, 1, 1).rejection_policy(RejectionPolicy::Block).build().unwrap();
        let inner = pool.clone();
        let outer = pool.submit(move || {
            // The task that gets this worker's turn waits for something that the worker holds.
            let (held, wait) = held_task();
            inner.execute(wait).and(inner.execute(|| ())).unwrap();
            drop(held);
        });
        come_to_rest();
        assert_eq!((pool.stats().completed, pool.stats().blocked_submitters), (0, 0));
        advance(TICK);
        assert_eq!(outcome(outer.unwrap()), Ok(()));
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn a_joined_task_runs_or_expires_while_its_spare_starts_or_retires() {
    check(|| {
        let (pool, runs) = (pool(1, 1, 2), Runs::default());
        let ((held, wait), inner, task) = (held_task(), pool.clone(), runs.task());
        let has_idle_spare = maybe();
        let outer = pool.submit(move || {
            if has_idle_spare {
                outcome(inner.submit(|| ()).unwrap()).unwrap();
            }
            let child = inner.task().start_deadline(TICK).submit(task).unwrap();
            wait();
            outcome(child)
        });
        come_to_rest();
        race(|| drop(held), || advance(TICK));
        let end = outcome(outer.unwrap()).unwrap();
        assert_eq!(finish(&pool).dropped.expired, 1 - runs.count());
        assert_eq!(end, if runs.count() == 1 { Ok(()) } else { Err(JoinErrorKind::Expired) });
    });
}

#[test]
fn a_spare_that_fails_to_start_loses_no_task_key_or_turn() {
    check(|| {
        let (pool, ended) = (failing(builder(1, 1, 4), 1..2), Runs::default());
        let (inner, counted) = (pool.clone(), ended.clone());
        let outer = pool.submit(move || {
            let children = [0, 1].map(|turn| {
                let ended = counted.clone();
                let task = move || (assert_eq!(ended.count(), turn), ended.add()).1;
                inner.task().key("key").submit(task).unwrap()
            });
            children.map(outcome)
        });
        let [first, second] = with_monitor(|| pool.upkeep(), || outcome(outer.unwrap()).unwrap());
        // The monitor tries for a thread again before it calls the join a deadlock.
        assert_eq!((first, second, ended.count()), (Ok(()), Ok(()), 2));
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn spares_run_the_thread_hooks_and_leave_at_shutdown() {
    check(|| {
        let (starts, stops) = (Runs::default(), Runs::default());
        let (started, stopped) = (starts.clone(), stops.clone());
        let pool = builder(1, 1, 2).on_thread_start(move || started.add());
        let pool = pool.on_thread_stop(move || (dawdle(), stopped.add()).1).build().unwrap();
        let inner = pool.clone();
        let outer = pool.submit(move || inner.submit(dawdle).ok().map(outcome)).unwrap();
        (0..any_of(&[0, 20, 60])).for_each(|_| dawdle());
        if maybe() {
            come_to_rest();
        }
        if maybe() {
            pool.shutdown()
        } else {
            drop(pool.shutdown_now())
        }
        // No time passes, so a spare that waited for its keep-alive would show as a deadlock.
        assert!(pool.is_terminated() || pool.await_termination(TICK));
        let hooks = (starts.count(), stops.count());
        let threads = if outcome(outer) == Ok(Some(Ok(()))) { 2..=2 } else { 1..=2 };
        let started = finish(&pool).threads_started;
        assert!(hooks == (started, started) && threads.contains(&started), "{hooks:?} {started}");
    });
}
