use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::service::Service;

#[test]
fn every_acknowledged_job_is_finished_through_overload_and_sigterm() {
    let mut service = Service::start("axum_service", &[]);
    let client = service.client();
    assert_eq!(client.get("primes?below=100").unwrap().body(), "25\n");

    let mut acknowledged = BTreeSet::new();
    let mut post_job = || {
        let response = client.post("jobs?millis=400").ok()?;
        match response.status().as_u16() {
            202 => assert!(acknowledged.insert(response.body().trim().to_owned())),
            503 => assert_eq!(response.headers()["retry-after"], "1"),
            other => panic!("status {other}"),
        }
        Some(response.status())
    };
    service.wait_for("503", |_| post_job().filter(|status| *status == 503));
    assert_eq!(client.metric("executor_rejected_tasks_total", "jobs"), 1.0);
    assert!(client.metric("executor_accepted_tasks_total", "jobs") >= 12.0);

    // Requests go on arriving across the signal, until the listener has gone.
    service.signal(Signal::TERM);
    service.wait_for("refused connection", |_| post_job().is_none().then_some(()));
    assert_eq!(service.exit_status().code(), Some(0), "{}", service.output());

    let output = service.output();
    let finished =
        output.lines().filter_map(|line| line.strip_prefix("job ")?.strip_suffix(" finished"));
    assert_eq!(finished.map(str::to_owned).collect::<BTreeSet<_>>(), acknowledged);
    let (serving, closing) = output.split_once("listener stopped").unwrap();
    assert!(!serving.contains("shut") && closing.contains("all pools closed"), "{output}");
}

#[test]
fn the_status_page_is_behind_the_password() {
    let mut service = Service::start("axum_service", &["--admin-password", "secret"]);
    let page = "admin/pools?format=json";
    assert_eq!(service.client().get(page).unwrap().status(), 401);
    assert_eq!(service.client().logged_in("admin:guess").get(page).unwrap().status(), 401);
    let shown = service.client().logged_in("admin:secret").get(page).unwrap();
    assert!(shown.body().contains(r#""name":"jobs""#), "{shown:?}");
}
