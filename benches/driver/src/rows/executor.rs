//! The executor's own costs: throughput on tiny tuples, tracking, latency, idling and memory.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::{Comparison, Sample};
use crate::program::Program;
use crate::row::{Row, Unit};

const SUM: Program = Program::Bin("executor", "stormy-sum");
const TIMELY_SUM: Program = Program::Bin("timely-jobs", "timely-sum");
const LATENCY: Program = Program::Bin("executor", "stormy-latency");
const TOKIO_LATENCY: Program = Program::Bin("tokio-latency", "tokio-latency");
const FOOTPRINT: Program = Program::Bin("executor", "stormy-footprint");

const SUM_ROW: Row = Row {
    workload: "u64_sum",
    peer: "timely",
    target: 2.0,
    unit: Unit::Rate("M tuples/s"),
    rounds: 7,
    programs: &[SUM, TIMELY_SUM],
    inputs: &[],
    servers: &[],
    measure: |bench| bench.compare(|| sum(bench, SUM, &[]), || sum(bench, TIMELY_SUM, &[])),
};

const LATENCY_ROW: Row = Row {
    workload: "latency_p99_10k",
    peer: "tokio channels",
    target: 1.0,
    unit: Unit::Cost("µs"),
    rounds: 5,
    programs: &[LATENCY, TOKIO_LATENCY],
    measure: |bench| latency(bench, "10000"),
    ..SUM_ROW
};

const IDLE_ROW: Row = Row {
    workload: "idle",
    peer: "limit",
    target: 1.0,
    unit: Unit::Cost("% of a core"),
    rounds: 3,
    programs: &[FOOTPRINT],
    measure: |bench| footprint(bench, "idle", 1.0),
    ..SUM_ROW
};

pub const ROWS: &[Row] = &[
    SUM_ROW,
    Row {
        workload: "tracking",
        peer: "tracking off",
        target: 0.9,
        programs: &[SUM],
        measure: |bench| bench.compare(|| sum(bench, SUM, &[]), || sum(bench, SUM, &["untracked"])),
        ..SUM_ROW
    },
    LATENCY_ROW,
    Row {
        workload: "latency_p99_1m",
        measure: |bench| latency(bench, "1000000"),
        ..LATENCY_ROW
    },
    IDLE_ROW,
    Row {
        workload: "memory_blocked",
        unit: Unit::Cost("MiB"),
        measure: |bench| footprint(bench, "blocked", 50.0),
        ..IDLE_ROW
    },
];

fn sum(bench: &Bench, program: Program, arguments: &[&str]) -> Result<Sample> {
    let millions = workloads::keyed_sum::TUPLES as f64 / 1e6;
    Ok(bench
        .command(program)
        .args(arguments)
        .timed()?
        .rate(millions))
}

fn latency(bench: &Bench, rate: &str) -> Result<Comparison> {
    let side = |program| bench.command(program).arg(rate).self_timed();
    bench.compare(|| side(LATENCY), || side(TOKIO_LATENCY))
}

fn footprint(bench: &Bench, mode: &str, limit: f64) -> Result<Comparison> {
    let limit = || {
        Ok(Sample {
            figure: limit,
            answer: format!("{mode}\n"),
        })
    };
    bench.compare(|| bench.command(FOOTPRINT).arg(mode).self_timed(), limit)
}
