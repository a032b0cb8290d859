//! Runs contestants in turn, and prints one row of medians.

use crate::load::wait_for_quiet;

const ROUNDS: usize = 9;

/// One round's figures; lower is better.
pub type Round<'a, const N: usize> = Box<dyn FnMut() -> [f64; N] + 'a>;
pub type Contestant<'a, const N: usize> = (&'static str, Round<'a, N>);

pub fn contestant<'a>(
    name: &'static str,
    mut round: impl FnMut() -> f64 + 'a,
) -> Contestant<'a, 1> {
    (name, Box::new(move || [round()]))
}

pub fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// After a round of warm-up, the contestants take turns, so that noise falls on all alike.
pub fn medians<const N: usize>(
    mut contestants: Vec<Contestant<'_, N>>,
) -> [Vec<(&'static str, f64)>; N] {
    let mut rounds = vec![Vec::new(); contestants.len()];
    for _ in 0..=ROUNDS {
        for ((_, round), figures) in contestants.iter_mut().zip(&mut rounds) {
            wait_for_quiet();
            figures.push(round());
        }
    }
    std::array::from_fn(|figure| {
        let median = |rounds: &Vec<[f64; N]>| {
            percentile(&mut rounds[1..].iter().map(|round| round[figure]).collect::<Vec<_>>(), 0.5)
        };
        contestants.iter().map(|(name, _)| *name).zip(rounds.iter().map(median)).collect()
    })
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

pub fn race(shape: &str, contestants: Vec<Contestant<'_, 1>>) -> f64 {
    let [figures] = medians(contestants);
    row(shape, &figures)
}

pub fn summary(what: &str, ratios: &[f64]) {
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
    println!("\n{what}: geometric mean {mean:.2}x, least {least:.2}x.");
}
