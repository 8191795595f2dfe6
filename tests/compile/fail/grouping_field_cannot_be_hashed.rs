use stormy::prelude::*;

#[spout(output(price: f64))]
struct Prices;

impl Spout for Prices {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

fn main() -> Result<()> {
    topology! {
        spout prices = Prices;
        bolt print = Print::new();

        prices -> fields(price) -> print;
    }
    .run()?;
    Ok(())
}
