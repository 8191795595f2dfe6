//! Components that several tests use.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stormy::checkpoint::{CheckpointId, Checkpointed, Restored, Role};
use stormy::prelude::*;
use stormy::testing::{MemoryStore, Simulation};
use stormy::{Report, RunError, Topology};

pub fn ms(milliseconds: i64) -> Duration {
    Duration::from_millis(milliseconds as u64)
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

pub fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<(T, u64)> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts.into_iter().collect()
}

#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, RunError>, parts: &[&str]) {
    let text = outcome.err().expect("an error").to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

/// Runs a topology once, to its end.
pub fn simulate(store: &MemoryStore, topology: Topology<'_, 'static>) -> Result<Report, RunError> {
    let mut topology = Some(topology);
    Simulation::new(1, move || Ok(topology.take().unwrap()))
        .with_checkpoints(store.clone())
        .run()
}

#[bolt(input(word: str), output(word: str, count: u64), key(word))]
pub struct Count;

impl KeyedBolt for Count {
    type State = u64;

    fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
        *count += 1;
        Ok(())
    }

    fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
        out.emit((key.word, *count));
        Ok(())
    }
}

/// What a [`Publisher`] has made visible, under the number of each batch so that none is there twice.
pub struct Published<T>(Arc<Mutex<BTreeMap<u64, Vec<T>>>>);

impl<T: Clone + Ord + Serialize + DeserializeOwned> Published<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn sink<S: Schema<Values = T>>(&self) -> Publisher<S, T> {
        Publisher {
            published: Arc::clone(&self.0),
            staged: (0, Vec::new()),
            pending: Vec::new(),
            schema: PhantomData,
        }
    }

    pub fn sorted(&self) -> Vec<T> {
        sorted(self.0.lock().unwrap().values().flatten().cloned())
    }
}

/// An exactly-once sink with one task.
#[bolt(input = S, checkpoint)]
pub struct Publisher<S: Schema, T: Clone + Ord + Serialize + DeserializeOwned> {
    published: Arc<Mutex<BTreeMap<u64, Vec<T>>>>,
    staged: (u64, Vec<T>),
    pending: Vec<T>,
    schema: PhantomData<fn(S)>,
}

impl<S: Schema<Values = T>, T: Clone + Ord + Serialize + DeserializeOwned> Bolt
    for Publisher<S, T>
{
    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        self.pending.push(S::into_values(input.row()));
        Ok(())
    }
}

impl<S: Schema, T: Clone + Ord + Serialize + DeserializeOwned> Checkpointed for Publisher<S, T> {
    type Snapshot = (u64, Vec<T>);

    fn role(&self) -> Role {
        Role::Publisher
    }

    fn restore(&mut self, restored: Restored<Self::Snapshot>) -> Result<()> {
        self.staged = restored.own()?.unwrap_or_default();
        self.commit(restored.checkpoint())
    }

    fn snapshot(&mut self) -> Result<Self::Snapshot> {
        if !self.pending.is_empty() {
            self.staged = (self.staged.0 + 1, std::mem::take(&mut self.pending));
        }
        Ok(self.staged.clone())
    }

    fn commit(&mut self, _: CheckpointId) -> Result<()> {
        let mut published = self.published.lock().unwrap();
        published
            .entry(self.staged.0)
            .or_insert_with(|| self.staged.1.clone());
        Ok(())
    }
}

#[derive(Schema, Clone, Debug)]
pub struct Word {
    pub word: String,
}

/// Short and long words, of which some are frequent.
pub fn words(seed: u64, count: usize, distinct: u32) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let word = |_| {
        let most = random.u32(1..=distinct);
        let number = random.u32(..most);
        format!("w{number:0width$}", width = number as usize % 30)
    };
    (0..count).map(word).collect()
}

pub fn word_spout(words: &[String]) -> Iter<std::vec::IntoIter<Word>, Word> {
    Iter::rows(Vec::from_iter(
        words.iter().map(|word| Word { word: word.clone() }),
    ))
}
