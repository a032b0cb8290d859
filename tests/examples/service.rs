//! An example as a child process.

#![allow(dead_code, reason = "each example's tests use a part of it")]

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use ureq::http::Response;

use crate::support::PATIENCE;

/// Killed on drop.
pub struct Service {
    process: Child,
    folder: TempDir,
}

impl Service {
    pub fn start(program: &Path, arguments: &[&str]) -> Self {
        Self::start_with_only(program, &[&["--listen", "127.0.0.1:0"], arguments].concat())
    }

    pub fn start_with_only(program: &Path, arguments: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let output = File::create(folder.path().join("output")).unwrap();
        let process = Command::new(program)
            .args(arguments)
            .env_clear()
            .stdin(Stdio::null())
            .stderr(output.try_clone().unwrap())
            .stdout(output)
            .spawn()
            .unwrap();
        Self { process, folder }
    }

    /// Standard output and standard error so far, in whole lines.
    pub fn output(&self) -> String {
        let bytes = fs::read(self.folder.path().join("output")).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        text[..text.rfind('\n').unwrap_or(0)].to_owned()
    }

    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut find: impl FnMut(&mut Self) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            match find(self) {
                Some(found) => return found,
                None if started.elapsed() > PATIENCE => panic!("no {what}:\n{}", self.output()),
                None => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    /// A client for the first URL that the service prints.
    pub fn client(&mut self) -> Client {
        let root = self.wait_for("URL", |service| {
            let output = service.output();
            output.split_whitespace().find(|word| word.starts_with("http://")).map(str::to_owned)
        });
        let settings = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        Client { root, agent: settings.timeout_global(Some(PATIENCE)).build().into() }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        self.wait_for("exit", |service| service.process.try_wait().unwrap())
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

pub struct Client {
    root: String,
    agent: ureq::Agent,
}

impl Client {
    /// With `user:password` as its basic authentication.
    pub fn logged_in(self, credentials: &str) -> Self {
        Self { root: self.root.replace("://", &format!("://{credentials}@")), ..self }
    }

    pub fn address(&self) -> &str {
        self.root.trim_start_matches("http://").trim_end_matches('/')
    }

    pub fn get(&self, path: &str) -> Result<Response<String>, ureq::Error> {
        with_text(self.agent.get(format!("{}{path}", self.root)).call()?)
    }

    pub fn post(&self, path: &str, body: &[u8]) -> Result<Response<String>, ureq::Error> {
        with_text(self.agent.post(format!("{}{path}", self.root)).send(body)?)
    }

    /// The sum of a metric's series for one pool.
    pub fn metric(&self, metric: &str, pool: &str) -> f64 {
        let (start, label) = (format!("{metric}{{"), format!("name=\"{pool}\""));
        let page = self.get("metrics").unwrap().into_body();
        let series = page.lines().filter(|line| line.starts_with(&start) && line.contains(&label));
        let values = series.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap());
        values.reduce(|sum, value| sum + value).unwrap_or_else(|| panic!("no {metric} in:\n{page}"))
    }
}

fn with_text(response: Response<ureq::Body>) -> Result<Response<String>, ureq::Error> {
    let (head, mut body) = response.into_parts();
    Ok(Response::from_parts(head, body.read_to_string()?))
}
