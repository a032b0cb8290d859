//! A user's program: runs a pool, scrapes itself and shuts down.

use std::error::Error;
use std::io::{Read, Write};
use std::net::TcpStream;

use crewpool::{MetricsEndpoint, Pools};

#[crewpool::offload("mail")]
fn double(number: u32) -> u32 {
    number * 2
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let endpoint = MetricsEndpoint::builder().listen("127.0.0.1:0").start()?;
    let pools = Pools::builder().toml("[pools.mail]\ncore_threads = 2").build()?;
    let _installed = pools.install()?;
    assert_eq!(double(21)?.join()?, 42);

    let (mut stream, mut scrape) = (TcpStream::connect(endpoint.local_addr())?, String::new());
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut scrape)?;
    assert!(scrape.contains("executor_completed_tasks_total{name=\"mail\"} 1\n"), "{scrape}");

    println!("{}", pools.close());
    assert!(pools.get("mail").is_some_and(|pool| pool.is_terminated()));
    Ok(())
}
