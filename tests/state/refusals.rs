//! A run never goes on with wrong state, and says what to do instead.

use serde::{Deserialize, Serialize};
use stormy::Topology;
use stormy::prelude::*;
use stormy::testing::{MemoryStore, Simulation};

use crate::recovery::OwnCount;
use crate::support::*;

fn counting(words: &[String], counts: &Collected<(String, u64)>) -> Topology<'static, 'static> {
    topology! {
        spout words = word_spout(words);
        bolt count[2] = Count;
        bolt keep = counts.sink();
        words -> fields(word) -> count -> global -> keep;
    }
}

fn store_with_counts(words: &[String]) -> MemoryStore {
    let store = MemoryStore::new();
    simulate(&store, counting(words, &Collected::new())).unwrap();
    store
}

#[test]
fn any_damage_to_the_last_checkpoint_goes_back_to_the_one_before() {
    let words = words(1, 500, 20);
    let good = store_with_counts(&words).files().clone();
    assert_eq!(good.len(), 2);
    let (last, bytes) = good.last_key_value().unwrap();
    let flipped = (0..bytes.len()).step_by(7).map(|at| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 4;
        bytes
    });
    for damaged in flipped.chain([0, 3, 12, bytes.len() - 1].map(|len| bytes[..len].to_vec())) {
        let (store, counts) = (MemoryStore::new(), Collected::new());
        *store.files() = good.clone();
        store.files().insert(last.clone(), damaged);
        simulate(&store, counting(&words, &counts)).unwrap();
        assert_eq!(sorted(counts.take()), tally(words.clone()));
    }
}

#[test]
fn damage_to_every_checkpoint_is_refused_and_deletes_nothing() {
    let words = words(1, 500, 20);
    let store = store_with_counts(&words);
    store.files().values_mut().for_each(|file| file[20] ^= 1);
    let before = store.files().clone();
    assert_refused(
        simulate(&store, counting(&words, &Collected::new())),
        &["no checkpoint in memory", "checksum", "start afresh"],
    );
    assert_eq!(*store.files(), before);
}

#[test]
fn a_publisher_cannot_go_back_to_an_older_checkpoint() {
    let (words, store, seen) = (words(1, 500, 20), MemoryStore::new(), Published::new());
    let copying = || {
        topology! {
            spout words = word_spout(&words);
            bolt copy = seen.sink();
            words -> shuffle -> copy;
        }
    };
    simulate(&store, copying()).unwrap();
    store.files().last_entry().unwrap().get_mut().pop();
    assert_refused(
        simulate(&store, copying()),
        &["`copy` publish results twice"],
    );
}

#[derive(Default, Serialize, Deserialize)]
struct Old {
    seen: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct New {
    seen: u64,
    #[serde(default)]
    note: String,
}

#[bolt(input(word: str), output(seen: u64), key(word))]
struct Keeping<T>(fn(&mut T) -> &mut u64);

impl<T: Default + Serialize + serde::de::DeserializeOwned> KeyedBolt for Keeping<T> {
    type State = T;

    fn execute(&mut self, _: Input<Self>, state: &mut T, out: &mut Output<Self>) -> Result<()> {
        *self.0(state) += 1;
        out.emit(*self.0(state));
        Ok(())
    }
}

#[test]
fn a_new_type_of_state_needs_migrate_or_forget() {
    let (store, seen) = (MemoryStore::new(), Collected::new());
    let rain = |count| word_spout(&vec!["rain".to_owned(); count]);
    let old = topology! {
        spout words = rain(2);
        bolt count = Keeping(|state: &mut Old| &mut state.seen);
        words -> fields(word) -> count;
    };
    simulate(&store, old).unwrap();
    let files = store.files().clone();
    let new = |count| {
        topology! {
            spout words = rain(count);
            bolt count = Keeping(|state: &mut New| &mut state.seen);
            bolt keep = seen.sink();
            words -> fields(word) -> count -> shuffle -> keep;
        }
    };
    assert_refused(
        simulate(&store, new(3)),
        &[
            "bolt `count`",
            "{seen: u64}",
            "{seen, note: u64, str}",
            "`migrate`",
            "`forget`",
        ],
    );
    simulate(&store, new(3).migrate("count")).unwrap();
    assert_eq!(seen.take(), [3]);

    *store.files() = files;
    simulate(&store, new(3).forget("count")).unwrap();
    simulate(&store, new(4).forget("count")).unwrap();
    assert_eq!(seen.take(), [1, 2], "state that fits is not forgotten");
}

#[test]
fn state_of_a_component_that_is_gone_needs_forget() {
    let words = words(1, 10, 5);
    let store = store_with_counts(&words);
    let renamed = || {
        topology! {
            spout words = word_spout(&words);
            bolt tally = Count;
            words -> fields(word) -> tally;
        }
    };
    assert_refused(
        simulate(&store, renamed()),
        &["state for `count`", "old name"],
    );
    simulate(&store, renamed().forget("count")).unwrap();
}

#[test]
fn state_per_task_refuses_a_new_width_or_grouping() {
    let (words, store) = (words(1, 10, 5), MemoryStore::new());
    let own = |width| {
        topology! {
            spout words = word_spout(&words);
            bolt count[width] = OwnCount::default();
            words -> fields(word) -> count;
        }
    };
    simulate(&store, own(2)).unwrap();
    assert_refused(
        simulate(&store, own(3)),
        &["bolt `count`", "its 2 tasks", "among 3"],
    );
    let shuffled = topology! {
        spout words = word_spout(&words);
        bolt count[2] = OwnCount::default();
        words -> shuffle -> count;
    };
    assert_refused(simulate(&store, shuffled), &["`fields(word)`"]);
    simulate(&store, own(3).forget("count")).unwrap();
}

#[test]
fn a_file_may_gain_lines_but_not_change() {
    let folder = tempfile::tempdir().unwrap();
    let (path, other) = (folder.path().join("words"), folder.path().join("other"));
    let (store, counts) = (MemoryStore::new(), Collected::new());
    let count = |path: &std::path::Path, text: &str| {
        std::fs::write(path, text).unwrap();
        let topology = topology! {
            spout lines = Lines::new([path]);
            bolt count = Count;
            bolt keep = counts.sink();
            lines -> select(line as word) -> fields(word) -> count -> global -> keep;
        };
        simulate(&store, topology).map(|_| sorted(counts.take()))
    };
    assert_eq!(
        count(&path, "a\nb\n").unwrap(),
        tally(["a", "b"].map(String::from))
    );
    assert_eq!(
        count(&path, "a\nb\n").unwrap(),
        tally(["a", "b"].map(String::from))
    );
    assert_eq!(
        count(&path, "a\nb\na").unwrap(),
        tally(["a", "b", "a"].map(String::from))
    );
    for text in ["a\nb\nab", "a\nc\na", "a\n"] {
        assert_refused(
            count(&path, text),
            &["spout `lines`", "words, which has changed"],
        );
    }
    assert_refused(
        count(&other, "a\nb\na"),
        &["words, which is not in its place"],
    );
}

#[spout(output(word: str), id = u8)]
struct Forgetful(Vec<u8>);

impl Spout for Forgetful {
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        Ok(self
            .0
            .pop()
            .map(|id| out.emit_tracked(id, "rain"))
            .map_or(Next::Done, |()| Next::More))
    }
}

#[test]
fn a_source_that_cannot_go_on_where_it_was_is_refused() {
    let forgetful = topology! {
        spout words = Forgetful(vec![1]);
        bolt count = Count;
        words -> fields(word) -> count;
    };
    assert_refused(
        simulate(&MemoryStore::new(), forgetful),
        &["spout `words`", "keeps no position", "`state(..)`"],
    );
    let piped = topology! { spout lines = Lines::new(["-"]); };
    assert_refused(
        simulate(&MemoryStore::new(), piped),
        &["standard input cannot be read again"],
    );
}

#[test]
fn a_key_without_serde_works_only_without_checkpoints() {
    #[derive(Clone, Hash, PartialEq, Eq)]
    struct Opaque;

    #[bolt(input(item: Opaque), key(item))]
    struct ByOpaque;

    impl KeyedBolt for ByOpaque {
        type State = u8;

        fn execute(&mut self, _: Input<Self>, _: &mut u8, _: &mut Output<Self>) -> Result<()> {
            Ok(())
        }
    }

    let topology = || {
        topology! {
            spout items = Iter::new([Opaque]);
            bolt count = ByOpaque;
            items -> fields(item) -> count;
        }
    };
    topology().run().unwrap();
    assert_refused(
        simulate(&MemoryStore::new(), topology()),
        &["its key `item` cannot be stored"],
    );
}

/// Fails the first tuple that it gets.
#[bolt(input(word: str))]
struct FailOnce(bool);

impl Bolt for FailOnce {
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        if std::mem::take(&mut self.0) {
            input.fail();
        }
        Ok(())
    }
}

#[test]
fn a_message_that_reaches_state_is_never_replayed_whichever_branch_is_first() {
    for seed in 0..20 {
        let mut simulation = Simulation::new(seed, || {
            Ok(topology! {
                spout lines = Lines::text("rain");
                bolt count = Count;
                bolt flaky = FailOnce(true);
                lines -> select(line as word) -> fields(word) -> [count, flaky];
            })
        })
        .with_checkpoints(MemoryStore::new());
        assert_refused(
            simulation.run(),
            &[
                "`flaky`",
                "a replay would pass through checkpointed state again",
            ],
        );
    }
}

#[test]
fn a_guard_that_outlasts_a_barrier_names_its_bolt() {
    #[bolt(input(word: str))]
    struct Miser(Vec<Held>);

    impl Bolt for Miser {
        fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
            self.0.push(input.hold());
            Ok(())
        }
    }

    let topology = topology! {
        spout words = Iter::rows(std::iter::repeat(Word { word: "rain".into() }));
        bolt miser = Miser(Vec::new());
        words -> shuffle -> miser;
    };
    assert_refused(
        simulate(&MemoryStore::new(), topology.hold_limit(ms(50))),
        &["bolt `miser`", "still holds"],
    );
}
