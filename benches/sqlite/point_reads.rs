//! Reads single rows of a SQLite file from async code, through crewpool, tokio-rusqlite and deadpool-sqlite.
//!
//! Each is tried with every number of connections and runtime threads, and shown at its best. Threads
//! that only read, with no runtime and no hand-over, show what SQLite itself allows.

use std::pin::Pin;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crewpool::ThreadPoolExecutor;
use rusqlite::Connection;
use tokio::runtime::{Builder, Runtime};

const ROWS: u32 = 10_000;
const ROUND: Duration = Duration::from_millis(40);
const ROUNDS: usize = 7;
const CONNECTIONS: [usize; 3] = [1, 2, 4];

/// Reads a row on behalf of a client.
type Read = Arc<dyn Fn(usize, u32) -> Pin<Box<dyn Future<Output = u32> + Send>> + Send + Sync>;

#[derive(Clone, Copy)]
struct Figures {
    reads_a_second: f64,
    p50: Duration,
    p99: Duration,
}

struct Entry {
    name: &'static str,
    setup: String,
    round: Box<dyn Fn() -> Figures>,
    rounds: Vec<Figures>,
}

fn tune(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "mmap_size", 1 << 28)
}

fn open(uri: &str) -> rusqlite::Result<Connection> {
    Connection::open(uri).and_then(|connection| tune(&connection).map(|()| connection))
}

fn read_row(connection: &mut Connection, id: u32) -> u32 {
    let mut query = connection.prepare_cached("SELECT value FROM rows WHERE id = ?1").unwrap();
    query.query_row([id], |row| row.get(0)).unwrap()
}

/// One client's reads until `end`: how many, and the times of one in sixteen.
async fn read_until<F: Future<Output = u32>>(
    end: Instant,
    client: usize,
    mut read: impl FnMut(u32) -> F,
) -> (usize, Vec<Duration>) {
    let (mut id, mut times) = (client as u32, Vec::new());
    loop {
        let began = Instant::now();
        for step in 0..16 {
            id = (id + 7_919) % ROWS;
            assert_eq!(read(id).await, 3 * id);
            times.extend((step == 0).then(|| began.elapsed()));
        }
        if began >= end {
            return (16 * times.len(), times);
        }
    }
}

fn figures(began: Instant, clients: Vec<(usize, Vec<Duration>)>) -> Figures {
    let reads: usize = clients.iter().map(|(reads, _)| reads).sum();
    let reads_a_second = reads as f64 / began.elapsed().as_secs_f64();
    let mut times = Vec::from_iter(clients.into_iter().flat_map(|(_, times)| times));
    times.sort();
    Figures { reads_a_second, p50: times[times.len() / 2], p99: times[times.len() * 99 / 100] }
}

fn crewpool(_: &Runtime, uri: &str, connections: usize) -> Read {
    let uri = uri.to_owned();
    let builder = ThreadPoolExecutor::builder("db").max_threads(connections);
    let db = builder.build_with_state(move || open(&uri)).unwrap();
    Arc::new(move |_, id| {
        let value = db.run(move |connection| read_row(connection, id));
        Box::pin(async { value.await.unwrap() })
    })
}

/// It has one thread and connection, so clients are spread over several.
fn tokio_rusqlite(_: &Runtime, uri: &str, connections: usize) -> Read {
    let all = (0..connections).map(|_| tokio_rusqlite::Connection::from(open(uri).unwrap()));
    let all: &'static [_] = Vec::from_iter(all).leak();
    Arc::new(move |client, id| {
        Box::pin(all[client % connections].call_unwrap(move |connection| read_row(connection, id)))
    })
}

fn deadpool(
    runtime: &Runtime,
    uri: &str,
    connections: usize,
) -> (deadpool_sqlite::Pool, Vec<deadpool_sqlite::Object>) {
    let builder = deadpool_sqlite::Config::new(uri).builder(deadpool_sqlite::Runtime::Tokio1);
    let pool = builder.unwrap().max_size(connections).build().unwrap();
    let take = async || {
        let object = pool.get().await.unwrap();
        object.interact(|connection| tune(connection)).await.unwrap().unwrap();
        object
    };
    let objects = (0..connections).map(|_| runtime.block_on(take())).collect();
    (pool, objects)
}

fn deadpool_each_time(runtime: &Runtime, uri: &str, connections: usize) -> Read {
    let pool: &'static _ = Box::leak(Box::new(deadpool(runtime, uri, connections).0));
    Arc::new(move |_, id| {
        Box::pin(async move {
            pool.get()
                .await
                .unwrap()
                .interact(move |connection| read_row(connection, id))
                .await
                .unwrap()
        })
    })
}

/// Keeping the connections spares it the test query that it runs at each `get`.
fn deadpool_kept(runtime: &Runtime, uri: &str, connections: usize) -> Read {
    let all: &'static [_] = deadpool(runtime, uri, connections).1.leak();
    Arc::new(move |client, id| {
        let value = all[client % connections].interact(move |connection| read_row(connection, id));
        Box::pin(async { value.await.unwrap() })
    })
}

fn through_runtime(runtime: &Runtime, read: &Read, clients: usize) -> Figures {
    let began = Instant::now();
    let start = |client| {
        let read = read.clone();
        runtime.spawn(read_until(began + ROUND, client, move |id| read(client, id)))
    };
    let clients = Vec::from_iter((0..clients).map(start));
    figures(began, clients.into_iter().map(|client| runtime.block_on(client).unwrap()).collect())
}

fn without_hand_over(uri: &str, threads: usize) -> Figures {
    let connections = Vec::from_iter((0..threads).map(|_| open(uri).unwrap()));
    let began = Instant::now();
    let start = |(client, mut connection)| {
        thread::spawn(move || {
            let read = |id| std::future::ready(read_row(&mut connection, id));
            Builder::new_current_thread().build().unwrap().block_on(read_until(
                began + ROUND,
                client,
                read,
            ))
        })
    };
    let threads = Vec::from_iter(connections.into_iter().enumerate().map(start));
    figures(began, threads.into_iter().map(|thread| thread.join().unwrap()).collect())
}

fn entries(uri: &str, clients: usize) -> Vec<Entry> {
    type Contestant = (&'static str, &'static str, fn(&Runtime, &str, usize) -> Read);
    const CONTESTANTS: [Contestant; 4] = [
        ("crewpool", "", crewpool),
        ("tokio-rusqlite", "", tokio_rusqlite),
        ("deadpool-sqlite", "", deadpool_each_time),
        ("deadpool-sqlite", ", kept", deadpool_kept),
    ];
    let mut entries = Vec::new();
    let mut add =
        |name, setup, round| entries.push(Entry { name, setup, round, rounds: Vec::new() });
    for connections in CONNECTIONS {
        for ((name, variant, build), threads) in
            CONTESTANTS.into_iter().flat_map(|it| [(it, 1), (it, 2)])
        {
            let mut builder = if threads == 1 {
                Builder::new_current_thread()
            } else {
                Builder::new_multi_thread()
            };
            let runtime =
                builder.worker_threads(threads).max_blocking_threads(connections).build().unwrap();
            let read = build(&runtime, uri, connections);
            let round: Box<dyn Fn() -> Figures> =
                Box::new(move || through_runtime(&runtime, &read, clients));
            add(name, format!("{connections}{variant}; {threads}"), round);
        }
        let uri = uri.to_owned();
        add(
            "SQLite alone",
            format!("{connections}; none"),
            Box::new(move || without_hand_over(&uri, connections)),
        );
    }
    entries
}

/// Every setup has two rounds to show which is each contestant's best. Those then take turns afresh.
fn race(title: &str, uri: &str, clients: usize) {
    let mut entries = entries(uri, clients);
    let take_turns = |entries: &mut [Entry], rounds| {
        entries.iter_mut().for_each(|entry| entry.rounds.clear());
        for _ in 0..rounds {
            entries.iter_mut().for_each(|entry| entry.rounds.push((entry.round)()));
        }
        for entry in entries {
            entry.rounds.sort_by(|a, b| a.reads_a_second.total_cmp(&b.reads_a_second));
        }
    };
    let median = |entry: &Entry| entry.rounds[entry.rounds.len() / 2];
    take_turns(&mut entries, 2);
    entries.sort_by(|a, b| {
        a.name.cmp(b.name).then(median(b).reads_a_second.total_cmp(&median(a).reads_a_second))
    });
    entries.dedup_by_key(|entry| entry.name);
    take_turns(&mut entries, ROUNDS);

    let ours =
        median(entries.iter().find(|entry| entry.name == "crewpool").unwrap()).reads_a_second;
    println!("\n### {title}, {clients} clients\n");
    println!(
        "| | Connections; runtime threads | Reads a second | crewpool's ratio | p50 | p99 |\n|---|---|--:|--:|--:|--:|"
    );
    for entry in &entries {
        let (Entry { name, setup, .. }, Figures { reads_a_second, p50, p99 }) =
            (entry, median(entry));
        println!(
            "| {name} | {setup} | {reads_a_second:.0} | {:.2}x | {p50:.1?} | {p99:.1?} |",
            ours / reads_a_second
        );
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("rows.db");
    Connection::open(&file)?.execute_batch(&format!(
        "PRAGMA journal_mode = WAL;
         CREATE TABLE rows (id INTEGER PRIMARY KEY, value INTEGER NOT NULL);
         WITH RECURSIVE ids (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids LIMIT {ROWS})
         INSERT INTO rows SELECT id, 3 * id FROM ids;"
    ))?;
    // An immutable file needs no locks, which are most of a read's cost.
    for (title, parameters) in [("WAL", ""), ("Immutable", "?immutable=1")] {
        for clients in [16, 256] {
            race(title, &format!("file:{}{parameters}", file.display()), clients);
        }
    }
    Ok(())
}
