//! The batches that producers and tasks run among their other work.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use crewpool::JoinErrorKind::{Interrupted, Panicked, WouldDeadlock};
use crewpool::{JoinError, TaskBuilder};
use fastrand::Rng;
use futures_lite::stream;

use super::{Record, Trial};
use crate::fail;
use crate::support::OnDrop;

/// Which batches a trial has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Batches {
    None,
    /// Each item is a task, and does all that other tasks do.
    OfTasks,
    /// Long and quick, so that items share tasks. The ledger then cannot say how many tasks there were.
    OfQuickItems,
}

struct Item {
    index: usize,
    record: Arc<Record>,
    random: Rng,
    _release: OnDrop,
}

type Results<'a> = Box<dyn Iterator<Item = Result<usize, JoinError>> + 'a>;

impl Trial {
    pub(super) fn run_batch(&self, random: &mut Rng, is_in_task: bool) {
        let is_quick = self.batches == Batches::OfQuickItems;
        let length = match (self.batches, is_in_task) {
            (Batches::None, _) => return,
            (_, true) => random.usize(..3),
            _ => random.usize(..if is_quick { 500 } else { 12 }),
        };
        let key = Self::choose_key(random).filter(|_| !is_quick);
        let options = self.choose_options(random, key);
        let (is_ordered, wanted) = (random.bool(), random.usize(..4 * length + 1));

        let (mut drawn, mut forked) = (Vec::new(), random.fork());
        let items = (0..length).map(|index| {
            let (record, _release) = self.new_record();
            drawn.push(record.clone());
            Item { index, record, random: forked.fork(), _release }
        });
        let results = self.start_batch(options, key, random, is_ordered, is_in_task, items);
        let results = Vec::from_iter(results.take(wanted));

        let mut is_given = vec![false; drawn.len()];
        let mut is_whole = results.len() == drawn.len();
        for (place, result) in results.iter().enumerate() {
            match result {
                &Ok(index) => {
                    self.check(!is_ordered || index == place, "a result was out of order");
                    self.check(!std::mem::replace(&mut is_given[index], true), "two results");
                    self.check(drawn[index].runs.load(SeqCst) == 1, "a result came with no run");
                }
                // Only a refusal's message begins so.
                Err(error) if error.to_string().starts_with("pool ") => {
                    self.ledger.refused.fetch_add(1, SeqCst);
                }
                Err(error) if matches!(error.kind(), WouldDeadlock | Interrupted) => {
                    is_whole = false
                }
                Err(error) if is_ordered && error.kind() != Panicked => {
                    drawn[place].is_doomed.store(true, SeqCst);
                }
                Err(_) => {}
            }
        }
        let ended_quietly = results.len() < wanted && results.iter().all(Result::is_ok);
        self.check(!ended_quietly || results.len() == length, "a batch ended early with no error");
        self.ledger.unseen.fetch_add((!is_whole).into(), SeqCst);
    }

    fn start_batch<'a>(
        &self,
        options: TaskBuilder<'_>,
        key: Option<u8>,
        random: &mut Rng,
        is_ordered: bool,
        is_in_task: bool,
        items: impl Iterator<Item = Item> + 'a,
    ) -> Results<'a> {
        let (trial, is_quick) = (self.clone(), self.batches == Batches::OfQuickItems);
        let call = move |mut item: Item| {
            item.record.runs.fetch_add(1, SeqCst);
            if !is_quick {
                trial.run(&mut item.random, key, None);
            } else if item.random.u8(..100) == 0 {
                trial.ledger.panics.fetch_add(1, SeqCst);
                fail();
            }
            item.index
        };
        let window = random.bool().then(|| random.usize(..if is_quick { 400 } else { 8 }));
        // A task that blocked on a stream would hide its wait from the pool.
        if !is_in_task && random.u8(..4) == 0 {
            let batch = match is_ordered {
                true => options.map_async(stream::iter(items), call),
                false => options.map_unordered_async(stream::iter(items), call),
            };
            return Box::new(stream::block_on(
                window.into_iter().fold(batch, |it, n| it.window(n)),
            ));
        }
        let batch =
            if is_ordered { options.map(items, call) } else { options.map_unordered(items, call) };
        let batch = if is_quick { batch } else { batch.max_items_per_task(1) };
        Box::new(window.into_iter().fold(batch, |it, n| it.window(n)))
    }
}
