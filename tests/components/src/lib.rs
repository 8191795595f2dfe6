//! Components for tests to use from another crate. Clippy runs its strictest groups here, to show that
//! generated code stays quiet under them.

#![deny(
    clippy::pedantic,
    clippy::nursery,
    missing_docs,
    unused,
    unreachable_pub,
    unused_qualifications
)]
#![forbid(unsafe_code)]

pub mod stubs;

use std::marker::PhantomData;

use stormy::prelude::*;
use stormy::{Field, KeyField, Report};

/// A field type of the user's own, with no more traits than a field needs.
#[derive(Clone)]
pub struct Opaque(pub Vec<u32>);

/// Splits lines into words, and sets empty lines aside.
#[bolt(
    input(line: str),
    output(
        /// One word of the line.
        word: str,
        position: usize,
    ),
    stream(empty(line: str, note: Option<str>, raw: [u8], opaque: Opaque)),
)]
pub struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        if input.line.is_empty() {
            out.empty.emit((input.line, None, b"", Opaque(Vec::new())));
        }
        for (position, word) in input.line.split_ascii_whitespace().enumerate() {
            out.emit(SplitOutput { word, position });
        }
        Ok(())
    }
}

/// Counts keys of any type, text included.
#[bolt(input(key: K), output(key: K, count: u64), key(key))]
pub struct Tally<K: KeyField + ?Sized>(PhantomData<fn(&K)>);

impl<K: KeyField + ?Sized> Default for Tally<K> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: KeyField + ?Sized> KeyedBolt for Tally<K> {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.key, *count));
        Ok(())
    }
}

/// Applies a function to each item.
#[bolt(input(item: A), output(item: B))]
pub struct Map<A, B, F: Fn(&A) -> B>(F, PhantomData<fn(A) -> B>);

impl<A, B, F: Fn(&A) -> B> Map<A, B, F> {
    /// Applies `function`.
    pub const fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<A: Clone + Send + 'static, B: Clone + Send + 'static, F: Fn(&A) -> B> Bolt for Map<A, B, F> {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((self.0)(&input.item));
        Ok(())
    }
}

/// Passes on a value of any type, in order for each key.
#[bolt(input(key: str, value: V), output(value: V), ordered_by(key))]
pub struct Store<V: Field + ?Sized>(pub PhantomData<fn(&V)>);

impl<V: Field + ?Sized> Bolt for Store<V> {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit(input.value.clone());
        Ok(())
    }
}

/// Runs a topology that has every kind of step, so that the lints see those too.
///
/// # Errors
/// If the run fails.
pub fn count_words(text: &str, counts: &Collected<(String, u64)>) -> Result<Report> {
    let topology = topology! {
        spout lines = Lines::text(text);
        bolt split[2] = Split;
        bolt tally[2] = Tally::default();
        bolt store[2] = Store(PhantomData);
        bolt keep = counts.sink();
        bolt print = Print::new();

        lines -> custom(|tuple, tasks| tuple.line.len() % tasks) -> split;
        split -> select(word as key) -> fields(key) -> tally -> global -> keep;
        split.empty -> select(line as key, note as value) -> fields(key) -> store;
        split.errors -> partial_key(error) -> print;
    };
    Ok(topology.run()?)
}
