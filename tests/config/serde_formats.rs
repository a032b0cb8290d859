//! `PoolConfig` inside an application's own settings.

use std::time::Duration;

use crewpool::{PoolConfig, QueueCapacity, RejectionPolicy};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::fixtures::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Settings {
    port: u16,
    spare_queue: QueueCapacity,
    fallback: RejectionPolicy,
    mail: PoolConfig,
}

fn nothing_default() -> PoolConfig {
    let mut config = mail_config();
    config.queue_capacity = QueueCapacity::Unbounded;
    config.keep_alive = Duration::MAX;
    config.allow_core_timeout = true;
    config.prestart = true;
    config.eager_growth = true;
    config.start_deadline = Some(Duration::from_nanos(1_002_003_004));
    config.max_queued_per_key = Some(7);
    config.fair_sharing = true;
    config.auto_size = true;
    config.max_running_per_group = Some(3);
    config.max_delayed_tasks = 11;
    config.stuck_task_threshold = None;
    config.wait_for_tasks = false;
    config.await_termination_timeout = Some(Duration::from_secs(100 * 86_400));
    config.thread_name_prefix = Some("none".into());
    config.stack_size = Some(1 << 20);
    config
}

#[test]
fn settings_survive_a_round_trip_in_text_and_binary_formats() {
    for mail in [PoolConfig::default(), mail_config(), nothing_default()] {
        let (spare_queue, fallback) = (mail.queue_capacity, mail.rejection_policy);
        let settings = Settings { port: 25, spare_queue, fallback, mail };

        let text = toml::to_string(&settings).unwrap();
        assert_eq!(toml::from_str::<Settings>(&text).unwrap(), settings);
        let text = serde_json::to_string(&settings).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&text).unwrap(), settings);
        let mut buffer = [0; 1024];
        let bytes = postcard::to_slice(&settings, &mut buffer).unwrap();
        assert_eq!(postcard::from_bytes::<Settings>(bytes).unwrap(), settings);
    }
}

#[test]
fn serialized_settings_read_like_a_file() {
    let written = serde_json::to_value(mail_config()).unwrap();
    assert_eq!(written["max_threads"], json!(200));
    assert_eq!(written["keep_alive"], json!("1m 30s"));
    assert_eq!(written["rejection_policy"], json!("caller_runs"));
    assert_eq!(written["wait_for_tasks"], json!(true));
    assert_eq!(written["start_deadline"], json!("none"));
}

#[test]
fn nested_settings_follow_the_rules_of_files() {
    let read = serde_json::from_value::<PoolConfig>;
    let config = read(json!({ "max-threads": 3, "stuckTaskThreshold": null })).unwrap();
    assert_eq!(
        (config.core_threads, config.max_threads, config.stuck_task_threshold),
        (3, 3, None)
    );

    assert_eq!(read(json!({ "max_threads": 8.0 })).unwrap().max_threads, 8);

    assert_mentions(read(json!({ "max_threads": 8.5 })).unwrap_err(), &["8.5", "whole number"]);
    assert_mentions(read(json!({ "max_thread": 3 })).unwrap_err(), &[r#"key "max_thread""#]);
    assert_mentions(read(json!({ "keep_alive": 60 })).unwrap_err(), &["keep_alive", r#""60s""#]);
}

#[test]
fn stats_serialise_with_their_timings() {
    let pool = crate::support::one_thread("io", 3).build().unwrap();
    assert!(serde_json::to_value(pool.stats()).unwrap()["run"]["p99_seconds"].is_null());
    assert!(toml::to_string(&pool.stats()).unwrap().contains("[wait]\ncount = 0"));
    pool.submit(|| std::thread::sleep(crate::support::MOMENT)).unwrap().join().unwrap();
    pool.close();
    assert!(pool.execute(|| ()).is_err());

    let json = serde_json::to_value(pool.stats()).unwrap();
    assert_eq!(json["state"], "terminated");
    assert_eq!(json["queue_capacity"], 3);
    assert_eq!(json["oldest_queued_seconds"], 0.0);
    assert_eq!([&json["rejected"]["refused"], &json["wait"]["count"], &json["completed"]], [1; 3]);
    assert_eq!([&json["dropped"]["expired"], &json["failed"]["panicked"]], [0; 2]);
    assert!(json["run"]["p99_seconds"].as_f64().unwrap() > 0.019, "{json}");
}
