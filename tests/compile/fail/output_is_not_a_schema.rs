use stormy::prelude::*;

struct Order;

#[spout(output = Order)]
struct Orders;

impl Spout for Orders {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

fn main() {}
