//! The status page in headless Chromium.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::thread;
use std::time::Duration;

use crewpool::ThreadPoolExecutor;

use crate::bad_clients::exchange;
use crate::mounted::serve_mounted;
use crate::own_process::own_process;
use crate::scrape::Scrape;
use crate::status::{report, start_with_page};
use crate::support::{eventually, hold, one_thread};

const MARKUP: &str = "<img src=x onerror=alert(1)>";

/// The page's elements after it has run for three seconds of the browser's own time.
fn open(address: impl Display) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--no-proxy-server",
        "--lang=en-US",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    let output = chromium
        .args(["--virtual-time-budget=3000", "--dump-dom", &format!("http://{address}")])
        .output();
    let page = String::from_utf8(output.expect("`chromium` must be on PATH").stdout).unwrap();
    between(&page, "<body", "<style>").to_owned()
}

#[track_caller]
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    found.unwrap_or_else(|| panic!("no {start}…{end} in {text}")).0
}

#[test]
#[ignore = "needs chromium"]
fn the_page_agrees_with_the_metrics_and_keeps_names_as_text() {
    own_process(|| {
        let endpoint = start_with_page();
        let builder =
            ThreadPoolExecutor::builder(MARKUP).core_threads(3).max_threads(3).queue_capacity(7);
        let pool = builder.stuck_task_threshold(Duration::from_millis(100)).build().unwrap();
        report(&endpoint, "");
        (0..1200).for_each(|_| pool.submit(|| ()).unwrap().join().unwrap());
        (0..2).for_each(|_| assert!(pool.submit(|| panic!("on purpose")).unwrap().join().is_err()));

        // From here on the pool is full and stands still, so that the numbers can be compared.
        pool.task()
            .name(format!("</td>{MARKUP}"))
            .execute(|| {
                loop {
                    thread::park()
                }
            })
            .unwrap();
        let (held, place) = ([hold(&pool), hold(&pool)], format!("{}:{}:", file!(), line!()));
        (0..4).for_each(|_| assert!(pool.submit(|| ()).unwrap().cancel()));
        assert_eq!((0..12).filter(|_| pool.execute(|| ()).is_err()).count(), 5);
        eventually("the charts have caught up", || {
            let history = report(&endpoint, "")["pools"][0]["history"].take();
            history.as_array().unwrap().last().is_some_and(|point| point["queued"] == 7)
                && pool.stats().stuck == 3
        });

        let (page, scrape) = (open(endpoint.local_addr()), Scrape::of(&endpoint));
        // One task never ends, so neither may be dropped.
        std::mem::forget((pool, held));
        for (label, metric, expected) in [
            ("Threads", "pool_size_threads", 3),
            ("Active", "active_threads", 3),
            ("Queued", "queued_tasks", 7),
            ("Accepted", "accepted_tasks_total", 1216),
            ("Completed", "completed_tasks_total", 1202),
            ("Rejected", "rejected_tasks_total", 5),
            ("Dropped", "dropped_tasks_total", 4),
            ("Failed", "failed_tasks_total", 2),
        ] {
            let shown =
                between(between(&page, &format!("<dt>{label}</dt><dd><b"), "/b>"), ">", "<");
            assert_eq!(shown.replace(',', ""), expected.to_string(), "{label}");
            scrape.expect(MARKUP, &[(metric, expected)]);
        }
        assert_eq!(page.matches("<svg").count(), 6);
        assert!(
            page.contains("queued <b>7</b>") && page.contains("3 stuck") && !page.contains("NaN"),
            "{page}"
        );
        for list in ["rows tasks", "rows saturation"] {
            assert!(between(&page, list, "</table>").contains(&place), "{page}");
        }

        let as_text = MARKUP.replace('<', "&lt;").replace('>', "&gt;");
        assert_eq!(between(&page, "<h2>", "</h2>"), as_text);
        assert!(
            page.contains(&format!("<td>&lt;/td&gt;{as_text}</td>")) && !page.contains("<img"),
            "{page}"
        );
        assert!(between(&page, "id=\"gone\"", ">").contains("hidden"));
    });
}

#[test]
#[ignore = "needs chromium"]
fn the_page_says_when_the_service_has_gone_away() {
    own_process(|| {
        let service = start_with_page().local_addr();
        let _pool = one_thread("mail", 1).build().unwrap();

        // Passes on the page and its first poll, and hangs up on everything after.
        let relay = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = relay.local_addr().unwrap();
        thread::spawn(move || {
            for mut browser in relay.incoming().flatten() {
                thread::spawn(move || {
                    let lines = BufReader::new(&browser).lines().map_while(Result::ok);
                    let head: String = lines
                        .take_while(|line| !line.is_empty())
                        .map(|line| line + "\r\n")
                        .collect();
                    if head.starts_with("GET / ") || head.starts_with("GET /?format=json ") {
                        browser
                            .write_all(exchange(service, (head + "\r\n").as_bytes()).as_bytes())
                            .unwrap();
                    }
                });
            }
        });

        let page = open(address);
        let alert = between(&page, "id=\"gone\"", "</p>");
        assert!(
            alert.contains("has gone away. These numbers are from") && !alert.contains("hidden"),
            "{page}"
        );
        assert_eq!(between(&page, "<h2>", "</h2>"), "mail");
    });
}

#[test]
#[ignore = "needs chromium"]
fn a_mounted_page_finds_its_data_and_links_to_the_other_pools() {
    own_process(|| {
        let pools = (0..52).map(|number| one_thread(&format!("p{number:02}"), 1).build().unwrap());
        let _pools = Vec::from_iter(pools);
        let page = open(format!("{}/admin/pools?key=open&offset=50", serve_mounted()));
        assert_eq!((between(&page, "<h2>", "</h2>"), page.matches("<h2>").count()), ("p50", 2));
        let links = between(&page, "<nav", "</nav>");
        assert!(links.contains("pools 51 to 52 of 52") && !links.contains("next"), "{links}");
        assert!(links.contains("/admin/pools?key=open&amp;offset=0\">previous"), "{links}");
    });
}
