use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print = Print::new();

        lines -> custom(|tuple, _| tuple.line.is_empty()) -> print;
    }
    .run()?;
    Ok(())
}
