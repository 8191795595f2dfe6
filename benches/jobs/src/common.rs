//! The components that several jobs have, and the frame of a job.

use std::marker::PhantomData;

use stormy::KeyField;
use stormy::prelude::*;
use workloads::jobs::{digest, mix, numbers};
use workloads::tally::Tally;

pub type Tallies = Collected<Tally>;

/// Runs a topology whose bolts `$total` each hand in a tally.
macro_rules! run {
    ($tallies:ident <- [$($total:ident),+]; $($topology:tt)+) => {{
        topology! {
            bolt keep = $tallies.sink();
            $($topology)+
            [$($total),+] -> global -> keep;
        }
        .run()?;
        Ok(())
    }};
}

/// Declares a spout whose tasks share the ids below a job's `tuples`. It keeps `$data` to make rows from.
macro_rules! source {
    (
        $(#[$attribute:meta])+
        $name:ident $(<$($generic:ident),+>)? [$($bounds:tt)*],
        |$data:tt: $type:ty, $id:ident, $out:ident| $emit:expr
    ) => {
        $(#[$attribute])+
        pub struct $name$(<$($generic),+>)? where $($bounds)* {
            tuples: u64,
            ids: workloads::source::Ids,
            data: $type,
        }

        impl$(<$($generic),+>)? $name$(<$($generic),+>)? where $($bounds)* {
            pub fn new(job: &workloads::jobs::Job, data: $type) -> Self {
                Self { tuples: job.tuples, ids: stateful::no_ids(), data }
            }
        }

        impl$(<$($generic),+>)? Spout for $name$(<$($generic),+>)? where $($bounds)* {
            fn open(&mut self, context: &Context) -> Result<()> {
                self.ids = stateful::share(self.tuples, context);
                Ok(())
            }

            fn next_tuple(&mut self, $out: &mut Output<Self>) -> Result<Next> {
                let $data = &self.data;
                stateful::emit_some(&mut self.ids, |$id| $emit)
            }
        }
    };
}

/// Declares a bolt that adds the digest of each tuple to a tally, and emits that at the end.
macro_rules! total {
    ($name:ident($($fields:tt)+), |$input:ident| $digest:expr) => {
        #[bolt(input($($fields)+), output(tally: workloads::tally::Tally))]
        #[derive(Default)]
        pub struct $name(workloads::tally::Tally);

        impl Bolt for $name {
            fn execute(&mut self, $input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
                self.0.add($digest);
                Ok(())
            }

            fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
                out.emit(self.0);
                Ok(())
            }
        }
    };
}

pub(crate) use {run, source, total};

source!(
    #[spout(output(key: K, value: u64), id = u64)]
    Pairs<K, F> [K: Clone + Send + 'static, F: Fn(u64) -> (K, u64)],
    |pair: F, id, out| out.emit_tracked(id, pair(id))
);

total!(ValueTotal(value: u64), |input| mix(input.value));
total!(PairTotal(key: u64, value: u64), |input| digest(input.key, input.value));

#[bolt(input(key: u64, value: u64), output(key: u64, value: u64))]
pub struct Step;

impl Bolt for Step {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(numbers::step(input.key, input.value));
        Ok(())
    }
}

/// Implements a bolt that sums `value` for each key, and emits the sums at the end.
macro_rules! sum_by_key {
    ($($header:tt)+) => {
        $($header)+ {
            type State = u64;

            fn execute(&mut self, input: Input<Self>, sum: &mut u64, _: &mut Output<Self>) -> Result<()> {
                *sum += input.value;
                Ok(())
            }

            fn finish(&mut self, _: Key<Self>, sum: &mut u64, out: &mut Output<Self>) -> Result<()> {
                out.emit(*sum);
                Ok(())
            }
        }
    };
}

#[bolt(input(key: K, value: u64), output(value: u64), key(key))]
pub struct Sum<K: KeyField + ?Sized>(pub PhantomData<fn(&K)>);

sum_by_key!(impl<K: KeyField + ?Sized> KeyedBolt for Sum<K>);

#[bolt(input(country: str, product: u32, value: u64), output(value: u64), key(country, product))]
pub struct CompoundSum;

sum_by_key!(impl KeyedBolt for CompoundSum);
