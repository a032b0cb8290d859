//! Whatever is wrong or ambiguous is an error that says where, and what to write.

use crewpool::Pools;

use crate::fixtures::*;

#[test]
fn a_bad_setting_names_the_file_the_pool_the_key_and_a_right_form() {
    for (key, value, advice) in [
        ("max_thread", "4", "max_threads"),
        ("keep_alive", "60", r#""60s""#),
        ("keep_alive", "'60'", r#""60s""#),
        ("keep_alive", "1.5", r#""60s""#),
        ("keep_alive", "'1M'", r#""1m""#),
        ("keep_alive", "'1h30M'", r#""1m""#),
        ("keep_alive", "'1 30m'", r#""1h 30m""#),
        ("keep_alive", "'1,5s'", r#""60s""#),
        ("keep_alive", "'-5s'", r#""60s""#),
        ("keep_alive", "'PT60S'", r#""60s""#),
        ("keep_alive", "''", r#""60s""#),
        ("keep_alive", "'none'", r#""60s""#),
        ("keep_alive", "'400d'", r#""366d""#),
        ("keep_alive", "'500000000000y'", r#""366d""#),
        ("keep_alive", "'18446744073709551615s 1000ms'", r#""366d""#),
        ("await_termination_timeout", "-1", r#""none""#),
        ("start_deadline", "0", "none"),
        ("max_threads", "-1", "such as 8"),
        ("max_threads", "0", "1 or more"),
        ("core_threads", "0", "1 or more"),
        ("max_threads", "1.000", "write 1 or 1000"),
        ("queue_capacity", "'25.000'", "write 25 or 25000"),
        ("max_threads", "1.500", "whole number"),
        ("max_threads", "8.5", "whole number"),
        ("max_threads", "1e300", "whole number"),
        ("max_threads", "nan", "whole number"),
        ("max_threads", "inf", "whole number"),
        ("max_threads", "99999999999999999999999999999999999999999", "whole number"),
        ("keep_alive", "30.0", r#""30s""#),
        ("max_threads", "true", "whole number"),
        ("max_threads", "[4]", "whole number"),
        ("max_threads", "1000000", "32768 or less"),
        ("queue_capacity", "-1", r#""unbounded""#),
        ("queue_capacity", "9000000000000000000", r#""unbounded""#),
        ("max_queued_per_key", "'none'", r#""default""#),
        ("max_running_per_group", "'all'", r#""none""#),
        ("fair_sharing", "'fair'", "true or false"),
        ("stack_size", "512", "131072"),
        ("rejection_policy", "'retry'", r#""caller_runs""#),
        ("wait_for_tasks", "'maybe'", "true or false"),
        ("thread_name_prefix", "7", "in quotes"),
        ("close_after", "['mial']", r#"the pools are "Mail""#),
        ("close_after", "'Mail'", "circle"),
        ("close_after", "[[]]", r#"["mail"]"#),
    ] {
        for (name, text) in [
            ("pools.toml", format!("[pools.Mail]\n{key} = {value}")),
            ("pools.yaml", format!("pools:\n  Mail:\n    {key}: {value}")),
        ] {
            let error = Saved::new(name, &text).load().expect_err(&text);
            assert_mentions(error, &[name, r#"pool "Mail""#, key, advice]);
        }
    }
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let too_many: String = (0..1001).map(|n| format!("[pools.p{n}]\n")).collect();
    let cases: [(&str, &[u8], &str); _] = [
        ("a.toml", b"", "no pool is declared"),
        ("a.yaml", b"", "no pool is declared"),
        ("a.yaml", b"# later\npools:\n", "no pool is declared"),
        ("a.toml", b"[pools.a]\n[pool.b]", r#"unknown key "pool""#),
        ("a.toml", b"[pools]\nmax_threads = 4", "[pools.mail]"),
        ("a.toml", b"[[pools]]\nname = 'a'", "[pools.mail]"),
        ("a.yaml", b"- mail", "not a table"),
        ("a.toml", b"[pools.a]\nkeep_alive = 60s", "line 2"),
        ("a.yaml", b"pools:\n  a: {\n", "line 2"),
        ("a.yaml", b"pools:\n  a:\n  a:\n", "duplicate"),
        ("a.yaml", b"pools: {a: {}}\n---\npools: {b: {}}", "document"),
        ("a.yaml", b"pools:\n  a:\n    max_threads:\n", "max_threads is empty"),
        ("a.yaml", "# é\npools: {a: {<<: &x {stack_size: 256.000}}}".as_bytes(), "256000"),
        ("a.yaml", b"pools: {a: {max_threads: !!float 1.000}}", "1 or 1000"),
        ("a.yaml", b"pools:\n  a:\n    //prestart: true", "unknown key"),
        ("a.toml", b"[pools.a]\n\x1b[2J", "\u{fffd}[2J"),
        ("a.toml", b"[pools.a]\n[Pools.a]", "declared twice"),
        ("a.toml", b"[pools.a]\nmax_threads = 1\nmax-threads = 2", "max_threads is given twice"),
        ("a.toml", b"[pools.a]\nclose_after = []\ncloseAfter = []", "close_after is given twice"),
        ("a.toml", b"[pools.a]\ncore_threads = 5\nmax_threads = 3", "above max_threads"),
        ("a.toml", b"pools.a.close_after = 'b'\npools.b.close_after = 'a'", r#"among "a", "b""#),
        ("a.toml", b"[pools.\"a\\nb\"]", r#"pool "a\nb": name"#),
        ("a.toml", b"[pools.'caf\xe9']", "save it as UTF-8"),
        ("a.json", b"{}", ".toml, .yaml or .yml"),
        ("a.toml", &vec![b'\n'; (1 << 20) + 1], "1 MiB"),
        ("a.toml", too_many.as_bytes(), "more than 1000 pools"),
    ];
    for (name, content, fault) in cases {
        assert_mentions(Saved::new(name, content).load().expect_err(fault), &[name, fault]);
    }
    assert_mentions(
        Pools::from_file("absent.toml").unwrap_err(),
        &["absent.toml", "cannot be read"],
    );
}

#[test]
fn nesting_and_aliases_cannot_exhaust_the_stack_or_memory() {
    let mut laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..15 {
        let items = vec![format!("*a{}", level - 1); 8].join(", ");
        laughs += &format!("a{level}: &a{level} [{items}]\n");
    }
    for (name, text) in [
        ("a.yaml", laughs),
        ("a.yaml", "- ".repeat(50_000)),
        ("a.yaml", "[".repeat(50_000)),
        ("a.toml", format!("a = {}", "[".repeat(50_000))),
        ("a.toml", format!("{}a = 1", "a.".repeat(50_000))),
        ("a.toml", format!("[{}a]", "a.".repeat(50_000))),
    ] {
        let message = Saved::new(name, text).load().unwrap_err().to_string();
        assert!(message.contains(name) && message.len() < 2000, "{message:.300}");
    }
}

#[test]
fn a_builder_refuses_what_cannot_work() {
    assert_mentions(Pools::builder().build().unwrap_err(), &["no pool"]);
    for (pool, feeder) in [("mial", "mail"), ("mail", "mial")] {
        let error = Pools::builder().toml(MAIL_TOML).close_after(pool, feeder).build().unwrap_err();
        assert_mentions(error, &["mial", r#"the pools are "mail""#]);
    }
    assert_mentions(from_toml(MAIL_TOML).watch().unwrap_err(), &["no file"]);
}

#[test]
fn an_error_keeps_its_source() {
    use std::error::Error;

    let folder = tempfile::tempdir().unwrap();
    let missing = Pools::from_file(folder.path().join("absent.toml")).unwrap_err();
    let cause = missing.source().unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(cause.unwrap().kind(), std::io::ErrorKind::NotFound);

    let invalid = Pools::builder().toml("[pools.a]\nmax_threads = 0").build().unwrap_err();
    let cause = invalid.source().unwrap().downcast_ref::<crewpool::ConfigError>();
    assert_eq!(cause.unwrap().key(), "max_threads");
}
