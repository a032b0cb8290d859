//! Seeded fuzzing of the loader. For a long run, set `FUZZ_ROUNDS`, and `FUZZ_SEED` for new ground.

use std::{env, panic};

use crewpool::{PoolConfig, Pools};
use fastrand::Rng;

use crate::fixtures::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\r\n", "\r", "\t", " ", "  ", "#", "=", ": ", ",", ".", "-", "- ", "_", "?", "|", ">", "%",
    "[", "]", "{", "}", "'", "\"", "\"\"\"", "\\", "\\u0000", "\\ud800", "---\n", "...\n", "~", "null",
    "&a ", "*a", "<<: ", "!!int ", "!!binary ", "!!set ", "!x ", "\u{feff}", "\u{a0}", "\u{85}", "µ", "İ",
    "邮", "\u{1b}", "0", "-1", "0x", "0o7", "1e999", ".nan", "inf", "4294967296", "18446744073709551615",
    "340282366920938463463374607431768211455", "1979-05-27T07:32:00Z", "true", "M", "ms", "ns", "y",
    "none", "forever", "unbounded", "pools", "mail", "[pools.b]\n", "close_after", "start_deadline",
    "stack_size", "eager_growth", "max_queued_per_key", "discard_oldest", "fair_sharing",
    "max_running_per_group",
];

#[rustfmt::skip]
const DURATION_PIECES: &[&str] = &[
    "0", "1", "9999999999", "1000", "18446744073709551615", "0.5", ".", " ", "ns", "µs", "ms", "s", "m",
    "M", "h", "d", "w", "months", "y",
];

fn rounds() -> impl Iterator<Item = Rng> {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut seeds = Rng::with_seed(number("FUZZ_SEED", 1));
    (0..number("FUZZ_ROUNDS", 1000)).map(move |_| seeds.fork())
}

fn mutate(rng: &mut Rng, sample: &str) -> String {
    let mut text = sample.to_owned();
    for _ in 0..rng.usize(1..=4) {
        let start = text.floor_char_boundary(rng.usize(..=text.len()));
        let length = [0, 0, 1, 3, 12, 80][rng.usize(..6)];
        let range = start..text.floor_char_boundary(start + length);
        let replacement = match rng.u8(..8) {
            0 => String::new(),
            1 => text[range.clone()].repeat(2),
            2 => rng.choice(PIECES).unwrap().repeat(rng.usize(..200)),
            _ => (0..rng.usize(1..=3)).map(|_| *rng.choice(PIECES).unwrap()).collect(),
        };
        text.replace_range(range, &replacement);
    }
    text
}

fn assert_round_trips(config: &PoolConfig) {
    let written = toml::to_string(config).unwrap();
    assert_eq!(toml::from_str(&written).as_ref(), Ok(config), "{written}");
}

#[test]
fn any_text_gives_pools_or_a_short_printable_error() {
    let (mut loaded, mut refused) = (0, 0);
    for mut rng in rounds() {
        let is_toml = rng.bool();
        let text = mutate(&mut rng, if is_toml { MAIL_TOML } else { MAIL_YAML });
        let load =
            || if is_toml { Pools::builder().toml(&text) } else { Pools::builder().yaml(&text) };
        match panic::catch_unwind(|| load().build()).unwrap_or_else(|_| panic!("on {text:?}")) {
            Ok(pools) => {
                loaded += 1;
                pools.all().iter().for_each(|pool| assert_round_trips(&pool.config()));
            }
            Err(error) => {
                refused += 1;
                let message = error.to_string();
                let is_printable = !message.contains(|c: char| c.is_control() && c != '\n');
                assert!(message.len() < 2000 && is_printable, "{message:?} on {text:?}");
            }
        }
    }
    println!("{loaded} loaded, {refused} refused");
    assert!(loaded > 0 && refused > 0);
}

#[test]
fn any_duration_is_refused_or_survives_a_round_trip() {
    let mut read = 0;
    for mut rng in rounds() {
        let text: String =
            (0..rng.usize(1..9)).map(|_| *rng.choice(DURATION_PIECES).unwrap()).collect();
        if let Ok(config) = serde_json::from_value(serde_json::json!({ "keep_alive": text })) {
            assert_round_trips(&config);
            read += 1;
        }
    }
    assert!(read > 0);
}
