//! Builds the tree of a YAML text from the parser's events.
//!
//! The libraries that do this step bring ten more crates, or expand aliases without limit.

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, Tag};
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::MAX_FILE_BYTES;
use super::syntax::{MAX_DEPTH, Node, Table};
use crate::config::{Scalar, quote};

/// For the tree and the anchors' copies, in nodes and bytes of text. An alias counts in full.
const MAX_SIZE: usize = 8 * MAX_FILE_BYTES;

pub(super) fn parse_yaml(text: &str) -> Result<Node, String> {
    let (events, anchors) = (Parser::new_from_str(text), FxHashMap::default());
    let mut reader = Reader { events, anchors, size: 0, line: 1 };
    let mut root = None;
    loop {
        match reader.next()? {
            Event::StreamEnd { .. } => return Ok(root.unwrap_or(Node::Scalar(Scalar::Null))),
            event if event.is_node() => match reader.node(event, 0)? {
                // A stray `---` begins an empty document.
                Node::Scalar(Scalar::Null) => {}
                _ if root.is_some() => return reader.refuse("is in a second document; keep one"),
                node => root = Some(node),
            },
            _ => {}
        }
    }
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    anchors: FxHashMap<usize, Anchored>,
    size: usize,
    /// Of the latest event.
    line: usize,
}

#[derive(Clone)]
struct Anchored {
    node: Node,
    size: usize,
}

impl<'a> Reader<'a> {
    fn refuse<T>(&self, why: &str) -> Result<T, String> {
        Err(format!("line {} {why}", self.line))
    }

    fn next(&mut self) -> Result<Event<'a>, String> {
        let Some(next) = self.events.next() else { return self.refuse("ends too early") };
        let (event, Span { start, .. }) = next.map_err(|error| {
            let (line, column) = (error.marker().line(), error.marker().col() + 1);
            format!("line {line}, column {column}: {}", error.info())
        })?;
        self.line = start.line();
        Ok(event)
    }

    fn grow(&mut self, size: usize) -> Result<(), String> {
        self.size += size;
        if self.size > MAX_SIZE {
            return self.refuse("makes the text too large; check its aliases");
        }
        Ok(())
    }

    /// Reads the node that `event` begins.
    fn node(&mut self, event: Event<'a>, depth: u32) -> Result<Node, String> {
        let (anchor, size_before) = (event.anchor_id(), self.size);
        self.grow(size_of::<Node>() + event.scalar().map_or(0, |(text, _)| text.len()))?;
        let node = match event {
            Event::Scalar { value, style, tag, .. } => scalar(&value, style, tag.as_deref()),
            Event::Alias { anchor_id, .. } => {
                let Some(Anchored { node, size }) = self.anchors.get(&anchor_id).cloned() else {
                    return self.refuse("has an alias inside its own anchor");
                };
                self.grow(size)?;
                node
            }
            Event::SequenceStart { .. } if depth < MAX_DEPTH => self.list(depth + 1)?,
            Event::MappingStart { .. } if depth < MAX_DEPTH => self.table(depth + 1)?,
            _ => return self.refuse(TOO_DEEP),
        };
        if let Some(anchor) = anchor {
            // Anchors that hold aliases could otherwise nest without limit.
            if height(&node) > MAX_DEPTH {
                return self.refuse(TOO_DEEP);
            }
            let size = self.size - size_before;
            self.grow(size)?;
            self.anchors.insert(anchor, Anchored { node: node.clone(), size });
        }
        Ok(node)
    }

    fn list(&mut self, depth: u32) -> Result<Node, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Node::List(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    fn table(&mut self, depth: u32) -> Result<Node, String> {
        let (mut table, mut keys, mut merged) = (Table::new(), FxHashSet::default(), Vec::new());
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                // A table's own keys win over merged ones, and an earlier merge over a later one.
                table.extend(merged.into_iter().filter(|(key, _)| keys.insert(String::clone(key))));
                return Ok(Node::Table(table));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            // A key is kept as it was spelled, so that a pool can be named `007` or `1.10`.
            let spelled = event.scalar().map(|(text, _)| text.to_owned());
            let key = match (spelled, self.node(event, depth)?) {
                (Some(key), _) | (None, Node::Scalar(Scalar::Text(key))) => key,
                _ => return self.refuse("has a key that is not text"),
            };
            if !is_merge && !keys.insert(key.clone()) {
                return self.refuse(&format!("has the duplicate key {}; keep one", quote(&key)));
            }
            let event = self.next()?;
            match self.node(event, depth)? {
                value if is_merge => self.merge(value, &mut merged)?,
                value => table.push((key, value)),
            }
        }
    }

    fn merge(&self, value: Node, merged: &mut Table) -> Result<(), String> {
        match value {
            Node::Table(entries) => merged.extend(entries),
            Node::List(items) => items.into_iter().try_for_each(|item| self.merge(item, merged))?,
            Node::Scalar(Scalar::Null) => {}
            Node::Scalar(_) => return self.refuse("has a `<<` that is not given a table"),
        }
        Ok(())
    }
}

const TOO_DEEP: &str = "is nested too deeply; check that it is the right file";

fn height(node: &Node) -> u32 {
    match node {
        Node::Scalar(_) => 0,
        Node::List(items) => 1 + items.iter().map(height).max().unwrap_or(0),
        Node::Table(entries) => 1 + entries.iter().map(|(_, it)| height(it)).max().unwrap_or(0),
    }
}

/// A number with a leading zero stays text, because YAML 1.1 and 1.2 read it differently.
fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Node {
    let is_text = match tag.and_then(Tag::core_suffix) {
        Some(kind) => kind == "str",
        None => !matches!(style, ScalarStyle::Plain { .. }),
    };
    let digits = text.trim_start_matches(['+', '-']);
    let is_padded = matches!(digits.as_bytes(), [b'0', b'0'..=b'9' | b'_', ..]);
    let is_number = digits.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    Node::Scalar(match text {
        _ if is_text || is_padded => Scalar::Text(text.to_owned()),
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "true" | "True" | "TRUE" => Scalar::Flag(true),
        "false" | "False" | "FALSE" => Scalar::Flag(false),
        _ if is_number && let Some(number) = whole(&text.to_ascii_lowercase()) => {
            Scalar::Whole(number)
        }
        _ if is_number && text.parse::<f64>().is_ok() => Scalar::Float(text.to_owned()),
        _ => Scalar::Text(text.to_owned()),
    })
}

fn whole(text: &str) -> Option<i128> {
    let (prefix, radix) = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, _)| text.trim_start_matches(['+', '-']).starts_with(prefix))
        .unwrap_or(("", 10));
    i128::from_str_radix(&text.replacen(prefix, "", 1).replace('_', ""), radix).ok()
}
