use stormy::prelude::*;

#[bolt(input(line: &str), output(word: str))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(input.line);
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt split[2] = Split;
        bolt print = Print::new();

        lines -> shuffle -> split -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
