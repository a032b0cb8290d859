//! Runs contestants in turn, and prints one row of medians.

use crate::load::wait_for_quiet;

pub const ROUNDS: usize = 9;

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
    let mut results: Vec<_> = contestants.iter().map(|(name, _)| (*name, Vec::new())).collect();
    for turn in 0..=rounds {
        for ((_, round), (_, figures)) in contestants.iter_mut().zip(&mut results) {
            wait_for_quiet();
            figures.extend(Some(round()).filter(|_| turn > 0));
        }
    }
    results
}

pub fn medians(rounds: usize, contestants: Vec<Contestant<'_>>) -> Vec<(&'static str, f64)> {
    let results = take_turns(rounds, contestants).into_iter();
    results.map(|(name, mut figures)| (name, percentile(&mut figures, 0.5))).collect()
}

pub fn heading(title: &str, unit: &str) {
    println!(
        "\n### {title} ({unit})\n\n| Shape | crewpool | Best other | Ratio | The rest |\n|---|--:|---|--:|---|"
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
    println!(
        "| {shape} | {} | {} | {ratio:.2}x | {} |",
        show(ours),
        others[0],
        others[1..].join(", ")
    );
    ratio
}

pub fn race(shape: &str, contestants: Vec<Contestant<'_>>) -> f64 {
    row(shape, &medians(ROUNDS, contestants))
}

/// For pools that are about level, where the best of seven noisy medians would otherwise be luck.
pub fn close_race(shape: &str, contestants: Vec<Contestant<'_>>) {
    row(shape, &medians(3 * ROUNDS, contestants));
}

pub fn summary(what: &str, ratios: &[f64]) {
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
    println!("\n{what}: geometric mean {mean:.2}x, least {least:.2}x.");
}
