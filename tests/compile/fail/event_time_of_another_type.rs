use stormy::prelude::*;
use stormy_test_components::stubs::Words;

#[bolt(input(word: str), output(time: f64), event_time(time))]
struct Log;

impl Bolt for Log {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt log = Log;

        words -> shuffle -> log;
    }
    .run()?;
    Ok(())
}
