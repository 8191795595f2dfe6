use stormy::prelude::*;

#[bolt(input(line: str), output(word: str, count: u64))]
struct Count;

impl Bolt for Count {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((input.line, input.line.len()));
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt count[2] = Count;
        bolt print = Print::new();

        lines -> shuffle -> count -> shuffle -> print;
    }
    .run()?;
    Ok(())
}
