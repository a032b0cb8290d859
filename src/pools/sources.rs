//! The layers that declare a set's pools, kept so that they can be read again.

use std::path::PathBuf;

use super::declaration::{Declaration, Declarations};
use super::document::Format;
use super::environment::Override;
use super::error::{PoolsError, list};
use super::file;
use crate::config::{PoolConfig, quote};

const IN_CODE: &str = "the settings in code";

#[derive(Debug)]
pub(super) enum Layer {
    File { path: PathBuf, shown_as: String },
    Text(Format, String),
    Pool(String, PoolConfig),
}

/// What each file held at one moment, or why it could not be read.
pub(super) type Contents = Vec<Result<String, PoolsError>>;

#[derive(Debug, Default)]
pub(super) struct Sources {
    pub(super) layers: Vec<Layer>,
    /// A pool, and one that it closes after.
    pub(super) feeders: Vec<(String, String)>,
    overrides: Vec<Override>,
}

impl Sources {
    pub(super) fn has_files(&self) -> bool {
        self.layers.iter().any(|layer| matches!(layer, Layer::File { .. }))
    }

    pub(super) fn read(&self) -> Contents {
        let files = self.layers.iter().filter_map(|layer| match layer {
            Layer::File { path, .. } => Some(path),
            _ => None,
        });
        files.map(|path| file::read(path)).collect()
    }

    /// Reads the environment, once, because it cannot change from outside the process.
    pub(super) fn add_overrides(
        &mut self,
        prefix: &str,
        files: &Contents,
    ) -> Result<(), PoolsError> {
        self.overrides = Override::collect(prefix, &self.merge_layers(files)?)?;
        Ok(())
    }

    pub(super) fn declarations(&self, files: &Contents) -> Result<Vec<Declaration>, PoolsError> {
        let mut declared = self.merge_layers(files)?;
        for variable in &self.overrides {
            variable.apply(&mut declared)?;
        }
        for (pool, feeder) in &self.feeders {
            if declared.names().any(|name| name == pool) {
                declared.add_feeder(IN_CODE, pool, feeder);
            }
        }
        declared.finish()
    }

    /// Checks the names given in code, which `declarations` lets a reloaded file lose.
    pub(super) fn check_feeders(&self, declared: &[Declaration]) -> Result<(), PoolsError> {
        let names = || declared.iter().map(|pool| &pool.name);
        match self.feeders.iter().find(|(pool, _)| !names().any(|name| name == pool)) {
            None => Ok(()),
            Some((pool, _)) => {
                let (pool, known) = (quote(pool), list(names()));
                Err(PoolsError::new(format!("close_after names {pool}, but the pools are {known}")))
            }
        }
    }

    fn merge_layers(&self, files: &Contents) -> Result<Declarations, PoolsError> {
        let mut declared = Declarations::default();
        let mut files = files.iter();
        for layer in &self.layers {
            let (origin, pools) = match layer {
                Layer::File { path, shown_as } => {
                    let text = files.next().expect("`read` gives an entry for each file");
                    let text = text.as_deref().map_err(|error| error.clone().within(shown_as))?;
                    (shown_as.as_str(), Format::of(path).and_then(|format| format.pools(text)))
                }
                Layer::Text(format, text) => (IN_CODE, format.pools(text)),
                Layer::Pool(name, config) => {
                    declared.set_config(IN_CODE, name, config.clone());
                    continue;
                }
            };
            for (name, table) in pools.map_err(|problem| PoolsError::at(origin, problem))? {
                declared.merge(origin, &name, table)?;
            }
        }
        Ok(declared)
    }
}
