//! Bolts with one state per key.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::declared::DeclaredKey;
use super::input::Input;
use super::output::Output;
use super::timer::Alarm;
use crate::error::Result;
use crate::run::context::Context;
use crate::state::journaled::Journaled;
use crate::tuple::schema::{Row, Schema};

/// A struct with the fields of the bolt's `key(..)`.
pub type Key<'a, B> = Row<'a, <B as DeclaredKey>::Key>;

/// A bolt with one state per key, which the runtime keeps. Its attribute has a `key(..)`, and it only
/// compiles behind edges that send each key to one task.
///
/// The methods that it shares with [`Bolt`](crate::Bolt) mean the same.
///
/// ```
/// use stormy::prelude::*;
///
/// #[bolt(input(word: str), output(word: str, count: u64), key(word))]
/// struct Count;
///
/// impl KeyedBolt for Count {
///     type State = u64;
///
///     fn execute(&mut self, _: Input<Self>, count: &mut u64, _: &mut Output<Self>) -> Result<()> {
///         *count += 1;
///         Ok(())
///     }
///
///     fn finish(&mut self, key: Key<Self>, count: &mut u64, out: &mut Output<Self>) -> Result<()> {
///         out.emit((key.word, *count));
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "bolt `{Self}` has a `key(..)`, but does not implement `KeyedBolt`"
)]
#[allow(unused_variables)]
pub trait KeyedBolt: DeclaredKey {
    /// What is kept for each key. It starts as the default.
    type State: Default + Serialize + DeserializeOwned;

    /// Runs first, on the task's thread.
    fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Takes one tuple, with the state of its key.
    fn execute(
        &mut self,
        input: Input<Self>,
        state: &mut Self::State,
        out: &mut Output<Self>,
    ) -> Result<()>;

    /// How long a key's state is kept after its last tuple or timer, by the clock. It may stay up to an
    /// eighth longer. The default is for good. It is asked once, before `prepare`.
    fn expiry(&self) -> Option<Duration> {
        None
    }

    /// Runs when a [timer](crate::CurrentKey::set_timer) of the key comes due. The end of the input fires
    /// those that are left, before `finish`, and ignores any that they set.
    fn timer(
        &mut self,
        alarm: Alarm<Self>,
        state: &mut Self::State,
        out: &mut Output<Self>,
    ) -> Result<()> {
        Err("it sets a timer, but does not implement `timer`".into())
    }

    /// Runs after each run of tuples, before their acks take effect.
    fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// How often to call `tick`. It is asked once, after `prepare`.
    fn tick_interval(&self) -> Option<Duration> {
        None
    }

    /// Runs every [`tick_interval`](Self::tick_interval), with the states of all this task's keys.
    fn tick(&mut self, states: &mut States<Self>, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Asks the bolt to settle the tuples it holds.
    fn flush(&mut self, states: &mut States<Self>, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs once for each key after the last tuple, to emit final results. A run with checkpoints does
    /// not call it on a stop, since a later run goes on from there.
    fn finish(
        &mut self,
        key: Key<Self>,
        state: &mut Self::State,
        out: &mut Output<Self>,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs last if `prepare` succeeded, even when the run failed, but not after this task panicked.
    fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The states of all the keys that one task has seen.
pub struct States<B: KeyedBolt>(pub(crate) Journaled<B::Key, B::State>);

impl<B: KeyedBolt> States<B> {
    /// How many keys there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each key with its state, in no particular order.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (Key<'_, B>, &mut B::State)> {
        self.0
            .entries()
            .map(|entry| (B::Key::from_fields(entry.key.view()), &mut entry.value))
    }

    /// Drops the state of each key for which `keep` returns false. Its timers stay.
    pub fn retain(&mut self, mut keep: impl FnMut(Key<'_, B>, &mut B::State) -> bool) {
        self.0
            .retain(|entry| keep(B::Key::from_fields(entry.key.view()), &mut entry.value));
    }

    /// Drops the state of every key. Timers stay.
    pub fn clear(&mut self) {
        self.0.retain(|_| false);
    }
}
