use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print = Print::new();

        lines -> select(line as text) -> fields(line) -> print;
    }
    .run()?;
    Ok(())
}
