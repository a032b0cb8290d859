//! The command line.

use std::num::NonZero;
use std::sync::LazyLock;

use clap::Parser;

pub static OPTIONS: LazyLock<Options> = LazyLock::new(Options::parse);

/// Compares crewpool with other thread pools.
#[derive(Parser)]
pub struct Options {
    /// The sections to run [default: all]
    pub sections: Vec<String>,
    /// Run a third of the rounds, and fewer shapes and batches
    #[arg(long)]
    pub quick: bool,
    /// Compare with only these pools, separated by commas
    #[arg(long, value_delimiter = ',')]
    pub peers: Vec<String>,
    /// Run this many rounds of each row
    #[arg(long)]
    pub rounds: Option<NonZero<usize>>,
    /// Run this section alone, as the child of a process that was given the other arguments.
    #[arg(long, hide = true)]
    pub only: Option<String>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Finds `wanted` in a table, or ends the process with the names that there are.
pub fn find<'a, T>(kind: &str, wanted: &str, table: &'a [T], name: fn(&T) -> &str) -> &'a T {
    table.iter().find(|entry| name(entry) == wanted).unwrap_or_else(|| {
        let names = Vec::from_iter(table.iter().map(name)).join(", ");
        eprintln!("There is no {kind} {wanted:?}. The {kind}s are: {names}.");
        std::process::exit(2)
    })
}
