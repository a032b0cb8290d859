//! Shows that the models can fail: breaks a copy of the source in one way at a time, and requires
//! the model of that guarantee to notice.
//!
//! The copy is built once, with every break in it behind a test of an environment variable.

mod list;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use list::MUTATIONS;

pub struct Mutation {
    /// What goes wrong.
    fault: &'static str,
    /// Under `src/`.
    file: &'static str,
    /// An expression that occurs exactly once in the file. If it needs more text around it for that,
    /// it is the part between `[[` and `]]`.
    from: &'static str,
    /// An expression of the same type. Nothing stands for `()`.
    to: &'static str,
    caught_by: &'static str,
}

impl Mutation {
    /// The text before the expression, the expression, and the text after it.
    fn parts(&self) -> [&'static str; 3] {
        let (before, rest) = self.from.split_once("[[").unwrap_or(("", self.from));
        let (expression, after) = rest.rsplit_once("]]").unwrap_or((rest, ""));
        [before, expression, after]
    }
}

/// Added to the copy's `lib.rs`.
const SWITCH: &str = r#"
fn has_fault(fault: &str) -> bool {
    use std::sync::LazyLock;
    static CHOSEN: LazyLock<String> = LazyLock::new(|| std::env::var("MODEL_FAULT").unwrap());
    *CHOSEN == fault
}
"#;

/// What the models' build reads. Cargo looks for the files of every target, even unbuilt ones.
const COPIED: [&str; 6] = ["Cargo.toml", "src", "macros", "benches", "examples", "tests/model"];

struct Scratch(PathBuf);

impl Scratch {
    fn of_project() -> Self {
        // A fixed place lets the compiler reuse its work from the last run.
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mutant");
        if root.exists() {
            fs::remove_dir_all(&root).unwrap();
        }
        fs::create_dir_all(&root).unwrap();
        let project = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let mut copy = Command::new("cp");
        copy.current_dir(project).args(["-R", "--parents"]).args(COPIED).arg(&root);
        assert!(copy.status().unwrap().success(), "could not copy the project");
        let lib = root.join("src/lib.rs");
        fs::write(&lib, fs::read_to_string(&lib).unwrap() + SWITCH).unwrap();
        Self(root)
    }

    /// Returns a complaint if the mutation does not fit the source.
    fn insert(&self, mutation: &Mutation) -> Option<String> {
        let Mutation { fault, file, from, to, .. } = mutation;
        let (path, old) = (self.0.join("src").join(file), mutation.parts().concat());
        let text = fs::read_to_string(&path).unwrap_or_default();
        let count = text.matches(&old).count();
        if count != 1 {
            return Some(format!("{fault}: `{from}` occurs {count} times in src/{file}"));
        }
        let [before, expression, after] = mutation.parts();
        let choice = format!("if crate::has_fault({fault:?}) {{ {to} }} else {{ {expression} }}");
        fs::write(path, text.replace(&old, &format!("{before}({choice}){after}"))).unwrap();
        None
    }

    fn models<'a>(&self, fault: &str, names: impl IntoIterator<Item = &'a str>) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(self.0.join("tests/model"))
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."))
            .env("MODEL_FAULT", fault)
            .args(["test", "--quiet", "--test", "models", "--"])
            .args(names);
        cargo
    }

    fn complaint_about_run(&self, mutation: &Mutation) -> Option<String> {
        let (Mutation { fault, caught_by, .. }, began) = (mutation, Instant::now());
        let output = self.models(fault, [*caught_by]).output().expect("could not start cargo");
        let log = String::from_utf8_lossy(&output.stderr);
        if log.lines().any(|line| line == "model failed") {
            println!("caught in {:.1?}: {fault}", began.elapsed());
            None
        } else if output.status.success() {
            Some(format!("{fault}: no model named {caught_by} caught it"))
        } else {
            Some(format!("{fault}: the models did not build or run\n{log}"))
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

fn require_none(what: &str, complaint: impl Fn(&Mutation) -> Option<String>) {
    let complaints: Vec<_> = MUTATIONS.iter().filter_map(complaint).collect();
    assert!(complaints.is_empty(), "{what}:\n{}", complaints.join("\n"));
}

#[test]
fn every_break_in_the_protocol_is_caught() {
    let copy = Scratch::of_project();
    require_none("update tests/model/mutations/list.rs to match the source", |mutation| {
        copy.insert(mutation)
    });

    // A short run shows that the copy is sound. The `models` test is the full one.
    let mut unbroken = copy.models("none", MUTATIONS.iter().map(|mutation| mutation.caught_by));
    let unbroken = unbroken.env("MODEL_SCHEDULES", "100").output().expect("could not start cargo");
    let log = String::from_utf8_lossy(&unbroken.stderr);
    assert!(unbroken.status.success(), "the models fail without a mutation:\n{log}");

    require_none("mutations were not caught", |mutation| copy.complaint_about_run(mutation));
}
