use stormy::prelude::*;
use stormy_test_components::stubs::Words;

#[bolt(input(word: str, language: str), key(word), window(language))]
struct Tally;

impl WindowBolt for Tally {
    type State = u64;

    fn windows(&self) -> Windows<u64> {
        Windows::tumbling(std::time::Duration::from_secs(1))
    }

    fn add(&mut self, _: Input<Self>, _: &mut u64) -> Result<()> {
        Ok(())
    }

    fn fire(&mut self, _: Key<Self>, _: Window, _: u64, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt tally[2] = Tally;
        bolt log = Print::new();

        words -> fields(word) -> tally;
        tally.late -> shuffle -> log;
    }
    .run()?;
    Ok(())
}
