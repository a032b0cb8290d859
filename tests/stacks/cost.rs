//! What each metrics stack costs while a pool dispatches empty tasks at full speed. Needs Linux.
//!
//! `cargo bench -p crewpool-stacks --bench cost -- [STACK..]` runs each stack twice: scraped every
//! second, and never. It fails if one takes 2% of a core, or if its memory grows.

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crewpool::ThreadPoolExecutor;
use crewpool_stacks::Stack;

const MIN_TASKS: u64 = 100_000_000;
/// Long enough for a slow leak to show.
const MIN_TIME: Duration = Duration::from_secs(5);
/// Long enough for the first scrapes and upkeeps to have taken their memory.
const WARM_UP: Duration = Duration::from_secs(3);
const MAX_CORE_SHARE: f64 = 0.02;
const MAX_GROWTH_KIB: f64 = 256.0;
const CHILD: &str = "CREWPOOL_COST_STACK";

fn main() -> ExitCode {
    if let Ok(name) = env::var(CHILD) {
        dispatch(Stack::named(&name).unwrap());
        return ExitCode::SUCCESS;
    }
    let names = env::args().skip(1).filter(|argument| argument != "--bench");
    let mut stacks = Vec::from_iter(names.map(|name| {
        Stack::named(&name).unwrap_or_else(|| panic!("{name} is not one of {:?}", Stack::ALL))
    }));
    if stacks.is_empty() {
        // The manual does not recommend an exporter without buckets or upkeep.
        stacks.extend(Stack::ALL.into_iter().filter(|stack| *stack != Stack::Summaries));
    }
    println!("| Stack | Scraped | Million tasks a second | Share of a core | Growth |");
    let mut all_hold = true;
    for (stack, is_scraped) in stacks.into_iter().flat_map(|stack| [(stack, true), (stack, false)])
    {
        let [rate, share, growth] = measure(stack, is_scraped);
        let (millions, percent) = (rate / 1e6, share * 100.0);
        println!("| {stack:?} | {is_scraped} | {millions:.1} | {percent:.2}% | {growth} KiB |");
        all_hold &= share < MAX_CORE_SHARE && growth < MAX_GROWTH_KIB;
    }
    ExitCode::from(u8::from(!all_hold))
}

/// The scraper is this process, so that its work is not counted.
fn measure(stack: Stack, is_scraped: bool) -> [f64; 3] {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut child =
        command.env(CHILD, format!("{stack:?}")).stdout(Stdio::piped()).spawn().unwrap();
    let (output, (sender, lines)) = (child.stdout.take().unwrap(), mpsc::channel());
    thread::spawn(move || {
        BufReader::new(output).lines().try_for_each(|it| sender.send(it.unwrap()))
    });
    let url = format!("http://{}/metrics", lines.recv().unwrap());
    let figures = loop {
        match lines.recv_timeout(Duration::from_secs(1)) {
            Err(RecvTimeoutError::Timeout) if is_scraped => {
                let mut response = ureq::get(&url).config().proxy(None).build().call().unwrap();
                assert!(response.body_mut().read_to_string().unwrap().contains("executor_"));
            }
            Err(RecvTimeoutError::Timeout) => {}
            line => break line.expect("the figures"),
        }
    };
    child.kill().and_then(|()| child.wait()).unwrap();
    serde_json::from_str(&figures).unwrap()
}

fn dispatch(stack: Stack) {
    println!("{}", stack.serve());
    let pool = ThreadPoolExecutor::fixed("measured", 2, 4096).unwrap();
    let run = |min_tasks, min_time| {
        let (began, mut tasks) = (Instant::now(), 0);
        while tasks < min_tasks || began.elapsed() < min_time {
            (0..100_000).for_each(|_| pool.execute(|| ()).unwrap());
            tasks += 100_000;
        }
        tasks
    };
    run(0, WARM_UP);
    let (began, cpu, memory) = (Instant::now(), background_seconds(), resident_kib());
    let tasks = run(MIN_TASKS, MIN_TIME);
    let seconds = began.elapsed().as_secs_f64();
    let share = (background_seconds() - cpu) / seconds;
    println!("{:?}", [tasks as f64 / seconds, share, resident_kib() - memory]);
    // A scrape may be under way.
    thread::sleep(Duration::from_secs(10));
}

/// The CPU time of every thread but the submitter and the workers.
fn background_seconds() -> f64 {
    let threads = fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let others = threads.filter(|thread| {
        !thread.ends_with(std::process::id().to_string())
            && !fs::read_to_string(thread.join("comm")).unwrap().starts_with("measured")
    });
    others
        .map(|thread| first_number(&fs::read_to_string(thread.join("schedstat")).unwrap()))
        .sum::<f64>()
        / 1e9
}

/// Leaves out the program's own code, which is paged in as it first runs.
fn resident_kib() -> f64 {
    first_number(fs::read_to_string("/proc/self/status").unwrap().split_once("RssAnon:").unwrap().1)
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
