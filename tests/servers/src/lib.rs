//! Real servers for tests, run through `scripts/services`.
//!
//! A test that only reads and writes uses the [`shared`] server. One that kills its
//! server starts a private [`Server`]. Everything here panics on failure, so no test
//! passes for want of a server.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

const SERVICES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/services");

/// The address that `variable` (`KAFKA_BROKERS`, `REDIS_URL` or `HDFS_URL`) holds.
#[track_caller]
pub fn shared(variable: &str) -> String {
    match std::env::var(variable) {
        Ok(address) if !address.is_empty() => address,
        _ => {
            let name = variable
                .split('_')
                .next()
                .unwrap_or(variable)
                .to_lowercase();
            panic!(
                "{variable} is not set; start a server with: eval \"$(scripts/services up {name})\""
            )
        }
    }
}

/// A server of one test's own, stopped and deleted when dropped.
pub struct Server {
    name: String,
    exports: HashMap<String, String>,
    /// Takes the server down when its input closes, even if the test process is killed.
    janitor: Child,
    state: TempDir,
}

impl Server {
    /// Starts the server that `scripts/servers/{name}.sh` defines and waits until it is ready.
    #[track_caller]
    pub fn up(name: &str) -> Self {
        let state = TempDir::with_prefix("stormy-").expect("a temporary directory");
        let janitor = Command::new("setsid")
            .args(["sh", "-c", r#"read -r _; exec "$0" down"#, SERVICES])
            .env("STORMY_SERVICES_DIR", state.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .expect("setsid and sh are installed");
        let mut server = Self {
            name: name.to_owned(),
            exports: HashMap::new(),
            janitor,
            state,
        };
        server.exports = server
            .run("up", name)
            .lines()
            .filter_map(parse_export)
            .collect();
        server
    }

    /// The value that the server exports as `variable`, such as `REDIS_URL`.
    #[track_caller]
    pub fn export(&self, variable: &str) -> &str {
        let Some(value) = self.exports.get(variable) else {
            panic!("{} exports no {variable}", self.name)
        };
        value
    }

    /// The folder that holds the server's configuration, data and logs.
    pub fn dir(&self) -> PathBuf {
        self.state.path().join(&self.name)
    }

    /// Kills all of the server's processes as a crash would, keeping its ports and data.
    #[track_caller]
    pub fn kill(&self) {
        self.run("kill", &self.name);
    }

    /// Kills one process of a server that has several.
    #[track_caller]
    pub fn kill_process(&self, process: &str) {
        self.run("kill", &format!("{}:{process}", self.name));
    }

    /// Starts again whatever was killed and waits until it is ready.
    #[track_caller]
    pub fn start(&self) {
        self.run("start", &self.name);
    }

    #[track_caller]
    fn run(&self, command: &str, target: &str) -> String {
        let output = Command::new(SERVICES)
            .args([command, target])
            .env("STORMY_SERVICES_DIR", self.state.path())
            .output()
            .expect("scripts/services runs");
        assert!(
            output.status.success(),
            "scripts/services {command} {target} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first.
        let _ = self.janitor.wait();
    }
}

fn parse_export(line: &str) -> Option<(String, String)> {
    let (variable, value) = line.strip_prefix("export ")?.split_once('=')?;
    Some((variable.to_owned(), value.trim_matches('\'').to_owned()))
}
