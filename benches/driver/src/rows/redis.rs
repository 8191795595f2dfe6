//! The Redis store bolt against a bare pipelined loop on the same library.

use crate::command::CommandExt;
use crate::program::Program;
use crate::row::{Row, Service, Unit};

const STORE: Program = Program::Bin("redis-store", "redis-store");

pub const ROWS: &[Row] = &[Row {
    workload: "redis_store",
    peer: "bare loop",
    target: 0.9,
    unit: Unit::Rate("M writes/s"),
    rounds: 7,
    programs: &[STORE],
    inputs: &[],
    servers: &[Service::REDIS],
    measure: |bench| {
        let side = |name| bench.command(STORE).arg(name).self_timed();
        bench.compare(|| side("stormy"), || side("loop"))
    },
}];
