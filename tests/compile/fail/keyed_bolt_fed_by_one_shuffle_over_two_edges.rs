use stormy::prelude::*;
use stormy_test_components::stubs::{Count, Words};

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        spout more = Words;
        bolt count[2] = Count;

        [words, more] -> shuffle -> count;
    }
    .run()?;
    Ok(())
}
