//! A load gives one pool one kind of work, from a thread of its own, and keeps its own count.

mod batches;
mod nested;
mod permits;
mod simple;
pub mod state;
mod timers;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::{
    JoinError, JoinErrorKind, Pools, Priority, RejectReason, Rejected, TaskBuilder, TaskHandle,
    ThreadPoolExecutor,
};
use fastrand::Rng;
use tracing::{Dispatch, dispatcher};

use crate::PATIENCE;
use crate::ledger::{End, Ledger, RUNS_AS, Ticket};
use crate::meddler::{BULK, FEW, STATEFUL, TIGHT};
use crate::tally::{Count, Tally};

const KEYS: usize = 8;
/// How many tasks a round has, in most loads.
const ROUND: usize = 32;

/// Whether tasks have groups at present. The bulk pool's never do, so that its fast paths stay open.
pub static HAS_GROUPS: AtomicBool = AtomicBool::new(true);

/// The name of a load's tasks, and one round of its work.
type Kind = (&'static str, fn(&mut Load));

const PLAIN: Kind = ("(unnamed)", simple::plain);
const NESTED: Kind = ("nested", nested::trees);
const PERMITS: Kind = ("permit", permits::reserved);
const RETRIED: Kind = ("retried", timers::retried);
const ON_MOST_POOLS: [Kind; 8] = [
    ("varied", simple::varied),
    NESTED,
    PERMITS,
    ("delayed", timers::delayed),
    ("periodic", timers::periodic),
    RETRIED,
    ("mapped", batches::one_to_a_task),
    ("quick", batches::quick),
];

pub struct Load {
    pub name: &'static str,
    pub pools: Pools,
    pub context: &'static Context,
    pub ledger: Ledger,
    round: fn(&mut Load),
    random: Rng,
}

/// The part of a load that its tasks use too.
pub struct Context {
    pub pool: ThreadPoolExecutor,
    pub tally: Tally,
    name: &'static str,
    /// For each of the load's keys, one more than the id of its latest task.
    latest: [AtomicU64; KEYS],
}

pub fn all(pools: &Pools, random: &mut Rng) -> Vec<Load> {
    let common = [BULK, TIGHT, STATEFUL].map(|pool| ON_MOST_POOLS.map(|kind| (pool, kind)));
    let others = [
        (BULK, PLAIN),
        (BULK, PLAIN),
        (TIGHT, PLAIN),
        (STATEFUL, ("state", state::with_state as _)),
        // With little else to do, this pool cannot rely on another task to end a wait.
        (FEW, NESTED),
        (FEW, NESTED),
        (FEW, PERMITS),
    ];
    let load = |&(pool, (name, round)): &(&str, Kind)| {
        let (pool, tally, latest) = (pools.get(pool).unwrap(), Tally::default(), <_>::default());
        let context = Box::leak(Box::new(Context { pool, tally, name, latest }));
        let (pools, ledger, random) = (pools.clone(), Ledger::new(), random.fork());
        Load { name, pools, context, ledger, round, random }
    };
    common.as_flattened().iter().chain(&others).map(load).collect()
}

impl Load {
    /// Returns once every task that it has submitted has ended.
    pub fn work_until(&mut self, end: Instant, subscriber: &Dispatch) {
        RUNS_AS.set(End::OnCaller);
        // A span would keep a bare task off the fastest path.
        let _default = (!self.is_plain()).then(|| dispatcher::set_default(subscriber));
        while Instant::now() < end {
            (self.round)(self);
            self.context.tally.rounds.fetch_add(1, Relaxed);
            if !self.is_plain() {
                thread::sleep(micros(&mut self.random, 20_000));
            }
        }
        self.ledger.settle();
    }

    /// Adds what the ledger knows to the tally. Call it once, after the last round.
    pub fn close(&self) {
        let (tally, ended) = (&self.context.tally, |end| self.ledger.ended(end));
        tally.add(Count::OnCaller, ended(End::OnCaller));
        match self.name {
            // Its items share tasks.
            "quick" => tally.allow(Count::Completed, ended(End::OnWorker)),
            _ => tally.add(Count::Completed, ended(End::OnWorker)),
        }
        if self.is_plain() {
            tally.add(Count::Displaced, ended(End::Unrun) - tally.expected(Count::Refused).start());
        }
    }

    fn is_plain(&self) -> bool {
        self.name == PLAIN.0
    }

    /// A task that gives its id.
    fn task(&mut self) -> (u64, impl FnOnce() -> u64 + Send + use<>) {
        let (context, ticket) = (self.context, self.ledger.issue());
        let mut random = self.random.fork();
        (ticket.id, move || context.run(ticket, &mut random))
    }
}

impl Context {
    /// The load's name, and a priority and group at random.
    fn options(&self, random: &mut Rng) -> TaskBuilder<'_> {
        self.describe(self.pool.task(), random)
    }

    fn describe<'a, M, S>(
        &self,
        options: TaskBuilder<'a, M, S>,
        random: &mut Rng,
    ) -> TaskBuilder<'a, M, S> {
        let priority = random.choice([Priority::Low, Priority::Normal, Priority::High]).unwrap();
        let options = options.name(self.name).priority(priority);
        // Most are among a few groups, and the rest come once.
        let group = if random.u8(..8) == 0 { random.u64(..) } else { random.u64(..3) };
        match self.pool.name() != BULK && HAS_GROUPS.load(Relaxed) && random.bool() {
            true => options.group(group).weight(random.u16(1..4)),
            false => options,
        }
    }

    /// The same with, at times, a key that other loads use too, and a deadline.
    fn all_options(&self, random: &mut Rng) -> TaskBuilder<'_> {
        let options = self.options(random);
        let options = if random.u8(..4) == 0 { options.key(random.usize(..KEYS)) } else { options };
        with_deadline(options, random)
    }

    /// The body of most tasks. A few sleep, and a few panic.
    fn run(&self, ticket: Ticket, random: &mut Rng) -> u64 {
        let id = ticket.id;
        if random.u8(..20) == 0 {
            _ = crewpool::sleep(Duration::from_millis(1));
        }
        ticket.run();
        if random.u8(..100) == 0 {
            self.tally.panic();
        }
        id
    }

    fn accepted<T>(&self, submitted: Result<T, Rejected>) -> Option<T> {
        if let Err(refusal) = &submitted {
            use RejectReason::*;
            let reason = refusal.reason();
            assert!(matches!(reason, Saturated | KeyLimit | GroupLimit | DelayLimit), "{refusal}");
            self.tally.add(Count::Refused, 1);
            // Without this, being refused would take the cores from the workers.
            thread::sleep(Duration::from_micros(200));
        }
        submitted.ok()
    }

    fn join_all(&self, handles: Vec<(u64, TaskHandle<u64>)>) {
        handles.into_iter().for_each(|(id, handle)| _ = self.has_run(id, handle.join()));
    }

    /// Checks and counts what a handle gave.
    fn has_run(&self, id: u64, result: Result<u64, JoinError>) -> bool {
        let result = self.tally.outcome(result);
        assert!(result.is_err() || result == Ok(id), "task {id}'s handle gave another's result");
        matches!(result, Ok(_) | Err(JoinErrorKind::Panicked))
    }
}

fn with_deadline<'a>(options: TaskBuilder<'a>, random: &mut Rng) -> TaskBuilder<'a> {
    match random.u8(..8) {
        0 => options.start_deadline(micros(random, 5000)),
        1 => options.start_deadline(PATIENCE),
        _ => options,
    }
}

fn micros(random: &mut Rng, most: u64) -> Duration {
    Duration::from_micros(random.u64(..most))
}
