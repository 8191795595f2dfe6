//! What checkpoints cost a running topology, and how their time and memory grow with the keys.

use anyhow::Result;
use tempfile::TempDir;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::{Comparison, Sample};
use crate::paths;
use crate::program::Program;
use crate::row::{Row, Unit};

const PROGRAM: Program = Program::Bin("stateful", "stormy-checkpoints");
const MILLION: &str = "1000000";

const THROUGHPUT: Row = Row {
    workload: "checkpoint_throughput",
    peer: "no checkpoints",
    target: 0.9,
    unit: Unit::Rate("M tuples/s"),
    rounds: 5,
    programs: &[PROGRAM],
    inputs: &[],
    servers: &[],
    measure: |bench| {
        bench.compare(
            || run(bench, MILLION, &["flow"]),
            || run(bench, MILLION, &["flow-unsaved"]),
        )
    },
};

/// Growth is linear if a key costs about as much among ten million as among one.
const TIME: Row = Row {
    workload: "checkpoint_time_10m",
    peer: "1M keys",
    target: 0.8,
    unit: Unit::Cost("ns/key"),
    measure: |bench| scale(bench, &["save-time"]),
    ..THROUGHPUT
};

const MEMORY: Row = Row {
    workload: "checkpoint_memory_10m",
    unit: Unit::Cost("bytes/key"),
    rounds: 3,
    measure: |bench| scale(bench, &["save-memory"]),
    ..TIME
};

pub const ROWS: &[Row] = &[
    THROUGHPUT,
    TIME,
    MEMORY,
    Row {
        workload: "restore_time_10m",
        measure: |bench| scale(bench, &["save-time", "restore-time"]),
        ..TIME
    },
    Row {
        workload: "restore_memory_10m",
        measure: |bench| scale(bench, &["save-time", "restore-memory"]),
        ..MEMORY
    },
];

fn scale(bench: &Bench, steps: &[&str]) -> Result<Comparison> {
    bench.compare(
        || run(bench, "10000000", steps),
        || run(bench, MILLION, steps),
    )
}

/// Runs a process for each step, on one state directory, and gives the last one's sample.
fn run(bench: &Bench, keys: &str, steps: &[&str]) -> Result<Sample> {
    // The usual place for temporary files may be in memory.
    let state = TempDir::new_in(paths::directory("state")?)?;
    let step = |step| (bench.command(PROGRAM).args([step, keys]).arg(state.path())).self_timed();
    let samples: Result<Vec<_>> = steps.iter().copied().map(step).collect();
    Ok(samples?.pop().expect("there is a step"))
}
