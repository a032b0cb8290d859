//! Overrides from variables such as `CREWPOOL_POOLS_MAIL_MAX_THREADS`.

use ::config::{Environment, Source, Value};

use super::declaration::{Declarations, Key};
use super::document::Table;
use super::error::{PoolsError, list};
use crate::config::fold;

/// Not just `CREWPOOL`: Kubernetes sets variables that start with each Service's name.
pub(super) const DEFAULT_PREFIX: &str = "CREWPOOL_POOLS";

/// One variable, matched to a pool and a key.
#[derive(Debug)]
pub(super) struct Override {
    variable: String,
    pool: String,
    key: String,
    value: Value,
}

impl Override {
    /// Matches every variable under `prefix` to one of the `declared` pools.
    pub(super) fn collect(prefix: &str, declared: &Declarations) -> Result<Vec<Self>, PoolsError> {
        let prefix = prefix.trim_end_matches('_');
        let mut variables = Environment::with_prefix(prefix)
            .ignore_empty(true)
            .collect()
            .map_err(|error| PoolsError::at(format_args!("{prefix}_*"), error))?;
        variables.sort_keys();

        let mut overrides: Vec<Self> = Vec::new();
        for (rest, value) in variables {
            let variable = format!("{prefix}_{}", rest.to_uppercase());
            let (pool, key) = split(&rest, declared).map_err(|e| PoolsError::at(&variable, e))?;
            if let Some(twin) = overrides.iter().find(|o| o.pool == pool && o.key == key) {
                let problem = format!("sets the same key as {}; keep one", twin.variable);
                return Err(PoolsError::at(variable, problem));
            }
            let value = match (Key::find(&key), value.to_string()) {
                (Ok(Key::CloseAfter), names) => {
                    names.split(',').map(str::trim).collect::<Vec<_>>().into()
                }
                _ => value,
            };
            overrides.push(Self { variable, pool, key, value });
        }
        Ok(overrides)
    }

    /// Does nothing if a reloaded file has lost the pool, which then keeps the settings it has.
    pub(super) fn apply(&self, declared: &mut Declarations) -> Result<(), PoolsError> {
        if !declared.names().any(|name| name == self.pool) {
            return Ok(());
        }
        let table = Table::from_iter([(self.key.clone(), self.value.clone())]);
        declared.merge(&self.variable, &self.pool, table)
    }
}

/// The pool that `mail_max_threads` starts with, and its key, folded.
fn split(rest: &str, declared: &Declarations) -> Result<(String, String), String> {
    let mut readings = Vec::new();
    let mut problem = None;
    for (at, _) in rest.match_indices('_') {
        let (pool, key) = (letters(&rest[..at]), &rest[at + 1..]);
        for name in declared.names().filter(|name| letters(name) == pool) {
            match Key::find(key) {
                Ok(_) => readings.push((name.to_owned(), fold(key))),
                Err(unknown) => problem = Some(format!("pool {}: {unknown}", list([name]))),
            }
        }
    }
    readings.sort();
    readings.dedup();
    if readings.len() > 1 {
        let names = list(readings.iter().map(|(name, _)| name));
        return Err(format!("could mean any of the pools {names}; rename one, or use the file"));
    }
    readings.pop().ok_or_else(|| {
        problem.unwrap_or_else(|| {
            let known = list(declared.names());
            format!("names no pool and key, as in MAIL_MAX_THREADS; the pools are {known}")
        })
    })
}

/// A pool's name as far as a variable's name can spell it.
fn letters(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase()
}
