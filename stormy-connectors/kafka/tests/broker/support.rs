//! Bolts and short topologies that the tests share.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use stormy::prelude::*;
use stormy::{Handle, Report, RunError};
use stormy_kafka::{Headers, Kafka, Subscription};
use stormy_test_kafka::{Topic, eventually};
use tempfile::TempDir;

pub const OFTEN: Duration = Duration::from_millis(100);
pub const NEVER: Duration = Duration::from_secs(3600);

pub fn brokers() -> String {
    stormy_test_servers::shared("KAFKA_BROKERS")
}

#[derive(Schema)]
pub struct Letter {
    pub topic: String,
    pub key: Option<String>,
    pub value: Option<String>,
    pub headers: Headers,
}

pub fn letter(topic: &str, key: Option<&str>, value: Option<&str>) -> Letter {
    Letter {
        topic: topic.into(),
        key: key.map(Into::into),
        value: value.map(Into::into),
        headers: Headers::new(),
    }
}

pub fn subscribe(topic: &Topic) -> Subscription {
    subscribe_on(&Kafka::new(&topic.brokers), topic)
}

/// The group has the topic's name.
pub fn subscribe_on(kafka: &Kafka, topic: &Topic) -> Subscription {
    kafka.subscribe(&topic.name, [&topic.name])
}

pub fn committed(topic: &Topic) -> Vec<i64> {
    topic.committed(&topic.name)
}

pub fn numbers(range: std::ops::Range<u32>) -> impl Iterator<Item = String> {
    range.map(|number| number.to_string())
}

pub fn upto(range: std::ops::Range<u32>) -> Vec<u32> {
    range.collect()
}

/// The numbers that a `read_committed` consumer finds in the topic.
pub fn sorted_numbers(topic: &Topic) -> Vec<u32> {
    let parse = |value: &String| value.trim_end().parse().unwrap();
    let mut numbers: Vec<_> = topic.values().iter().map(parse).collect();
    numbers.sort_unstable();
    numbers
}

/// A directory for checkpoints.
pub struct State(TempDir);

impl State {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn files(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self).unwrap().map(|it| it.unwrap().path());
        paths.filter(|path| !path.ends_with("lock")).collect()
    }

    pub fn copy(&self) -> Self {
        let copy = Self::new();
        for file in self.files() {
            fs::copy(&file, copy.0.path().join(file.file_name().unwrap())).unwrap();
        }
        copy
    }
}

impl AsRef<Path> for State {
    fn as_ref(&self) -> &Path {
        self.0.path()
    }
}

/// Copies records to a topic in transactions.
pub fn mirror(
    subscription: Subscription,
    copy: &Topic,
    [spouts, sinks]: [usize; 2],
    state: &State,
    interval: Duration,
) -> Handle {
    let (kafka, name) = (Kafka::new(&copy.brokers), copy.name.clone());
    topology! {
        spout read[spouts] = subscription.clone().text();
        bolt write[sinks] = kafka.sink(&name).transactional("mirror");
        read -> fields(value) -> write;
    }
    .state_dir(state.as_ref())
    .checkpoint_interval(interval)
    .start()
    .unwrap()
}

/// What a [`Probe`] does with a number.
pub enum Verdict {
    Ack,
    Fail,
    Hold,
}

/// The numbers that reached the probes, and the tuples that they hold.
#[derive(Clone, Default)]
pub struct Seen {
    numbers: Arc<Mutex<Vec<u32>>>,
    held: Arc<Mutex<Vec<(u32, Held)>>>,
}

impl Seen {
    pub fn in_order(&self) -> Vec<u32> {
        self.numbers.lock().clone()
    }

    pub fn sorted(&self) -> Vec<u32> {
        let mut numbers = self.in_order();
        numbers.sort_unstable();
        numbers
    }

    pub fn len(&self) -> usize {
        self.numbers.lock().len()
    }

    pub fn take_held(&self) -> Vec<(u32, Held)> {
        std::mem::take(&mut self.held.lock())
    }

    pub fn probe(&self, judge: impl FnMut(u32) -> Verdict + Send + 'static) -> Probe {
        Probe {
            seen: self.clone(),
            judge: Box::new(judge),
        }
    }
}

#[bolt(input(value: str))]
pub struct Probe {
    seen: Seen,
    judge: Box<dyn FnMut(u32) -> Verdict + Send>,
}

impl Bolt for Probe {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        let number = input.value.trim_end().parse()?;
        match (self.judge)(number) {
            Verdict::Ack => {}
            Verdict::Fail => input.fail_with("the probe said no"),
            Verdict::Hold => self.seen.held.lock().push((number, input.hold())),
        }
        self.seen.numbers.lock().push(number);
        Ok(())
    }
}

/// A spout that feeds a probe, in the background.
pub struct Run {
    pub seen: Seen,
    handle: Handle,
}

impl Run {
    pub fn acking(subscription: Subscription) -> Self {
        Self::start(subscription, 1, |_| Verdict::Ack)
    }

    pub fn start(
        subscription: Subscription,
        tasks: usize,
        judge: impl FnMut(u32) -> Verdict + Send + 'static,
    ) -> Self {
        Self::launch(subscription, tasks, None, judge)
    }

    /// With checkpoints.
    pub fn kept(
        subscription: Subscription,
        tasks: usize,
        state: &State,
        judge: impl FnMut(u32) -> Verdict + Send + 'static,
    ) -> Self {
        Self::launch(subscription, tasks, Some(state), judge)
    }

    fn launch(
        subscription: Subscription,
        tasks: usize,
        state: Option<&State>,
        judge: impl FnMut(u32) -> Verdict + Send + 'static,
    ) -> Self {
        let seen = Seen::default();
        let mut topology = topology! {
            spout records[tasks] = subscription.clone().text();
            bolt probe = seen.probe(judge);
            records -> global -> probe;
        };
        if let Some(state) = state {
            topology = topology
                .state_dir(state.as_ref())
                .checkpoint_interval(OFTEN);
        }
        let handle = topology.start().unwrap();
        Self { seen, handle }
    }

    pub fn has_ended(&self) -> bool {
        self.handle.is_finished()
    }

    pub fn metrics(&self) -> stormy::metrics::Snapshot {
        self.handle.control().metrics()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Seen) -> bool) {
        eventually(what, || {
            assert!(!self.handle.is_finished(), "the run ended before {what}");
            condition(&self.seen)
        });
    }

    #[track_caller]
    pub fn until_seen(&mut self, count: usize) {
        self.until(&format!("{count} tuples are seen"), |seen| {
            seen.len() >= count
        });
    }

    #[track_caller]
    pub fn join(self) -> Result<(Seen, Report), RunError> {
        eventually("the run ends", || self.handle.is_finished());
        Ok((self.seen, self.handle.join()?))
    }

    #[track_caller]
    pub fn finish(self) -> Seen {
        self.join().unwrap().0
    }

    #[track_caller]
    pub fn error(self) -> String {
        self.join().err().expect("the run fails").to_string()
    }

    pub fn stopping(self) -> Self {
        self.handle.stop();
        self
    }

    #[track_caller]
    pub fn stop(self) -> Seen {
        self.stopping().finish()
    }
}

/// The numbers that the subscription gives until the end of its topics, sorted.
#[track_caller]
pub fn read(subscription: Subscription) -> Vec<u32> {
    Run::acking(subscription.until_end()).finish().sorted()
}

#[track_caller]
pub fn refusal(subscription: Subscription) -> String {
    Run::acking(subscription.until_end()).error()
}

#[track_caller]
pub fn assert_says(error: &str, parts: &[&str]) {
    for part in parts {
        assert!(error.contains(part), "{part:?} is missing from: {error}");
    }
}

/// Writes the values with one plain sink.
pub fn write(
    kafka: &Kafka,
    topic: &str,
    values: impl Iterator<Item = String> + Send,
) -> Result<Report, RunError> {
    topology! {
        spout values = Iter::new(values);
        bolt sink = kafka.sink(topic);
        values -> select(item as value) -> shuffle -> sink;
    }
    .run()
}
