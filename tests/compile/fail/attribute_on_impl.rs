use stormy::prelude::*;

struct Sink;

#[bolt(input(line: str))]
impl Bolt for Sink {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() {}
