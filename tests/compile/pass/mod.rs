//! Programs that compile. Each also runs, to show that it means what it says.

mod edges;
mod fields;
mod groupings;
mod other_crate;
mod wide;
mod word_count;

use stormy::prelude::*;

fn sorted<T: Ord + Send + 'static>(collected: &Collected<T>) -> Vec<T> {
    let mut values = collected.take();
    values.sort();
    values
}
