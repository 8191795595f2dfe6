//! Pairs go through topologies of several shapes.

use std::marker::PhantomData;
use std::time::Instant;

use stateful::{no_ids, share};
use stormy::prelude::*;
use workloads::jobs::numbers::pair;
use workloads::jobs::{Job, digest};
use workloads::source::Ids;
use workloads::tally::Tally;

use crate::common::{PairTotal, Pairs, Step, Sum, Tallies, ValueTotal, run};

/// Ten steps in a row, with one grouping between all of them.
macro_rules! chain {
    ($name:ident, $($by:tt)+) => {
        pub fn $name(job: &'static Job, tallies: &Tallies) -> Result<()> {
            run! {
                tallies <- [total];
                spout pairs[job.tasks] = Pairs::new(job, pair);
                bolt a[job.tasks] = Step;
                bolt b[job.tasks] = Step;
                bolt c[job.tasks] = Step;
                bolt d[job.tasks] = Step;
                bolt e[job.tasks] = Step;
                bolt f[job.tasks] = Step;
                bolt g[job.tasks] = Step;
                bolt h[job.tasks] = Step;
                bolt i[job.tasks] = Step;
                bolt j[job.tasks] = Step;
                bolt total[job.tasks] = PairTotal::default();
                pairs -> $($by)+ -> a -> $($by)+ -> b -> $($by)+ -> c -> $($by)+ -> d -> $($by)+ -> e;
                e -> $($by)+ -> f -> $($by)+ -> g -> $($by)+ -> h -> $($by)+ -> i -> $($by)+ -> j;
                j -> shuffle -> total;
            }
        }
    };
}

chain!(chain_by_shuffle, shuffle);
chain!(chain_by_fields, fields(key));

pub fn fan_out(job: &'static Job, tallies: &Tallies) -> Result<()> {
    run! {
        tallies <- [a, b, c, d, e, f, g, h];
        spout pairs[job.tasks] = Pairs::new(job, pair);
        bolt a[job.tasks] = PairTotal::default();
        bolt b[job.tasks] = PairTotal::default();
        bolt c[job.tasks] = PairTotal::default();
        bolt d[job.tasks] = PairTotal::default();
        bolt e[job.tasks] = PairTotal::default();
        bolt f[job.tasks] = PairTotal::default();
        bolt g[job.tasks] = PairTotal::default();
        bolt h[job.tasks] = PairTotal::default();
        pairs -> shuffle -> [a, b, c, d, e, f, g, h];
    }
}

macro_rules! step_and_sum {
    ($job:ident, $tallies:ident, $source:expr) => {
        run! {
            $tallies <- [total];
            spout pairs[$job.tasks] = $source;
            bolt step[$job.tasks] = Step;
            bolt sum[$job.tasks] = Sum::<u64>(PhantomData);
            bolt total[$job.tasks] = ValueTotal::default();
            pairs -> shuffle -> step -> fields(key) -> sum -> shuffle -> total;
        }
    };
}

pub fn step_and_sum(job: &'static Job, tallies: &Tallies) -> Result<()> {
    step_and_sum!(job, tallies, Pairs::new(job, pair))
}

#[spout(output(key: u64, value: u64), id = u64)]
struct OnePerCall(u64, Ids);

impl Spout for OnePerCall {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.1 = share(self.0, context);
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(id) = self.1.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(id, pair(id));
        Ok(Next::More)
    }
}

pub fn one_per_call(job: &'static Job, tallies: &Tallies) -> Result<()> {
    step_and_sum!(job, tallies, OnePerCall(job.tuples, no_ids()))
}

#[bolt(input(key: u64), output(key: u64, value: u64), key(key))]
struct RunningCount;

impl KeyedBolt for RunningCount {
    type State = u64;

    fn execute(
        &mut self,
        input: Input<Self>,
        count: &mut u64,
        out: &mut Output<Self>,
    ) -> Result<()> {
        *count += 1;
        out.emit((input.key, *count));
        Ok(())
    }
}

macro_rules! running_counts {
    ($job:ident, $tallies:ident, $total:expr) => {
        run! {
            $tallies <- [total];
            spout pairs[$job.tasks] = Pairs::new($job, pair);
            bolt count[$job.tasks] = RunningCount;
            bolt total[$job.tasks] = $total;
            pairs -> fields(key) -> count -> shuffle -> total;
        }
    };
}

pub fn running_counts(job: &'static Job, tallies: &Tallies) -> Result<()> {
    running_counts!(job, tallies, PairTotal::default())
}

/// Notes when the first result comes.
#[bolt(input(key: u64, value: u64), output(tally: Tally))]
struct Stopwatch(&'static Job);

impl Bolt for Stopwatch {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.0.first_result.get_or_init(Instant::now);
        out.emit(Tally::of(digest(input.key, input.value)));
        Ok(())
    }
}

pub fn start_up(job: &'static Job, tallies: &Tallies) -> Result<()> {
    running_counts!(job, tallies, Stopwatch(job))
}
