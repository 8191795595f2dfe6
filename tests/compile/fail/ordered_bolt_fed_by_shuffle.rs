use stormy::prelude::*;

#[spout(output(word: str, language: str))]
struct Words;

impl Spout for Words {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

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
