//! Replays what the JDK's pool did, step by step. `README.md` gives the format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crewpool::{RejectionPolicy, TaskHandle, ThreadPoolExecutor};
use serde::Deserialize;

use crate::support::{Held, PATIENCE, assert_balanced, fail_if_hung, sized};

#[derive(Deserialize)]
struct Scenario {
    seed: u64,
    core: usize,
    max: usize,
    capacity: usize,
    policy: String,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    #[serde(flatten)]
    op: Op,
    #[serde(flatten)]
    state: State,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum Op {
    Submit { task: u32, outcome: Outcome },
    Finish { task: u32 },
    SetCore { value: usize },
    SetMax { value: usize },
    Shutdown,
    ShutdownNow { returned: Vec<u32> },
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Accepted,
    Rejected,
    RanOnCaller,
    Discarded,
}

#[derive(Debug, Deserialize, PartialEq)]
struct State {
    running: Vec<u32>,
    queued: Vec<u32>,
    threads: usize,
    terminated: bool,
}

struct Replay {
    /// Ahead of the pool, so that its tasks are released before its drop waits for them.
    tasks: BTreeMap<u32, (Held, TaskHandle<()>)>,
    started: Arc<Mutex<BTreeSet<u32>>>,
    pool: ThreadPoolExecutor,
}

impl Replay {
    fn new(scenario: &Scenario) -> Self {
        use RejectionPolicy::*;
        let mut policies = [Abort, CallerRuns, Discard, DiscardOldest].into_iter();
        let pool = sized(scenario.core, scenario.max, scenario.capacity)
            .rejection_policy(policies.find(|policy| policy.as_str() == scenario.policy).unwrap())
            .keep_alive(Duration::from_secs(3600));
        Self { tasks: BTreeMap::new(), started: Arc::default(), pool: pool.build().unwrap() }
    }

    fn submit(&mut self, id: u32) -> Outcome {
        let ((held, hold), started) = (Held::task(), self.started.clone());
        let caller = thread::current().id();
        let submitted = self.pool.task().name(id.to_string()).submit(move || {
            if thread::current().id() != caller {
                started.lock().unwrap().insert(id);
                hold();
            }
        });
        match submitted {
            Err(_) => Outcome::Rejected,
            Ok(handle) if handle.is_finished() => {
                handle.join().map_or(Outcome::Discarded, |()| Outcome::RanOnCaller)
            }
            Ok(handle) => {
                self.tasks.insert(id, (held, handle));
                Outcome::Accepted
            }
        }
    }

    fn apply(&mut self, op: Op, place: &str) {
        match op {
            Op::Submit { task, outcome } => {
                let expected = if self.pool.is_shutdown() { Outcome::Rejected } else { outcome };
                assert_eq!(self.submit(task), expected, "{place}");
            }
            Op::Finish { task } => {
                let (held, handle) = self.tasks.remove(&task).unwrap();
                drop(held);
                handle.join().unwrap();
            }
            Op::SetCore { value } => self.pool.reconfigure(|c| c.core_threads = value).unwrap(),
            Op::SetMax { value } => self.pool.reconfigure(|c| c.max_threads = value).unwrap(),
            Op::Shutdown => self.pool.shutdown(),
            Op::ShutdownNow { returned } => {
                let tasks = self.pool.shutdown_now().into_iter();
                let ids = tasks.map(|task| task.info().name.unwrap().parse().unwrap());
                assert_eq!(ids.collect::<Vec<u32>>(), returned, "{place}");
            }
        }
    }

    /// As the tasks and their handles tell it, not the pool's own counts.
    fn state(&self) -> State {
        let open = self.tasks.iter().filter(|(_, (_, handle))| !handle.is_finished());
        let started = self.started.lock().unwrap();
        let (running, queued) = open.map(|(id, _)| id).partition(|id| started.contains(id));
        let (threads, terminated) = (self.pool.stats().threads, self.pool.is_terminated());
        State { running, queued, threads, terminated }
    }

    fn settle_in(&self, expected: &State, place: &str) {
        let began = Instant::now();
        while self.state() != *expected && began.elapsed() < PATIENCE {
            thread::sleep(Duration::from_micros(20));
        }
        assert_eq!(self.state(), *expected, "{place}");
        let stats = self.pool.stats();
        let counted = (stats.active, stats.queued);
        assert_eq!(counted, (expected.running.len(), expected.queued.len()), "{place}");
        assert_balanced(&self.pool);
    }
}

#[test]
fn the_pool_does_what_the_jdk_did() {
    let traces = match env::var_os("JDK_TRACES") {
        Some(path) => fs::read_to_string(path).unwrap(),
        None => include_str!("traces.jsonl").to_owned(),
    };
    let mut steps = 0;
    for line in traces.lines() {
        let _guard = fail_if_hung();
        let scenario: Scenario = serde_json::from_str(line).unwrap();
        let mut replay = Replay::new(&scenario);
        for (index, Step { op, state }) in scenario.steps.into_iter().enumerate() {
            let place = format!("seed {}, step {index}", scenario.seed);
            replay.apply(op, &place);
            replay.settle_in(&state, &place);
            steps += 1;
        }
    }
    assert!(steps > 0, "the file holds no scenario");
    println!("replayed {} scenarios, {steps} steps", traces.lines().count());
}
