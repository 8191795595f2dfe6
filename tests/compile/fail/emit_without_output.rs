use stormy::prelude::*;

#[bolt(input(line: str))]
struct Sink;

impl Bolt for Sink {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(input.line);
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt sink[2] = Sink;

        lines -> shuffle -> sink;
    }
    .run()?;
    Ok(())
}
