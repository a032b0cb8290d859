//! Processes with known pools: a healthy one, and one for each way that a pool can go wrong.
//!
//! A process has one metrics recorder, so each instance is this test binary run again.

use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::process::{self, Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, panic, thread};

use crewpool::RejectionPolicy::{Block, CallerRuns, Discard, DiscardOldest};
use crewpool::{ExecutorBuilder, Pools, Priority, ThreadPoolExecutor};
use crewpool_stacks::Stack;
use rustix::process::nice;
use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use tempfile::TempDir;

const KIND: &str = "DASHBOARD_TEST_INSTANCE";
const ANNOUNCEMENT: &str = "serving metrics on ";
/// After the name of a stack, makes the pool `uneven` differ.
pub const SLOWER: &str = " slower";
const FOREVER: u64 = 3_600_000;

pub struct Instance {
    pub address: SocketAddr,
    process: Child,
    _folder: TempDir,
}

impl Instance {
    /// Runs the calling test in a new process, where it must call [`run_if_this_is_an_instance`].
    pub fn start(kind: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--ignored", "--nocapture"])
            .env(KIND, kind)
            .current_dir(&folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines =
            BufReader::new(process.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let address = lines.find_map(|line| line.split_once(ANNOUNCEMENT)?.1.parse().ok());
        Self { address: address.expect("the instance to start"), process, _folder: folder }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn run_if_this_is_an_instance() {
    let Ok(kind) = env::var(KIND) else { return };
    let address = Stack::named(kind.trim_end_matches(SLOWER)).unwrap().serve();
    let _pools = (
        healthy(&kind),
        overloaded(),
        slow(),
        held_up(),
        scheduled(),
        broken(),
        paused(),
        closing(),
        self_sized(),
    );
    println!("{ANNOUNCEMENT}{address}");
    let _ = io::stdin().read_to_end(&mut Vec::new());
    // The test has gone without killing this process. An exit would wait for the pools to drain.
    process::abort();
}

fn pool(name: &str, threads: usize, queue: usize) -> ExecutorBuilder {
    ThreadPoolExecutor::builder(name).core_threads(threads).queue_capacity(queue)
}

fn work(millis: u64) -> impl FnOnce() + Send + 'static {
    move || thread::sleep(Duration::from_millis(millis))
}

/// Keeps to the clock, so that a late step does not lower the rate. After a long stall of the machine
/// it starts afresh, since catching up would overload the healthy pools.
fn every(millis: u32, mut step: impl FnMut() + Send + 'static) {
    let (mut due, period) = (Instant::now(), Duration::from_millis(millis.into()));
    thread::spawn(move || {
        loop {
            step();
            due = if due.elapsed().as_secs() > 0 { Instant::now() } else { due } + period;
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
    });
}

/// Offers a task of this length once a period, whatever becomes of it.
fn offer(pool: ExecutorBuilder, period: u32, millis: u64) {
    let pool = pool.build().unwrap();
    every(period, move || drop(pool.execute(work(millis))));
}

fn holding(pool: ExecutorBuilder, tasks: usize, millis: u64) -> ThreadPoolExecutor {
    let pool = pool.build().unwrap();
    (0..tasks).for_each(|_| pool.execute(work(millis)).unwrap());
    pool
}

fn self_sized() -> ThreadPoolExecutor {
    let auto = |name| ThreadPoolExecutor::builder(name).auto_size(true);
    for builder in [auto("one-lock"), auto("one-lock-blocking").rejection_policy(Block)] {
        let (pool, lock) = (builder.queue_capacity(10).build().unwrap(), Arc::new(Mutex::new(())));
        every(20, move || {
            let lock = lock.clone();
            _ = pool.execute(move || {
                let _held = lock.lock();
                work(40)();
            });
        });
    }
    auto("resting").build().unwrap()
}

fn healthy(kind: &str) -> ThreadPoolExecutor {
    // 25 × 60 ms and 15 × 300 ms a second keep 6 of 12 threads busy.
    let steady = pool("steady", 12, 100).build().unwrap();
    let mut tasks = [("thumbnail", 60), ("resize", 300)]
        .into_iter()
        .cycle()
        .take(7)
        .chain([("thumbnail", 60)])
        .cycle();
    every(25, move || {
        let (name, millis) = tasks.next().unwrap();
        steady.task().name(name).execute(work(millis)).unwrap();
    });

    match kind.ends_with(SLOWER) {
        true => offer(pool("uneven", 2, 100), 500, 600),
        false => offer(pool("uneven", 24, 100), 25, 60),
    }

    let write = |threads: &str| {
        fs::write("pools.toml", format!("[pools.tuned]\nmax_threads = {threads}")).unwrap()
    };
    write("1");
    let pools = Pools::from_file("pools.toml").unwrap();
    let mut edits = ["2", "'many'", "1"].into_iter().cycle();
    every(1000, move || {
        write(edits.next().unwrap());
        let _ = pools.reload();
    });

    // Its worker tries once a second to make its state.
    let db = pool("no-database", 1, 10)
        .prestart(true)
        .build_with_state(|| Err::<(), _>("down"))
        .unwrap();
    std::mem::forget(([(); 2].map(|()| db.try_reserve().unwrap()), db));

    // Its one worker joins a task, which a spare thread runs.
    let nested = pool("nested", 1, 10).max_threads(4).stuck_task_threshold(None).build().unwrap();
    let own = nested.clone();
    nested.execute(move || own.submit(work(FOREVER)).unwrap().join().unwrap()).unwrap();

    pool("idle", 2, 0).unbounded_queue().build().unwrap()
}

fn overloaded() {
    offer(pool("overloaded", 1, 4), 50, 300);
    // Each of these finishes 2 tasks a second, of 10 offered.
    offer(pool("discarding", 1, 0).rejection_policy(Discard), 100, 450);
    offer(pool("handled", 1, 1).rejection_handler(|_| Ok(())), 100, 500);
    offer(pool("evicting", 1, 2).rejection_policy(DiscardOldest), 100, 500);
    offer(
        pool("expiring", 1, 0).unbounded_queue().start_deadline(Duration::from_millis(250)),
        100,
        500,
    );
    offer(pool("blocking", 1, 1).rejection_policy(Block), 100, 500);
    offer(pool("caller-runs", 1, 1).rejection_policy(CallerRuns), 100, 500);
    // Each caller gives up while the one thread is still busy.
    let impatient = holding(pool("impatient", 1, 10), 1, FOREVER);
    every(100, move || drop(impatient.task().cancel_on_drop().submit(work(1))));
    let timing_out = pool("timing-out", 2, 10).build().unwrap();
    every(200, move || {
        let _handle = timing_out.task().cancel_on_drop().submit(|| crewpool::sleep(Duration::MAX));
        work(100)();
    });
    let keyed = pool("hot-key", 4, 100).max_queued_per_key(5).build().unwrap();
    every(100, move || drop(keyed.task().key("alice").execute(work(500))));
}

fn scheduled() -> [ThreadPoolExecutor; 2] {
    // Each run of the first takes up two periods. The second has failed, and will not run again soon.
    let chores = pool("chores", 4, 10).on_failure(|_| ()).build().unwrap();
    chores.task().name("sweep").every(Duration::from_millis(200), || work(250)()).unwrap();
    let daily = chores.task().delay(Duration::ZERO).report_errors();
    daily.every(Duration::from_secs(86_400), || Err::<(), _>("on purpose")).unwrap();

    let retrying = pool("retrying", 1, 10).build().unwrap();
    every(200, move || {
        let mut results = [Err("busy"), Ok(())].into_iter();
        let task = retrying.task().name("send").retry([Duration::from_millis(50)]);
        task.execute(move || results.next().unwrap()).unwrap();
    });

    let crammed = pool("crammed", 1, 1).max_delayed_tasks(3).build().unwrap();
    every(200, move || drop(crammed.task().delay(Duration::MAX).execute(work(1))));

    let late = pool("late", 1, 1).build().unwrap();
    (0..1000).for_each(|_| late.task().delay(Duration::ZERO).execute(work(500)).unwrap());
    [chores, late]
}

fn slow() -> [ThreadPoolExecutor; 3] {
    let bursty = pool("bursty", 1, 100).build().unwrap();
    every(4000, move || (0..5).for_each(|_| bursty.execute(work(400)).unwrap()));

    let keyed = pool("one-key", 4, 1000).build().unwrap();
    (0..400).for_each(|_| keyed.task().key("alice").execute(work(1000)).unwrap());
    let capped = pool("one-group", 4, 1000).max_running_per_group(1).build().unwrap();
    (0..400).for_each(|_| capped.task().group("acme").execute(work(1000)).unwrap());
    [keyed, capped, holding(pool("queue-first", 1, 1000).max_threads(8), 400, 1000)]
}

/// Pools that more threads would not help.
fn held_up() -> ThreadPoolExecutor {
    static LOCK: Mutex<()> = Mutex::new(());
    let locked = pool("locked", 8, 10).build().unwrap();
    for _ in 0..4 {
        let locked = locked.clone();
        let task = || drop((LOCK.lock(), work(50)()));
        every(1, move || locked.submit(task).unwrap().join().unwrap());
    }

    let mixed = pool("mixed", 2, 20).rejection_policy(Block).build().unwrap();
    every(1, move || [500].into_iter().chain([2; 19]).for_each(|it| _ = mixed.execute(work(it))));

    let overflowing = pool("overflowing", 2, 5).build().unwrap();
    every(1000, move || (0..20).for_each(|_| _ = overflowing.execute(work(10))));

    // Its threads share one CPU, and give way to all others, so that the other pools keep their pace.
    // Their tasks never end, since so slow a thread must not take the lock that a scrape needs.
    let builder = thread::spawn(|| {
        let mut one = CpuSet::new();
        one.set(sched_getcpu());
        sched_setaffinity(None, &one).unwrap();
        nice(19).unwrap();
        pool("computing", 3, 10).stuck_task_threshold(None).build().unwrap()
    });
    let computing = builder.join().unwrap();
    (0..10).for_each(|_| computing.execute(|| while !crewpool::is_cancelled() {}).unwrap());
    computing
}

fn broken() -> ThreadPoolExecutor {
    let flaky = pool("flaky", 2, 100).on_failure(|_| ()).build().unwrap();
    every(500, move || {
        // Unlike `panic!`, this prints nothing.
        flaky.execute(|| panic::resume_unwind(Box::new("on purpose"))).unwrap();
        for result in [Ok(()), Err(io::Error::other("on purpose")), Err(io::Error::other("again"))]
        {
            flaky.task().name("parse").report_errors().execute(move || result).unwrap();
        }
    });

    offer(pool("threadless", 1, 0).thread_factory(|_| Err(io::Error::other("on purpose"))), 500, 1);

    // One of its three threads is held, and another is active for a moment now and then.
    let stuck = pool("stuck", 3, 100).max_threads(4).stuck_task_threshold(Duration::from_secs(5));
    let stuck = holding(stuck, 1, FOREVER);
    every(700, move || stuck.submit(work(1)).unwrap().join().unwrap());

    holding(pool("hung", 1, 100), 2, FOREVER)
}

fn paused() {
    let paused = pool("paused", 1, 10).eager_growth(true).build().unwrap();
    paused.pause();
    for (priority, count) in [(Priority::High, 1), (Priority::Normal, 2), (Priority::Low, 3)] {
        (0..count).for_each(|_| paused.task().priority(priority).execute(work(1)).unwrap());
    }
    // A seventh task, too briefly for a scrape to catch, shows only in the peak.
    every(5000, move || assert!(paused.submit(work(1)).unwrap().cancel()));

    let forgotten = pool("forgotten", 1, 1).build().unwrap();
    forgotten.pause();
    every(200, move || {
        let queued = forgotten.submit(work(1)).unwrap();
        assert!(forgotten.execute(work(1)).is_err() && queued.cancel());
    });
}

fn closing() -> [ThreadPoolExecutor; 2] {
    // Each round abandons a running task and hands back three.
    every(500, || {
        let batch = pool("batch", 1, 10).await_termination_timeout(Duration::from_millis(100));
        holding(batch, 4, 400).close();
    });

    pool("finished", 1, 10).build().unwrap().close();
    let closed = pool("closed", 1, 10).build().unwrap();
    closed.close();
    every(200, move || assert!(closed.execute(work(1)).is_err()));

    let draining = holding(pool("draining", 1, 1000), 1000, 1000);
    draining.shutdown();
    let stopping = holding(pool("stopping", 1, 10).stuck_task_threshold(None), 1, FOREVER);
    while stopping.running_tasks().is_empty() {
        thread::yield_now();
    }
    stopping.shutdown_now();
    [draining, stopping]
}
