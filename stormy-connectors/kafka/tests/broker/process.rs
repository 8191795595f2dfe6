//! What shows only from outside our process: its memory and its sudden death.

use std::collections::BTreeSet;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use stormy::prelude::*;
use stormy_kafka::Kafka;
use stormy_test_kafka::{Topic, eventually};
use stormy_test_servers::Server;

use crate::support::*;

/// Set in the second process, which runs the same test as its topology.
const ROUTE: &str = "STORMY_TEST_MIRROR";

/// Copies a topic to another, which may be on another cluster, until it is dropped.
struct Mirror(Child);

impl Mirror {
    fn start(from: &Topic, to: &Topic) -> Self {
        let route = [&*from.brokers, &from.name, &to.brokers, &to.name].join(" ");
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap(), "--nocapture"])
            .env(ROUTE, route)
            .stdout(Stdio::null())
            .spawn();
        Self(child.unwrap())
    }

    /// Never returns in the second process.
    fn take_over() {
        let Ok(route) = env::var(ROUTE) else { return };
        let [source, from, target, to] = route.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{route} is no route")
        };
        let records = Kafka::new(source).subscribe(from, [from]);
        let outcome = topology! {
            spout read[2] = records.clone().commit_interval(Duration::from_millis(10)).text();
            bolt write = Kafka::new(target).set("compression.type", "lz4").sink(to);
            read -> shuffle -> write;
        }
        .run();
        panic!("the mirror ended with {outcome:?}");
    }

    #[track_caller]
    fn until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        eventually(what, || {
            assert_eq!(self.0.try_wait().unwrap(), None, "before {what}");
            condition()
        });
    }

    fn peak_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kib = line.unwrap().trim_end_matches("kB").trim();
        kib.parse::<u64>().unwrap() >> 10
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn total(offsets: Vec<i64>) -> i64 {
    offsets.iter().sum()
}

#[test]
fn a_kill_loses_nothing_and_the_next_run_goes_on_from_the_commits() {
    Mirror::take_over();
    const EACH: u32 = 30_000;
    let (source, copy) = (Topic::new(3), Topic::new(3));
    let copied = || -> BTreeSet<u32> { copy.values().iter().flat_map(|it| it.parse()).collect() };

    for round in 0..3 {
        let before = total(committed(&source));
        source.fill(numbers(round * EACH..(round + 1) * EACH));
        let mut mirror = Mirror::start(&source, &copy);
        mirror.until("more is committed", || total(committed(&source)) > before);
        drop(mirror);

        let (commits, copied) = (committed(&source), copied());
        for (partition, commit) in (0..).zip(commits) {
            let lost =
                (0..commit as u32).find(|offset| !copied.contains(&(offset * 3 + partition)));
            assert_eq!(lost, None, "partition {partition} is committed to {commit}");
        }
    }

    let uncommitted = total(source.ends()) - total(committed(&source));
    let written = total(copy.ends());
    let mut mirror = Mirror::start(&source, &copy);
    mirror.until("all is committed", || committed(&source) == source.ends());
    assert!(copied().into_iter().eq(0..3 * EACH));
    assert_eq!(total(copy.ends()) - written, uncommitted);
}

#[test]
fn memory_stays_flat_while_the_sinks_broker_is_down() {
    Mirror::take_over();
    const BACKLOG_MIB: u32 = 600;
    let server = Server::up("kafka");
    let (source, copy) = (Topic::new(3), Topic::on(server.export("KAFKA_BROKERS"), 1));
    let mut mirror = Mirror::start(&source, &copy);
    source.fill(["first"]);
    mirror.until("a record is copied", || total(committed(&source)) == 1);

    server.kill();
    let records = BACKLOG_MIB * 64;
    let backlog = numbers(0..records).map(|number| number + &" ".repeat(16 << 10));
    // A fetch is bounded in compressed bytes, so the backlog stays uncompressed.
    write(&Kafka::new(&source.brokers), &source.name, backlog).unwrap();
    assert_eq!(total(committed(&source)), 1);
    server.start();

    mirror.until("all is committed", || committed(&source) == source.ends());
    assert_eq!(copy.ends(), [i64::from(records) + 1]);
    let peak = mirror.peak_mib();
    assert!(peak < u64::from(BACKLOG_MIB) / 2, "it took {peak} MiB");
}
