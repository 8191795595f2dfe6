//! Steering a run from outside it, or from inside a component.

use std::sync::Arc;

use super::shared::Run;
use crate::error::{Error, RunError};

/// Pauses, resumes and stops a run. It is cheap to clone, and no method blocks.
///
/// Get one from [`Topology::control`](crate::Topology::control),
/// [`Handle::control`](crate::Handle::control) or [`Context::control`](crate::Context::control).
#[derive(Clone)]
pub struct Control(pub(crate) Arc<Run>);

impl Control {
    /// Deactivates the spouts. Tuples already emitted are still processed and acked.
    pub fn pause(&self) {
        self.0.paused.set(true);
        self.0.alert();
    }

    /// Activates the spouts again after a pause.
    pub fn resume(&self) {
        self.0.paused.set(false);
        self.0.alert();
    }

    /// Deactivates the spouts for good, and ends the run once what they emitted has drained. Past the
    /// [drain deadline](crate::Topology::drain_deadline) the run ends with an error instead.
    pub fn stop(&self) {
        self.0.stopping.set(true);
        self.0.alert();
    }

    /// Ends the run now, with no error and without draining. Pending messages are failed.
    pub fn cancel(&self) {
        self.0.abort();
    }

    /// Like [`cancel`](Self::cancel), but the run ends with this error. It is for a thread that has no
    /// call to return one from, such as one that renews a lease.
    pub fn fail(&self, cause: impl Into<Error>) {
        self.0.fail(RunError::new(cause));
    }

    /// Whether the run is on its way to an end, draining or not.
    pub fn is_stopping(&self) -> bool {
        self.0.stopping.get() || self.is_aborted()
    }

    /// Whether the run has given up on draining: after an error, a cancel or the drain deadline. A
    /// component that retries in a loop should return when it sees this.
    pub fn is_aborted(&self) -> bool {
        self.0.aborted.get()
    }
}

impl std::fmt::Debug for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Control")
            .field("stopping", &self.is_stopping())
            .finish_non_exhaustive()
    }
}
