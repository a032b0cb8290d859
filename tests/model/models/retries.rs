//! An attempt that fails, or a pause that ends, while something else happens.

use std::time::Duration;

use crate::support::*;

#[test]
fn the_last_outcome_is_delivered_and_reported_once_however_the_task_ends() {
    check(|| {
        let [attempts, reports] = [(); 2].map(|()| Runs::default());
        let (own, own_reports) = (attempts.clone(), reports.clone());
        let pool = builder(1, 1, 1).on_failure(move |_| own_reports.add()).build().unwrap();
        let task = pool.task().key("a").retry([any_of(&[Duration::ZERO, TICK]), 1000 * TICK]);
        let handle = task.submit(move || Err::<(), _>((own.add(), own.count()).1)).unwrap();
        let end = || match any_of(&[0, 1, 2]) {
            0 => _ = handle.cancel(),
            1 => drop(pool.close()),
            _ => drop(pool.shutdown_now()),
        };
        race(|| advance(TICK), end);
        let last = outcome(handle).ok();
        assert_eq!(last, (attempts.count() > 0).then(|| Err(attempts.count())));
        let (stats, failures) = (finish(&pool), u64::from(last.is_some()));
        assert_eq!((reports.count(), stats.failed.errored), (failures, failures));
        assert_eq!((stats.completed, stats.delayed), (attempts.count(), 0));
    });
}

#[test]
fn no_task_of_its_key_starts_between_two_attempts() {
    check(|| {
        let (pool, attempts) = (pool(2, 2, 1), Runs::default());
        let (first, second) = (attempts.clone(), attempts);
        let attempt =
            move || if (first.add(), first.count()).1 == 2 { Ok(()) } else { Err("busy") };
        pool.task().key("a").retry([TICK]).execute(attempt).unwrap();
        let behind = || pool.task().key("a").submit(move || second.count()).unwrap();
        let (behind, ()) = race(behind, || advance(TICK));
        tick_at_rest();
        assert_eq!(outcome(behind), Ok(2));
        finish(&pool);
    });
}
