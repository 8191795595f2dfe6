//! What an async step awaits.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::numbers::{self, Pair};

/// How many tuples a task has in progress, which is stormy's default.
pub const CONCURRENCY: usize = 64;

pub enum Service {
    /// Answers without waiting, like a cache.
    Ready,
    /// Asks a task of its own, as the client of a shared connection does.
    Client(mpsc::UnboundedSender<(Pair, oneshot::Sender<Pair>)>),
    /// Answers after a millisecond, like a server.
    Sleep,
}

impl Service {
    /// The service of the job `name`. It must be started inside a tokio runtime.
    pub fn start(name: &str) -> Option<Self> {
        match name {
            "async_ready" => Some(Self::Ready),
            "async_client" => Some(Self::client()),
            "async_sleep" => Some(Self::Sleep),
            _ => None,
        }
    }

    fn client() -> Self {
        let (client, mut requests) = mpsc::unbounded_channel::<(Pair, oneshot::Sender<_>)>();
        tokio::spawn(async move {
            while let Some(((key, value), reply)) = requests.recv().await {
                reply
                    .send(numbers::step(key, value))
                    .expect("it is awaited");
            }
        });
        Self::Client(client)
    }

    pub async fn look_up(&self, key: u64, value: u64) -> Pair {
        match self {
            Self::Ready => {}
            Self::Sleep => tokio::time::sleep(Duration::from_millis(1)).await,
            Self::Client(client) => {
                let (reply, answer) = oneshot::channel();
                client.send(((key, value), reply)).expect("it is running");
                return answer.await.expect("it answers");
            }
        }
        numbers::step(key, value)
    }
}
