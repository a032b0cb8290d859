//! The exit drops the workers' states and runs their stop hooks, even if the pool is idle.

use std::io::{BufWriter, Write, stdout};
use std::thread;

use crate::child::each_program;
use crate::exit::{EXIT_CODE, assert_sent, leaked, send_mail};
use crate::support::*;

#[test]
fn an_idle_pool_that_is_never_dropped_ends_its_workers() {
    each_program(
        ["state", "hook", "hook that submits"],
        |case| {
            let builder = sized(1, 1, 1);
            if case == "state" {
                let pool = builder.build_with_state(|| Ok::<_, &str>(BufWriter::new(stdout())));
                let pool = Box::leak(Box::new(pool.unwrap()));
                pool.submit(|out| writeln!(out, "mail sent").unwrap()).unwrap().join().unwrap();
                return;
            }
            let other = leaked(sized(1, 1, 1));
            let hook = move || match case {
                "hook" => send_mail(),
                _ => other.execute(send_mail).unwrap(),
            };
            leaked(builder.on_thread_stop(hook)).submit(|| ()).unwrap().join().unwrap();
        },
        |_, program| assert_sent(program, 0, 1),
    );
}

#[test]
fn a_task_that_calls_exit_does_not_wait_for_its_own_worker() {
    each_program(
        [()],
        |()| {
            let pool = leaked(sized(2, 2, 1).prestart(true).on_thread_stop(send_mail));
            _ = pool.submit(|| std::process::exit(EXIT_CODE)).unwrap().join();
        },
        |_, program| assert_sent(program, EXIT_CODE, 1),
    );
}

#[test]
fn a_stop_hook_that_hangs_does_not_hold_up_the_exit() {
    let hang = || loop {
        thread::park();
    };
    each_program(
        [()],
        |()| {
            let builder = sized(1, 1, 1).await_termination_timeout(MOMENT);
            leaked(builder.on_thread_stop(hang)).submit(|| ()).unwrap().join().unwrap();
        },
        |_, program| program.assert_code(0),
    );
}
