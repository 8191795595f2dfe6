use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print = Print::new();

        lines -> shufle -> print;
    }
    .run()?;
    Ok(())
}
