//! Overrides from variables such as `CREWPOOL_POOLS_MAIL_MAX_THREADS`.

use std::env;

use super::declaration::{Declarations, Key};
use super::error::{PoolsError, list};
use super::syntax::Node;
use crate::config::{Scalar, fold};

pub(super) const DEFAULT_PREFIX: &str = "CREWPOOL_POOLS";

/// One variable, matched to a pool and a key.
#[derive(Debug)]
pub(super) struct Override {
    variable: String,
    pool: String,
    key: String,
    value: Node,
}

impl Override {
    /// Matches every variable under `prefix` to one of the `declared` pools.
    pub(super) fn collect(prefix: &str, declared: &Declarations) -> Result<Vec<Self>, PoolsError> {
        let prefix = format!("{}_", prefix.trim_end_matches('_').to_lowercase());
        let mut variables = Vec::from_iter(env::vars_os().filter(|(_, value)| !value.is_empty()));
        variables.sort();

        let mut overrides: Vec<Self> = Vec::new();
        for (variable, value) in variables {
            let Ok(variable) = variable.into_string() else { continue };
            let lowercase = variable.to_lowercase();
            let Some(rest) = lowercase.strip_prefix(&prefix) else { continue };
            let (pool, key) = match split(rest, declared) {
                Ok(reading) => reading,
                Err(_) if is_service_link(&variable) => continue,
                Err(problem) => return Err(PoolsError::at(variable, problem)),
            };
            if let Some(twin) = overrides.iter().find(|o| o.pool == pool && o.key == key) {
                let problem = format!("sets the same key as {}; keep one", twin.variable);
                return Err(PoolsError::at(variable, problem));
            }
            let Some(value) = value.to_str() else {
                return Err(PoolsError::at(variable, "is not UTF-8 text; set it again as UTF-8"));
            };
            let text = |text: &str| Node::Scalar(Scalar::Text(text.to_owned()));
            let value = match Key::find(&key) {
                Ok(Key::CloseAfter) => {
                    Node::List(value.split(',').map(str::trim).map(text).collect())
                }
                _ => text(value),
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
        let table = vec![(self.key.clone(), self.value.clone())];
        declared.merge(&self.variable, &self.pool, table)
    }
}

/// Whether the name has the form of those that Kubernetes sets in a pod for each Service.
fn is_service_link(variable: &str) -> bool {
    let words = Vec::from_iter(variable.split('_'));
    (1..words.len()).any(|after_service| match words[after_service..] {
        ["PORT"] | ["SERVICE", "HOST"] | ["SERVICE", "PORT", ..] => true,
        ["PORT", port, "TCP" | "UDP" | "SCTP", ..] => port.parse::<u16>().is_ok(),
        _ => false,
    })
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
