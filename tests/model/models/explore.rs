//! Runs one model under many schedules.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic::Location;
use std::sync::Once;
use std::time::Duration;
use std::{env, panic, process};

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Schedule, Scheduler, Task, TaskId};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner, current, thread};

/// `SHUTTLE_RANDOM_SEED` replaces it.
const SEED: u64 = 1;
/// For each model. `MODEL_SCHEDULES` replaces it.
const SCHEDULES: usize = 2_000;
/// Far above what any model takes, so reaching it means a livelock.
const MAX_STEPS: usize = 50_000;
/// Several parked threads that keep waking for no reason would never all be at rest together.
const MAX_SPURIOUS_STEPS_PER_REST: usize = 300;

thread_local! {
    /// The thread inside `come_to_rest`.
    static RESTING: Cell<Option<TaskId>> = const { Cell::new(None) };
    /// What `any_of` chose in this execution, to print if it fails.
    static CHOICES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn check(model: fn()) {
    check_longer(1, model);
}

pub fn check_longer(times: usize, model: fn()) {
    exit_on_any_panic();
    let schedules = env::var("MODEL_SCHEDULES")
        .map_or(SCHEDULES, |count| count.parse().expect("MODEL_SCHEDULES must be a whole number"));
    let each = (times * schedules).div_ceil(4).max(1);
    // Uniform choice finds the narrow races, and PCT those where one thread is away for long.
    run(model, RandomScheduler::new_from_seed(SEED, each), Parks::Sound);
    run(model, PctScheduler::new_from_seed(SEED, 3, each), Parks::Sound);
    run(model, PctScheduler::new_from_seed(SEED, 8, each), Parks::Sound);
    run(model, RandomScheduler::new_from_seed(SEED, each), Parks::Spurious);
}

/// Returns once no other thread can take a step.
pub fn come_to_rest() {
    RESTING.set(Some(current::me()));
    thread::sleep(Duration::ZERO);
    RESTING.set(None);
}

/// A choice that is part of the schedule.
#[track_caller]
pub fn any_of<T: Copy + Debug>(choices: &[T]) -> T {
    let choice = choices[thread_rng().gen_range(0..choices.len())];
    let (thread, place) = (usize::from(current::me()), Location::caller());
    CHOICES.with_borrow_mut(|log| log.push(format!("{place}: thread {thread} chose {choice:?}")));
    choice
}

#[track_caller]
pub fn maybe() -> bool {
    any_of(&[false, true])
}

fn run(model: fn(), strategy: impl Scheduler + 'static, parks: Parks) {
    let mut config = Config::new();
    config.max_steps = MaxSteps::FailAfter(MAX_STEPS);
    // The seed is fixed, so running the model again repeats the failure.
    config.failure_persistence = FailurePersistence::None;
    // Its one warning is that atomics are sequentially consistent.
    config.silence_warnings = true;
    Runner::new(Steered { strategy, parks, steps_in_rest: 0 }, config).run(move || {
        crewpool::model_clock::restart();
        CHOICES.take();
        model();
    });
}

/// The pool catches the panics of tasks, and would hide an assertion that fails inside one.
fn exit_on_any_panic() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            print(panic);
            CHOICES.take().iter().for_each(|choice| eprintln!("{choice}"));
            eprintln!("model failed");
            process::exit(1);
        }));
    });
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Parks {
    /// Only `unpark` ends a park. Shuttle's frequent spurious wake-ups would cover for lost ones.
    Sound,
    Spurious,
}

/// Narrows the threads that a strategy may choose from.
struct Steered<S> {
    strategy: S,
    parks: Parks,
    steps_in_rest: usize,
}

impl<S: Scheduler> Scheduler for Steered<S> {
    fn new_execution(&mut self) -> Option<Schedule> {
        self.strategy.new_execution()
    }

    fn next_task(&mut self, tasks: &[&Task], current: Option<TaskId>, _: bool) -> Option<TaskId> {
        let mut tasks = tasks.to_vec();
        tasks.retain(|task| Some(task.id()) != RESTING.get());
        if !tasks.iter().any(|task| task.runnable()) {
            self.steps_in_rest = 0;
            return RESTING.get();
        }
        self.steps_in_rest = RESTING.get().map_or(0, |_| self.steps_in_rest + 1);
        let may_wake =
            self.parks == Parks::Spurious && self.steps_in_rest < MAX_SPURIOUS_STEPS_PER_REST;
        tasks.retain(|task| task.runnable() || may_wake);
        // Shuttle calls a park a yield, after which PCT would always run the woken thread last.
        self.strategy.next_task(&tasks, current, false)
    }

    fn next_u64(&mut self) -> u64 {
        self.strategy.next_u64()
    }
}
