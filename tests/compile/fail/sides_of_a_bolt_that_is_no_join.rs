use stormy::prelude::*;
use stormy_test_components::stubs::{Count, Words};

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt count[2] = Count;

        words -> fields(word) -> count.left;
        words -> fields(word) -> count.right;
    }
    .run()?;
    Ok(())
}
