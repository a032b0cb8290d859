//! Overrides from the environment. A running process cannot safely change its own, so each test runs
//! itself again as a child.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use crewpool::{Pools, PoolsError};

use crate::fixtures::*;

fn with_variables(variables: &[(&str, &str)], test: impl FnOnce()) {
    const IS_CHILD: &str = "TEST_HAS_ITS_VARIABLES";
    if env::var_os(IS_CHILD).is_some() {
        return test();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(IS_CHILD, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert_mentions(String::from_utf8_lossy(&output.stdout), &["ok. 1 passed"]);
}

#[test]
fn variables_override_the_file_also_after_a_reload() {
    let variables = [
        ("CREWPOOL_POOLS_MAIL_MAX_THREADS", "50"),
        ("CREWPOOL_POOLS_MAIL_QUEUE_CAPACITY", ""),
        ("CREWPOOL_POOLS_FAST_LANE__KEEP_ALIVE", "5s"),
        ("CREWPOOL_POOLS_FASTLANE_THREAD_NAME_PREFIX", "007"),
        ("CREWPOOL_POOLS_FAST_LANE_CLOSE_AFTER", "mail, idle"),
        ("CREWPOOL_SERVICE_HOST", "set by Kubernetes"),
    ];
    with_variables(&variables, || {
        let file = Saved::new("pools.toml", format!("{MAIL_TOML}[pools.Fast-Lane]\n[pools.idle]"));
        let pools = file.load().unwrap();
        let mut expected = mail_config();
        expected.max_threads = 50;
        assert_eq!(config_of(&pools, "mail"), expected);

        file.write(MAIL_TOML.replace("core_threads = 10", "core_threads = 3"));
        pools.reload().unwrap();
        expected.core_threads = 3;
        assert_eq!(config_of(&pools, "mail"), expected);

        let fast = config_of(&pools, "Fast-Lane");
        assert_eq!(fast.keep_alive, Duration::from_secs(5));
        assert_eq!(fast.thread_name_prefix.as_deref(), Some("007"));

        file.write("pools.idle.close_after = 'Fast-Lane'");
        assert_mentions(pools.reload().unwrap_err(), &["circle"]);
    });
}

#[test]
fn a_bad_variable_is_named() {
    let variables = [
        ("UNIT_MAIL_KEEP_ALIVE", "60"),
        ("KEY_MAIL_MAX_THREAD", "4"),
        ("POOL_MIAL_MAX_THREADS", "4"),
        ("LOW_MAIL_MAX_THREADS", "4"),
        ("TWICE_MAIL_MAX_THREADS", "40"),
        ("TWICE_MAIL_MAXTHREADS", "50"),
        ("WHICH_A_B_MAX_THREADS", "4"),
    ];
    with_variables(&variables, || {
        let refusal = |prefix: &str| -> PoolsError {
            let text = format!("{MAIL_TOML}[pools.a-b]\n[pools.a_b]");
            Pools::builder().toml(text).env_prefix(prefix).build().unwrap_err()
        };
        assert_mentions(refusal("UNIT"), &["UNIT_MAIL_KEEP_ALIVE", r#""mail""#, r#""60s""#]);
        assert_mentions(refusal("KEY"), &["KEY_MAIL_MAX_THREAD", "unknown key", "max_threads"]);
        assert_mentions(refusal("POOL"), &["POOL_MIAL_MAX_THREADS", r#"pools are "mail""#]);
        assert_mentions(refusal("LOW"), &["LOW_MAIL_MAX_THREADS", "above max_threads"]);
        assert_mentions(refusal("TWICE"), &["TWICE_MAIL_MAX_THREADS", "TWICE_MAIL_MAXTHREADS"]);
        assert_mentions(refusal("WHICH"), &["WHICH_A_B_MAX_THREADS", r#""a-b", "a_b""#]);
    });
}
