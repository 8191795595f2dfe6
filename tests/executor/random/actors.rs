//! Spouts and bolts that follow a plan, and note what happens to them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use stormy::prelude::*;
use stormy::{Control, FailureKind, Topology};

use super::model::{ATTEMPTS, Deed, Execution, Grouping, Node, Plan, Tuple, Upset, custom_tasks};

#[derive(Default)]
pub struct Attempt {
    pub executions: HashMap<Execution, usize>,
    /// How many of its tuples bolts have finished with.
    pub finished: usize,
    pub outcomes: Vec<Outcome>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Acked { finished: usize },
    Failed,
    Aborted,
}

#[derive(Default)]
pub struct History {
    pub attempts: HashMap<usize, Attempt>,
    pub executed: usize,
    /// The task that each key of a `fields` edge went to.
    owners: HashMap<(Node, String), usize>,
}

pub struct Stage {
    pub plan: Plan,
    history: Mutex<History>,
}

impl Stage {
    pub fn new(plan: Plan) -> Arc<Self> {
        let history = Mutex::default();
        Arc::new(Self { plan, history })
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }

    fn note(&self, attempt: usize, change: impl FnOnce(&mut Attempt)) {
        change(self.history().attempts.entry(attempt).or_default());
    }
}

#[derive(Schema, Clone)]
struct Keyed {
    hop: Hop,
    key: String,
}

#[derive(Clone, Copy)]
struct Hop {
    tuple: Tuple,
    grouping: Grouping,
    sender: (Node, usize),
    /// Counts the sender's emits. It is zero where their order is left open.
    number: u64,
}

/// A sending task, and the edge that it sent on.
type Lane = ((Node, usize), Grouping);

/// What every task has.
struct Actor {
    stage: Arc<Stage>,
    node: Node,
    task: usize,
    control: Option<Control>,
    sent: Cell<u64>,
    latest: RefCell<HashMap<Lane, u64>>,
    hoard: RefCell<Vec<(Tuple, Held)>>,
}

/// The three kinds of component have the same streams.
trait Emit {
    fn send(&mut self, hop: Hop);
}

macro_rules! component {
    ($role:ident($($arguments:tt)*) $name:ident($($fields:tt)*)) => {
        #[$role($($arguments)*, stream(
            shuffled = Keyed, keyed = Keyed, everyone = Keyed, first = Keyed,
            direct aimed = Keyed, halved = Keyed, chosen = Keyed,
        ))]
        struct $name($($fields)*);

        impl Emit for Output<$name> {
            fn send(&mut self, hop: Hop) {
                let row = (hop, hop.tuple.key());
                match hop.grouping {
                    Grouping::Shuffle => self.shuffled.emit(row),
                    Grouping::Fields => self.keyed.emit(row),
                    Grouping::All => self.everyone.emit(row),
                    Grouping::Global => self.first.emit(row),
                    Grouping::PartialKey => self.halved.emit(row),
                    Grouping::Custom => self.chosen.emit(row),
                    Grouping::Direct => {
                        let task = hop.tuple.path as usize % self.aimed.tasks();
                        self.aimed.emit_direct(task, row);
                    }
                }
            }
        }
    };
}

component!(spout(id = usize) Source(Actor, Vec<usize>));
component!(bolt(input(hop: Hop, key: str)) Plain(Actor));
component!(bolt(async, input(hop: Hop, key: str)) Awaiting(Actor));

impl Actor {
    fn new(stage: &Arc<Stage>, node: Node) -> Self {
        Self {
            stage: Arc::clone(stage),
            node,
            task: 0,
            control: None,
            sent: Cell::new(0),
            latest: RefCell::default(),
            hoard: RefCell::default(),
        }
    }

    fn place(&mut self, context: &Context) -> Result<()> {
        (self.task, self.control) = (context.task_index(), Some(context.control()));
        Ok(())
    }

    fn emit_children(&self, tuple: Tuple, out: &mut impl Emit) {
        let plan = &self.stage.plan;
        for (grouping, tuple, _) in plan.children(self.node, tuple) {
            self.sent.update(|sent| sent + 1);
            let is_reordered = self.node == Node::C && plan.ordered;
            out.send(Hop {
                tuple,
                grouping,
                sender: (self.node, self.task),
                number: if is_reordered { 0 } else { self.sent.get() },
            });
        }
    }

    /// Checks the tuple's order and owner, notes it, and upsets the run if it is time to.
    fn receive(&self, hop: Hop, key: &str) -> Result<()> {
        assert_eq!(key, hop.tuple.key());
        let mut history = self.stage.history();
        let mut task = None;
        if self.node != Node::Rejects {
            let before = self
                .latest
                .borrow_mut()
                .insert((hop.sender, hop.grouping), hop.number);
            assert!(hop.number == 0 || before < Some(hop.number), "out of order");
            match hop.grouping {
                Grouping::Shuffle | Grouping::PartialKey => {}
                Grouping::Fields => {
                    let owner = history.owners.entry((self.node, key.to_owned()));
                    assert_eq!(
                        *owner.or_insert(self.task),
                        self.task,
                        "a key has two tasks"
                    );
                }
                _ => task = Some(self.task),
            }
        }
        let attempt = history
            .attempts
            .get_mut(&hop.tuple.attempt)
            .expect("emitted");
        *attempt
            .executions
            .entry((self.node, task, hop.tuple.path))
            .or_default() += 1;
        history.executed += 1;
        let is_time = history.executed == self.stage.plan.upset_at;
        drop(history);
        if is_time { self.upset() } else { Ok(()) }
    }

    fn upset(&self) -> Result<()> {
        let control = self.control.as_ref().expect("prepared");
        match self.stage.plan.upset {
            Upset::Nothing => {}
            Upset::Pause => {
                control.pause();
                crate::support::sleep(2);
                control.resume();
            }
            Upset::Stop => control.stop(),
            Upset::Cancel => control.cancel(),
            // An error from these would only be diverted.
            Upset::Crash if matches!(self.node, Node::A | Node::C) => panic!("crashed as planned"),
            Upset::Crash => return Err("crashed as planned".into()),
        }
        Ok(())
    }

    fn act<B: stormy::DeclaredBolt>(
        &self,
        tuple: Tuple,
        input: Input<B>,
        out: &mut Output<B>,
    ) -> Result<()>
    where
        Output<B>: Emit,
    {
        let deed = self.stage.plan.deed(self.node, tuple);
        if !matches!(deed, Deed::Ack | Deed::Fail | Deed::Divert) {
            self.hoard.borrow_mut().push((tuple, input.hold()));
            return Ok(());
        }
        self.emit_children(tuple, out);
        self.stage.note(tuple.attempt, |it| it.finished += 1);
        match deed {
            Deed::Fail => input.fail(),
            Deed::Divert => return Err("diverted".into()),
            _ => {}
        }
        Ok(())
    }

    /// Emits the children of each held tuple, anchored to it, and settles it.
    fn release<B: stormy::DeclaredBolt>(&self, out: &mut Output<B>) -> Result<()>
    where
        Output<B>: Emit,
    {
        for (tuple, held) in self.hoard.take() {
            self.emit_children(tuple, &mut *out.anchored([&held]));
            self.stage.note(tuple.attempt, |it| it.finished += 1);
            match self.stage.plan.deed(self.node, tuple) {
                Deed::HoldAndAck => held.ack(),
                Deed::HoldAndFail => held.fail(),
                _ => drop(held),
            }
        }
        Ok(())
    }
}

impl Spout for Source {
    fn open(&mut self, context: &Context) -> Result<()> {
        let messages =
            (0..self.0.stage.plan.messages).filter(|&it| Plan::spout_of(it) == self.0.node);
        let share = messages
            .skip(context.task_index())
            .step_by(context.task_count());
        self.1 = share.map(|message| message * ATTEMPTS).collect();
        self.0.place(context)
    }

    fn next_tuple(&mut self, out: &mut Output<Self>) -> Result<Next> {
        let Some(attempt) = self.1.pop() else {
            return Ok(Next::Done);
        };
        self.0.stage.note(attempt, |_| {});
        self.0
            .emit_children(Tuple::root(attempt), &mut *out.tracked(attempt));
        Ok(Next::More)
    }

    fn ack(&mut self, attempt: usize) -> Result<()> {
        self.0.stage.note(attempt, |it| {
            it.outcomes.push(Outcome::Acked {
                finished: it.finished,
            })
        });
        Ok(())
    }

    fn fail(&mut self, attempt: usize, cause: &Failure) -> Result<()> {
        let outcome = match cause.kind() {
            FailureKind::Aborted => Outcome::Aborted,
            _ => Outcome::Failed,
        };
        self.0.stage.note(attempt, |it| it.outcomes.push(outcome));
        // Only the end of a run fails a last attempt, and the next number is another message's.
        self.1
            .extend(Some(attempt + 1).filter(|next| next % ATTEMPTS > 0));
        Ok(())
    }
}

impl Bolt for Plain {
    fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.place(context)
    }

    fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
        self.0.receive(input.hop, input.key)?;
        self.0.act(input.hop.tuple, input, out)
    }

    fn end_batch(&mut self, out: &mut Output<Self>) -> Result<()> {
        let is_full = self.0.hoard.borrow().len() >= self.0.stage.plan.hoard;
        if is_full { self.0.release(out) } else { Ok(()) }
    }

    fn flush(&mut self, out: &mut Output<Self>) -> Result<()> {
        self.0.release(out)
    }
}

impl AsyncBolt for Awaiting {
    async fn prepare(&mut self, context: &Context) -> Result<()> {
        self.0.place(context)
    }

    fn concurrency(&self) -> usize {
        self.0.stage.plan.concurrency
    }

    fn ordered(&self) -> bool {
        self.0.stage.plan.ordered
    }

    async fn execute(&self, input: Input<'_, Self>, out: &mut Output<Self>) -> Result<()> {
        self.0.receive(input.hop, input.key)?;
        for _ in 0..input.hop.tuple.path % 4 {
            tokio::task::yield_now().await;
        }
        self.0.act(input.hop.tuple, input, out)
    }

    async fn flush(&self, out: &mut Output<Self>) -> Result<()> {
        self.0.release(out)
    }
}

pub fn topology(stage: &Arc<Stage>) -> Topology<'_, 'static> {
    let width = |node| stage.plan.width(node);
    topology! {
        spout left[width(Node::Left)] = move Source(Actor::new(stage, Node::Left), Vec::new());
        spout right[width(Node::Right)] = move Source(Actor::new(stage, Node::Right), Vec::new());
        bolt a[width(Node::A)] = move Plain(Actor::new(stage, Node::A));
        bolt b[width(Node::B)] = move Plain(Actor::new(stage, Node::B));
        bolt c[width(Node::C)] = move Awaiting(Actor::new(stage, Node::C));
        bolt d[width(Node::D)] = move Plain(Actor::new(stage, Node::D));
        bolt rejects[width(Node::Rejects)] = move Plain(Actor::new(stage, Node::Rejects));

        left.shuffled -> shuffle -> a;
        left.keyed -> fields(key) -> b;
        left.everyone -> all -> c;
        left.first -> global -> d;
        left.aimed -> direct -> a;
        right.shuffled -> local_or_shuffle -> b;
        right.keyed -> fields(key) -> [a, c];
        right.halved -> partial_key(key) -> a;
        right.chosen -> custom(|it, tasks| custom_tasks(it.hop.tuple.path, tasks)) -> b;
        a.shuffled -> shuffle -> [b, c];
        a.everyone -> all -> b;
        a.first -> global -> c;
        a.aimed -> direct -> c;
        a.chosen -> custom(|it, tasks| custom_tasks(it.hop.tuple.path, tasks)) -> d;
        b.keyed -> fields(key) -> c;
        b.everyone -> all -> d;
        b.halved -> partial_key(key) -> d;
        c.aimed -> direct -> d;
        [a.keyed, c.keyed] -> fields(key) -> d;
        [b.shuffled, c.shuffled] -> none -> d;
        [a.errors, c.errors] -> shuffle -> rejects;
    }
}
