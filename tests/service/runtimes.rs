//! A task sees its submitter's tokio runtime.

use std::thread;
use std::time::Duration;

use crewpool::{TaskHandle, ThreadPoolExecutor};
use tokio::runtime::{Builder, Handle, Id, Runtime};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

const HALF_A_MINUTE: Duration = Duration::from_secs(30);

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

fn runtime_id() -> Option<Id> {
    Handle::try_current().ok().map(|runtime| runtime.id())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_task_can_spawn_and_block_on_as_under_spawn_blocking() {
    let pool = sized(1, 1, 1).build().unwrap();
    let task = || {
        Handle::current().block_on(async {
            sleep(Duration::from_millis(1)).await;
            tokio::spawn(async { 42 }).await.unwrap()
        })
    };
    assert_eq!(pool.run(task).await.unwrap(), 42);
    assert_eq!(pool.submit(task).unwrap().await.unwrap(), 42);
}

fn each_task_sees_its_own_submitters_runtime() {
    let (pool, runtimes) = (sized(1, 1, 16).build().unwrap(), [runtime(), runtime()]);
    let held = hold(&pool);
    let submitters =
        [Some(0), Some(0), Some(1), None, Some(0)].map(|at| at.map(|at| &runtimes[at]));
    let tasks = submitters.map(|runtime| {
        let _entered = runtime.map(Runtime::enter);
        pool.submit(|| (runtime_id(), tracing::Span::current().is_none())).unwrap()
    });
    drop(held);
    let has_no_span = tracing::Span::current().is_none();
    let expected = submitters.map(|runtime| (runtime.map(|it| it.handle().id()), has_no_span));
    assert_eq!(tasks.map(|task| task.join().unwrap()), expected);
}

#[test]
fn each_task_sees_its_own_submitters_runtime_and_span_whatever_the_subscriber() {
    crate::own_process::own_process(|| {
        each_task_sees_its_own_submitters_runtime();
        let logging = |filter| tracing_subscriber::fmt().with_env_filter(filter).finish();
        let in_span =
            || tracing::info_span!("request").in_scope(each_task_sees_its_own_submitters_runtime);
        tracing::subscriber::with_default(logging("info"), in_span);
        tracing::subscriber::set_global_default(logging("info,crewpool::task=off")).unwrap();
        // Tasks share a context only once the monitor has noticed the global subscriber.
        for _ in 0..30 {
            in_span();
            thread::sleep(MOMENT);
        }
    });
}

#[test]
fn a_future_that_is_made_outside_the_runtime_carries_the_one_that_polls_it() {
    let (pool, runtime) = (sized(1, 1, 1).build().unwrap(), runtime());
    assert_eq!(runtime.block_on(pool.run(runtime_id)).unwrap(), Some(runtime.handle().id()));
}

#[test]
fn a_worker_that_its_factory_put_in_a_runtime_stays_there() {
    let (own, submitters) = (runtime(), runtime());
    let handle = own.handle().clone();
    let pool = sized(1, 1, 1).thread_factory(move |worker| {
        let ((builder, body), handle) = (worker.into_parts(), handle.clone());
        builder.spawn(move || {
            let _entered = handle.enter();
            body();
        })
    });
    let pool = pool.build().unwrap();
    assert_eq!(submitters.block_on(pool.run(runtime_id)).unwrap(), Some(own.handle().id()));
}

#[tokio::test]
async fn a_pool_that_a_task_drops_is_waited_for() {
    let pool = sized(1, 1, 1).build().unwrap();
    let has_finished = pool.run(|| {
        let inner = ThreadPoolExecutor::fixed("inner", 1, 1).unwrap();
        let slow = inner.submit(|| thread::sleep(MOMENT)).unwrap();
        drop(inner);
        slow.is_finished()
    });
    assert!(has_finished.await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_stands_still_until_the_result_is_in() {
    let _guard = fail_if_hung();
    let (pool, began) = (sized(1, 1, 1).build().unwrap(), Instant::now());
    timeout(HALF_A_MINUTE, pool.run(|| thread::sleep(MOMENT))).await.unwrap().unwrap();

    let (send, sent) = oneshot::channel();
    let task = move || {
        thread::sleep(MOMENT);
        send.send(()).unwrap();
    };
    pool.execute(task).unwrap();
    timeout(HALF_A_MINUTE, sent).await.unwrap().unwrap();

    // The end of a short task races the runtime's going idle, and most of these wait for room.
    let client = || {
        let pool = pool.clone();
        tokio::spawn(async move {
            for _ in 0..500 {
                timeout(HALF_A_MINUTE, pool.run(|| ())).await.unwrap().unwrap();
            }
        })
    };
    client().await.unwrap();
    for client in [(); 4].map(|()| client()) {
        client.await.unwrap();
    }
    assert_eq!(began.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_moves_on_past_tasks_that_will_not_run_by_themselves() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1).build().unwrap();
    let mut finished = pool.submit(crewpool::cancel_token).unwrap();
    let (_token, _unpolled) = ((&mut finished).await.unwrap(), pool.run(|| ()));
    let permits = [(); 2].map(|()| pool.try_reserve().unwrap());
    assert!(timeout(HALF_A_MINUTE, pool.run(|| ())).await.is_err());
    drop(permits);
    pool.pause();
    assert!(timeout(HALF_A_MINUTE, pool.run(|| ())).await.is_err());

    pool.shutdown();
    let refused: Result<TaskHandle<()>, _> = pool.submit(|| ());
    sleep(HALF_A_MINUTE).await;
    assert!(refused.is_err());
}
