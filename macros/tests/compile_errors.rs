//! What `#[offload]` refuses, and how it says so.

#[test]
fn each_refusal_says_what_to_write() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
