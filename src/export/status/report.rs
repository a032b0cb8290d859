//! The JSON behind the page: which pools it holds, and what concerns them all.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::pool_json::{cut_sentence, detail, summary};
use super::watched::{Watcher, unix_ms};
use crate::scheduler::Scheduler;

/// In one report. The others are reached with an offset.
const MAX_POOLS: usize = 50;
const MAX_REFUSED_RELOADS: usize = 5;

pub(super) struct Query<'a> {
    /// Summaries only, worst first. Otherwise the pools come whole, by name.
    pub is_table: bool,
    /// The key of the only pool that is wanted.
    pub pool: Option<&'a str>,
    pub offset: usize,
    /// Leaves out the history up to this many milliseconds of uptime.
    pub after: Option<u128>,
}

pub(super) fn report(watcher: &Watcher, query: &Query<'_>) -> Value {
    watcher.with_pools(|mut pools| {
        let total = pools.len();
        let troubled = pools.iter().filter(|(_, it)| it.history.concern().0.needs_attention());
        let troubled = troubled.count();
        pools.retain(|(_, watched)| query.pool.is_none_or(|key| key == watched.key));
        let refused_reloads = refused_reloads(pools.iter().map(|(pool, _)| *pool));
        if query.is_table {
            // The sort is stable, so equals stay in the order of their names.
            pools.sort_by_cached_key(|(_, watched)| Reverse(watched.history.concern().0));
        }
        let shown = pools.iter().skip(query.offset).take(MAX_POOLS).map(|(pool, watched)| {
            if query.is_table { summary(pool, watched) } else { detail(pool, watched, query.after) }
        });
        let now = watcher.now();
        json!({
            "started_unix_ms": watcher.started_unix_ms,
            "uptime_ms": now.uptime.as_millis(),
            "unix_ms": now.unix_ms,
            "total_pools": total,
            "troubled_pools": troubled,
            "pools_per_page": MAX_POOLS,
            "refused_reloads": refused_reloads,
            "pools": shown.collect::<Value>(),
        })
    })
}

/// Every pool of a set holds the same refusal, which is listed once.
fn refused_reloads<'a>(pools: impl Iterator<Item = &'a Scheduler>) -> Value {
    let refusals = BTreeMap::from_iter(pools.filter_map(|pool| pool.reload_state().refused));
    let newest = refusals.iter().rev().take(MAX_REFUSED_RELOADS);
    newest
        .map(|(at, error)| json!({ "unix_ms": unix_ms(*at), "error": cut_sentence(error) }))
        .collect()
}
