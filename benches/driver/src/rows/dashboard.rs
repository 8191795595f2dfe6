//! The `word_count` example while it is being watched, against the same with no server.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::word_count::EXAMPLE;
use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::inputs::Input;
use crate::row::{Row, Unit};

/// The input is read this many times, so that a run lasts for several of the page's polls.
const PASSES: usize = 10;
const POLL: Duration = Duration::from_secs(1);

pub const ROWS: &[Row] = &[Row {
    workload: "dashboard",
    peer: "no --ui",
    target: 0.97,
    unit: Unit::Rate("M words/s"),
    rounds: 7,
    programs: &[EXAMPLE],
    inputs: &[Input::ZIPF],
    servers: &[],
    measure,
}];

fn measure(bench: &Bench) -> Result<Comparison> {
    let (path, words) = (Input::ZIPF.path()?, Input::ZIPF.million_words()?);
    let count = |flags: &[&str]| -> Result<_> {
        let sample = (bench.command(EXAMPLE).args(flags).args([&path; PASSES])).timed()?;
        Ok(sample.rate(words * PASSES as f64))
    };
    let watched = || {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let (running, ended) = mpsc::channel();
        let watcher = thread::spawn(move || watch(address, &ended));
        let sample = count(&["--log", "warn", "--ui", &address.to_string()])?;
        drop(running);
        let polls = watcher.join().expect("it does not panic");
        ensure!(polls > 0, "the dashboard answered no poll");
        Ok(sample)
    };
    bench.compare(watched, || count(&[]))
}

/// Makes the requests of an open page, and a scrape with each poll. Returns how many were answered.
fn watch(address: SocketAddr, ended: &Receiver<()>) -> usize {
    let is_running = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    let get_all = |paths: [&str; 2]| paths.iter().all(|path| get(address, path).is_ok());
    while !get_all(["/", "/api/outline"]) && is_running(POLL / 100) {}
    let mut polls = 0;
    loop {
        polls += usize::from(get_all(["/api/state?after=0", "/metrics"]));
        if !is_running(POLL) {
            return polls;
        }
    }
}

fn get(address: SocketAddr, path: &str) -> Result<()> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    ensure!(response.starts_with("HTTP/1.0 200"), "{response}");
    Ok(())
}
