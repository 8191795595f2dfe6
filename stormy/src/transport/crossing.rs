//! The ends of a lane that crosses between processes, compiled for its schema.

use std::any::Any;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::run::metronome::Slice;
use crate::run::shared::TaskState;
use crate::time::watermarks::Progress;
use crate::tracking::lineage::{Anchor, Lineage};
use crate::transport::inbox::{Inbox, LooseLane, Reader, Reads};
use crate::transport::lane::{LaneSpec, Mark, Sender, Tuples, lane};
use crate::transport::signal::Signal;
use crate::tuple::field::Field;
use crate::tuple::hash::Keying;
use crate::tuple::schema::Schema;
use crate::tuple::wire::{Codecs, read_array};

/// What an edge keeps of its types, in case it has to cross.
#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub register: [fn(&mut Codecs); 2],
    export: fn(&Codecs, LooseLane) -> Box<dyn Export>,
    import: fn(&Codecs, [&Arc<TaskState>; 2], LaneSpec) -> Imported,
    /// Gives the name of a type that cannot cross.
    pub check: fn(&Codecs) -> Result<(), &'static str>,
}

/// The end that tuples from elsewhere go into, and the `Receiver` for the task.
type Imported = (Box<dyn Import>, Box<dyn Any + Send>);

impl Recipe {
    pub fn of<From: Schema, To: Schema, K: Keying>() -> Self {
        Self {
            register: [From::register, To::register],
            export: |codecs, lane| {
                Box::new(Exporter {
                    inbox: Inbox::new(vec![lane.into_typed::<_, 0>()]),
                    packer: Packer {
                        format: Format::<To::Fields>::new::<K>(codecs),
                        allowed: Amount::default(),
                        runs: Vec::new(),
                    },
                    time: Progress::START,
                    has_ended: false,
                })
            },
            import: |codecs, [from, to], spec| {
                let (sender, receiver) = lane::<To::Fields>(from, to, spec);
                let format = Format::new::<K>(codecs);
                (Box::new(Importer { sender, format }), Box::new(receiver))
            },
            check: |codecs| To::Fields::coder(codecs).map(drop),
        }
    }

    pub(crate) fn export(self, codecs: &Codecs, lane: LooseLane) -> Box<dyn Export> {
        (self.export)(codecs, lane)
    }

    pub(crate) fn import(
        self,
        codecs: &Codecs,
        tasks: [&Arc<TaskState>; 2],
        spec: LaneSpec,
    ) -> Imported {
        (self.import)(codecs, tasks, spec)
    }
}

/// A quantity of tuples, for the credit of a lane.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Amount {
    pub tuples: u64,
    pub bytes: u64,
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        (self.tuples, self.bytes) = (self.tuples + more.tuples, self.bytes + more.bytes);
    }
}

struct Format<F: Field> {
    coder: F::Coder,
    has_key: bool,
}

impl<F: Field> Format<F> {
    fn new<K: Keying>(codecs: &Codecs) -> Self {
        Self {
            coder: F::coder(codecs).expect("checked"),
            has_key: !K::KEY.is_empty(),
        }
    }
}

/// Tuples with one origin, as they cross.
pub(crate) struct Packed {
    pub origin: Option<Arc<Lineage>>,
    pub count: u32,
    pub bytes: Vec<u8>,
}

/// Reads a lane in place of a task that is elsewhere.
pub(crate) trait Export: Send {
    fn has_input(&mut self) -> bool;

    /// Takes about as much as is `allowed`, and gives that and then the signals that follow it.
    fn read(&mut self, allowed: Amount, slice: Slice<'_>) -> Result<(Vec<Packed>, Vec<Signal>)>;
}

struct Exporter<F: Field> {
    inbox: Inbox<Packer<F>>,
    packer: Packer<F>,
    time: Progress,
    has_ended: bool,
}

struct Packer<F: Field> {
    format: Format<F>,
    allowed: Amount,
    runs: Vec<Packed>,
}

impl<F: Field> Reader for Packer<F> {
    fn turn_to(&mut self, _: usize) {}

    fn is_full(&self) -> bool {
        self.allowed.tuples == 0 || self.allowed.bytes == 0
    }
}

impl<F: Field> Reads<0> for Packer<F> {
    type Fields = F;

    fn read(
        &mut self,
        mut tuples: Tuples<'_, F>,
        origin: Option<&Arc<Lineage>>,
        _: Slice<'_>,
    ) -> Result<()> {
        let (mut bytes, mut count) = (Vec::with_capacity(1024), 0);
        while u64::from(count) < self.allowed.tuples
            && (bytes.len() as u64) < self.allowed.bytes
            && let Some(tuple) = tuples.next()
        {
            if self.format.has_key {
                bytes.extend_from_slice(&tuple.hash().to_le_bytes());
            }
            if origin.is_some() {
                bytes.extend_from_slice(&(tuple.message() as u16).to_le_bytes());
            }
            F::encode(&tuple.unpack(), &self.format.coder, &mut bytes)?;
            count += 1;
        }
        self.allowed.tuples -= u64::from(count);
        self.allowed.bytes = self.allowed.bytes.saturating_sub(bytes.len() as u64);
        self.runs.push(Packed {
            origin: origin.cloned(),
            count,
            bytes,
        });
        Ok(())
    }
}

impl<F: Field> Export for Exporter<F> {
    fn has_input(&mut self) -> bool {
        self.inbox.has_input()
    }

    fn read(&mut self, allowed: Amount, slice: Slice<'_>) -> Result<(Vec<Packed>, Vec<Signal>)> {
        self.packer.allowed = allowed;
        self.inbox.read(&mut self.packer, slice)?;
        self.inbox.ack();
        let time = self
            .inbox
            .time()
            .filter(|&time| std::mem::replace(&mut self.time, time) != time);
        let barrier = self.inbox.aligned();
        self.inbox.pass_barrier();
        let closing = self
            .inbox
            .closing()
            .filter(|_| !std::mem::replace(&mut self.has_ended, true));
        let signals = [
            time.map(Signal::Time),
            barrier.map(Signal::Barrier),
            closing.map(Signal::End),
        ];
        Ok((
            std::mem::take(&mut self.packer.runs),
            signals.into_iter().flatten().collect(),
        ))
    }
}

/// Tuples from elsewhere that have yet to go into their lane.
pub(crate) struct Unpacking {
    pub anchor: Anchor,
    /// How many messages they may descend from.
    pub messages: u32,
    pub left: u32,
    pub bytes: Bytes,
}

/// Writes a lane in place of a task that is elsewhere. Each call says whether there was room for all of it.
pub(crate) trait Import: Send {
    fn push(&mut self, tuples: &mut Unpacking) -> Result<bool>;
    fn signal(&mut self, signal: Signal) -> bool;
}

struct Importer<F: Field> {
    sender: Sender<F>,
    format: Format<F>,
}

impl<F: Field> Import for Importer<F> {
    fn push(&mut self, tuples: &mut Unpacking) -> Result<bool> {
        let Unpacking {
            anchor,
            messages,
            left,
            bytes,
        } = tuples;
        let mut rest = &bytes[..];
        while *left > 0 {
            let (mut input, mut hash) = (rest, 0);
            if self.format.has_key {
                hash = u32::from_le_bytes(read_array(&mut input)?);
            }
            if anchor.lineage.is_some() {
                anchor.message = u16::from_le_bytes(read_array(&mut input)?).into();
                if anchor.message >= *messages {
                    return Err(
                        "a tuple descends from a message that its batch does not have".into(),
                    );
                }
            }
            let slots = F::pack(F::decode(&mut input, &self.format.coder)?);
            // What a value holds on the heap is about what it took on the wire.
            let text = F::outside_len(&slots);
            let size = if std::mem::needs_drop::<F::Slot<'_>>() {
                rest.len() - input.len()
            } else {
                text
            };
            if !self.sender.is_ready(size, anchor)
                && !self.sender.make_ready(size, anchor, u64::MAX)
            {
                break;
            }
            self.sender.push(slots, size - text, hash, anchor);
            (rest, *left) = (input, *left - 1);
        }
        bytes.advance(bytes.len() - rest.len());
        if *left == 0 && !bytes.is_empty() {
            return Err("tuples are followed by bytes that belong to none".into());
        }
        Ok(*left == 0 && self.sender.try_let_go())
    }

    fn signal(&mut self, signal: Signal) -> bool {
        self.sender.try_mark(Mark::Signal(signal))
    }
}
