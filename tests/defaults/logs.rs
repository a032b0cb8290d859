//! A flood of failures takes a few lines, and none of them goes uncounted.

use crewpool::ThreadPoolExecutor;

use crate::child::{alone, each_program};
use crate::fixtures::{LogPipe, Reports};
use crate::support::*;

const FAILURES: usize = 20_000;
const LOGGED_IN_FULL: usize = 5;
const SUMMARY: &str = "more tasks failed";

#[derive(Clone, Copy, Debug)]
enum Failure {
    SameError,
    ErrorWithANumber,
    Panic,
    PanicBehindADroppedHandle,
}

impl Failure {
    /// Returns once this many tasks from one call site have failed.
    fn repeat(self, pool: &ThreadPoolExecutor, times: usize) {
        for n in 0..times {
            let reporting = pool.task().report_errors();
            match self {
                Self::SameError => reporting.execute(|| Err::<(), _>("on purpose")),
                Self::ErrorWithANumber => {
                    reporting.execute(move || Err::<(), _>(format!("order {n}: on purpose")))
                }
                Self::Panic => pool.execute(panic_quietly),
                Self::PanicBehindADroppedHandle => pool.submit(panic_quietly).map(drop),
            }
            .unwrap();
        }
        eventually("every failure is counted", || pool.stats().failed.total() == times as u64);
    }
}

/// A summary's `count` field on the log, or the number before its words on stderr.
fn count_in(summary: &str) -> usize {
    let number = match summary.split_once("count=") {
        Some((_, after)) => after.split_whitespace().next(),
        None => summary.split(SUMMARY).next().unwrap().split_whitespace().next_back(),
    };
    number.and_then(|number| number.parse().ok()).unwrap_or_else(|| panic!("no count: {summary}"))
}

#[test]
fn repeated_failures_are_logged_a_few_times_and_then_summed_up() {
    let cases = [
        (Reports::Log, Failure::SameError, "close"),
        (Reports::Log, Failure::SameError, "drop"),
        (Reports::Log, Failure::SameError, "exit"),
        (Reports::Log, Failure::ErrorWithANumber, "close"),
        (Reports::Log, Failure::Panic, "close"),
        (Reports::Log, Failure::PanicBehindADroppedHandle, "close"),
        (Reports::Stderr, Failure::SameError, "close"),
        (Reports::Stderr, Failure::SameError, "exit"),
    ];
    each_program(
        cases,
        |(reports, failure, ending)| {
            reports.install();
            let pool = sized(2, 2, FAILURES).build().unwrap();
            failure.repeat(&pool, FAILURES);
            pool.task().report_errors().execute(|| Err::<(), _>("another site")).unwrap();
            eventually("that fails too", || pool.stats().failed.total() > FAILURES as u64);
            match ending {
                "close" => assert!(pool.close().terminated),
                "drop" => drop(pool),
                _ => std::mem::forget(pool),
            }
        },
        |(reports, ..), program| {
            program.assert_code(0);
            let (summaries, others): (Vec<_>, Vec<_>) =
                reports.of(program).lines().partition(|line| line.contains(SUMMARY));
            let lines_with = |text| others.iter().filter(|line| line.contains(text)).count();
            assert_eq!(lines_with("on purpose"), LOGGED_IN_FULL, "failures logged in full");
            assert_eq!(lines_with("another site"), 1, "one flood hides no other failure");
            assert!(summaries.len() < 10, "{} summaries", summaries.len());
            let summed_up: usize = summaries.into_iter().map(count_in).sum();
            assert_eq!(summed_up, FAILURES - LOGGED_IN_FULL);
        },
    );
}

#[test]
fn a_pool_that_stays_open_sums_up_its_failures_too() {
    alone(|| {
        let (log, pool) = (LogPipe::install(), sized(1, 1, 100).build().unwrap());
        Failure::SameError.repeat(&pool, 100);
        let summary = log.until_line(&[SUMMARY, "pool=\"test\"", file!()]);
        assert!((1..=100 - LOGGED_IN_FULL).contains(&count_in(&summary)), "{summary}");
    });
}

#[test]
fn the_failure_handler_gets_every_one() {
    let _guard = fail_if_hung();
    let seen = Log::new();
    let handler = seen.clone();
    let pool = sized(2, 2, FAILURES).on_failure(move |_| handler.push(())).build().unwrap();
    Failure::SameError.repeat(&pool, FAILURES);
    pool.close();
    assert_eq!(seen.entries().len(), FAILURES);
}
