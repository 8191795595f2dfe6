//! The transactional sink.

use rdkafka::Message;
use rdkafka::message::Headers as _;
use stormy::prelude::*;
use stormy_kafka::{Headers, Kafka};
use stormy_test_kafka::{Topic, eventually};

use crate::support::*;

#[test]
fn restarts_at_other_widths_write_nothing_twice() {
    let (source, copy, state) = (Topic::new(3), Topic::new(3), State::new());
    for (round, sinks) in (1..).zip([3, 1, 3, 4, 2]) {
        source.fill(numbers((round - 1) * 100..round * 100));
        // The last checkpoint then has all the records of the run.
        let run = mirror(
            subscribe(&source).until_end(),
            &copy,
            [2, sinks],
            &state,
            NEVER,
        );
        run.join().unwrap();
        assert_eq!(sorted_numbers(&copy), upto(0..round * 100));
    }
}

#[test]
fn nothing_is_written_before_its_checkpoint() {
    let (source, copy, state) = (Topic::new(1), Topic::new(1), State::new());
    source.fill(numbers(0..10));
    let run = mirror(subscribe(&source), &copy, [1, 1], &state, NEVER);
    let control = run.control();
    eventually("the sink has the records", || {
        let components = control.metrics().components;
        components.iter().any(|it| it.total.counts.executed == 10)
    });
    control.cancel();
    run.join().unwrap();
    assert_eq!(copy.ends(), [0]);
    let again = mirror(subscribe(&source).until_end(), &copy, [1, 1], &state, NEVER);
    again.join().unwrap();
    assert_eq!(sorted_numbers(&copy), upto(0..10));
}

#[test]
fn a_missing_checkpoint_is_refused() {
    let (source, copy, state) = (Topic::new(1), Topic::new(1), State::new());
    let run = |state| mirror(subscribe(&source).until_end(), &copy, [1, 1], state, NEVER).join();
    source.fill(numbers(0..5));
    run(&state).unwrap();
    let older = state.copy();
    source.fill(numbers(5..10));
    run(&state).unwrap();
    assert_says(&run(&older).unwrap_err().to_string(), &["missing", "twice"]);
    assert_eq!(sorted_numbers(&copy), upto(0..10));
}

#[test]
fn records_that_the_broker_refuses_wait_in_the_checkpoint() {
    let (source, state) = (Topic::new(1), State::new());
    let name = format!("{}-small", source.name);
    let copy = Topic::create(&source.brokers, &name, 1, &[("max.message.bytes", "1000")]);
    source.fill(numbers(0..6).map(|number| format!("{number:<2000}")));
    let run = |sinks| {
        mirror(
            subscribe(&source).until_end(),
            &copy,
            [1, sinks],
            &state,
            NEVER,
        )
        .join()
    };
    let error = run(3).unwrap_err().to_string();
    assert_says(&error, &[&name, "too large", "in the checkpoint"]);

    copy.delete();
    let copy = Topic::create(&source.brokers, &name, 1, &[]);
    for sinks in [2, 1] {
        run(sinks).unwrap();
        assert_eq!(sorted_numbers(&copy), upto(0..6));
    }
}

#[test]
fn a_record_keeps_its_parts_and_a_hopeless_one_is_rejected() {
    let (topic, state, rejected) = (Topic::new(1), State::new(), Collected::new());
    let (huge, headers) = (" ".repeat(2 << 20), Headers::new().with("trace", "4bf9"));
    let letter = |topic: &str, key: Option<&str>, value: Option<&str>| Letter {
        headers: headers.clone(),
        ..letter(topic, key, value)
    };
    let letters = [
        letter(&topic.name, Some("k"), None),
        letter("no/such", None, None),
        letter(&topic.name, None, Some(&huge)),
        letter(&topic.name, None, Some("")),
    ];
    let kafka = Kafka::new(&topic.brokers);
    topology! {
        spout letters = Iter::rows(letters);
        bolt write = kafka.routed_sink().transactional("letters").keyed().with_headers();
        bolt keep = rejected.sink();
        letters -> global -> write;
        write.rejected -> select(error) -> global -> keep;
    }
    .state_dir(state.as_ref())
    .run()
    .unwrap();

    let records = topic.records();
    let parts: Vec<_> = records.iter().map(|it| (it.key(), it.payload())).collect();
    assert_eq!(parts, [(Some(&b"k"[..]), None), (None, Some(&b""[..]))]);
    let header = records[0].headers().unwrap().get(0);
    assert_eq!((header.key, header.value), ("trace", Some(&b"4bf9"[..])));
    let errors: Vec<String> = rejected.take();
    assert_says(&errors.join(" "), &["InvalidTopic", "MessageSizeTooLarge"]);
}

#[test]
fn a_full_sink_does_not_wait_for_the_interval() {
    const RECORDS: u32 = 2000;
    let (topic, state) = (Topic::new(1), State::new());
    let kafka = Kafka::new(&topic.brokers).set("compression.type", "lz4");
    let values = numbers(0..RECORDS).map(|number| number + &" ".repeat(50_000));
    let report = topology! {
        spout values = Iter::new(values);
        bolt write = kafka.sink(&topic.name).transactional("full");
        values -> select(item as value) -> global -> write;
    }
    .state_dir(state.as_ref())
    .checkpoint_interval(NEVER)
    .run();
    report.unwrap();
    assert_eq!(sorted_numbers(&topic), upto(0..RECORDS));
    // Each transaction ends with an offset of its own.
    let transactions = topic.ends()[0] - i64::from(RECORDS);
    assert!(transactions >= 4, "100 MB went in {transactions}");
}

#[test]
fn it_needs_checkpoints() {
    let topic = Topic::new(1);
    let outcome = topology! {
        spout values = Iter::new(numbers(0..1));
        bolt write = Kafka::new(&topic.brokers).sink(&topic.name).transactional("alone");
        values -> select(item as value) -> global -> write;
    }
    .run();
    assert_says(&outcome.unwrap_err().to_string(), &["state_dir"]);
}
