//! A windowed count and a windowed join, against timely and Flink, from the first event to the last result.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::inputs::Input;
use crate::program::Program;
use crate::row::{Row, Unit};

const ADS: Program = Program::Bin("stateful", "stormy-ads");
const TIMELY_ADS: Program = Program::Bin("timely-jobs", "timely-ads");
const FLINK_ADS: Program = Program::Java("flink", "AdCampaigns");
const JOIN: Program = Program::Bin("stateful", "stormy-join");
const TIMELY_JOIN: Program = Program::Bin("timely-jobs", "timely-join");
const FLINK_JOIN: Program = Program::Java("flink", "PaidOrders");

const TIMELY: Row = Row {
    workload: "ads_parsed_timely",
    peer: "timely",
    target: 2.0,
    unit: Unit::Rate("M events/s"),
    rounds: 7,
    programs: &[ADS, TIMELY_ADS],
    inputs: &[Input::ADS],
    servers: &[],
    measure: |bench| compare(bench, &["50000000", "parsed"]),
};

const FLINK: Row = Row {
    workload: "ads_parsed_flink",
    peer: "Flink",
    target: 5.0,
    rounds: 3,
    programs: &[ADS, FLINK_ADS],
    ..TIMELY
};

pub const ROWS: &[Row] = &[
    TIMELY,
    FLINK,
    Row {
        workload: "ads_json_timely",
        measure: ads_from_json,
        ..TIMELY
    },
    Row {
        workload: "ads_json_flink",
        measure: ads_from_json,
        ..FLINK
    },
    Row {
        workload: "join_timely",
        programs: &[JOIN, TIMELY_JOIN],
        inputs: &[],
        measure: |bench| compare(bench, &["40000000"]),
        ..TIMELY
    },
    Row {
        workload: "join_flink",
        programs: &[JOIN, FLINK_JOIN],
        inputs: &[],
        measure: |bench| compare(bench, &["4000000"]),
        ..FLINK
    },
];

fn ads_from_json(bench: &Bench) -> Result<Comparison> {
    compare(bench, &["6000000", "json"])
}

/// Gives both of the row's programs its input, and then the arguments, which start with the number of events.
fn compare(bench: &Bench, arguments: &[&str]) -> Result<Comparison> {
    let Row {
        programs, inputs, ..
    } = bench.row();
    let paths = inputs.iter().map(|input| input.path());
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let side = |program| (bench.command(program).args(&paths).args(arguments)).self_timed();
    bench.compare(|| side(programs[0]), || side(programs[1]))
}
