//! Random settings and random calls, for the races that no other model thought of.

use std::time::Duration;

use crewpool::RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
use crewpool::{Priority, Schedule, TaskBuilder, TaskHandle, ThreadPoolExecutor};

use crate::explore::check_longer;
use crate::spawning::{failing, retry};
use crate::support::*;

const SIZES: [(usize, usize); 5] = [(0, 1), (1, 1), (0, 2), (1, 2), (2, 2)];

#[derive(Clone, Copy, Debug)]
enum Call {
    Execute,
    Submit,
    SubmitWithOptions,
    SubmitFromTask,
    SubmitFromDestructor,
    Repeat,
    Retry,
    AbandonWait,
    Cancel,
    Join,
    Resize,
    SetCapacity,
    SetSharing,
    PauseAndResume,
    PassTime,
}

const CALLS: [Call; 18] = {
    use Call::*;
    [
        Execute,
        Execute,
        Submit,
        SubmitWithOptions,
        SubmitWithOptions,
        SubmitWithOptions,
        SubmitFromTask,
        SubmitFromDestructor,
        Repeat,
        Retry,
        AbandonWait,
        Cancel,
        Join,
        Resize,
        SetCapacity,
        SetSharing,
        PauseAndResume,
        PassTime,
    ]
};

struct Client {
    pool: ThreadPoolExecutor,
    /// Of every client's tasks.
    runs: Runs,
    /// Each with the runs of its own task.
    handles: Vec<(TaskHandle<()>, Runs)>,
    /// They end with the client.
    schedules: Vec<Schedule>,
}

impl Client {
    fn new(pool: &ThreadPoolExecutor, runs: &Runs) -> Self {
        Self { pool: pool.clone(), runs: runs.clone(), handles: Vec::new(), schedules: Vec::new() }
    }

    fn call(&mut self, call: Call) {
        let pool = &self.pool;
        match call {
            Call::Execute => _ = pool.execute(self.runs.task()),
            Call::Submit => self.submit(false, dawdle),
            Call::SubmitWithOptions => self.submit(true, dawdle),
            Call::SubmitFromTask => {
                let mut inner = Self::new(pool, &self.runs);
                self.submit(maybe(), move || {
                    inner.submit(maybe(), dawdle);
                    // This may be an error: the task can be behind the joiner's own key.
                    inner.handles.drain(..).for_each(|(handle, _)| _ = handle.join());
                });
            }
            Call::SubmitFromDestructor => {
                let (inner, runs) = (pool.clone(), self.runs.clone());
                let captured = OnDrop(move || _ = inner.task().key("b").try_execute(runs.task()));
                self.submit(true, move || drop(captured));
            }
            Call::Repeat => {
                let (task, runs) = (self.task(true).cancel_on_drop(), self.runs.clone());
                self.schedules.extend(task.every(TICK, move || runs.add()));
            }
            Call::Retry => {
                let (pause, runs) = (any_of(&[Duration::ZERO, TICK]), self.runs.clone());
                let fail = move || Err::<(), _>((runs.add(), "busy").1);
                if let Ok(handle) = self.task(true).retry([pause]).submit(fail) {
                    dawdle();
                    _ = if maybe() { handle.cancel() } else { handle.join().is_ok() };
                }
            }
            Call::AbandonWait => {
                _ = poll_once(std::pin::pin!(pool.execute_async(self.runs.task())))
            }
            Call::Cancel => _ = self.handles.last().map(|(handle, _)| handle.cancel()),
            Call::Join => self.join_all(),
            Call::Resize => {
                let (core, max) = any_of(&SIZES);
                resize(pool, core, max);
            }
            Call::SetCapacity => {
                let capacity = any_of(&[1, 2]);
                pool.reconfigure(|config| config.queue_capacity = capacity.into()).unwrap();
            }
            Call::SetSharing => {
                let sharing = (maybe(), any_of(&[None, Some(1)]));
                pool.reconfigure(|it| (it.fair_sharing, it.max_running_per_group) = sharing)
                    .unwrap();
            }
            Call::PauseAndResume => {
                pool.pause();
                _ = pool.try_execute(self.runs.task());
                pool.resume();
            }
            Call::PassTime => advance(TICK),
        }
    }

    fn task(&self, has_options: bool) -> TaskBuilder<'_> {
        let mut task = self.pool.task();
        if has_options {
            task = task.priority(any_of(&[Priority::Low, Priority::Normal, Priority::High]));
            if let Some(key) = any_of(&[None, Some("a"), Some("a"), Some("b")]) {
                task = task.key(key);
            }
            if let Some(group) = any_of(&[None, None, None, Some("x"), Some("y")]) {
                task = task.group(group);
            }
            if any_of(&[false, false, true]) {
                task = task.start_deadline(TICK);
            }
            if let Some(delay) = any_of(&[None, None, None, Some(Duration::ZERO), Some(TICK)]) {
                task = task.delay(delay);
            }
        }
        task
    }

    fn submit(&mut self, has_options: bool, body: impl FnOnce() + Send + 'static) {
        let (task, own) = (self.task(has_options), Runs::default());
        let counts = [own.clone(), self.runs.clone()];
        let submitted = task.submit(move || {
            counts.iter().for_each(Runs::add);
            body();
        });
        self.handles.extend(submitted.map(|handle| (handle, own)));
    }

    fn join_all(&mut self) {
        for (handle, own) in self.handles.drain(..) {
            let ran = handle.join().is_ok();
            assert_eq!(own.count(), u64::from(ran));
        }
    }
}

#[test]
fn every_accepted_task_ends_once_and_every_handle_resolves() {
    check_longer(10, || {
        let (core, max) = any_of(&SIZES);
        let policy = any_of(&[Abort, Block, Block, CallerRuns, Discard, DiscardOldest]);
        let queue = any_of(&[usize::from(policy == DiscardOldest), 1, 2]);
        let pool = builder(core, max, queue)
            .rejection_policy(policy)
            .on_failure(|_| ())
            .eager_growth(maybe())
            .allow_core_timeout(maybe())
            .max_queued_per_key(any_of(&[1, 2]));
        let (first_failure, failures) = (any_of(&[0, 1, 2]), any_of(&[0, 0, 1, 2]));
        let (pool, runs) =
            (failing(pool, first_failure..first_failure + failures), Runs::default());
        let client = |may_shut_down: bool| {
            let mut client = Client::new(&pool, &runs);
            (0..4).for_each(|_| client.call(any_of(&CALLS)));
            match any_of(&[0, 1, 2, 3]) {
                0 if may_shut_down => pool.shutdown(),
                1 if may_shut_down => drop(pool.shutdown_now()),
                _ => {}
            }
            client.join_all();
        };
        // Upkeep repeats wake-ups only after a failed spawn, so it hides none that is lost.
        let tick = || {
            pool.upkeep();
            // Time moves only for a task that waits for it, so no time-out covers for a lost wake-up.
            if pool.stats().delayed > pool.stats().overdue {
                advance(TICK);
            }
        };
        with_monitor(tick, || race(|| client(false), || client(true)));
        retry(&pool);
        come_to_rest();
        // A join that ended in an error may have left its task waiting.
        while pool.stats().delayed > pool.stats().overdue {
            advance(TICK);
            retry(&pool);
            come_to_rest();
        }
        let stats = finish(&pool);
        assert_eq!(runs.count(), stats.completed + stats.rejected.ran_on_caller());
    });
}
