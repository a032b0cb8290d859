//! `map` in its four forms.

use crewpool::{JoinError, JoinErrorKind};
use futures_lite::stream;

use super::{Load, ROUND};
use crate::ledger::Ticket;
use crate::tally::Count;

pub fn one_to_a_task(load: &mut Load) {
    let (context, random) = (load.context, &mut load.random);
    let items = Vec::from_iter((0..ROUND).map(|_| (load.ledger.issue(), random.fork())));
    let ids = Vec::from_iter(items.iter().map(|(ticket, _)| ticket.id));
    let call = move |(ticket, mut random)| context.run(ticket, &mut random);
    let (options, is_ordered) = (context.all_options(random), random.bool());
    let results: Vec<_> = match (random.bool(), is_ordered) {
        (true, true) => options.map(items, call).max_items_per_task(1).collect(),
        (true, false) => options.map_unordered(items, call).max_items_per_task(1).collect(),
        (false, true) => stream::block_on(options.map_async(stream::iter(items), call)).collect(),
        _ => stream::block_on(options.map_unordered_async(stream::iter(items), call)).collect(),
    };
    assert_eq!(results.len(), ids.len(), "a batch did not give a result for each item");
    check(load, &ids, results, is_ordered);
}

/// Items that share tasks. One batch in four is dropped before its end.
pub fn quick(load: &mut Load) {
    let (context, random) = (load.context, &mut load.random);
    let items = Vec::from_iter((0..random.usize(1..2000)).map(|_| load.ledger.issue()));
    let ids = Vec::from_iter(items.iter().map(|ticket| ticket.id));
    let call = move |ticket: Ticket| {
        let id = ticket.id;
        ticket.run();
        if id.is_multiple_of(1009) { context.tally.panic() } else { id }
    };
    let (options, is_ordered) = (context.options(random), random.bool());
    let wanted = if random.u8(..4) == 0 { random.usize(..ids.len()) } else { ids.len() };
    let batch =
        if is_ordered { options.map(items, call) } else { options.map_unordered(items, call) };
    let results = Vec::from_iter(batch.take(wanted));
    assert_eq!(results.len(), wanted, "a batch did not give a result for each item");
    let unseen = (ids.len() - wanted) as u64;
    context.tally.allow(Count::Cancelled, unseen);
    context.tally.allow(Count::Displaced, unseen);
    check(load, &ids, results, is_ordered);
}

fn check(load: &Load, ids: &[u64], results: Vec<Result<u64, JoinError>>, is_ordered: bool) {
    let mut is_given = vec![false; ids.len()];
    for (place, result) in results.into_iter().enumerate() {
        match load.context.tally.outcome(result) {
            Ok(id) => {
                let item = ids.binary_search(&id).expect("a batch gave another's result");
                assert!(!is_ordered || item == place, "item {id}'s result is out of order");
                assert!(!std::mem::replace(&mut is_given[item], true), "item {id} has two results");
            }
            Err(kind) => assert_ne!(kind, JoinErrorKind::Cancelled, "nobody cancelled it"),
        }
    }
}
