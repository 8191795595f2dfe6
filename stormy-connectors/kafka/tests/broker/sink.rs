//! The sinks.

use std::collections::HashMap;
use std::time::Duration;

use rdkafka::Message;
use rdkafka::message::Headers as _;
use rdkafka::mocking::MockCluster;
use stormy::prelude::*;
use stormy_kafka::{Headers, Kafka};
use stormy_test_kafka::{Topic, unique};

use crate::support::*;

#[test]
fn keys_land_where_java_puts_them() {
    /// From kafka-clients 4.1.1: `Utils.toPositive(Utils.murmur2(key)) % 12`, for `key-0` to
    /// `key-99` and then the empty key.
    const JAVA: [i32; 101] = [
        1, 0, 2, 11, 9, 8, 8, 7, 7, 9, 2, 1, 8, 1, 4, 3, 1, 0, 5, 6, 7, 3, 1, 8, 8, 2, 3, 11, 3, 1,
        8, 7, 10, 8, 2, 4, 10, 9, 11, 8, 1, 5, 3, 6, 10, 7, 5, 1, 2, 11, 2, 10, 1, 0, 1, 4, 9, 1,
        11, 9, 9, 10, 6, 5, 1, 3, 2, 5, 0, 0, 5, 5, 7, 11, 1, 7, 8, 2, 11, 5, 10, 6, 4, 0, 4, 8, 7,
        10, 6, 9, 0, 10, 11, 1, 4, 8, 0, 1, 5, 10, 9,
    ];
    let topic = Topic::new(12);
    let keys: Vec<_> = (0..100)
        .map(|n| format!("key-{n}"))
        .chain([String::new()])
        .collect();
    topology! {
        spout letters = Iter::rows(keys.iter().map(|key| letter("", Some(key), Some("v"))));
        bolt sink = Kafka::new(&topic.brokers).sink(&topic.name).keyed();
        letters -> shuffle -> sink;
    }
    .run()
    .unwrap();

    let records = topic.records();
    let landed: HashMap<_, _> = records
        .iter()
        .map(|record| (record.key().unwrap(), record.partition()))
        .collect();
    assert_eq!(
        keys.iter()
            .map(|key| landed[key.as_bytes()])
            .collect::<Vec<_>>(),
        JAVA
    );
}

#[test]
fn each_tuple_gives_its_topic_key_value_and_headers() {
    let (left, right) = (Topic::new(1), Topic::new(1));
    let headers = Headers::from_iter([("h", Some(&b"\xff"[..])), ("h", None)]);
    let letters = [
        Letter {
            headers,
            ..letter(&left.name, Some("k"), Some("v"))
        },
        letter(&right.name, Some(""), None),
        letter(&right.name, None, Some("")),
    ];
    topology! {
        spout letters = Iter::rows(letters);
        bolt sink = Kafka::new(&left.brokers).routed_sink().keyed().with_headers();
        letters -> shuffle -> sink;
    }
    .run()
    .unwrap();

    let records = [left.records(), right.records()];
    let parts: Vec<_> = records
        .iter()
        .flatten()
        .map(|it| (it.topic(), it.key(), it.payload()))
        .collect();
    let some = |text: &'static str| Some(text.as_bytes());
    assert_eq!(
        parts,
        [
            (&*left.name, some("k"), some("v")),
            (&right.name, some(""), None),
            (&right.name, None, some(""))
        ]
    );
    let headers: Vec<_> = records[0][0]
        .headers()
        .unwrap()
        .iter()
        .map(|it| (it.key, it.value))
        .collect();
    assert_eq!(headers, [("h", Some(&b"\xff"[..])), ("h", None)]);
}

#[test]
fn numbers_are_plain_text_and_whole_tuples_are_json() {
    #[derive(Schema)]
    struct Reading {
        value: f64,
        place: String,
    }

    let (plain, json) = (Topic::new(1), Topic::new(1));
    let kafka = Kafka::new(&plain.brokers);
    topology! {
        spout readings = Iter::rows([Reading { value: 2.5, place: "a\"b".into() }]);
        bolt values = kafka.sink(&plain.name);
        bolt objects = kafka.json_sink(&json.name);
        readings -> shuffle -> values;
        readings -> shuffle -> objects;
    }
    .run()
    .unwrap();
    assert_eq!(plain.values(), ["2.5"]);
    assert_eq!(json.values(), [r#"{"value":2.5,"place":"a\"b"}"#]);
}

#[test]
fn every_usual_compression_is_written_and_read() {
    let topic = Topic::new(1);
    for (codec, first) in ["gzip", "snappy", "lz4", "zstd"]
        .into_iter()
        .zip((0..).step_by(500))
    {
        let kafka = Kafka::new(&topic.brokers).set("compression.type", codec);
        write(
            &kafka,
            &topic.name,
            numbers(first..first + 500).map(|n| format!("{n:<100}")),
        )
        .unwrap();
    }
    assert_eq!(read(subscribe(&topic)), upto(0..2000));
}

/// Tracks its numbers, and reports each ack.
#[spout(output(value: u32), id = u32)]
struct Witness<F: FnMut(u32)> {
    unsent: std::ops::Range<u32>,
    on_ack: F,
}

impl<F: FnMut(u32)> Spout for Witness<F> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(number) = self.unsent.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(number, number);
        Ok(Next::More)
    }

    fn ack(&mut self, number: u32) -> Result<()> {
        (self.on_ack)(number);
        Ok(())
    }
}

#[test]
fn a_tiny_queue_slows_the_topology_and_loses_nothing() {
    let topic = Topic::new(1);
    let kafka = Kafka::new(&topic.brokers)
        .set("queue.buffering.max.messages", 10)
        .set("linger.ms", 1);
    let mut acked = 0;
    let on_ack = |number: u32| {
        acked += 1;
        assert!(
            number % 1000 != 999 || topic.ends()[0] > number.into(),
            "{number} was acked early"
        );
    };
    topology! {
        spout numbers = Witness { unsent: 0..10_000, on_ack };
        bolt sink = kafka.sink(&topic.name);
        numbers -> shuffle -> sink;
    }
    .run()
    .unwrap();
    assert_eq!(acked, 10_000);
    assert!(topic.values().into_iter().eq(numbers(0..10_000)));
}

#[test]
fn nothing_is_acked_that_the_broker_has_not_confirmed() {
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("t", 1, 1).unwrap();
    cluster.request_errors(
        RDKafkaApiKey::Produce,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 1000],
    );
    let kafka = Kafka::new(cluster.bootstrap_servers()).outage_limit(Duration::from_secs(2));
    let outcome = topology! {
        spout numbers = Witness { unsent: 0..100, on_ack: |number| panic!("{number} was acked") };
        bolt sink = kafka.sink("t");
        numbers -> shuffle -> sink;
    }
    .run();
    assert_says(
        &outcome.unwrap_err().to_string(),
        &[&cluster.bootstrap_servers(), "over 2s"],
    );
}

#[test]
fn records_that_kafka_refuses_go_to_the_rejected_stream() {
    let topic = Topic::new(1);
    let small = Topic::create(
        &topic.brokers,
        &unique("small"),
        1,
        &[("max.message.bytes", "1000")],
    );
    let (large, huge) = ("x".repeat(2000), "x".repeat(2 << 20));
    let letters = [
        letter(&topic.name, Some("fine"), Some("1")),
        letter(&topic.name, Some("for the client"), Some(&huge)),
        letter(&small.name, Some("for the topic"), Some(&large)),
        letter("no/such name", Some("misnamed"), Some("2")),
    ];
    let rejected = Collected::new();
    topology! {
        spout letters = Iter::rows(letters);
        bolt sink = Kafka::new(&topic.brokers).routed_sink().keyed();
        bolt keep = rejected.sink();
        letters -> shuffle -> sink;
        sink.rejected -> select(key, error) -> shuffle -> keep;
    }
    .run()
    .unwrap();

    let rejected: HashMap<_, _> = rejected
        .take()
        .into_iter()
        .map(|(key, error)| (key.unwrap(), error))
        .collect();
    assert_eq!(rejected.len(), 3);
    assert_says(&rejected[&b"for the client"[..]], &["too large"]);
    assert_says(&rejected[&b"for the topic"[..]], &["too large"]);
    assert_says(&rejected[&b"misnamed"[..]], &["Invalid topic"]);
    assert_eq!(topic.values(), ["1"]);
}

#[test]
fn a_refused_record_with_nowhere_to_go_ends_the_run() {
    let topic = Topic::new(1);
    let error = write(
        &Kafka::new(&topic.brokers),
        &topic.name,
        ["x".repeat(2 << 20)].into_iter(),
    )
    .unwrap_err();
    assert_says(
        &error.to_string(),
        &[&topic.name, "too large", "`rejected`"],
    );
}
