//! Windows agree with a model that has all the tuples at once.

use std::collections::BTreeMap;

use stormy::prelude::*;
use stormy::testing::{MemoryStore, Rig, START, Simulation};

use crate::support::*;

#[derive(Schema, Clone, Copy, Debug)]
pub struct Event {
    pub key: u8,
    pub time: i64,
    pub id: u32,
}

/// Times that mostly grow, from before the epoch, and are at most `disorder` behind the latest.
pub fn events(random: &mut fastrand::Rng, count: u32, disorder: i64) -> Vec<Event> {
    let mut latest = -random.i64(0..500);
    let event = |id| {
        latest += if random.u8(..30) == 0 {
            random.i64(0..200)
        } else {
            random.i64(0..4)
        };
        Event {
            key: random.u8(..4),
            time: latest - random.i64(0..=disorder),
            id,
        }
    };
    (0..count).map(event).collect()
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Sliding {
        length: i64,
        slide: i64,
        merging: bool,
    },
    Session {
        gap: i64,
    },
}

type Ids = Vec<u32>;

/// A key, a window's bounds and its tuples.
type Fired = (u8, i64, i64, Ids);

#[allow(clippy::ptr_arg)]
fn append(ids: &mut Ids, more: &Ids) {
    ids.extend(more);
}

impl Kind {
    fn random(random: &mut fastrand::Rng) -> Self {
        let slide = random.i64(1..20);
        match random.u8(..4) {
            0 => Self::Session { gap: slide },
            1 => Self::Sliding {
                length: slide,
                slide,
                merging: false,
            },
            _ => Self::Sliding {
                length: slide + random.i64(0..40),
                slide,
                merging: random.bool(),
            },
        }
    }

    fn windows(self, counts: bool) -> Windows<Ids> {
        match self {
            Self::Session { gap } => Windows::session(ms(gap), append),
            Self::Sliding {
                length,
                slide,
                merging,
            } => {
                let windows = if counts {
                    Windows::sliding_count(length as u32, slide as u32)
                } else {
                    Windows::sliding(ms(length), ms(slide))
                };
                if merging {
                    windows.merging(append)
                } else {
                    windows
                }
            }
        }
    }

    fn model(self, events: &[Event]) -> Vec<Fired> {
        let mut windows = BTreeMap::<_, Ids>::new();
        for event in events {
            let others = || {
                events
                    .iter()
                    .filter(|other| other.key == event.key)
                    .map(|other| other.time)
            };
            let bounds: Vec<_> = match self {
                Self::Sliding { length, slide, .. } => {
                    let ends =
                        (event.time + 1..=event.time + length).filter(|end| end % slide == 0);
                    ends.map(|end| (end - length, end)).collect()
                }
                Self::Session { gap } => {
                    let (mut start, mut last) = (event.time, event.time);
                    while let Some(time) = others().find(|&time| {
                        (start - gap + 1..start).contains(&time)
                            || (last + 1..last + gap).contains(&time)
                    }) {
                        (start, last) = (start.min(time), last.max(time));
                    }
                    vec![(start, last + gap)]
                }
            };
            for (start, end) in bounds {
                windows
                    .entry((event.key, start, end))
                    .or_default()
                    .push(event.id);
            }
        }
        windows
            .into_iter()
            .map(|((key, start, end), ids)| (key, start, end, ids))
            .collect()
    }
}

macro_rules! gathering {
    ($name:ident, $($window:tt)+) => {
        #[bolt(input(key: u8, time: i64, id: u32), output(key: u8, start: i64, end: i64, ids: Ids), key(key), $($window)+)]
        struct $name(Box<dyn Fn() -> Windows<Ids> + Send>);

        impl WindowBolt for $name {
            type State = Ids;

            fn windows(&self) -> Windows<Ids> {
                self.0()
            }

            fn add(&mut self, input: Input<Self>, ids: &mut Ids) -> Result<()> {
                ids.push(input.id);
                Ok(())
            }

            fn fire(&mut self, key: Key<Self>, window: Window, ids: Ids, out: &mut Output<Self>) -> Result<()> {
                out.emit((key.key, window.start, window.end, sorted(ids)));
                Ok(())
            }
        }
    };
}

gathering!(ByEvents, window(time));
gathering!(ByArrival, window);

#[test]
fn event_time_windows_match_the_model_through_crashes_and_late_tuples() {
    let mut late_in_all = 0;
    for seed in 0..120 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (kind, disorder) = (Kind::random(&mut random), random.i64(0..30));
        let lateness = if random.bool() {
            disorder
        } else {
            disorder / 3
        };
        let events = events(&mut random, 300, disorder);
        let (fired, late) = (Published::new(), Published::new());
        let mut simulation = Simulation::new(seed, || {
            let halves = [0, 1].map(|half| Vec::from_iter(events.iter().copied().filter(|event| event.id % 2 == half)));
            let [even, odd] = halves.map(|half| Iter::rows(half).event_time(|event| event.time));
            Ok(topology! {
                spout even = even;
                spout odd = odd;
                bolt windows[random.usize(1..=3)] = move ByEvents(Box::new(move || kind.windows(false).lateness(ms(lateness))));
                bolt keep = fired.sink();
                bolt late = late.sink();
                [even, odd] -> fields(key) -> windows -> global -> keep;
                windows.late -> select(id) -> global -> late;
            })
        })
        .crashing(0.03);
        simulation.run().unwrap();
        let late: Vec<u32> = late.sorted();
        assert!(
            lateness < disorder || late.is_empty(),
            "seed {seed}: {late:?}"
        );
        let on_time = Vec::from_iter(
            events
                .iter()
                .copied()
                .filter(|event| !late.contains(&event.id)),
        );
        assert_eq!(
            fired.sorted(),
            kind.model(&on_time),
            "seed {seed}, {kind:?}"
        );
        late_in_all += late.len();
    }
    assert!(late_in_all > 100);
}

#[test]
fn count_windows_match_the_model() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let kind @ Kind::Sliding { .. } = Kind::random(&mut random) else {
            continue;
        };
        let (mut events, mut seen) = (events(&mut random, 200, 0), [0; 4]);
        for event in &mut events {
            event.time = seen[event.key as usize];
            seen[event.key as usize] += 1;
        }
        let fired = Published::<Fired>::new();
        let mut simulation = Simulation::new(seed, || {
            Ok(topology! {
                spout events = Iter::rows(events.clone());
                bolt windows[random.usize(1..=3)] = move ByArrival(Box::new(move || kind.windows(true)));
                bolt keep = fired.sink();
                events -> fields(key) -> windows -> global -> keep;
            })
        })
        .crashing(0.03);
        simulation.run().unwrap();
        let contents =
            |windows: Vec<Fired>| sorted(windows.into_iter().map(|(key, _, _, ids)| (key, ids)));
        assert_eq!(
            contents(fired.sorted()),
            contents(kind.model(&events)),
            "seed {seed}, {kind:?}"
        );
    }
}

#[test]
fn windows_by_arrival_match_the_model_and_fire_without_further_tuples() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (kind, mut now) = (Kind::random(&mut random), START);
        let mut rig = Rig::bolt(ByArrival(Box::new(move || kind.windows(false))));
        let mut events = Vec::new();
        for id in 0..60 {
            let event = Event {
                key: random.u8(..2),
                time: now,
                id,
            };
            rig.feed(ByArrivalInput {
                key: event.key,
                time: 0,
                id,
            })
            .unwrap();
            events.push(event);
            let pause = random.i64(0..15);
            rig.advance(ms(pause)).unwrap();
            now += pause;
        }
        let (past, open): (Vec<_>, Vec<_>) = kind
            .model(&events)
            .into_iter()
            .partition(|window| window.2 <= now);
        assert_eq!(sorted(rig.emitted()), past, "seed {seed}, {kind:?}");
        rig.advance(ms(100)).unwrap();
        assert_eq!(sorted(rig.emitted()), open, "seed {seed}, {kind:?}");
    }
}

fn tens() -> ByEvents {
    ByEvents(Box::new(|| Windows::tumbling(ms(10))))
}

fn at(time: i64) -> ByEventsInput {
    ByEventsInput {
        key: 0,
        time,
        id: time as u32,
    }
}

#[test]
fn a_window_has_its_start_but_not_its_end_and_misses_no_tuple_behind_a_later_one() {
    let mut rig = Rig::bolt(tens());
    [0, 5, 25, 7, 10]
        .into_iter()
        .try_for_each(|time| rig.feed(at(time)))
        .unwrap();
    rig.watermark(9).unwrap();
    assert_eq!(rig.emitted(), []);
    rig.watermark(10).unwrap();
    assert_eq!(rig.emitted(), [(0, 0, 10, vec![0, 5, 7])]);
    rig.feed(at(10)).unwrap();
    rig.finish().unwrap();
    assert_eq!(
        rig.emitted(),
        [(0, 10, 20, vec![10, 10]), (0, 20, 30, vec![25])]
    );
}

#[test]
fn a_late_tuple_is_sent_on_counted_and_acked_or_else_is_an_error() {
    let mut rig = Rig::bolt(tens());
    let late = rig.stream(|streams| &streams.late);
    rig.watermark(100).unwrap();
    rig.feed(at(10)).unwrap();
    assert_eq!((late.take(), rig.acked()), (vec![(0, 10, 10)], vec![0]));
    assert_eq!(
        rig.finish()
            .unwrap()
            .component("ByEvents")
            .unwrap()
            .total
            .late,
        1
    );
    assert_eq!(rig.emitted(), []);

    let mut rig = Rig::bolt(tens());
    rig.watermark(100).unwrap();
    assert_refused(
        rig.feed(at(10)),
        &["90 ms behind the watermark", "`ByEvents.late`", "id: 10"],
    );
}

#[test]
fn a_time_that_cannot_be_milliseconds_is_an_error() {
    assert_refused(
        Rig::bolt(tens()).feed(at(i64::MAX)),
        &["too far from the epoch"],
    );
}

#[test]
fn windows_that_make_no_sense_are_refused_at_the_start() {
    type Make = fn() -> Windows<Ids>;
    let faults: [(Make, _); 4] = [
        (|| Windows::tumbling(ms(0)), "zero"),
        (|| Windows::sliding(ms(5), ms(6)), "would be lost"),
        (
            || Windows::sliding(ms(86_400_000), ms(1)),
            "more than 100000 windows",
        ),
        (|| Windows::count(5), "without a field"),
    ];
    for (windows, message) in faults {
        assert_refused(Rig::bolt(ByEvents(Box::new(windows))).finish(), &[message]);
    }
}

#[test]
fn a_stop_leaves_windows_open_and_other_windows_cannot_take_them_over() {
    let (store, fired) = (MemoryStore::new(), Collected::new());
    let topology = |count: u32, length| {
        topology! {
            spout events = Iter::rows((0..count).map(|id| Event { key: 0, time: 1, id })).event_time(|event| event.time);
            bolt windows = ByEvents(Box::new(move || Windows::tumbling(ms(length))));
            bolt keep = fired.sink();
            events -> fields(key) -> windows -> global -> keep;
        }
    };
    let mut first = Simulation::new(0, || Ok(topology(9000, 10))).with_checkpoints(store.clone());
    first.advance(ms(3)).unwrap();
    assert_eq!(first.stop().unwrap().checkpoint.unwrap().keys, 1);
    assert_eq!(fired.take(), []);
    assert_refused(
        simulate(&store, topology(9000, 20)),
        &["10 ms every 10 ms", "20 ms every 20 ms"],
    );
    simulate(&store, topology(9000, 10)).unwrap();
    assert_eq!(fired.take(), [(0, 0, 10, Vec::from_iter(0..9000))]);
}

#[test]
fn closed_sessions_leave_nothing_in_memory_or_in_checkpoints() {
    #[bolt(input(item: i64), key(item), window(item))]
    struct Visits;

    impl WindowBolt for Visits {
        type State = ();

        fn windows(&self) -> Windows<()> {
            Windows::session(ms(5000), |(), ()| ())
        }

        fn add(&mut self, _: Input<Self>, (): &mut ()) -> Result<()> {
            Ok(())
        }

        fn fire(&mut self, _: Key<Self>, _: Window, (): (), _: &mut Output<Self>) -> Result<()> {
            Ok(())
        }
    }

    let store = MemoryStore::new();
    let topology = topology! {
        spout visits = Iter::new(0..20_000_i64).event_time(|visit| visit.item);
        bolt sessions[2] = Visits;
        visits -> fields(item) -> sessions;
    };
    let checkpoint = simulate(&store, topology).unwrap().checkpoint.unwrap();
    assert!(
        checkpoint.keys == 0 && checkpoint.bytes < 2000,
        "{checkpoint:?}"
    );
}

#[test]
fn without_a_key_a_task_has_one_window_which_can_keep_whole_tuples() {
    #[bolt(input(word: str), output(line: str), window)]
    struct Pairs;

    impl WindowBolt for Pairs {
        type State = Vec<stormy::OwnedRow<PairsInput<'static>>>;

        fn windows(&self) -> Windows<Self::State> {
            Windows::count(2)
        }

        fn add(&mut self, input: Input<Self>, words: &mut Self::State) -> Result<()> {
            words.push(stormy::OwnedRow::new(input.row()));
            Ok(())
        }

        fn fire(
            &mut self,
            _: Key<Self>,
            _: Window,
            words: Self::State,
            out: &mut Output<Self>,
        ) -> Result<()> {
            out.emit(Vec::from_iter(words.iter().map(|tuple| tuple.row().word)).join(" "));
            Ok(())
        }
    }

    let (words, lines) = (words(2, 501, 50), Published::new());
    let mut simulation = Simulation::new(2, || {
        Ok(topology! {
            spout words = word_spout(&words);
            bolt pairs = Pairs;
            bolt keep = lines.sink();
            words -> shuffle -> pairs -> global -> keep;
        })
    })
    .crashing(0.1);
    simulation.run().unwrap();
    assert_eq!(
        lines.sorted(),
        sorted(words.chunks(2).map(|pair| pair.join(" ")))
    );
}
