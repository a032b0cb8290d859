//! Periodic and retried tasks, among all the others.

use std::sync::atomic::Ordering::SeqCst;

use crewpool::Schedule;
use fastrand::Rng;

use super::{KEYS, Trial, micros};
use crate::support::MOMENT;
use crate::{PRIORITIES, with_options};

impl Trial {
    pub(super) fn schedule(&self, random: &mut Rng) -> Option<Schedule> {
        let key = random.bool().then(|| random.u8(..KEYS as u8));
        let (priority, deadline) =
            (random.choice(PRIORITIES).unwrap(), random.bool().then_some(MOMENT / 100));
        let options =
            with_options(self.pool.task(), priority, key, deadline).jitter(micros(random, 300));
        let options = if random.bool() { options.fixed_gap() } else { options };
        let (trial, mut forked) = (self.clone(), random.fork());
        let scheduled = options.every(MOMENT / 20, move || {
            trial.ledger.repeated_runs.fetch_add(1, SeqCst);
            trial.run(&mut forked, key, None);
        });
        scheduled.inspect_err(|_| _ = self.ledger.refused.fetch_add(1, SeqCst)).ok()
    }

    /// A task whose three attempts all fail.
    pub(super) fn retry(&self, random: &mut Rng) {
        let (key, priority) = (random.u8(..KEYS as u8), random.choice(PRIORITIES).unwrap());
        let options = with_options(self.pool.task(), priority, Some(key), None);
        let options = if self.has_groups { options.group(random.u8(..3)) } else { options };
        let (trial, mut forked, mut starts_before) = (self.clone(), random.fork(), None);
        let attempt = move || {
            trial.ledger.repeated_runs.fetch_add(1, SeqCst);
            let starts = trial.ledger.keys[usize::from(key)].lock().unwrap().starts;
            let is_next = starts_before.replace(starts).is_none_or(|before| starts == before + 1);
            trial.check(is_next, "another task of the key came between two attempts");
            trial.run(&mut forked, Some(key), None);
            Err::<(), _>("busy")
        };
        match options.retry([micros(random, 300); 2]).submit(attempt) {
            Ok(handle) if random.bool() => _ = handle.cancel(),
            Ok(handle) => _ = handle.join(),
            Err(_) => _ = self.ledger.refused.fetch_add(1, SeqCst),
        }
    }
}
