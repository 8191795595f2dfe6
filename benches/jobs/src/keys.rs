//! Values are summed by keys of several kinds.

use std::hash::Hash;
use std::marker::PhantomData;

use stormy::prelude::*;
use workloads::jobs::{Job, keys};

use crate::common::{CompoundSum, Pairs, Sum, Tallies, ValueTotal, run, source};

macro_rules! sum {
    ($job:ident, $tallies:ident, $source:expr, fields $key:tt, $sum:expr) => {
        run! {
            $tallies <- [total];
            spout source[$job.tasks] = $source;
            bolt sum[$job.tasks] = $sum;
            bolt total[$job.tasks] = ValueTotal::default();
            source -> fields $key -> sum -> shuffle -> total;
        }
    };
}

pub fn sized<K: Copy + Send + Hash + Eq + 'static>(
    job: &'static Job,
    tallies: &Tallies,
    pair: impl Fn(u64) -> (K, u64) + Copy + Send + Sync + 'static,
) -> Result<()> {
    sum! { job, tallies, Pairs::new(job, pair), fields(key), Sum::<K>(PhantomData) }
}

source!(
    #[spout(output(key: str, value: u64), id = u64)]
    Texts [],
    |texts: &'static [String], id, out| out.emit_tracked(id, keys::text(texts, id))
);

pub fn text(job: &'static Job, tallies: &Tallies, texts: &'static [String]) -> Result<()> {
    sum! { job, tallies, Texts::new(job, texts), fields(key), Sum::<str>(PhantomData) }
}

source!(
    #[spout(output(country: str, product: u32, value: u64), id = u64)]
    Sales [],
    |_: (), id, out| out.emit_tracked(id, keys::compound(id))
);

pub fn compound(job: &'static Job, tallies: &Tallies) -> Result<()> {
    sum! { job, tallies, Sales::new(job, ()), fields(country, product), CompoundSum }
}
