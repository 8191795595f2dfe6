//! Components that do nothing, for programs that must not compile.

use stormy::prelude::*;

/// A spout with two fields.
#[spout(output(word: str, language: str))]
pub struct Words;

impl Spout for Words {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

/// A keyed bolt.
#[bolt(input(word: str), key(word))]
pub struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, _: &mut u64, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

/// A bolt that can feed itself.
#[bolt(input(line: str), output(line: str))]
pub struct Echo;

impl Bolt for Echo {
    fn execute(&mut self, _: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}

/// A join.
#[bolt(left(word: str), right(word: str), key(word), window)]
pub struct Meet;

impl JoinBolt for Meet {
    fn join(&self) -> Join {
        Join::window(std::time::Duration::from_secs(1))
    }

    fn pair(&mut self, _: &Left<Self>, _: &Right<Self>, _: &mut Output<Self>) -> Result<()> {
        Ok(())
    }
}
