use stormy::prelude::*;

struct Echo;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt echo[2] = Echo;
        bolt print = Print::new();

        lines -> shuffle -> echo -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
