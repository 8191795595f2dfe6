//! What can be tuned about a run.

use std::time::Duration;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub max_pending: Option<usize>,
    pub message_timeout: Option<Duration>,
    pub drain_deadline: Duration,
    pub hold_limit: Duration,
    pub task_counts: Vec<(String, usize)>,
    pub max_tasks: usize,
    pub stall_limit: Duration,
    /// The components whose tuples are logged.
    pub logged: Vec<String>,
    pub checkpoint_interval: Duration,
    pub idle_timeout: Duration,
    /// For the hash of keys. It is random unless a test sets it.
    pub seed: Option<u64>,
    /// The share of each bolt's tuples that a simulation fails.
    pub failure_rates: Vec<(String, f64)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_pending: None,
            message_timeout: None,
            drain_deadline: Duration::from_secs(30),
            hold_limit: Duration::from_secs(5),
            task_counts: Vec::new(),
            max_tasks: usize::MAX,
            stall_limit: Duration::from_secs(60),
            logged: Vec::new(),
            checkpoint_interval: Duration::from_secs(1),
            idle_timeout: Duration::from_secs(10),
            seed: None,
            failure_rates: Vec::new(),
        }
    }
}
