//! Shows that the models can fail: breaks a copy of the source in one way at a time, and requires
//! the model of that guarantee to notice.

mod list;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Instant;

use list::MUTATIONS;

pub struct Mutation {
    /// What goes wrong.
    fault: &'static str,
    /// Under `src/`.
    file: &'static str,
    /// Must occur exactly once in the file.
    from: &'static str,
    to: &'static str,
    caught_by: &'static str,
}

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
        Self(root)
    }

    fn source(&self, mutation: &Mutation) -> PathBuf {
        self.0.join("src").join(mutation.file)
    }

    fn complaint_about_text(&self, mutation: &Mutation) -> Option<String> {
        let Mutation { fault, file, from, .. } = mutation;
        let text = fs::read_to_string(self.source(mutation)).unwrap_or_default();
        let count = text.matches(from).count();
        (count != 1).then(|| format!("{fault}: `{from}` occurs {count} times in src/{file}"))
    }

    fn run_models<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Output {
        Command::new(env!("CARGO"))
            .current_dir(self.0.join("tests/model"))
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."))
            .args(["test", "--quiet", "--test", "models", "--"])
            .args(names)
            .output()
            .expect("could not start cargo")
    }

    fn complaint_about_run(&self, mutation: &Mutation) -> Option<String> {
        let Mutation { fault, from, to, caught_by, .. } = mutation;
        let (path, began) = (self.source(mutation), Instant::now());
        let original = fs::read_to_string(&path).unwrap();
        fs::write(&path, original.replace(from, to)).unwrap();
        let output = self.run_models([*caught_by]);
        fs::write(&path, original).unwrap();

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
        copy.complaint_about_text(mutation)
    });

    let unbroken = copy.run_models(MUTATIONS.iter().map(|mutation| mutation.caught_by));
    let log = String::from_utf8_lossy(&unbroken.stderr);
    assert!(unbroken.status.success(), "the models fail without a mutation:\n{log}");

    require_none("mutations were not caught", |mutation| copy.complaint_about_run(mutation));
}
