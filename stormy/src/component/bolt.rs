//! Steps that take tuples and may emit more.

use std::time::Duration;

use super::declared::DeclaredBolt;
use super::input::Input;
use super::output::Output;
use crate::error::Result;
use crate::run::context::Context;

/// A step that takes tuples and may emit more. Its struct carries a [`#[bolt]`](macro@crate::bolt)
/// attribute.
///
/// A task's methods all run on one thread of its own, so they may sleep or block. Only `execute` has
/// an input to anchor to: what the other methods emit is tracked only through
/// [`Output::anchored`].
///
/// ```
/// use stormy::prelude::*;
///
/// #[bolt(input(sentence: str), output(word: str))]
/// struct Split;
///
/// impl Bolt for Split {
///     fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
///         for word in input.sentence.split_ascii_whitespace() {
///             out.emit(word);
///         }
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "bolt `{Self}` does not implement `Bolt`",
    note = "a `KeyedBolt` needs `key(..)` in its attribute, and an `AsyncBolt` needs `async`"
)]
#[allow(unused_variables)]
pub trait Bolt: DeclaredBolt {
    /// Runs first, on the task's thread.
    fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Takes one tuple. Emits anchor to it, and returning `Ok` acks it. An error goes to the bolt's
    /// `errors` stream if that is wired, and otherwise ends the run.
    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()>;

    /// Runs when the queued tuples have run out, every few milliseconds if they do not, and when the
    /// task's [waker](Context::waker) is woken. Acks take effect only once it returns `Ok`, so a sink
    /// can buffer in `execute` and write here.
    fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// How often to call `tick`. It is asked once, after `prepare`.
    fn tick_interval(&self) -> Option<Duration> {
        None
    }

    /// Runs every [`tick_interval`](Self::tick_interval), between tuples.
    fn tick(&mut self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Asks the bolt to settle the tuples it [holds](Input::hold), because the spouts are done,
    /// stopping or at max pending, or a checkpoint is due. It repeats while any are held, and may block until they are not.
    /// It also runs before `finish`.
    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs after the last tuple, to emit final results. A run with checkpoints does not call it on a
    /// stop, since a later run goes on from there.
    fn finish(&mut self, out: &mut Output<Self>) -> Result<()> {
        Ok(())
    }

    /// Runs last if `prepare` succeeded, even when the run failed, but not after this task panicked.
    fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}
