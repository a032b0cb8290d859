//! Runs each case of a test in a process of its own, all at once, and reports every one that fails.
//!
//! A body must be a closure written in the test function, whose name is taken from its type.

use std::fmt::{self, Debug};
use std::panic::{self, AssertUnwindSafe};
use std::process::{self, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::own_process::only_the_test_of;
use crate::support::PATIENCE;

const CASE: &str = "CREWPOOL_TEST_CASE";
/// Not 0, which is also what the harness returns when it finds no test of that name.
const PASSED: i32 = 42;
/// Longer than `PATIENCE`, so that a wait that runs out can say what it was for.
pub const LIMIT: Duration = PATIENCE.saturating_add(Duration::from_secs(15));

/// What a process left behind.
pub struct Ended {
    /// `None` if it was killed at the time limit.
    status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn assert_code(&self, code: i32) {
        assert_eq!(self.status.and_then(|status| status.code()), Some(code), "the exit code");
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{status}")?,
            None => f.write_str("hangs")?,
        }
        let lines = [&self.stdout, &self.stderr].into_iter().flat_map(|text| text.lines().take(30));
        lines.filter(|line| !line.is_empty()).try_for_each(|line| write!(f, "\n    {line:.400}"))
    }
}

/// Passes if `body` returns.
pub fn alone<F: FnOnce()>(body: F) {
    run::<F, _>([()], LIMIT, |()| pass_or_exit(body), |(), ended| ended.assert_code(PASSED));
}

/// Passes if `body` returns for every case.
pub fn each_alone<C: Debug, F: FnOnce(C)>(cases: impl IntoIterator<Item = C>, body: F) {
    each_alone_within(LIMIT, cases, body);
}

pub fn each_alone_within<C: Debug, F: FnOnce(C)>(
    limit: Duration,
    cases: impl IntoIterator<Item = C>,
    body: F,
) {
    let body = |case| pass_or_exit(|| body(case));
    run::<F, _>(cases, limit, body, |_, ended| ended.assert_code(PASSED));
}

/// Runs `main` as a program for every case, and then `check` on how it ended.
///
/// This must be the test's only step: when `main` returns, so does the harness's own `main`.
pub fn each_program<C: Debug, F: FnOnce(C)>(
    cases: impl IntoIterator<Item = C>,
    main: F,
    check: impl Fn(&C, &Ended),
) {
    run::<F, _>(cases, LIMIT, main, check);
}

/// Every pairing of the two lists.
pub fn pairs<A: Copy, B: Copy>(left: &[A], right: &[B]) -> Vec<(A, B)> {
    left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b))).collect()
}

/// A failed assertion exits without unwinding, since dropping a pool may be what hangs.
fn pass_or_exit(body: impl FnOnce()) {
    let (test, report) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        if thread::current().id() == test {
            process::exit(1);
        }
    }));
    body();
    process::exit(PASSED);
}

fn run<F, C: Debug>(
    cases: impl IntoIterator<Item = C>,
    limit: Duration,
    body: impl FnOnce(C),
    check: impl Fn(&C, &Ended),
) {
    let mut cases = Vec::from_iter(cases);
    if let Ok(index) = env::var(CASE) {
        return body(cases.swap_remove(index.parse().unwrap()));
    }
    let endings = thread::scope(|scope| {
        let start = |index| scope.spawn(move || run_case(only_the_test_of::<F>(), index, limit));
        let children = Vec::from_iter((0..cases.len()).map(start));
        Vec::from_iter(children.into_iter().map(|child| child.join().unwrap()))
    });
    let mut failures = Vec::new();
    for (case, ended) in cases.iter().zip(&endings) {
        if panic::catch_unwind(AssertUnwindSafe(|| check(case, ended))).is_err() {
            failures.push(format!("case {case:?}: {ended}"));
        }
    }
    let (failed, all) = (failures.len(), cases.len());
    assert!(failures.is_empty(), "{failed} of {all} cases failed\n{}", failures.join("\n"));
}

fn run_case(arguments: [&str; 4], index: usize, limit: Duration) -> Ended {
    // Files, unlike pipes, never fill up and stall the child.
    let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let mut child = Command::new(env::current_exe().unwrap())
        .args(arguments)
        .env(CASE, index.to_string())
        .stdout(files[0].reopen().unwrap())
        .stderr(files[1].reopen().unwrap())
        .spawn()
        .unwrap();
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() && started.elapsed() < limit {
        thread::sleep(Duration::from_millis(10));
    }
    let status = child.try_wait().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let [stdout, stderr] =
        files.map(|file| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned());
    Ended { status, stdout, stderr }
}
