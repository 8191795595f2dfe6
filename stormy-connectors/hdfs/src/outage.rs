//! Back-off and a limit for riding out failures of the file system.

use std::io;
use std::time::{Duration, Instant};

use stormy::{Context, Control, Result};

use crate::Directory;
use crate::store::is_transient;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A run of failures with no success between them.
#[derive(Clone)]
pub(crate) struct Outage {
    place: String,
    limit: Duration,
    since: Option<Instant>,
    run: Option<Control>,
}

impl Outage {
    pub fn new(directory: &Directory) -> Self {
        Self {
            place: directory.to_string(),
            limit: directory.outage_limit,
            since: None,
            run: None,
        }
    }

    /// One that is not ridden out once the run is aborted.
    pub fn in_run(directory: &Directory, context: &Context) -> Self {
        Self::under(directory, context.control())
    }

    pub fn under(directory: &Directory, run: Control) -> Self {
        Self {
            run: Some(run),
            ..Self::new(directory)
        }
    }

    pub fn is_aborted(&self) -> bool {
        self.run.as_ref().is_some_and(Control::is_aborted)
    }

    /// Gives the pause before the next attempt, or the error that ends the run.
    pub fn tolerate(&mut self, error: io::Error) -> Result<Duration> {
        if !is_transient(&error) {
            return Err(self.fatal(&error));
        }
        let Self {
            place,
            limit,
            since,
            ..
        } = self;
        if since.is_none() {
            tracing::warn!("{place}: {error}; trying again for up to {limit:?}");
        }
        let lasted = since.get_or_insert_with(Instant::now).elapsed();
        if lasted >= *limit {
            return Err(format!(
                "{place} has been failing for {limit:?}, the outage limit: {error}"
            )
            .into());
        }
        // Pausing for as long as it has lasted doubles the pause each time.
        Ok(lasted
            .clamp(FIRST_PAUSE, LONGEST_PAUSE)
            .min(*limit - lasted))
    }

    fn fatal(&self, error: &io::Error) -> stormy::Error {
        format!("{}: {error}", self.place).into()
    }

    pub fn end(&mut self) {
        if let Some(since) = self.since.take() {
            tracing::info!("{} works again after {:.1?}", self.place, since.elapsed());
        }
    }

    /// Repeats `attempt` until it succeeds, the limit passes or the run is aborted.
    pub fn ride_out<T>(&mut self, mut attempt: impl FnMut() -> io::Result<T>) -> Result<T> {
        loop {
            match attempt() {
                Ok(value) => {
                    self.end();
                    return Ok(value);
                }
                Err(error) if self.is_aborted() => return Err(self.fatal(&error)),
                Err(error) => std::thread::sleep(self.tolerate(error)?),
            }
        }
    }
}
