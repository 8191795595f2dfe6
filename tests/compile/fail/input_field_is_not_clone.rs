use stormy::prelude::*;

struct Order;

#[bolt(input(order: Order))]
struct Ship;

impl Bolt for Ship {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() {}
