use stormy::prelude::*;
use stormy_test_components::stubs::Words;

#[bolt(input(word: str), ordered_by(word))]
struct Store;

impl Bolt for Store {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt store[2] = Store;

        words -> shuffle -> store;
    }
    .run()?;
    Ok(())
}
