use stormy::prelude::*;

#[bolt(input(word: str))]
struct Count;

impl Bolt for Count {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt count[2] = Count;

        lines -> shuffle -> count;
    }
    .run()?;
    Ok(())
}
