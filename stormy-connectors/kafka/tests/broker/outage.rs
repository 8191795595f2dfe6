//! A broker of the test's own is killed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use stormy::prelude::*;
use stormy_kafka::Kafka;
use stormy_test_kafka::{PATIENCE, Topic, eventually};
use stormy_test_servers::Server;

use crate::support::*;

/// Numbers without end, or until `enough` is set.
fn stream(
    sent: &Arc<AtomicU32>,
    enough: &Arc<AtomicBool>,
) -> impl Iterator<Item = String> + Send + use<> {
    let (sent, enough) = (sent.clone(), enough.clone());
    std::iter::from_fn(move || {
        if sent.load(SeqCst).is_multiple_of(20) {
            thread::sleep(Duration::from_millis(1));
        }
        (!enough.load(SeqCst)).then(|| sent.fetch_add(1, SeqCst).to_string())
    })
}

#[test]
fn a_pipeline_rides_out_a_crash_of_the_broker_and_repeats_nothing() {
    let server = Server::up("kafka");
    let brokers = server.export("KAFKA_BROKERS");
    let (source, copy) = (Topic::on(brokers, 3), Topic::on(brokers, 3));
    let kafka = Kafka::new(brokers)
        .set("session.timeout.ms", 6000)
        .set("queue.buffering.max.messages", 10_000);
    let (sent, enough, seen) = (Arc::default(), Arc::default(), Seen::default());

    let mirror = topology! {
        spout records[2] = subscribe_on(&kafka, &source).text();
        bolt probe = seen.probe(|_| Verdict::Ack);
        bolt sink = kafka.sink(&copy.name);
        records -> global -> probe;
        records -> shuffle -> sink;
    }
    .start()
    .unwrap();
    thread::scope(|scope| {
        let load = scope.spawn(|| write(&kafka, &source.name, stream(&sent, &enough)));
        let crash = scope.spawn(|| {
            eventually("records flow", || seen.len() > 10_000);
            server.kill();
            // Long enough for the member to lose its partitions.
            thread::sleep(Duration::from_secs(7));
            let stalled = sent.load(SeqCst);
            server.start();
            eventually("records flow again", || {
                seen.len() > stalled as usize + 10_000
            });
        });
        let outcome = crash.join();
        enough.store(true, SeqCst);
        outcome.unwrap();
        load.join().unwrap().unwrap();
    });
    source.await_commit(&source.name);
    mirror.stop();
    mirror.join().unwrap();

    let all = upto(0..sent.load(SeqCst));
    let mut copied: Vec<u32> = copy
        .values()
        .iter()
        .map(|value| value.parse().unwrap())
        .collect();
    copied.sort_unstable();
    assert!(
        seen.sorted() == all,
        "{} tuples for {} records",
        seen.len(),
        all.len()
    );
    assert!(
        copied == all,
        "{} copies of {} records",
        copied.len(),
        all.len()
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_transaction_that_waits_for_a_retired_broker_leaves_no_thread_behind() {
    let (server, state) = (Server::up("kafka"), State::new());
    let brokers = server.export("KAFKA_BROKERS");
    let (source, copy) = (Topic::on(brokers, 1), Topic::on(brokers, 1));
    // The client then retires the one broker in an outage, as it would one that left a larger cluster.
    let kafka = Kafka::new(brokers).set("metadata.recovery.strategy", "rebootstrap");
    let run = topology! {
        spout read = subscribe(&source).text();
        bolt write = kafka.sink(&copy.name).transactional("retired");
        read -> global -> write;
    };
    let run = run.state_dir(state.as_ref()).start().unwrap();
    let pass_on = |range: std::ops::Range<u32>| {
        source.fill(numbers(range.clone()));
        eventually("they are copied", || {
            sorted_numbers(&copy) == upto(0..range.end)
        });
    };
    pass_on(0..10);
    server.kill();
    server.start();
    pass_on(10..20);
    eventually("no thread waits to write a marker", || {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut names = threads.flat_map(|it| std::fs::read(it.path().join("comm")));
        names.all(|name| name != b"kafka-marker\n")
    });
    run.stop();
    run.join().unwrap();
}

#[test]
fn a_broker_that_stays_down_ends_each_run_with_its_name() {
    let server = Server::up("kafka");
    let brokers = server.export("KAFKA_BROKERS");
    let topic = Topic::on(brokers, 1);
    topic.fill(numbers(0..10));
    // Joining counts as an outage, so the broker first gets to set up its groups.
    read(subscribe(&topic));

    let hasty = Kafka::new(brokers).outage_limit(Duration::from_secs(8));
    let mut reading = Run::acking(hasty.subscribe("reading", [&topic.name]));
    let uncommitted = Kafka::new(brokers)
        .subscribe("stopping", [&topic.name])
        .commit_interval(PATIENCE);
    let mut stopping = Run::acking(uncommitted);
    let sunk = Topic::on(brokers, 1);
    let name = sunk.name.clone();
    let writing =
        thread::spawn(move || write(&hasty, &name, stream(&Arc::default(), &Arc::default())));
    eventually("the sink writes", || sunk.ends()[0] > 0);
    reading.until_seen(10);
    stopping.until_seen(10);
    server.kill();

    let asked = Instant::now();
    assert_says(
        &stopping.stopping().error(),
        &["were not committed", brokers],
    );
    assert!(
        asked.elapsed() < Duration::from_secs(30),
        "closing is bounded"
    );
    assert_says(
        &reading.error(),
        &[brokers, "could not be read for over 8s"],
    );
    let error = writing.join().unwrap().unwrap_err().to_string();
    assert_says(&error, &[brokers, "could not be written to for over 8s"]);

    assert_says(
        &refusal(subscribe(&topic)),
        &["cannot connect to Kafka at", brokers, "refused"],
    );
}
