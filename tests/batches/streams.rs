//! What only the async forms promise.

use std::pin::Pin;
use std::task::{Context, Waker};

use futures_core::FusedStream;
use futures_lite::future::block_on;
use futures_lite::{Stream, StreamExt, stream};

use crate::support::*;

#[test]
fn polling_never_blocks_and_a_drop_leaves_the_line_for_room() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 2).build().unwrap();
    let _held = hold(&pool);
    let mut results = pool.map_async(stream::iter(0..), drop::<u64>).window(10);
    assert!(Pin::new(&mut results).poll_next(&mut Context::from_waker(Waker::noop())).is_pending());
    assert_eq!((pool.stats().queued, pool.stats().blocked_submitters), (2, 1));
    drop(results);
    assert_eq!((pool.stats().queued, pool.stats().blocked_submitters), (0, 0));
}

#[test]
fn a_stream_is_terminated_once_it_has_given_its_end() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 2).build().unwrap();
    let mut results = pool.map_async(stream::iter([7]), |number| number);
    assert_eq!(block_on(results.next()).unwrap().unwrap(), 7);
    assert!(!results.is_terminated());
    for _ in 0..2 {
        assert!(block_on(results.next()).is_none() && results.is_terminated());
    }
}

#[test]
fn the_window_of_a_pool_that_sizes_itself_follows_its_limit_and_not_its_maximum() {
    let _guard = fail_if_hung();
    let pool = crewpool::ThreadPoolExecutor::builder("test").auto_size(true).build().unwrap();
    pool.pause();
    let mut results = pool.map_async(stream::iter(0..), drop::<u64>);
    drop(waiting(results.next()));
    let stats = pool.stats();
    assert_eq!(stats.queued, (16 * (stats.limit + 1)).min(stats.limit + 1 + 512));
}

#[tokio::test]
async fn a_stream_whose_results_are_all_ready_lets_other_tasks_run() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 1_000).build().unwrap();
    let held = hold(&pool);
    let mut results = pool.map_async(stream::iter(0..500), drop::<u32>).window(500);
    drop((waiting(results.next()), held));
    eventually("every item has run", || pool.stats().completed == 501);
    let other = tokio::spawn(async {});
    assert_eq!(results.count().await, 500);
    assert!(other.is_finished());
}

#[tokio::test]
async fn a_result_is_given_while_the_input_is_quiet() {
    let _guard = fail_if_hung();
    let pool = sized(2, 2, 100).build().unwrap();
    let (send, mut requests) = tokio::sync::mpsc::unbounded_channel();
    let requests = stream::poll_fn(move |context| requests.poll_recv(context));
    let mut replies = pool.map_async(requests, |number| 2 * number);
    for number in 0..100 {
        send.send(number).unwrap();
        assert_eq!(replies.next().await.unwrap().unwrap(), 2 * number);
    }
    let last = tokio::spawn(async move { replies.next().await.is_none() });
    tokio::task::yield_now().await;
    drop(send);
    assert!(last.await.unwrap());
}

#[tokio::test]
async fn a_stream_that_moves_to_another_task_wakes_that_one() {
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 100).build().unwrap();
    let held = hold(&pool);
    let mut results = pool.map_unordered_async(stream::iter(0..5), drop::<u8>);
    drop(waiting(results.next()));
    let count = tokio::spawn(results.count());
    tokio::task::yield_now().await;
    drop(held);
    assert_eq!(count.await.unwrap(), 5);
}

#[cfg(feature = "tokio")]
#[tokio::test(start_paused = true)]
async fn items_see_the_runtime_whose_paused_clock_waits_for_them_and_then_moves_on() {
    use tokio::time::{Instant, sleep, timeout};

    let _guard = fail_if_hung();
    let (pool, began) = (sized(2, 2, 2).build().unwrap(), Instant::now());
    let items = stream::iter(0..500).chain(stream::pending());
    let mut results = pool.map_async(items, |_| tokio::runtime::Handle::current().id()).window(8);
    for _ in 0..500 {
        let runtime = timeout(PATIENCE, results.next()).await.unwrap().unwrap().unwrap();
        assert_eq!(runtime, tokio::runtime::Handle::current().id());
    }
    assert!(began.elapsed().is_zero());
    sleep(PATIENCE).await;
    assert!(timeout(PATIENCE, results.next()).await.is_err());
}
