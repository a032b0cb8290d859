//! Runs contestants in turn, and prints one row of medians.

use std::cell::Cell;
use std::num::NonZero;

use crate::cores::cache_line_round_trip;
use crate::load::wait_for_quiet;
use crate::options::OPTIONS;

pub const ROUNDS: usize = 9;

thread_local! {
    /// The least and greatest distance between the cores during the latest `take_turns`.
    static CORE_DISTANCE: Cell<Option<(f64, f64)>> = const { Cell::new(None) };
}

/// A name, and one round of work. Lower figures are better.
pub type Contestant<'a, Figure = f64> = (&'static str, Box<dyn FnMut() -> Figure + 'a>);

pub fn contestant<'a, Figure>(
    name: &'static str,
    round: impl FnMut() -> Figure + 'a,
) -> Contestant<'a, Figure> {
    (name, Box::new(round))
}

pub fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// After a round of warm-up, the contestants take turns, so that noise falls on all alike.
pub fn take_turns<Figure>(
    rounds: usize,
    mut contestants: Vec<Contestant<'_, Figure>>,
) -> Vec<(&'static str, Vec<Figure>)> {
    let rounds = if OPTIONS.quick { rounds.div_ceil(3) } else { rounds };
    let rounds = OPTIONS.rounds.map_or(rounds, NonZero::get);
    let mut results: Vec<_> = contestants.iter().map(|(name, _)| (*name, Vec::new())).collect();
    let mut distances = Vec::new();
    for turn in 0..=rounds {
        for ((_, round), (_, figures)) in contestants.iter_mut().zip(&mut results) {
            wait_for_quiet();
            figures.extend(Some(round()).filter(|_| turn > 0));
        }
        wait_for_quiet();
        distances.extend(cache_line_round_trip());
    }
    distances.sort_by(f64::total_cmp);
    CORE_DISTANCE.set(distances.first().copied().zip(distances.last().copied()));
    results
}

pub fn medians(rounds: usize, contestants: Vec<Contestant<'_>>) -> Vec<(&'static str, f64)> {
    let results = take_turns(rounds, contestants).into_iter();
    results.map(|(name, mut figures)| (name, percentile(&mut figures, 0.5))).collect()
}

pub fn heading(title: &str, unit: &str) {
    println!(
        "\n### {title} ({unit})\n\n| Shape | crewpool | Best other | Ratio | Core to core, ns | The rest |\n|---|--:|---|--:|--:|---|"
    );
}

/// crewpool comes first. Returns how many times better it is than the best of the others.
pub fn row(shape: &str, figures: &[(&str, f64)]) -> f64 {
    let show =
        |value: f64| if value < 100.0 { format!("{value:.1}") } else { format!("{value:.0}") };
    let (ours, mut others) = (figures[0].1, figures[1..].to_vec());
    others.sort_by(|a, b| a.1.total_cmp(&b.1));
    let ratio = others[0].1 / ours;
    let others: Vec<String> =
        others.iter().map(|(name, value)| format!("{name} {}", show(*value))).collect();
    let distance = CORE_DISTANCE.get().map(|(least, greatest)| format!("{least:.0}-{greatest:.0}"));
    println!(
        "| {shape} | {} | {} | {ratio:.2}x | {} | {} |",
        show(ours),
        others[0],
        distance.unwrap_or_default(),
        others[1..].join(", ")
    );
    ratio
}

pub fn race(shape: &str, contestants: Vec<Contestant<'_>>) -> f64 {
    row(shape, &medians(ROUNDS, contestants))
}

/// For pools that are about level, where the best of eight noisy medians would otherwise be luck.
pub fn close_race(shape: &str, contestants: Vec<Contestant<'_>>) {
    row(shape, &medians(3 * ROUNDS, contestants));
}

pub fn summary(ratios: &[f64]) {
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let least = ratios.iter().copied().fold(f64::NAN, f64::min);
    println!("\nThroughput: geometric mean {mean:.2}x, least {least:.2}x.");
}
