//! What a running task is said to wait on, for each way that there is to wait.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Barrier, Condvar, Mutex, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use crewpool::ThreadPoolExecutor;
use crewpool::diagnosis::Activity::{self, *};
use crewpool::diagnosis::TaskActivity;

use crate::support::{Held, OnDrop, PATIENCE, eventually, fail_if_hung, sized};

/// What the tasks do, once all have been seen to do the same for a while.
fn activity(pool: &ThreadPoolExecutor) -> TaskActivity {
    let mut found = None;
    eventually("the tasks are sampled", || {
        let all = Vec::from_iter(pool.running_tasks().into_iter().map(|task| task.activity));
        let has_lasted = |it: &TaskActivity| it.lasted > Duration::from_millis(200);
        let is_settled = all.iter().all(|it| it.as_ref().is_some_and(has_lasted));
        found = all.into_iter().next().flatten().filter(|_| is_settled);
        found.is_some()
    });
    found.unwrap()
}

/// Runs `wait` as three tasks. Dropping `release` ends them.
#[track_caller]
fn check<R>(kind: Activity, detail: &str, release: R, wait: impl Fn() + Clone + Send + 'static) {
    let _guard = fail_if_hung();
    let pool = sized(3, 3, 0).build().unwrap();
    let _release = release;
    (0..3).for_each(|_| pool.execute(wait.clone()).unwrap());
    let found = activity(&pool);
    assert_eq!((found.kind, &*found.detail), (kind, detail));
}

const SAME_LOCK: &str = "waiting on the same lock as 2 of the other workers";
const ANOTHER_THREAD: &str = "waiting for another thread";

macro_rules! locks {
    ($($test:ident: $type:ty, $hold:ident, $wait:ident;)*) => {$(
        #[test]
        fn $test() {
            static LOCK: $type = <$type>::new(0);
            check(WaitingOnLock, SAME_LOCK, LOCK.$hold(), || drop(LOCK.$wait()));
        }
    )*};
}

locks! {
    a_mutex: Mutex<u64>, lock, lock;
    readers_behind_a_writer: RwLock<u64>, write, read;
    writers_behind_a_writer: RwLock<u64>, write, write;
    writers_behind_a_reader: RwLock<u64>, read, write;
    a_parking_lot_mutex: parking_lot::Mutex<u64>, lock, lock;
    parking_lot_readers_behind_a_writer: parking_lot::RwLock<u64>, write, read;
    parking_lot_writers_behind_a_reader: parking_lot::RwLock<u64>, read, write;
    an_older_parking_lot_mutex: parking_lot_0_12::Mutex<u64>, lock, lock;
    older_parking_lot_writers_behind_a_writer: parking_lot_0_12::RwLock<u64>, write, write;
}

#[test]
fn a_condition_variable_is_not_a_lock() {
    static DONE: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());
    let release = OnDrop::new(|| {
        *DONE.0.lock().unwrap() = true;
        DONE.1.notify_all();
    });
    check(Sleeping, ANOTHER_THREAD, release, || {
        drop(DONE.1.wait_while(DONE.0.lock().unwrap(), |done| !*done));
    });
}

#[test]
#[cfg(all(target_arch = "x86_64", target_env = "gnu"))]
fn a_condition_variable_that_was_notified_twice_is_not_a_lock() {
    static DONE: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());
    static LOCK: Mutex<()> = Mutex::new(());
    let _guard = fail_if_hung();
    let pool = sized(1, 1, 0).build().unwrap();
    let _release = OnDrop::new(|| {
        *DONE.0.lock().unwrap() = true;
        DONE.1.notify_all();
    });
    (0..2).for_each(|_| DONE.1.notify_all());
    pool.execute(|| drop(DONE.1.wait_while(DONE.0.lock().unwrap(), |done| !*done))).unwrap();
    eventually("it counts as sleeping", || activity(&pool).kind == Sleeping);
    check(WaitingOnLock, SAME_LOCK, LOCK.lock(), || drop(LOCK.lock()));
}

#[test]
fn a_parking_lot_condition_variable_is_not_a_lock() {
    use parking_lot_0_12::{Condvar, Mutex};
    static DONE: (Mutex<bool>, Condvar) = (Mutex::new(false), Condvar::new());
    let release = OnDrop::new(|| {
        *DONE.0.lock() = true;
        DONE.1.notify_all();
    });
    check(Sleeping, ANOTHER_THREAD, release, || DONE.1.wait_while(&mut DONE.0.lock(), |it| !*it));
}

#[test]
fn a_barrier_is_not_a_lock() {
    static BARRIER: Barrier = Barrier::new(4);
    check(Sleeping, ANOTHER_THREAD, OnDrop::new(|| _ = BARRIER.wait()), || _ = BARRIER.wait());
}

#[test]
fn a_channel_is_not_a_lock() {
    let (sender, receiver) = mpsc::sync_channel(0);
    check(Sleeping, ANOTHER_THREAD, receiver, move || _ = sender.send(()));
}

#[test]
fn joining_a_thread_is_not_a_lock() {
    static LOCK: Mutex<()> = Mutex::new(());
    check(Sleeping, ANOTHER_THREAD, LOCK.lock(), || _ = thread::spawn(|| drop(LOCK.lock())).join());
}

#[test]
fn joining_a_task_is_not_a_lock() {
    static LOCK: Mutex<()> = Mutex::new(());
    let other = sized(3, 3, 0).build().unwrap();
    let join = move || other.submit(|| drop(LOCK.lock())).unwrap().join().unwrap();
    check(Sleeping, ANOTHER_THREAD, LOCK.lock(), join);
}

#[test]
fn block_on_is_not_a_lock() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let (handle, (sender, receiver)) = (runtime.handle().clone(), tokio::sync::watch::channel(()));
    check(Sleeping, ANOTHER_THREAD, sender, move || {
        _ = handle.block_on(receiver.clone().changed())
    });
}

#[test]
fn either_kind_of_sleep_is_sleeping() {
    let pool = sized(1, 1, 1).build().unwrap();
    let sleeper = pool.submit(|| crewpool::sleep(PATIENCE)).unwrap();
    assert_eq!(activity(&pool).kind, Sleeping);
    sleeper.cancel();
    drop(sleeper.join());

    let (sender, receiver) = mpsc::channel();
    check(Sleeping, "sleeping", receiver, move || {
        while sender.send(()).is_ok() {
            thread::sleep(Duration::from_secs(1));
        }
    });
}

/// The accepted end, and one that is connected to it.
fn connection() -> (TcpStream, TcpStream, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let client = TcpStream::connect(address).unwrap();
    (listener.accept().unwrap().0, client, address.to_string())
}

#[test]
fn a_socket_is_named_by_its_peer() {
    let pool = sized(1, 1, 0).build().unwrap();
    let (_server, mut client, address) = connection();
    pool.execute(move || _ = client.read(&mut [0])).unwrap();
    let expected = format!("reading from {address} for ");
    eventually("the peer is named", || pool.running_tasks()[0].to_string().contains(&expected));
    assert_eq!(activity(&pool).kind, WaitingOnIo);
}

#[test]
fn a_full_pipe_is_io() {
    let (reader, writer) = std::io::pipe().unwrap();
    let writer = Arc::new(writer);
    check(WaitingOnIo, "writing to a pipe", reader, move || {
        _ = (&*writer).write_all(&[0; 1 << 17])
    });
}

#[test]
fn a_file_is_named_by_its_path_as_plain_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().canonicalize().unwrap().join("two\nlines");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
    let writer = std::fs::File::options().read(true).write(true).open(&path).unwrap();
    let reader = Arc::new(std::fs::File::open(&path).unwrap());
    let expected = format!("reading from {}", path.display()).replace('\n', "\\n");
    check(WaitingOnIo, &expected, writer, move || _ = (&*reader).read(&mut [0]));
}

#[test]
fn a_task_on_its_caller_is_sampled_too() {
    let pool = sized(1, 1, 0).rejection_policy(crewpool::RejectionPolicy::CallerRuns);
    let pool = pool.build().unwrap();
    let (_first, (second, task)) = (crate::support::hold(&pool), Held::task());
    crate::support::from_thread(&pool, |pool| pool.execute(task));
    second.wait_until_started();
    assert_eq!((pool.running_tasks().len(), activity(&pool).kind), (2, Sleeping));
}

#[test]
fn a_report_says_what_an_abandoned_task_waits_on() {
    let pool =
        sized(1, 1, 0).await_termination_timeout(Duration::from_millis(100)).build().unwrap();
    let _held = crate::support::hold(&pool);
    eventually("the report has it", || pool.close().to_string().contains(ANOTHER_THREAD));
}
