use stormy::prelude::*;

fn main() -> Result<()> {
    topology! {
        spout lines = Lines::text("rain");
        bolt print = Print::new();

        lines -> custom(|tuple, tasks| tuple.lien.len() % tasks) -> print;
    }
    .run()?;
    Ok(())
}
