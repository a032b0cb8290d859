//! Delayed, periodic and retried tasks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crewpool::JoinErrorKind;

use super::{KEYS, Load, ROUND, micros};
use crate::PATIENCE;
use crate::tally::Count;

const HOUR: Duration = Duration::from_secs(3600);
const PERIOD: Duration = Duration::from_millis(1);
const RETRIES: u64 = 3;

pub fn delayed(load: &mut Load) {
    let (context, mut handles) = (load.context, Vec::new());
    for _ in 0..ROUND {
        let ((id, task), random) = (load.task(), &mut load.random);
        let delay = if random.u8(..4) == 0 { HOUR } else { micros(random, 3000) };
        let due = Instant::now() + delay;
        let submitted = context.all_options(random).delay(delay).submit(move || {
            assert!(Instant::now() >= due, "task {id} started early");
            task()
        });
        handles.extend(context.accepted(submitted).map(|handle| (id, delay, handle)));
    }
    for (id, delay, handle) in handles {
        let will_never_start = (delay == HOUR || load.random.u8(..8) == 0) && handle.cancel();
        match handle.join() {
            // It is in no count unless it was due.
            Err(error) if will_never_start && error.kind() == JoinErrorKind::Cancelled => {
                context.tally.allow(Count::Cancelled, (delay < HOUR).into())
            }
            result => {
                let has_run = context.has_run(id, result);
                assert!(!(will_never_start && has_run), "task {id} ran after it was cancelled");
            }
        }
    }
}

pub fn periodic(load: &mut Load) {
    let (context, ticket, random) = (load.context, load.ledger.issue(), &mut load.random);
    let options = context.options(random).jitter(micros(random, 500));
    let options = if random.bool() { options.fixed_gap() } else { options };
    let options = if random.bool() { options.key(random.usize(..KEYS)) } else { options };
    let ((ran, runs), began, mut forked) = (mpsc::channel(), Instant::now(), random.fork());
    let mut count = 0;
    let scheduled = options.every(PERIOD, move || {
        let ticket = &ticket;
        count += 1;
        assert!(began.elapsed() >= PERIOD * count, "schedule {} ran too often", ticket.id);
        context.tally.add(Count::Completed, 1);
        ran.send(()).unwrap();
        if forked.u8(..8) == 0 {
            context.tally.panic();
        }
    });
    let Some(schedule) = context.accepted(scheduled) else { return };
    for _ in 0..random.usize(..8) {
        runs.recv_timeout(PATIENCE).expect("a schedule has stopped running");
    }
    thread::sleep(micros(random, 2000));
    schedule.cancel();
    assert!(schedule.wait_timeout(PATIENCE), "a cancelled schedule does not end");
    // This ends when the closure has been dropped.
    runs.iter().for_each(drop);
    // Nothing tells a schedule's owner of a run that was dropped.
    context.tally.allow(Count::Cancelled, 1);
    context.tally.allow(Count::Displaced, began.elapsed().div_duration_f64(PERIOD) as u64);
}

pub fn retried(load: &mut Load) {
    let (context, tally, mut handles) = (load.context, &load.context.tally, Vec::new());
    for _ in 0..ROUND {
        let (ticket, random) = (load.ledger.issue(), &mut load.random);
        let (attempts, failures) = (Arc::new(AtomicU64::new(0)), random.u64(..=RETRIES + 1));
        let own = attempts.clone();
        let attempt = move || {
            let (_ticket, attempt) = (&ticket, own.fetch_add(1, SeqCst) + 1);
            tally.add(Count::Completed, 1);
            if attempt > failures { Ok(attempt) } else { Err(attempt) }
        };
        let pauses = [micros(random, 1000); RETRIES as usize];
        let submitted = context.all_options(random).retry(pauses).submit(attempt);
        handles.extend(context.accepted(submitted).map(|handle| (attempts, handle)));
    }
    for (attempts, handle) in handles {
        let is_cancelled = load.random.u8(..8) == 0;
        let will_never_start = is_cancelled && handle.cancel();
        let (outcome, attempts) = (tally.outcome(handle.join()), attempts.load(SeqCst));
        assert!(!will_never_start || attempts == 0, "an attempt ran after it was cancelled");
        assert!(attempts <= RETRIES + 1, "a task had {attempts} attempts");
        let last = outcome.map_or(0, |result| result.unwrap_or_else(|attempt| attempt));
        assert_eq!(last, attempts, "a handle did not give the last attempt's outcome");
        tally.add(Count::Retries, attempts.saturating_sub(1));
        if let Ok(Err(_)) = outcome {
            tally.add(Count::Errors, 1);
            // If it ended early, the next attempt may have been planned, and then dropped.
            let is_early = u64::from(attempts <= RETRIES);
            for count in [Count::Retries, Count::Expired, Count::Displaced] {
                tally.allow(count, is_early);
            }
            tally.allow(Count::Cancelled, is_early * u64::from(is_cancelled));
        }
    }
}
