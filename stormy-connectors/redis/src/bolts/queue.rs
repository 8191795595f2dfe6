//! What every bolt does: gather commands in `execute`, and send them in `end_batch`.
//!
//! Nothing is sent from `execute`, whose error would be blamed on one tuple while the
//! others were acked.

use redis::Value;
use stormy::checkpoint::{Restored, Role};
use stormy::{Context, Field, Held, Result};

use super::journal::{Journal, Unapplied};
use super::merger::Merger;
use super::template::{Repeats, Template, Texts};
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
    merger: Merger,
    pipelines: Pipelines,
    /// One for each tuple, or none at all.
    kept: Vec<(T, Held)>,
    /// It takes the place of the pipelines, if a restart from a checkpoint must not repeat writes.
    journal: Option<Journal>,
}

struct Pipelines {
    /// Those past `filling` are empty, and kept for their memory.
    batches: Vec<Batch>,
    filling: usize,
    /// How many commands fit the reply budget, going by the latest replies.
    length: usize,
}

impl Pipelines {
    fn with_room(&mut self) -> &mut Batch {
        let batch = &self.batches[self.filling];
        if batch.is_full() || batch.len() >= self.length {
            self.filling += 1;
            if self.filling == self.batches.len() {
                self.batches.push(Batch::default());
            }
        }
        &mut self.batches[self.filling]
    }
}

/// What a bolt does with the outcome of a tuple that it kept.
pub(super) trait Settle<T> {
    /// Emits what the reply says, or returns why it cannot be used.
    fn accept(&mut self, _kept: &T, _held: &Held, _reply: Value) -> Result<()> {
        Ok(())
    }

    /// Whether the `rejected` stream is wired.
    fn takes_rejects(&self) -> bool;

    fn reject(&mut self, kept: &T, held: &Held, error: &str);
}

impl<T> Queue<T> {
    pub fn new(template: Template) -> Self {
        Self {
            template,
            client: None,
            texts: Texts::default(),
            merger: Merger::default(),
            pipelines: Pipelines {
                batches: vec![Batch::default()],
                filling: 0,
                length: FIRST_LENGTH,
            },
            kept: Vec::new(),
            journal: None,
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
        if self.journal.is_some() {
            // The last run's commit is finished in `send`, which must not wait for a tuple.
            context.waker().wake();
        }
        Ok(self.template.check(client)?)
    }

    /// Starts a tuple, whose key and then values are added to the result.
    pub fn start(&mut self) -> &mut Texts {
        self.template.start(&mut self.texts);
        &mut self.texts
    }

    /// Queues the template's commands for the tuple that was started.
    pub fn push(&mut self, kept: Option<(T, Held)>) {
        match (kept, self.template.repeats, &mut self.journal) {
            // A tuple that may be rejected needs a reply of its own.
            (None, repeats @ (Repeats::Replace | Repeats::Sum), _) if self.merger.wants_next() => {
                self.merger.add(&mut self.texts, repeats);
            }
            (None, _, Some(journal)) => journal.add(&self.template, &self.texts),
            (Some(kept), _, Some(journal)) => {
                journal.propose(std::mem::take(&mut self.texts));
                self.kept.push(kept);
            }
            (kept, _, None) => {
                self.template.push(&self.texts, self.pipelines.with_room());
                self.kept.extend(kept);
            }
        }
    }

    /// Queues the one command that `write` makes, in place of the template's.
    pub fn push_with(&mut self, kept: (T, Held), write: impl FnOnce(&Texts, &Client, &mut Batch)) {
        let client = self.client.as_ref().expect("the bolt was prepared");
        write(&self.texts, client, self.pipelines.with_room());
        self.kept.push(kept);
    }

    pub fn role(&self) -> Role {
        if self.template.repeats.adds() {
            Role::Publisher
        } else {
            Role::Stateless
        }
    }

    pub fn restore(&mut self, restored: &Restored<'_, Vec<Unapplied>>) -> Result<()> {
        if self.template.repeats.adds() {
            self.journal = Some(Journal::restore(restored)?);
        }
        Ok(())
    }

    pub fn snapshot(&mut self) -> Result<Vec<Unapplied>> {
        let Some(journal) = &mut self.journal else {
            return Ok(Vec::new());
        };
        self.merger
            .drain(|texts| journal.add(&self.template, texts));
        journal.snapshot()
    }

    pub fn commit(&mut self) -> Result<()> {
        let client = self.client.as_mut().expect("the bolt was prepared");
        let journal = self.journal.as_mut();
        journal.map_or(Ok(()), |it| it.commit(client, &self.template))
    }

    /// Sends everything. After an error the guards stay here, so that it is the error reported.
    pub fn send(&mut self, bolt: &mut impl Settle<T>) -> Result<()> {
        let client = self.client.as_mut().expect("the bolt was prepared");
        if let Some(journal) = &mut self.journal {
            journal.catch_up(client, &self.template)?;
            let objections = journal.screen(client, &self.template)?;
            for ((kept, held), objection) in self.kept.drain(..).zip(objections) {
                if let Some(error) = objection {
                    bolt.reject(&kept, &held, &error);
                }
                held.ack();
            }
            return Ok(());
        }
        let (stride, pipelines) = (self.template.stride(), &mut self.pipelines);
        (self.merger).drain(|texts| self.template.push(texts, pipelines.with_room()));
        let mut kept = self.kept.iter();
        for batch in &mut pipelines.batches[..=pipelines.filling] {
            let mut replies = client.run(batch, self.template.delivery)?;
            if !replies.is_empty() {
                let each = replies.iter().map(weight).sum::<usize>() / replies.len();
                pipelines.length = (REPLY_BUDGET / each).clamp(1, 2 * pipelines.length);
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
                let Some((kept, held)) = kept.filter(|_| bolt.takes_rejects()) else {
                    return Err(self.template.unwired(batch.command(tuple * stride), &error));
                };
                bolt.reject(kept, held, &error);
            }
            batch.clear();
        }
        pipelines.filling = 0;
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
        fn takes_rejects(&self) -> bool {
            self.rejected.is_wired()
        }

        fn reject(&mut self, $kept: &$type, held: &Held, $error: &str) {
            self.anchored([held]).rejected.emit($values);
        }
    };
}

pub(super) use {queue_methods, reject_method};
