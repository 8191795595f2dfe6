//! The consumer behind a spout's tasks. It has threads of its own, so it stays in the group while the
//! tasks are blocked.
//!
//! Without checkpoints, the tasks in a process share one member of the group, and their number is
//! nothing that the group has to agree on. With them, each task has a consumer and a [`tenure`].

mod assignment;
mod board;
mod catalog;
mod claim;
mod client;
mod fetcher;
mod identity;
mod inlet;
mod lease;
mod note;
mod outage;
mod seat;
mod session;
mod start;
mod tenure;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::task::Waker;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use stormy::checkpoint::CheckpointId;
use stormy::{Context, Result};

pub(super) use self::board::Board;
pub(super) use self::claim::{Claim, Partition};
use self::session::Session;
use self::tenure::Tenure;
use super::Subscription;
use super::positions::{Legacy, Position, Positions};

pub(super) struct Member {
    pub board: Arc<Board>,
    subscription: Subscription,
    tenure: Option<Arc<Tenure>>,
    state: Mutex<State>,
}

struct State {
    tasks_left: usize,
    /// Yields the outcome of the last commit, and disconnects once the consumer is gone.
    session: Option<Receiver<Result<()>>>,
}

impl Member {
    /// With a `legacy` it serves the calling task alone, as its task 0.
    pub fn start(
        subscription: &Subscription,
        legacy: Option<Legacy>,
        context: &Context,
    ) -> Result<Self> {
        subscription.validate()?;
        let tenure = legacy.map(|legacy| Tenure::new(subscription, legacy, context).map(Arc::new));
        let tenure = tenure.transpose()?;
        let tasks = tenure.as_ref().map_or(context.task_count(), |_| 1);
        let board = Arc::new(Board::new(tasks));
        let session = Session::new(subscription.clone(), board.clone(), tenure.clone(), context)?;
        let (sender, receiver) = mpsc::channel();
        // Never joined: closing a consumer has no deadline while its brokers are down.
        thread::Builder::new()
            .name("kafka-member".into())
            .spawn(move || {
                session.run(&sender);
                drop(session);
            })?;
        let state = Mutex::new(State {
            tasks_left: tasks,
            session: Some(receiver),
        });
        Ok(Self {
            board,
            subscription: subscription.clone(),
            tenure,
            state,
        })
    }

    pub fn enrol(&self, task: usize, waker: Waker) {
        self.board.enrol(task, waker);
    }

    /// A task's snapshot, given where it is in the partitions that it reads.
    pub fn positions(&self, current: Vec<(Partition, Position)>) -> Positions {
        self.tenure().positions(current)
    }

    /// Commits the offsets of a stored checkpoint, in the background.
    pub fn commit(&self, checkpoint: CheckpointId, offsets: &[(Partition, i64)]) {
        self.tenure().lease.advance(checkpoint, offsets);
    }

    fn tenure(&self) -> &Tenure {
        self.tenure.as_ref().expect("the run takes checkpoints")
    }

    /// The last task to call this commits and leaves the group.
    pub fn release(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.tasks_left -= 1;
        let session = if state.tasks_left == 0 {
            state.session.take()
        } else {
            None
        };
        session.map_or(Ok(()), |session| self.close(&session))
    }

    fn close(&self, session: &Receiver<Result<()>>) -> Result<()> {
        let Subscription {
            kafka,
            group,
            close_timeout,
            ..
        } = &self.subscription;
        let started = Instant::now();
        self.board.close();
        let outcome = (session.recv_timeout(*close_timeout))
            .unwrap_or_else(|_| Err(format!("no answer within {close_timeout:?}").into()));
        let _ = session.recv_timeout(close_timeout.saturating_sub(started.elapsed()));
        if let Some(tenure) = &self.tenure {
            tenure.lease.vacate_seats();
            if let Err(cause) = outcome {
                // The next run goes by the checkpoint, so nothing repeats.
                tracing::warn!(
                    "the last offsets of group {group} were not committed to {kafka}: {cause}"
                );
            }
            return Ok(());
        }
        outcome.map_err(|cause| {
            format!("the last offsets of group {group} were not committed to {kafka}, so the next run repeats some records: {cause}")
                .into()
        })
    }
}

impl Drop for Member {
    /// A run that failed still commits what was acked.
    fn drop(&mut self) {
        if let Some(session) = self.state.get_mut().session.take()
            && let Err(error) = self.close(&session)
        {
            tracing::warn!("{error}");
        }
    }
}
