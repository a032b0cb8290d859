//! The tree, of bounded depth, that a settings file is parsed into, and the parsing of TOML.

use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::parser::{Event, EventKind, RecursionGuard, parse_document};

use crate::config::Scalar;

/// A valid file is four deep: the document, `pools`, a pool and its `close_after`. YAML's `<<`
/// adds a level or two.
pub(super) const MAX_DEPTH: u32 = 8;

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
