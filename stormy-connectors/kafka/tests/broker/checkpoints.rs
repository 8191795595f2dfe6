//! The spout in a run with checkpoints.

use std::fs;

use stormy::prelude::*;
use stormy_kafka::{Guarantee, Kafka, Lag, Resume, Retry, Start, Subscription};
use stormy_test_kafka::{Topic, eventually, unique};
use stormy_test_servers::Server;

use crate::support::*;

fn read_kept(subscription: Subscription, tasks: usize, state: &State) -> Vec<u32> {
    let run = Run::kept(subscription.until_end(), tasks, state, |_| Verdict::Ack);
    run.finish().sorted()
}

fn refusal_kept(subscription: Subscription, state: &State) -> String {
    Run::kept(subscription.until_end(), 2, state, |_| Verdict::Ack).error()
}

#[test]
fn positions_come_from_the_checkpoint_at_any_width() {
    let (mut topic, state) = (Topic::new(3), State::new());
    for (round, tasks) in (0..).zip([2, 5, 1, 3]) {
        if round == 2 {
            topic.grow(4);
        }
        let range = round * 50..(round + 1) * 50;
        topic.fill(numbers(range.clone()));
        assert_eq!(read_kept(subscribe(&topic), tasks, &state), upto(range));
        assert_eq!(committed(&topic), topic.ends());
        topic.commit(&topic.name, 1, "");
    }
}

#[test]
fn offsets_wait_for_their_checkpoint_and_name_it() {
    let (topic, state, seen) = (Topic::new(2), State::new(), Seen::default());
    topic.fill(numbers(0..10));
    let lag = Lag::default();
    let run = topology! {
        spout records[2] = subscribe(&topic).lag(&lag).text();
        bolt probe = seen.probe(|_| Verdict::Ack);
        records -> global -> probe;
    }
    .state_dir(state.as_ref())
    .checkpoint_interval(NEVER)
    .start()
    .unwrap();
    eventually("all is acked", || {
        lag.partitions().len() == 2 && lag.total() == 0
    });
    assert_eq!(committed(&topic), [0, 0]);
    run.stop();
    run.join().unwrap();
    assert_eq!(committed(&topic), [5, 5]);
    assert_says(&topic.metadata(&topic.name), &["stormy ", ":2 0"]);
}

#[test]
fn a_restart_retries_what_had_failed_and_nothing_else() {
    let (topic, state) = (Topic::new(2), State::new());
    topic.fill(numbers(0..20));
    let retry = Retry {
        limit: 2,
        delay: NEVER,
        max_delay: NEVER,
    };
    let fail = |numbers: &'static [u32]| {
        Run::kept(
            subscribe(&topic).retry(retry),
            2,
            &state,
            |number| match numbers.contains(&number) {
                true => Verdict::Fail,
                false => Verdict::Ack,
            },
        )
    };
    let mut run = fail(&[4, 7, 10]);
    run.until_seen(20);
    run.stop();
    assert_eq!(committed(&topic), [2, 3]);

    topic.fill(numbers(20..22));
    let mut run = fail(&[10]);
    run.until_seen(5);
    assert_eq!(run.stop().sorted(), [4, 7, 10, 20, 21]);
    assert_eq!(committed(&topic), [5, 11]);

    assert_says(&fail(&[10]).error(), &["offset 5", "failed 3 times"]);
}

#[test]
fn latest_is_settled_by_the_first_start() {
    let (topic, state) = (Topic::new(4), State::new());
    topic.fill(numbers(0..8));
    let latest = || subscribe(&topic).start(Start::Latest);
    let run = topology! {
        spout records[3] = latest().until_end().text();
        bolt probe = Seen::default().probe(|_| Verdict::Fail);
        records -> global -> probe;
    };
    run.state_dir(state.as_ref())
        .checkpoint_interval(NEVER)
        .run()
        .unwrap();
    topic.fill(numbers(8..12));
    // Only the empty checkpoint is left, as after an early crash.
    fs::remove_file(state.files().iter().max().unwrap()).unwrap();
    assert_eq!(read_kept(latest(), 2, &state), upto(8..12));
}

#[test]
fn going_back_reads_again_what_the_lost_checkpoint_had() {
    let (topic, state) = (Topic::new(2), State::new());
    topic.fill(numbers(0..10));
    read_kept(subscribe(&topic), 1, &state);
    let older = state.copy();
    topic.fill(numbers(10..20));
    read_kept(subscribe(&topic), 1, &state);
    assert_eq!(read_kept(subscribe(&topic), 2, &older), upto(10..20));
}

#[test]
fn offsets_without_their_checkpoint_are_refused_until_they_are_reset() {
    let topic = Topic::new(2);
    topic.fill(numbers(0..10));
    read_kept(subscribe(&topic), 1, &State::new());

    let state = State::new();
    let place = state.as_ref().to_str().unwrap();
    let error = refusal_kept(subscribe(&topic), &state);
    assert_says(&error, &[&topic.name, place, "to start afresh"]);
    assert_eq!(committed(&topic), [5, 5]);

    topic.commit(&topic.name, 4, "");
    assert_eq!(read_kept(subscribe(&topic), 1, &state), [8, 9]);
    let afresh = subscribe(&topic).resume(Resume::Never);
    assert_eq!(read_kept(afresh, 1, &State::new()), upto(0..10));
}

#[test]
fn a_changed_source_is_refused() {
    let (topic, other, state) = (Topic::new(1), Topic::new(1), State::new());
    topic.fill(numbers(0..3));
    read_kept(subscribe(&topic), 1, &state);
    let refusal = |subscription, cause| {
        let error = refusal_kept(subscription, &state);
        assert_says(&error, &["the source has changed", cause, "start afresh"]);
    };

    let kafka = Kafka::new(&topic.brokers);
    refusal(kafka.subscribe(&topic.name, [&other.name]), &other.name);
    let server = Server::up("kafka");
    let twin = Topic::create(server.export("KAFKA_BROKERS"), &topic.name, 1, &[]);
    refusal(subscribe(&twin), "is now the cluster");
    topic.delete();
    refusal(subscribe(&topic), "was deleted");
    Topic::create(&topic.brokers, &topic.name, 1, &[]).fill(numbers(0..9));
    refusal(subscribe(&topic), "created again");
    assert_eq!(read_kept(subscribe(&topic), 1, &State::new()), upto(0..9));
}

#[test]
fn records_deleted_since_the_checkpoint_are_refused_unless_accepted() {
    let (topic, state) = (Topic::new(1), State::new());
    topic.fill(numbers(0..5));
    read_kept(subscribe(&topic), 1, &state);
    topic.fill(numbers(5..12));
    topic.delete_before(9);
    let error = refusal_kept(subscribe(&topic), &state);
    assert_says(&error, &["offsets 5 to 8 were deleted"]);
    let accepting = subscribe(&topic).skip_lost_records();
    assert_eq!(read_kept(accepting, 1, &state), [9, 10, 11]);
}

#[test]
fn a_second_copy_is_refused_and_the_first_goes_on() {
    let (topic, state) = (Topic::new(3), State::new());
    topic.fill(numbers(0..9));
    read_kept(subscribe(&topic), 1, &state);
    let copy = state.copy();
    let mut first = Run::kept(subscribe(&topic), 1, &state, |_| Verdict::Ack);
    topic.fill(numbers(9..12));
    first.until_seen(3);

    // With the brokers spelt in another way, only the group's offsets can tell.
    let respelt = Kafka::new(format!("{0},{0}", topic.brokers));
    for subscription in [subscribe(&topic), subscribe_on(&respelt, &topic)] {
        for state in [&State::new(), &copy] {
            let error = refusal_kept(subscription.clone().resume(Resume::Never), state);
            assert_says(&error, &["another copy", &topic.name]);
        }
    }
    topic.fill(numbers(12..15));
    first.until_seen(6);
    assert_eq!(first.stop().sorted(), upto(9..15));
    assert_eq!(committed(&topic), topic.ends());
}

#[test]
fn a_holder_on_another_machine_is_replaced_once_it_is_silent() {
    let (topic, state) = (Topic::new(1), State::new());
    topic.fill(numbers(0..3));
    read_kept(subscribe(&topic), 1, &state);
    let held = format!("{} 1-2-3", topic.metadata(&topic.name));
    topic.commit(&topic.name, 3, &held);
    topic.fill(numbers(3..5));
    let mut run = Run::kept(subscribe(&topic), 1, &state, |_| Verdict::Ack);
    run.until_seen(2);

    eventually("the run sees that it was replaced in turn", || {
        topic.commit(&topic.name, 3, &held);
        run.has_ended()
    });
    assert_says(&run.error(), &["has taken over"]);
}

#[test]
fn a_group_with_members_is_refused() {
    let topic = Topic::new(2);
    topic.fill(numbers(0..4));
    let mut member = Run::acking(subscribe(&topic));
    member.until_seen(4);
    let error = refusal_kept(subscribe(&topic), &State::new());
    assert_says(&error, &["has other members"]);
    assert_eq!(member.stop().len(), 4);
}

#[test]
fn at_most_once_is_refused() {
    let subscription = subscribe(&Topic::new(1)).guarantee(Guarantee::AtMostOnce);
    let error = refusal_kept(subscription, &State::new());
    assert_says(&error, &["AtMostOnce", "without_checkpoints"]);
}

#[test]
fn a_pattern_follows_topics_and_partitions_as_they_come_and_go() {
    let (brokers, stem, state) = (brokers(), unique("pattern"), State::new());
    let create = |suffix: &str| Topic::create(&brokers, &format!("{stem}{suffix}"), 1, &[]);
    let matching = || Kafka::new(&brokers).subscribe_matching(&stem, &format!("{stem}-[a-z]"));
    let first = create("-a");
    first.fill(["1"]);
    create("-a-old").fill(["9"]);
    let mut run = Run::kept(matching(), 2, &state, |_| Verdict::Ack);
    run.until_seen(1);
    first.delete();
    let mut second = create("-b");
    second.fill(["2"]);
    run.until_seen(2);
    second.grow(2);
    second.fill(["3", "4"]);
    run.until_seen(4);
    assert_eq!(run.stop().sorted(), [1, 2, 3, 4]);
    assert_eq!(second.committed(&stem), [2, 1]);

    second.fill(["5"]);
    assert_eq!(read_kept(matching(), 3, &state), [5]);
}

#[test]
fn an_outage_repeats_nothing() {
    let (server, state) = (Server::up("kafka"), State::new());
    let topic = Topic::on(server.export("KAFKA_BROKERS"), 2);
    let copy = Topic::on(&topic.brokers, 2);
    topic.fill(numbers(0..2000));
    let run = mirror(subscribe(&topic), &copy, [2, 2], &state, OFTEN);
    eventually("some is copied", || copy.ends() != [0, 0]);
    topic.fill(numbers(2000..4000));
    server.kill();
    server.start();
    topic.fill(numbers(4000..5000));
    eventually("all is committed", || {
        run.is_finished() || committed(&topic) == topic.ends()
    });
    run.stop();
    run.join().unwrap();
    assert_eq!(sorted_numbers(&copy), upto(0..5000));
}
