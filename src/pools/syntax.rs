//! Parses TOML and YAML into one kind of tree, of bounded depth.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::parser::{Event, EventKind, RecursionGuard, parse_document};

use super::file::MAX_FILE_BYTES;
use crate::config::Scalar;

/// A valid file is four deep: the document, `pools`, a pool and its `close_after`. YAML's `<<`
/// adds a level or two.
const MAX_DEPTH: u32 = 8;

/// Keys and values, in the order written.
pub(super) type Table = Vec<(String, Node)>;

#[derive(Clone, Debug)]
pub(super) enum Node {
    Scalar(Scalar),
    List(Vec<Node>),
    Table(Table),
}

impl Node {
    pub(super) fn into_scalar(self) -> Scalar {
        match self {
            Self::Scalar(scalar) => scalar,
            Self::List(_) => Scalar::List,
            Self::Table(_) => Scalar::Table,
        }
    }
}

pub(super) fn parse_toml(text: &str) -> Result<Node, String> {
    if let Some(offset) = first_too_deep(text) {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        return Err(format!("line {line} is nested too deeply; check that it is the right file"));
    }
    let root = DeTable::parse(text).map_err(|error| error.to_string())?;
    Ok(from_toml(DeValue::Table(root.into_inner())))
}

/// The offset at which open brackets and the dots of their keys first add up to `MAX_DEPTH`.
///
/// `toml` allows 80 brackets with 80 dots each, and even dropping such a tree overflows a stack.
/// It also builds the tree of a text with errors, so this check must not stop at the first.
fn first_too_deep(text: &str) -> Option<usize> {
    let (mut outer_depths, mut dots, mut found) = (Vec::new(), 0, None);
    let mut measure = |event: Event| {
        let depth = outer_depths.last().unwrap_or(&0) + dots;
        if depth >= MAX_DEPTH {
            found.get_or_insert(event.span().start());
        }
        match event.kind() {
            EventKind::KeySep => dots += 1,
            EventKind::InlineTableOpen | EventKind::ArrayOpen => {
                outer_depths.push(depth + 1);
                dots = 0;
            }
            EventKind::InlineTableClose | EventKind::ArrayClose => {
                outer_depths.pop();
                dots = 0;
            }
            EventKind::Scalar | EventKind::StdTableClose | EventKind::ArrayTableClose => dots = 0,
            EventKind::Newline if outer_depths.is_empty() => dots = 0,
            _ => {}
        }
    };
    let tokens = Source::new(text).lex().into_vec();
    parse_document(&tokens, &mut RecursionGuard::new(&mut measure, MAX_DEPTH), &mut ());
    found
}

fn from_toml(value: DeValue<'_>) -> Node {
    Node::Scalar(match value {
        DeValue::Table(table) => {
            let mut entries = Vec::from_iter(table);
            entries.sort_by_key(|(key, _)| key.span().start);
            let entries = (entries.into_iter())
                .map(|(key, value)| (key.into_inner().into_owned(), from_toml(value.into_inner())));
            return Node::Table(entries.collect());
        }
        DeValue::Array(items) => {
            return Node::List(items.into_iter().map(|i| from_toml(i.into_inner())).collect());
        }
        DeValue::String(text) => Scalar::Text(text.into_owned()),
        DeValue::Datetime(time) => Scalar::Text(time.to_string()),
        DeValue::Boolean(flag) => Scalar::Flag(flag),
        DeValue::Float(number) => Scalar::Float(number.to_string()),
        DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
            .map_or_else(|_| Scalar::Text(number.to_string()), Scalar::Whole),
    })
}

pub(super) fn parse_yaml(text: &str) -> Result<Node, String> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH as usize,
            max_nodes: 100_000,
            max_total_scalar_bytes: 4 * MAX_FILE_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let root: Yaml = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| error.render_with_formatter(&serde_saphyr::UserMessageFormatter))?;
    Ok(from_yaml(root, "", text))
}

/// A YAML tree with each value's position, because serde forgets how a float was spelled.
enum Yaml {
    Scalar(Scalar),
    Float,
    List(Vec<Spanned<Yaml>>),
    Table(Vec<(String, Spanned<Yaml>)>),
}

fn from_yaml(value: Yaml, spelling: &str, text: &str) -> Node {
    let child = |child: Spanned<Yaml>| {
        let span = child.defined.span();
        let start = span.byte_offset().unwrap_or_default() as usize;
        let spelling = text.get(start..start + span.byte_len().unwrap_or_default() as usize);
        from_yaml(child.value, spelling.unwrap_or_default(), text)
    };
    match value {
        Yaml::Scalar(scalar) => Node::Scalar(scalar),
        Yaml::Float => Node::Scalar(Scalar::Float(spelling.to_owned())),
        Yaml::List(items) => Node::List(items.into_iter().map(child).collect()),
        Yaml::Table(entries) => {
            Node::Table(entries.into_iter().map(|(key, value)| (key, child(value))).collect())
        }
    }
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(YamlVisitor)
    }
}

struct YamlVisitor;

impl<'de> Visitor<'de> for YamlVisitor {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table, a list, a number, text, true or false")
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Scalar::Null))
    }

    fn visit_none<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Scalar::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Scalar::Flag(flag)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Scalar::Whole(number.into())))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Scalar::Whole(number.into())))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Yaml, E> {
        Ok(Yaml::Float)
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Scalar(Scalar::Text(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Yaml, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        items.collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Yaml, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry().transpose());
        entries.collect::<Result<_, _>>().map(Yaml::Table)
    }
}
