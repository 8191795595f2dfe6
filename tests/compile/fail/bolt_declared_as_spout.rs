use stormy::prelude::*;
use stormy_test_components::stubs::Echo;

fn main() -> Result<()> {
    topology! {
        spout echo = Echo;
        bolt print = Print::new();

        echo -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
