//! Stop signals, sent to a child process whose drain is stuck.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use crewpool::{ThreadPoolExecutor, shutdown_signal};
use futures_lite::future::block_on;
use rustix::process::{Pid, Signal, kill_process};

use crate::fixtures::install_stalled_log;
use crate::support::{PATIENCE, eventually, hold, one_thread};

/// Longer than the time within which two signals count as one.
const BETWEEN_SIGNALS: Duration = Duration::from_millis(200);

struct Program {
    child: Child,
    lines: Receiver<String>,
}

impl Program {
    /// Runs `main` in a child process, and returns once that has printed `ready`.
    fn start(main: impl FnOnce()) -> Self {
        const IS_CHILD: &str = "CREWPOOL_TEST_IS_SIGNALLED";
        if env::var_os(IS_CHILD).is_some() {
            main();
            process::exit(0);
        }
        let mut child = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
            .env(IS_CHILD, "1")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (output, (send, lines)) = (child.stdout.take().unwrap(), mpsc::channel());
        let mut output = BufReader::new(output).lines().map_while(Result::ok);
        thread::spawn(move || output.try_for_each(|line| send.send(line)));
        let program = Self { child, lines };
        program.until_printed("ready");
        program
    }

    #[track_caller]
    fn until_printed(&self, text: &str) {
        let started = Instant::now();
        loop {
            let line = self.lines.recv_timeout(PATIENCE.saturating_sub(started.elapsed()));
            let line = line.unwrap_or_else(|error| panic!("never printed {text:?}: {error}"));
            if line.contains(text) {
                return;
            }
        }
    }

    fn signal(&self, signal: Signal) {
        thread::sleep(BETWEEN_SIGNALS);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The next signal must be the first that the task hears of.
    #[track_caller]
    fn assert_task_runs_on(&self) {
        while let Ok(line) = self.lines.recv_timeout(BETWEEN_SIGNALS) {
            assert!(!line.contains("task stopped"), "the task was stopped too early");
        }
    }

    #[track_caller]
    fn exit_code(mut self) -> Option<i32> {
        eventually("the program ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// A pool whose task runs until it is asked to stop, and then prints `task stopped`.
fn polling_pool() -> ThreadPoolExecutor {
    let pool = one_thread("polling", 1).await_termination_timeout(10 * PATIENCE).build().unwrap();
    let (start, started) = mpsc::channel();
    let poll = move || {
        start.send(()).unwrap();
        while crewpool::sleep(PATIENCE).is_ok() {}
        println!("task stopped");
    };
    pool.execute(poll).unwrap();
    started.recv().unwrap();
    pool
}

/// After the first signal, `drain` waits for a task that never ends.
fn stuck_service(drain: impl FnOnce(&ThreadPoolExecutor)) {
    let (stop, _polling) = (shutdown_signal().unwrap(), polling_pool());
    let deaf = one_thread("deaf", 1).await_termination_timeout(10 * PATIENCE).build().unwrap();
    let _held = hold(&deaf);
    println!("ready");
    stop.wait();
    println!("draining");
    drain(&deaf);
}

#[track_caller]
fn assert_stops_and_then_exits(program: Program, signals: [Signal; 3], code: i32) {
    program.signal(signals[0]);
    program.until_printed("draining");
    program.assert_task_runs_on();
    program.signal(signals[1]);
    program.until_printed("task stopped");
    program.signal(signals[2]);
    assert_eq!(program.exit_code(), Some(code));
}

#[test]
fn a_second_signal_stops_tasks_so_that_the_program_ends_by_itself() {
    let program = Program::start(|| {
        tracing_subscriber::fmt().init();
        let (stop, pool) = (shutdown_signal().unwrap(), polling_pool());
        println!("ready");
        stop.wait();
        println!("draining");
        assert!(pool.close().terminated);
    });
    program.signal(Signal::TERM);
    program.until_printed("draining");
    program.assert_task_runs_on();
    program.signal(Signal::TERM);
    program.until_printed("asking every task to stop");
    assert_eq!(program.exit_code(), Some(0));
}

#[test]
fn a_third_signal_ends_a_stuck_close() {
    let program = Program::start(|| stuck_service(|pool| drop(pool.close())));
    assert_stops_and_then_exits(program, [Signal::INT; 3], 130);
}

#[test]
fn a_third_signal_ends_a_stuck_exit() {
    let program = Program::start(|| stuck_service(|_| process::exit(0)));
    assert_stops_and_then_exits(program, [Signal::TERM, Signal::INT, Signal::TERM], 143);
}

#[test]
fn a_stalled_log_holds_up_no_signal() {
    let program = Program::start(|| {
        install_stalled_log();
        stuck_service(|pool| drop(pool.close()));
    });
    assert_stops_and_then_exits(program, [Signal::TERM; 3], 143);
}

#[test]
fn signals_that_the_program_listens_for_are_its_own() {
    let program = Program::start(|| {
        let pool = polling_pool();
        for round in 0..4 {
            let both = [(); 2].map(|()| shutdown_signal().unwrap());
            println!("ready {round}");
            both.into_iter().for_each(block_on);
        }
        println!("draining");
        pool.close();
    });
    for next in ["ready 1", "ready 2", "ready 3", "draining"] {
        program.signal(Signal::INT);
        program.until_printed(next);
    }
    program.assert_task_runs_on();
    program.signal(Signal::INT);
    program.until_printed("task stopped");
    assert_eq!(program.exit_code(), Some(0));
}

#[test]
fn a_listener_that_is_never_awaited_keeps_only_the_first_signal() {
    let program = Program::start(|| {
        tracing_subscriber::fmt().init();
        let (_stop, pool) = (shutdown_signal().unwrap(), polling_pool());
        println!("ready");
        pool.close();
    });
    program.signal(Signal::TERM);
    program.until_printed("asked to stop");
    program.assert_task_runs_on();
    program.signal(Signal::TERM);
    program.until_printed("task stopped");
    assert_eq!(program.exit_code(), Some(0));
}

#[test]
fn a_signal_can_be_checked_without_waiting_for_it() {
    let program = Program::start(|| {
        let mut stop = shutdown_signal().unwrap();
        assert!(!stop.is_received());
        println!("ready");
        eventually("the signal comes", || stop.is_received());
        block_on(&mut stop);
        assert!(stop.is_received());
    });
    program.signal(Signal::TERM);
    assert_eq!(program.exit_code(), Some(0));
}
