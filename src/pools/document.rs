//! From a file's bytes to a table for each pool.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use ::config::{FileFormat, Format as _, Map, Value, ValueKind};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::config::{fold, quote};

const LARGEST_FILE: usize = 1 << 20;
const MOST_POOLS: usize = 1000;

pub(super) type Table = Map<String, Value>;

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
        let text = text.replace('\u{a0}', " ");
        let root = self.parse(&text).map_err(|message| printable(&message))?;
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

    fn parse(self, text: &str) -> Result<Value, String> {
        match self {
            Self::Toml => {
                FileFormat::Toml.parse(None, text).map(Value::from).map_err(|e| e.to_string())
            }
            // Unlike config's own YAML parser, this one bounds nesting and alias expansion.
            Self::Yaml => {
                let options = serde_saphyr::options! {
                    strict_booleans: true,
                    leading_zero_numbers_as_strings: true,
                    budget: serde_saphyr::budget! {
                        max_depth: 16,
                        max_nodes: 100_000,
                        max_total_scalar_bytes: 4 * LARGEST_FILE,
                        enforce_alias_anchor_ratio: false,
                    },
                };
                serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                    error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
                })
            }
        }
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
    if count > MOST_POOLS {
        return Err(format!("more than {MOST_POOLS} pools are declared; merge or remove some"));
    }
    Ok(())
}

/// YAML's `mail:` with nothing under it is an empty table, like TOML's `[pools.mail]`.
fn table(value: Value) -> Option<Table> {
    match value.kind {
        ValueKind::Table(table) => Some(table),
        ValueKind::Nil => Some(Table::new()),
        _ => None,
    }
}

/// The file's text: UTF-8, or UTF-16 if a byte-order mark says so.
pub(super) fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot be read: {error}"))?;
    if bytes.len() > LARGEST_FILE {
        return Err("is larger than the limit of 1 MiB; check that it is the right file".to_owned());
    }
    let decoder =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&bytes[..]);
    io::read_to_string(decoder)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| "is not UTF-8 text; save it as UTF-8".to_owned())
}
