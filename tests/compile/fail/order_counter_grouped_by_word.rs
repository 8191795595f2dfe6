use stormy::prelude::*;

#[spout(output(id: u64, memberid: u64, totalprice: u64, preprice: u64, sendpay: u64, createdate: str))]
struct Orders;

impl Spout for Orders {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

#[bolt(
    input(id: u64),
    output(id: u64, memberid: u64, totalprice: u64, preprice: u64, sendpay: u64, createdate: str),
)]
struct OrderCounter;

impl Bolt for OrderCounter {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout orders = Orders;
        bolt counter[2] = OrderCounter;
        bolt print[2] = Print::new();

        orders -> shuffle -> counter -> fields(word) -> print;
    }
    .run()?;
    Ok(())
}
