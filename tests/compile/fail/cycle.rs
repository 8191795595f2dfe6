use stormy::prelude::*;
use stormy_test_components::stubs::Echo;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt first = Echo;
        bolt second = Echo;
        bolt third = Echo;

        lines -> shuffle -> first -> shuffle -> second -> shuffle -> third;
        third -> shuffle -> first;
    }
    .run()?;
    Ok(())
}
