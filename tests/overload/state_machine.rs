//! Takes a pool and the model through the same steps. After each, every task and count must agree.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crewpool::JoinErrorKind::{Cancelled, Evicted, Expired, Panicked, ShutDown};
use crewpool::RejectionPolicy::DiscardOldest;
use crewpool::{PoolConfig, PoolState, Priority, Rejected, TaskHandle, ThreadPoolExecutor};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use crate::model::{Form, Model, Settings, Status};
use crate::support::*;
use crate::{DISTANT, POLICIES, PRIORITIES, fail};

const SOON: Duration = Duration::from_micros(500);

#[derive(Clone, Debug)]
enum Step {
    Submit { priority: Priority, key: Option<u8>, deadline: Option<Duration>, form: Form },
    Finish { task: Index, panics: bool },
    Cancel(Index),
    Reconfigure(Settings),
    Become(PoolState),
}

fn settings() -> impl Strategy<Value = Settings> {
    (0..3_usize, 0..3_usize, 0..6_usize, 0..4_usize, any::<bool>(), select(&POLICIES)).prop_map(
        |(core, extra, capacity, per_key, eager, policy)| {
            let capacity = capacity.max(usize::from(policy == DiscardOldest));
            Settings { core, max: (core + extra).max(1), capacity, per_key, eager, policy }
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let deadline = prop::option::weighted(0.2, select(&[Duration::ZERO, SOON, DISTANT]));
    let form = prop_oneof![6 => Just(Form::ByPolicy), 1 => Just(Form::Try), 1 => Just(Form::Await)];
    prop_oneof![
        120 => (select(&PRIORITIES), prop::option::of(0..3_u8), deadline, form).prop_map(
            |(priority, key, deadline, form)| Step::Submit { priority, key, deadline, form }
        ),
        60 => (any::<Index>(), prop::bool::weighted(0.2))
            .prop_map(|(task, panics)| Step::Finish { task, panics }),
        15 => any::<Index>().prop_map(Step::Cancel),
        15 => settings().prop_map(Step::Reconfigure),
        6 => Just(Step::Become(PoolState::Paused)),
        12 => Just(Step::Become(PoolState::Running)),
        3 => select(&[PoolState::Draining, PoolState::Stopping]).prop_map(Step::Become),
    ]
}

fn configure(config: &mut PoolConfig, settings: Settings) {
    (config.core_threads, config.max_threads) = (settings.core, settings.max);
    (config.eager_growth, config.rejection_policy) = (settings.eager, settings.policy);
    config.queue_capacity = settings.capacity.into();
    config.max_queued_per_key = Some(settings.per_key);
    config.keep_alive = DISTANT;
}

/// A real task, which runs until it is told whether to panic. Its submitter is a thread of its own.
struct Probe {
    end: mpsc::Sender<bool>,
    started: Arc<OnceLock<Status>>,
    submitter: Option<JoinHandle<Result<TaskHandle<()>, Rejected>>>,
    handle: Option<TaskHandle<()>>,
    outcome: Option<Status>,
}

impl Probe {
    fn status(&mut self) -> Status {
        if let Some(submitter) = self.submitter.take_if(|submitter| submitter.is_finished()) {
            match submitter.join().unwrap() {
                Ok(handle) => self.handle = Some(handle),
                Err(rejected) => self.outcome = Some(Status::Refused(rejected.reason())),
            }
        }
        if let Some(handle) = self.handle.take_if(|handle| handle.is_finished()) {
            let failure = handle.join().err().map(|error| Status::Failed(error.kind()));
            self.outcome = failure.or(Some(Status::Done));
        }
        let unstarted = if self.handle.is_some() { Status::Queued } else { Status::Blocked };
        self.outcome.or(self.started.get().copied()).unwrap_or(unstarted)
    }
}

struct Run {
    model: Model,
    /// Before `pool`, so that the tasks end before its drop waits for them.
    probes: Vec<Probe>,
    pool: ThreadPoolExecutor,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.pool.shutdown_now();
    }
}

impl Run {
    fn new(settings: Settings) -> Self {
        let mut config = PoolConfig::default();
        configure(&mut config, settings);
        let pool = ThreadPoolExecutor::builder("modelled").config(config).build().unwrap();
        Self { model: Model::new(settings), probes: Vec::new(), pool }
    }

    fn submit(
        &mut self,
        level: Priority,
        key: Option<u8>,
        mut within: Option<Duration>,
        form: Form,
    ) {
        let (task, fired) = (self.probes.len(), self.model.fired);
        self.model.submit(level, key, form, within == Some(Duration::ZERO));
        if within == Some(SOON) {
            // Only a task that simply queues ends the same way however soon it expires.
            if self.model.tasks[task].status == Status::Queued && self.model.fired == fired {
                self.model.drop_queued(task, Expired);
            } else {
                within = None;
            }
        }
        let ((end, ended), started) = (mpsc::channel(), Arc::new(OnceLock::new()));
        let start = started.clone();
        let submitter = from_thread(&self.pool, move |pool| {
            let caller = thread::current().id();
            let task = move || {
                let is_caller = thread::current().id() == caller;
                start.set(if is_caller { Status::OnCaller } else { Status::OnWorker }).unwrap();
                if ended.recv() == Ok(true) {
                    fail();
                }
            };
            let options = crate::with_options(pool.task(), level, key, within);
            match form {
                Form::ByPolicy => options.submit(task),
                Form::Try => options.try_submit(task),
                Form::Await => futures_lite::future::block_on(options.submit_async(task)),
            }
        });
        let submitter = Some(submitter);
        self.probes.push(Probe { end, started, submitter, handle: None, outcome: None });
    }

    fn take(&mut self, step: &Step) {
        let pick = |index: &Index, among: &[Status]| {
            let tasks = self.model.with_status(among);
            (!tasks.is_empty()).then(|| *index.get(&tasks))
        };
        match *step {
            Step::Submit { priority, key, deadline, form } => {
                self.submit(priority, key, deadline, form);
            }
            Step::Finish { ref task, panics } => {
                let Some(task) = pick(task, &[Status::OnWorker, Status::OnCaller]) else { return };
                self.model
                    .finish(task, if panics { Status::Failed(Panicked) } else { Status::Done });
                self.probes[task].end.send(panics).unwrap();
            }
            Step::Cancel(ref task) => {
                let Some(task) = pick(task, &[Status::Queued]) else { return };
                self.model.drop_queued(task, Cancelled);
                assert!(self.probes[task].handle.as_ref().unwrap().cancel());
            }
            Step::Reconfigure(settings) => {
                self.model.settings = settings;
                self.pool.reconfigure(|config| configure(config, settings)).unwrap();
            }
            Step::Become(state) => {
                self.model.change_state(state);
                match state {
                    PoolState::Running => self.pool.resume(),
                    PoolState::Paused => self.pool.pause(),
                    PoolState::Draining => self.pool.shutdown(),
                    _ => {
                        let queue = self.model.queue.clone();
                        assert_eq!(self.pool.shutdown_now().len(), queue.len());
                        queue.into_iter().for_each(|task| self.model.drop_queued(task, ShutDown));
                    }
                }
            }
        }
        self.model.settle();
    }

    /// The first thing on which the two disagree.
    fn difference(&mut self) -> Option<String> {
        let (model, stats) = (&self.model, self.pool.stats());
        for (task, (probe, modelled)) in self.probes.iter_mut().zip(&model.tasks).enumerate() {
            let (real, expected) = (probe.status(), modelled.status);
            if real != expected {
                return Some(format!("task {task} is {real:?}, not {expected:?}"));
            }
        }
        let count = |status| model.with_status(&[status]).len() as u64;
        let failed = |kind| count(Status::Failed(kind));
        let queued = || model.queue.iter().copied();
        let queued_at =
            |level| queued().filter(|&task| model.tasks[task].priority == level).count();
        let present = model.with_status(&[Status::Queued, Status::OnWorker, Status::OnCaller]);
        let keys = BTreeSet::from_iter(present.iter().filter_map(|&task| model.tasks[task].key));
        let (by, dropped) = (stats.rejected, stats.dropped);

        macro_rules! compare {
            ($($real:expr => $expected:expr,)*) => {$(
                if $real != $expected {
                    return Some(format!("{} is {:?}, not {:?}", stringify!($real), $real, $expected));
                }
            )*};
        }
        compare! {
            stats.state => model.state,
            stats.threads => model.threads,
            stats.active as u64 => count(Status::OnWorker),
            stats.blocked_submitters as u64 => count(Status::Blocked),
            stats.queued => model.queue.len(),
            stats.queued_high => queued_at(Priority::High),
            stats.queued_low => queued_at(Priority::Low),
            stats.queued_behind_key => queued().filter(|&task| model.is_behind(task)).count(),
            stats.active_keys => keys.len(),
            stats.accepted => model.accepted,
            stats.completed => model.completed,
            stats.failed.panicked => failed(Panicked),
            [dropped.cancelled, dropped.evicted, dropped.expired, dropped.shutdown]
                => [Cancelled, Evicted, Expired, ShutDown].map(failed),
            [by.refused(), by.ran_on_caller(), by.discarded(), by.displaced_another(), by.waited()]
                => model.fired,
        }
        None
    }
}

#[test]
fn a_pool_does_what_the_model_does() {
    let config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    let seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(6) } else { config.rng_seed };
    let mut runner = TestRunner::new(ProptestConfig { rng_seed: seed, ..config });
    let patience = Cell::new(PATIENCE);

    let result =
        runner.run(&(settings(), prop::collection::vec(step(), 1..60)), |(start, steps)| {
            let _guard = fail_if_hung();
            let mut run = Run::new(start);
            for (number, step) in steps.iter().enumerate() {
                run.take(step);
                let began = Instant::now();
                while let Some(difference) = run.difference() {
                    if began.elapsed() > patience.get() {
                        // Shrinking fails hundreds of times more.
                        patience.set(10 * MOMENT);
                        return Err(TestCaseError::fail(format!(
                            "after step {number}, {difference}"
                        )));
                    }
                    thread::sleep(Duration::from_micros(20));
                }
            }
            Ok(())
        });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}
