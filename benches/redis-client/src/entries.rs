//! The keys and values of the commands.

use stormy::prelude::*;

pub const HASH: &str = "latest";
pub const COMMANDS: u64 = 1_000_000;

pub fn keys() -> Vec<String> {
    (0..100_000).map(|key| format!("key{key}")).collect()
}

/// Random keys, numbered from zero.
pub fn entries(keys: &[String]) -> impl Iterator<Item = (&str, u64)> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..COMMANDS).map(move |value| (keys[random.usize(..keys.len())].as_str(), value))
}

/// Emits each entry as a tracked message.
#[spout(output(key: str, value: u64), id = u64)]
pub struct Entries<'a, I: Iterator<Item = (&'a str, u64)>>(pub I);

impl<'a, I: Iterator<Item = (&'a str, u64)>> Spout for Entries<'a, I> {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some((key, value)) = self.0.next() else {
            return Ok(Next::Done);
        };
        out.emit_tracked(value, (key, value));
        Ok(Next::More)
    }
}
