use stormy::prelude::*;

#[bolt(input(line: str))]
struct Sink;

impl Bolt for Sink {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt sink[2] = Sink;
        bolt print = Print::new();

        lines -> shuffle -> sink -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
