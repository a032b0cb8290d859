use std::sync::mpsc;
use std::thread;

use crewpool::{CancelToken, TaskHandle, ThreadPoolExecutor, cancel_token, is_cancelled};

use crate::support::*;

/// A task that ends once a thread of its own has seen the request to stop.
fn helped(pool: &ThreadPoolExecutor) -> (CancelToken, TaskHandle<bool>) {
    let (started, token) = mpsc::channel();
    let task = pool.submit(move || {
        let token = cancel_token();
        started.send(token.clone()).unwrap();
        let helper = thread::spawn(move || {
            eventually("the token is cancelled", || token.is_cancelled());
            is_cancelled()
        });
        helper.join().unwrap()
    });
    (token.recv_timeout(PATIENCE).unwrap(), task.unwrap())
}

#[test]
fn a_helper_thread_sees_its_own_tasks_cancellation_and_the_pools_stop() {
    let pool = sized(2, 2, 0).build().unwrap();
    let ((first_token, first), (second_token, second)) = (helped(&pool), helped(&pool));
    assert!(!first_token.is_cancelled());
    first.cancel();
    assert!(!first.join().unwrap(), "the helper is in no task");
    assert!(first_token.is_cancelled() && !second_token.is_cancelled());
    pool.shutdown_now();
    second.join().unwrap();
}

#[test]
fn a_token_does_not_pass_to_the_workers_next_task() {
    let pool = sized(1, 1, 1).build().unwrap();
    let finished = pool.submit(cancel_token).unwrap().join().unwrap();
    let (_, next) = helped(&pool);
    next.cancel();
    next.join().unwrap();
    assert!(!finished.is_cancelled() && !cancel_token().is_cancelled());
}
