//! `map`, `map_unordered` and their streams.

#[allow(dead_code, reason = "the tracing tests use the rest")]
#[path = "../tracing/capture.rs"]
mod capture;
#[path = "../support/heap.rs"]
mod heap;
#[path = "../support/own_process.rs"]
mod own_process;
#[path = "../support/mod.rs"]
mod support;

mod later;
mod nesting;
mod options;
mod quick_items;
mod rules;
mod streams;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex};

use crewpool::{JoinError, JoinErrorKind, TaskBuilder};
use futures_lite::stream;
use support::PATIENCE;

#[derive(Clone, Copy, Debug)]
enum Form {
    Map,
    Unordered,
    Async,
    UnorderedAsync,
}

const FORMS: [Form; 4] = [Form::Map, Form::Unordered, Form::Async, Form::UnorderedAsync];
const ORDERED: [Form; 2] = [Form::Map, Form::Async];
const UNORDERED: [Form; 2] = [Form::Unordered, Form::UnorderedAsync];

type Results<'a, T> = Box<dyn Iterator<Item = Result<T, JoinErrorKind>> + 'a>;

impl Form {
    /// A batch of this form, with the default window if none is given.
    #[track_caller]
    fn start<'a, T: Send + 'static>(
        self,
        task: TaskBuilder<'_>,
        window: Option<usize>,
        items: impl Iterator<Item = usize> + 'a,
        call: impl Fn(usize) -> T + Send + Sync + 'static,
    ) -> Results<'a, T> {
        let kind = |result: Result<T, JoinError>| result.map_err(|error| error.kind());
        if let Self::Map | Self::Unordered = self {
            let batch = match self {
                Self::Map => task.map(items, call),
                _ => task.map_unordered(items, call),
            };
            return Box::new(window.into_iter().fold(batch, |it, n| it.window(n)).map(kind));
        }
        let batch = match self {
            Self::Async => task.map_async(stream::iter(items), call),
            _ => task.map_unordered_async(stream::iter(items), call),
        };
        Box::new(stream::block_on(window.into_iter().fold(batch, |it, n| it.window(n))).map(kind))
    }

    /// The values, sorted only if the form promises no order.
    fn values(self, results: Results<'_, usize>) -> Vec<usize> {
        let mut values = Vec::from_iter(results.map(Result::unwrap));
        if let Self::Unordered | Self::UnorderedAsync = self {
            values.sort();
        }
        values
    }
}

/// Holds items until it is opened. Clones share it.
#[derive(Clone, Default)]
struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    fn wait(&self) {
        let is_open = self.0.0.lock().unwrap();
        let is_open = *self.0.1.wait_timeout_while(is_open, PATIENCE, |it| !*it).unwrap().0;
        assert!(is_open, "the gate never opened");
    }
}

/// Clones share it.
#[derive(Clone, Default)]
struct Count(Arc<AtomicUsize>);

impl Count {
    /// Returns the count before.
    fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}
