//! The Kafka spout and sink against bare loops on the same library, and the `kafka_word_count`
//! example against the same topology on Apache Storm.

use anyhow::Result;

use crate::bench::Bench;
use crate::command::CommandExt;
use crate::comparison::Comparison;
use crate::inputs::Input;
use crate::program::Program;
use crate::row::{Row, Service, Unit};

const CLIENT: Program = Program::Bin("kafka-client", "kafka-client");
const TIMER: Program = Program::Bin("kafka-word-count", "kafka-word-count");
const EXAMPLE: Program = Program::Example("stormy-connector-examples", "kafka_word_count");
const STORM: Program = Program::Java("storm", "KafkaWordCount");

const SINK: Row = Row {
    workload: "kafka_sink",
    peer: "bare loop",
    target: 0.9,
    unit: Unit::Rate("M records/s"),
    rounds: 5,
    programs: &[CLIENT],
    inputs: &[],
    servers: &[Service::KAFKA],
    measure: |bench| {
        fill(bench)?;
        let side = |name| bench.command(CLIENT).args(["write", name]).self_timed();
        bench.compare(|| side("stormy"), || side("loop"))
    },
};

const SPOUT: Row = Row {
    workload: "kafka_spout",
    rounds: 7,
    measure: |bench| {
        let topic = fill(bench)?;
        let side = |name| (bench.command(CLIENT).args(["read", name, &topic])).self_timed();
        bench.compare(|| side("stormy"), || side("loop"))
    },
    ..SINK
};

const WORD_COUNT: Row = Row {
    workload: "kafka_word_count",
    peer: "Storm",
    target: 5.0,
    unit: Unit::Rate("k words/s"),
    rounds: 3,
    programs: &[TIMER, EXAMPLE, STORM],
    inputs: &[Input::ZIPF],
    servers: &[Service::KAFKA, Service::REDIS],
    measure: |bench| word_count(bench, &[]),
};

/// Storm's own store bolt makes a round trip per tuple. Here it has a hand-written one that does not.
const PIPELINED: Row = Row {
    workload: "kafka_word_count_tuned",
    peer: "Storm, pipelined",
    target: 1.0,
    measure: |bench| word_count(bench, &["--pipelined"]),
    ..WORD_COUNT
};

pub const ROWS: &[Row] = &[SPOUT, SINK, WORD_COUNT, PIPELINED];

/// Writes a topic, which also warms the broker up, and gives its name.
fn fill(bench: &Bench) -> Result<String> {
    Ok(bench.command(CLIENT).arg("fill").text()?.trim().to_owned())
}

fn word_count(bench: &Bench, storm_flags: &[&str]) -> Result<Comparison> {
    let text = Input::ZIPF.path()?;
    let side = |program: Program, flags: &[&str]| {
        let topology = program.command();
        (bench.command(TIMER).arg(&text))
            .arg(topology.get_program())
            .args(topology.get_args())
            .args(flags)
            .self_timed()
    };
    bench.compare(|| side(EXAMPLE, &[]), || side(STORM, storm_flags))
}
