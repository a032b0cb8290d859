//! Names the file or the peer behind a descriptor.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use rustix::time::{ClockId, clock_gettime};

const MAX_PATH_BYTES: usize = 200;
/// The kernel's tables list every socket of the network namespace, which can take long. This is CPU
/// time, since on busy cores a read of any length can wait longer than that for its turn.
const MAX_TABLE_READ: Duration = Duration::from_millis(50);

static SOCKETS: Mutex<Option<Sockets>> = Mutex::new(None);

struct Sockets {
    by_inode: FxHashMap<u64, SocketAddr>,
    read_at: Instant,
    took: Duration,
}

/// A path, an address, or words such as "a pipe". Control characters are escaped.
///
/// Looking a socket up takes at most a thousandth of the time, or a hundredth if it `is_urgent`.
pub(crate) fn descriptor_name(descriptor: i32, is_urgent: bool) -> String {
    let Ok(link) = fs::read_link(format!("/proc/self/fd/{descriptor}")) else {
        return "a file or socket".into();
    };
    let link = link.to_string_lossy();
    let inode = link.strip_prefix("socket:[").and_then(|it| it.strip_suffix(']')?.parse().ok());
    match (descriptor, inode) {
        (0, _) => "standard input".into(),
        (1, _) => "standard output".into(),
        (2, _) => "standard error".into(),
        (_, Some(inode)) => peer(inode, is_urgent).map_or("a socket".into(), |it| it.to_string()),
        _ if link.starts_with("pipe:") => "a pipe".into(),
        _ => link[..link.floor_char_boundary(MAX_PATH_BYTES)].escape_debug().collect(),
    }
}

fn peer(inode: u64, is_urgent: bool) -> Option<SocketAddr> {
    let mut sockets = SOCKETS.lock();
    let is_due = |known: &Sockets| {
        !known.by_inode.contains_key(&inode)
            && known.read_at.elapsed() > known.took * if is_urgent { 100 } else { 1000 }
    };
    if sockets.as_ref().is_none_or(is_due) {
        *sockets = Some(read_tables(inode));
    }
    sockets.as_ref()?.by_inode.get(&inode).copied()
}

/// Stops after the table that has `wanted`.
fn read_tables(wanted: u64) -> Sockets {
    let (read_at, mut by_inode) = (Instant::now(), FxHashMap::default());
    let started = thread_cpu_time();
    let spent = || thread_cpu_time().saturating_sub(started);
    for table in ["tcp", "udp", "tcp6", "udp6"] {
        let Ok(file) = File::open(format!("/proc/self/net/{table}")) else { continue };
        let lines = BufReader::new(file).lines().map_while(Result::ok);
        let in_time = lines.take_while(|_| spent() < MAX_TABLE_READ);
        by_inode.extend(in_time.filter_map(|line| parse_row(&line)));
        if by_inode.contains_key(&wanted) {
            break;
        }
    }
    Sockets { by_inode, read_at, took: spent().min(MAX_TABLE_READ) }
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// A socket's inode, and its peer or else its own address.
fn parse_row(row: &str) -> Option<(u64, SocketAddr)> {
    let mut fields = row.split_ascii_whitespace();
    let (own, peer) = (parse_address(fields.nth(1)?)?, parse_address(fields.next()?)?);
    Some((fields.nth(6)?.parse().ok()?, if peer.port() == 0 { own } else { peer }))
}

/// The address is printed as 32-bit words in the machine's byte order.
fn parse_address(text: &str) -> Option<SocketAddr> {
    let (words, port) = text.split_once(':')?;
    let word = |at: usize| {
        Some(u32::from_str_radix(words.get(8 * at..8 * at + 8)?, 16).ok()?.to_ne_bytes())
    };
    let ip = match words.len() {
        8 => IpAddr::from(word(0)?),
        _ => <[u8; 16]>::try_from([word(0)?, word(1)?, word(2)?, word(3)?].as_flattened())
            .ok()?
            .into(),
    };
    Some(SocketAddr::new(ip.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn a_row_gives_the_peer_or_else_the_listening_address() {
        let rest = "01 00000000:00000000 00:00000000 00000000  1000  0 4711 1 0000000000000000";
        for (addresses, expected) in [
            ("0100007F:9C40 070200C0:0019", "192.0.2.7:25"),
            ("0100007F:1F90 00000000:0000", "127.0.0.1:8080"),
            ("0100007F:9C40 B80D0120000000000000000001000000:01BB", "[2001:db8::1]:443"),
            ("0100007F:9C40 0000000000000000FFFF0000070200C0:0019", "192.0.2.7:25"),
        ] {
            let row = format!("  12: {addresses} {rest}");
            assert_eq!(parse_row(&row), Some((4711, expected.parse().unwrap())));
        }
        assert_eq!(parse_row("  sl  local_address rem_address   st tx_queue rx_queue"), None);
    }
}
