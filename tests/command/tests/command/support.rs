//! Runs `shop`, and talks to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStderr, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub const SHOP: &str = env!("CARGO_BIN_EXE_shop");
/// Pricing the first order then outlasts any test.
pub const STUCK: &str = "--work 600000000";

pub fn shop(arguments: &str) -> Command {
    let mut command = Command::new(SHOP);
    command.args(arguments.split_whitespace()).env_clear();
    command
}

/// Expects that exit code, and gives standard output and standard error.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert_eq!(output.status.code(), Some(code), "{stdout}{stderr}");
    (stdout, stderr)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let missing = Vec::from_iter(parts.iter().filter(|part| !text.contains(*part)));
    assert!(missing.is_empty(), "{missing:?} is not in:\n{text}");
}

/// A `shop` with a dashboard, which is killed when this is dropped.
pub struct Running {
    child: Child,
    log: BufReader<ChildStderr>,
    pub address: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let command = command.args(["--ui", "0"]).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut running = Self {
            log: BufReader::new(child.stderr.take().unwrap()),
            child,
            address: String::new(),
        };
        let line = running.logged("the dashboard is at");
        running.address = line.split('/').nth(2).unwrap().to_owned();
        running.until("/healthz", |_, text| text != "starting\n");
        running
    }

    /// Waits for a line with these words.
    pub fn logged(&mut self, words: &str) -> String {
        let mut lines = (&mut self.log).lines().map(Result::unwrap);
        lines.find(|line| line.contains(words)).expect(words)
    }

    pub fn request(&self, method: &str, path: &str, host: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = format!("{method} {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n");
        stream.write_all(head.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), body.to_owned())
    }

    /// Gets `path` until its status and body suit.
    #[track_caller]
    pub fn until(&self, path: &str, suits: impl Fn(u16, &str) -> bool) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let (status, body) = self.request("GET", path, &self.address);
            if suits(status, &body) {
                return body;
            }
            assert!(Instant::now() < deadline, "still {status}:\n{body}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn wait(mut self) -> (ExitStatus, String) {
        let stdout = std::io::read_to_string(self.child.stdout.take().unwrap());
        (self.child.wait().unwrap(), stdout.unwrap())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
