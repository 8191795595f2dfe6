use stormy::prelude::*;
use stormy_test_components::stubs::Words;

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
