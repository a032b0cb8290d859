//! A program that is written for 0.1.0, whose results are recorded in this folder.

use crewpool::{MetricsEndpoint, Pools};

const FILES: [&str; 4] = ["deployed.toml", "every_key.yaml", "example.toml", "manual.toml"];

fn load(file: &str) -> Pools {
    Pools::from_file(format!("{}/tests/released/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A line for each setting of each pool.
pub fn settings() -> Vec<String> {
    let mut lines = Vec::new();
    for file in FILES {
        for pool in load(file).all() {
            let config = serde_json::to_value(pool.config()).unwrap();
            let line = |(key, value)| format!("{file} {} {key} {value}", pool.name());
            lines.extend(config.as_object().unwrap().iter().map(line));
        }
    }
    lines
}

/// Each metric's type, and each series without its value.
pub fn series() -> Vec<String> {
    let endpoint = MetricsEndpoint::builder().listen("127.0.0.1:0").start().unwrap();
    let pools = load("deployed.toml");
    pools.reload().unwrap();
    let mail = pools.get("mail").unwrap();
    mail.task().name("send").submit(|| ()).unwrap().join().unwrap();
    mail.submit(|| ()).unwrap().join().unwrap();
    let request = ureq::get(format!("http://{}/metrics", endpoint.local_addr()));
    let text = request.config().proxy(None).build().call().unwrap().body_mut().read_to_string();
    let line = |line: &str| match line.starts_with('#') {
        true => line.starts_with("# TYPE").then(|| line.to_owned()),
        false => line.rsplit_once(' ').map(|(series, _)| series.to_owned()),
    };
    text.unwrap().lines().filter_map(line).collect()
}
