//! Spouts and bolts that await.
//!
//! Their futures are polled on the task's own thread, so they need not be `Send`. A tokio runtime that
//! belongs to the run drives their timers and sockets, and whatever they spawn.

#![allow(async_fn_in_trait, unused_variables)]

use std::time::Duration;

use super::declared::{DeclaredBolt, DeclaredSpout};
use super::input::Input;
use super::output::Output;
use super::spout::Next;
use crate::error::{Failure, Result};
use crate::run::context::Context;
use crate::time::watermarks::Watermarks;

/// A [`Spout`](crate::Spout) whose methods await, on tokio. Its attribute says `async`.
///
/// Calls come one at a time, so acks wait while `next_tuple` does. It is cancelled only when the run
/// is ending and it has not returned within a quarter of a second.
///
/// ```
/// use stormy::prelude::*;
///
/// #[spout(async, output(line: str))]
/// struct Received(tokio::sync::mpsc::Receiver<String>);
///
/// impl AsyncSpout for Received {
///     async fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
///         let Some(line) = self.0.recv().await else { return Ok(Next::Done) };
///         out.emit(line);
///         Ok(Next::More)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "spout `{Self}` is declared `async`, but does not implement `AsyncSpout`"
)]
pub trait AsyncSpout: DeclaredSpout {
    /// Runs first.
    async fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Runs before the first `next_tuple`, and again when a paused run resumes.
    async fn activate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Emits any number of tuples.
    async fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next>;

    /// Every tuple that descends from the message has been processed.
    async fn ack(&mut self, id: Self::Id) -> Result<()> {
        Ok(())
    }

    /// The message failed. By default this ends the run with an error.
    async fn fail(&mut self, id: Self::Id, cause: &Failure) -> Result<()> {
        Err(cause.clone().into())
    }

    /// For a spout that reads several partitions, each with its own event time. It is asked before `open`
    /// too, and must not change between `Some` and `None`. With one partition, `event_time(field)` in
    /// the attribute is enough.
    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        None
    }

    /// Runs when the run pauses or ends, after the last `next_tuple`.
    async fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs last if `open` succeeded.
    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A [`Bolt`](crate::Bolt) that awaits, on tokio, with several tuples in progress at once. Its
/// attribute says `async`.
///
/// ```
/// use stormy::prelude::*;
///
/// #[bolt(async, input(user: u64), output(user: u64, name: str))]
/// struct LookUp;
///
/// # async fn name_of(_: u64) -> Result<String> { Ok(String::new()) }
/// impl AsyncBolt for LookUp {
///     async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
///         out.emit((input.user, name_of(input.user).await?));
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "bolt `{Self}` is declared `async`, but does not implement `AsyncBolt`"
)]
pub trait AsyncBolt: DeclaredBolt {
    /// Runs first.
    async fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// How many tuples each task has in progress at most.
    fn concurrency(&self) -> usize {
        64
    }

    /// Whether emits leave in the order of the inputs that they came from. If not, each leaves at once,
    /// and a slow call delays the ack of no other message.
    fn ordered(&self) -> bool {
        true
    }

    /// Takes one tuple. Emits anchor to it, and returning `Ok` acks it.
    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()>;

    /// How often to call `tick`.
    fn tick_interval(&self) -> Option<Duration> {
        None
    }

    /// Runs every [`tick_interval`](Self::tick_interval), beside the tuples in progress.
    async fn tick(&self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Asks the bolt to settle the tuples it holds.
    async fn flush(&self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs after the last tuple is done, to emit final results.
    async fn finish(&self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs last if `prepare` succeeded.
    async fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}
