//! Starting, serving and lingering.

use std::error::Error;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use crewpool::metrics_exporter_prometheus::PrometheusBuilder;
use crewpool::{EndpointError, MetricsEndpoint};

use crate::bad_clients::exchange;
use crate::own_process::own_process;
use crate::scrape::{Scrape, get, start_endpoint};
use crate::support::{PATIENCE, eventually, hold, one_thread};

#[test]
fn the_default_is_loopback_with_no_status_page() {
    own_process(|| {
        assert!(format!("{:?}", MetricsEndpoint::builder()).contains("Ok([127.0.0.1:9464])"));
        let endpoint = start_endpoint();
        for path in ["/", "/status.json"] {
            let response = get(&endpoint, path);
            assert_eq!(response.status(), 404);
            assert!(response.body().contains("status_page(true)"));
        }
        let response = get(&endpoint, "/metrics?x=1");
        assert_eq!(response.headers()["content-type"], "text/plain; version=0.0.4; charset=utf-8");
    });
}

#[test]
fn it_serves_after_its_handle_and_the_callers_runtime_are_gone() {
    own_process(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let address = runtime.block_on(async {
            let address = start_endpoint().local_addr();
            assert!(MetricsEndpoint::builder().listen("127.0.0.1:0").start().is_err());
            address
        });
        drop(runtime);
        let _pool = one_thread("io", 1).build().unwrap();
        assert!(
            exchange(address, b"GET /metrics HTTP/1.0\r\n\r\n")
                .contains("executor_pool_max_threads{name=\"io\"} 1")
        );
    });
}

#[test]
fn a_refused_start_names_its_cause_and_can_be_retried() {
    own_process(|| {
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = taken.local_addr().unwrap();
        let error = MetricsEndpoint::builder().listen(address).start().unwrap_err();
        assert!(
            matches!(&error, EndpointError::Listen { cause, .. } if cause.kind() == std::io::ErrorKind::AddrInUse)
        );
        assert!(error.to_string().contains(&address.to_string()), "{error}");
        assert!(error.source().unwrap().is::<std::io::Error>());

        let error = MetricsEndpoint::builder().listen("9464").start().unwrap_err().to_string();
        assert!(error.contains("\"9464\"") && error.contains("host:port"), "{error}");

        for bounds in [&[][..], &[2.0, 1.0], &[1.0, 1.0], &[f64::NAN]] {
            let error = MetricsEndpoint::builder()
                .listen("127.0.0.1:0")
                .buckets("size", bounds)
                .start()
                .unwrap_err();
            assert!(error.to_string().contains("buckets of \"size\""), "{error}");
        }

        drop(taken);
        assert_eq!(get(&start_endpoint(), "/metrics").status(), 200);
    });
}

#[test]
fn an_existing_recorder_is_an_error() {
    own_process(|| {
        PrometheusBuilder::new().install_recorder().unwrap();
        let error = MetricsEndpoint::builder().listen("127.0.0.1:0").start().unwrap_err();
        assert!(matches!(error, EndpointError::RecorderInstalled));
        let error: Box<dyn Error + Send + Sync> = error.into();
        assert!(format!("{error:?}").contains("already has a metrics recorder"));
    });
}

#[test]
fn it_serves_while_a_pool_drains_and_lingers_for_the_final_counts() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 8).build().unwrap();
        thread::scope(|scope| {
            let held = hold(&pool);
            pool.execute(|| ()).unwrap();
            let main = scope.spawn(|| pool.close().terminated && endpoint.linger(Duration::MAX));
            eventually("close begins", || pool.is_shutdown());
            Scrape::of(&endpoint)
                .expect("io", &[("state state=draining", 1), ("completed_tasks_total", 0)]);

            drop(held);
            assert!(pool.await_termination(PATIENCE));
            eventually("a scrape ends the lingering", || {
                Scrape::of(&endpoint).expect("io", &[("completed_tasks_total", 2)]);
                main.is_finished()
            });
            assert!(main.join().unwrap());
        });
    });
}

#[test]
fn only_a_later_scrape_ends_the_lingering() {
    own_process(|| {
        let endpoint =
            MetricsEndpoint::builder().listen("127.0.0.1:0").status_page(true).start().unwrap();
        Scrape::of(&endpoint);
        thread::scope(|scope| {
            let main = scope.spawn(|| endpoint.linger(Duration::from_millis(200)));
            eventually("the limit passes", || {
                assert_eq!(get(&endpoint, "/status.json").status(), 200);
                for request in [
                    "HEAD /metrics HTTP/1.1\r\nX-Prometheus-Scrape-Timeout-Seconds: 10",
                    "GET /metrics HTTP/1.1\r\nUser-Agent: kube-probe/1.33\r\nAccept: */*",
                    "GET /metrics HTTP/1.1\r\nAccept: text/html,text/plain,*/*;q=0.8",
                    "GET /health HTTP/1.1",
                ] {
                    let request = format!("{request}\r\n\r\n");
                    let response = exchange(endpoint.local_addr(), request.as_bytes());
                    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
                }
                main.is_finished()
            });
            assert!(!main.join().unwrap());

            for format in ["text/plain; version=0.0.4", "application/openmetrics-text"] {
                let main = scope.spawn(|| endpoint.linger(PATIENCE));
                let request = format!("GET /metrics HTTP/1.1\r\nAccept: {format}\r\n\r\n");
                eventually("a scraper ends it", || {
                    exchange(endpoint.local_addr(), request.as_bytes());
                    main.is_finished()
                });
                assert!(main.join().unwrap());
            }
        });
    });
}
