//! Pairs cross one edge with each grouping, and are read.

use stormy::prelude::*;
use workloads::jobs::Job;
use workloads::jobs::numbers::{hot_key, pair, task_of};

use crate::common::{PairTotal, Pairs, Tallies, run, source};

macro_rules! job {
    ($name:ident, $source:ident($data:expr) -> $($grouping:tt)+) => {
        pub fn $name(job: &'static Job, tallies: &Tallies) -> Result<()> {
            run! {
                tallies <- [total];
                spout pairs[job.tasks] = $source::new(job, $data);
                bolt total[job.tasks] = PairTotal::default();
                pairs -> $($grouping)+ -> total;
            }
        }
    };
}

source!(
    #[spout(output(key: u64, value: u64), direct, id = u64)]
    Aimed [],
    |_: (), id, out| {
        let (key, value) = pair(id);
        let task = task_of(key, out.tasks() as u64) as usize;
        out.tracked(id).emit_direct(task, (key, value));
    }
);

job!(shuffle, Pairs(pair) -> shuffle);
job!(local, Pairs(pair) -> local_or_shuffle);
job!(fields, Pairs(pair) -> fields(key));
job!(all, Pairs(pair) -> all);
job!(global, Pairs(pair) -> global);
job!(direct, Aimed(()) -> direct);
job!(partial_key, Pairs(hot_key) -> partial_key(key));
job!(custom, Pairs(pair) -> custom(|tuple, tasks| task_of(tuple.key, tasks as u64) as usize));
