//! The group that a user puts a task in.

use std::hash::{Hash, Hasher};
use std::io::Write;

use smallvec::SmallVec;

use super::constraints::Key;

/// A longer name is cut. The whole value still decides which group it is.
const MAX_NAME_BYTES: usize = 48;

/// A group's position in its pool's table, for as long as it has a task there.
pub(crate) type GroupIndex = u32;
/// The group of the tasks that have none.
pub(crate) const UNGROUPED: GroupIndex = 0;
/// Marks a task whose group the pool has yet to look up.
pub(crate) const UNRESOLVED: GroupIndex = GroupIndex::MAX;

#[derive(Clone, Debug)]
pub(crate) struct GroupTag {
    pub key: Key,
    name: Name,
}

impl GroupTag {
    pub fn of(value: impl Hash) -> Self {
        let mut name = Name::default();
        value.hash(&mut name);
        Self { key: Key::of(value), name }
    }

    pub fn name(&self) -> String {
        let cut = if self.name.is_cut { "…" } else { "" };
        format!("{}{cut}", String::from_utf8_lossy(&self.name.text).trim_end_matches('\u{fffd}'))
    }
}

/// Spells out what a value feeds a hasher, which is all that `Hash` lets the pool see of it.
#[derive(Clone, Debug, Default)]
struct Name {
    text: SmallVec<[u8; MAX_NAME_BYTES]>,
    is_cut: bool,
    /// `Hash` follows a string with one more byte, which is not part of it.
    follows_text: bool,
}

impl Name {
    fn push(&mut self, bytes: &[u8]) {
        let room = MAX_NAME_BYTES - self.text.len();
        self.text.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.is_cut |= bytes.len() > room;
    }

    fn begin_part(&mut self) {
        self.follows_text = false;
        if !self.text.is_empty() {
            self.push(b"/");
        }
    }

    fn push_formatted(&mut self, value: std::fmt::Arguments<'_>) {
        let mut digits = std::io::Cursor::new([0; 40]);
        let _ = digits.write_fmt(value);
        self.push(&digits.get_ref()[..digits.position() as usize]);
    }
}

macro_rules! write_in_decimal {
    ($($method:ident: $integer:ty),*) => {$(
        fn $method(&mut self, value: $integer) {
            self.begin_part();
            self.push_formatted(format_args!("{value}"));
        }
    )*};
}

impl Hasher for Name {
    write_in_decimal!(write_u16: u16, write_u32: u32, write_u64: u64, write_u128: u128);
    write_in_decimal!(write_i16: i16, write_i32: i32, write_i64: i64, write_i128: i128);
    write_in_decimal!(write_i8: i8, write_usize: usize, write_isize: isize);

    fn write_u8(&mut self, value: u8) {
        if !(std::mem::take(&mut self.follows_text) && value == 0xff) {
            self.write_u16(value.into());
        }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.begin_part();
        self.follows_text = true;
        match std::str::from_utf8(bytes) {
            Ok(text) if !text.contains(char::is_control) => self.push(bytes),
            _ => bytes
                .iter()
                .take(MAX_NAME_BYTES)
                .for_each(|byte| self.push_formatted(format_args!("{byte:02x}"))),
        }
    }

    fn finish(&self) -> u64 {
        unreachable!("a name is not a hash")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_named_after_its_value() {
        assert_eq!(GroupTag::of("acme").name(), "acme");
        assert_eq!(GroupTag::of(("eu", -17_i64, 255_u8)).name(), "eu/-17/255");
        assert_eq!(GroupTag::of(u128::MAX).name(), u128::MAX.to_string());
        assert_eq!(GroupTag::of("a\nb").name(), "610a62");
        assert_eq!(
            GroupTag::of(format!("x{}", "é".repeat(100))).name(),
            format!("x{}…", "é".repeat(23))
        );
    }
}
