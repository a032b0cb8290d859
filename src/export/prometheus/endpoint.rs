//! Starting the endpoint, and its public handle.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io, thread};

use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};
use tokio::runtime::Runtime;
use tokio::time::MissedTickBehavior;

use super::recorder::{UPKEEP_PERIOD, with_time_buckets};
use super::routes::{Page, Routes};
use super::scrapes::Scrapes;
use super::server;
use crate::telemetry::install_and_bypass;

const DEFAULT_ADDRESS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9464);

/// Serves every pool's metrics, and the application's own, at `/metrics`.
///
/// Starting it installs the process's [`metrics`] recorder, so there is one to a process. It has a
/// thread of its own and serves until the process exits, whether or not you keep this handle.
///
/// ```
/// use std::time::Duration;
/// use crewpool::{MetricsEndpoint, ThreadPoolExecutor};
///
/// let endpoint = MetricsEndpoint::builder().listen("127.0.0.1:0").start()?;
/// println!("http://{}/metrics", endpoint.local_addr());
///
/// let pool = ThreadPoolExecutor::builder("mail").build()?;
/// pool.execute(|| println!("sent"))?;
/// pool.close();
/// let was_scraped = endpoint.linger(Duration::from_millis(10)); // in production, a little over the scrape interval
/// assert!(!was_scraped);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct MetricsEndpoint {
    address: SocketAddr,
    scrapes: Arc<Scrapes>,
}

impl MetricsEndpoint {
    /// Starts the endpoint on `127.0.0.1:9464`, without the status page.
    ///
    /// # Errors
    ///
    /// As for [`EndpointBuilder::start`].
    pub fn start() -> Result<Self, EndpointError> {
        Self::builder().start()
    }

    /// Begins an endpoint with other settings.
    pub fn builder() -> EndpointBuilder {
        EndpointBuilder {
            address: DEFAULT_ADDRESS.to_string(),
            resolved: Ok(vec![DEFAULT_ADDRESS]),
            status_page: false,
            hosts: Vec::new(),
            buckets: Vec::new(),
        }
    }

    /// Where it listens. This tells the port when you asked for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Blocks until a scrape that begins after this call has been sent, or `limit` has passed, and
    /// says whether there was one.
    ///
    /// Call it after closing the pools, so that Prometheus gets their final counts. A request is a
    /// scrape if it has Prometheus's time-out header or asks for a metrics format by name, which a
    /// health probe does not.
    pub fn linger(&self, limit: Duration) -> bool {
        self.scrapes.wait_for_next(limit)
    }
}

/// The settings of a [`MetricsEndpoint`].
#[derive(Debug)]
#[must_use = "nothing is served until `start` is called"]
pub struct EndpointBuilder {
    /// As the user gave it.
    address: String,
    resolved: io::Result<Vec<SocketAddr>>,
    status_page: bool,
    hosts: Vec<String>,
    buckets: Vec<(String, Vec<f64>)>,
}

impl EndpointBuilder {
    /// Where to listen, such as `"0.0.0.0:9464"` in a container. Default: `127.0.0.1:9464`.
    ///
    /// The endpoint has no authentication and no TLS.
    pub fn listen(mut self, address: impl ToSocketAddrs + fmt::Debug) -> Self {
        self.address = format!("{address:?}");
        self.resolved = address.to_socket_addrs().map(Iterator::collect);
        self
    }

    /// Whether to serve the live status page at `/` and its data at `/status.json`. Default: no.
    ///
    /// The page shows task names and source locations to whoever can reach the port.
    pub fn status_page(mut self, enabled: bool) -> Self {
        self.status_page = enabled;
        self
    }

    /// Also serves the status page under this host name, given without a port, as a reverse proxy may need.
    ///
    /// On a loopback address the page refuses every name but `localhost`, so that no web site can read
    /// it through a visitor's browser. On any other address it takes every name.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// Sets the upper bounds, in rising order, of one of the application's own histograms.
    ///
    /// By default one whose name ends in `_seconds` has the pools' buckets, and any other is a summary.
    pub fn buckets(mut self, histogram: impl Into<String>, bounds: impl Into<Vec<f64>>) -> Self {
        self.buckets.push((histogram.into(), bounds.into()));
        self
    }

    /// Listens, installs the recorder and starts serving. It needs no async runtime, and works inside one.
    ///
    /// # Errors
    ///
    /// If the address cannot be used, the process already has a recorder, a list of buckets is invalid
    /// or the thread cannot start. Nothing stays installed or open, so you can try again.
    pub fn start(self) -> Result<MetricsEndpoint, EndpointError> {
        let exporter = self.buckets.into_iter().try_fold(PrometheusBuilder::new(), set_buckets)?;
        let recorder =
            with_time_buckets(exporter, Matcher::Suffix("_seconds".to_owned())).build_recorder();
        let (address, listener) = (self.resolved)
            .and_then(|candidates| TcpListener::bind(&*candidates))
            .and_then(|listener| Ok((listener.local_addr()?, listener)))
            .map_err(|cause| EndpointError::Listen { address: self.address, cause })?;
        let scrapes = Arc::<Scrapes>::default();
        let hosts = address.ip().to_canonical().is_loopback().then_some(self.hosts);
        let routes = Routes {
            exporter: recorder.handle(),
            page: self.status_page.then(|| Page::new(hosts)),
            scrapes: Arc::clone(&scrapes),
        };

        // The runtime is made on its own thread, because one cannot be dropped inside another.
        let (report, outcome) = mpsc::channel();
        let run = move || match prepare(listener, recorder) {
            Ok((runtime, listener)) => {
                let _ = report.send(Ok(()));
                runtime.block_on(serve(listener, routes));
            }
            Err(error) => drop(report.send(Err(error))),
        };
        thread::Builder::new()
            .name("crewpool-http".to_owned())
            .spawn(run)
            .map_err(EndpointError::Thread)?;
        outcome.recv().map_err(|gone| EndpointError::Thread(io::Error::other(gone)))??;
        Ok(MetricsEndpoint { address, scrapes })
    }
}

fn set_buckets(
    exporter: PrometheusBuilder,
    (histogram, bounds): (String, Vec<f64>),
) -> Result<PrometheusBuilder, EndpointError> {
    let rising = bounds.iter().all(|bound| bound.is_finite()) && bounds.is_sorted_by(|a, b| a < b);
    match exporter.set_buckets_for_metric(Matcher::Full(histogram.clone()), &bounds) {
        Ok(exporter) if rising => Ok(exporter),
        _ => Err(EndpointError::Buckets { histogram }),
    }
}

/// Installs the recorder last, since that cannot be undone.
fn prepare(
    listener: TcpListener,
    recorder: PrometheusRecorder,
) -> Result<(Runtime, tokio::net::TcpListener), EndpointError> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(EndpointError::Thread)?;
    listener.set_nonblocking(true).map_err(EndpointError::Thread)?;
    let listener =
        runtime.block_on(async { listener.try_into() }).map_err(EndpointError::Thread)?;
    install_and_bypass(|| metrics::set_global_recorder(recorder))
        .map_err(|_| EndpointError::RecorderInstalled)?;
    Ok((runtime, listener))
}

async fn serve(listener: tokio::net::TcpListener, routes: Routes) {
    let (exporter, routes) = (routes.exporter.clone(), Arc::new(routes));
    tokio::spawn(async move {
        let mut seconds = tokio::time::interval(UPKEEP_PERIOD);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            seconds.tick().await;
            exporter.run_upkeep();
        }
    });
    server::serve(listener, server::LIMITS, move |request| Arc::clone(&routes).answer(request))
        .await;
}

/// Why a [`MetricsEndpoint`] did not start.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// The address is taken, not this machine's, or not an address.
    #[error(
        "the metrics endpoint cannot listen on {address}: {cause}; give it another address, as host:port"
    )]
    #[non_exhaustive]
    Listen {
        /// The address as it was given.
        address: String,
        /// What the system said.
        #[source]
        cause: io::Error,
    },
    /// The process has a `metrics` recorder already.
    #[error(
        "this process already has a metrics recorder, and the pools publish to it; \
         start only one MetricsEndpoint, and none beside a recorder of your own"
    )]
    RecorderInstalled,
    /// The bounds given to [`EndpointBuilder::buckets`] are invalid.
    #[error("the buckets of {histogram:?} must be one or more finite numbers in rising order")]
    #[non_exhaustive]
    Buckets {
        /// The histogram's name.
        histogram: String,
    },
    /// The system refused the endpoint a thread or a file descriptor.
    #[error(
        "the metrics endpoint cannot start its thread: {0}; raise the process's limits on threads and open files"
    )]
    Thread(#[source] io::Error),
}

/// `main` prints a returned error with `Debug`.
impl fmt::Debug for EndpointError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
