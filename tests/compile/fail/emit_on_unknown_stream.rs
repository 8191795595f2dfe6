use stormy::prelude::*;

#[bolt(input(line: str), output(line: str), stream(rejected(line: str, reason: str)))]
struct Check;

impl Bolt for Check {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.rejectd.emit((input.line, "empty"));
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt check[2] = Check;
        bolt print = Print::new();

        lines -> shuffle -> check -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
