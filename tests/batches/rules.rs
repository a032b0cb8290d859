//! What holds for every form.

use std::sync::{Arc, Barrier};
use std::time::Duration;

use crewpool::JoinErrorKind::*;
use crewpool::RejectionPolicy::DiscardOldest;

use crate::support::*;
use crate::{Count, FORMS, Gate, ORDERED, UNORDERED};

#[test]
fn every_item_gives_one_result_and_many_more_than_the_queue_holds() {
    let _guard = fail_if_hung();
    let pool = sized(3, 3, 1024).build().unwrap();
    for (form, items) in FORMS.into_iter().flat_map(|form| [0, 1, 5_000].map(|n| (form, n))) {
        let results = form.start(pool.task(), None, 0..items, |item| item);
        assert_eq!(form.values(results), Vec::from_iter(0..items), "{form:?}");
    }
    assert_eq!(pool.stats().rejected.total(), 0, "a batch alone never fills its pool");
    assert_unharmed(&pool);
}

#[test]
fn map_keeps_the_order_when_the_first_item_finishes_last() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 100).build().unwrap();
    for form in ORDERED {
        let gate = Gate::default();
        let results = form.start(pool.task(), None, 0..10, move |item| {
            match item {
                0 => gate.wait(),
                9 => gate.open(),
                _ => {}
            }
            item
        });
        assert_eq!(form.values(results), Vec::from_iter(0..10));
    }
}

#[test]
fn map_unordered_gives_results_as_they_finish() {
    let _guard = fail_if_hung();
    let pool = sized(3, 3, 100).build().unwrap();
    for form in UNORDERED {
        let gates = [(); 3].map(|()| Gate::default());
        let own = gates.clone();
        let mut results =
            form.start(pool.task(), None, 0..3, move |item| (own[item].wait(), item).1);
        for item in [2, 0, 1] {
            gates[item].open();
            assert_eq!(results.next(), Some(Ok(item)));
        }
        assert_eq!(results.next(), None);
    }
}

#[test]
fn items_run_on_all_the_threads_at_once() {
    let _guard = fail_if_hung();
    for (form, queue) in FORMS.into_iter().flat_map(|form| [(form, 0), (form, 100)]) {
        let (pool, barrier) = (sized(5, 5, queue).build().unwrap(), Arc::new(Barrier::new(5)));
        let results = form.start(pool.task(), None, 0..5, move |_| barrier.wait());
        assert_eq!(results.flatten().count(), 5);
    }
}

#[test]
fn the_input_is_drawn_lazily_and_never_past_the_window() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 1024).build().unwrap();
    let windows = [(Some(0), 1), (Some(7), 7), (Some(500), 500), (None, 65_536)];
    for (form, (window, most)) in FORMS.into_iter().flat_map(|form| windows.map(|it| (form, it))) {
        let drawn = Count::default();
        let endless = (0..).inspect(|_| _ = drawn.add());
        let results = form.start(pool.task(), window, endless, |item| item);
        assert_eq!(drawn.get(), 0);
        for (given, _) in results.take(3_000).enumerate() {
            assert!(drawn.get() <= given + most, "{form:?} drew {} for {given}", drawn.get());
        }
    }
}

#[test]
fn the_window_follows_a_pool_that_is_resized() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    let (drawn, mut given) = (Count::default(), 0);
    let mut results = pool.map((0..).inspect(|_| _ = drawn.add()), |_| ()).max_items_per_task(1);
    let mut ahead = || {
        results.next().unwrap().unwrap();
        given += 1;
        drawn.get() - given
    };
    assert_eq!(ahead(), 0);
    pool.reconfigure(|config| config.max_threads = 4).unwrap();
    eventually("the window grows", || ahead() == 3);
}

#[test]
fn a_batch_waits_for_room_under_any_policy_and_only_workers_run_it() {
    let _guard = fail_if_hung();
    let with_handler = sized(1, 1, 1).rejection_handler(|_| panic!("the handler was called"));
    let builders = POLICIES.map(|policy| sized(1, 1, 1).rejection_policy(policy));
    for builder in builders.into_iter().chain([with_handler]) {
        let pool = builder.build().unwrap();
        for form in FORMS {
            let (held, queued) = (hold(&pool), pool.submit(|| ()).unwrap());
            let batch = from_thread(&pool, move |pool| {
                let caller = std::thread::current().id();
                form.values(form.start(pool.task(), Some(10), 0..50, move |item| {
                    assert_ne!(std::thread::current().id(), caller);
                    item
                }))
            });
            until_blocked(&pool, 1);
            drop(held);
            assert_eq!(batch.join().unwrap(), Vec::from_iter(0..50));
            queued.join().unwrap();
        }
        assert_eq!(pool.stats().rejected.total(), pool.stats().rejected.waited());
    }
}

#[test]
fn a_result_is_given_while_a_later_item_waits_for_room() {
    let _guard = fail_if_hung();
    for form in FORMS {
        let pool = sized(1, 1, 0).build().unwrap();
        let own = pool.clone();
        let mut results = form.start(pool.task(), Some(5), 0..5, move |item| (own.pause(), item).1);
        assert_eq!(results.next(), Some(Ok(0)));
    }
}

#[test]
fn dropping_a_batch_cancels_what_has_not_started_and_asks_the_rest_to_stop() {
    let _guard = fail_if_hung();
    for form in FORMS {
        let pool = sized(1, 1, 4).build().unwrap();
        let (started, all_sent) = (Count::default(), Gate::default());
        let (own, gate) = (started.clone(), all_sent.clone());
        // One runs, four are queued and the last waits for room.
        let items = (0..6).inspect(|&item| _ = (item == 5).then(|| all_sent.open()));
        let mut results = form.start(pool.task(), Some(6), items, move |item| {
            own.add();
            match item {
                0 => gate.wait(),
                _ => _ = crewpool::sleep(Duration::MAX),
            }
        });
        assert_eq!(results.next(), Some(Ok(())));
        eventually("the second item starts", || started.get() == 2);
        drop(results);
        assert_eq!((pool.stats().queued, pool.stats().blocked_submitters), (0, 0));
        assert!(pool.close().terminated);
        let stats = pool.stats();
        assert_eq!((started.get(), stats.dropped.cancelled, stats.cancelled_running), (2, 4, 1));
    }
}

#[test]
fn one_items_panic_is_that_items_error() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 100).build().unwrap();
    for form in FORMS {
        let results = form.start(pool.task(), None, 0..100, |item| {
            (item == 17).then(panic_quietly);
            item
        });
        let mut results = Vec::from_iter(results);
        let mut expected = Vec::from_iter((0..100).map(Ok));
        expected[17] = Err(Panicked);
        if let crate::Form::Unordered | crate::Form::UnorderedAsync = form {
            results.sort_by_key(|result| result.unwrap_or(17));
        }
        assert_eq!(results, expected);
    }
    assert_eq!(pool.stats().failed.panicked, 4);
}

#[test]
fn a_panic_that_a_dropped_batch_never_showed_goes_to_the_failure_handler() {
    let _guard = fail_if_hung();
    let (failures, gate) = (Count::default(), Gate::default());
    let seen = failures.clone();
    let pool = sized(1, 1, 100).on_failure(move |_| _ = seen.add()).build().unwrap();
    let (own, items) = (gate.clone(), (0..4).inspect(|&it| _ = (it == 3).then(|| gate.open())));
    let mut results = pool.map(items, move |_| (own.wait(), panic_quietly()));
    assert_eq!(results.next().unwrap().unwrap_err().kind(), Panicked);
    eventually("all have run", || pool.stats().completed == 4);
    assert_eq!(failures.get(), 0);
    drop(results);
    assert_eq!(failures.get(), 3);
}

#[test]
fn an_item_that_another_submitter_evicts_is_that_items_error() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 3).rejection_policy(DiscardOldest).build().unwrap();
    let held = hold(&pool);
    let batch = from_thread(&pool, |pool| {
        Vec::from_iter(crate::Form::Map.start(pool.task(), Some(3), 0..3, |item| item))
    });
    eventually("the items are queued", || pool.stats().queued == 3);
    pool.execute(|| ()).unwrap();
    drop(held);
    assert_eq!(batch.join().unwrap(), [Err(Evicted), Ok(1), Ok(2)]);
}

#[test]
fn at_shutdown_every_item_drawn_gets_a_result_and_the_batch_ends_with_an_error() {
    let _guard = fail_if_hung();
    for (form, is_abrupt) in FORMS.into_iter().flat_map(|form| [(form, false), (form, true)]) {
        let (pool, drawn) = (sized(2, 2, 100).build().unwrap(), Count::default());
        let endless = (0..).inspect(|_| _ = drawn.add());
        let mut results = form.start(pool.task(), None, endless, |item| item);
        assert_eq!(results.by_ref().take(5_000).flatten().count(), 5_000);
        match is_abrupt {
            true => drop(pool.shutdown_now()),
            false => pool.shutdown(),
        }
        let rest = Vec::from_iter(results);
        assert_eq!(5_000 + rest.len(), drawn.get());
        assert!(rest.contains(&Err(ShutDown)));
        assert!(rest.iter().all(|result| matches!(result, Ok(_) | Err(ShutDown))));
        assert_eq!(pool.stats().rejected.refused(), 1);
    }
}

#[test]
fn the_input_may_borrow_and_the_size_hint_bounds_what_is_left() {
    let pool = sized(2, 2, 100).build().unwrap();
    let words = ["one", "three"].repeat(1_000);
    let mut lengths = pool.map(words.iter().map(|word| word.to_string()), |word| word.len());
    for left in (1..=words.len()).rev() {
        let (least, most) = lengths.size_hint();
        assert!(least <= left && most == Some(left));
        assert_eq!(lengths.next().unwrap().unwrap(), [3, 5][left % 2]);
    }
    assert!(lengths.next().is_none() && lengths.next().is_none());
}
