use stormy::prelude::*;

#[bolt(input(line: str), output(line: str), stream(rejected(line: str, reason: str)))]
struct Check;

impl Bolt for Check {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt check = Check;
        bolt print = Print::new();

        lines -> shuffle -> check;
        check.rejectd -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
