//! Brings the live pools into line with their declarations, wholly or not at all.

use std::sync::Arc;
use std::time::SystemTime;

use tracing::{error, info, warn};

use super::declaration::{Declaration, closing_order};
use super::error::PoolsError;
use super::roster::Member;
use super::set::Set;
use super::sources::Contents;
use crate::log::{emit, flush};
use crate::stats::ReloadState;
use crate::sync::contain;
use crate::{ConfigError, ThreadPoolExecutor};

const CLOSED: &str = "the pools are closed, so they cannot be reloaded; build a new set";

impl Set {
    pub(super) fn reload(&self) -> Result<(), PoolsError> {
        let mut last_read = self.last_read.lock();
        *last_read = self.sources.read();
        self.reload_from(&last_read)
    }

    pub(super) fn reload_from(&self, files: &Contents) -> Result<(), PoolsError> {
        let outcome = self.sources.declarations(files).and_then(|declared| self.apply(declared));
        let refused = outcome.as_ref().err().map(|why| (SystemTime::now(), why.to_string().into()));
        let members = self.roster.read().members.clone();
        for Member { pool, is_declared, .. } in members {
            pool.note_reload(ReloadState { refused: refused.clone(), is_undeclared: !is_declared });
        }
        let logged = outcome.clone();
        emit(move || match logged {
            Ok(()) => info!(target: "crewpool", "configuration reloaded"),
            Err(error) => {
                error!(target: "crewpool", %error, "reload failed; the pools keep their settings")
            }
        });
        flush();
        outcome
    }

    pub(super) fn apply(&self, declared: Vec<Declaration>) -> Result<(), PoolsError> {
        let mut next = self.roster.read().clone();
        if next.sealed {
            return Err(PoolsError::new(CLOSED));
        }
        let live = next.members.len();

        // Everything that can fail comes before anything that a user can see.
        next.members.iter_mut().for_each(|member| member.is_declared = false);
        let mut added = Vec::new();
        for declaration in declared {
            let Some(index) = next.position(&declaration.name) else {
                added.push(declaration);
                continue;
            };
            let member = &mut next.members[index];
            let Declaration { name, config, .. } = &declaration;
            let allowed = member.pool.config().validate_change(config, name);
            let allowed = allowed.and_then(|()| member.pool.scheduler().hooks.allow(config, name));
            allowed.map_err(|error| blame(&declaration, &error))?;
            member.declaration = Arc::new(declaration);
            member.is_declared = true;
        }
        let everyone = next.members.iter().map(|member| &*member.declaration).chain(&added);
        next.closing_order = closing_order(&everyone.collect::<Vec<_>>())?;
        for declaration in added {
            let pool = self.build_pool(&declaration)?;
            next.members.push(Member {
                pool,
                declaration: Arc::new(declaration),
                is_declared: true,
            });
        }

        let mut roster = self.roster.write();
        if roster.sealed {
            return Err(PoolsError::new(CLOSED));
        }
        roster.clone_from(&next);
        drop(roster);

        for Member { pool, declaration, is_declared } in &next.members[..live] {
            if !is_declared {
                let pool = declaration.name.clone();
                emit(
                    move || warn!(target: "crewpool", pool, "no longer declared; kept until restart"),
                );
            } else {
                // Checked above. This also logs each old and new value.
                let applied = pool.apply(|config| config.clone_from(&declaration.config));
                applied.map_err(|error| blame(declaration, &error))?;
            }
        }
        Ok(())
    }

    fn build_pool(&self, declaration: &Declaration) -> Result<ThreadPoolExecutor, PoolsError> {
        let Declaration { name, config, origin, .. } = declaration;
        let bare = ThreadPoolExecutor::builder(name);
        let hooked = contain(|| self.hooks.iter().fold(bare, |pool, attach| attach(name, pool)))
            .ok_or_else(|| PoolsError::in_pool(origin, name, "the `hooks` callback panicked"))?;
        // Setting a count says that equal counts are meant, even with `auto_size`.
        hooked
            .config(config.clone())
            .max_threads(config.max_threads)
            .build()
            .map_err(|error| blame(declaration, &error))
    }
}

fn blame(declaration: &Declaration, error: &ConfigError) -> PoolsError {
    PoolsError::caused(&declaration.origin, error.clone())
}
