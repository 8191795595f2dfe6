use stormy::prelude::*;
use stormy_test_components::stubs::Words;

#[bolt(left(word: str), right(word: str), key(word))]
struct Meet;

impl JoinBolt for Meet {
    fn join(&self) -> Join {
        Join::window(std::time::Duration::from_secs(1))
    }

    fn pair(&mut self, _: &Left<Self>, _: &Right<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

fn main() -> Result<()> {
    topology! {
        spout words = Words;
        bolt meet[2] = Meet;

        words -> fields(word) -> meet.left;
        words -> fields(word) -> meet.right;
    }
    .run()?;
    Ok(())
}
