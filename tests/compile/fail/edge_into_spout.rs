use stormy::prelude::*;
use stormy_test_components::stubs::Echo;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt echo = Echo;

        lines -> shuffle -> echo -> shuffle -> lines;
    }
    .run()?;
    Ok(())
}
