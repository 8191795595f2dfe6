//! Several tasks, several copies, and long back-pressure.

use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use stormy::prelude::*;
use stormy_kafka::{Kafka, Lag};
use stormy_test_kafka::{PATIENCE, Topic, eventually};

use crate::support::*;

/// The broker's ids of the members of the topic's group.
fn members(topic: &Topic) -> Vec<String> {
    let client: BaseConsumer = topic.config().create().unwrap();
    let groups = client
        .fetch_group_list(Some(&topic.name), PATIENCE)
        .unwrap();
    let members = groups.groups().iter().flat_map(|group| group.members());
    members.map(|member| member.id().to_owned()).collect()
}

#[test]
fn tasks_split_the_partitions_as_one_member_that_leaves_when_done() {
    let topic = Topic::new(6);
    topic.fill(numbers(0..600));
    let mut run = Run::start(subscribe(&topic), 3, |_| Verdict::Ack);
    run.until_seen(600);
    assert_eq!(members(&topic).len(), 1);

    let (seen, report) = run.stopping().join().unwrap();
    assert_eq!(members(&topic), [""; 0]);
    assert_eq!(seen.sorted(), upto(0..600));
    let emitted: Vec<_> = report
        .component("records")
        .unwrap()
        .tasks
        .iter()
        .map(|task| task.emitted)
        .collect();
    assert_eq!(emitted, [200; 3]);
}

#[test]
fn tasks_beyond_the_partitions_are_done_at_once() {
    let topic = Topic::new(2);
    topic.fill(numbers(0..10));
    let run = Run::start(subscribe(&topic).until_end(), 4, |_| Verdict::Ack);
    assert_eq!(run.finish().sorted(), upto(0..10));
}

#[test]
fn two_copies_share_the_partitions_and_repeat_nothing() {
    let protocols = [
        ("group.protocol", "classic"),
        ("partition.assignment.strategy", "cooperative-sticky"),
        ("group.protocol", "consumer"),
    ];
    let share = |(name, value)| {
        let topic = Topic::new(4);
        let kafka = Kafka::new(&topic.brokers).set(name, value);
        let lags = [Lag::default(), Lag::default()];
        let held = || lags.each_ref().map(|lag| lag.partitions().len());
        topic.fill(numbers(0..400));
        let mut first = Run::acking(subscribe_on(&kafka, &topic).lag(&lags[0]));
        first.until_seen(400);

        let mut second = Run::acking(subscribe_on(&kafka, &topic).lag(&lags[1]));
        second.until("it has half", |_| held()[1] == 2);
        topic.fill(numbers(400..800));
        first.until_seen(600);
        second.until_seen(200);
        let second = second.stop();

        topic.fill(numbers(800..1200));
        first.until_seen(1000);
        let mut all = [first.stop().in_order(), second.in_order()].concat();
        all.sort_unstable();
        assert_eq!(all, upto(0..1200), "with {name}={value}");
    };
    thread::scope(|scope| {
        protocols
            .map(|protocol| scope.spawn(move || share(protocol)))
            .map(drop)
    });
}

#[test]
fn acks_for_a_partition_that_was_given_away_move_no_offset() {
    let topic = Topic::new(2);
    topic.fill(numbers(0..10));
    let subscription = subscribe(&topic).commit_interval(Duration::from_millis(20));
    let mut run = Run::start(subscription, 1, |_| Verdict::Hold);
    run.until_seen(10);
    let old = run.seen.take_held();

    let visitor: BaseConsumer = topic
        .config()
        .set("group.id", &topic.name)
        .set("enable.auto.commit", "false")
        .create()
        .unwrap();
    visitor.subscribe(&[&topic.name]).unwrap();
    eventually("the visitor has a partition", || {
        visitor.poll(Duration::from_millis(50));
        visitor.assignment().unwrap().count() == 1
    });
    let lent = visitor.assignment().unwrap().elements()[0].partition() as usize;
    drop(visitor);

    run.until_seen(15);
    old.into_iter().for_each(|(_, held)| held.ack());
    run.until("the partition that stayed is committed", |_| {
        committed(&topic)[1 - lent] == 5
    });
    assert_eq!(committed(&topic)[lent], 0);

    let again = run.seen.take_held();
    assert!(again.iter().all(|(number, _)| *number as usize % 2 == lent));
    again.into_iter().for_each(|(_, held)| held.ack());
    assert_eq!(run.stop().len(), 15);
    assert_eq!(committed(&topic), [5, 5]);
}

#[test]
fn a_spout_that_is_blocked_for_long_stays_in_its_group() {
    const RECORDS: u32 = 40_000;
    let topic = Topic::new(2);
    topic.fill(numbers(0..RECORDS).map(|number| format!("{number:<1000}")));
    let kafka = Kafka::new(&topic.brokers)
        .set("session.timeout.ms", 6000)
        .set("max.poll.interval.ms", 6000);
    let (gate, opened) = channel::<()>();
    let mut run = Run::start(subscribe_on(&kafka, &topic), 1, move |number| {
        if number >= 100 {
            let _ = opened.recv();
        }
        Verdict::Ack
    });
    run.until_seen(50);
    let before = members(&topic);
    thread::sleep(Duration::from_secs(9));
    assert_eq!((before.len(), members(&topic)), (1, before));

    drop(gate);
    run.until_seen(RECORDS as usize);
    assert!(run.stop().sorted() == upto(0..RECORDS));
}

#[test]
fn max_pending_is_kept_to() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..20));
    let seen = Seen::default();
    let run = topology! {
        spout records = subscribe(&topic).until_end().text();
        bolt probe = seen.probe(|_| Verdict::Hold);
        records -> shuffle -> probe;
    }
    .max_pending(1)
    .hold_limit(PATIENCE)
    .start()
    .unwrap();
    for count in 1..=20 {
        eventually("the next record comes", || seen.len() >= count);
        assert_eq!(seen.len(), count);
        seen.take_held()
            .into_iter()
            .for_each(|(_, held)| held.ack());
    }
    run.join().unwrap();
}

#[test]
fn records_stay_whole_while_members_come_and_go() {
    use rdkafka::message::{Header, OwnedHeaders};

    const RECORDS: u32 = 30_000;
    let topic = Topic::new(6);
    let parts: Vec<_> = (0..RECORDS)
        .map(|n| (n.to_string(), format!("{n:<0$}", n as usize % 700)))
        .collect();
    topic.write(parts.iter().map(|(key, value)| {
        let headers = OwnedHeaders::new().insert(Header {
            key,
            value: Some(value),
        });
        topic
            .draft()
            .key(key.as_bytes())
            .payload(value.as_bytes())
            .headers(headers)
    }));

    #[bolt(input(key: Option<[u8]>, value: str, headers: stormy_kafka::Headers), output(value: str))]
    struct Verify;

    impl Bolt for Verify {
        fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
            let number = input.value.trim_end();
            assert_eq!(input.key, Some(number.as_bytes()));
            assert_eq!(input.headers.get(number), Some(input.value.as_bytes()));
            out.emit(input.value);
            Ok(())
        }
    }

    let seen = Seen::default();
    let join = || {
        topology! {
            spout records[2] = subscribe(&topic).text();
            bolt verify = Verify;
            bolt probe = seen.probe(|number| {
                if number % 10 == 0 {
                    thread::sleep(Duration::from_millis(1));
                }
                Verdict::Ack
            });
            records -> shuffle -> verify -> shuffle -> probe;
        }
        .max_pending(100)
        .start()
        .unwrap()
    };
    let staying = join();
    for step in 1..6 {
        let passing = join();
        eventually("more is read", || seen.len() >= step * 5000);
        passing.control().cancel();
        // Its last commit may fall in a rebalance, and be refused.
        drop(passing.join());
    }
    topic.await_commit(&topic.name);
    staying.stop();
    staying.join().unwrap();

    let mut numbers = seen.sorted();
    numbers.dedup();
    assert!(numbers == upto(0..RECORDS));
}
