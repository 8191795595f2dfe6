//! What a spout reads, from where, and with which guarantee.

use std::collections::BTreeSet;
use std::fmt;
use std::time::{Duration, SystemTime};

use stormy::Result;

use super::Lag;
use crate::Kafka;

/// A subscription: the cluster, consumer group and topics of a [`KafkaSpout`](crate::KafkaSpout),
/// and how they are read. Made by [`Kafka::subscribe`] or [`Kafka::subscribe_matching`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Subscription {
    pub(super) kafka: Kafka,
    pub(super) group: String,
    pub(super) topics: Topics,
    pub(super) start: Start,
    pub(super) resume: Resume,
    pub(super) guarantee: Guarantee,
    pub(super) retry: Retry,
    pub(super) max_uncommitted: u64,
    pub(super) commit_interval: Duration,
    pub(super) close_timeout: Duration,
    pub(super) skip_lost_records: bool,
    pub(super) until_end: bool,
    pub(super) lag: Option<Lag>,
}

#[derive(Clone, Debug)]
pub(super) enum Topics {
    Named(Vec<String>),
    Matching(String),
}

/// Checkpoints keep this text, to notice a change of topics.
impl fmt::Display for Topics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(names) => f.write_str(&names.join(",")),
            Self::Matching(pattern) => write!(f, "/{pattern}/"),
        }
    }
}

/// Where reading starts when the group has no commits, or they are [ignored](Resume::Never).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    /// At the oldest record that is still kept.
    #[default]
    Earliest,
    /// After the newest record.
    Latest,
    /// At the first record whose timestamp is not before this time.
    At(SystemTime),
}

/// What a run makes of the offsets that its group has committed. A checkpoint's positions come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resume {
    /// It goes on from them.
    #[default]
    Committed,
    /// It ignores them and begins at its [`Start`], which repeats or skips records.
    Never,
}

/// When a record's offset is committed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Guarantee {
    /// Once its tuple is acked. A crash repeats records and loses none.
    #[default]
    AtLeastOnce,
    /// Before it is emitted, untracked. A crash loses records and repeats none. A run with checkpoints
    /// refuses it.
    AtMostOnce,
    /// After it is emitted, untracked. A crash may both lose and repeat records.
    Untracked,
}

/// How often and how soon a failed record is emitted again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    /// The attempts after the first. 10 by default.
    pub limit: u32,
    /// The wait before the first retry, doubled for each further one. 100 ms by default.
    pub delay: Duration,
    /// The longest wait. 10 s by default.
    pub max_delay: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            limit: 10,
            delay: Duration::from_millis(100),
            max_delay: Duration::from_secs(10),
        }
    }
}

impl Retry {
    /// The wait after this many failures, or `None` when the retries are used up.
    pub(super) fn wait(&self, failures: u32) -> Option<Duration> {
        let doubled = self.delay.saturating_mul(2u32.saturating_pow(failures - 1));
        (failures <= self.limit).then(|| doubled.min(self.max_delay))
    }
}

impl Kafka {
    /// Reads `topics` as the consumer group `group`.
    pub fn subscribe(
        &self,
        group: &str,
        topics: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Subscription {
        let topics = topics.into_iter().map(|topic| topic.as_ref().to_owned());
        Subscription::new(
            self,
            group,
            Topics::Named(Vec::from_iter(BTreeSet::from_iter(topics))),
        )
    }

    /// Reads, as the consumer group `group`, every topic whose whole name matches the regular
    /// expression `pattern`, including those created later.
    pub fn subscribe_matching(&self, group: &str, pattern: &str) -> Subscription {
        Subscription::new(self, group, Topics::Matching(pattern.to_owned()))
    }
}

impl Subscription {
    fn new(kafka: &Kafka, group: &str, topics: Topics) -> Self {
        Self {
            kafka: kafka.clone(),
            group: group.to_owned(),
            topics,
            start: Start::default(),
            resume: Resume::default(),
            guarantee: Guarantee::default(),
            retry: Retry::default(),
            max_uncommitted: u64::MAX,
            commit_interval: Duration::from_secs(1),
            close_timeout: Duration::from_secs(5),
            skip_lost_records: false,
            until_end: false,
            lag: None,
        }
    }

    /// Where a group with no commits starts. [`Start::Earliest`] by default.
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// What to make of the group's commits. [`Resume::Committed`] by default.
    pub fn resume(self, resume: Resume) -> Self {
        Self { resume, ..self }
    }

    /// When offsets are committed. [`Guarantee::AtLeastOnce`] by default.
    pub fn guarantee(self, guarantee: Guarantee) -> Self {
        Self { guarantee, ..self }
    }

    /// How failed records are retried.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Emits at most this many records of a partition from its oldest unacked one on.
    /// With 1, a partition stays in order even across retries. Unlimited by default.
    pub fn max_uncommitted(self, records: u64) -> Self {
        Self {
            max_uncommitted: records,
            ..self
        }
    }

    /// How often offsets are committed in a run without checkpoints. Every second by default.
    pub fn commit_interval(self, commit_interval: Duration) -> Self {
        Self {
            commit_interval,
            ..self
        }
    }

    /// How long the last commit may take before the run ends with an error. 5 s by default.
    pub fn close_timeout(self, close_timeout: Duration) -> Self {
        Self {
            close_timeout,
            ..self
        }
    }

    /// When unread records have been deleted, logs a warning and goes on from the oldest
    /// that is left. By default the run ends with an error.
    pub fn skip_lost_records(self) -> Self {
        Self {
            skip_lost_records: true,
            ..self
        }
    }

    /// Reads only what the partitions hold when they are assigned, and is then done.
    pub fn until_end(self) -> Self {
        Self {
            until_end: true,
            ..self
        }
    }

    /// Reports to `lag` every second.
    pub fn lag(self, lag: &Lag) -> Self {
        Self {
            lag: Some(lag.clone()),
            ..self
        }
    }

    /// Tells this source from others.
    pub(super) fn source(&self) -> String {
        format!("{} {} {}", self.topics, self.group, self.kafka.address())
    }

    pub(super) fn validate(&self) -> Result<()> {
        if self.group.is_empty() {
            return Err("a Kafka subscription needs the name of a consumer group".into());
        }
        if self.max_uncommitted == 0 || self.commit_interval.is_zero() {
            return Err("max_uncommitted and commit_interval must be more than zero".into());
        }
        match &self.topics {
            Topics::Named(names) if names.is_empty() => {
                Err("a Kafka subscription needs a topic".into())
            }
            Topics::Named(names) => names
                .iter()
                .try_for_each(|name| crate::topic::validate(name)),
            Topics::Matching(pattern) if pattern.contains('\0') => {
                Err("a topic pattern cannot hold a NUL".into())
            }
            Topics::Matching(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_cap_and_never_wrap() {
        let retry = Retry {
            limit: u32::MAX,
            ..Retry::default()
        };
        let millis = |failures| retry.wait(failures).unwrap().as_millis();
        assert_eq!([1, 2, 3, 7].map(millis), [100, 200, 400, 6400]);
        assert_eq!([8, 33, 44, 65, u32::MAX].map(millis), [10_000; 5]);
        assert_eq!(Retry::default().wait(11), None);
    }
}
