use stormy::prelude::*;

#[derive(Clone)]
struct Order;

#[spout(output(order: Order))]
struct Orders;

impl Spout for Orders {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

fn main() -> Result<()> {
    topology! {
        spout orders = Orders;
        bolt print = Print::new();

        orders -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
