//! The options that change how a call is made.

use std::convert::Infallible;
use std::sync::Arc;
use std::thread;

use crewpool::{JoinErrorKind, OffloadError, Pools, offload};
use futures_lite::future::block_on;

use crate::support::*;
use crate::{hold_mail, install, run_on_mail};

#[offload("mail", run, key(&word))]
fn on_worker<T: std::hash::Hash + Send + 'static>(word: T) -> (T, bool) {
    (word, thread::current().name().unwrap().starts_with("mail-"))
}

#[test]
fn a_call_can_await_room_or_wait_for_it_up_to_a_limit() {
    #[offload("mail", submit_async)]
    fn location() -> impl ToString {
        Pools::installed().unwrap().get("mail").unwrap().running_tasks()[0].location.line()
    }

    #[offload("mail", submit_timeout(MOMENT))]
    fn impatient() {}

    let _guard = fail_if_hung();
    let pools = install();
    let held = hold_mail();
    let _queued = [(); 2].map(|()| run_on_mail(|| ()).unwrap());
    assert!(matches!(impatient(), Err(OffloadError::Rejected(_))));
    let (run, room, line) = (waiting(on_worker("word")), waiting(location()), line!());
    assert_eq!(pools.get("mail").unwrap().stats().blocked_submitters, 2);
    drop(held);
    assert_eq!(block_on(run).unwrap(), ("word", true));
    assert_eq!(block_on(room).unwrap().join().unwrap().to_string(), line.to_string());
}

#[test]
fn run_has_one_error_type_and_cancels_when_dropped() {
    assert!(matches!(block_on(on_worker(1)), Err(OffloadError::NotInstalled)));
    let pools = install();
    let held = hold_mail();
    drop(waiting(on_worker(1)));
    assert_eq!(pools.get("mail").unwrap().stats().dropped.cancelled, 1);
    drop(held);
    pools.close();
    let error = block_on(on_worker(1)).unwrap_err();
    assert!(matches!(error, OffloadError::Join(error) if error.kind() == JoinErrorKind::ShutDown));
}

#[test]
fn a_function_can_take_its_workers_state() {
    struct Service(u32);

    impl Service {
        #[offload("db", with_state, run)]
        fn add(self: Arc<Self>, rows: &mut Vec<u32>, row: u32) -> Vec<u32> {
            rows.push(self.0 + row);
            rows.clone()
        }
    }

    #[offload("db", with_state)]
    fn length(text: &mut String) -> usize {
        text.len()
    }

    let builder = Pools::builder().toml("pools.db.max_threads = 1");
    let builder = builder.worker_state("db", || Ok::<_, Infallible>(vec![1_u32]));
    let _pools = builder.build().unwrap().install_for_test();
    assert_eq!(block_on(Arc::new(Service(40)).add(2)).unwrap(), [1, 42]);
    let error = length().unwrap_err().to_string();
    assert!(error.contains("String`; give them one with `PoolsBuilder::worker_state`"), "{error}");
}

#[test]
fn a_call_can_be_delayed() {
    #[offload("mail", delay(wait), jitter(MOMENT))]
    fn remind(wait: std::time::Duration) -> std::time::Duration {
        wait
    }

    let pools = install();
    let _later = remind(10 * PATIENCE).unwrap();
    assert_eq!(remind(MOMENT).unwrap().join().unwrap(), MOMENT);
    assert_eq!(pools.get("mail").unwrap().stats().delayed, 1);
}
