//! Overrides from the environment. A running process cannot safely change its own, so each test runs
//! itself again as a child.

use std::time::Duration;

use crewpool::{Pools, PoolsError};

use crate::fixtures::*;
use crate::own_process::own_process_with;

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
    own_process_with(&variables, || {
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
        ("NEAR_PORT_MAX_THREADS", "4"),
    ];
    own_process_with(&variables, || {
        let refusal = |prefix: &str| -> PoolsError {
            let text = format!("{MAIL_TOML}[pools.a-b]\n[pools.a_b]");
            Pools::builder().toml(text).env_prefix(prefix).build().unwrap_err()
        };
        assert_mentions(refusal("UNIT"), &["UNIT_MAIL_KEEP_ALIVE", r#""mail""#, r#""60s""#]);
        assert_mentions(refusal("KEY"), &["KEY_MAIL_MAX_THREAD", "unknown key", "max_threads"]);
        assert_mentions(refusal("POOL"), &["POOL_MIAL_MAX_THREADS", r#"pools are "mail""#]);
        assert_mentions(refusal("NEAR"), &["NEAR_PORT_MAX_THREADS", r#"pools are "mail""#]);
        assert_mentions(refusal("LOW"), &["LOW_MAIL_MAX_THREADS", "above max_threads"]);
        assert_mentions(refusal("TWICE"), &["TWICE_MAIL_MAX_THREADS", "TWICE_MAIL_MAXTHREADS"]);
        assert_mentions(refusal("WHICH"), &["WHICH_A_B_MAX_THREADS", r#""a-b", "a_b""#]);
    });
}

#[test]
fn a_variable_may_be_in_lower_case_and_hold_a_float() {
    own_process_with(&[("app_mail_queue_capacity", "1e+06")], || {
        let pools = Pools::builder().toml(MAIL_TOML).env_prefix("App_").build().unwrap();
        assert_eq!(config_of(&pools, "mail").queue_capacity, 1_000_000.into());
    });
}

#[test]
fn the_variables_that_kubernetes_sets_for_a_service_are_ignored() {
    let of_a_service = [
        ("SERVICE_HOST", "10.0.0.11"),
        ("SERVICE_PORT", "80"),
        ("SERVICE_PORT_HTTP_METRICS", "9464"),
        ("PORT", "tcp://10.0.0.11:80"),
        ("PORT_80_TCP", "tcp://10.0.0.11:80"),
        ("PORT_80_TCP_PROTO", "tcp"),
        ("PORT_53_UDP_PORT", "53"),
        ("PORT_9_SCTP_ADDR", "10.0.0.11"),
    ];
    let names = ["SHOP", "SHOP_MAIL", "SHOP_REDIS_PRIMARY", "CREWPOOL_POOLS"]
        .map(|service| of_a_service.map(|(name, value)| (format!("{service}_{name}"), value)));
    let mut variables =
        Vec::from_iter(names.iter().flatten().map(|(name, value)| (&**name, *value)));
    variables.extend([("SHOP_MAIL_MAX_THREADS", "50"), ("SHOP_SERVICE_PORT_MAX_THREADS", "7")]);

    own_process_with(&variables, || {
        let builder = || Pools::builder().toml(format!("{MAIL_TOML}[pools.service-port]"));
        let pools = builder().env_prefix("SHOP").build().unwrap();
        assert_eq!(config_of(&pools, "mail").max_threads, 50);
        assert_eq!(config_of(&pools, "service-port").max_threads, 7);
        assert_eq!(config_of(&builder().build().unwrap(), "mail"), mail_config());
        let pools = builder().env_prefix("SHOP_REDIS_PRIMARY_SERVICE").build().unwrap();
        assert_eq!(config_of(&pools, "mail"), mail_config());
    });
}
