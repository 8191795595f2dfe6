use stormy::prelude::*;

#[spout(output(word: str, language: str))]
struct Words;

impl Spout for Words {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

#[bolt(input(word: str), key(word))]
struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, _: &mut u64, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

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
