//! Tasks submitted from inside a live span, under a global subscriber.

use std::panic::Location;
use std::time::Instant;

use tracing::Span;
use tracing::field::Empty;

use crate::dispatch::{SHAPES, shape};
use crate::latency::round_trip_rows;
use crate::load::Tally;
use crate::peers::{Pool, each};
use crate::table::{heading, race, summary};

/// Each producer is inside a request's span of its own. Only the peers need `by_hand`.
fn in_requests<Task: FnOnce() + Send + 'static>(
    by_hand: impl Fn(&'static Tally, u64) -> Task + Copy + Sync,
) {
    let enter_request = || {
        let request = tracing::info_span!("request", id = 17).entered();
        assert!(!request.is_disabled());
        request
    };
    let ratios = SHAPES[..4].iter().map(|&(producers, workers)| {
        let round = move |pool: &Pool, tally: &'static Tally| {
            tally.burst_within(producers, tally.burst_size(), enter_request, |id| match pool {
                Pool::Crewpool(_) => pool.execute(tally.task(id)),
                peer => peer.execute(by_hand(tally, id)),
            })
        };
        race(&shape(producers, workers), each(workers, round))
    });
    let ratios = Vec::from_iter(ratios);
    let _request = enter_request();
    round_trip_rows(|pool, tally| match pool {
        Pool::Crewpool(_) => pool.submit(tally.task(0)).join(),
        peer => peer.submit(by_hand(tally, 0)).join(),
    });
    summary(&ratios);
}

pub fn carried() {
    heading("In a span, with `crewpool::task=off`; the peers carry it by hand", "ns per task");
    in_requests(|tally, id| {
        let (span, task) = (Span::current(), tally.task(id));
        move || span.in_scope(task)
    });
}

pub fn one_per_task() {
    heading("In a span, with a span for each task; the peers make an equal one", "ns per task");
    in_requests(|tally, id| {
        let span = tracing::info_span!(
            "task",
            pool = "bench",
            task = Empty,
            location = %Location::caller(),
            priority = Empty,
            keyed = Empty,
            start_deadline_seconds = Empty,
            trace_id = Empty,
            queue_wait_seconds = Empty,
            outcome = Empty,
            otel.status_code = Empty,
            otel.status_description = Empty,
        );
        let (task, accepted) = (tally.task(id), Instant::now());
        move || {
            span.record("queue_wait_seconds", accepted.elapsed().as_secs_f64());
            span.in_scope(task);
            span.record("outcome", "completed");
        }
    });
}
