//! Makes pools slow in five ways, and shows what each says about itself.
//!
//! ```text
//! cargo run --example slow_pools -- [--listen ADDR] [CAUSE]...
//! ```
//!
//! While it runs, enter the name of a cause to turn it on or off.

use std::error::Error;
use std::hint::black_box;
use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use crewpool::diagnosis::Cause;
use crewpool::{MetricsEndpoint, Rejected, ThreadPoolExecutor};

/// Makes pools slow in five ways, and shows what each says about itself.
#[derive(Parser)]
struct Options {
    /// Where to serve the status page and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9464")]
    listen: SocketAddr,

    /// The causes to start with [default: all]
    #[arg(value_name = "CAUSE")]
    faults: Vec<Fault>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
#[value(rename_all = "snake_case")]
enum Fault {
    TooFewThreads,
    CpuBound,
    Contended,
    LongTasks,
    Stuck,
}

const MILLI: Duration = Duration::from_millis(1);

static LEDGER: Mutex<u64> = Mutex::new(0);
/// The faults that are turned on.
static FAULTS: Mutex<Vec<Fault>> = Mutex::new(Vec::new());

impl Fault {
    fn is_on(self) -> bool {
        FAULTS.lock().unwrap().contains(&self)
    }

    fn pool(self) -> Result<ThreadPoolExecutor, Box<dyn Error>> {
        let (name, threads) = match self {
            Self::TooFewThreads => ("webhooks", 4),
            Self::CpuBound => ("thumbnails", 2 * thread::available_parallelism()?.get()),
            Self::Contended => ("billing", 12),
            Self::LongTasks => ("search", 4),
            Self::Stuck => ("mail", 4),
        };
        let builder = ThreadPoolExecutor::builder(name).core_threads(threads).queue_capacity(100);
        Ok(builder.stuck_task_threshold(Duration::from_secs(5)).build()?)
    }

    /// Is called a hundred times a second, with a count of the calls.
    fn submit(self, pool: &ThreadPoolExecutor, call: u64) -> Result<(), Rejected> {
        let task = |name| pool.task().name(name);
        match self {
            _ if !self.is_on() => task("ping").execute(|| sleep(MILLI)),
            // A hundred calls a second of 100 ms each need ten threads.
            Self::TooFewThreads => task("deliver").execute(|| sleep(100 * MILLI)),
            Self::CpuBound => (0..20).try_for_each(|_| task("resize").execute(compute)),
            Self::Contended => task("charge").execute(|| {
                let mut total = LEDGER.lock().unwrap();
                sleep(20 * MILLI);
                *total += 1;
            }),
            // Both kinds have one name, so only the line tells them apart.
            Self::LongTasks if call.is_multiple_of(25) => {
                task("query").execute(|| sleep(1100 * MILLI))
            }
            Self::LongTasks => task("query").execute(|| sleep(2 * MILLI)),
            Self::Stuck => task("send").execute(|| _ = call_a_silent_server()),
        }
    }
}

fn compute() {
    (0..5_000_000_u64).for_each(|step| _ = black_box(step));
}

/// Reads from a server that never answers, for as long as the fault is on.
fn call_a_silent_server() -> io::Result<()> {
    let server = TcpListener::bind("127.0.0.1:0")?;
    let mut connection = TcpStream::connect(server.local_addr()?)?;
    connection.set_read_timeout(Some(Duration::from_secs(1)))?;
    while Fault::Stuck.is_on() && !crewpool::is_cancelled() {
        let _ = connection.read(&mut [0]);
    }
    Ok(())
}

fn take_commands() {
    for line in io::stdin().lines().map_while(Result::ok) {
        let Ok(fault) = Fault::from_str(line.trim(), true) else {
            println!("enter too_few_threads, cpu_bound, contended, long_tasks or stuck");
            continue;
        };
        let mut faults = FAULTS.lock().unwrap();
        let was_on = faults.extract_if(.., |other| *other == fault).count() > 0;
        faults.extend((!was_on).then_some(fault));
        println!("{} is {}", line.trim(), if was_on { "off" } else { "on" });
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let (options, all) = (Options::parse(), Fault::value_variants());
    *FAULTS.lock().unwrap() = if options.faults.is_empty() { all.into() } else { options.faults };
    let endpoint = MetricsEndpoint::builder().listen(options.listen).status_page(true).start()?;
    println!("status page: http://{}/", endpoint.local_addr());
    println!("A verdict takes about ten seconds. Enter a cause to turn it on or off.");
    thread::spawn(take_commands);

    let mut pools = Vec::new();
    for fault in all {
        pools.push((fault, fault.pool()?, Cause::Healthy));
    }
    let started = Instant::now();
    for call in 0.. {
        for (fault, pool, shown) in &mut pools {
            // A full pool refuses, which is part of the show.
            let _ = fault.submit(pool, call);
            let diagnosis = pool.diagnosis();
            if std::mem::replace(shown, diagnosis.cause) != diagnosis.cause {
                println!("\n{} is {diagnosis}", pool.name());
            }
        }
        sleep(Duration::from_millis(10 * call).saturating_sub(started.elapsed()));
    }
    Ok(())
}
