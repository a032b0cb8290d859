//! The batch example, on a tree of its own.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use rustix::process::Signal;
use tempfile::TempDir;

use crate::service::Service;

const OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
const OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
const OF_A_MILLION_AS: &str = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0";

fn tree_with_a_first_file() -> TempDir {
    let tree = tempfile::tempdir().unwrap();
    fs::write(tree.path().join("a"), "abc").unwrap();
    tree
}

/// It takes no space, and longer to hash than any test waits.
fn add_endless_file(tree: &TempDir) {
    File::create(tree.path().join("endless")).unwrap().set_len(1 << 40).unwrap();
}

fn start(tree: &TempDir) -> Service {
    Service::start_with_only(&crate::build("hash_tree"), &[tree.path().to_str().unwrap()])
}

/// Its exit code and lines, with the tree's own path left out.
fn ending(mut program: Service, tree: &TempDir) -> (Option<i32>, Vec<String>) {
    let code = program.exit_status().code();
    let output = program.output().replace(tree.path().to_str().unwrap(), "");
    (code, output.lines().map(str::to_owned).collect())
}

#[test]
fn it_prints_the_digest_of_every_file_in_order() {
    let tree = tree_with_a_first_file();
    fs::write(tree.path().join("b"), "a".repeat(1_000_000)).unwrap();
    fs::create_dir(tree.path().join("c")).unwrap();
    let mut expected = vec![format!("{OF_ABC}  /a"), format!("{OF_A_MILLION_AS}  /b")];
    for number in 0..2_000 {
        File::create(tree.path().join(format!("c/{number:04}"))).unwrap();
        expected.push(format!("{OF_NOTHING}  /c/{number:04}"));
    }
    assert_eq!(ending(start(&tree), &tree), (Some(0), expected));
}

#[test]
fn it_stops_at_the_first_error_and_names_the_file() {
    let tree = tree_with_a_first_file();
    fs::create_dir(tree.path().join("b")).unwrap();
    symlink("nowhere", tree.path().join("b/broken")).unwrap();
    add_endless_file(&tree);
    let (code, lines) = ending(start(&tree), &tree);
    assert_eq!((code, lines.len(), &lines[0]), (Some(1), 2, &format!("{OF_ABC}  /a")));
    assert!(
        lines[1].starts_with("error: /b/broken") && lines[1].contains("No such file"),
        "{lines:?}"
    );
}

#[test]
fn it_stops_in_the_middle_of_a_file_at_ctrl_c() {
    let tree = tree_with_a_first_file();
    add_endless_file(&tree);
    let mut program = start(&tree);
    program.wait_for("first digest", |it| it.output().contains(OF_ABC).then_some(()));
    program.signal(Signal::INT);
    let expected = vec![format!("{OF_ABC}  /a"), "error: /endless: interrupted".to_owned()];
    assert_eq!(ending(program, &tree), (Some(1), expected));
}
