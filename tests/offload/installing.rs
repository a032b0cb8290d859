//! Which set a call goes to.

use std::process::Command;
use std::sync::Barrier;
use std::{env, thread};

use crewpool::{OffloadError, Pools, offload};

use crate::own_process::own_process;
use crate::support::fail_if_hung;
use crate::thread_name;

/// A set whose threads' names start with `owner`.
fn pools_of(owner: &str) -> Pools {
    Pools::builder().toml(format!("pools.mail.thread_name_prefix = '{owner}-'")).build().unwrap()
}

fn owner() -> Result<String, OffloadError> {
    Ok(thread_name()?.join()?.split('-').next().unwrap().to_owned())
}

#[offload("mail")]
fn owner_seen_by_a_task() -> String {
    owner().unwrap()
}

#[test]
fn tests_in_parallel_each_have_their_own_pools() {
    let _guard = fail_if_hung();
    let all_installed = Barrier::new(4);
    let test = |name| {
        let _pools = pools_of(name).install_for_test();
        all_installed.wait();
        assert_eq!(owner().unwrap(), name);
        assert_eq!(owner_seen_by_a_task().unwrap().join().unwrap(), name);
    };
    thread::scope(|scope| drop(["a", "b", "c", "d"].map(|name| scope.spawn(move || test(name)))));
}

#[test]
fn another_thread_joins_a_test_by_installing_its_set_again() {
    let pools = pools_of("test").install_for_test();
    thread::scope(|scope| {
        scope.spawn(|| {
            assert!(matches!(owner(), Err(OffloadError::NotInstalled)));
            let _pools = pools.install_for_test();
            assert_eq!(owner().unwrap(), "test");
        });
    });
    assert_eq!(owner().unwrap(), "test");
}

#[cfg(feature = "tokio")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_tests_runtime_sees_its_pools_on_every_thread() {
    let _pools = pools_of("test").install_for_test();
    assert_eq!(tokio::spawn(async { owner() }).await.unwrap().unwrap(), "test");
    assert_eq!(tokio::task::spawn_blocking(owner).await.unwrap().unwrap(), "test");
}

#[test]
fn a_process_has_one_set_which_a_tests_own_hides() {
    own_process(|| {
        let installed = pools_of("process").install().unwrap();
        let error = pools_of("second").install().unwrap_err().to_string();
        assert!(error.contains("installed already") && error.contains("install_for_test"));
        let own = pools_of("test").install_for_test();
        assert_eq!(owner().unwrap(), "test");
        assert_eq!(thread::spawn(owner).join().unwrap().unwrap(), "process");
        drop(own);
        assert_eq!(owner().unwrap(), "process");
        let mail = installed.get("mail").unwrap();
        drop(installed);
        assert!(mail.is_terminated() && matches!(owner(), Err(OffloadError::NotInstalled)));
    });
}

fn print_from_a_task(name: &'static str) {
    let _pools = pools_of(name).install_for_test();
    crate::run_on_mail(move || println!("a task of {name}")).unwrap().join().unwrap();
    assert_eq!(owner().unwrap(), name);
}

#[test]
fn printing_one() {
    print_from_a_task("one");
}

#[test]
fn printing_two() {
    print_from_a_task("two");
}

#[test]
fn what_a_task_prints_is_captured_with_its_own_test() {
    let mut tests = Command::new(env::current_exe().unwrap());
    tests.args(["installing::printing_", "--show-output", "--test-threads=2"]);
    let output =
        String::from_utf8(tests.env_remove("RUST_TEST_NOCAPTURE").output().unwrap().stdout)
            .unwrap();
    for name in ["one", "two"] {
        let expected = format!("installing::printing_{name} stdout ----\na task of {name}\n\n");
        assert!(output.contains(&expected), "{output}");
    }
}
