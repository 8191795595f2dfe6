//! Passing on the tuples that Redis knows.

use redis::Value;
use serde::Serialize;
use stormy::prelude::*;
use stormy::{Error, FieldVisitor, OwnedRow, SerializeSchema};

use super::queue::{Queue, Settle, queue_methods, reject_method};
use super::template::{Template, Texts};

/// Passes on each whole tuple whose **first field** is present in Redis, and sends the others
/// to the stream `missing`. An edge's `select` can put any field first.
#[bolt(
    input = S,
    output = S,
    stream(missing = S),
    stream(rejected(tuple: OwnedRow<S>, error: str)),
)]
pub struct Filter<S: SerializeSchema> {
    queue: Queue<OwnedRow<S>>,
    /// How many leading fields the command takes.
    width: usize,
}

impl<S: SerializeSchema> Filter<S> {
    pub(crate) fn new(template: Template, width: usize) -> Self {
        Self {
            queue: Queue::new(template),
            width,
        }
    }
}

impl<S: SerializeSchema> Bolt for Filter<S> {
    queue_methods!();

    fn execute(&mut self, input: Input<Self>, _: &mut Output<Self>) -> Result<()> {
        let mut leading = Leading {
            texts: self.queue.start(),
            left: self.width,
        };
        S::visit(&input, &mut leading)?;
        self.queue
            .push(Some((OwnedRow::copy_of(&*input), input.hold())));
        Ok(())
    }
}

impl<S: SerializeSchema> Settle<OwnedRow<S>> for Output<Filter<S>> {
    reject_method!(|tuple: OwnedRow<S>, error| (tuple.clone(), error));

    fn accept(&mut self, tuple: &OwnedRow<S>, held: &Held, reply: Value) -> Result<()> {
        let mut out = self.anchored([held]);
        match reply {
            Value::Nil | Value::Int(0) => out.missing.emit_row(tuple.row()),
            _ => out.emit_row(tuple.row()),
        }
        Ok(())
    }
}

struct Leading<'a> {
    texts: &'a mut Texts,
    left: usize,
}

impl FieldVisitor for Leading<'_> {
    type Error = Error;

    fn field(&mut self, _: &'static str, value: &impl Serialize) -> Result<()> {
        if self.left > 0 {
            self.left -= 1;
            self.texts.add(value)?;
        }
        Ok(())
    }
}
