//! A topology that runs in the background.

use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::thread::{self, JoinHandle};

use tokio::sync::oneshot;

use crate::component::declared::Launch;
use crate::error::RunError;
use crate::executor::supervisor::{Crew, supervise};

use crate::run::control::Control;
use crate::run::report::Report;
use crate::run::shared::Run;

/// A running topology. Wait for its end with [`join`](Self::join), or with `.await`. Dropping it
/// stops the topology, which then drains in the background.
#[derive(Debug)]
#[must_use = "dropping the handle stops the topology"]
pub struct Handle {
    control: Control,
    supervisor: Option<JoinHandle<()>>,
    outcome: oneshot::Receiver<Result<Report, RunError>>,
}

impl Handle {
    pub(super) fn spawn(run: Arc<Run>, mut crew: Crew<'static>) -> Result<Self, RunError> {
        // Here no task borrows anything, so a failed run need not wait for one that is stuck.
        let free = |(context, launch)| match launch {
            Launch::Free(body) | Launch::Borrowing(body) => (context, Launch::Free(body)),
        };
        crew.tasks = crew.tasks.into_iter().map(free).collect();
        let control = Control(Arc::clone(&run));
        let (sender, outcome) = oneshot::channel();
        let body = move || _ = sender.send(supervise(&run, crew));
        let supervisor = thread::Builder::new()
            .name("stormy".into())
            .spawn(body)
            .map_err(RunError::new)?;
        Ok(Self {
            control,
            supervisor: Some(supervisor),
            outcome,
        })
    }

    /// See [`Control::pause`].
    pub fn pause(&self) {
        self.control.pause();
    }

    /// See [`Control::resume`].
    pub fn resume(&self) {
        self.control.resume();
    }

    /// See [`Control::stop`].
    pub fn stop(&self) {
        self.control.stop();
    }

    /// Steers the run from elsewhere.
    pub fn control(&self) -> Control {
        self.control.clone()
    }

    /// Whether the run has ended.
    pub fn is_finished(&self) -> bool {
        self.supervisor.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Blocks until the run ends.
    pub fn join(mut self) -> Result<Report, RunError> {
        if let Some(Err(panic)) = self.supervisor.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
        self.outcome.try_recv().map_err(RunError::new)?
    }
}

impl Future for Handle {
    type Output = Result<Report, RunError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut std::task::Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.outcome)
            .poll(context)
            .map(|outcome| outcome.map_err(RunError::new)?)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.stop();
    }
}
