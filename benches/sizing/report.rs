//! Prints the figures, and checks them against the targets.

use crate::load::{LOOK_EVERY, Outcome};
use crate::phases::Phase;

/// In every phase, of the best fixed size's goodput.
const TARGET_SHARE: f64 = 0.9;
/// For the worst phase, as a multiple of every other pool's worst.
const TARGET_LEAD: f64 = 4.0;

type Row<'a> = (&'a str, Vec<Outcome>);

/// Returns whether the targets hold, as far as these phases and pools can show.
pub fn print(phases: &[&Phase], rows: &[Row<'_>], shows_limits: bool) -> bool {
    let is_fixed = |(name, _): &&Row<'_>| name.parse::<usize>().is_ok();
    let best = |phase: usize| {
        rows.iter().filter(is_fixed).map(|(_, row)| row[phase].goodput).reduce(f64::max)
    };
    let worst = |row: &[Outcome]| {
        let shares =
            row.iter().enumerate().filter_map(|(phase, it)| Some(it.goodput / best(phase)?));
        shares.reduce(f64::min)
    };

    let names = Vec::from_iter(phases.iter().map(|phase| phase.name)).join(" | ");
    println!("\n### Tasks finished in time per second (p99 from when they were due, in ms)\n");
    println!(
        "| Pool | {names} | Worst, of the best fixed size |\n|---|{}--:|",
        "--:|".repeat(phases.len())
    );
    for (name, row) in rows {
        let cells = Vec::from_iter(row.iter().map(|it| match it.p99 {
            Some(p99) => format!("{:.0} ({})", it.goodput, p99.as_millis()),
            None => "0".to_owned(),
        }));
        let worst = worst(row).map_or(String::new(), |share| format!("{:.0}%", 100.0 * share));
        println!("| {name} | {} | {worst} |", cells.join(" | "));
    }

    let (auto, others): (Vec<_>, Vec<_>) =
        rows.iter().partition(|(name, _)| name.starts_with("auto"));
    let mut is_met = true;
    for (name, row) in auto {
        print_limits(name, phases, row, shows_limits);
        let Some(own) = worst(row) else { continue };
        let rival = others.iter().filter_map(|(_, row)| worst(row)).fold(0.0, f64::max);
        // With fewer phases, one fixed size may suit them all.
        let must_lead = phases.len() >= crate::phases::MAIN.len();
        if own < TARGET_SHARE || (must_lead && own < TARGET_LEAD * rival) {
            println!(
                "\nMISSED: {name} keeps {own:.2} in its worst phase, and the best other pool {rival:.2}"
            );
            is_met = false;
        }
    }
    is_met
}

fn print_limits(name: &str, phases: &[&Phase], row: &[Outcome], shows_all: bool) {
    println!("\n### The limit of {name}, once settled\n");
    println!(
        "| Phase | Least | Mean | Most | Most threads | Last reason |\n|---|--:|--:|--:|--:|---|"
    );
    for (phase, outcome) in phases.iter().zip(row) {
        let stats = &outcome.stats[outcome.settling_looks..];
        let limits = stats.iter().map(|stats| stats.limit);
        println!(
            "| {} | {} | {:.1} | {} | {} | {} |",
            phase.name,
            limits.clone().min().unwrap(),
            limits.clone().sum::<usize>() as f64 / stats.len() as f64,
            limits.max().unwrap(),
            stats.iter().map(|stats| stats.threads).max().unwrap(),
            stats.last().unwrap().limit_reason,
        );
    }
    for (phase, outcome) in phases.iter().zip(row).filter(|_| shows_all) {
        let spells = outcome.stats.chunk_by(|a, b| a.limit == b.limit);
        let spells =
            spells.map(|it| format!("{} for {:?}", it[0].limit, LOOK_EVERY * it.len() as u32));
        println!("\n{}: {}", phase.name, Vec::from_iter(spells).join(", "));
    }
}
