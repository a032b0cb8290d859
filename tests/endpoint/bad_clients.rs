//! Clients that misbehave keep no scrape out and leave nothing behind.
//!
//! The time limits and the limit on unread responses are tested beside the server, with smaller values.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};

use crate::heap::live_bytes;
use crate::own_process::own_process;
use crate::scrape::{Scrape, start_endpoint};
use crate::support::{PATIENCE, eventually, one_thread};

/// The server may close the connection before it has read everything, so errors are expected.
fn send(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let _ = stream.write_all(bytes);
    stream
}

pub fn exchange(address: SocketAddr, request: &[u8]) -> String {
    let mut stream = send(address, request);
    let _ = stream.shutdown(Shutdown::Write);
    let mut response = Vec::new();
    let _ = stream.read_to_end(&mut response);
    String::from_utf8(response).unwrap()
}

#[test]
fn a_bad_request_is_refused_with_its_status() {
    own_process(|| {
        let endpoint = start_endpoint();
        let with_header =
            |bytes| format!("GET /metrics HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(bytes));
        for (request, status) in [
            ("\u{16}\u{3}\u{1}\0\u{fe}", "400"),
            ("GET\r\n\r\n", "400"),
            ("GET /metrics HTTP/1.1\r\nno colon\r\n\r\n", "400"),
            ("GET /metrics HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "400"),
            ("GET /../Cargo.toml HTTP/1.1\r\n\r\n", "404"),
            ("DELETE /metrics HTTP/1.1\r\n\r\n", "405"),
            ("POST /metrics HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\nabc", "405"),
            (&with_header(16_000), "200"),
            (&with_header(17_000), "431"),
            (&with_header(4 << 20), "431"),
            (&format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(100_000)), "431"),
            (&format!("GET /metrics HTTP/1.1\r\n{}\r\n", "a: b\r\n".repeat(101)), "431"),
        ] {
            let response = exchange(endpoint.local_addr(), request.as_bytes());
            assert_eq!(
                response.split(' ').nth(1),
                Some(status),
                "{request:.60?} gave {response:?}"
            );
        }
        let pipelined =
            exchange(endpoint.local_addr(), "GET /metrics HTTP/1.1\r\n\r\n".repeat(100).as_bytes());
        assert_eq!(pipelined.matches("HTTP/1.1 200").count(), 1);
    });
}

#[test]
fn hundreds_of_idle_and_stalled_connections_keep_no_scrape_out() {
    own_process(|| {
        let endpoint = start_endpoint();
        let pool = one_thread("io", 1).build().unwrap();
        Scrape::of(&endpoint);
        let before = live_bytes();

        let half_a_request = format!("GET /metrics HTTP/1.1\r\nCookie: {}", "a".repeat(15_000));
        let mut idle = Vec::new();
        for round in 1..=6 {
            idle.extend((0..50).map(|_| send(endpoint.local_addr(), b"")));
            idle.extend((0..50).map(|_| send(endpoint.local_addr(), half_a_request.as_bytes())));
            pool.submit(|| ()).unwrap().join().unwrap();
            Scrape::of(&endpoint).expect("io", &[("completed_tasks_total", round)]);
            assert!(live_bytes() - before < 6 << 20, "{} bytes held", live_bytes() - before);
        }

        let is_open = |mut stream: &TcpStream| {
            stream.set_nonblocking(true).unwrap();
            stream.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
        };
        assert!(idle.iter().filter(|stream| is_open(stream)).count() <= 128);
        drop(idle);
        eventually("their memory is freed", || live_bytes() - before < 300 << 10);
    });
}
