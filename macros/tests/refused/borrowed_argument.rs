use std::borrow::Cow;

use crewpool_macros::offload;

#[offload("mail")]
fn plain(_to: &str, _attempt: u32, _body: &mut [u8]) {}

#[offload("mail")]
fn nested(_to: Option<&str>, _subject: Cow<'_, str>) {}

#[offload("mail")]
fn named<'a>(_to: &'a str) {}

fn main() {}
