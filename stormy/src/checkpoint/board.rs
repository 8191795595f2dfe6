//! Where tasks and the coordinator leave word for each other.

use crossbeam_queue::SegQueue;

use super::format::Part;

use crate::run::shared::Gauge;
use crate::transport::signal::Barrier;

pub(crate) struct Board {
    /// The barrier that spouts were last asked for: its round, and in the lowest bit whether it is whole.
    request: Gauge,
    pub parts: SegQueue<Submission>,
    /// For each task, the checkpoint that has the last part it submitted, or zero until one does.
    pub stored: Vec<Gauge>,
}

pub(crate) struct Submission {
    /// The task's position in the roster.
    pub task: usize,
    pub part: Part,
    /// The task has ended, so this stands for it in every later checkpoint.
    pub is_last: bool,
}

impl Board {
    pub fn new(tasks: usize) -> Self {
        Self {
            request: Gauge::default(),
            parts: SegQueue::new(),

            stored: (0..tasks).map(|_| Gauge::default()).collect(),
        }
    }

    pub fn request(&self, whole: bool) {
        self.request
            .set((self.requested().round + 1) << 1 | u64::from(whole));
    }

    pub fn requested(&self) -> Barrier {
        let request = self.request.get();
        Barrier {
            round: request >> 1,
            whole: request & 1 == 1,
        }
    }
}
