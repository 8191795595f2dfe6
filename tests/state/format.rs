//! Checkpoints that a release wrote open in every later one. Never rewrite a fixture: add one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stormy::prelude::*;
use stormy::testing::{MemoryStore, Simulation};

use crate::recovery::OwnCount;
use crate::support::*;

#[derive(Schema, Clone)]
struct Reading {
    sensor: String,
    code: Vec<u8>,
    zone: Option<u16>,
    time: i64,
}

fn readings() -> impl Iterator<Item = Reading> + Clone {
    (0..3000).map(|time: i64| Reading {
        sensor: format!(
            "sensor {:0width$}",
            time % 1100,
            width = time as usize % 1100 % 20
        ),
        code: vec![(time % 1100) as u8],
        zone: (time % 2 == 0).then_some(7),
        time,
    })
}

#[derive(Default, Serialize, Deserialize)]
enum History {
    #[default]
    Unseen,
    Seen {
        times: Vec<i64>,
    },
}

#[bolt(input(sensor: str, code: [u8], zone: Option<u16>, time: i64), output(result: str), key(sensor, code, zone))]
struct Keyed;

impl KeyedBolt for Keyed {
    type State = History;

    fn expiry(&self) -> Option<Duration> {
        Some(Duration::from_secs(3600))
    }

    fn execute(
        &mut self,
        input: Input<Self>,
        history: &mut History,
        _: &mut Output<Self>,
    ) -> Result<()> {
        match history {
            History::Unseen => {
                *history = History::Seen {
                    times: vec![input.time],
                }
            }
            History::Seen { .. } if input.time % 7 == 0 => input.clear_state(),
            History::Seen { times } => times.push(input.time),
        }
        if input.time % 100 == 1 {
            input.set_timer(Timer::Event(10_000));
            input.set_timer(Timer::Clock(i64::MAX));
        }
        Ok(())
    }

    fn timer(&mut self, alarm: Alarm<Self>, _: &mut History, out: &mut Output<Self>) -> Result<()> {
        out.emit(format!("{:?} {:?}", alarm.key, alarm.timer));
        Ok(())
    }

    fn finish(
        &mut self,
        key: Key<Self>,
        history: &mut History,
        out: &mut Output<Self>,
    ) -> Result<()> {
        if let History::Seen { times } = history {
            out.emit(format!("{key:?} {times:?}"));
        }
        Ok(())
    }
}

#[bolt(input(zone: Option<u16>, time: i64), output(result: str), key(zone), window(time))]
struct Sliding;

impl WindowBolt for Sliding {
    type State = i64;

    fn windows(&self) -> Windows<i64> {
        Windows::sliding(ms(2000), ms(500)).merging(|sum, more| *sum += more)
    }

    fn add(&mut self, input: Input<Self>, sum: &mut i64) -> Result<()> {
        *sum += input.time;
        Ok(())
    }

    fn fire(
        &mut self,
        key: Key<Self>,
        window: Window,
        sum: i64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit(format!("{key:?} {window:?} {sum}"));
        Ok(())
    }
}

#[bolt(left(code: [u8], time: i64, sensor: str), right(code: [u8], time: i64), key(code), window(time), output(result: str))]
struct Joining;

impl JoinBolt for Joining {
    fn join(&self) -> Join {
        Join::interval(ms(0), ms(300))
    }

    fn pair(
        &mut self,
        left: &Left<Self>,
        right: &Right<Self>,
        out: &mut Output<Self>,
    ) -> Result<()> {
        if left.time != right.time && left.time % 10 == 0 {
            out.emit(format!("{} {}", left.sensor, right.time));
        }
        Ok(())
    }
}

/// Has every kind of state. A run from `store` gives its results, less those from before the checkpoint.
fn everything(
    store: &MemoryStore,
    results: &Collected<String>,
    width: usize,
) -> Simulation<'static> {
    let results = results.clone();
    let build = move || {
        Ok(topology! {
            spout readings = Iter::rows(readings()).event_time(|reading| reading.time);
            spout lines = Lines::text("rain\nwind\nrain\n".repeat(1000));
            bolt keyed[width] = Keyed;
            bolt sliding[width] = Sliding;
            bolt joining[width] = Joining;
            bolt own[2] = OwnCount::default();
            bolt both = Both;
            bolt keep = results.sink();

            readings -> fields(sensor) -> keyed;
            readings -> fields(zone) -> sliding;
            readings -> fields(code) -> [joining.left, joining.right];
            lines -> select(line as word) -> fields(word) -> own -> global -> both;
            [keyed, sliding, joining, both] -> select(result) -> global -> keep;
        })
    };
    Simulation::new(1, build).with_checkpoints(store.clone())
}

#[bolt(input(word: str, count: u64), output(result: str))]
struct Both;

impl Bolt for Both {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(format!("{} {}", input.word, input.count));
        Ok(())
    }
}

fn fixture(version: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/state/fixtures", version]
        .iter()
        .collect()
}

#[test]
fn format_1_opens_whole_with_any_width() {
    let results = Collected::new();
    everything(&MemoryStore::new(), &results, 1).run().unwrap();
    let expected = sorted(results.take());

    let files = std::fs::read_dir(fixture("format-1"))
        .unwrap()
        .map(|entry| {
            let entry = entry.unwrap();
            (
                entry.file_name().into_string().unwrap(),
                std::fs::read(entry.path()).unwrap(),
            )
        });
    let mut files = BTreeMap::from_iter(files);
    let before = String::from_utf8(files.remove("results.txt").unwrap()).unwrap();
    assert!(files.len() > 1, "it has increments");
    for width in [2, 3] {
        let store = MemoryStore::new();
        *store.files() = files.clone();
        let report = everything(&store, &results, width).run().unwrap();
        assert!(report.component("readings").unwrap().total.emitted < 1500);
        assert_eq!(
            sorted(before.lines().map(String::from).chain(results.take())),
            expected
        );
    }
}

#[test]
#[ignore = "writes the fixture for a new version of the format"]
fn write_fixture() {
    let (store, results, folder) = (MemoryStore::new(), Collected::new(), fixture("new"));
    let mut simulation = everything(&store, &results, 2);
    simulation.advance(ms(300)).unwrap();
    simulation.stop().unwrap();
    // A stop writes tables whole, so this goes on until there are increments, and pauses to drain.
    simulation.advance(ms(20)).unwrap();
    simulation.control().unwrap().pause();
    simulation.advance(ms(50)).unwrap();
    std::fs::create_dir_all(&folder).unwrap();
    store
        .files()
        .iter()
        .for_each(|(name, file)| std::fs::write(folder.join(name), file).unwrap());
    std::fs::write(folder.join("results.txt"), results.take().join("\n")).unwrap();
}

#[test]
fn a_newer_format_is_refused_rather_than_passed_over() {
    let store = MemoryStore::new();
    let mut file = b"STORMYCP\x02\0\0\0".to_vec();
    file.extend(crc32fast::hash(&file).to_le_bytes());
    store.files().insert("checkpoint-000000000009".into(), file);
    assert_refused(
        everything(&store, &Collected::new(), 1).run(),
        &["format 2", "newer stormy"],
    );
}
