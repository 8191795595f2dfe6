//! A transactional sink's records, from `execute` through a checkpoint to their transaction.
//!
//! librdkafka cannot resume a transaction after a crash, so none begins until its records are stored.

use std::collections::HashMap;
use std::mem;
use std::time::{Duration, Instant, SystemTime};

use rdkafka::error::RDKafkaErrorCode as Code;
use stormy::checkpoint::{CheckpointId, Restored};
use stormy::{Context, EventTime, Result};

use super::batch::{Batch, Entry};
use super::courier::Courier;
use super::producer::Producer;
use crate::{Kafka, topic};

/// With this many bytes waiting, a task asks for a checkpoint, and that holds the spouts.
const FULL: usize = 8 << 20;
/// Brokers drop a group's offsets after 7 days by default, and seldom sooner than this.
const MARKER_LIFE: Duration = Duration::from_secs(24 * 3600);
/// How long a topic that was missing is taken to be missing still.
const ABSENCE: Duration = Duration::from_secs(30);
/// librdkafka's default for `message.max.bytes`, and what it allows for a record's framing.
const LARGEST_RECORD: usize = 1_000_000;
const FRAMING: usize = 36;
const HEADER_FRAMING: usize = 10;

pub(super) struct Outbox {
    name: String,
    restored: Option<(CheckpointId, String, Vec<Batch>)>,
    open: Option<Open>,
}

struct Open {
    courier: Courier,
    context: Context,
    largest: usize,
    /// For each topic that was looked up, when it was found missing.
    topics: HashMap<String, Option<Instant>>,
    filling: Batch,
    /// In the last snapshot.
    stored: Batch,
    checkpoint: u64,
}

impl Outbox {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            restored: None,
            open: None,
        }
    }

    /// Task `i` of `n` answers for the former tasks `i`, `i + n` and so on.
    pub fn restore(&mut self, restored: &Restored<Batch>) -> Result<()> {
        let own = restored.share_of(restored.all()?);
        self.restored = Some((
            restored.checkpoint(),
            restored.place().to_owned(),
            own.collect(),
        ));
        Ok(())
    }

    /// Writes what a crash has left unwritten. No checkpoint is taken until every task has.
    pub fn open(&mut self, kafka: &Kafka, assume_written: bool, context: &Context) -> Result<()> {
        let Some((checkpoint, place, batches)) = self.restored.take() else {
            return Err("a transactional sink writes when a checkpoint is stored, and this run takes none; give it a `state_dir`".into());
        };
        if topic::validate(&self.name).is_err() {
            return Err(
                "a transactional sink's name must be 1 to 249 letters, digits, '.', '_' or '-'"
                    .into(),
            );
        }
        let (name, series) = (&self.name, checkpoint.series);
        // With the series in it, a copy with other checkpoints cannot fence this one.
        let writer = format!(
            "{name}-{series:016x}-{}-{}",
            context.component(),
            context.task_index()
        );
        for batch in batches.iter().filter(|batch| batch.size() > 0) {
            let mut courier = Courier::new(kafka, &batch.writer, context.control())?;
            let marker = courier.peek(batch)?;
            let age = SystemTime::now().millis() - batch.begun;
            match standing(marker, batch.after, checkpoint.number, age) {
                Standing::Written => {}
                Standing::Unknown if assume_written => {}
                Standing::Unwritten => courier.recover(batch, checkpoint.number)?,
                Standing::Unknown => return Err(format!(
                    "the checkpoint in {place} has records that are over a day old, and {kafka} no longer says whether they were written; after a clean stop they were, so set `assume_written` on the sink"
                ).into()),
                Standing::Overtaken(number) => return Err(format!(
                    "{kafka} has the records of checkpoint {number}, which is missing from {place}; going on from checkpoint {} would write them twice, so put the missing one back, or stop the copy that has it",
                    checkpoint.number
                ).into()),
            }
        }
        let largest = kafka.setting("message.max.bytes");
        self.open = Some(Open {
            courier: Courier::new(kafka, &writer, context.control())?,
            context: context.clone(),
            largest: largest.map_or(Ok(LARGEST_RECORD), str::parse)?,
            topics: HashMap::new(),
            filling: Batch::default(),
            stored: Batch::default(),
            checkpoint: checkpoint.number,
        });
        Ok(())
    }

    /// Why Kafka would refuse the record, as far as can be told before it is in a checkpoint.
    pub fn objection(&mut self, entry: &Entry<'_>, producer: &Producer) -> Option<Code> {
        let open = self.opened();
        let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
        let headers = entry.headers.iter().flat_map(|headers| headers.iter());
        let headers = headers.map(|(name, value)| HEADER_FRAMING + name.len() + length(value));
        if FRAMING + length(entry.key) + length(entry.value) + headers.sum::<usize>() > open.largest
        {
            return Some(Code::MessageSizeTooLarge);
        }
        let missing = match open.topics.get(entry.topic) {
            Some(None) => None,
            Some(&Some(since)) if since.elapsed() < ABSENCE => Some(since),
            _ => {
                let missing = producer.lacks(entry.topic).then(Instant::now);
                open.topics
                    .retain(|_, it| it.is_none_or(|it| it.elapsed() < ABSENCE));
                open.topics.insert(entry.topic.to_owned(), missing);
                missing
            }
        };
        missing.map(|_| Code::UnknownTopicOrPartition)
    }

    #[inline]
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        let open = self.opened();
        let before = open.filling.size();
        open.filling.push(entry)?;
        if before == 0 {
            open.filling.begun = SystemTime::now().millis();
        }
        if before < FULL && open.filling.size() >= FULL {
            open.context.request_checkpoint();
        }
        Ok(())
    }

    pub fn snapshot(&mut self) -> Result<Batch> {
        let open = self.opened();
        open.stored = mem::take(&mut open.filling);
        // An empty batch stays the same, so that an idle run stores nothing.
        if open.stored.size() > 0 {
            open.stored.seal()?;
            open.stored.writer = open.courier.writer().to_owned();
            open.stored.after = open.checkpoint;
        }
        Ok(open.stored.clone())
    }

    pub fn commit(&mut self, checkpoint: CheckpointId) -> Result<()> {
        let open = self.opened();
        open.checkpoint = checkpoint.number;
        let batch = mem::take(&mut open.stored);
        if batch.size() > 0 {
            open.courier.deliver(&batch, checkpoint.number)?;
        }
        Ok(())
    }

    pub fn close(&mut self) {
        self.open = None;
    }

    fn opened(&mut self) -> &mut Open {
        self.open.as_mut().expect("the sink is prepared")
    }
}

#[derive(Debug, PartialEq)]
enum Standing {
    Written,
    Unwritten,
    /// The marker may have expired.
    Unknown,
    /// This later checkpoint has been written too.
    Overtaken(u64),
}

/// What a marker says of a batch of this `age` in milliseconds, in the checkpoint `restored`.
fn standing(marker: Option<u64>, after: u64, restored: u64, age: i64) -> Standing {
    match marker {
        Some(number) if number > restored => Standing::Overtaken(number),
        Some(number) if number > after => Standing::Written,
        None if age > MARKER_LIFE.as_millis() as i64 => Standing::Unknown,
        _ => Standing::Unwritten,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_young_batch_without_a_marker_counts_as_unwritten() {
        const WEEK: i64 = 7 * 24 * 3_600_000;
        assert_eq!(standing(None, 4, 7, 1000), Standing::Unwritten);
        assert_eq!(standing(None, 4, 7, WEEK), Standing::Unknown);
        assert_eq!(standing(Some(4), 4, 7, WEEK), Standing::Unwritten);
        assert_eq!(standing(Some(5), 4, 7, WEEK), Standing::Written);
        assert_eq!(standing(Some(7), 4, 7, 0), Standing::Written);
        assert_eq!(standing(Some(8), 4, 7, 0), Standing::Overtaken(8));
    }
}
