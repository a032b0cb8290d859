//! The manual names only tests that exist, and all of its Rust is compiled.

use std::fs;
use std::path::Path;

/// `name` is a test's binary, modules and function, such as `pool::handles::some_test`.
fn exists(name: &str) -> bool {
    let (module, function) = name.rsplit_once("::").unwrap();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(module.replace("::", "/"));
    let source = fs::read_to_string(path.with_extension("rs"))
        .or_else(|_| fs::read_to_string(path.join("mod.rs")))
        .unwrap_or_default();
    source.split("\n\n").any(|item| {
        let is_test = item.contains("#[test]") || item.contains("#[tokio::test");
        is_test && item.contains(&format!("fn {function}()"))
    })
}

#[test]
fn every_guarantee_names_tests_that_exist() {
    assert!(!exists("pool::manual::exists") && !exists("pool::absent::test"));
    let lines = include_str!("../../docs/guarantees.md").lines();
    let rows = lines.filter(|line| line.starts_with("| ") && !line.ends_with("| Tests |"));
    let rows = Vec::from_iter(rows);
    assert!(!rows.is_empty());
    for row in rows {
        let tests = row.trim_end_matches('|').rsplit('|').next().unwrap();
        for name in tests.split("<br>").map(|name| name.trim().trim_matches('`')) {
            assert!(name.contains("::") && exists(name), "there is no test {name:?} for {row}");
        }
    }
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let (_, listed) = include_str!("../../src/lib.rs").split_once("pages!(").unwrap();
    let listed = Vec::from_iter(listed.split([' ', ')']));
    for page in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs")).unwrap() {
        let page = page.unwrap().path();
        if page.is_file() && fs::read_to_string(&page).unwrap().contains("```rust") {
            assert!(listed.contains(&page.file_stem().unwrap().to_str().unwrap()), "{page:?}");
        }
    }
}
