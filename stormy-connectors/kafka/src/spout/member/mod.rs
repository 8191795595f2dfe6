//! The one consumer group member that all of a spout's tasks in a process share.
//!
//! It has threads of its own, so it stays in the group while the tasks are blocked, and the
//! number of tasks is nothing that the group has to agree on.

mod assignment;
mod board;
mod claim;
mod client;
mod fetcher;
mod identity;
mod inlet;
mod outage;
mod session;
mod start;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::task::Waker;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use stormy::{Context, Result};

pub(super) use self::board::Board;
pub(super) use self::claim::Claim;
use self::session::Session;
use super::Subscription;

pub(super) struct Member {
    pub board: Arc<Board>,
    subscription: Subscription,
    state: Mutex<State>,
}

struct State {
    tasks_left: usize,
    /// Yields the outcome of the last commit, and disconnects once the consumer is gone.
    session: Option<Receiver<Result<()>>>,
}

impl Member {
    pub fn start(subscription: &Subscription, context: &Context) -> Result<Self> {
        let tasks = context.task_count();
        let board = Arc::new(Board::new(tasks));
        let session = Session::new(subscription.clone(), board.clone(), context)?;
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
            state,
        })
    }

    pub fn enrol(&self, task: usize, waker: Waker) {
        self.board.enrol(task, waker);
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
