//! Says where a set's pools come from.

use std::fmt;
use std::path::{self, Path};

use super::document::Format;
use super::environment::DEFAULT_PREFIX;
use super::error::{PoolsError, list};
use super::handle::Pools;
use super::set::{Hooks, Set};
use super::sources::{Layer, Sources};
use crate::worker_state::StateFactory;
use crate::{ExecutorBuilder, PoolConfig};

/// Builds [`Pools`] from layers. Each layer overrides the earlier ones key by key, and environment
/// variables override them all.
///
/// ```
/// use crewpool::{PoolConfig, Pools};
///
/// let pools = Pools::builder()
///     .toml("[pools.mail]\nmax_threads = 4")
///     .pool("audit", PoolConfig::default())
///     .close_after("audit", "mail")
///     .hooks(|_name, pool| pool.on_failure(|failure| eprintln!("{failure}")))
///     .build()?;
/// assert_eq!(pools.all().len(), 2);
/// # Ok::<(), crewpool::PoolsError>(())
/// ```
#[must_use = "a builder does nothing until `build` is called"]
pub struct PoolsBuilder {
    sources: Sources,
    env_prefix: String,
    hooks: Vec<Hooks>,
    /// The pools that `worker_state` has named.
    stateful: Vec<String>,
}

impl Pools {
    /// Builds the pools that a `.toml`, `.yaml` or `.yml` file declares, with overrides from
    /// variables such as `CREWPOOL_POOLS_MAIL_MAX_THREADS`.
    ///
    /// # Errors
    /// As for [`PoolsBuilder::build`].
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, PoolsError> {
        Self::builder().file(path).build()
    }

    /// Starts a set with hooks, or from something other than one file.
    pub fn builder() -> PoolsBuilder {
        PoolsBuilder {
            sources: Sources::default(),
            env_prefix: DEFAULT_PREFIX.into(),
            hooks: Vec::new(),
            stateful: Vec::new(),
        }
    }
}

impl PoolsBuilder {
    fn layer(mut self, layer: Layer) -> Self {
        self.sources.layers.push(layer);
        self
    }

    /// Adds a `.toml`, `.yaml` or `.yml` file.
    pub fn file(self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        // Absolute, to survive a change of directory; not canonical, to follow a swapped symlink.
        let absolute = path::absolute(path).unwrap_or_else(|_| path.to_owned());
        self.layer(Layer::File { path: absolute, shown_as: path.display().to_string() })
    }

    /// Adds TOML text, such as defaults from `include_str!`.
    pub fn toml(self, text: impl Into<String>) -> Self {
        self.layer(Layer::Text(Format::Toml, text.into()))
    }

    /// Adds YAML text.
    pub fn yaml(self, text: impl Into<String>) -> Self {
        self.layer(Layer::Text(Format::Yaml, text.into()))
    }

    /// Adds a pool with every setting given, such as one nested in the application's own settings.
    pub fn pool(self, name: impl Into<String>, config: PoolConfig) -> Self {
        self.layer(Layer::Pool(name.into(), config))
    }

    /// Keeps `pool` open until `feeder` has closed, in addition to what a file's `close_after` says.
    pub fn close_after(mut self, pool: impl Into<String>, feeder: impl Into<String>) -> Self {
        self.sources.feeders.push((pool.into(), feeder.into()));
        self
    }

    /// Reads overrides from `<prefix>_<POOL>_<KEY>`. Default: `CREWPOOL_POOLS`.
    ///
    /// A variable under the prefix that names no pool of this set is an error, so two sets in one
    /// process need a prefix each.
    pub fn env_prefix(mut self, prefix: impl Into<String>) -> Self {
        self.env_prefix = prefix.into();
        self
    }

    /// Attaches hooks. `attach` gets the name and builder of each pool, also of one that a reload
    /// adds. Settings come from the layers alone: those made on this builder are overwritten.
    pub fn hooks(
        mut self,
        attach: impl Fn(&str, ExecutorBuilder) -> ExecutorBuilder + Send + Sync + 'static,
    ) -> Self {
        self.hooks.push(Box::new(attach));
        self
    }

    /// Gives each worker of the pool of this name its own state, as
    /// [`build_with_state`](ExecutorBuilder::build_with_state) does. Get it with [`Pools::get_with_state`].
    ///
    /// ```
    /// let builder = crewpool::Pools::builder().toml("[pools.spool]");
    /// let pools = builder.worker_state("spool", || tempfile::tempfile()).build()?;
    /// let spool = pools.get_with_state::<std::fs::File>("spool").unwrap();
    /// assert_eq!(spool.submit(|file| file.metadata())?.join()??.len(), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn worker_state<S: 'static, E: fmt::Display>(
        mut self,
        pool: impl Into<String>,
        make: impl Fn() -> Result<S, E> + Send + Sync + 'static,
    ) -> Self {
        let (wanted, factory) = (pool.into(), StateFactory::new(make));
        self.stateful.push(wanted.clone());
        self.hooks(
            move |name, pool| {
                if name == wanted { pool.worker_state(factory.clone()) } else { pool }
            },
        )
    }

    /// Reads the layers and the environment, and builds the pools.
    ///
    /// # Errors
    /// If a file cannot be read, or anything in it or in the environment is wrong or ambiguous.
    pub fn build(mut self) -> Result<Pools, PoolsError> {
        if self.sources.layers.is_empty() {
            return Err(PoolsError::new(
                "no pool is declared; call `file`, `toml`, `yaml` or `pool`",
            ));
        }
        let files = self.sources.read();
        self.sources.add_overrides(&self.env_prefix, &files)?;
        let declared = self.sources.declarations(&files)?;
        self.sources.check_feeders(&declared)?;
        let names = Vec::from_iter(declared.iter().map(|pool| pool.name.clone()));
        if let Some(unknown) = self.stateful.iter().find(|name| !names.contains(name)) {
            return Err(PoolsError::new(format!(
                "`worker_state` names the pool {unknown:?}; declare it, or use one of {}",
                list(&names)
            )));
        }

        let pools = Pools::new(Set::new(self.sources, self.hooks, files));
        pools.set.apply(declared)?;
        Ok(pools)
    }
}

impl fmt::Debug for PoolsBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolsBuilder")
            .field("sources", &self.sources)
            .field("env_prefix", &self.env_prefix)
            .finish_non_exhaustive()
    }
}
