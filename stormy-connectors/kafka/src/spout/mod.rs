//! The spout. A [`member`] deals each task its part of the
//! partitions in [`batch`]es; a task's [`reader`] keeps a [`ledger`] of acks for each.

mod batch;
mod lag;
mod ledger;
mod member;
mod positions;
mod reader;
mod record;
pub mod scheme;
mod subscription;
mod timeline;

use std::sync::{Arc, OnceLock};

use stormy::checkpoint::{CheckpointId, Checkpointed, Restored, Role};
use stormy::prelude::*;
use stormy::{Row, Watermarks};

pub use self::lag::{Lag, PartitionLag};
use self::member::{Member, Partition};
use self::positions::{Legacy, Positions};
use self::reader::{Reader, RecordId, Turn};
pub use self::record::Record;
use self::scheme::Scheme;
pub use self::subscription::{Guarantee, Resume, Retry, Start, Subscription};
use crate::Headers;

/// Reads a [`Subscription`], and emits each record as its [`Scheme`] decodes it.
///
/// A record that cannot be decoded, or has used up its [retries](Retry), goes to the stream
/// `dead_letters` and is committed once that tuple is acked. If the stream is not wired, the run
/// ends with an error that names the record.
///
/// If it feeds state or files, the run takes [checkpoints](stormy::checkpoint) by default. Positions and
/// retries then come from the checkpoint, and the group's offsets follow it.
#[spout(
    output = S::Output,
    stream(dead_letters(
        topic: str,
        partition: i32,
        offset: i64,
        timestamp: Option<i64>,
        key: Option<[u8]>,
        value: Option<[u8]>,
        headers: Headers,
        error: str,
    )),
    id = RecordId,
    checkpoint,
)]
pub struct KafkaSpout<S: Scheme> {
    subscription: Subscription,
    scheme: S,
    time: Option<Time<S>>,
    legacy: Option<Legacy>,
    open: Option<Open>,
    /// Stands in for the reader's until the spout is open.
    no_watermarks: Watermarks,
    /// The offsets of the last snapshot.
    uncommitted: Vec<(Partition, i64)>,
}

/// Where event time comes from.
enum Time<S: Scheme> {
    Record,
    Tuple(for<'a> fn(&Row<'a, S::Output>) -> i64),
}

struct Open {
    member: Arc<Member>,
    reader: Reader,
    /// Keeps the member on offer to the tasks that open later.
    _shared: Option<Arc<Started>>,
}

type Started = OnceLock<Result<Arc<Member>, String>>;

impl<S: Scheme> KafkaSpout<S> {
    fn new(subscription: Subscription, scheme: S) -> Self {
        Self {
            subscription,
            scheme,
            time: None,
            legacy: None,
            open: None,
            no_watermarks: Watermarks::default(),
            uncommitted: Vec::new(),
        }
    }

    /// Sends a watermark that follows the records' timestamps in the slowest partition.
    pub fn record_time(mut self) -> Self {
        self.time = Some(Time::Record);
        self
    }

    /// Like [`record_time`](Self::record_time), with `time` giving each tuple's time in milliseconds.
    pub fn event_time(mut self, time: for<'a> fn(&Row<'a, S::Output>) -> i64) -> Self {
        self.time = Some(Time::Tuple(time));
        self
    }

    fn is_tracked(&self) -> bool {
        self.subscription.guarantee == Guarantee::AtLeastOnce
    }

    #[inline]
    fn emit(&mut self, id: RecordId, out: &mut Output<Self>) -> Result<()> {
        let tracked = self.is_tracked();
        let reader = reader(&mut self.open);
        let (record, intact) = reader.record(id);
        if !intact {
            return Err("its headers are malformed, or the name of one is not UTF-8".into());
        }
        let offset = record.offset;
        let (time, is_pending) = {
            let row = self.scheme.decode(record)?;
            let time = match &self.time {
                None => None,
                Some(Time::Record) => record.timestamp,
                Some(Time::Tuple(time)) => row.as_ref().map(time),
            };
            let is_pending = tracked && row.is_some();
            match row {
                Some(row) if tracked => out.emit_tracked(id, row),
                Some(row) => out.emit_row(row),
                None => {}
            }
            (time, is_pending)
        };
        if let Some(time) = time {
            reader.note_time(id, offset, time);
        }
        if !is_pending {
            reader.settle(id);
        }
        Ok(())
    }

    #[cold]
    fn bury(&mut self, id: RecordId, verdict: String, out: &mut Output<Self>) -> Result<()> {
        let tracked = self.is_tracked();
        let reader = reader(&mut self.open);
        if !out.dead_letters.is_wired() {
            let place = reader.place(id);
            return Err(format!(
                "{place}: {verdict}. To go on past such records, wire the spout's `dead_letters`"
            )
            .into());
        }
        let Record {
            topic,
            partition,
            offset,
            timestamp,
            key,
            value,
            headers,
        } = reader.record(id).0;
        let letter = (
            topic,
            partition,
            offset,
            timestamp,
            key,
            value,
            headers.clone(),
            verdict.as_str(),
        );
        if tracked {
            out.tracked(id).dead_letters.emit(letter);
            reader.give_up(id, verdict);
        } else {
            out.dead_letters.emit(letter);
            reader.settle(id);
        }
        Ok(())
    }
}

#[inline]
fn reader(open: &mut Option<Open>) -> &mut Reader {
    &mut open.as_mut().expect("the spout is open").reader
}

impl<S: Scheme> Spout for KafkaSpout<S> {
    fn open(&mut self, context: &Context) -> Result<()> {
        let start = |legacy| Member::start(&self.subscription, legacy, context).map(Arc::new);
        let (member, task, shared) = if let Some(legacy) = self.legacy.take() {
            (start(Some(legacy))?, 0, None)
        } else {
            // Sharing the outcome keeps each task from waiting in turn for brokers that are down.
            let shared = context.shared(|| Ok(OnceLock::new()))?;
            let member = shared.get_or_init(|| start(None).map_err(|error| error.to_string()));
            (member.clone()?, context.task_index(), Some(shared))
        };
        member.enrol(task, context.waker());
        self.open = Some(Open {
            reader: Reader::new(member.board.clone(), task, &self.subscription),
            member,
            _shared: shared,
        });
        Ok(())
    }

    fn watermarks(&mut self) -> Option<&mut Watermarks> {
        self.time.as_ref().map(|_| match &mut self.open {
            Some(open) => open.reader.watermarks(),
            None => &mut self.no_watermarks,
        })
    }

    #[inline]
    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        match reader(&mut self.open).next()? {
            Turn::Decode(id) => {
                if let Err(error) = self.emit(id, out) {
                    self.bury(id, format!("it cannot be decoded: {error}"), out)?;
                }
            }
            Turn::Bury(id, verdict) => self.bury(id, verdict, out)?,
            Turn::Idle => return Ok(Next::Idle),
            Turn::Done => return Ok(Next::Done),
        }
        Ok(Next::More)
    }

    #[inline]
    fn ack(&mut self, id: RecordId) -> Result<()> {
        reader(&mut self.open).settle(id);
        Ok(())
    }

    fn fail(&mut self, id: RecordId, cause: &Failure) -> Result<()> {
        reader(&mut self.open).fail(id, cause)
    }

    fn close(&mut self) -> Result<()> {
        self.open
            .take()
            .map_or(Ok(()), |open| open.member.release())
    }
}

impl<S: Scheme> Checkpointed for KafkaSpout<S> {
    type Snapshot = Positions;

    fn role(&self) -> Role {
        Role::ExternalSource(self.subscription.source())
    }

    fn restore(&mut self, restored: Restored<Positions>) -> Result<()> {
        self.legacy = Some(Legacy {
            checkpoint: restored.checkpoint(),
            place: restored.place().to_owned(),
            has_publisher: restored.has_publisher(),
            positions: restored.all()?,
        });
        Ok(())
    }

    fn snapshot(&mut self) -> Result<Positions> {
        let Open { member, reader, .. } = self.open.as_mut().expect("the spout is open");
        // A copy that has been replaced must store nothing more, even while it is paused.
        member.board.health()?;
        let current = reader.positions();
        let offsets = current.iter().map(|(it, at)| (it.clone(), at.oldest()));
        self.uncommitted = offsets.collect();
        Ok(member.positions(current))
    }

    fn commit(&mut self, checkpoint: CheckpointId) -> Result<()> {
        let Open { member, .. } = self.open.as_ref().expect("the spout is open");
        member.commit(checkpoint, &self.uncommitted);
        Ok(())
    }
}
