use stormy::prelude::*;

#[bolt(input(line: str), output(line: str))]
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
