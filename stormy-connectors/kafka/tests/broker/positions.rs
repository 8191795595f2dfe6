//! Where reading starts, and what happens when records are gone.

use std::time::{Duration, SystemTime};

use stormy_kafka::{Kafka, Resume, Start};
use stormy_test_kafka::{Topic, unique};

use crate::support::*;

#[test]
fn a_new_group_starts_from_the_earliest_and_then_resumes() {
    let topic = Topic::new(3);
    topic.fill(numbers(0..30));
    assert_eq!(read(subscribe(&topic)), upto(0..30));
    topic.fill(numbers(30..40));
    assert_eq!(read(subscribe(&topic)), upto(30..40));
    assert_eq!(read(subscribe(&topic).resume(Resume::Never)), upto(0..40));
}

#[test]
fn latest_does_not_skip_what_arrives_between_runs() {
    let mut topic = Topic::new(2);
    topic.fill(numbers(0..10));
    assert_eq!(read(subscribe(&topic).start(Start::Latest)), [0; 0]);
    topic.grow(3);
    topic.fill(numbers(10..20));
    assert_eq!(read(subscribe(&topic).start(Start::Latest)), upto(10..20));
}

#[test]
fn reading_starts_at_a_time() {
    let topic = Topic::new(2);
    let now = SystemTime::now();
    let millis = now
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap()
        .as_millis() as i64;
    let records = [
        (0, "1", -2000),
        (0, "2", 0),
        (0, "3", 1000),
        (1, "4", -1000),
    ];
    topic.write(records.map(|(partition, value, shift)| {
        topic
            .draft()
            .partition(partition)
            .payload(value.as_bytes())
            .timestamp(millis + shift)
    }));
    let from = |time| {
        read(
            subscribe(&topic)
                .start(Start::At(time))
                .resume(Resume::Never),
        )
    };
    assert_eq!(from(now), [2, 3]);
    assert_eq!(from(now - Duration::from_secs(1)), [2, 3, 4]);
}

#[test]
fn records_deleted_between_runs_end_the_next_unless_accepted() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..5));
    read(subscribe(&topic));
    topic.fill(numbers(5..12));
    topic.delete_before(9);

    let lost = format!(
        "topic {}, partition 0: offsets 5 to 8 were deleted",
        topic.name
    );
    assert_says(&refusal(subscribe(&topic)), &[&lost, "skip_lost_records"]);
    assert_eq!(committed(&topic), [5]);
    assert_eq!(read(subscribe(&topic).skip_lost_records()), [9, 10, 11]);
}

#[test]
fn records_deleted_ahead_of_a_slow_run_end_it() {
    let topic = Topic::new(1);
    topic.fill(numbers(0..2000).map(|number| format!("{number:<10000}")));
    let kafka = Kafka::new(&topic.brokers).set("queued.max.messages.kbytes", 64);
    let subscription = subscribe_on(&kafka, &topic).max_uncommitted(1);
    let mut run = Run::start(subscription, 1, |n| {
        if n == 0 { Verdict::Hold } else { Verdict::Ack }
    });
    run.until_seen(1);
    topic.delete_before(1990);
    run.seen
        .take_held()
        .into_iter()
        .for_each(|(_, held)| held.ack());
    assert_says(
        &run.error(),
        &[
            &format!("topic {}, partition 0", topic.name),
            "to 1989 were deleted",
        ],
    );
}

#[test]
fn a_pattern_matches_whole_names_and_finds_new_topics() {
    let (brokers, stem) = (brokers(), unique("pattern"));
    let fill = |suffix: &str, value: &str| {
        Topic::create(&brokers, &format!("{stem}{suffix}"), 1, &[]).fill([value])
    };
    fill("-a", "1");
    fill("-a-old", "9");
    let kafka = Kafka::new(&brokers).set("topic.metadata.refresh.interval.ms", 500);
    let mut run = Run::acking(kafka.subscribe_matching(&stem, &format!("{stem}-[a-z]")));
    run.until_seen(1);
    fill("-b", "2");
    run.until_seen(2);
    assert_eq!(run.stop().sorted(), [1, 2]);
}

#[test]
fn a_missing_topic_is_waited_for_up_to_the_outage_limit() {
    let (brokers, name) = (brokers(), unique("late"));
    let kafka = Kafka::new(&brokers);
    let mut patient = Run::acking(kafka.subscribe(&name, [&name]));

    let hasty = kafka
        .clone()
        .outage_limit(Duration::from_secs(3))
        .subscribe(&unique("hasty"), [&name]);
    assert_says(&Run::acking(hasty).error(), &[&brokers, &name]);
    assert_says(
        &refusal(kafka.subscribe(&unique("bounded"), [&name])),
        &[&name],
    );

    Topic::create(&brokers, &name, 2, &[]).fill(numbers(0..4));
    patient.until_seen(4);
    assert_eq!(patient.stop().sorted(), upto(0..4));
}
