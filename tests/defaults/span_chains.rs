//! A task that resubmits itself does not build an ever longer chain of spans.

use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use std::{env, iter, thread};

use crewpool::ThreadPoolExecutor;
use tracing::span::Id;
use tracing::{Event, Subscriber, info, info_span};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, fmt, registry};

use crate::child::{LIMIT, alone, each_alone_within};
use crate::heap::live_bytes;
use crate::support::*;

const ALL_SPANS: &str = "info";
const NO_TASK_SPANS: &str = "info,crewpool::task=off";
const STEPS_PER_CHECK: usize = 200;
const MAX_HEAP_GROWTH: isize = 256 << 10;
const MAX_DEPTH: usize = 16;

/// 20,000, unless `CREWPOOL_TEST_STEPS` says otherwise.
fn steps() -> usize {
    let steps = env::var("CREWPOOL_TEST_STEPS");
    steps.map_or(20_000, |steps| steps.parse().expect("CREWPOOL_TEST_STEPS is a whole number"))
}

fn time_limit() -> Duration {
    LIMIT + Duration::from_millis(steps() as u64)
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Silent,
    Logs,
    LogsInItsOwnSpan,
    LogsOnTwoPoolsInTurn,
    /// As through an async runtime: another thread submits the next step, under this one's span.
    LogsAndHopsThreads,
}

/// Each step waits until the test has taken its number, so the test can measure between steps.
struct Chain {
    step: Step,
    pools: [ThreadPoolExecutor; 2],
    steps: usize,
    progress: SyncSender<usize>,
}

impl Chain {
    fn start(step: Step, steps: usize) -> ([ThreadPoolExecutor; 2], Receiver<usize>) {
        let pools = ["first", "second"].map(|name| one_thread(name, 4).build().unwrap());
        let (progress, numbers) = mpsc::sync_channel(0);
        Self { step, pools: pools.clone(), steps, progress }.submit(1);
        (pools, numbers)
    }

    fn submit(self, number: usize) {
        let pool = if matches!(self.step, Step::LogsOnTwoPoolsInTurn) { number % 2 } else { 0 };
        self.pools[pool].clone().execute(move || self.run(number)).unwrap();
    }

    fn run(self, number: usize) {
        let has_own_span = matches!(self.step, Step::LogsInItsOwnSpan);
        let _span = has_own_span.then(|| info_span!("step", number).entered());
        if !matches!(self.step, Step::Silent) {
            info!(number, "polled");
        }
        if number.is_multiple_of(STEPS_PER_CHECK) || number == self.steps {
            self.progress.send(number).unwrap();
        }
        if number < self.steps && matches!(self.step, Step::LogsAndHopsThreads) {
            let span = tracing::Span::current();
            thread::spawn(move || span.in_scope(|| self.submit(number + 1)));
        } else if number < self.steps {
            self.submit(number + 1);
        }
    }
}

static LONGEST_LINE: AtomicUsize = AtomicUsize::new(0);

struct MeasureLines;

impl Write for MeasureLines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        LONGEST_LINE.fetch_max(line.len(), SeqCst);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn measured_log<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    fmt::layer().with_writer(|| MeasureLines)
}

fn assert_flat(step: Step) {
    // A new thread for each step is slow.
    let steps = if matches!(step, Step::LogsAndHopsThreads) { steps() / 20 } else { steps() };
    let (pools, numbers) = Chain::start(step, steps);
    let mut last = numbers.recv().unwrap();
    let (heap, line) = (live_bytes(), LONGEST_LINE.load(SeqCst));
    assert!(line > 0 || matches!(step, Step::Silent), "the steps are logged");
    let mut peak = 0;
    for number in numbers {
        let (growth, longest) = (live_bytes() - heap, LONGEST_LINE.load(SeqCst));
        assert!(growth < MAX_HEAP_GROWTH, "the heap grew by {growth} bytes by step {number}");
        // The lines of a silent chain are the pool's own.
        assert!(
            longest <= 2 * line.max(500),
            "lines grew from {line} to {longest} by step {number}"
        );
        (last, peak) = (number, peak.max(growth));
    }
    let longest = LONGEST_LINE.load(SeqCst);
    println!("{last} steps: the heap grew by at most {peak} bytes, lines from {line} to {longest}");
    assert_eq!(last, steps);
    assert!(pools.iter().all(|pool| pool.close().terminated));
}

#[test]
fn under_fmt_the_heap_and_the_log_lines_stay_flat() {
    let cases = [
        (ALL_SPANS, Step::Silent),
        (ALL_SPANS, Step::Logs),
        (ALL_SPANS, Step::LogsInItsOwnSpan),
        (ALL_SPANS, Step::LogsOnTwoPoolsInTurn),
        (ALL_SPANS, Step::LogsAndHopsThreads),
        (NO_TASK_SPANS, Step::LogsInItsOwnSpan),
    ];
    each_alone_within(time_limit(), cases, |(filter, step)| {
        registry().with(EnvFilter::new(filter)).with(measured_log()).init();
        assert_flat(step);
    });
}

#[test]
fn they_stay_flat_when_only_the_log_layer_filters_out_task_spans() {
    each_alone_within(time_limit(), [Step::LogsInItsOwnSpan], |step| {
        let log = measured_log().with_filter(EnvFilter::new(NO_TASK_SPANS));
        registry().with(log).with(fmt::layer().with_writer(io::sink)).init();
        assert_flat(step);
    });
}

/// Keeps the spans around each step's event, outermost first, and counts `follows_from` links.
#[derive(Clone)]
struct Ancestry {
    scopes: Log<Vec<&'static str>>,
    links: Log<()>,
}

impl Ancestry {
    fn install() -> Self {
        let ancestry = Self { scopes: Log::new(), links: Log::new() };
        registry().with(ancestry.clone()).init();
        ancestry
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Ancestry {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if event.metadata().target() == module_path!() {
            let spans = context.event_scope(event).into_iter().flat_map(|scope| scope.from_root());
            self.scopes.push(spans.map(|span| span.name()).collect());
        }
    }

    fn on_follows_from(&self, span: &Id, follows: &Id, context: Context<'_, S>) {
        if context.span(span).unwrap().parent().is_none() && context.exists(follows) {
            self.links.push(());
        }
    }
}

#[test]
fn past_a_few_hops_a_task_is_a_new_root_that_follows_from_the_last() {
    alone(|| {
        let ancestry = Ancestry::install();
        let (_pools, numbers) = info_span!("request").in_scope(|| Chain::start(Step::Logs, 100));
        assert_eq!(numbers.iter().last(), Some(100));
        let scopes = ancestry.scopes.entries();
        assert_eq!(scopes[3], ["request", "task", "task", "task", "task"]);
        let deepest = scopes.iter().map(Vec::len).max().unwrap();
        assert!(deepest <= MAX_DEPTH, "{deepest} spans deep");
        let roots = scopes.iter().filter(|scope| **scope == ["task"]).count();
        assert!(roots >= 100 / MAX_DEPTH, "{roots} roots");
        assert_eq!(ancestry.links.entries().len(), roots);
    });
}

#[test]
fn a_task_from_under_a_very_deep_stack_of_spans_is_a_new_root() {
    alone(|| {
        let ancestry = Ancestry::install();
        let levels = iter::repeat_with(|| info_span!("level").entered());
        let spans = Vec::from_iter(levels.take(500));
        let pool = one_thread("test", 4).build().unwrap();
        pool.submit(|| info!("polled")).unwrap().join().unwrap();
        assert_eq!(ancestry.scopes.entries()[0].len(), 1, "spans around the task's event");
        assert_eq!(ancestry.links.entries().len(), 1);
        spans.into_iter().rev().for_each(drop);
    });
}

#[cfg(feature = "opentelemetry")]
mod with_opentelemetry {
    use std::sync::Mutex;

    use opentelemetry::TraceId;
    use opentelemetry::trace::TracerProvider;
    use opentelemetry_sdk::error::OTelSdkResult;
    use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};

    use super::*;

    static EXPORTED: AtomicUsize = AtomicUsize::new(0);
    static LINKED: AtomicUsize = AtomicUsize::new(0);
    /// How often a span was of another trace than the one before it.
    static TRACES: AtomicUsize = AtomicUsize::new(0);

    /// Counts spans and keeps none, so that it adds nothing to the heap.
    #[derive(Debug, Default)]
    struct CountSpans(Mutex<Option<TraceId>>);

    impl SpanExporter for CountSpans {
        async fn export(&self, spans: Vec<SpanData>) -> OTelSdkResult {
            for span in spans {
                let trace = Some(span.span_context.trace_id());
                let previous = std::mem::replace(&mut *self.0.lock().unwrap(), trace);
                TRACES.fetch_add(usize::from(previous != trace), SeqCst);
                LINKED.fetch_add(usize::from(!span.links.is_empty()), SeqCst);
                EXPORTED.fetch_add(1, SeqCst);
            }
            Ok(())
        }
    }

    #[test]
    fn the_heap_the_log_lines_and_the_traces_stay_small() {
        let cases = [
            (ALL_SPANS, Step::Logs),
            (ALL_SPANS, Step::LogsInItsOwnSpan),
            (NO_TASK_SPANS, Step::LogsInItsOwnSpan),
        ];
        each_alone_within(time_limit(), cases, |(filter, step)| {
            let provider = SdkTracerProvider::builder().with_simple_exporter(CountSpans::default());
            let provider = provider.build();
            let export = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
            registry().with(EnvFilter::new(filter)).with(measured_log()).with(export).init();
            assert_flat(step);
            let [exported, traces, linked] = [&EXPORTED, &TRACES, &LINKED].map(|n| n.load(SeqCst));
            assert!(exported >= steps(), "{exported} spans were exported");
            assert!(traces >= steps() / MAX_DEPTH, "{exported} spans are in {traces} traces");
            if filter == ALL_SPANS {
                assert!(linked >= steps() / MAX_DEPTH, "{linked} of {traces} traces are linked");
            }
        });
    }
}
