//! A batch that one of the pool's own tasks runs.

use std::thread;

use crewpool::JoinErrorKind::*;

use crate::support::*;
use crate::{Count, Form, Gate};

const BLOCKING_FORMS: [Form; 2] = [Form::Map, Form::Unordered];

#[test]
fn a_batch_works_from_the_pools_only_worker_under_any_policy() {
    let _guard = fail_if_hung();
    for (policy, form) in POLICIES.into_iter().flat_map(|it| BLOCKING_FORMS.map(|form| (it, form)))
    {
        for window in [None, Some(20)] {
            let pool = sized(1, 1, 2).rejection_policy(policy).build().unwrap();
            let values = from_task(&pool, move |pool| {
                let caller = thread::current().id();
                form.values(form.start(pool.task(), window, 0..100, move |item| {
                    assert_ne!(thread::current().id(), caller);
                    item
                }))
            });
            assert_eq!(values.join().unwrap(), Vec::from_iter(0..100));
        }
    }
}

#[test]
fn items_may_run_batches_of_their_own() {
    let _guard = fail_if_hung();
    for (form, queue) in BLOCKING_FORMS.into_iter().flat_map(|form| [(form, 0), (form, 100)]) {
        let pool = sized(2, 2, queue).build().unwrap();
        let own = pool.clone();
        let sums = form.start(pool.task(), None, 0..30, move |outer| {
            form.start(own.task(), None, 0..outer, |inner| inner).map(Result::unwrap).sum()
        });
        assert_eq!(
            form.values(sums),
            Vec::from_iter((0..30).map(|outer| (0..outer).sum::<usize>()))
        );
        assert_unharmed(&pool);
    }
}

#[test]
fn a_worker_gets_unordered_results_as_they_finish() {
    let _guard = fail_if_hung();
    let pool = sized(3, 3, 100).build().unwrap();
    let first = from_task(&pool, |pool| {
        let gate = Gate::default();
        let own = gate.clone();
        let mut results =
            pool.map_unordered(0..2, move |item| ((item == 0).then(|| own.wait()), item).1);
        (results.next().unwrap().unwrap(), gate.open()).0
    });
    assert_eq!(first.join().unwrap(), 1);
}

#[test]
fn items_may_wait_for_the_pool_whose_only_worker_runs_their_batch() {
    let _guard = fail_if_hung();
    let (outer, inner) =
        (one_thread("outer", 4).build().unwrap(), sized(1, 1, 100).build().unwrap());
    let ended = from_task(&outer, move |outer| {
        let call = move |item| item < 20_000 || outer.submit(|| ()).unwrap().join().is_ok();
        inner.map(0..20_001, call).last().unwrap().map_err(|error| error.kind())
    });
    assert!(matches!(ended.join().unwrap(), Ok(_) | Err(WouldDeadlock)));
}

#[test]
fn a_batch_behind_its_callers_own_key_ends_with_an_error() {
    let _guard = fail_if_hung();
    for (form, queue) in BLOCKING_FORMS.into_iter().flat_map(|form| [(form, 1), (form, 100)]) {
        let pool = sized(2, 2, queue).build().unwrap();
        let own = pool.clone();
        let batch = move || Vec::from_iter(form.start(own.task().key(1), None, 0.., drop));
        let results = pool.task().key(1).submit(batch).unwrap().join().unwrap();
        assert!(!results.is_empty() && results.iter().all(|it| *it == Err(WouldDeadlock)));
        assert_eq!(pool.close().completed, 1);
    }
}

#[test]
fn a_task_that_is_asked_to_stop_ends_its_batch() {
    let _guard = fail_if_hung();
    for form in BLOCKING_FORMS {
        let (pool, started) = (sized(2, 2, 100).build().unwrap(), Count::default());
        let own = started.clone();
        let outer = from_task(&pool, move |pool| {
            let call = move |_| _ = (own.add(), crewpool::sleep(2 * PATIENCE));
            Vec::from_iter(form.start(pool.task(), None, 0.., call))
        });
        eventually("an item starts", || started.get() > 0);
        outer.cancel();
        assert_eq!(outer.join().unwrap(), [Err(Interrupted)]);
        assert!(pool.close().terminated && started.get() <= 2);
    }
}
