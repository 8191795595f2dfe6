use stormy::prelude::*;

#[bolt(input(line: str))]
struct Share(std::rc::Rc<u64>);

impl Bolt for Share {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt share = Share(7.into());

        lines -> shuffle -> share;
    }
    .run()?;
    Ok(())
}
