//! The kinds of work. Each offers more than its bottleneck can take, or else more than a small pool can.

use crate::work::{Spread, Step};

pub struct Phase {
    pub name: &'static str,
    pub rate: Rate,
    /// What each task does, in order.
    pub steps: &'static [Step],
    pub spread: Spread,
    /// Another process keeps half the cores busy.
    pub has_neighbour: bool,
}

pub enum Rate {
    PerSecond(f64),
    /// This multiple of what the cores can compute.
    OfCores(f64),
}

const fn phase(name: &'static str, rate: Rate, steps: &'static [Step]) -> Phase {
    Phase { name, rate, steps, spread: Spread::None, has_neighbour: false }
}

use Rate::{OfCores, PerSecond};
use Step::{Call, Compute, Lock, Sometimes, Wait};

pub const MAIN: &[Phase] = &[
    phase("computing", OfCores(1.3), &[Compute(5.0)]),
    phase("waiting", PerSecond(4_500.0), &[Wait(24.0)]),
    phase("both", OfCores(1.2), &[Compute(0.6), Wait(20.0)]),
    phase("mutex", PerSecond(700.0), &[Lock(2.0)]),
    Phase { spread: Spread::HeavyTail, ..phase("heavy-tail", PerSecond(3_000.0), &[Wait(15.0)]) },
    phase("server", PerSecond(700.0), &[Call { millis: 6.0, places: 3 }]),
    phase("dependency", PerSecond(2_500.0), &[Wait(4.0)]),
    phase("slower", PerSecond(2_500.0), &[Wait(40.0)]),
    phase("recovered", PerSecond(2_500.0), &[Wait(4.0)]),
    Phase { has_neighbour: true, ..phase("neighbour", OfCores(1.3), &[Compute(5.0)]) },
];

/// Shorter, longer and less regular tasks.
pub const OTHERS: &[Phase] = &[
    phase("compute-50us", OfCores(1.2), &[Compute(0.05)]),
    phase("wait-200us", PerSecond(30_000.0), &[Wait(0.2)]),
    phase("mutex-100us", PerSecond(9_000.0), &[Wait(1.0), Lock(0.1)]),
    Phase {
        spread: Spread::Exponential,
        ..phase("uneven-server", PerSecond(1_700.0), &[Call { millis: 10.0, places: 12 }])
    },
    phase("mixed", PerSecond(3_000.0), &[Compute(0.2), Sometimes(0.1, &Wait(45.0))]),
    phase("compute-40ms", OfCores(1.3), &[Compute(40.0)]),
    phase("mutex-40ms", PerSecond(40.0), &[Lock(40.0)]),
    phase("server-400ms", PerSecond(25.0), &[Call { millis: 400.0, places: 6 }]),
    phase("wait-2s", PerSecond(100.0), &[Wait(2_000.0)]),
];
