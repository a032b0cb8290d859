//! Sends simulated mail through a pool while the load rises and falls.
//!
//! ```text
//! cargo run --release -p mail_service -- [--listen ADDR] [--config FILE]
//! ```

mod post_office;

use std::error::Error;
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use clap::Parser;
use crewpool::{MetricsEndpoint, Pools};
use post_office::PostOffice;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::prelude::*;

/// Sends simulated mail through a pool while the load rises and falls.
#[derive(Parser)]
struct Options {
    /// Where to serve the status page and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464")]
    listen: SocketAddr,

    /// A TOML or YAML file of pools, reloaded when it changes [default: the built-in pools.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// How long to wait for one last scrape before exiting
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    linger: u64,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<(), Box<dyn Error + Send + Sync>> {
    let stop = crewpool::shutdown_signal()?;

    let filter =
        EnvFilter::builder().with_default_directive(LevelFilter::INFO.into()).from_env()?;
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let log = log.with_ansi(io::stderr().is_terminal()).with_filter(filter);
    let subscriber = tracing_subscriber::registry().with(log);
    #[cfg(feature = "opentelemetry")]
    let export = match std::env::var_os("OTEL_EXPORTER_OTLP_ENDPOINT") {
        Some(url) if !url.is_empty() => Some(crewpool::OtlpExport::from_env("mail_service")?),
        _ => None,
    };
    #[cfg(feature = "opentelemetry")]
    let subscriber = subscriber
        .with(export.as_ref().map(|export| export.layer().with_filter(LevelFilter::INFO)));
    subscriber.init();

    let endpoint = MetricsEndpoint::builder().listen(options.listen).status_page(true).start()?;
    let pools = match &options.config {
        Some(path) => {
            let pools = Pools::from_file(path)?;
            pools.watch()?;
            pools
        }
        None => Pools::builder().toml(include_str!("pools.toml")).build()?,
    };
    let mail = pools.get("mail").ok_or("the configuration must declare a pool named \"mail\"")?;
    let office = Arc::new(PostOffice::new(mail, pools.get("receipts")));

    println!("status page: http://{}/", endpoint.local_addr());
    println!("metrics:     http://{}/metrics", endpoint.local_addr());
    thread::scope(|scope| {
        scope.spawn(|| office.take_requests());
        scope.spawn(|| {
            while office.is_open_after(Duration::from_secs(1)) {
                println!("{}", status_line(&pools, &office));
            }
        });
        stop.wait();
        println!("stopping: no new mail is taken, and the pools drain");
        office.stop_taking_requests();
    });

    println!("{}", pools.close());
    println!("{}", office.tally());
    #[cfg(feature = "opentelemetry")]
    if let Some(Err(error)) = export.map(crewpool::OtlpExport::shutdown) {
        eprintln!("the last traces were not exported: {error}");
    }
    endpoint.linger(Duration::from_secs(options.linger));
    Ok(())
}

fn status_line(pools: &Pools, office: &PostOffice) -> String {
    let mut line = format!("load {:4.0}/s", office.requests_per_second());
    for pool in pools.all() {
        let stats = pool.stats();
        line += &format!(
            " | {}: {:3}/{:<3} busy, {:2} queued, {} done, {} rejected",
            pool.name(),
            stats.active,
            stats.threads,
            stats.queued,
            stats.completed,
            stats.rejected.total(),
        );
    }
    line
}
