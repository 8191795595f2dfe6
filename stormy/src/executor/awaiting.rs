//! Waiting for a future on a task's own thread.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::run::context::Context;
use crate::run::shared::{Flag, TaskState};

/// How long a future that may be cancelled gets to finish once the run is ending.
const GRACE: Duration = Duration::from_millis(250);

pub(crate) struct Awaiter {
    context: Context,
    tokio: Option<tokio::runtime::Handle>,
    signal: Arc<Signal>,
    waker: Waker,
}

/// Has a flag of its own, since an emit inside the future may use up a ring of the bell.
struct Signal {
    woken: Flag,
    task: Arc<TaskState>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.woken.set(true);
        self.task.room.ring();
    }
}

impl Awaiter {
    pub fn new(context: &Context) -> Self {
        let signal = Arc::new(Signal {
            woken: Flag::default(),
            task: Arc::clone(&context.state),
        });
        Self {
            context: context.clone(),
            tokio: None,
            waker: Arc::clone(&signal).into(),
            signal,
        }
    }

    /// Entering it makes tokio's timers, sockets and `spawn` available.
    pub fn tokio(&mut self) -> Result<tokio::runtime::Handle> {
        let tokio = self
            .tokio
            .take()
            .map_or_else(|| self.context.run.tokio(), Ok)?;
        Ok(self.tokio.insert(tokio).clone())
    }

    pub fn complete(&mut self, future: impl Future<Output = Result<()>>) -> Result<()> {
        self.unless(|_| false, future).map(drop)
    }

    /// Gives up on the future a short while after `is_over` holds.
    pub fn unless<T>(
        &mut self,
        is_over: fn(&Context) -> bool,
        future: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let tokio = self.tokio()?;
        let _entered = tokio.enter();
        let mut future = pin!(future);
        let mut deadline = None;
        loop {
            if let Poll::Ready(outcome) = future
                .as_mut()
                .poll(&mut std::task::Context::from_waker(&self.waker))
            {
                return outcome.map(Some);
            }
            loop {
                if is_over(&self.context)
                    && *deadline.get_or_insert_with(|| Instant::now() + GRACE) <= Instant::now()
                {
                    return Ok(None);
                }
                if self.signal.woken.take() {
                    break;
                }
                self.context.state.room.wait(false, deadline, || false);
            }
        }
    }
}
