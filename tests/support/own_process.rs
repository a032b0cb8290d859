//! Runs a test's body in a process of its own, since a recorder or a subscriber is installed for good.

#![allow(dead_code, reason = "each test binary uses a part of it")]

use std::process::{self, Command};
use std::time::Duration;
use std::{env, thread};

const CHILD: &str = "CREWPOOL_TEST_CHILD";
/// Not 0, which is also what the harness returns when it finds no test of that name.
const PASSED: i32 = 42;

/// `body` must be a closure written in the test function, whose name is taken from its type.
pub fn own_process(body: impl FnOnce()) {
    own_process_with(&[], body);
}

/// With these variables set, and no other `OTEL_*`. What the test does after this call, it does
/// only in the parent, once the child has exited.
pub fn own_process_with(variables: &[(&str, &str)], body: impl FnOnce()) {
    let mut command = Command::new(env::current_exe().unwrap());
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("OTEL_"))
    {
        command.env_remove(name);
    }
    command.env("NO_PROXY", "127.0.0.1").envs(variables.iter().copied());
    own_process_by(command, body);
}

/// `command` starts this test binary.
pub fn own_process_by<F: FnOnce()>(mut command: Command, body: F) {
    if env::var_os(CHILD).is_some() {
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(180));
            eprintln!("the test hangs");
            process::exit(1);
        });
        body();
        process::exit(PASSED);
    }
    command.args(only_the_test_of::<F>());
    let child = command.env(CHILD, "1").output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&child.stdout), String::from_utf8_lossy(&child.stderr));
    assert_eq!(child.status.code(), Some(PASSED), "{}\n{stdout}\n{stderr}", child.status);
}

/// The arguments that make this binary run only the test in which closure `F` is written.
pub fn only_the_test_of<F>() -> [&'static str; 4] {
    let (_binary, path) = std::any::type_name::<F>().split_once("::").unwrap();
    ["--exact", path.trim_end_matches("::{{closure}}"), "--include-ignored", "--nocapture"]
}
