use stormy::prelude::*;

#[bolt(input(line: str), output(line: str))]
struct Echo;

impl Bolt for Echo {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt echo = Echo;

        lines -> shuffle -> echo -> shuffle -> lines;
    }
    .run()?;
    Ok(())
}
