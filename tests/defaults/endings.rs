//! The drain at exit and the drops that do not wait, with several pools and with every shutdown setting.

use std::sync::{LazyLock, mpsc};
use std::{process, thread};

use crewpool::ThreadPoolExecutor;

use crate::child::each_program;
use crate::exit::{EXIT_CODE, assert_sent, leaked, send_mail};
use crate::fixtures::{A_WHILE, FOREVER, Gate};
use crate::support::*;

fn on_a_current_thread_runtime(work: impl FnOnce()) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async { work() });
}

#[test]
fn during_the_exit_work_passes_along_a_line_of_pools() {
    fn pass_on(stages: &'static [&ThreadPoolExecutor], delay: u32) {
        let Some((first, rest)) = stages.split_first() else { return send_mail() };
        let task = move || {
            // Each stage is slower than the last, so that it still has work when that one is done.
            thread::sleep(MOMENT * delay / 2);
            pass_on(rest, delay + 1);
        };
        first.execute(task).unwrap();
    }
    each_program(
        [3, 8],
        |stages| {
            let pools = (0..stages).map(|n| leaked(one_thread(&format!("stage{n}"), 10)));
            let pools = &*Vec::from_iter(pools).leak();
            (0..10).for_each(|_| pass_on(pools, 1));
        },
        |_, program| assert_sent(program, 0, 10),
    );
}

#[test]
fn a_pool_that_is_first_used_during_the_exit_drains_too() {
    static MAIL: LazyLock<ThreadPoolExecutor> =
        LazyLock::new(|| one_thread("mail", 10).build().unwrap());
    each_program(
        [()],
        |()| {
            let pool = leaked(one_thread("orders", 1));
            let task = move || {
                eventually("the exit has begun", || pool.is_shutdown());
                (0..10).for_each(|_| MAIL.execute(send_mail).unwrap());
            };
            pool.execute(task).unwrap();
        },
        |(), program| assert_sent(program, 0, 10),
    );
}

#[test]
fn the_exit_waits_for_a_task_that_was_asked_to_stop_and_is_tidying_up() {
    each_program(
        ["the exit", "shutdown_now", "a drop on a runtime", "a drop in a task"],
        |asker| {
            let pool = sized(2, 2, 4).wait_for_tasks(false).build().unwrap();
            let (start, started) = mpsc::channel();
            let task = move || {
                start.send(()).unwrap();
                crewpool::sleep(FOREVER).unwrap_err();
                thread::sleep(A_WHILE);
                send_mail();
            };
            pool.execute(task).unwrap();
            started.recv().unwrap();
            match asker {
                "the exit" => std::mem::forget(pool),
                "shutdown_now" => drop(Box::leak(Box::new(pool)).shutdown_now()),
                "a drop on a runtime" => on_a_current_thread_runtime(|| drop(pool)),
                _ => {
                    let (give, given) = mpsc::channel();
                    let dropper = pool.submit(move || drop(given.recv())).unwrap();
                    give.send(pool).unwrap();
                    dropper.join().unwrap();
                }
            }
        },
        |_, program| assert_sent(program, 0, 1),
    );
}

#[test]
fn the_exit_does_not_wait_again_for_a_task_that_close_gave_up_on() {
    each_program(
        [()],
        |()| {
            let pool = leaked(one_thread("test", 1).await_termination_timeout(MOMENT));
            std::mem::forget(hold(pool));
            assert!(!pool.close().terminated);
            pool.reconfigure(|config| config.await_termination_timeout = Some(FOREVER)).unwrap();
        },
        |(), program| assert_sent(program, 0, 0),
    );
}

#[test]
fn the_exit_drops_the_tasks_that_never_started_and_outlasts_no_blocked_destructor() {
    each_program(
        [()],
        |()| {
            let pool = leaked(one_thread("test", 4).await_termination_timeout(MOMENT));
            std::mem::forget(hold(pool));
            pool.execute(OnDrop::new(|| println!("tidied")).in_task()).unwrap();
            pool.execute(OnDrop::new(Gate::closed().passing()).in_task()).unwrap();
        },
        |(), program| {
            program.assert_code(0);
            assert!(program.stdout.contains("tidied"));
        },
    );
}

#[test]
fn a_hook_that_calls_exit_lets_the_other_tasks_finish() {
    each_program(
        ["on_failure", "the panic hook"],
        |hook| {
            let pool = leaked(one_thread("test", 20).on_failure(|_| process::exit(EXIT_CODE)));
            pool.pause();
            if hook == "on_failure" {
                pool.execute(panic_quietly).unwrap();
            } else {
                std::panic::set_hook(Box::new(|_| process::exit(EXIT_CODE)));
                pool.execute(|| panic!("on purpose")).unwrap();
            }
            (0..10).for_each(|_| pool.execute(send_mail).unwrap());
            pool.resume();
            loop {
                thread::park();
            }
        },
        |_, program| assert_sent(program, EXIT_CODE, 10),
    );
}

#[cfg(feature = "tokio")]
#[test]
fn a_drop_that_does_not_wait_still_stops_tasks_at_the_timeout() {
    crate::child::alone(|| {
        let pool = one_thread("test", 4).await_termination_timeout(MOMENT).build().unwrap();
        let stopped = crate::exit::start_polling(&pool);
        on_a_current_thread_runtime(|| drop(pool));
        stopped.recv_timeout(PATIENCE).expect("the task is asked to stop");
    });
}

#[cfg(feature = "config")]
#[test]
fn a_panic_exits_while_a_close_of_the_set_is_still_waiting() {
    each_program(
        [false, true],
        |is_installed| {
            let pools = crewpool::Pools::builder().toml("[pools.a]").build().unwrap();
            let _guard = is_installed.then(|| pools.install().unwrap());
            crate::exit::start_polling(&pools.get("a").unwrap());
            drop(pools.close_async());
            eventually("the close has begun", || pools.get("a").unwrap().is_shutdown());
            panic!("the close timed out");
        },
        |_, program| {
            program.assert_code(crate::exit::PANICKED);
            assert!(program.stderr.contains("poller"), "the task is not named");
        },
    );
}
