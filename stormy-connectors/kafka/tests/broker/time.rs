//! Event time. A late tuple ends these runs, since nothing is wired to `late`.

use std::time::Duration;

use stormy::prelude::*;
use stormy_kafka::{Retry, Subscription};
use stormy_test_kafka::{Topic, eventually};

use crate::support::*;

/// Fails the time `stumble` once.
#[bolt(input(value: str), output(time: i64))]
struct Parse {
    stumble: Option<i64>,
}

impl Bolt for Parse {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        let time: i64 = input.value.trim_end().parse()?;
        match self.stumble.take_if(|it| *it == time) {
            Some(_) => input.fail_with("not yet"),
            None => out.emit(time),
        }
        Ok(())
    }
}

#[bolt(input(time: i64), output(start: i64, count: u64), window(time))]
struct PerSecond;

impl WindowBolt for PerSecond {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        Windows::tumbling(Duration::from_secs(1))
    }

    fn add(&mut self, _: Input<Self>, count: &mut u64) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn fire(
        &mut self,
        _: Key<Self>,
        window: Window,
        count: u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((window.start, count));
        Ok(())
    }
}

type Spout = stormy_kafka::KafkaSpout<stormy_kafka::scheme::Text>;

fn by_value(subscription: Subscription) -> Spout {
    let spout = subscription.text();
    spout.event_time(|record| record.value.trim_end().parse().unwrap())
}

/// The first `wanted` windows.
fn windows(
    spout: impl Fn() -> Spout,
    tasks: usize,
    stumble: Option<i64>,
    idle: Duration,
    wanted: usize,
) -> Vec<(i64, u64)> {
    let (state, counts, mut found) = (State::new(), Collected::new(), Vec::new());
    let run = topology! {
        spout records[tasks] = spout();
        bolt parse = Parse { stumble };
        bolt count = PerSecond;
        bolt keep = counts.sink();
        records -> global -> parse -> global -> count -> global -> keep;
    }
    .state_dir(state.as_ref())
    .idle_timeout(idle)
    .start()
    .unwrap();
    eventually("the windows fire", || {
        found.extend(counts.take());
        found.len() >= wanted || run.is_finished()
    });
    run.stop();
    run.join().unwrap();
    found.extend(counts.take());
    found
}

#[test]
fn timestamps_close_windows_and_quiet_partitions_hold_none_open() {
    let topic = Topic::new(2);
    let times = [1000, 1999, 2000, 4500].map(|time| (time, time.to_string()));
    topic.write(times.iter().map(|(time, text)| {
        let draft = topic.draft().partition(0);
        draft.timestamp(*time).payload(text.as_bytes())
    }));
    let spout = || subscribe(&topic).text().record_time();
    let found = windows(spout, 4, None, Duration::from_millis(200), 2);
    assert_eq!(found, [(1000, 2), (2000, 1)]);
}

#[test]
fn a_partition_that_is_behind_makes_nothing_late() {
    let topic = Topic::new(2);
    // One partition gets to the end in a single batch, and the other takes many.
    let sparse = (0..=20).map(|second| (0, (second * 1000).to_string()));
    let dense = (0..=20_000).map(|time| (1, format!("{time:<500}")));
    let records: Vec<_> = sparse.chain(dense).collect();
    topic.write(
        records
            .iter()
            .map(|(partition, text)| topic.draft().partition(*partition).payload(text.as_bytes())),
    );
    let found = windows(
        || by_value(subscribe(&topic)),
        1,
        None,
        Duration::from_millis(1),
        20,
    );
    assert_eq!(found, Vec::from_iter((0..20).map(|it| (it * 1000, 1001))));
}

#[test]
fn a_retry_is_not_late() {
    let topic = Topic::new(1);
    topic.fill(["100", "200", "1500", "2500"]);
    let retry = Retry {
        delay: Duration::from_millis(500),
        ..Retry::default()
    };
    let spout = || by_value(subscribe(&topic).retry(retry));
    let found = windows(spout, 1, Some(200), Duration::from_millis(10), 2);
    assert_eq!(found, [(0, 2), (1000, 1)]);
}
