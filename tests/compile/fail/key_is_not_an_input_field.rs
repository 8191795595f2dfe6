use stormy::prelude::*;

#[bolt(input(line: str), key(lien))]
struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, _: &mut u64, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt count[2] = Count;

        lines -> fields(line) -> count;
    }
    .run()?;
    Ok(())
}
