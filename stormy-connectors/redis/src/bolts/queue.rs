//! What every bolt does: gather commands in `execute`, and send them in `end_batch`.
//!
//! Nothing is sent from `execute`, whose error would be blamed on one tuple while the
//! others were acked.

use redis::Value;
use stormy::{Context, Field, Held, Result};

use super::template::{Template, Texts};
use crate::client::{Batch, Client};
use crate::error::describe;

/// About how much memory the replies to one pipeline may take.
const REPLY_BUDGET: usize = 4 << 20;
/// The length of a pipeline before anything is known of its replies.
const FIRST_LENGTH: usize = 32;

/// Copies of two fields.
pub(super) type Pair<A, B> = (<A as Field>::Owned, <B as Field>::Owned);

/// `T` is what a bolt keeps of a tuple, to emit when the reply has come.
pub(super) struct Queue<T> {
    template: Template,
    client: Option<Client>,
    texts: Texts,
    /// Those past `filling` are empty, and kept for their memory.
    batches: Vec<Batch>,
    filling: usize,
    /// How many commands fit the reply budget, going by the latest replies.
    length: usize,
    /// One for each tuple, or none at all.
    kept: Vec<(T, Held)>,
}

/// What a bolt does with the outcome of a tuple that it kept.
pub(super) trait Settle<T> {
    /// Emits what the reply says, or returns why it cannot be used.
    fn accept(&mut self, _kept: &T, _held: &Held, _reply: Value) -> Result<()> {
        Ok(())
    }

    /// Emits on the `rejected` stream, and says whether that is wired.
    fn reject(&mut self, kept: &T, held: &Held, error: &str) -> bool;
}

impl<T> Queue<T> {
    pub fn new(template: Template) -> Self {
        Self {
            template,
            client: None,
            texts: Texts::default(),
            batches: vec![Batch::default()],
            filling: 0,
            length: FIRST_LENGTH,
            kept: Vec::new(),
        }
    }

    pub fn into_template(self) -> Template {
        self.template
    }

    pub fn prepare(&mut self, context: &Context) -> Result<()> {
        let client = self
            .client
            .insert(Client::connect(&self.template.place.redis)?);
        client.give_up_with(context.control());
        Ok(self.template.check(client)?)
    }

    /// Starts a tuple, whose key and then values are added to the result.
    pub fn start(&mut self) -> &mut Texts {
        self.template.start(&mut self.texts);
        &mut self.texts
    }

    /// Queues the template's commands for the tuple that was started.
    pub fn push(&mut self, kept: Option<(T, Held)>) {
        self.make_room();
        self.template
            .push(&self.texts, &mut self.batches[self.filling]);
        self.kept.extend(kept);
    }

    /// Queues the one command that `write` makes, in place of the template's.
    pub fn push_with(&mut self, kept: (T, Held), write: impl FnOnce(&Texts, &Client, &mut Batch)) {
        self.make_room();
        let client = self.client.as_ref().expect("the bolt was prepared");
        write(&self.texts, client, &mut self.batches[self.filling]);
        self.kept.push(kept);
    }

    fn make_room(&mut self) {
        let batch = &self.batches[self.filling];
        if batch.is_full() || batch.len() >= self.length {
            self.filling += 1;
            if self.filling == self.batches.len() {
                self.batches.push(Batch::default());
            }
        }
    }

    /// Sends everything. After an error the guards stay here, so that it is the error reported.
    pub fn send(&mut self, bolt: &mut impl Settle<T>) -> Result<()> {
        let client = self.client.as_mut().expect("the bolt was prepared");
        let stride = self.template.stride();
        let mut kept = self.kept.iter();
        for batch in &mut self.batches[..=self.filling] {
            let mut replies = client.run(batch, self.template.delivery)?;
            if !replies.is_empty() {
                let each = replies.iter().map(weight).sum::<usize>() / replies.len();
                self.length = (REPLY_BUDGET / each).clamp(1, 2 * self.length);
            }
            for (tuple, replies) in replies.chunks_mut(stride).enumerate() {
                let kept = kept.next();
                let error = match (replies.iter().find_map(refusal), kept) {
                    (Some(refusal), _) => refusal,
                    (None, None) => continue,
                    (None, Some((kept, held))) => {
                        match bolt.accept(kept, held, std::mem::take(&mut replies[0])) {
                            Ok(()) => continue,
                            Err(error) => format!("its value cannot be read: {error}"),
                        }
                    }
                };
                if !kept.is_some_and(|(kept, held)| bolt.reject(kept, held, &error)) {
                    let command = batch.command(tuple * stride);
                    return Err(format!(
                        "`{command}` failed on Redis at {}: {error}; to go on past such tuples, \
                         wire the bolt's `rejected` stream",
                        self.template.place.redis
                    )
                    .into());
                }
            }
            batch.clear();
        }
        self.filling = 0;
        self.kept.drain(..).for_each(|(_, held)| held.ack());
        Ok(())
    }
}

fn weight(reply: &Value) -> usize {
    size_of::<Value>()
        + match reply {
            Value::BulkString(bytes) => bytes.len(),
            Value::Array(values) => values.iter().map(weight).sum(),
            _ => 0,
        }
}

fn refusal(reply: &Value) -> Option<String> {
    match reply {
        Value::ServerError(refusal) => Some(describe(refusal)),
        _ => None,
    }
}

/// The methods of `Bolt` that are the same for every bolt with a `queue`.
macro_rules! queue_methods {
    () => {
        fn prepare(&mut self, context: &Context) -> Result<()> {
            self.queue.prepare(context)
        }

        fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
            self.queue.send(out)
        }
    };
}

/// `Settle::reject`, with the values for the `rejected` stream.
macro_rules! reject_method {
    (|$kept:tt: $type:ty, $error:ident| $values:expr) => {
        fn reject(&mut self, $kept: &$type, held: &Held, $error: &str) -> bool {
            self.anchored([held]).rejected.emit($values);
            self.rejected.is_wired()
        }
    };
}

pub(super) use {queue_methods, reject_method};
