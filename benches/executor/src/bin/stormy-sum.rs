//! The keyed sum. Every tuple is a tracked message, unless the argument is `untracked`.

use std::ops::Range;

use stormy::prelude::*;
use workloads::keyed_sum;

#[spout(output(id: u64, value: u64), id = u64)]
struct Pairs {
    ids: Range<u64>,
    tracked: bool,
}

impl Spout for Pairs {
    fn open(&mut self, context: &Context) -> Result<()> {
        self.ids = keyed_sum::share(context.task_index(), context.task_count());
        Ok(())
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        for id in self.ids.by_ref().take(keyed_sum::BATCH) {
            let pair = (id, keyed_sum::value(id));
            if self.tracked {
                out.emit_tracked(id, pair);
            } else {
                out.emit(pair);
            }
        }
        Ok(if self.ids.is_empty() {
            Next::Done
        } else {
            Next::More
        })
    }
}

#[bolt(input(id: u64, value: u64), output(key: u64, value: u64))]
struct Map;

impl Bolt for Map {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(keyed_sum::map(input.id, input.value));
        Ok(())
    }
}

#[bolt(input(key: u64, value: u64), output(key: u64, sum: u64), key(key))]
struct Sum;

impl KeyedBolt for Sum {
    type State = u64;

    fn execute(&mut self, input: Input<Self>, sum: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *sum += input.value;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, sum: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.key, *sum));
        Ok(())
    }
}

fn main() -> Result<()> {
    let tracked = std::env::args()
        .nth(1)
        .is_none_or(|mode| mode != "untracked");
    let (cores, sums) = (stormy::cores(), Collected::new());
    topology! {
        spout pairs[cores] = Pairs { ids: 0..0, tracked };
        bolt map[cores] = Map;
        bolt sum[cores] = Sum;
        bolt keep = sums.sink();

        pairs -> shuffle -> map -> fields(key) -> sum -> global -> keep;
    }
    .run()?;
    keyed_sum::print(sums.take());
    Ok(())
}
