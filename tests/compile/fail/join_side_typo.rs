use stormy::prelude::*;
use stormy_test_components::stubs::{Meet, Words};

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt meet[2] = Meet;

        words -> fields(word) -> meet.left;
        words -> fields(word) -> meet.rigth;
    }
    .run()?;
    Ok(())
}
