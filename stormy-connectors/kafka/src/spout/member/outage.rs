//! Times an outage.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The duties that can each be out of order while the others work.
#[derive(Clone, Copy)]
pub(super) enum Duty {
    Join,
    Read,
    Commit,
}

#[derive(Default)]
pub(super) struct Outage([Mutex<Option<Trouble>>; 3]);

struct Trouble {
    since: Instant,
    cause: String,
}

impl Outage {
    pub fn begin(&self, duty: Duty, cause: impl ToString) {
        let mut trouble = self.0[duty as usize].lock();
        let since = trouble
            .as_ref()
            .map_or_else(Instant::now, |trouble| trouble.since);
        *trouble = Some(Trouble {
            since,
            cause: cause.to_string(),
        });
    }

    pub fn end(&self, duty: Duty) {
        *self.0[duty as usize].lock() = None;
    }

    pub fn note<T>(&self, duty: Duty, outcome: &Result<T, impl ToString>) {
        match outcome {
            Ok(_) => self.end(duty),
            Err(cause) => self.begin(duty, cause.to_string()),
        }
    }

    /// What is wrong, if anything has been for longer than `limit`.
    pub fn beyond(&self, limit: Duration) -> Option<String> {
        let (mut causes, mut overdue) = (Vec::new(), false);
        for duty in &self.0 {
            if let Some(trouble) = &*duty.lock() {
                overdue |= trouble.since.elapsed() > limit;
                causes.push(trouble.cause.clone());
            }
        }
        overdue.then(|| causes.join("; "))
    }
}
