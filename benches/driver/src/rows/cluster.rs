//! Word count on two workers of a Storm cluster, against the same topology in Java on that cluster.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Sample;
use crate::inputs::Input;
use crate::program::Program;
use crate::row::{Row, Service, Unit};

const STORMY: Program = Program::Bin("cluster-word-count", "cluster-word-count");
const JAVA: Program = Program::Java("storm", "ClusterWordCount");

const NAME: &str = "words";
const WARM_UP_LINES: usize = 100_000;
const TIMED_LINES: usize = 300_000;

pub const ROWS: &[Row] = &[Row {
    workload: "cluster_word_count",
    peer: "Storm",
    target: 5.0,
    unit: Unit::Rate("M words/s"),
    rounds: 3,
    programs: &[STORMY, JAVA],
    inputs: &[Input::ZIPF],
    servers: &[Service::STORM],
    measure: |bench| {
        let stormy = |command: &mut Command, results: &Path| {
            command.arg("--state-dir").arg(results.join("state")).args([
                "submit",
                NAME,
                "--workers",
                "2",
            ]);
        };
        bench.compare(
            || side(bench, STORMY, stormy),
            || side(bench, JAVA, |command, _| _ = command.arg(NAME)),
        )
    },
}];

fn side(bench: &Bench, program: Program, submit: impl Fn(&mut Command, &Path)) -> Result<Sample> {
    let (text, results) = (Input::ZIPF.path()?, TempDir::new()?);
    let command = |program| {
        let mut command = bench.command(program);
        command
            .arg(&text)
            .arg(results.path())
            .args([WARM_UP_LINES, TIMED_LINES].map(|lines| lines.to_string()));
        command
    };
    let mut submission = command(program);
    submit(&mut submission, results.path());
    submission.bytes()?;
    let result = |name: &str| {
        let path = results.path().join(name);
        wait_until(|| Ok(path.exists()))?;
        anyhow::Ok(fs::read_to_string(path)?)
    };
    let seconds: f64 = result("seconds")?.parse()?;
    let digest = result("digest.0")?.parse::<u64>()? + result("digest.1")?.parse::<u64>()?;

    command(STORMY).args(["kill", NAME, "--wait", "0"]).run()?;
    wait_until(|| Ok(!command(STORMY).arg("list").text()?.contains(NAME)))?;
    let text = fs::read_to_string(&text)?;
    let timed = text.lines().skip(WARM_UP_LINES).take(TIMED_LINES);
    Ok(Sample {
        figure: timed.flat_map(str::split_ascii_whitespace).count() as f64 / 1e6 / seconds,
        answer: digest.to_string(),
    })
}

fn wait_until(mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !condition()? {
        ensure!(
            began.elapsed() < Duration::from_secs(300),
            "the cluster did not get there in five minutes"
        );
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}
