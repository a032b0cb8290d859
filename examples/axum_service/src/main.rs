//! A notes service for many tenants, on axum and SQLite. It sheds load with 503, gives up on slow
//! requests with 504, and drains on SIGTERM.
//!
//! ```text
//! cargo run -p axum_service -- --database notes.db --admin-password secret
//! curl -i http://127.0.0.1:3000/acme/notes -d 'buy milk'
//! curl http://127.0.0.1:3000/acme/notes/1
//! curl 'http://127.0.0.1:3000/acme/notes?containing=milk'
//! curl 'http://127.0.0.1:3000/primes?below=5000000'
//! curl http://127.0.0.1:3000/metrics
//! open http://127.0.0.1:3000/admin/pools    # as admin
//! ```

mod admin;
mod failure;
mod notes;
mod primes;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use axum::error_handling::HandleErrorLayer;
use clap::Parser;
use crewpool::Pools;
use failure::Failure;
use tokio::net::TcpListener;
use tower::{BoxError, ServiceBuilder};

/// A variable such as `CREWPOOL_POOLS_DB_MAX_THREADS` overrides any of these.
const POOLS: &str = r#"
[pools.db]
max_threads = 4
queue_capacity = 16

[pools.compute]
max_threads = 2
queue_capacity = 4
"#;

/// A notes service on axum and SQLite.
#[derive(Parser)]
struct Options {
    /// Where to listen
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:3000")]
    listen: SocketAddr,

    /// The SQLite file, which is created if it is missing
    #[arg(long, value_name = "FILE", default_value = "notes.db")]
    database: PathBuf,

    /// How long a request may take, from its headers to its response
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 5000)]
    timeout: u64,

    /// Opens /admin/pools to the user `admin`
    #[arg(long, value_name = "PASSWORD")]
    admin_password: Option<String>,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let Options { listen, database, timeout, admin_password } = Options::parse();
    let stop = crewpool::shutdown_signal()?;
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();

    let connect = move || notes::connect(&database);
    let pools = Pools::builder().toml(POOLS).worker_state("db", connect).build()?;
    let db = pools.get_with_state("db").ok_or("no pool is named db")?;
    let compute = pools.get("compute").ok_or("no pool is named compute")?;
    // If the file cannot be opened, this is where the service says so.
    db.run(notes::create_tables).await??;

    // A time-out drops the request's future, which frees its permit or cancels its task.
    let time_limit = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |error| Failure(error)))
        .timeout(Duration::from_millis(timeout));
    let app = notes::routes(db)
        .merge(primes::routes(&compute))
        .layer(time_limit)
        .merge(admin::routes(admin_password));
    let listener = TcpListener::bind(listen).await?;
    println!("listening on http://{}/", listener.local_addr()?);

    // The listener stops first, so that no request in progress finds its pool closed.
    axum::serve(listener, app).with_graceful_shutdown(stop).await?;
    println!("listener stopped");
    println!("{}", pools.close_async().await);
    Ok(())
}
