use std::fs;
use std::time::Instant;

use rustix::process::Signal;

use crate::service::Service;

/// Stops the service, and checks that every mail that was requested was sent.
fn assert_drains_on(signal: Signal, mut service: Service) {
    service.signal(signal);
    assert_eq!(service.exit_status().code(), Some(0), "{}", service.output());
    let output = service.output();
    assert!(output.contains("all pools closed"), "{output}");

    let tally = output.lines().find(|line| line.starts_with("mails requested")).unwrap();
    let counts: Vec<u64> = tally.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    let [requested, sent, refused, _] = counts[..] else { panic!("{tally}") };
    assert!(requested > 0 && sent == requested && refused == 0, "{tally}");
}

#[test]
fn the_built_in_pools_are_served_and_drain_on_ctrl_c() {
    let mut service = Service::start(&crate::build("mail_service"), &["--linger=0"]);
    let client = service.client();
    assert_eq!(client.metric("executor_pool_core_threads", "mail"), 10.0);
    assert_eq!(client.metric("executor_pool_max_threads", "mail"), 200.0);
    assert_eq!(client.metric("executor_pool_max_threads", "receipts"), 4.0);
    assert!(client.get("").unwrap().body().contains("<html"));
    service.wait_for("status line", |service| service.output().contains("| mail:").then_some(()));
    assert_drains_on(Signal::INT, service);
}

#[test]
fn editing_the_file_under_load_changes_the_gauges_and_sigterm_loses_no_mail() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pools.yaml");
    let save = |threads: u32| {
        let text = format!("pools: {{ mail: {{ max-threads: {threads}, queue-capacity: 500 }} }}");
        fs::write(&path, text).unwrap();
    };
    save(1);
    let mut service = Service::start(
        &crate::build("mail_service"),
        &["--linger=0", "--config", path.to_str().unwrap()],
    );
    let client = service.client();
    let mail = |metric| client.metric(metric, "mail");
    service.wait_for("backlog", |_| (mail("executor_queued_tasks") > 2.0).then_some(()));

    for threads in [30, 4] {
        save(threads);
        let saved = Instant::now();
        let max = f64::from(threads);
        service.wait_for("new max", |_| (mail("executor_pool_max_threads") == max).then_some(()));
        println!("the gauge followed the edit after {:?}", saved.elapsed());
        service.wait_for("growth", |_| (mail("executor_pool_size_threads") > 1.0).then_some(()));
    }
    service.wait_for("work in hand", |_| (mail("executor_active_threads") > 0.0).then_some(()));
    assert_drains_on(Signal::TERM, service);
}

#[test]
fn a_bad_file_stops_the_service_with_its_reason() {
    let mut service = Service::start(&crate::build("mail_service"), &["--config", "absent.toml"]);
    assert_eq!(service.exit_status().code(), Some(1));
    assert!(
        service.output().contains("error: absent.toml: cannot be read"),
        "{}",
        service.output()
    );
}
