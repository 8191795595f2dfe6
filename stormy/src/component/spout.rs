//! Sources of tuples.

use super::declared::DeclaredSpout;
use super::output::Output;
use crate::error::{Failure, Result};
use crate::run::context::Context;
use crate::time::watermarks::Watermarks;

/// What a spout says about its input after a call to `next_tuple`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Call again at once.
    More,
    /// There is nothing now. The next call comes within 10 ms, or as soon as the task's
    /// [waker](Context::waker) is woken.
    Idle,
    /// There is nothing more, unless a message fails.
    Done,
}

/// A source of tuples. Its struct carries a [`#[spout]`](macro@crate::spout) attribute.
///
/// A task's methods all run on one thread of its own, so they may sleep or block. They come in this
/// order: `open`; `activate`; any number of `next_tuple`, `ack` and `fail`; `deactivate`; the
/// remaining `ack`s and `fail`s; `close`.
///
/// ```
/// use stormy::prelude::*;
///
/// #[spout(output(job: u64), id = u64)]
/// struct Jobs {
///     queue: Vec<u64>,
/// }
///
/// impl Spout for Jobs {
///     fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
///         let Some(job) = self.queue.pop() else { return Ok(Next::Done) };
///         out.emit_tracked(job, job);
///         Ok(Next::More)
///     }
///
///     fn fail(&mut self, job: u64, _: &Failure) -> Result<()> {
///         self.queue.push(job);
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(message = "spout `{Self}` does not implement `Spout`")]
#[allow(unused_variables)]
pub trait Spout: DeclaredSpout {
    /// Runs first, on the task's thread.
    fn open(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Runs before the first `next_tuple`, and again when a paused run resumes.
    fn activate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Emits any number of tuples. Acks and checkpoints wait while it runs, so a spout should
    /// return [`Next::Idle`] rather than block for long.
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next>;

    /// Every tuple that descends from the message has been processed.
    #[inline]
    fn ack(&mut self, id: Self::Id) -> Result<()> {
        Ok(())
    }

    /// The message failed, and `next_tuple` will be called again unless the run is ending. By default
    /// this ends the run with an error, so that no message is lost quietly.
    fn fail(&mut self, id: Self::Id, cause: &Failure) -> Result<()> {
        Err(cause.clone().into())
    }

    /// For a spout that reads several partitions, each with its own event time. It is asked before `open`
    /// too, and must not change between `Some` and `None`. With one partition, `event_time(field)` in
    /// the attribute is enough.
    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        None
    }

    /// Runs when the run pauses or ends, after the last `next_tuple`.
    fn deactivate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs last if `open` succeeded, even when the run failed, but not after this task panicked.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}
