//! Stress for the code that moves fields without checks: lanes, their pages of text, and kept keys.
//! It is small enough for Miri under `cfg(miri)`.

use std::collections::HashMap;
use std::sync::Arc;

use stormy::prelude::*;

use crate::support::*;

const COUNT: u64 = if cfg!(miri) { 150 } else { 20_000 };

/// Text on both sides of the size that travels inline, and now and then larger than a page or a lane.
fn text_of(n: u64) -> String {
    let length = match n % 5000 {
        77 => 40_000,
        4077 => 600_000,
        _ => n % 97,
    };
    format!("{}{}", "é".repeat(length as usize / 2), n % 1000)
}

fn bytes_of(n: u64) -> Option<Vec<u8>> {
    (!n.is_multiple_of(3)).then(|| vec![n as u8; n as usize % 41])
}

/// Each live copy of it shows in the count of its `Arc`, so a leak or a double drop does too.
#[derive(Clone)]
struct Token(Arc<()>, Box<u64>);

#[bolt(input(n: u64), output(n: u64, text: str, bytes: Option<[u8]>, token: Token))]
struct Dress(Arc<()>);

impl Bolt for Dress {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        let (n, token) = (input.n, Token(Arc::clone(&self.0), Box::new(input.n)));
        out.emit((n, text_of(n), bytes_of(n).as_deref(), token));
        Ok(())
    }
}

/// Checks each tuple and passes it on, or has this outcome on that number.
#[bolt(
    input(n: u64, text: str, bytes: Option<[u8]>, token: Token),
    output(n: u64, text: str, bytes: Option<[u8]>, token: Token),
)]
struct Verify(u64, fn() -> Result<()>);

impl Bolt for Verify {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        out.emit((input.n, input.text, input.bytes, input.token.clone()));
        assert!(input.text == text_of(input.n));
        assert_eq!(input.bytes, bytes_of(input.n).as_deref());
        assert_eq!(*input.token.1, input.n);
        assert!(Arc::strong_count(&input.token.0) > 1);
        if input.n == self.0 { self.1() } else { Ok(()) }
    }
}

#[test]
fn fields_arrive_intact_and_are_dropped_once_however_the_run_ends() {
    let outcomes: [fn() -> Result<()>; 3] =
        [|| Ok(()), || Err("broken".into()), || panic!("broken")];
    for (index, outcome) in outcomes.into_iter().enumerate() {
        let tokens = Arc::new(());
        let topology = topology! {
            spout numbers = untracked(0..COUNT);
            bolt dress[2] = Dress(Arc::clone(&tokens));
            bolt first[2] = Verify(u64::MAX, || Ok(()));
            bolt second[2] = Verify(COUNT / 3, outcome);
            bolt narrow = pass();
            numbers -> shuffle -> dress -> fields(text) -> first -> all -> second;
            first -> global -> narrow;
        };
        match join(topology.start().unwrap()) {
            Ok(report) => {
                let executed = report.component("second").unwrap().total.executed;
                assert_eq!((index, executed), (0, 2 * COUNT));
            }
            Err(error) => assert_mentions(error, &["bolt `second`", "broken"]),
        }
        wait_until(|| Arc::strong_count(&tokens) == 1);
    }
}

#[bolt(input(text: str, bytes: Option<[u8]>), output(text: str, bytes: Option<[u8]>, count: u64), key(text, bytes))]
struct Count;

impl KeyedBolt for Count {
    type State = Vec<()>;

    fn execute(&mut self, _: Input<Self>, seen: &mut Vec<()>, _: &mut Output<Self>) -> Result<()> {
        seen.push(());
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, seen: &mut Vec<()>, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.text, key.bytes, seen.len() as u64));
        Ok(())
    }
}

#[test]
fn keys_and_sorted_tuples_outlive_the_lanes_that_brought_them() {
    let numbers = || (0..COUNT).map(|n| n * n % (COUNT / 2 + 1));
    let counts = Collected::new();
    run(topology! {
        spout numbers = untracked(numbers());
        bolt dress[2] = Dress(Arc::default());
        bolt count[2] = Count;
        bolt sort = Sort::by(|it: &CountOutput, key| key.ascending(it.text));
        bolt keep = counts.sink();
        numbers -> shuffle -> dress -> fields(text, bytes) -> count -> global -> sort -> global -> keep;
    });
    let mut expected = HashMap::<_, u64>::new();
    for n in numbers() {
        *expected.entry((text_of(n), bytes_of(n))).or_default() += 1;
    }
    let counts = counts.take();
    assert!(counts.is_sorted_by_key(|(text, ..)| text));
    let expected = expected
        .into_iter()
        .map(|((text, bytes), count)| (text, bytes, count));
    assert!(sorted(counts) == sorted(expected));
}
