//! Reads a settings file as text.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use super::error::PoolsError;

pub(super) const MAX_FILE_BYTES: usize = 1 << 20;

/// The file's text: UTF-8, or UTF-16 if a byte-order mark says so.
pub(super) fn read(path: &Path) -> Result<String, PoolsError> {
    let unreadable = |error| PoolsError::caused("cannot be read", error);
    // Opening a FIFO, or reading a device, may wait for ever.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(PoolsError::new(
            "is not a regular file; give the path of one, or of a link to one",
        ));
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(PoolsError::new(
            "is larger than the limit of 1 MiB; check that it is the right file",
        ));
    }
    decode(bytes)
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| PoolsError::new("is not UTF-8 text; save it as UTF-8"))
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return String::from_utf8(bytes).ok(),
    };
    let (pairs, []) = rest.as_chunks() else { return None };
    String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok()
}
