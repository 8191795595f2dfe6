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
        bolt words = Words;

        lines -> shuffle -> words;
    }
    .run()?;
    Ok(())
}
