use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crewpool::diagnosis::Cause;
use crewpool::{
    ExecutorBuilder, JoinErrorKind, Priority, RejectionPolicy, StatefulPool, TaskHandle,
};
use futures_lite::future::block_on;

use crate::support::*;

/// Not `Send`.
struct Connection {
    number: usize,
    uses: usize,
    made_on: Rc<ThreadId>,
    server: Arc<Server>,
}

impl Connection {
    fn query(&mut self) -> (usize, usize) {
        assert_eq!(*self.made_on, thread::current().id());
        self.uses += 1;
        (self.number, self.uses)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // One that is dropped on another thread stays open.
        self.server.open.fetch_sub((*self.made_on == thread::current().id()).into(), Relaxed);
    }
}

#[derive(Default)]
struct Server {
    /// How many connections may be open.
    limit: AtomicUsize,
    open: AtomicUsize,
    made: AtomicUsize,
}

impl Server {
    fn with_limit(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit: limit.into(), ..Self::default() })
    }

    fn connector(self: &Arc<Self>) -> impl Fn() -> Result<Connection, &'static str> + use<> {
        let server = self.clone();
        move || {
            let one_more = |open| (open < server.limit.load(Relaxed)).then_some(open + 1);
            server.open.fetch_update(Relaxed, Relaxed, one_more).map_err(|_| "too many clients")?;
            let (number, made_on) =
                (server.made.fetch_add(1, Relaxed) + 1, Rc::new(thread::current().id()));
            Ok(Connection { number, uses: 0, made_on, server: server.clone() })
        }
    }

    fn pool(self: &Arc<Self>, builder: ExecutorBuilder) -> StatefulPool<Connection> {
        builder.build_with_state(self.connector()).unwrap()
    }
}

fn query(db: &StatefulPool<Connection>) -> (usize, usize) {
    block_on(db.run(Connection::query)).unwrap()
}

#[test]
fn every_form_and_option_gets_the_workers_state() {
    let _guard = fail_if_hung();
    let db = Server::with_limit(1).pool(sized(1, 1, 32));
    let count = |connection: &mut Connection| _ = connection.query();
    db.execute(count).unwrap();
    db.try_execute(count).unwrap();
    db.execute_timeout(count, PATIENCE).unwrap();
    block_on(db.execute_async(count)).unwrap();
    drop(db.submit(count).unwrap());
    drop(db.try_submit(count).unwrap());
    drop(db.submit_timeout(count, PATIENCE).unwrap());
    drop(block_on(db.submit_async(count)).unwrap());
    assert_eq!(query(&db), (1, 9));

    db.pause();
    let last = db.task().key(1).start_deadline(PATIENCE).submit(|it| it.query()).unwrap();
    let task = db.task().name("first").priority(Priority::High).report_errors();
    let first = task.submit(|connection| Err::<(), _>(connection.query().1)).unwrap();
    db.resume();
    assert_eq!(
        (first.join().unwrap(), last.join().unwrap()),
        (Err(10), (1, 11)),
        "an `Err` keeps the state"
    );
    assert_eq!(db.stats().failed.errored, 1);
}

#[test]
fn a_state_is_dropped_on_its_worker_when_that_retires_or_the_pool_closes() {
    let _guard = fail_if_hung();
    let server = Server::with_limit(9);
    let db = server.pool(sized(1, 3, 0).keep_alive(MOMENT));
    meet(&db, 3);
    assert_eq!(server.made.load(Relaxed), 3);
    eventually("two retire", || server.open.load(Relaxed) == 1);
    assert!(db.close().terminated);
    assert_eq!(server.open.load(Relaxed), 0);
}

#[test]
fn the_task_after_a_panic_gets_a_new_state() {
    let _guard = fail_if_hung();
    // With room for one connection, the old must go before the new is made.
    let (db, seen) = (Server::with_limit(1).pool(sized(1, 1, 99).on_failure(|_| ())), Log::new());
    db.pause();
    for _ in 0..20 {
        let seen = seen.clone();
        db.execute(move |connection| seen.push(connection.query())).unwrap();
        db.execute(|_| panic_quietly()).unwrap();
    }
    db.close();
    assert_eq!(seen.entries(), Vec::from_iter((1..=20).map(|number| (number, 1))));
    assert_eq!((db.stats().threads_started, db.stats().worker_state_failures), (1, 0));
}

#[test]
fn a_task_waits_through_a_passing_failure_or_panic() {
    let _guard = fail_if_hung();
    let tries = AtomicUsize::new(0);
    let make = move || match tries.fetch_add(1, Relaxed) {
        0 => Err("not yet"),
        1 => std::panic::resume_unwind(Box::new("on purpose")),
        tries => Ok(tries),
    };
    let pool = sized(1, 1, 0).build_with_state(make).unwrap();
    assert_eq!(pool.submit(|tries| *tries).unwrap().join().unwrap(), 2);
    assert_eq!((pool.stats().worker_state_failures, pool.stats().threads_without_state), (2, 0));
}

#[test]
fn a_lasting_failure_ends_every_wait_backs_off_and_is_recovered_from() {
    let _guard = fail_if_hung();
    let (server, began) = (Server::with_limit(0), Instant::now());
    let db = server.pool(sized(2, 2, 2));
    let runs = Vec::from_iter((0..50).map(|_| waiting(db.run(Connection::query))));
    for error in runs.into_iter().map(|run| block_on(run).unwrap_err()) {
        assert_eq!(error.kind(), JoinErrorKind::NoWorkerState);
        assert!(error.to_string().ends_with("too many clients"), "{error}");
    }
    let stats = db.stats();
    assert_eq!(
        (stats.dropped.no_worker_state, stats.threads_without_state, stats.threads_started),
        (50, 2, 2)
    );
    assert!(
        (7..=2 * (7 + began.elapsed().as_secs())).contains(&stats.worker_state_failures),
        "{stats:?}"
    );
    assert_balanced(&db);

    eventually("the diagnosis says so", || db.diagnosis().cause == Cause::NoWorkerState);
    assert_eq!(db.diagnosis().evidence, "2 of 2 workers cannot make their state");

    server.limit.store(2, Relaxed);
    eventually("both have a state", || db.stats().threads_without_state == 0);
    assert_eq!(query(&db).1, 1);
}

#[test]
fn tasks_that_no_handle_waits_for_without_end_outlast_an_outage() {
    let _guard = fail_if_hung();
    let (server, seen) = (Server::with_limit(0), Log::new());
    let db = server.pool(sized(1, 1, 9));
    let note = |name| {
        let seen = seen.clone();
        move |_: &mut Connection| seen.push(name)
    };
    let awaited = db.task().key(1).submit(note("awaited")).unwrap();
    db.task().key(1).execute(note("executed")).unwrap();
    drop(db.submit(note("detached")).unwrap());
    let timed = db.task().start_deadline(PATIENCE).submit(note("timed")).unwrap();
    assert_eq!(fate(awaited), JoinErrorKind::NoWorkerState);
    assert_eq!(db.stats().queued, 3);

    server.limit.store(1, Relaxed);
    timed.join().unwrap();
    assert_eq!(seen.entries(), ["executed", "detached", "timed"]);
    assert_balanced(&db);
}

#[test]
fn a_worker_with_no_state_takes_no_task_from_a_healthy_one() {
    let _guard = fail_if_hung();
    let db = Server::with_limit(1).pool(sized(2, 2, 9).prestart(true));
    let held = hold(&db);
    let queued = db.submit(Connection::query).unwrap();
    eventually("the failure has lasted", || db.stats().worker_state_failures > 6);
    drop(held);
    assert_eq!(queued.join().unwrap(), (1, 1));
    assert!(db.close().terminated);
}

#[test]
fn close_ends_although_no_state_can_be_made() {
    let _guard = fail_if_hung();
    let db = Server::with_limit(0).pool(sized(1, 1, 9));
    let task = db.submit(Connection::query).unwrap();
    db.execute(|_| ()).unwrap();
    assert!(db.close().terminated);
    assert_eq!(fate(task), JoinErrorKind::NoWorkerState);
    assert_eq!(db.stats().dropped.no_worker_state, 2);
}

#[test]
fn a_spare_thread_has_its_own_state_or_the_join_gets_an_error() {
    let _guard = fail_if_hung();
    for (limit, expected) in [(2, Ok((2, 1))), (1, Err(JoinErrorKind::WouldDeadlock))] {
        let db = Server::with_limit(limit).pool(sized(1, 1, 9));
        let own = db.clone();
        let parent = db.submit(move |connection| {
            let child = own.submit(Connection::query).unwrap().join();
            (child.map_err(|error| error.kind()), connection.query())
        });
        assert_eq!(parent.unwrap().join().unwrap(), (expected, (1, 1)));
    }
}

#[test]
fn nothing_runs_without_a_state() {
    let _guard = fail_if_hung();
    let server = Server::with_limit(9);
    let builder = sized(1, 1, 0).rejection_policy(RejectionPolicy::CallerRuns);
    let error = builder.build_with_state(server.connector()).unwrap_err();
    assert!(error.to_string().contains("no worker state"), "{error}");
    let db = server.pool(sized(1, 1, 0));
    let error = db.reconfigure(|config| config.rejection_policy = RejectionPolicy::CallerRuns);
    assert_eq!(error.unwrap_err().key(), "rejection_policy");

    db.shutdown();
    let ran = Arc::new(AtomicBool::new(false));
    let own = ran.clone();
    let task = move |connection: &mut Connection| own.store(connection.query() == (1, 1), Relaxed);
    db.execute(task).unwrap_err().into_task().run();
    assert!(ran.load(Relaxed) && server.open.load(Relaxed) == 0);

    let other = sized(1, 1, 0).build_with_state(|| Ok::<_, Infallible>("text")).unwrap();
    let moved: TaskHandle<(usize, usize)> =
        other.resubmit_timeout(db.submit(Connection::query).unwrap_err(), Duration::ZERO).unwrap();
    assert!(moved.join().unwrap_err().to_string().contains("Connection` as worker state"));
}

#[test]
fn a_failure_shows_in_the_metrics_and_the_log() {
    crate::own_process::own_process(|| {
        let log = tempfile::NamedTempFile::new().unwrap();
        tracing_subscriber::fmt().with_ansi(false).with_writer(log.reopen().unwrap()).init();
        let db = Server::with_limit(0).pool(sized(1, 1, 9));
        block_on(db.run(Connection::query)).unwrap_err();
        let metrics = crewpool::render_metrics();
        let value = |series: &str| {
            let line = metrics.lines().find(|line| line.starts_with(series)).unwrap();
            line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()
        };
        assert_eq!(value("executor_without_state_threads"), 1.0);
        assert_eq!(
            value(r#"executor_dropped_tasks_total{name="test",reason="no_worker_state"}"#),
            1.0
        );
        assert!(value("executor_worker_state_failures_total") >= 6.0);
        let expected = r#"could not make a worker's state pool="test" error="too many clients" dropped_tasks=1"#;
        eventually("it is logged", || std::fs::read_to_string(&log).unwrap().contains(expected));
    });
}

#[cfg(feature = "config")]
#[test]
fn a_named_pool_has_state_and_a_reload_cannot_give_it_caller_runs() {
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    std::fs::write(&file, "pools.mail.queue_capacity = 1\npools.db.max_threads = 1").unwrap();
    let with_state = |name| {
        crewpool::Pools::builder().file(&file).worker_state(name, Server::with_limit(1).connector())
    };
    let error = with_state("bd").build().unwrap_err().to_string();
    assert!(error.contains(r#""bd"; declare it, or use one of"#), "{error}");

    let pools = with_state("db").build().unwrap();
    assert!(
        pools.get_with_state::<String>("db").is_none()
            && pools.get_with_state::<Connection>("mail").is_none()
    );
    assert_eq!(query(&pools.get_with_state("db").unwrap()), (1, 1));

    std::fs::write(
        &file,
        "pools.mail.queue_capacity = 2\npools.db.rejection_policy = 'caller_runs'",
    )
    .unwrap();
    assert!(pools.reload().unwrap_err().to_string().contains("no worker state"));
    assert_eq!(pools.get("mail").unwrap().config().queue_capacity, 1.into());
}
