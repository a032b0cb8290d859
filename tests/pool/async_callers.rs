//! Callers that must not block: futures, and the `try` and `timeout` forms.

use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{RejectReason, ThreadPoolExecutor};
use futures_lite::future::block_on;

use crate::support::*;

#[test]
fn under_every_policy_a_future_waits_and_a_worker_runs_its_task() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let builder = sized(1, 1, 1).rejection_policy(policy).rejection_handler(|_| unreachable!());
        for builder in [builder, sized(1, 1, 1).rejection_policy(policy)] {
            let pool = builder.build().unwrap();
            let (held, queued) = (hold(&pool), pool.submit(|| ()).unwrap());
            let room = waiting(pool.submit_async(|| thread::current().id()));
            drop(held);
            let ran_on = block_on(async { room.await.unwrap().await.unwrap() });
            assert_ne!(ran_on, thread::current().id());
            queued.join().unwrap();
        }
    }
}

#[test]
fn under_every_policy_try_and_timeout_forms_refuse_and_touch_nothing() {
    let _guard = fail_if_hung();
    for policy in POLICIES {
        let (pool, log) = (sized(1, 1, 1).rejection_policy(policy).build().unwrap(), Log::new());
        let held = hold(&pool);
        pool.try_execute(log.task("queued")).unwrap();
        let began = Instant::now();
        let refusals = [
            pool.try_execute(log.task("refused")).err(),
            pool.try_submit(log.task("refused")).err(),
            pool.execute_timeout(log.task("refused"), Duration::ZERO).err(),
            pool.submit_timeout(log.task("refused"), MOMENT).err(),
        ];
        assert!(began.elapsed() >= MOMENT);
        assert_eq!(refusals.map(|error| error.unwrap().reason()), [RejectReason::Saturated; 4]);
        assert_eq!((pool.stats().rejected.refused(), pool.stats().blocked_submitters), (4, 0));

        let task = log.task("waited");
        let patient = from_thread(&pool, |pool| pool.submit_timeout(task, PATIENCE));
        until_blocked(&pool, 1);
        drop(held);
        patient.join().unwrap().unwrap().join().unwrap();
        assert_eq!(log.entries(), ["queued", "waited"], "{policy}");
    }
}

#[test]
fn futures_and_threads_are_served_in_the_order_that_they_came() {
    let _guard = fail_if_hung();
    let (pool, log) = (ThreadPoolExecutor::fixed("test", 1, 0).unwrap(), Log::new());
    let held = hold(&pool);
    let (first, task) = (waiting(pool.execute_async(log.task(1))), log.task(2));
    let second = from_thread(&pool, |pool| pool.execute(task));
    until_blocked(&pool, 2);
    let third = waiting(pool.execute_async(log.task(3)));
    drop(held);
    pool.execute(log.task(4)).unwrap();
    block_on(third).unwrap();
    block_on(first).unwrap();
    second.join().unwrap().unwrap();
    pool.close();
    assert_eq!(log.entries(), [1, 2, 3, 4]);
}

#[test]
fn dropping_a_waiting_future_loses_no_slot_and_no_wake_up() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 1).build().unwrap(), Log::new());
    let (held, queued) = (hold(&pool), pool.submit(|| ()).unwrap());
    drop(pool.submit_async(log.task("never polled")));
    let [in_line, let_in, last] =
        ["in line", "let in", "last"].map(|name| waiting(pool.submit_async(log.task(name))));
    drop(in_line);
    queued.cancel();
    assert_eq!((pool.stats().queued, pool.stats().blocked_submitters), (1, 1));
    drop(let_in);
    _ = block_on(last).unwrap();
    drop(held);
    pool.close();
    assert_eq!(log.entries(), ["last"]);
    assert_balanced(&pool);
}

#[test]
fn hanging_up_signals_an_opted_in_task_that_started_before_its_future_was_polled() {
    let _guard = fail_if_hung();
    let (pool, (tell, told)) = (sized(1, 1, 0).build().unwrap(), mpsc::channel());
    let held = hold(&pool);
    let room = waiting(pool.task().cancel_on_drop().submit_async(move || {
        tell.send(Ok(())).unwrap();
        tell.send(crewpool::sleep(PATIENCE)).unwrap();
    }));
    drop(held);
    told.recv().unwrap().unwrap();
    drop(room);
    told.recv().unwrap().unwrap_err();
}

#[test]
fn shutdown_gives_a_waiting_future_its_task_back() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 0).build().unwrap(), Log::new());
    let _held = hold(&pool);
    let room = waiting(pool.task().cancel_on_drop().submit_async(log.task("given back")));
    pool.shutdown();
    let rejected = block_on(room).unwrap_err();
    assert_eq!(rejected.reason(), RejectReason::ShutDown);
    rejected.into_task().run();
    assert_eq!(log.entries(), ["given back"]);
}

#[test]
fn only_the_latest_waker_is_woken() {
    #[derive(Default)]
    struct Wakes(AtomicUsize);
    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let held = hold(&pool);
    let (mut result, mut room) =
        (pin!(pool.submit(|| ()).unwrap()), pin!(pool.execute_async(|| ())));
    let wakes = [(); 2].map(|()| {
        let wakes = Arc::new(Wakes::default());
        let waker = Waker::from(wakes.clone());
        assert!(result.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        assert!(room.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        wakes
    });
    drop(held);
    eventually("the waiter gets in", || pool.stats().completed == 3);
    pool.close();
    assert_eq!(
        wakes.map(|wakes| (wakes.0.load(Relaxed), Arc::strong_count(&wakes))),
        [(0, 1), (2, 1)]
    );
}

#[test]
fn close_can_be_awaited_without_blocking() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let held = hold(&pool);
    pool.execute(|| ()).unwrap();
    let closing = pool.close_async();
    assert!(pool.is_shutdown());
    drop(pool);
    let closing = waiting(closing);
    drop(held);
    let report = block_on(closing);
    assert_eq!((report.terminated, report.completed), (true, 2));
}

#[test]
fn giving_up_on_an_awaited_close_loses_nothing() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 1).build().unwrap(), Log::new());
    pool.execute(|| thread::sleep(MOMENT)).unwrap();
    pool.execute(log.task("queued")).unwrap();
    drop(pool.close_async());
    drop(pool);
    assert_eq!(log.entries(), ["queued"]);
}

#[tokio::test(flavor = "current_thread")]
async fn a_timer_ticks_while_ten_thousand_futures_wait_and_half_are_dropped() {
    let _guard = fail_if_hung();
    let (pool, log) = (sized(1, 1, 1).build().unwrap(), Log::new());
    let held = hold(&pool);
    pool.execute(|| ()).unwrap();
    let mut callers = Vec::from_iter((0..10_000).map(|n| {
        let room = pool.submit_async(log.task(n));
        (n, tokio::spawn(async { room.await.unwrap().await.unwrap() }))
    }));
    let mut timer = tokio::time::interval(Duration::from_millis(1));
    let mut tick_while_waiting = async |futures| {
        let mut ticks = 0;
        while ticks < 10 {
            timer.tick().await;
            ticks += usize::from(pool.stats().blocked_submitters == futures);
        }
    };
    tick_while_waiting(10_000).await;
    fastrand::Rng::with_seed(3).shuffle(&mut callers);
    callers.drain(5000..).for_each(|(_, caller)| caller.abort());
    tick_while_waiting(5000).await;

    drop(held);
    let mut kept = Vec::new();
    for (n, caller) in callers {
        caller.await.unwrap();
        kept.push(n);
    }
    let mut ran = log.entries();
    kept.sort_unstable();
    ran.sort_unstable();
    assert_eq!(ran, kept);
    assert_eq!(pool.close_async().await.completed, 5002);
}
