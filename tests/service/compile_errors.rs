//! What rustc says about a task whose result would be lost.

use std::process::Command;
use std::{env, fs};

/// rustc's errors for a function with this body, against the latest build of the library.
fn errors(edition: &str, body: &str) -> String {
    let built = env::current_exe().unwrap().parent().unwrap().to_owned();
    let library = (fs::read_dir(&built).unwrap().map(Result::unwrap))
        .filter(|file| {
            let name = file.file_name().into_string().unwrap();
            name.starts_with("libcrewpool-") && name.ends_with(".rlib")
        })
        .max_by_key(|file| file.metadata().unwrap().modified().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let source = format!("pub fn use_it(pool: crewpool::ThreadPoolExecutor) {{ {body} }}");
    fs::write(folder.path().join("user.rs"), source).unwrap();
    let output = Command::new("rustc")
        .args(["--edition", edition, "--crate-type=lib", "--emit=metadata", "--out-dir"])
        .args([folder.path(), &folder.path().join("user.rs")])
        .arg(format!("-Ldependency={}", built.display()))
        .arg(format!("--extern=crewpool={}", library.unwrap().path().display()))
        .output();
    String::from_utf8(output.unwrap().stderr).unwrap()
}

#[test]
fn executing_a_task_that_returns_a_result_points_to_report_errors() {
    for form in ["execute", "try_execute", "execute_async", "task().name(\"load\").execute"] {
        let errors = errors("2024", &format!("_ = pool.{form}(|| {{ std::fs::read(\"file\") }});"));
        assert!(errors.contains("task().report_errors().execute(..)"), "{errors}");
        assert!(!errors.contains("semicolon"), "{errors}");
    }
}

#[test]
fn a_task_that_never_returns_can_be_executed_in_any_edition() {
    for edition in ["2021", "2024"] {
        let body = "_ = pool.execute(|| panic!()); _ = pool.task().execute(|| loop {});";
        assert_eq!(errors(edition, body), "");
    }
}
