//! Whether the diagnosis is right about real threads, and what it costs. Needs Linux.
//!
//! `cargo bench -p crewpool-benches --bench diagnosis` runs every section, which takes a quarter of an
//! hour; name some after `--` to run only those. Sizes and rates are random. `SEED` repeats a run.

mod causes;
mod cost;
#[path = "../scale/sections.rs"]
mod sections;
mod split;
mod work;

fn main() -> std::process::ExitCode {
    let seed = std::env::var("SEED").map_or(fastrand::u64(..10_000), |it| it.parse().unwrap());
    println!("SEED={seed}");
    fastrand::seed(seed);
    sections::run(&[
        ("cost", &cost::cost),
        ("causes", &causes::causes),
        ("neighbour", &causes::neighbour),
        ("split", &split::split),
        ("healthy", &causes::healthy),
    ])
}
