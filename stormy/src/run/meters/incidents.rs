//! Each task's latest errors and failures.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::run::context::Context;

const KEPT: usize = 8;
const LONGEST_MESSAGE: usize = 1000;

/// An error that went to an `errors` stream, or a tuple that failed or timed out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Incident {
    /// When it happened.
    pub time: SystemTime,
    /// The component that it happened to.
    pub component: &'static str,
    /// Which of its tasks.
    pub task: usize,
    /// The error, shortened if it is long.
    pub message: String,
    /// The tuple, if it is known, shortened if it is long.
    pub tuple: Option<String>,
}

#[derive(Default)]
pub(crate) struct Incidents {
    latest: Mutex<VecDeque<Incident>>,
    /// How many the current step has noted. A flood of errors then costs one load for each.
    noted: AtomicUsize,
}

impl Incidents {
    pub fn renew_allowance(&self) {
        self.noted.store(0, Relaxed);
    }

    pub fn lock(&self) -> MutexGuard<'_, VecDeque<Incident>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Context {
    pub(crate) fn note_incident(&self, cause: &dyn Display, tuple: impl Fn() -> Option<String>) {
        let incidents = &self.state.meters.incidents;
        let noted = incidents.noted.load(Relaxed);
        if noted >= KEPT {
            return;
        }
        incidents.noted.store(noted + 1, Relaxed);
        let incident = Incident {
            time: self.now(),
            component: self.component(),
            task: self.task_index(),
            message: format!("{:.LONGEST_MESSAGE$}", cause.to_string()),
            tuple: tuple(),
        };
        let mut latest = incidents.lock();
        latest.truncate(KEPT - 1);
        latest.push_front(incident);
    }
}
