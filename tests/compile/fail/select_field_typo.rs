use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print = Print::new();

        lines -> select(lien as text) -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
