//! The topology as Storm sees it: a task of the bridge for each of stormy's, under the same name.
//!
//! Its edges are declared so that Storm shows them. Tuples are grouped in Rust, and all that one worker
//! has for another goes on the stream `frames`. The names here are those in `Bridge.java`.

use serde_json::json;
use stormy::{ComponentOutline, Outline};
use thrift::protocol::TType;

use crate::rpc::Value;

/// A bolt of one task, whose worker leads. No component can have a name with a hyphen.
const LEADER: &str = "stormy-leader";
const FRAMES: &str = "stormy-frames";
const ACTIVATION: &str = "stormy-activation";

const ALL: i16 = 3;
const DIRECT: i16 = 5;
const JAVA_OBJECT: i16 = 3;

pub fn settings(workers: u16) -> String {
    let settings = json!({
        "topology.workers": workers,
        // Stormy tracks its own tuples, and picks their tasks.
        "topology.acker.executors": 0,
        "topology.eventlogger.executors": 0,
        "topology.disable.loadaware.messaging": true,
        "topology.max.task.parallelism": null,
        // Storm batches for each thread, and flushes only its own, which the bridge's is not.
        "topology.producer.batch.size": 1,
        "topology.transfer.batch.size": 1,
        "topology.stats.sample.rate": 1.0,
        // Frames are large and few, so an idle task need not spin for the next.
        "topology.bolt.wait.progressive.level2.count": 0,
    });
    settings.to_string()
}

pub fn of(outline: &Outline) -> Value {
    let (spouts, bolts): (Vec<_>, Vec<_>) = outline
        .components
        .iter()
        .enumerate()
        .partition(|(_, it)| it.is_spout);
    let name = |(_, component): &(usize, &ComponentOutline)| component.name;
    let system_inputs = || {
        let frames = bolts
            .iter()
            .map(name)
            .chain([LEADER])
            .map(|bolt| input(bolt, FRAMES, DIRECT));
        frames.chain(
            spouts
                .iter()
                .map(name)
                .map(|spout| input(spout, ACTIVATION, ALL)),
        )
    };
    let own_streams = |at: usize| {
        let mut edges = Vec::from_iter(outline.edges.iter().filter(|edge| edge.from == at));
        edges.sort_by_key(|edge| edge.stream);
        edges.dedup_by_key(|edge| edge.stream);
        let fields =
            |edge: &stormy::EdgeOutline| Vec::from_iter(edge.emits.iter().map(|(name, _)| *name));
        edges
            .into_iter()
            .map(move |edge| stream(edge.stream.unwrap_or("default"), &fields(edge), true))
    };
    let spout = |&(at, it): &(usize, &ComponentOutline)| {
        let streams = own_streams(at).chain([stream(ACTIVATION, &["active"], false)]);
        component(
            it.name,
            "stormy.Spout",
            it.tasks,
            Vec::new(),
            streams.collect(),
        )
    };
    let frames = || stream(FRAMES, &["frame"], true);
    let bolt = |&(at, it): &(usize, &ComponentOutline)| {
        let edges = outline.edges.iter().filter(|edge| edge.to == at);
        let edges = edges.map(|edge| {
            input(
                outline.components[edge.from].name,
                edge.stream.unwrap_or("default"),
                DIRECT,
            )
        });
        let streams = own_streams(at).chain([frames()]);
        component(
            it.name,
            "stormy.Bolt",
            it.tasks,
            edges.chain(system_inputs()).collect(),
            streams.collect(),
        )
    };
    let leader = component(
        LEADER,
        "stormy.Bolt",
        1,
        system_inputs().collect(),
        vec![frames()],
    );
    let by_name = |components| Value::Map([TType::String, TType::Struct], components);
    Value::of([
        by_name(spouts.iter().map(spout).collect()),
        by_name(bolts.iter().map(bolt).chain([leader]).collect()),
        by_name(Vec::new()),
    ])
}

type Entry = (Value, Value);

fn input(component: &str, stream: &str, grouping: i16) -> Entry {
    (
        Value::of([component.into(), stream.into()]),
        Value::union(grouping, Value::of([])),
    )
}

fn stream(name: &str, fields: &[&str], is_direct: bool) -> Entry {
    let fields = Value::List(
        TType::String,
        fields.iter().map(|&field| field.into()).collect(),
    );
    (name.into(), Value::of([fields, Value::Bool(is_direct)]))
}

fn component(
    name: &str,
    class: &str,
    tasks: usize,
    inputs: Vec<Entry>,
    streams: Vec<Entry>,
) -> Entry {
    let object = Value::of([class.into(), Value::List(TType::Struct, Vec::new())]);
    let common = Value::of([
        Value::Map([TType::Struct, TType::Struct], inputs),
        Value::Map([TType::String, TType::Struct], streams),
        Value::Int(tasks as i32),
        json!({ "topology.tasks": tasks }).to_string()[..].into(),
    ]);
    (
        name.into(),
        Value::of([Value::union(JAVA_OBJECT, object), common]),
    )
}
