//! The JSON behind the status page.

use std::time::Duration;

use crewpool::MetricsEndpoint;
use serde_json::{Value, json};

use crate::bad_clients::exchange;
use crate::own_process::own_process;
use crate::scrape::get;
use crate::support::{Held, eventually, hold, one_thread};

fn start_with_page() -> MetricsEndpoint {
    MetricsEndpoint::builder().listen("127.0.0.1:0").status_page(true).start().unwrap()
}

fn report(endpoint: &MetricsEndpoint, query: &str) -> Value {
    serde_json::from_str(get(endpoint, &format!("/status.json{query}")).body()).unwrap()
}

#[test]
fn a_hung_task_is_named_by_file_and_line() {
    own_process(|| {
        let endpoint = start_with_page();
        let pool =
            one_thread("io", 1).stuck_task_threshold(Duration::from_millis(1)).build().unwrap();
        let (_held, place) = (hold(&pool), format!("{}:{}:", file!(), line!()));
        pool.execute(|| ()).unwrap();
        assert!(pool.execute(|| ()).is_err());
        eventually("the watchdog sees it", || {
            pool.stats().stuck == 1 && !pool.saturations().is_empty()
        });

        let shown = &report(&endpoint, "")["pools"][0];
        assert_eq!([&shown["name"], &shown["stats"]["state"]], ["io", "running"]);
        assert_eq!(shown["settings"]["rejection_policy"], "abort");
        assert_eq!(
            ["active", "queued", "rejected", "stuck"].map(|key| &shown["stats"][key]),
            [1; 4]
        );
        let (task, site) = (&shown["running"][0], &shown["last_saturation"]["call_sites"][0]);
        assert_eq!(
            [&task["name"], &task["stuck"], &site["tasks"]],
            [&json!("held"), &json!(true), &json!(1)]
        );
        for named in [task, site] {
            assert!(named["location"].as_str().unwrap().starts_with(&place), "{named}");
        }
    });
}

#[test]
fn the_history_is_kept_with_nobody_looking_and_sent_once() {
    own_process(|| {
        let endpoint = start_with_page();
        let pool = one_thread("io", 1).build().unwrap();
        report(&endpoint, "");
        pool.submit(|| std::thread::sleep(Duration::from_millis(20))).unwrap().join().unwrap();

        let mut found = None;
        eventually("a point shows the task", || {
            let history = report(&endpoint, "")["pools"][0]["history"].take();
            found = history
                .as_array()
                .unwrap()
                .iter()
                .find(|point| point["completed_per_second"] != 0.0)
                .cloned();
            found.is_some()
        });
        let point = found.unwrap();
        assert!(point["run_mean_seconds"].as_f64().unwrap() > 0.019, "{point}");
        assert_eq!(point["run_p95_seconds"], point["run_mean_seconds"]);

        let later = report(&endpoint, &format!("?after={}", point["uptime_ms"]));
        let later = later["pools"][0]["history"].as_array().unwrap();
        assert!(
            later.iter().all(|later| later["uptime_ms"].as_u64() > point["uptime_ms"].as_u64())
        );
    });
}

#[test]
fn namesakes_are_told_apart_and_a_closed_pool_leaves() {
    own_process(|| {
        let endpoint = start_with_page();
        let [first, _second] = [1, 2].map(|queue| one_thread("io", queue).build().unwrap());
        let both = report(&endpoint, "")["pools"].take();
        assert_ne!(both[0]["id"], both[1]["id"]);
        drop(first);
        eventually("it leaves", || report(&endpoint, "")["pools"][1].is_null());
        let left = report(&endpoint, "?after=junk")["pools"].take();
        assert_eq!(
            (&left[0]["id"], &left[0]["stats"]["queue_capacity"]),
            (&both[1]["id"], &json!(2))
        );
    });
}

#[test]
fn a_key_picks_one_pool_and_the_table_has_the_worst_first() {
    own_process(|| {
        let endpoint = start_with_page();
        let pools = ["a", "a", "b c", "z"].map(|name| one_thread(name, 0).build().unwrap());
        let all = report(&endpoint, "")["pools"].take();
        assert_eq!([&all[0]["key"], &all[3]["key"]], ["a", "z"]);
        for pool in all.as_array().unwrap() {
            let only = report(&endpoint, &format!("?pool={}", pool["key"].as_str().unwrap()));
            assert_eq!([&only["pools"][0]["id"], &only["pools"][1]], [&pool["id"], &Value::Null]);
        }

        pools[3].pause();
        eventually("it moves up", || report(&endpoint, "?view=table")["pools"][0]["name"] == "z");
        assert!(report(&endpoint, "?view=table")["pools"][0]["history"].is_null());
        assert_eq!(report(&endpoint, "")["pools"][3]["name"], "z");
    });
}

#[test]
fn a_loopback_page_refuses_a_foreign_host() {
    own_process(|| {
        let builder = MetricsEndpoint::builder().listen("127.0.0.1:0").status_page(true);
        let address = builder.allow_host("Pools.internal").start().unwrap().local_addr();
        let status = |path, host| {
            let request = format!("GET {path} HTTP/1.1\r\nHost: {host}\r\n\r\n");
            exchange(address, request.as_bytes())[9..12].to_owned()
        };
        for path in ["/", "/status.json"] {
            for own in ["localhost:1", "LOCALHOST.", "127.0.0.1:1", "[::1]:1", "pools.internal:1"] {
                assert_eq!(status(path, own), "200", "{own}");
            }
            for foreign in ["other.example", "localhost.example", "127.0.0.1.example:1", "a b", ""]
            {
                assert_eq!(status(path, foreign), "403", "{foreign}");
            }
        }
        assert_eq!(status("/metrics", "other.example"), "200");
    });
}

#[test]
fn a_thousand_pools_come_fifty_at_a_time_and_a_long_name_is_cut() {
    own_process(|| {
        let endpoint = start_with_page();
        let pools =
            (0..1000).map(|number| one_thread(&format!("p{number:03}"), 0).build().unwrap());
        let pools = Vec::from_iter(pools);
        let (held, task) = Held::task();
        pools[0].task().name("€".repeat(350_000)).execute(task).unwrap();
        held.wait_until_started();
        assert!(pools[0].execute(|| ()).is_err());

        let first = report(&endpoint, &format!("?after={}", u64::MAX));
        assert!(first.to_string().len() < 200_000);
        assert_eq!(first["pools"][0]["running"][0]["name"], "€".repeat(66) + "…");
        assert_eq!(
            [&first["total_pools"], &first["pools"][49]["name"]],
            [&json!(1000), &json!("p049")]
        );
        for (offset, count) in [(0, 50), (990, 10), (1000, 0), (usize::MAX, 0)] {
            let shown = report(&endpoint, &format!("?offset={offset}"));
            assert_eq!(shown["pools"].as_array().unwrap().len(), count);
        }
    });
}
