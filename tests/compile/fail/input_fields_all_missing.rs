use stormy::prelude::*;

#[bolt(input(word: str, count: u64))]
struct Store;

impl Bolt for Store {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt store[2] = Store;

        lines -> shuffle -> store;
    }
    .run()?;
    Ok(())
}
