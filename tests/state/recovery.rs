//! Results are exact however often a run crashes, and whatever its widths.

use std::collections::{BTreeMap, HashMap};

use stormy::prelude::*;
use stormy::testing::{MemoryStore, Simulation};

use crate::support::*;

#[bolt(input(line: str), output(word: str))]
struct Split;

impl Bolt for Split {
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        input.line.split(' ').for_each(|word| out.emit(word));
        Ok(())
    }
}

/// Keeps tuples until it is flushed, or has five.
#[bolt(input(line: str), output(line: str))]
struct Hoard(Vec<(String, Held)>);

impl Bolt for Hoard {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.0.push((input.line.into(), input.hold()));
        Ok(())
    }

    fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
        if self.0.len() >= 5 {
            self.flush(out)
        } else {
            Ok(())
        }
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        for (line, held) in self.0.drain(..) {
            out.anchored([&held]).emit(line);
            held.ack();
        }
        Ok(())
    }
}

#[bolt(async, input(line: str), output(line: str))]
struct Dawdle;

impl AsyncBolt for Dawdle {
    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
        let mut turns = input.line.len() % 3;
        std::future::poll_fn(|context| {
            context.waker().wake_by_ref();
            turns
                .checked_sub(1)
                .map(|left| turns = left)
                .map_or(std::task::Poll::Ready(()), |()| std::task::Poll::Pending)
        })
        .await;
        out.emit(input.line);
        Ok(())
    }
}

#[test]
fn counts_are_published_once_through_crashes_failures_and_new_widths() {
    let mut restarts = 0;
    for seed in 0..30 {
        let words = words(seed, 3000, 400);
        let text = Vec::from_iter(words.chunks(4).map(|line| line.join(" "))).join("\n");
        let (counts, echoes) = (Published::new(), Published::new());
        let mut random = fastrand::Rng::with_seed(seed);
        let mut simulation = Simulation::new(seed, || {
            let widths: [usize; 4] = std::array::from_fn(|_| random.usize(1..=4));
            let text = &text;
            Ok(topology! {
                spout lines[widths[0]] = move Lines::text(text);
                bolt hoard[widths[1]] = Hoard(Vec::new());
                bolt dawdle = Dawdle;
                bolt split[widths[2]] = Split;
                bolt count[widths[3]] = Count;
                bolt counts = counts.sink();
                bolt echoes = echoes.sink();

                lines -> shuffle -> hoard -> shuffle -> dawdle -> shuffle -> split;
                split -> fields(word) -> count -> global -> counts;
                split -> global -> echoes;
            })
        })
        .failing("hoard", 0.05)
        .failing("split", 0.05)
        .crashing(0.04);
        simulation.run().unwrap();
        restarts += simulation.restarts();
        assert_eq!(echoes.sorted(), sorted(words.clone()), "seed {seed}");
        assert_eq!(counts.sorted(), tally(words.clone()), "seed {seed}");

        simulation.run().unwrap();
        assert_eq!(
            counts.sorted(),
            tally(words),
            "nothing is published again, seed {seed}"
        );
    }
    assert!(restarts > 100, "{restarts}");
}

#[test]
fn tasks_share_what_is_left_of_a_file_whatever_their_number() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lines");
    let lines = Vec::from_iter((0..3000).map(|n| format!("{n} {}", "x".repeat(n))));
    std::fs::write(&path, format!("\u{feff}{}", lines.join("\r\n"))).unwrap();

    #[bolt(input(line: str), output(number: u64))]
    struct Number;

    impl Bolt for Number {
        fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
            let (number, rest) = input.line.split_once(' ').ok_or("torn")?;
            assert_eq!(number.parse(), Ok(rest.len()));
            out.emit(rest.len() as u64);
            Ok(())
        }
    }

    for seed in 0..4 {
        let (numbers, mut random) = (Published::new(), fastrand::Rng::with_seed(seed));
        let mut simulation = Simulation::new(seed, || {
            let path = &path;
            Ok(topology! {
                spout lines[random.usize(1..=4)] = move Lines::new([path]);
                bolt number = Number;
                bolt keep = numbers.sink();
                lines -> shuffle -> number -> shuffle -> keep;
            })
        })
        .crashing(0.05);
        simulation.run().unwrap();
        assert!(simulation.restarts() > 3);
        assert_eq!(numbers.sorted(), Vec::from_iter(0..3000), "seed {seed}");
    }
}

/// Keeps a sum for each key, and clears it when it reaches 3.
#[bolt(input(shop: u32, item: str), output(shop: u32, item: str, left: u8), key(shop, item))]
struct Threes;

impl KeyedBolt for Threes {
    type State = u8;

    fn execute(&mut self, input: Input<Self>, seen: &mut u8, _: &mut Output<Self>) -> Result<()> {
        *seen += 1;
        if *seen == 3 {
            input.clear_state();
        }
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, seen: &mut u8, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.shop, key.item, *seen));
        Ok(())
    }
}

#[derive(Schema)]
struct Sale {
    shop: u32,
    item: String,
}

#[test]
fn increments_keep_removals_and_keys_follow_a_new_grouping() {
    for seed in 0..3 {
        let sales = Vec::from_iter(
            words(seed, 30_000, 3000)
                .into_iter()
                .zip(0..)
                .map(|(item, n)| (n % 7, item)),
        );
        let (left, store, mut random) = (
            Published::new(),
            MemoryStore::new(),
            fastrand::Rng::with_seed(seed),
        );
        let mut longest_chain = 0;
        let mut simulation = Simulation::new(seed, || {
            longest_chain = longest_chain.max(store.files().len());
            let spout = Iter::rows(
                sales
                    .clone()
                    .into_iter()
                    .map(|(shop, item)| Sale { shop, item }),
            );
            let (width, sink) = (random.usize(1..=5), left.sink());
            Ok(match random.u8(..3) {
                0 => topology! {
                    spout sales = spout; bolt threes[width] = Threes; bolt keep = sink;
                    sales -> fields(shop, item) -> threes -> global -> keep;
                },
                1 => topology! {
                    spout sales = spout; bolt threes[width] = Threes; bolt keep = sink;
                    sales -> fields(shop) -> threes -> global -> keep;
                },
                _ => topology! {
                    spout sales = spout; bolt threes[width] = Threes; bolt keep = sink;
                    sales -> global -> threes -> global -> keep;
                },
            })
        })
        .with_checkpoints(store.clone())
        .crashing(0.004);
        simulation.run().unwrap();
        assert!(simulation.restarts() > 5);
        drop(simulation);
        let expected = tally(sales)
            .into_iter()
            .map(|((shop, item), count)| (shop, item, (count % 3) as u8));
        assert_eq!(
            left.sorted(),
            sorted(expected.filter(|sale| sale.2 > 0)),
            "seed {seed}"
        );
        assert!((5..=256).contains(&longest_chain), "{longest_chain} files");
    }
}

#[bolt(input(word: str), output(word: str, count: u64), state(counts))]
#[derive(Default)]
pub struct OwnCount {
    counts: HashMap<String, u64>,
}

impl Bolt for OwnCount {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        *self.counts.entry(input.word.into()).or_default() += 1;
        Ok(())
    }

    fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
        self.counts
            .iter()
            .for_each(|(word, count)| out.emit((word, *count)));
        Ok(())
    }
}

#[test]
fn state_per_task_gets_the_same_keys_after_a_restart() {
    let (words, counts) = (words(5, 2000, 100), Published::new());
    let mut simulation = Simulation::new(5, || {
        Ok(topology! {
            spout words = word_spout(&words);
            bolt count[3] = OwnCount::default();
            bolt keep = counts.sink();
            words -> fields(word) -> count -> global -> keep;
        })
    })
    .crashing(0.03);
    simulation.run().unwrap();
    assert!(simulation.restarts() > 3);
    assert_eq!(counts.sorted(), tally(words.clone()));
}

#[test]
fn a_stop_fires_no_final_results_and_a_later_run_has_one_more_component() {
    let (words, store) = (words(6, 2000, 100), MemoryStore::new());
    let (counts, added) = (Collected::new(), Collected::new());
    let mut first = Simulation::new(6, || {
        Ok(topology! {
            spout words = word_spout(&words);
            bolt count[2] = Count;
            bolt keep = counts.sink();
            words -> fields(word) -> count -> global -> keep;
        })
    })
    .with_checkpoints(store.clone());
    first.advance(ms(5)).unwrap();
    let emitted = first
        .stop()
        .unwrap()
        .component("words")
        .unwrap()
        .total
        .emitted as usize;
    assert!((1..2000).contains(&emitted), "{emitted}");
    assert_eq!(counts.take(), []);

    let second = topology! {
        spout words = word_spout(&words);
        bolt count[3] = Count;
        bolt later = Count;
        bolt keep = counts.sink();
        bolt keep_later = added.sink();
        words -> fields(word) -> [count, later];
        count -> global -> keep;
        later -> global -> keep_later;
    };
    simulate(&store, second).unwrap();
    assert_eq!(sorted(counts.take()), tally(words.clone()));
    assert_eq!(sorted(added.take()), tally(words[emitted..].to_vec()));
}

#[test]
fn a_branch_that_ended_early_is_in_every_later_checkpoint() {
    for seed in 0..5 {
        let (short, long) = (words(seed, 3000, 3000), words(seed + 9, 9000, 3000));
        let counts = Published::new();
        let mut simulation = Simulation::new(seed, || {
            Ok(topology! {
                spout short = word_spout(&short);
                spout long = word_spout(&long);
                bolt count_short[2] = Count;
                bolt count_long[2] = Count;
                bolt keep = counts.sink();
                short -> fields(word) -> count_short -> global -> keep;
                long -> fields(word) -> count_long -> global -> keep;
            })
        })
        .crashing(0.01);
        simulation.run().unwrap();
        assert_eq!(
            counts.sorted(),
            sorted([tally(short.clone()), tally(long.clone())].concat()),
            "seed {seed}"
        );
    }
}

/// Has whatever a test gives it, and is never done.
#[spout(output(word: str), state())]
pub struct Tap(pub std::sync::mpsc::Receiver<String>);

impl Spout for Tap {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        self.0.try_iter().for_each(|word| out.emit(word));
        Ok(Next::Idle)
    }
}

#[test]
fn a_checkpoint_holds_only_what_changed_and_an_idle_run_writes_none() {
    let (store, (sender, receiver)) = (MemoryStore::new(), std::sync::mpsc::channel());
    let mut receiver = Some(receiver);
    let mut simulation = Simulation::new(1, || {
        Ok(topology! {
            spout words = Tap(receiver.take().unwrap());
            bolt count[2] = Count;
            words -> fields(word) -> count;
        })
    })
    .with_checkpoints(store.clone());
    let mut sizes_after = |words: std::ops::Range<u32>| {
        words.for_each(|word| sender.send(word.to_string()).unwrap());
        simulation.advance(ms(100)).unwrap();
        BTreeMap::from_iter(
            store
                .files()
                .iter()
                .map(|(name, file)| (name.clone(), file.len())),
        )
    };
    let whole = *sizes_after(0..20_000).values().max().unwrap();
    let sizes = sizes_after(0..10);
    assert!(sizes.values().last().unwrap() * 50 < whole, "{sizes:?}");
    assert_eq!(sizes_after(0..0), sizes);
    for _ in 0..20 {
        let stored: usize = sizes_after(0..5000).values().sum();
        assert!(stored < 4 * whole, "old checkpoints are pruned");
    }
}
