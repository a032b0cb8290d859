//! From a file's text to a table for each pool.

use std::path::Path;

use super::syntax::{Node, Table, parse_toml};
use super::yaml::parse_yaml;
use crate::config::{Scalar, fold, quote};

const MAX_POOLS: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Format {
    Toml,
    Yaml,
}

impl Format {
    pub(super) fn of(path: &Path) -> Result<Self, String> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Ok(Self::Toml),
            Some("yaml" | "yml") => Ok(Self::Yaml),
            _ => Err("the format is unknown; end the name in .toml, .yaml or .yml".to_owned()),
        }
    }

    /// Each pool's name and keys, in the order written.
    pub(super) fn pools(self, text: &str) -> Result<Vec<(String, Table)>, String> {
        let example = match self {
            Self::Toml => "a pool looks like `[pools.mail]` above `max_threads = 8`",
            Self::Yaml => "a pool looks like `pools: { mail: { max_threads: 8 } }`",
        };
        let not_a_table = |what: &str| format!("{what} is not a table; {example}");

        // Text pasted from a web page has no-break spaces, which nobody can see and both parsers refuse.
        let text = text.trim_start_matches('\u{feff}').replace('\u{a0}', " ");
        // TOML alone refuses a lone carriage return as the end of a line.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let root = match self {
            Self::Toml => parse_toml(&text),
            Self::Yaml => parse_yaml(&text),
        };
        let root = root.map_err(|message| printable(&message))?;
        let mut pools = Vec::new();
        for (key, section) in table(root).ok_or_else(|| not_a_table("the text"))? {
            if fold(&key) != "pools" {
                return Err(format!("unknown key {} at the top level; {example}", quote(&key)));
            }
            for (name, keys) in table(section).ok_or_else(|| not_a_table("pools"))? {
                if pools.iter().any(|(earlier, _)| *earlier == name) {
                    return Err(format!("pool {} is declared twice; keep one", quote(&name)));
                }
                let keys =
                    table(keys).ok_or_else(|| not_a_table(&format!("pool {}", quote(&name))))?;
                pools.push((name, keys));
                check_pool_count(pools.len())?;
            }
        }
        if pools.is_empty() {
            return Err(format!("no pool is declared; {example}"));
        }
        Ok(pools)
    }
}

/// A parser's message quotes the input, which may have endless lines or a terminal's escape codes.
fn printable(message: &str) -> String {
    let lines = message.lines().take(12).map(|line| {
        let line = line.replace('\t', " ").replace(char::is_control, "\u{fffd}");
        let (shown, rest) = line.split_at(line.floor_char_boundary(160));
        format!("{}{}", shown.trim_end(), if rest.is_empty() { "" } else { "..." })
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn check_pool_count(count: usize) -> Result<(), String> {
    if count > MAX_POOLS {
        return Err(format!("more than {MAX_POOLS} pools are declared; merge or remove some"));
    }
    Ok(())
}

/// YAML's `mail:` with nothing under it is an empty table, like TOML's `[pools.mail]`.
fn table(node: Node) -> Option<Table> {
    match node {
        Node::Table(table) => Some(table),
        Node::Scalar(Scalar::Null) => Some(Table::new()),
        _ => None,
    }
}
