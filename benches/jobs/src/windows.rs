//! Values are summed for each key in sliding windows, and in sessions.

use stormy::prelude::*;
use workloads::jobs::Job;
use workloads::jobs::windows::{self, Event, GAP, LENGTH, SLIDE};

use crate::common::{Tallies, run, source, total};

source!(
    #[spout(output(key: u64, time: u64, value: u64), id = u64, event_time(time))]
    Events<F> [F: Fn(u64) -> Event],
    |event: F, id, out| out.emit_tracked(id, event(id))
);

#[bolt(
    input(key: u64, time: u64, value: u64),
    output(key: u64, start: u64, sum: u64),
    key(key),
    window(time),
)]
struct Sum(fn() -> Windows<u64>);

impl WindowBolt for Sum {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        self.0()
    }

    fn add(&mut self, input: Input<Self>, sum: &mut u64) -> Result<()> {
        *sum += input.value;
        Ok(())
    }

    fn fire(
        &mut self,
        key: Key<Self>,
        window: Window,
        sum: u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        out.emit((key.key, window.start as u64, sum));
        Ok(())
    }
}

total!(Total(key: u64, start: u64, sum: u64), |it| windows::digest((it.key, it.start, it.sum)));

fn merge(sum: &mut u64, more: &u64) {
    *sum += more;
}

fn sum(
    job: &'static Job,
    tallies: &Tallies,
    event: impl Fn(u64) -> Event + Copy + Send + Sync + 'static,
    windows: fn() -> Windows<u64>,
) -> Result<()> {
    run! {
        tallies <- [total];
        spout events[job.tasks] = Events::new(job, event);
        bolt sum[job.tasks] = Sum(windows);
        bolt total[job.tasks] = Total::default();
        events -> fields(key) -> sum -> shuffle -> total;
    }
}

pub fn sliding(job: &'static Job, tallies: &Tallies) -> Result<()> {
    let sliding = || Windows::sliding(LENGTH, SLIDE).merging(merge);
    sum(job, tallies, windows::by_page, sliding)
}

pub fn sessions(job: &'static Job, tallies: &Tallies) -> Result<()> {
    let sessions = || Windows::session(GAP, merge);
    sum(job, tallies, windows::by_user, sessions)
}
