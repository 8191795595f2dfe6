//! Values are summed for each key in sliding windows, and in sessions.

use std::collections::VecDeque;

use smallvec::SmallVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;
use timely::worker::Worker;
use timely_jobs::{OpenWindows, by_key, spread};
use workloads::jobs::Job;
use workloads::jobs::windows::{self, Event};
use workloads::tally::Tally;

use crate::common::{Batches, Pact, SHORT_BATCH, Stream, run_with, whole};

const LENGTH: u64 = windows::LENGTH.as_millis() as u64;
const SLIDE: u64 = windows::SLIDE.as_millis() as u64;
const GAP: u64 = windows::GAP.as_millis() as u64;

type Sums = foldhash::HashMap<u64, u64>;

fn keyed() -> impl Pact<Event> {
    by_key(|&(key, ..): &Event, workers| spread(key, workers))
}

fn sum(
    job: &Job,
    worker: &mut Worker,
    event: impl Fn(u64) -> Event,
    operator: fn(Stream<Event>) -> Stream<Event>,
) -> Tally {
    run_with(job, worker, SHORT_BATCH, whole(event), |events, total| {
        let add = |tally: &mut Tally, result| tally.add(windows::digest(result));
        total.gather(operator(events), Pipeline, add);
    })
}

pub fn sliding(job: &'static Job, worker: &mut Worker) -> Tally {
    sum(job, worker, windows::by_page, sum_panes)
}

pub fn sessions(job: &'static Job, worker: &mut Worker) -> Tally {
    sum(job, worker, windows::by_user, sum_sessions)
}

/// The closed panes that are in windows yet to fire, each with its start.
#[derive(Default)]
struct Panes {
    closed: VecDeque<(u64, Sums)>,
    merged: Sums,
}

impl Panes {
    fn fire(&mut self, end: u64) -> impl Iterator<Item = Event> {
        let start = end - LENGTH;
        self.closed.retain(|pane| pane.0 >= start);
        for (&key, sum) in self.closed.iter().flat_map(|pane| &pane.1) {
            *self.merged.entry(key).or_default() += sum;
        }
        self.merged.drain().map(move |(key, sum)| (key, start, sum))
    }
}

/// Adds each event to one pane. It relies on the input having no empty pane.
fn sum_panes(events: Stream<Event>) -> Stream<Event> {
    events.unary_frontier::<Batches<Event>, _, _, _>(keyed(), "sliding", |start, _| {
        let (mut open, mut panes) = (OpenWindows::<Sums>::new(windows::SLIDE), Panes::default());
        let (mut last_end, mut finally) = (LENGTH, Some(start.delayed(&u64::MAX)));
        move |(input, frontier), output| {
            input.for_each(|capability, batch| {
                for &(key, time, value) in batch.iter() {
                    *open.at(time, &capability).entry(key).or_default() += value;
                }
            });
            open.close(&[frontier], |pane| {
                panes
                    .closed
                    .push_back((pane.times.start, pane.state.clone()));
                pane.state.clear();
                last_end = pane.times.end;
                output
                    .session(&pane.capability)
                    .give_iterator(panes.fire(last_end));
            });
            if let Some(finally) = finally.take_if(|_| frontier.is_empty()) {
                for end in (last_end + SLIDE..last_end + LENGTH).step_by(SLIDE as usize) {
                    output.session(&finally).give_iterator(panes.fire(end));
                }
            }
        }
    })
}

#[derive(Clone, Copy)]
struct Session {
    start: u64,
    end: u64,
    sum: u64,
}

/// A key's open sessions, in order. Sources are not in step, so there can be several.
type Sessions = SmallVec<[Session; 2]>;

#[inline]
fn add(sessions: &mut Sessions, start: u64, sum: u64) {
    let end = start + GAP;
    let at = sessions.iter().take_while(|it| it.end <= start).count();
    let Some(session) = sessions.get_mut(at).filter(|it| it.start < end) else {
        return sessions.insert(at, Session { start, end, sum });
    };
    session.start = session.start.min(start);
    session.end = session.end.max(end);
    session.sum += sum;
    if sessions.get(at + 1).is_some_and(|later| later.start < end) {
        let later = sessions.remove(at + 1);
        sessions[at].end = later.end;
        sessions[at].sum += later.sum;
    }
}

/// Sweeps the table whenever the frontier moves, which is cheaper here than a timer for each key.
fn sum_sessions(events: Stream<Event>) -> Stream<Event> {
    events.unary_frontier::<Batches<Event>, _, _, _>(keyed(), "sessions", |start, _| {
        let (mut open, mut swept) = (foldhash::HashMap::<u64, Sessions>::default(), Some(start));
        move |(input, frontier), output| {
            input.for_each(|_, batch| {
                for &(key, time, value) in batch.iter() {
                    add(open.entry(key).or_default(), time, value);
                }
            });
            let now = frontier.frontier().first().copied().unwrap_or(u64::MAX);
            let Some(before) = swept.take_if(|before| *before.time() < now) else {
                return;
            };
            let mut results = output.session(&before);
            open.retain(|&key, sessions| {
                while sessions.first().is_some_and(|first| first.end <= now) {
                    let Session { start, sum, .. } = sessions.remove(0);
                    results.give((key, start, sum));
                }
                !sessions.is_empty()
            });
            swept = (!frontier.is_empty()).then(|| before.delayed(&now));
        }
    })
}
