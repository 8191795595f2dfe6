//! The spout. Its tasks share one [`member`] of the group, which deals each a part of the
//! partitions in [`batch`]es; a task's [`reader`] keeps a [`ledger`] of acks for each.

mod batch;
mod lag;
mod ledger;
mod member;
mod reader;
mod record;
pub mod scheme;
mod subscription;

use std::sync::{Arc, OnceLock};

use stormy::prelude::*;

pub use self::lag::{Lag, PartitionLag};
use self::member::Member;
pub use self::reader::RecordId;
use self::reader::{Reader, Turn};
pub use self::record::Record;
use self::scheme::Scheme;
pub use self::subscription::{Guarantee, Resume, Retry, Start, Subscription};
use crate::Headers;

/// Reads a [`Subscription`], and emits each record as its [`Scheme`] decodes it.
///
/// A record that cannot be decoded, or has used up its [retries](Retry), goes to the stream
/// `dead_letters` and is committed once that tuple is acked. If the stream is not wired, the run
/// ends with an error that names the record.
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
)]
pub struct KafkaSpout<S: Scheme> {
    subscription: Subscription,
    scheme: S,
    open: Option<Open>,
}

struct Open {
    member: Arc<Member>,
    reader: Reader,
    /// Keeps the member on offer to the tasks that open later.
    _shared: Arc<OnceLock<Result<Arc<Member>, String>>>,
}

impl<S: Scheme> KafkaSpout<S> {
    fn new(subscription: Subscription, scheme: S) -> Self {
        Self {
            subscription,
            scheme,
            open: None,
        }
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
            return Err("the name of one of its headers is not UTF-8".into());
        }
        match self.scheme.decode(record)? {
            Some(row) if tracked => {
                out.emit_tracked(id, row);
                return Ok(());
            }
            Some(row) => out.emit_row(row),
            None => {}
        }
        reader.settle(id);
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
        let start = || Member::start(&self.subscription, context).map(Arc::new);
        // Sharing the outcome keeps each task from waiting in turn for brokers that are down.
        let shared = context.shared(|| Ok(OnceLock::new()))?;
        let member = shared
            .get_or_init(|| start().map_err(|error| error.to_string()))
            .clone()?;
        member.enrol(context.task_index(), context.waker());
        let reader = Reader::new(
            member.board.clone(),
            context.task_index(),
            &self.subscription,
        );
        self.open = Some(Open {
            member,
            reader,
            _shared: shared,
        });
        Ok(())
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
