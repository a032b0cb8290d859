//! Runs the service as its users do, and drives it over loopback.

#![cfg(unix)]

#[path = "../../../tests/examples/service.rs"]
mod service;
#[path = "../../../tests/support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rustix::process::Signal;
use service::{Client, Service};
use support::PATIENCE;
use tempfile::TempDir;

fn start_on(database: &Path, arguments: &[&str]) -> Service {
    let arguments = [&["--database", database.to_str().unwrap()], arguments].concat();
    Service::start(Path::new(env!("CARGO_BIN_EXE_axum_service")), &arguments)
}

/// A service on a new database. No request times out, unless the arguments say so.
fn start(arguments: &[&str]) -> (Service, Client, PathBuf, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let database = folder.path().join("notes.db");
    let patient = if arguments.contains(&"--timeout") { &[][..] } else { &["--timeout", "120000"] };
    let mut service = start_on(&database, &[arguments, patient].concat());
    let client = service.client();
    (service, client, database, folder)
}

fn count_notes(database: &Path) -> i64 {
    let connection = Connection::open(database).unwrap();
    connection.query_row("SELECT count(*) FROM notes", (), |row| row.get(0)).unwrap()
}

/// Sends a request's head, and leaves the rest to the test.
fn begin(client: &Client, request: &str, body_bytes: usize) -> TcpStream {
    let mut stream = TcpStream::connect(client.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let head = format!(
        "{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {body_bytes}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

fn response(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

/// Begins one request after another until the pool refuses one. Returns those that it took.
fn flood(
    service: &mut Service,
    pool: &str,
    taken: &str,
    begin: impl Fn() -> TcpStream,
) -> Vec<TcpStream> {
    let (client, mut open) = (service.client(), Vec::new());
    loop {
        let request = begin();
        let is_refused = service.wait_for("decision", |_| {
            let is_refused = client.metric("executor_rejected_tasks_total", pool) > 0.0;
            (is_refused || client.metric(taken, pool) > open.len() as f64).then_some(is_refused)
        });
        if is_refused {
            let refusal = response(request);
            assert!(
                refusal.starts_with("HTTP/1.1 503") && refusal.contains("retry-after: 1"),
                "{refusal}"
            );
            return open;
        }
        open.push(request);
        assert!(open.len() < 100, "nothing is refused");
    }
}

#[test]
fn a_tenant_adds_reads_and_searches_its_own_notes_only() {
    let (_service, client, _, _folder) = start(&[]);
    let notes =
        [("acme", "buy milk"), ("initech", "milk'); DROP TABLE notes; --"), ("acme", "call back")];
    for (id, (tenant, text)) in (1..).zip(notes) {
        let added = client.post(&format!("{tenant}/notes"), text.as_bytes()).unwrap();
        assert_eq!((added.status().as_u16(), added.body()), (201, &id.to_string()));
        assert_eq!(client.get(&format!("{tenant}/notes/{id}")).unwrap().body(), text);
    }
    assert_eq!(client.get("acme/notes/2").unwrap().status(), 404);
    assert_eq!(client.get("acme/notes").unwrap().body(), "[1,3]");
    assert_eq!(client.get("acme/notes?containing=milk").unwrap().body(), "[1]");
    assert_eq!(client.post("acme/notes", b"\xff").unwrap().status(), 400);
    assert_eq!(client.metric("executor_held_permits", "db"), 0.0);
}

#[test]
fn a_flooding_tenant_is_refused_before_its_body_and_sigterm_loses_no_note() {
    let (mut service, client, database, _folder) = start(&[]);
    let uploads = flood(&mut service, "db", "executor_held_permits", || {
        begin(&client, "POST /flood/notes", 4)
    });
    assert!(uploads.len() >= 16, "{} were let in", uploads.len());
    assert_eq!(client.post("quiet/notes", b"hello").unwrap().status(), 201);

    service.signal(Signal::TERM);
    service.wait_for("refused connection", |_| TcpStream::connect(client.address()).err());
    let notes = 1 + uploads.len() as i64;
    uploads.iter().for_each(|mut upload| upload.write_all(b"late").unwrap());
    for answer in uploads.into_iter().map(response) {
        assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    }
    assert_eq!(service.exit_status().code(), Some(0), "{}", service.output());
    let output = service.output();
    let (serving, closing) = output.split_once("listener stopped").unwrap();
    assert!(!serving.contains("shut") && closing.contains("all pools closed"), "{output}");
    assert_eq!(count_notes(&database), notes);
}

#[test]
fn a_time_out_stops_a_write_that_waits_for_a_lock_and_frees_a_silent_clients_place() {
    let (mut service, client, database, _folder) = start(&["--timeout", "300"]);
    let lock = Connection::open(&database).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(client.post("acme/notes", b"never written").unwrap().status(), 504);
    assert!(response(begin(&client, "POST /acme/notes", 4)).starts_with("HTTP/1.1 504"));
    let is_zero = |metric| client.metric(metric, "db") == 0.0;
    let gauges = ["executor_active_threads", "executor_held_permits"];
    service.wait_for("idle pool", |_| gauges.into_iter().all(is_zero).then_some(()));
    drop(lock);
    assert_eq!(count_notes(&database), 0);
}

#[test]
fn the_tower_service_sheds_load_and_stops_work_for_clients_that_hang_up() {
    let (mut service, client, _, _folder) = start(&[]);
    let endless = || begin(&client, "GET /primes?below=4000000000", 0);
    let requests = flood(&mut service, "compute", "executor_accepted_tasks_total", endless);
    assert_eq!(requests.len(), 2 + 4);
    drop(requests);
    service.wait_for("idle pool", |_| {
        (client.metric("executor_active_threads", "compute") == 0.0).then_some(())
    });
    assert_eq!(client.get("primes?below=100").unwrap().body(), "25\n");
    assert_eq!(client.get("primes?below=many").unwrap().status(), 400);
}

#[test]
fn a_database_that_cannot_be_opened_ends_the_start_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let mut service = start_on(&folder.path().join("missing/notes.db"), &[]);
    assert_eq!(service.exit_status().code(), Some(1));
    assert!(service.output().contains("unable to open database file"), "{}", service.output());
}

#[test]
fn the_status_page_is_behind_the_password() {
    let (mut service, client, _, _folder) = start(&["--admin-password", "secret"]);
    let page = "admin/pools?format=json";
    assert_eq!(client.get(page).unwrap().status(), 401);
    assert_eq!(service.client().logged_in("admin:guess").get(page).unwrap().status(), 401);
    let shown = client.logged_in("admin:secret").get(page).unwrap();
    assert!(shown.body().contains(r#""name":"db""#), "{shown:?}");
}
