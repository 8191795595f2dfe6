use stormy::prelude::*;

#[spout(output(word: str, language: str))]
struct Words;

impl Spout for Words {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        spout words = Words;
        bolt print = Print::new();

        [lines, words] -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
