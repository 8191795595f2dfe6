use stormy::prelude::*;

#[bolt(async, input(line: str))]
struct Fetch;

impl Bolt for Fetch {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt fetch[2] = Fetch;

        lines -> shuffle -> fetch;
    }
    .run()?;
    Ok(())
}
