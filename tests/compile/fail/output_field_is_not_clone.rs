use stormy::prelude::*;

struct Order;

#[spout(output(order: Order))]
struct Orders;

impl Spout for Orders {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        out.emit(Order);
        Ok(Next::Done)
    }
}

#[bolt(input())]
struct Sink;

impl Bolt for Sink {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout orders = Orders;
        bolt sink = Sink;

        orders -> shuffle -> sink;
    }
    .run()?;
    Ok(())
}
