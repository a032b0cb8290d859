//! Prints the SHA-256 of every file under a directory, in order. It stops at the first error or Ctrl-C.
//!
//! ```text
//! cargo run --release --example hash_tree -- DIRECTORY
//! ```

use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use crewpool::{ShutdownSignal, ThreadPoolExecutor};
use indicatif::ProgressBar;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

type Failure = Box<dyn Error + Send + Sync>;

/// Prints the SHA-256 of every file under a directory, following links.
#[derive(Parser)]
struct Options {
    directory: PathBuf,
}

fn main() -> ExitCode {
    match run(&Options::parse().directory) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let cause = error.source().map(|cause| format!(": {cause}"));
            eprintln!("error: {error}{}", cause.unwrap_or_default());
            ExitCode::FAILURE
        }
    }
}

fn run(directory: &Path) -> Result<(), Failure> {
    // `map` could draw from the walk itself, but the bar needs the total.
    let walk = WalkDir::new(directory).follow_links(true).sort_by_file_name().into_iter();
    let is_wanted = |entry: &DirEntry| entry.file_type().is_file();
    let files = Vec::from_iter(walk.filter(|entry| entry.as_ref().map_or(true, is_wanted)));
    let bar = ProgressBar::new(files.len() as u64);

    let stop = crewpool::shutdown_signal()?;
    let pool = ThreadPoolExecutor::builder("hash").build()?;
    let lines = pool.map(files, move |entry| -> Result<String, Failure> {
        let path = entry?.into_path();
        let digest = hash(&path, &stop).map_err(|error| format!("{}: {error}", path.display()))?;
        Ok(format!("{digest}  {}", path.display()))
    });
    for line in bar.wrap_iter(lines) {
        // Returning drops the batch, which cancels the other files. The first `?` is for a panic.
        let line = line??;
        bar.suspend(|| writeln!(io::stdout(), "{line}"))?;
    }
    Ok(())
}

fn hash(path: &Path, stop: &ShutdownSignal) -> Result<String, Failure> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Sha256::new();
    // A thread cannot be interrupted, so a large file checks between blocks.
    while !stop.is_received() && !crewpool::is_cancelled() {
        let block = file.fill_buf()?;
        if block.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(block);
        let length = block.len();
        file.consume(length);
    }
    Err("interrupted".into())
}
