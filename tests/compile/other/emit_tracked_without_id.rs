use stormy::prelude::*;

#[spout(output(job: u64))]
struct Jobs;

impl Spout for Jobs {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        out.emit_tracked(7, 7);
        Ok(Next::Done)
    }
}

fn main() -> Result<()> {
    topology! {
        spout jobs = Jobs;
        bolt print = Print::new();

        jobs -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
