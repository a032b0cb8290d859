//! Files that could abort or hang the process are refused, and change nothing.

use std::thread;

use crate::fixtures::*;
use crate::own_process::own_process;
use crate::support::eventually;

/// This many inline tables inside each other, each under a key of this many parts.
fn nested(tables: usize, parts: usize) -> String {
    let key = vec!["a"; parts].join(".");
    format!("{}1{}\n", format!("{key} = {{ ").repeat(tables) + "a = ", " }".repeat(tables))
}

#[test]
fn a_live_reload_refuses_deeply_nested_toml() {
    own_process(|| {
        let file = Saved::new("pools.toml", MAIL_TOML);
        let pools = file.load().unwrap();
        pools.watch().unwrap();
        file.write(format!("[pools.mail]\nmax_threads = 3\n{}", nested(40, 40)));
        let mail = pools.get("mail").unwrap();
        eventually("the reload fails", || mail.stats().reloads_failed == 1);
        assert_eq!(mail.config(), mail_config());
    });
}

#[test]
fn no_nesting_overflows_a_small_stack() {
    fn refusal(name: &'static str, text: String) -> String {
        let load = move || Saved::new(name, text).load().unwrap_err().to_string();
        thread::Builder::new().stack_size(512 << 10).spawn(load).unwrap().join().unwrap()
    }
    own_process(|| {
        let headers = (1..80).map(|parts| format!("[[{}]]\n", vec!["a"; parts].join(".")));
        for text in [
            nested(40, 40),
            nested(79, 79),
            nested(79, 1),
            nested(1, 79),
            nested(79, 79).replace('{', "[{").replace('}', "}]"),
            nested(79, 79).replace('}', ""),
            nested(79, 79).repeat(2),
            format!("= not TOML\n{}", nested(79, 79)),
            headers.collect(),
        ] {
            assert_mentions(refusal("a.toml", text), &["a.toml", "line", "nested too deeply"]);
        }
        for size in 1..10 {
            assert_mentions(refusal("a.toml", nested(size, size)), &["a.toml"]);
            assert_mentions(refusal("a.toml", nested(size, 10 - size)), &["a.toml"]);
        }
        let aliases = (1..500).map(|n| format!("a{n}: &a{n} [[[[*a{}]]]]\n", n - 1));
        for text in [
            format!("a0: &a0 x\n{}", aliases.collect::<String>()),
            format!("{}1{}", "{a: ".repeat(8), "}".repeat(8)),
            format!("{}1{}", "{a: ".repeat(15), "}".repeat(15)),
            format!("{}1{}", "{a: ".repeat(5000), "}".repeat(5000)),
        ] {
            assert_mentions(refusal("a.yaml", text), &["a.yaml"]);
        }
    });
}

#[test]
fn dots_and_brackets_in_text_are_not_nesting() {
    let name = "a.[{".repeat(20);
    let text = format!(
        "# {name}\npools = {{ '{name}' = {{}}, b = {{ close_after = ['{name}'] }}, {} }}",
        (0..20).map(|n| format!("p{n}.max_threads = 1")).collect::<Vec<_>>().join(", ")
    );
    assert_eq!(names_in(&from_toml(&text))[..4], [&name, "b", "p0", "p1"]);
}

#[cfg(target_os = "linux")]
mod not_regular {
    use std::fs;
    use std::os::unix::fs::symlink;
    use std::os::unix::net::UnixListener;
    use std::path::Path;
    use std::sync::mpsc;

    use crewpool::Pools;
    use rustix::fs::{CWD, Mode, mkfifoat};

    use super::*;
    use crate::support::PATIENCE;

    fn make_fifo(path: &Path) {
        mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR).unwrap();
    }

    #[test]
    fn a_fifo_a_socket_a_device_or_a_folder_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        make_fifo(&at("fifo.toml"));
        symlink("fifo.toml", at("link.toml")).unwrap();
        let _socket = UnixListener::bind(at("socket.toml")).unwrap();
        symlink("/dev/null", at("device.toml")).unwrap();
        fs::create_dir(at("folder.toml")).unwrap();

        for name in ["fifo.toml", "link.toml", "socket.toml", "device.toml", "folder.toml"] {
            let (path, (send, loaded)) = (at(name), mpsc::channel());
            thread::spawn(move || send.send(Pools::from_file(path)));
            let error = loaded.recv_timeout(PATIENCE).expect("loading returns").unwrap_err();
            assert_mentions(error, &[name, "not a regular file"]);
        }
    }

    #[test]
    fn watching_survives_a_fifo_in_the_files_place() {
        own_process(|| {
            let file = Saved::new("pools.toml", MAIL_TOML);
            let pools = file.load().unwrap();
            pools.watch().unwrap();
            let (mail, next) = (pools.get("mail").unwrap(), file.folder.path().join("next"));

            make_fifo(&next);
            fs::rename(&next, &file.path).unwrap();
            eventually("the reload fails", || mail.stats().reloads_failed == 1);
            assert_eq!(mail.config(), mail_config());

            fs::write(&next, MAIL_TOML.replace("200", "50")).unwrap();
            fs::rename(&next, &file.path).unwrap();
            eventually("the repair is applied", || mail.config().max_threads == 50);
        });
    }
}

#[test]
fn yaml_numbers_merges_and_stray_separators_read_as_written() {
    let anchors = "a: &a { queue_capacity: 16 }, b: &b { queue_capacity: 1 }";
    for keys in [
        "queue_capacity: 0x10",
        "queue_capacity: 0o20",
        "queue_capacity: 1_6",
        "queue_capacity: 016",
        "queue_capacity: !!int '16'",
        "<<: [*a, *b]",
        "queue_capacity: 16, <<: *b",
    ] {
        let text = format!("---\npools: {{ {anchors}, c: {{ {keys} }} }}\n---\n");
        let pools = crewpool::Pools::builder().yaml(text).build().unwrap();
        assert_eq!(pools.get("c").unwrap().config().queue_capacity, 16.into(), "{keys}");
    }
}

#[test]
fn yaml_aliases_cannot_nest_without_limit() {
    let chain = String::from_iter((0..1000).map(|n| format!("- &a{} [*a{n}]\n", n + 1)));
    let refusal = |text: &str| crewpool::Pools::builder().yaml(text).build().unwrap_err();
    assert_mentions(refusal(&format!("- &a0 x\n{chain}")), &["line 10", "too deeply"]);
    assert_mentions(refusal("pools: &a [*a]"), &["inside its own anchor"]);
}
