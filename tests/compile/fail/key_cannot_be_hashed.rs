use stormy::prelude::*;

#[spout(output(price: f64))]
struct Prices;

impl Spout for Prices {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

#[bolt(input(price: f64), key(price))]
struct Sum;

impl KeyedBolt for Sum {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, _: &mut u64, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout prices = Prices;
        bolt sum[2] = Sum;

        prices -> fields(price) -> sum;
    }
    .run()?;
    Ok(())
}
