//! Files as people write and save them.

use std::sync::mpsc;
use std::time::Duration;

use crewpool::{PoolConfig, Pools, QueueCapacity, RejectionPolicy};

use crate::fixtures::*;
use crate::support::PATIENCE;

#[test]
fn every_way_of_typing_and_saving_a_file_gives_the_same_pool() {
    for (name, clean) in
        [("pools.toml", MAIL_TOML), ("pools.yaml", MAIL_YAML), ("A.YML", MAIL_YAML)]
    {
        let utf16 = |order: fn(u16) -> [u8; 2]| {
            format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<_>>()
        };
        let forms: [Vec<u8>; _] = [
            clean.into(),
            clean.replace('_', "-").into(),
            clean.replace("max_threads", "maxThreads").replace("keep_alive", "KEEP_ALIVE").into(),
            clean.replace("pools", "Pools").into(),
            clean.replace("caller_runs", "CallerRuns").into(),
            clean.replace("caller_runs", "CallerRunsPolicy").into(),
            clean.replace("caller_runs", "CALLER_RUNS").into(),
            clean.replace("200", "\"200\"").replace("true", "\"Yes\"").into(),
            clean.replace('\n', "\r\n").into(),
            clean.replace('\n', "\r").into(),
            clean.replace(' ', "\u{a0}").into(),
            clean.trim_end().into(),
            format!("\u{feff}{clean}").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for form in forms {
            let shown = String::from_utf8_lossy(&form).into_owned();
            let pools = Saved::new(name, form).load().unwrap_or_else(|e| panic!("{e}\n{shown}"));
            assert_eq!(config_of(&pools, "mail"), mail_config(), "{shown}");
        }
    }
}

#[test]
fn durations_have_their_plain_meaning() {
    for (text, millis) in [
        ("0", 0),
        ("'0'", 0),
        ("'500ms'", 500),
        ("'500MS'", 500),
        ("'1.5s'", 1500),
        ("' 60S '", 60_000),
        ("'1m'", 60_000),
        ("'1 Min'", 60_000),
        ("'1h30m'", 5_400_000),
        ("'1 hour 30 min'", 5_400_000),
    ] {
        let pools = from_toml(&format!("pools.a.keep_alive = {text}"));
        assert_eq!(config_of(&pools, "a").keep_alive, Duration::from_millis(millis), "{text}");
    }
}

#[test]
fn a_whole_number_may_be_written_as_a_float() {
    for (text, number) in [
        ("25.0", 25),
        ("25.00", 25),
        ("25.000000", 25),
        ("'25.0'", 25),
        ("0.0", 0),
        ("1e+06", 1_000_000),
        ("1.048576e+06", 1 << 20),
        ("2.500E3", 2500),
    ] {
        for builder in [
            Pools::builder().toml(format!("pools.a.queue_capacity = {text}")),
            Pools::builder().yaml(format!("pools: {{ a: {{ queue_capacity: {text} }} }}")),
        ] {
            let pools = builder.build().unwrap();
            assert_eq!(config_of(&pools, "a").queue_capacity, number.into(), "{text}");
        }
    }
}

#[test]
fn words_stand_for_no_limit() {
    let pools = from_toml(
        "pools.a = { queue_capacity = 'Unbounded', keep_alive = 'forever', stuck_task_threshold = 'none' }",
    );
    let config = config_of(&pools, "a");
    assert_eq!(config.queue_capacity, QueueCapacity::Unbounded);
    assert_eq!(config.keep_alive, Duration::MAX);
    assert_eq!(config.stuck_task_threshold, None);
}

#[test]
fn pool_names_stay_as_written_and_in_order() {
    let yaml = "pools:\n  Mail:\n  mail:\n  mail.fast-lane:\n  007:\n  1.10:\n  no:\n  邮件:\n";
    let pools = Pools::builder().yaml(yaml).build().unwrap();
    assert_eq!(names_in(&pools), ["Mail", "mail", "mail.fast-lane", "007", "1.10", "no", "邮件"]);
    assert!(pools.get("MAIL").is_none());
    assert_eq!(config_of(&pools, "no"), PoolConfig::default());

    assert_eq!(names_in(&from_toml("[pools.Zed]\n[pools.'a.b']\n[pools.a]")), ["Zed", "a.b", "a"]);
}

#[test]
fn one_thread_count_alone_sets_both() {
    let pools = from_toml("pools.a.core_threads = 37\npools.b.max_threads = 1");
    for (name, threads) in [("a", 37), ("b", 1)] {
        let config = config_of(&pools, name);
        assert_eq!((config.core_threads, config.max_threads), (threads, threads));
    }
}

#[test]
fn yaml_pools_can_share_settings() {
    let yaml = "pools:
      a: &common { max_threads: 3, rejection_policy: block }
      b: { <<: [*common, { close_after: [a] }], max_threads: 5 }";
    let config = config_of(&Pools::builder().yaml(yaml).build().unwrap(), "b");
    assert_eq!((config.max_threads, config.rejection_policy), (5, RejectionPolicy::Block));
}

#[test]
fn later_layers_override_key_by_key() {
    let file = Saved::new("site.yaml", "pools: { mail: { max-threads: 50 }, extra: {} }");
    let mut expected = mail_config();
    expected.max_threads = 50;
    for base in [Pools::builder().toml(MAIL_TOML), Pools::builder().pool("mail", mail_config())] {
        let pools = base.file(&file.path).build().unwrap();
        assert_eq!(config_of(&pools, "mail"), expected);
        assert_eq!(names_in(&pools), ["mail", "extra"]);
    }
}

#[test]
fn hooks_reach_every_pool_and_cannot_override_the_file() {
    let file = Saved::new("pools.toml", MAIL_TOML);
    let (report, reports) = mpsc::channel();
    let builder = Pools::builder().file(&file.path).hooks(move |name, pool| {
        let (name, report) = (name.to_owned(), report.clone());
        pool.max_threads(11).on_failure(move |failure| {
            report.send(format!("{name}: {}", failure.message)).unwrap();
        })
    });
    let pools = builder.build().unwrap();
    assert_eq!(config_of(&pools, "mail"), mail_config());
    file.write(format!("{MAIL_TOML}[pools.late]"));
    pools.reload().unwrap();

    for name in ["mail", "late"] {
        pools
            .get(name)
            .unwrap()
            .task()
            .report_errors()
            .execute(|| Err::<(), _>("bounced"))
            .unwrap();
        assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), format!("{name}: bounced"));
    }
}
