//! Bolts that gather tuples into windows.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::declared::{DeclaredBolt, DeclaredKey, Stamped};
use super::input::Input;
use super::keyed::Key;
use super::output::Output;
use crate::error::Result;
use crate::run::context::Context;
use crate::time::windows::{Window, Windows};

/// A bolt that gathers each key's tuples into windows, and emits a result for each. Its attribute says
/// `window(field)` for event time, or `window` for the time of arrival and for count windows. Without a
/// `key(..)`, each task has one set of windows for all of its tuples.
///
/// A tuple is acked once it has been added, and windows are part of every checkpoint. One that comes
/// too late goes to the bolt's stream `late`, and is an error if no edge leaves that.
///
/// ```
/// use std::time::Duration;
/// use stormy::prelude::*;
///
/// #[bolt(input(page: str, time: i64), output(page: str, minute: i64, views: u64), key(page), window(time))]
/// struct Views;
///
/// impl WindowBolt for Views {
///     type State = u64;
///
///     fn windows(&self) -> Windows<u64> {
///         Windows::tumbling(Duration::from_secs(60)).lateness(Duration::from_secs(5))
///     }
///
///     fn add(&mut self, _: Input<Self>, views: &mut u64) -> Result<()> {
///         *views += 1;
///         Ok(())
///     }
///
///     fn fire(&mut self, key: Key<Self>, window: Window, views: u64, out: &mut Output<Self>) -> Result<()> {
///         out.emit((key.page, window.start, views));
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "bolt `{Self}` has a `window`, but does not implement `WindowBolt`"
)]
#[allow(unused_variables)]
pub trait WindowBolt: DeclaredKey + Stamped<<Self as DeclaredBolt>::In> {
    /// What is kept for each window: a running aggregate, or a `Vec` of
    /// [`OwnedRow`](crate::OwnedRow)s to see the whole window at once. It starts as the default.
    type State: Default + Serialize + DeserializeOwned;

    /// The kind of windows. It is asked before `prepare`, and must always give the same.
    fn windows(&self) -> Windows<Self::State>;

    /// Runs first, on the task's thread.
    fn prepare(&mut self, context: &Context) -> Result<()> {
        Ok(())
    }

    /// Adds a tuple to the state of a window that it is in.
    fn add(&mut self, input: Input<Self>, state: &mut Self::State) -> Result<()>;

    /// Runs once for each window that has a tuple, when it closes or the input ends. Windows of time
    /// fire in the order of their ends.
    fn fire(
        &mut self,
        key: Key<Self>,
        window: Window,
        state: Self::State,
        out: &mut Output<Self>,
    ) -> Result<()>;

    /// Runs last if `prepare` succeeded, even when the run failed, but not after this task panicked.
    fn cleanup(&mut self) -> Result<()> {
        Ok(())
    }
}
