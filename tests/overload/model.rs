//! The manual's rules on one thread, with lists where the pool has locks, buffers and indexes.

use crewpool::RejectionPolicy::{self, *};
use crewpool::{JoinErrorKind, PoolState, Priority, RejectReason};

use crate::PRIORITIES;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub core: usize,
    pub max: usize,
    pub capacity: usize,
    pub per_key: usize,
    pub eager: bool,
    pub policy: RejectionPolicy,
}

/// `submit`, `try_submit` or `submit_async`.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    ByPolicy,
    Try,
    Await,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Blocked,
    Queued,
    OnWorker,
    OnCaller,
    Done,
    Failed(JoinErrorKind),
    Refused(RejectReason),
}

#[derive(Clone)]
pub struct Task {
    pub priority: Priority,
    pub key: Option<u8>,
    pub status: Status,
}

#[derive(Clone)]
pub struct Model {
    pub settings: Settings,
    pub state: PoolState,
    pub threads: usize,
    pub tasks: Vec<Task>,
    /// Indexes of `tasks`, in order of acceptance.
    pub queue: Vec<usize>,
    pub accepted: u64,
    pub completed: u64,
    /// How often each of `POLICIES` has fired.
    pub fired: [u64; 5],
    passed_over: [u8; 3],
}

enum Room {
    NewThread,
    Queue,
}

impl Model {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            state: PoolState::Running,
            threads: 0,
            tasks: Vec::new(),
            queue: Vec::new(),
            accepted: 0,
            completed: 0,
            fired: [0; 5],
            passed_over: [0; 3],
        }
    }

    pub fn with_status(&self, wanted: &[Status]) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| wanted.contains(&self.tasks[task].status)).collect()
    }

    fn running(&self) -> Vec<usize> {
        self.with_status(&[Status::OnWorker, Status::OnCaller])
    }

    fn have_one_key(&self, a: usize, b: usize) -> bool {
        self.tasks[a].key.is_some() && self.tasks[a].key == self.tasks[b].key
    }

    /// Whether a task of its key is running or queued ahead of it.
    pub fn is_behind(&self, task: usize) -> bool {
        let ahead = self.queue.iter().copied().take_while(|&other| other != task);
        ahead.chain(self.running()).any(|other| self.have_one_key(task, other))
    }

    fn waits_for_key_of(&self, queued: usize, task: usize) -> bool {
        self.have_one_key(queued, task) && self.is_behind(queued)
    }

    fn ready(&self) -> Vec<usize> {
        let may_start = |&task: &usize| self.state != PoolState::Paused && !self.is_behind(task);
        self.queue.iter().copied().filter(may_start).collect()
    }

    fn idle(&self) -> usize {
        self.threads - self.with_status(&[Status::OnWorker]).len()
    }

    fn room_for(&self, task: usize) -> Result<Room, RejectReason> {
        let Settings { core, max, capacity, per_key, eager, .. } = self.settings;
        if self.state >= PoolState::Draining {
            return Err(RejectReason::ShutDown);
        }
        let in_line = self.queue.iter().filter(|&&queued| self.waits_for_key_of(queued, task));
        if self.is_behind(task) && capacity > 0 && in_line.count() >= per_key {
            return Err(RejectReason::KeyLimit);
        }
        let can_start = self.state != PoolState::Paused && !self.is_behind(task);
        let can_grow = can_start && self.threads < max;
        let depth = self.queue.len() - self.ready().len().min(self.idle());
        match () {
            () if can_grow && self.threads < core.max(1) => Ok(Room::NewThread),
            () if can_start && self.idle() > self.ready().len() => Ok(Room::Queue),
            () if can_grow && eager => Ok(Room::NewThread),
            () if depth < capacity => Ok(Room::Queue),
            () if can_grow => Ok(Room::NewThread),
            () => Err(RejectReason::Saturated),
        }
    }

    fn accept(&mut self, task: usize, status: Status) {
        self.accepted += 1;
        self.tasks[task].status = status;
        self.queue.extend((status == Status::Queued).then_some(task));
    }

    fn fire(&mut self, policy: RejectionPolicy, task: usize, status: Status) {
        self.fired[policy as usize] += 1;
        self.tasks[task].status = status;
    }

    pub fn submit(&mut self, priority: Priority, key: Option<u8>, form: Form, is_late: bool) {
        let task = self.tasks.len();
        self.tasks.push(Task { priority, key, status: Status::Blocked });
        let policy = match form {
            Form::ByPolicy => self.settings.policy,
            Form::Try => Abort,
            Form::Await => Block,
        };
        match (self.room_for(task), policy) {
            // `settle` refuses it.
            (Err(RejectReason::ShutDown), _) => {}
            _ if is_late => self.accept(task, Status::Failed(JoinErrorKind::Expired)),
            (Ok(Room::Queue), _) => self.accept(task, Status::Queued),
            (Ok(Room::NewThread), _) => {
                self.threads += 1;
                self.accept(task, Status::OnWorker);
            }
            (Err(reason), Abort) => self.fire(Abort, task, Status::Refused(reason)),
            (Err(_), CallerRuns) if !self.is_behind(task) => {
                self.fire(CallerRuns, task, Status::OnCaller);
            }
            (Err(reason), DiscardOldest) if let Some(victim) = self.victim(task, reason) => {
                self.drop_queued(victim, JoinErrorKind::Evicted);
                self.fire(DiscardOldest, task, Status::Queued);
                self.accept(task, Status::Queued);
            }
            (Err(_), Discard | DiscardOldest) => {
                self.fire(Discard, task, Status::Failed(JoinErrorKind::Discarded));
            }
            (Err(_), _) => {}
        }
        self.settle();
    }

    fn victim(&self, newcomer: usize, reason: RejectReason) -> Option<usize> {
        let candidates = self.queue.iter().copied().filter(|&queued| {
            self.tasks[queued].priority <= self.tasks[newcomer].priority
                && (reason != RejectReason::KeyLimit || self.waits_for_key_of(queued, newcomer))
        });
        candidates.min_by_key(|&queued| self.tasks[queued].priority)
    }

    pub fn drop_queued(&mut self, task: usize, why: JoinErrorKind) {
        self.queue.retain(|&queued| queued != task);
        self.tasks[task].status = Status::Failed(why);
    }

    pub fn finish(&mut self, task: usize, outcome: Status) {
        self.completed += u64::from(self.tasks[task].status == Status::OnWorker);
        self.tasks[task].status = outcome;
    }

    pub fn change_state(&mut self, to: PoolState) {
        if self.state < PoolState::Draining || to > self.state {
            self.state = to;
        }
    }

    /// Everything that the pool does by itself after a change.
    pub fn settle(&mut self) {
        let Settings { core, max, eager, .. } = self.settings;
        self.threads -= self.threads.saturating_sub(max).min(self.idle());
        self.admit_blocked();
        let short = self.ready().len().saturating_sub(self.idle());
        let staffed = if eager { max } else { core.max(1) };
        self.threads += short.min(staffed.saturating_sub(self.threads));
        self.admit_blocked();
        self.inherit_priorities();
        while self.idle() > 0 && !self.ready().is_empty() {
            self.start_next();
        }
        if self.state >= PoolState::Draining && self.queue.is_empty() {
            self.threads -= self.idle();
            if self.threads == 0 && self.running().is_empty() {
                self.state = PoolState::Terminated;
            }
        }
    }

    /// The first of a key's queued tasks takes on the highest priority among them.
    fn inherit_priorities(&mut self) {
        for &first in &self.queue {
            let line = self.queue.iter().filter(|&&other| self.have_one_key(first, other));
            let highest = line.map(|&other| self.tasks[other].priority).max();
            if let Some(highest) = highest.filter(|_| !self.is_behind(first)) {
                self.tasks[first].priority = highest;
            }
        }
    }

    fn admit_blocked(&mut self) {
        for task in self.with_status(&[Status::Blocked]) {
            match self.room_for(task) {
                Ok(room) => {
                    self.threads += usize::from(matches!(room, Room::NewThread));
                    self.fire(Block, task, Status::Queued);
                    self.accept(task, Status::Queued);
                }
                Err(RejectReason::ShutDown) => {
                    self.fire(Abort, task, Status::Refused(RejectReason::ShutDown));
                }
                Err(_) => {}
            }
        }
    }

    fn start_next(&mut self) {
        let ready = self.ready();
        let heads = PRIORITIES
            .map(|level| ready.iter().copied().find(|&task| self.tasks[task].priority == level));
        let starving =
            (0..3).find_map(|level| heads[level].filter(|_| self.passed_over[level] >= 16));
        let task = starving.or(heads.into_iter().flatten().last()).unwrap();
        for (passes, head) in self.passed_over.iter_mut().zip(heads) {
            *passes = if head.is_some_and(|head| head != task) { *passes + 1 } else { 0 };
        }
        self.queue.retain(|&queued| queued != task);
        self.tasks[task].status = Status::OnWorker;
    }
}
