use stormy::prelude::*;
use stormy_test_components::stubs::Words;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt words = Words;

        lines -> shuffle -> words;
    }
    .run()?;
    Ok(())
}
