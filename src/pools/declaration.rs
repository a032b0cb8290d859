//! What the sources say about each pool, merged key by key and checked as a whole.

use std::collections::HashMap;

use super::document::check_pool_count;
use super::error::{PoolsError, list};
use super::syntax::{Node, Table};
use crate::config::{Draft, PoolConfig, Scalar, Setting, find_setting, fold, quote};

/// A key of a pool's table.
#[derive(Clone, Copy, Debug)]
pub(super) enum Key {
    Setting(&'static Setting),
    CloseAfter,
}

impl Key {
    pub(super) fn find(key: &str) -> Result<Self, String> {
        if fold(key) == "closeafter" {
            return Ok(Self::CloseAfter);
        }
        find_setting(key).map(Self::Setting).map_err(|problem| problem + ", close_after")
    }
}

/// One pool, checked.
#[derive(Debug)]
pub(super) struct Declaration {
    pub(super) name: String,
    pub(super) config: PoolConfig,
    pub(super) close_after: Vec<String>,
    /// The files and variables that had a say, for messages.
    pub(super) origin: String,
}

#[derive(Debug)]
struct Entry {
    name: String,
    draft: Draft,
    close_after: Vec<String>,
    origins: Vec<String>,
}

/// The pools declared so far, in order of first mention.
#[derive(Debug, Default)]
pub(super) struct Declarations {
    entries: Vec<Entry>,
}

impl Declarations {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    fn entry(&mut self, origin: &str, name: &str) -> &mut Entry {
        let found = self.names().position(|known| known == name);
        let index = found.unwrap_or_else(|| {
            self.entries.push(Entry {
                name: name.to_owned(),
                draft: Draft::new(),
                close_after: Vec::new(),
                origins: Vec::new(),
            });
            self.entries.len() - 1
        });
        let entry = &mut self.entries[index];
        if !entry.origins.iter().any(|known| known == origin) {
            entry.origins.push(origin.to_owned());
        }
        entry
    }

    pub(super) fn set_config(&mut self, origin: &str, name: &str, config: PoolConfig) {
        self.entry(origin, name).draft = config.into();
    }

    pub(super) fn add_feeder(&mut self, origin: &str, name: &str, feeder: &str) {
        self.entry(origin, name).close_after.push(feeder.to_owned());
    }

    /// Lays a pool's table over what earlier sources said of it.
    pub(super) fn merge(
        &mut self,
        origin: &str,
        name: &str,
        table: Table,
    ) -> Result<(), PoolsError> {
        let entry = self.entry(origin, name);
        entry.draft.start_layer();
        let mut has_close_after = false;
        let merged = table.into_iter().try_for_each(|(key, value)| match Key::find(&key)? {
            Key::Setting(setting) => entry.draft.set(setting, &value.into_scalar()),
            Key::CloseAfter if has_close_after => {
                Err("close_after is given twice; keep one".into())
            }
            Key::CloseAfter => {
                has_close_after = true;
                pool_names(value).map(|names| entry.close_after = names)
            }
        });
        merged.map_err(|problem| PoolsError::in_pool(origin, name, problem))
    }

    pub(super) fn finish(self) -> Result<Vec<Declaration>, PoolsError> {
        check_pool_count(self.entries.len()).map_err(PoolsError::new)?;
        let check = |Entry { name, draft, close_after, origins }| {
            let (config, origin) = (draft.finish(), origins.join(" and "));
            config.validate(&name).map_err(|error| PoolsError::caused(&origin, error))?;
            Ok(Declaration { name, config, close_after, origin })
        };
        self.entries.into_iter().map(check).collect()
    }
}

fn pool_names(value: Node) -> Result<Vec<String>, String> {
    let items = match value {
        Node::Scalar(Scalar::Null) => Vec::new(),
        Node::List(items) => items,
        _ => vec![value],
    };
    let name = |item: Node| match item.into_scalar() {
        Scalar::Text(name) | Scalar::Float(name) => Ok(name),
        Scalar::Whole(number) => Ok(number.to_string()),
        Scalar::Flag(flag) => Ok(flag.to_string()),
        _ => Err(r#"close_after is not a list of names; write one such as ["mail"]"#.to_owned()),
    };
    items.into_iter().map(name).collect()
}

/// Indexes of `pools`, each after those of the pools that it closes after.
pub(super) fn closing_order(pools: &[&Declaration]) -> Result<Vec<usize>, PoolsError> {
    let refuse =
        |pool: &Declaration, problem| PoolsError::in_pool(&pool.origin, &pool.name, problem);
    let index_of: HashMap<_, _> =
        pools.iter().enumerate().map(|(index, pool)| (&pool.name, index)).collect();

    let mut followers = vec![Vec::new(); pools.len()];
    for (index, pool) in pools.iter().enumerate() {
        for feeder in &pool.close_after {
            let Some(&feeder) = index_of.get(feeder) else {
                let (feeder, known) = (quote(feeder), list(pools.iter().map(|pool| &pool.name)));
                let problem = format!("close_after names {feeder}, but the pools are {known}");
                return Err(refuse(pool, problem));
            };
            followers[feeder].push(index);
        }
    }

    let mut open_feeders: Vec<_> = pools.iter().map(|pool| pool.close_after.len()).collect();
    let mut ready: Vec<_> = (0..pools.len()).filter(|&index| open_feeders[index] == 0).collect();
    let mut order = Vec::new();
    while let Some(index) = ready.pop() {
        order.push(index);
        for &follower in &followers[index] {
            open_feeders[follower] -= 1;
            ready.extend((open_feeders[follower] == 0).then_some(follower));
        }
    }

    let stuck = || pools.iter().zip(&open_feeders).filter(|(_, open)| **open > 0);
    match stuck().next() {
        None => Ok(order),
        Some((pool, _)) => {
            let names = list(stuck().map(|(pool, _)| &pool.name));
            let problem = format!("close_after forms a circle among {names}; remove one link");
            Err(refuse(pool, problem))
        }
    }
}
