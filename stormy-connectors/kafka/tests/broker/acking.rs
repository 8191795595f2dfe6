//! What acks and failures do to commits.

use std::thread;
use std::time::Duration;

use rdkafka::Message;
use rdkafka::producer::{BaseProducer, Producer};
use stormy::prelude::*;
use stormy_kafka::{Guarantee, Lag, Retry};
use stormy_test_kafka::{PATIENCE, Topic, eventually, unique};

use crate::support::*;

const QUICK: Duration = Duration::from_millis(20);

fn retries(limit: u32) -> Retry {
    Retry {
        limit,
        delay: Duration::from_millis(1),
        ..Retry::default()
    }
}

#[test]
fn only_the_acked_prefix_is_committed_and_the_rest_is_lag() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..100));
    let lag = Lag::default();
    let subscription = subscribe(&topic).commit_interval(QUICK).lag(&lag);
    let mut run = Run::start(subscription, 1, |n| {
        if n == 40 { Verdict::Hold } else { Verdict::Ack }
    });

    run.until("60 records lag", |seen| {
        seen.len() == 100 && lag.total() == 60
    });
    run.until("the prefix is committed", |_| committed(&topic) == [40]);
    let partition = &lag.partitions()[0];
    assert_eq!(
        (&partition.topic, partition.position, partition.end),
        (&topic.name, 40, 100)
    );
    let gauge = &run.metrics().custom[0];
    assert_eq!(
        (&gauge.name[..], &gauge.labels["topic"], gauge.value),
        ("kafka_lag", &topic.name, 60.0)
    );

    run.seen
        .take_held()
        .into_iter()
        .for_each(|(_, held)| held.ack());
    run.until("nothing lags", |_| {
        lag.total() == 0 && committed(&topic) == [100]
    });
    assert_eq!(run.stop().sorted(), upto(0..100));
}

#[test]
fn commits_pass_the_gaps_that_compaction_leaves() {
    let settings = [
        ("cleanup.policy", "compact"),
        ("min.cleanable.dirty.ratio", "0"),
        ("segment.ms", "1"),
    ];
    let topic = Topic::create(&brokers(), &unique("compacted"), 1, &settings);
    let values: Vec<_> = numbers(0..10).collect();
    let record = |(key, value): (&'static str, usize)| {
        topic
            .draft()
            .key(key.as_bytes())
            .payload(values[value].as_bytes())
    };
    topic.write(
        ["a", "b", "c", "c", "c", "c", "d", "d", "d"]
            .into_iter()
            .zip(0..)
            .map(record),
    );
    // The segment being written is never compacted, and this starts a new one.
    thread::sleep(QUICK);
    topic.write([record(("z", 9))]);
    let offsets = || {
        topic
            .records()
            .iter()
            .map(Message::offset)
            .collect::<Vec<_>>()
    };
    eventually("the topic is compacted", || offsets() == [0, 1, 5, 8, 9]);

    let mut run = Run::start(subscribe(&topic), 1, |_| Verdict::Hold);
    run.until_seen(5);
    run.seen
        .take_held()
        .into_iter()
        .rev()
        .for_each(|(_, held)| held.ack());
    assert_eq!(run.stop().sorted(), [0, 1, 5, 8, 9]);
    assert_eq!(committed(&topic), [10]);
    assert_eq!(read(subscribe(&topic)), [0; 0]);
}

#[test]
fn aborted_records_are_not_read_and_commits_pass_the_markers() {
    let topic = Topic::new(1);
    let producer: BaseProducer = topic
        .config()
        .set("transactional.id", &topic.name)
        .create()
        .unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for (value, kept) in [("1", true), ("2", false), ("3", true), ("4", false)] {
        producer.begin_transaction().unwrap();
        producer
            .send(topic.draft().payload(value.as_bytes()))
            .unwrap();
        producer.flush(PATIENCE).unwrap();
        if kept {
            producer.commit_transaction(PATIENCE)
        } else {
            producer.abort_transaction(PATIENCE)
        }
        .unwrap();
    }
    eventually("the last marker is written", || topic.ends() == [8]);

    assert_eq!(read(subscribe(&topic)), [1, 3]);
    assert_eq!(committed(&topic), [8]);
}

#[test]
fn without_acking_the_uncommitted_limit_stops_nothing() {
    for guarantee in [Guarantee::Untracked, Guarantee::AtMostOnce] {
        let topic = Topic::new(1);
        topic.fill(numbers(0..1000));
        assert_eq!(
            read(subscribe(&topic).guarantee(guarantee).max_uncommitted(50)),
            upto(0..1000)
        );
        assert_eq!(committed(&topic), [1000]);
    }
}

#[test]
fn at_most_once_commits_a_record_before_it_is_emitted() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..3));
    let subscription = subscribe(&topic)
        .guarantee(Guarantee::AtMostOnce)
        .commit_interval(PATIENCE);
    let watched = topic.clone();
    let mut run = Run::start(subscription, 1, move |number| {
        assert!(committed(&watched)[0] > number.into());
        Verdict::Ack
    });
    run.until_seen(3);
    assert_eq!(run.stop().in_order(), [0, 1, 2]);
}

#[test]
fn a_limit_of_one_keeps_a_partition_in_order_across_retries() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..4));
    let mut failures = 0..2;
    let judge = move |n| {
        if n == 1 && failures.next().is_some() {
            Verdict::Fail
        } else {
            Verdict::Ack
        }
    };
    let seen = Run::start(subscribe(&topic).max_uncommitted(1).until_end(), 1, judge).finish();
    assert_eq!(seen.in_order(), [0, 1, 1, 1, 2, 3]);
}

#[test]
fn random_failures_are_retried_and_nothing_else_repeats() {
    let topic = Topic::new(5);
    topic.fill(numbers(0..20_000));
    let mut rng = fastrand::Rng::with_seed(7);
    let mut failures: Vec<u8> = (0..20_000)
        .map(|_| rng.u8(..20).saturating_sub(16))
        .collect();
    let attempts = |(number, &failures): (u32, &u8)| vec![number; usize::from(failures) + 1];
    let expected: Vec<_> = (0..).zip(&failures).flat_map(attempts).collect();

    let run = Run::start(
        subscribe(&topic).retry(retries(3)).until_end(),
        3,
        move |number| {
            let Some(left) = failures[number as usize].checked_sub(1) else {
                return Verdict::Ack;
            };
            failures[number as usize] = left;
            Verdict::Fail
        },
    );
    assert!(run.finish().sorted() == expected);
    assert_eq!(committed(&topic), [4000; 5]);
}

#[test]
fn five_retries_make_six_attempts_and_one_dead_letter() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..3));
    let (seen, letters) = (Seen::default(), Collected::new());
    topology! {
        spout records = subscribe(&topic).retry(retries(5)).until_end().text();
        bolt probe = seen.probe(|n| if n == 1 { Verdict::Fail } else { Verdict::Ack });
        bolt buried = letters.sink();
        records -> shuffle -> probe;
        records.dead_letters -> select(offset, error) -> shuffle -> buried;
    }
    .run()
    .unwrap();

    assert_eq!(seen.sorted(), [0, 1, 1, 1, 1, 1, 1, 2]);
    let [(1, error)] = &letters.take()[..] else {
        panic!("one dead letter, of offset 1")
    };
    assert_says(error, &["failed 6 times", "the probe said no"]);
    assert_eq!(committed(&topic), [3]);
}

#[test]
fn an_exhausted_record_with_nowhere_to_go_ends_the_run_uncommitted() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..5));
    let judge = |n| if n == 2 { Verdict::Fail } else { Verdict::Ack };
    let error = Run::start(subscribe(&topic).retry(retries(2)), 1, judge).error();
    assert_says(
        &error,
        &[
            &format!("topic {}, partition 0, offset 2", topic.name),
            "dead_letters",
        ],
    );
    assert_eq!(committed(&topic), [2]);
}

#[test]
fn a_dead_letter_that_keeps_failing_ends_the_run_uncommitted() {
    let topic = Topic::new(1);
    topic.write([topic.draft().key(b"tombstone")]);

    #[bolt(input(offset: i64))]
    struct Refuse;

    impl Bolt for Refuse {
        fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
            input.fail();
            Ok(())
        }
    }

    let outcome = topology! {
        spout records = subscribe(&topic).retry(retries(1)).text();
        bolt refuse = Refuse;
        records.dead_letters -> shuffle -> refuse;
    }
    .run();
    assert_says(
        &outcome.unwrap_err().to_string(),
        &["offset 0", "tombstone", "dead letter failed 2 times"],
    );
    assert_eq!(committed(&topic), [0]);
}
