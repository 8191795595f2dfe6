use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        print = Print::new();

        lines -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
