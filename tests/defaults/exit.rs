//! A process that ends finishes its pools' work, and does not wait for work that never finishes.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;
use std::{process, thread};

use crewpool::ThreadPoolExecutor;
use tokio::time::timeout;

use crate::child::{Ended, each_program, pairs};
use crate::fixtures::{A_WHILE, Gate, LogPipe, Reports};
use crate::support::*;

pub const EXIT_CODE: i32 = 3;
/// What the harness exits with after a failed test.
pub const PANICKED: i32 = 101;

#[derive(Clone, Copy, Debug)]
enum Ending {
    Return,
    Exit,
}

impl Ending {
    const BOTH: [Self; 2] = [Self::Return, Self::Exit];

    fn end(self) {
        if let Self::Exit = self {
            process::exit(EXIT_CODE);
        }
    }

    fn code(self) -> i32 {
        if let Self::Exit = self { EXIT_CODE } else { 0 }
    }
}

/// Nothing will drop this pool, as with one in a static.
pub fn leaked(pool: crewpool::ExecutorBuilder) -> &'static ThreadPoolExecutor {
    Box::leak(Box::new(pool.build().unwrap()))
}

pub fn send_mail() {
    thread::sleep(MOMENT);
    println!("mail sent");
}

#[track_caller]
pub fn assert_sent(program: &Ended, code: i32, mails: usize) {
    program.assert_code(code);
    assert_eq!(program.stdout.matches("mail sent").count(), mails, "tasks that ran");
    assert_eq!(program.stderr, "");
}

/// Starts a task named `poller` that runs until it is asked to stop, and then says so.
pub fn start_polling(pool: &ThreadPoolExecutor) -> mpsc::Receiver<()> {
    let (signal, signals) = mpsc::channel();
    let poll = move || {
        signal.send(()).unwrap();
        while crewpool::sleep(MOMENT).is_ok() {}
        _ = signal.send(());
    };
    pool.task().name("poller").execute(poll).unwrap();
    signals.recv().unwrap();
    signals
}

#[test]
fn tasks_that_share_the_arc_which_owns_their_pool_all_run() {
    struct Service {
        pool: ThreadPoolExecutor,
    }
    each_program(
        Ending::BOTH,
        |ending| {
            let service = Arc::new(Service { pool: sized(2, 2, 20).build().unwrap() });
            for _ in 0..20 {
                let shared = service.clone();
                let task = move || {
                    send_mail();
                    drop(shared);
                };
                service.pool.execute(task).unwrap();
            }
            ending.end();
        },
        |ending, program| assert_sent(program, ending.code(), 20),
    );
}

#[test]
fn a_static_pool_drains_in_whatever_state_it_is() {
    static POOL: OnceLock<ThreadPoolExecutor> = OnceLock::new();
    each_program(
        pairs(&Ending::BOTH, &["running", "paused", "shut down", "keyed"]),
        |(ending, state)| {
            let pool = POOL.get_or_init(|| sized(2, 2, 40).build().unwrap());
            if state == "paused" {
                pool.pause();
            }
            for _ in 0..20 {
                let task = if state == "keyed" { pool.task().key(1) } else { pool.task() };
                task.execute(send_mail).unwrap();
            }
            if state == "shut down" {
                pool.shutdown();
            }
            ending.end();
        },
        |(ending, _), program| assert_sent(program, ending.code(), 20),
    );
}

#[test]
fn a_task_that_calls_exit_lets_the_other_tasks_finish() {
    each_program(
        ["the only worker", "one of two workers", "another pool"],
        |caller| {
            let threads = if caller == "one of two workers" { 2 } else { 1 };
            let pool = sized(threads, threads, 20).build().unwrap();
            let (other, gate) = (one_thread("other", 1).build().unwrap(), Gate::closed());
            let until_queued = gate.passing();
            let exit = move || {
                until_queued();
                Ending::Exit.end();
            };
            if caller == "another pool" { &other } else { &pool }.execute(exit).unwrap();
            gate.until_waiting(1);
            (0..20).for_each(|_| pool.execute(send_mail).unwrap());
            gate.open();
            loop {
                thread::park();
            }
        },
        |_, program| assert_sent(program, EXIT_CODE, 20),
    );
}

#[test]
fn during_the_exit_a_task_may_hand_work_to_another_pool() {
    each_program(
        pairs(&Ending::BOTH, &[[0, 1], [1, 0]]),
        |(ending, order)| {
            let pools = ["a", "b"].map(|name| leaked(one_thread(name, 20)));
            let [render, send] = order.map(|n| pools[n]);
            for _ in 0..20 {
                let task = move || {
                    thread::sleep(MOMENT);
                    send.execute(send_mail).unwrap();
                };
                render.execute(task).unwrap();
            }
            ending.end();
        },
        |(ending, _), program| assert_sent(program, ending.code(), 20),
    );
}

#[test]
fn the_exit_waits_past_five_seconds_while_tasks_finish_or_the_timeout_allows() {
    each_program(
        [(6, None), (1, Some(PATIENCE))],
        |(tasks, limit)| {
            let pool = leaked(one_thread("test", 20));
            pool.reconfigure(|config| config.await_termination_timeout = limit).unwrap();
            for _ in 0..tasks {
                let task = move || {
                    thread::sleep(Duration::from_secs(6) / tasks);
                    send_mail();
                };
                pool.execute(task).unwrap();
            }
        },
        |&(tasks, _), program| assert_sent(program, 0, tasks as usize),
    );
}

#[test]
fn the_exit_gives_up_on_a_task_that_never_finishes_and_names_it() {
    each_program(
        pairs(&Ending::BOTH, &Reports::BOTH),
        |(ending, reports)| {
            reports.install();
            start_polling(leaked(one_thread("polling", 4)));
            // This one ignores the request to stop.
            let deaf = leaked(one_thread("deaf", 4));
            std::mem::forget(hold(deaf));
            ending.end();
        },
        |(ending, reports), program| {
            program.assert_code(ending.code());
            for name in ["polling", "poller", "deaf", "held"] {
                assert!(reports.of(program).contains(name), "{name} is not named");
            }
        },
    );
}

#[test]
fn the_exit_ends_at_the_timeout_even_while_tasks_finish() {
    each_program(
        pairs(&Ending::BOTH, &Reports::BOTH),
        |(ending, reports)| {
            reports.install();
            let pool = leaked(sized(2, 2, 10_000).await_termination_timeout(A_WHILE));
            start_polling(pool);
            // These would outlast the test's time limit.
            (0..10_000).for_each(|_| pool.execute(send_mail).unwrap());
            ending.end();
        },
        |(ending, reports), program| {
            program.assert_code(ending.code());
            assert!(reports.of(program).contains("poller"), "the task is not named");
        },
    );
}

#[test]
fn a_panic_that_drops_a_pool_stops_and_names_its_endless_task() {
    each_program(
        Reports::BOTH,
        |reports| {
            reports.install();
            let pool = sized(2, 2, 20).build().unwrap();
            let signals = std::sync::Mutex::new(start_polling(&pool));
            let _after_the_pool = OnDrop::new(move || {
                signals.into_inner().unwrap().recv().unwrap();
                println!("it stopped");
            });
            let dropped_first = pool;
            (0..20).for_each(|_| dropped_first.execute(send_mail).unwrap());
            panic!("on purpose");
        },
        |reports, program| {
            program.assert_code(PANICKED);
            assert_eq!(program.stdout.matches("mail sent").count(), 20, "tasks that ran");
            assert!(program.stdout.contains("it stopped"));
            assert!(reports.of(program).contains("poller"), "the task is not named");
        },
    );
}

#[cfg(feature = "config")]
#[test]
fn a_panic_that_drops_a_set_of_pools_exits() {
    each_program(
        ["[pools.a]\n[pools.b]\nclose_after = ['a']"],
        |settings| {
            let pools = crewpool::Pools::builder().toml(settings).build().unwrap();
            start_polling(&pools.get("a").unwrap());
            panic!("on purpose");
        },
        |_, program| {
            program.assert_code(PANICKED);
            assert!(program.stderr.contains("poller"), "the task is not named");
        },
    );
}

#[test]
fn a_full_log_pipe_does_not_keep_the_process_from_ending() {
    each_program(
        Ending::BOTH,
        |ending| {
            LogPipe::install().gate.close();
            let pool = leaked(one_thread("test", 20).await_termination_timeout(2 * A_WHILE));
            pool.execute(send_mail).unwrap();
            pool.shutdown();
            ending.end();
        },
        |ending, program| assert_sent(program, ending.code(), 1),
    );
}

#[test]
fn a_drop_on_a_current_thread_runtime_leaves_the_wait_to_the_exit() {
    let owners = [
        "a pool",
        "close_async",
        #[cfg(feature = "config")]
        "a set",
    ];
    each_program(
        owners,
        |owner| {
            let (reply, replied) = tokio::sync::oneshot::channel();
            let task = move || {
                replied.blocking_recv().unwrap();
                thread::sleep(A_WHILE);
                send_mail();
            };
            let request = async {
                #[cfg(feature = "config")]
                if owner == "a set" {
                    let pools = crewpool::Pools::builder().toml("[pools.a]").build().unwrap();
                    let handle = pools.get("a").unwrap().submit(task).unwrap();
                    return handle.await.unwrap();
                }
                let pool = one_thread("test", 4).build().unwrap();
                let handle = pool.submit(task).unwrap();
                if owner == "close_async" {
                    pool.close_async().await;
                }
                handle.await.unwrap();
            };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
            runtime.unwrap().block_on(async {
                timeout(MOMENT, request).await.unwrap_err();
                reply.send(()).unwrap();
            });
        },
        |_, program| assert_sent(program, 0, 1),
    );
}

#[test]
fn tasks_that_are_not_yet_due_hold_up_no_ending_and_are_reported() {
    each_program(
        pairs(&Ending::BOTH, &[true, false]),
        |(ending, is_dropped)| {
            let pool = sized(1, 1, 1).build().unwrap();
            for delay in [Duration::ZERO, Duration::MAX, Duration::MAX] {
                pool.task().delay(delay).execute(send_mail).unwrap();
            }
            if is_dropped {
                tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).init();
                drop(pool);
            } else {
                eventually("the pool is idle", || pool.stats().completed == 1);
                std::mem::forget(pool);
            }
            ending.end();
        },
        |&(ending, is_dropped), program| {
            program.assert_code(ending.code());
            assert_eq!(program.stdout.matches("mail sent").count(), 1);
            let expected = match is_dropped {
                true => r#"they were not yet due pool="test" tasks=2 first=tests/defaults/exit.rs"#,
                false => r#"pool "test" dropped 2 tasks that were not yet due"#,
            };
            assert!(program.stderr.contains(expected));
        },
    );
}

#[test]
fn a_schedule_that_always_has_a_run_going_ends_quietly_at_the_exit() {
    each_program(
        Ending::BOTH,
        |ending| {
            let pool = leaked(sized(1, 1, 1));
            pool.task()
                .fixed_gap()
                .every(Duration::from_nanos(1), || thread::sleep(MOMENT))
                .unwrap();
            pool.task().every(Duration::MAX, send_mail).unwrap();
            eventually("it runs", || pool.stats().completed > 1);
            ending.end();
        },
        |ending, program| assert_sent(program, ending.code(), 0),
    );
}
