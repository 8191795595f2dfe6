//! Tuples that are not simply acked when `execute` returns.

use std::marker::PhantomData;

use stateful::{emit_some, no_ids, share};
use stormy::prelude::*;
use workloads::jobs::numbers::{self, HELD, pair};
use workloads::jobs::{Job, digest};
use workloads::source::Ids;
use workloads::tally::Tally;

use crate::common::{Pairs, Sum, Tallies, ValueTotal, run};

/// Holds tuples until it has enough, and then emits their tally, anchored to all of them.
#[bolt(input(key: u64, value: u64), output(tally: Tally))]
#[derive(Default)]
struct Gather {
    tally: Tally,
    held: Vec<Held>,
}

impl Bolt for Gather {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.tally.add(digest(input.key, input.value));
        self.held.push(input.hold());
        if self.held.len() == HELD {
            self.flush(out)?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        if !self.held.is_empty() {
            out.anchored(&self.held)
                .emit(std::mem::take(&mut self.tally));
            self.held.drain(..).for_each(Held::ack);
        }
        Ok(())
    }
}

/// The same, with one guard for all of them.
#[bolt(input(key: u64, value: u64), output(tally: Tally))]
#[derive(Default)]
struct GatherTogether {
    tally: Tally,
    count: usize,
    held: Option<Held>,
}

impl Bolt for GatherTogether {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.tally.add(digest(input.key, input.value));
        input.hold_with(&mut self.held);
        self.count += 1;
        if self.count == HELD {
            self.flush(out)?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        if let Some(held) = self.held.take() {
            out.anchored([&held]).emit(std::mem::take(&mut self.tally));
            held.ack();
            self.count = 0;
        }
        Ok(())
    }
}

pub fn held_together(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [gather];
        spout pairs[job.tasks] = Pairs::new(job, pair);
        bolt gather[job.tasks] = GatherTogether::default();
        pairs -> fields(key) -> gather;
    }
}

pub fn held(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [gather];
        spout pairs[job.tasks] = Pairs::new(job, pair);
        bolt gather[job.tasks] = Gather::default();
        pairs -> fields(key) -> gather;
    }
}

#[spout(output(key: u64, value: u64, is_replay: bool), id = u64)]
struct Replaying {
    tuples: u64,
    ids: Ids,
    failed: Vec<u64>,
}

impl Spout for Replaying {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.ids = share(self.tuples, context);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let mut emit = |id, is_replay| {
            let (key, value) = pair(id);
            out.emit_tracked(id, (key, value, is_replay));
        };
        self.failed.drain(..).for_each(|id| emit(id, true));
        emit_some(&mut self.ids, |id| emit(id, false))
    }

    fn fail(&mut self, id: u64, _: &Failure) -> Result<()> {
        self.failed.push(id);
        Ok(())
    }
}

#[bolt(input(key: u64, value: u64, is_replay: bool), output(key: u64, value: u64))]
struct Flaky;

impl Bolt for Flaky {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        if numbers::fails(input.value) && !input.is_replay {
            input.fail();
        } else {
            out.emit(numbers::step(input.key, input.value));
        }
        Ok(())
    }
}

pub fn failures(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [total];
        spout pairs[job.tasks] = Replaying { tuples: job.tuples, ids: no_ids(), failed: Vec::new() };
        bolt flaky[job.tasks] = Flaky;
        bolt sum[job.tasks] = Sum::<u64>(PhantomData);
        bolt total[job.tasks] = ValueTotal::default();
        pairs -> shuffle -> flaky -> fields(key) -> sum -> shuffle -> total;
    }
}
