//! Reloading, by call and by watching.

use std::sync::{Arc, Mutex};
use std::{fs, io};

use crewpool::Pools;

use crate::fixtures::*;
use crate::own_process::own_process;
use crate::support::eventually;

fn sized(a: usize, b: usize) -> String {
    format!("pools.a.max_threads = {a}\npools.b.max_threads = {b}\n")
}

fn sizes(pools: &Pools) -> Vec<usize> {
    pools.all().iter().map(|pool| pool.stats().max_threads).collect()
}

fn reloads(pools: &Pools) -> (u64, u64) {
    let stats = pools.get("a").unwrap().stats();
    (stats.reloads_applied, stats.reloads_failed)
}

#[test]
fn a_reload_turns_auto_size_on_and_off_with_its_own_defaults() {
    let file = Saved::new("pools.toml", "pools.a.core_threads = 3");
    let pools = Pools::builder().file(&file.path).build().unwrap();
    for (text, expected) in [
        ("auto_size = true\nmax_threads = 1", (true, 1, 1)),
        ("auto_size = true\ncore_threads = 3", (true, 3, 512)),
        ("auto_size = true\nmax_threads = 9", (true, 1, 9)),
        ("auto_size = true", (true, 1, 512)),
        ("max_threads = 9", (false, 9, 9)),
    ] {
        file.write(format!("[pools.a]\n{text}"));
        pools.reload().unwrap();
        let stats = pools.get("a").unwrap().stats();
        assert_eq!((stats.auto_size, stats.core_threads, stats.max_threads), expected);
        assert!((stats.core_threads..=stats.max_threads).contains(&stats.limit));
    }
}

#[test]
fn a_reload_applies_every_change_or_none() {
    let file = Saved::new("pools.toml", sized(1, 2));
    let builder = Pools::builder().file(&file.path);
    let hooks = |name: &str, pool| if name == "cursed" { panic!("in a hook") } else { pool };
    let pools = builder.hooks(hooks).build().unwrap();

    let good = format!("{}[pools.new]\nmax_threads = 5\n", sized(3, 4));
    let faults = [
        (String::new(), "no pool is declared"),
        (format!("{good}[pools."), "line 5"),
        (format!("{good}keep_alive = 60"), "keep_alive"),
        (format!("{good}close_after = 'new'"), "circle"),
        (format!("{good}[pools.cursed]"), "panicked"),
        (format!("pools.b.thread_name_prefix = 'x'\n{}", sized(3, 4)), "cannot change"),
    ];
    for (text, fault) in &faults {
        file.write(text);
        assert_mentions(pools.reload().unwrap_err(), &["pools.toml", fault]);
        assert_eq!(sizes(&pools), [1, 2]);
    }
    fs::remove_file(&file.path).unwrap();
    assert_mentions(pools.reload().unwrap_err(), &["cannot be read"]);

    let held_from_before = pools.get("a").unwrap();
    file.write(good);
    pools.reload().unwrap();
    assert_eq!(sizes(&pools), [3, 4, 5]);
    assert_eq!(held_from_before.config().max_threads, 3);
    assert_eq!(reloads(&pools), (1, 7));
}

#[test]
fn a_reload_never_removes_a_pool() {
    let file = Saved::new("pools.toml", sized(1, 2));
    let pools = file.load().unwrap();
    file.write("pools.a.max_threads = 3");
    pools.reload().unwrap();
    assert_eq!(sizes(&pools), [3, 2]);
    assert_eq!(pools.get("b").unwrap().submit(|| 42).unwrap().join().unwrap(), 42);
}

#[test]
fn a_closed_set_gains_no_pool() {
    let file = Saved::new("pools.toml", "[pools.a]");
    let pools = file.load().unwrap();
    pools.close();
    file.write(sized(1, 2));
    assert_mentions(pools.reload().unwrap_err(), &["closed"]);
    assert_eq!(names_in(&pools), ["a"]);
}

#[test]
fn a_pool_shut_down_by_hand_does_not_spoil_a_reload() {
    let file = Saved::new("pools.toml", sized(1, 2));
    let pools = file.load().unwrap();
    pools.get("a").unwrap().close();
    file.write(sized(3, 4));
    pools.reload().unwrap();
    assert_eq!(config_of(&pools, "b").max_threads, 4);
}

#[derive(Default)]
struct Log(Mutex<Vec<u8>>);

impl io::Write for &Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_reload_logs_old_and_new_values_and_each_failure() {
    // Global, because callsites cache what the threads of other tests say about them.
    let log = Arc::new(Log::default());
    tracing_subscriber::fmt().with_ansi(false).with_writer(Arc::clone(&log)).init();

    let file = Saved::new("pools.toml", "pools.logged.queue_capacity = 1234\n[pools.forgotten]");
    let pools = file.load().unwrap();
    file.write("pools.logged.queue_capacity = 5678");
    pools.reload().unwrap();
    file.write("pools.logged.queue_capacity = 'plenty'");
    pools.reload().unwrap_err();

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let line_with = |part| log.lines().find(|line| line.contains(part)).expect(part);
    assert_mentions(line_with("new=5678"), &["logged", "queue_capacity", "old=1234"]);
    assert_mentions(
        line_with("no longer declared; kept until restart pool=\"forgotten\""),
        &["WARN"],
    );
    assert_mentions(line_with("plenty"), &["ERROR", "pools.toml"]);
}

fn watching(file: &Saved) -> Pools {
    let pools = file.load().unwrap();
    pools.watch().unwrap();
    pools
}

#[test]
fn watching_survives_a_broken_file() {
    let file = Saved::new("pools.toml", sized(1, 2));
    let pools = watching(&file);
    file.write("");
    eventually("the failure is counted", || reloads(&pools).1 > 0);
    assert_eq!(sizes(&pools), [1, 2]);

    file.write(sized(3, 4));
    eventually("the repair is counted", || reloads(&pools).0 > 0);
    assert_eq!((sizes(&pools), reloads(&pools)), (vec![3, 4], (1, 1)));
}

#[test]
fn watching_goes_on_while_the_log_is_stalled() {
    own_process(|| {
        let file = Saved::new("pools.toml", sized(1, 2));
        let pools = watching(&file);
        install_stalled_log();
        file.write("");
        eventually("the failure is counted", || reloads(&pools).1 > 0);
        file.write(sized(3, 2));
        eventually("the repair is applied", || sizes(&pools) == [3, 2]);
        assert!(pools.close().terminated);
    });
}

#[test]
fn watching_follows_an_editors_rename() {
    let file = Saved::new("pools.toml", sized(1, 1));
    let pools = watching(&file);
    for size in [2, 3] {
        let draft = file.folder.path().join(".pools.toml.swp");
        fs::write(&draft, sized(size, size)).unwrap();
        fs::rename(draft, &file.path).unwrap();
        eventually("the edit is applied", || sizes(&pools) == [size, size]);
    }
}

#[cfg(unix)]
#[test]
fn watching_follows_a_config_maps_symlink_swap() {
    use std::os::unix::fs::symlink;

    let volume = tempfile::tempdir().unwrap();
    let at = |name: &str| volume.path().join(name);
    // As the kubelet does it: a new folder, a new link renamed over `..data`, the old folder removed.
    let publish = |size: usize| {
        let version = format!("..version{size}");
        fs::create_dir(at(&version)).unwrap();
        fs::write(at(&version).join("pools.toml"), sized(size, size)).unwrap();
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
        fs::remove_dir_all(at(&format!("..version{}", size - 1))).ok();
    };
    publish(1);
    symlink("..data/pools.toml", at("pools.toml")).unwrap();

    let pools = Pools::from_file(at("pools.toml")).unwrap();
    pools.watch().unwrap();
    for size in [2, 3] {
        publish(size);
        eventually("the new version is applied", || sizes(&pools) == [size, size]);
    }
}
