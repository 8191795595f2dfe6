use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print = Pirnt::new();

        lines -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
