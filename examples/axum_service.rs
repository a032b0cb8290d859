//! An axum service that offloads blocking work, sheds load with 503 and drains on SIGTERM.
//!
//! ```text
//! cargo run --example axum_service --features macros -- --admin-password secret
//! curl -i -X POST 'http://127.0.0.1:3000/jobs?millis=2000'
//! curl 'http://127.0.0.1:3000/primes?below=5000000'
//! curl http://127.0.0.1:3000/metrics
//! open http://127.0.0.1:3000/admin/pools    # as admin
//! ```

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Parser;
use crewpool::{OffloadError, Pools, StatusPage, offload};
use serde::Deserialize;
use tokio::net::TcpListener;

const POOLS: &str = r#"
[pools.jobs]
core_threads = 2
max_threads = 4
queue_capacity = 8

[pools.compute]
queue_capacity = 16
"#;

/// An axum service that offloads blocking work.
#[derive(Parser)]
struct Options {
    /// Where to listen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,

    /// Opens /admin/pools to the user `admin`
    #[arg(long, value_name = "PASSWORD")]
    admin_password: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let options = Options::parse();
    let stop = crewpool::shutdown_signal()?;
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();

    let format = [(header::CONTENT_TYPE, "text/plain; version=0.0.4")];
    let metrics = async move || (format, crewpool::render_metrics());
    let admin = Router::new()
        .nest_service("/pools", StatusPage::new())
        .layer(from_fn_with_state(options.admin_password, require_password));

    let pools = Pools::builder().toml(POOLS).build()?.install()?;
    let app = Router::new()
        .route("/jobs", post(start_job))
        .route("/primes", get(primes))
        .route("/metrics", get(metrics))
        .nest("/admin", admin)
        .with_state(Arc::new(Jobs::default()));
    let listener = TcpListener::bind(options.listen).await?;
    println!("listening on http://{}/", listener.local_addr()?);

    // The listener stops first, so that no request in progress finds its pool closed.
    axum::serve(listener, app).with_graceful_shutdown(stop).await?;
    println!("listener stopped");
    println!("{}", pools.close_async().await);
    Ok(())
}

/// Stands in for the service's own authentication.
async fn require_password(
    password: State<Option<String>>,
    request: Request,
    next: Next,
) -> Response {
    let basic = |password| format!("Basic {}", BASE64_STANDARD.encode(format!("admin:{password}")));
    match (password.0.map(basic), request.headers().get(header::AUTHORIZATION)) {
        (Some(expected), Some(given)) if expected == *given => next.run(request).await,
        _ => {
            let challenge = [(header::WWW_AUTHENTICATE, r#"Basic realm="admin""#)];
            (StatusCode::UNAUTHORIZED, challenge).into_response()
        }
    }
}

#[derive(Default)]
struct Jobs {
    last_id: AtomicU64,
}

impl Jobs {
    /// `try_submit` keeps the runtime's thread free, even if the pool is configured to block.
    #[offload("jobs", try_submit)]
    fn run(self: Arc<Self>, id: u64, effort: Duration) {
        std::thread::sleep(effort);
        println!("job {id} finished");
    }
}

#[derive(Deserialize)]
struct NewJob {
    millis: u16,
}

/// Acknowledges a job as soon as the pool has accepted it.
async fn start_job(State(jobs): State<Arc<Jobs>>, Query(job): Query<NewJob>) -> Response {
    let id = jobs.last_id.fetch_add(1, Ordering::Relaxed) + 1;
    match jobs.run(id, Duration::from_millis(job.millis.into())) {
        Ok(_detached) => (StatusCode::ACCEPTED, format!("{id}\n")).into_response(),
        Err(error) => refusal(&error),
    }
}

/// A client that hangs up drops the handle, which stops the count.
#[offload("compute", try_submit, cancel_on_drop)]
fn count_primes(below: u32) -> usize {
    let is_prime = |&n: &u32| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (2..below).take_while(|_| !crewpool::is_cancelled()).filter(is_prime).count()
}

#[derive(Deserialize)]
struct Range {
    below: u32,
}

/// Awaits the result without holding up the runtime.
async fn primes(Query(range): Query<Range>) -> Response {
    match count_primes(range.below) {
        Ok(handle) => match handle.await {
            Ok(count) => format!("{count}\n").into_response(),
            Err(error) => failure(&error),
        },
        Err(error) => refusal(&error),
    }
}

fn refusal(error: &OffloadError) -> Response {
    match error {
        OffloadError::Rejected(_) => {
            let retry = [(header::RETRY_AFTER, "1")];
            (StatusCode::SERVICE_UNAVAILABLE, retry, "busy; try again shortly\n").into_response()
        }
        _ => failure(error),
    }
}

fn failure(error: &dyn Error) -> Response {
    tracing::error!(%error, "request failed");
    StatusCode::INTERNAL_SERVER_ERROR.into_response()
}
