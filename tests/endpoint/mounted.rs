//! The status page inside a service's own router, with no recorder.

use std::net::SocketAddr;
use std::thread;

use axum::Router;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use crewpool::StatusPage;

use crate::own_process::own_process;
use crate::support::{eventually, one_thread};

/// Every request needs `key=open` in its query.
fn serve_mounted() -> SocketAddr {
    let guard = async |request: Request, next: Next| match request.uri().query() {
        Some(query) if query.contains("key=open") => Ok(next.run(request).await),
        _ => Err(StatusCode::UNAUTHORIZED),
    };
    let page = StatusPage::new();
    let routes = Router::new().nest_service("/admin/pools", page.clone()).route_service("/p", page);
    let routes = routes.layer(from_fn(guard));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
    address
}

#[test]
fn it_answers_under_any_prefix_and_only_past_the_services_guard() {
    own_process(|| {
        let (address, _pool) = (serve_mounted(), one_thread("io", 1).build().unwrap());
        let get = |target: &str| {
            let request = ureq::get(format!("http://{address}{target}")).config().proxy(None);
            let mut response = request.http_status_as_error(false).build().call().unwrap();
            (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
        };
        for path in ["/admin/pools", "/admin/pools/", "/p"] {
            assert_eq!(get(&format!("{path}?format=json")).0, 401);
            assert!(get(&format!("{path}?key=open")).1.starts_with("<!doctype html>"));
            assert!(get(&format!("{path}?key=open&format=json")).1.contains(r#""name":"io""#));
        }
        eventually("the history fills", || {
            get("/admin/pools/status.json?key=open").1.contains("completed_per_second")
        });
        let post = ureq::post(format!("http://{address}/p?key=open")).config().proxy(None).build();
        assert!(matches!(post.send_empty(), Err(ureq::Error::StatusCode(405))));
    });
}
