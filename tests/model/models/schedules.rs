//! A periodic task whose run begins or ends while something else happens.

use crate::support::*;

#[test]
fn runs_never_overlap_and_end_at_a_cancel_or_a_shutdown() {
    check(|| {
        let (pool, [began, ended, drops]) = (pool(2, 2, 1), [(); 3].map(|()| Runs::default()));
        let (own, own_drops) = ([began.clone(), ended.clone()], drops.clone());
        let captured = OnDrop(move || own_drops.add());
        let run = move || {
            let (_captured, [began, ended]) = (&captured, &own);
            assert_eq!(began.count(), ended.count(), "runs overlap");
            began.add();
            dawdle();
            ended.add();
        };
        let schedule = pool.task().every(TICK, run).unwrap();
        let end = || match any_of(&[0, 1, 2]) {
            0 => schedule.cancel(),
            1 => pool.shutdown(),
            _ => drop(pool.shutdown_now()),
        };
        advance(TICK);
        race(|| advance(TICK), end);
        come_to_rest();
        let (runs, stats) = (began.count(), pool.stats());
        assert!(schedule.is_finished(), "the schedule goes on");
        assert_eq!((drops.count(), stats.schedules, stats.delayed), (1, 0, 0));
        tick_at_rest();
        let stats = finish(&pool);
        assert_eq!((stats.completed, ended.count(), stats.failed.total()), (runs, runs, 0));
    });
}

#[test]
fn a_schedule_goes_on_whether_its_run_starts_or_expires() {
    check(|| {
        let (pool, runs) = (pool(1, 1, any_of(&[0, 1])), Runs::default());
        let (held, own) = (hold(&pool), runs.clone());
        pool.task().start_deadline(TICK).every(TICK * 3, move || own.add()).unwrap();
        advance(TICK * 3);
        race(|| advance(TICK), || drop(held));
        come_to_rest();
        advance(TICK * 2);
        let stats = finish(&pool);
        assert!(runs.count() > 0 && runs.count() + stats.dropped.expired == 2);
    });
}
