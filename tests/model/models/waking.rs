//! A submit against a worker that parks or retires.

use crate::support::*;

#[test]
fn no_task_waits_while_a_worker_sleeps() {
    check(|| {
        let (pool, runs) =
            (builder(any_of(&[1, 2]), 2, 4).prestart(true).build().unwrap(), Runs::default());
        let submit = || (0..2).for_each(|_| pool.execute(runs.task()).unwrap());
        race(submit, submit);
        assert_eq!((finish(&pool).completed, runs.count()), (4, 4));
    });
}

#[test]
fn tasks_that_meet_at_a_barrier_finish_on_as_many_threads() {
    check(|| {
        let (core, queue) = any_of(&[(3, 4), (3, 0), (1, 0)]);
        let pool = builder(core, 3, queue).prestart(maybe()).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        if maybe() {
            come_to_rest();
        }
        meeting(3).for_each(|task| pool.execute(task).unwrap());
        assert_eq!(finish(&pool).completed, 4);
    });
}

#[test]
fn eager_growth_gives_each_task_a_thread_while_others_retire() {
    check(|| {
        let pool = builder(0, 3, 4).eager_growth(true).build().unwrap();
        meeting(2).for_each(|task| pool.execute(task).unwrap());
        come_to_rest();
        race(|| advance(TICK), || meeting(3).for_each(|task| pool.execute(task).unwrap()));
        assert_eq!(finish(&pool).completed, 5);
    });
}

#[test]
fn submit_then_join_on_one_thread_with_no_queue_is_never_refused() {
    check(|| {
        let pool = pool(1, 1, 0);
        for round in 0..3 {
            assert_eq!(outcome(pool.submit(move || round).unwrap()), Ok(round));
        }
        assert_eq!(finish(&pool).rejected.total(), 0);
    });
}

#[test]
fn a_full_pool_accepts_exactly_its_threads_and_its_queue() {
    check(|| {
        let pool = builder(any_of(&[1, 2]), 2, 1).prestart(maybe()).build().unwrap();
        let submit = || {
            [held_task(), held_task(), held_task()].map(|(hold, task)| (hold, pool.execute(task)))
        };
        let held = race(submit, submit);
        come_to_rest();
        let stats = pool.stats();
        assert_eq!((stats.active, stats.queued, stats.rejected.refused()), (2, 1, 3));
        drop(held);
        assert_eq!(finish(&pool).completed, 3);
    });
}

#[test]
fn the_last_worker_timing_out_strands_no_task() {
    check(|| {
        let pool = builder(any_of(&[0, 1]), 1, any_of(&[0, 2]));
        let pool = pool.allow_core_timeout(true).build().unwrap();
        pool.submit(|| ()).unwrap().join().unwrap();
        if maybe() {
            come_to_rest();
        }
        race(|| advance(TICK), || pool.execute(|| ()).unwrap());
        assert_eq!(finish(&pool).completed, 2);
    });
}

#[test]
fn a_retiring_worker_takes_no_wake_up_with_it() {
    check(|| {
        let pool = pool(1, 2, 0);
        meeting(2).for_each(|task| pool.execute(task).unwrap());
        come_to_rest();
        race(|| advance(TICK), || meeting(2).for_each(|task| pool.execute(task).unwrap()));
        assert_all_room_is_free(&pool, 2);
        finish(&pool);
    });
}

#[test]
fn idle_threads_retire_down_to_core_and_no_further() {
    check(|| {
        let core = any_of(&[0, 1, 2]);
        let pool = builder(core, 3, 0).prestart(true).build().unwrap();
        meeting(3).for_each(|task| pool.execute(task).unwrap());
        tick_at_rest();
        assert_eq!(finish(&pool).threads, core);
    });
}
