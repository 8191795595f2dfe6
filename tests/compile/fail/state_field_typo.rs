use stormy::prelude::*;
use stormy_test_components::stubs::Words;

#[bolt(input(word: str), state(sene))]
struct Log {
    seen: u64,
}

impl Bolt for Log {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt log = Log { seen: 0 };

        words -> shuffle -> log;
    }
    .run()?;
    Ok(())
}
