//! The spans of tasks that run more than once.

use tracing::span::{Attributes, Id, Record};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, registry};

use crate::own_process::own_process;
use crate::support::*;
use crate::{MINUTE, driven, run_for};

/// Logs each span's opening, with its ancestors, each wait and outcome, and each closing.
struct Spans(Log<String>);

impl Layer<Registry> for Spans {
    fn on_new_span(&self, _: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let path = context.span_scope(id).unwrap().from_root().map(|span| span.name());
        self.0.push(Vec::from_iter(path).join("/"));
    }

    fn on_record(&self, _: &Id, values: &Record<'_>, _: Context<'_, Registry>) {
        values.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            if field.name() == "outcome" {
                self.0.push(format!("{value:?}").replace('"', ""));
            } else if field.name() == "queue_wait_seconds" {
                self.0.push("waited".into());
            }
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        self.0.push(format!("end of {}", context.span(&id).unwrap().name()));
    }
}

#[test]
fn each_run_has_a_new_root_span_and_the_schedule_keeps_none_open() {
    own_process(|| {
        let ((driver, pool), log) = (driven(sized(1, 1, 1)), Log::new());
        tracing::subscriber::with_default(registry().with(Spans(log.clone())), || {
            let _request = tracing::info_span!("request").entered();
            pool.task().every(MINUTE, || drop(tracing::info_span!("query"))).unwrap();
        });
        assert_eq!(log.entries(), ["request", "end of request"]);
        run_for(&driver, 2);
        let run = ["task", "waited", "task/query", "end of query", "completed", "end of task"];
        assert_eq!(log.entries()[2..], [run, run].concat());
    });
}

#[test]
fn attempts_share_a_span_that_has_the_last_outcome() {
    own_process(|| {
        let ((driver, pool), log) = (driven(sized(1, 1, 1)), Log::new());
        let mut results = [Err("busy"), Ok(())].into_iter();
        let attempt = move || tracing::info_span!("query").in_scope(|| results.next().unwrap());
        tracing::subscriber::with_default(registry().with(Spans(log.clone())), || {
            pool.task().retry([MINUTE]).execute(attempt).unwrap();
        });
        run_for(&driver, 1);
        let query = ["task/query", "end of query"];
        assert_eq!(
            log.entries(),
            [&["task", "waited"][..], &query, &query, &["completed", "end of task"]].concat()
        );
    });
}
