use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print[0] = Print::new();

        lines -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
