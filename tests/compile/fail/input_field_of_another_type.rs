use stormy::prelude::*;

#[spout(output(amount: u64))]
struct Sales;

impl Spout for Sales {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

#[bolt(input(amount: u32))]
struct Sum;

impl Bolt for Sum {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout sales = Sales;
        bolt sum = Sum;

        sales -> shuffle -> sum;
    }
    .run()?;
    Ok(())
}
