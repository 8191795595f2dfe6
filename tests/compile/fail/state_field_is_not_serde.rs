use stormy::prelude::*;
use stormy_test_components::stubs::Words;

struct Seen;

#[bolt(input(word: str), state(seen))]
struct Log {
    seen: Seen,
}

impl Bolt for Log {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt log = Log { seen: Seen };

        words -> shuffle -> log;
    }
    .run()?;
    Ok(())
}
