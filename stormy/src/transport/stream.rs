//! One of a component's output streams.

use std::marker::PhantomData;
use std::rc::Rc;

use super::edge::{Edge, LooseEdge};
use super::lane::Signal;
use super::relay::{Gate, Relay, SharedEdge};
use super::tap::Tap;
use crate::tracking::lineage::Anchor;
use crate::tuple::matching::Accepts;
use crate::tuple::schema::{Row, Schema, copy_row};

/// Marks a stream whose edges pick the task.
pub struct Grouped;

/// Marks a stream declared `direct`, whose emits name the task.
pub struct Direct;

/// A named stream, reached as a field of [`Output`](crate::Output): `out.rejected.emit(..)`.
///
/// A tuple emitted on a stream that no edge leaves goes nowhere, and counts as processed.
pub struct Stream<S: Schema, Mode = Grouped> {
    /// The last edge gets each tuple itself, and the others get copies.
    last: Option<Box<dyn Edge<S>>>,
    others: Vec<Box<dyn Edge<S>>>,
    pub(crate) anchor: Anchor,
    emitted: u64,
    mode: PhantomData<Mode>,
}

/// The mode of a stream that takes ordinary emits. `S` is there for the message.
#[diagnostic::on_unimplemented(
    message = "the stream of `{S}` is declared `direct`, so each emit must name a task",
    label = "use `emit_direct(task, ..)`"
)]
pub trait IsGrouped<S> {}

#[diagnostic::do_not_recommend]
impl<S> IsGrouped<S> for Grouped {}

#[diagnostic::on_unimplemented(
    message = "the stream of `{S}` is not declared `direct`, so an emit cannot name a task",
    label = "use `emit`, or add `direct` to the stream's declaration"
)]
pub trait IsDirect<S> {}

#[diagnostic::do_not_recommend]
impl<S> IsDirect<S> for Direct {}

impl<S: Schema, Mode> Stream<S, Mode> {
    /// Emits the stream's struct, a tuple of its fields in order, or the value of its only field.
    /// It blocks while the receiving task is too far behind.
    #[inline(always)]
    pub fn emit<V>(&mut self, values: V)
    where
        S: Accepts<V>,
        Mode: IsGrouped<S>,
    {
        S::with_row(
            values,
            #[inline(always)]
            |row| self.send(row, None),
        );
    }

    /// Emits the stream's struct, where the schema is a type parameter.
    #[inline(always)]
    pub fn emit_row(&mut self, row: Row<'_, S>)
    where
        Mode: IsGrouped<S>,
    {
        self.send(row, None);
    }

    /// Emits to one task of each bolt that the stream feeds.
    ///
    /// # Panics
    /// If `task` is not below [`tasks`](Self::tasks).
    #[inline]
    pub fn emit_direct<V>(&mut self, task: usize, values: V)
    where
        S: Accepts<V>,
        Mode: IsDirect<S>,
    {
        self.aim(task);
        S::with_row(values, |row| self.send(row, None));
    }

    pub(crate) fn aim(&mut self, task: usize) {
        for edge in self.edges_mut() {
            let tasks = edge.tasks();
            assert!(
                task < tasks,
                "emitted directly to task {task}, but the bolt has only {tasks} tasks"
            );
            edge.aim(task);
        }
    }

    /// How many tasks the stream feeds. With several edges it is the fewest, and with none it is zero.
    pub fn tasks(&self) -> usize {
        let last = self.last.as_ref().map_or(0, |edge| edge.tasks());
        (self.others.iter().map(|edge| edge.tasks())).fold(last, usize::min)
    }

    /// Whether any edge leaves the stream.
    pub fn is_wired(&self) -> bool {
        self.last.is_some()
    }

    /// Sends a tuple with the given origin, or else with the stream's own.
    #[inline(always)]
    pub(crate) fn send(&mut self, row: Row<'_, S>, anchor: Option<&Anchor>) {
        let anchor = anchor.unwrap_or(&self.anchor);
        self.emitted += 1;
        if !self.others.is_empty() {
            Self::send_copies(&mut self.others, copy_row::<S>(&row), anchor);
        }
        if let Some(edge) = &mut self.last {
            edge.send(row, anchor);
        }
    }

    #[inline(never)]
    fn send_copies(edges: &mut [Box<dyn Edge<S>>], row: Row<'_, S>, anchor: &Anchor) {
        if let [others @ .., last] = edges {
            others
                .iter_mut()
                .for_each(|edge| edge.send(copy_row::<S>(&row), anchor));
            last.send(row, anchor);
        }
    }

    fn add(&mut self, edge: Box<dyn Edge<S>>) {
        self.others.extend(self.last.replace(edge));
    }

    fn edges_mut(&mut self) -> impl Iterator<Item = &mut Box<dyn Edge<S>>> {
        self.others.iter_mut().chain(&mut self.last)
    }
}

impl<S: Schema, Mode> Default for Stream<S, Mode> {
    fn default() -> Self {
        Self {
            last: None,
            others: Vec::new(),
            anchor: Anchor::default(),
            emitted: 0,
            mode: PhantomData,
        }
    }
}

/// What the executor does to every stream of a component, whatever its schema.
#[doc(hidden)]
pub struct AnyStream<'a>(pub(crate) &'a mut dyn ErasedStream);

impl<'a> AnyStream<'a> {
    #[inline(always)]
    pub fn new<S: Schema, Mode>(stream: &'a mut Stream<S, Mode>) -> Self {
        Self(stream)
    }
}

pub(crate) trait ErasedStream {
    fn attach(&mut self, edge: LooseEdge);
    fn attach_relay(&mut self, edge: &SharedEdge, gate: &Rc<Gate>);
    fn attach_tap(&mut self, tap: Tap);
    fn follow(&mut self, anchor: &Anchor);
    /// Lets go of every lineage, and returns how many tuples were emitted since the last call.
    fn settle(&mut self) -> u64;
    fn signal(&mut self, signal: Signal) -> bool;
}

impl<S: Schema, Mode> ErasedStream for Stream<S, Mode> {
    fn attach(&mut self, edge: LooseEdge) {
        self.add(edge.into_typed::<S>());
    }

    fn attach_relay(&mut self, edge: &SharedEdge, gate: &Rc<Gate>) {
        self.add(Box::new(Relay::new(edge, gate)));
    }

    fn attach_tap(&mut self, tap: Tap) {
        self.others.push(Box::new(tap));
    }

    #[inline(always)]
    fn follow(&mut self, anchor: &Anchor) {
        self.anchor.follow(anchor);
    }

    fn settle(&mut self) -> u64 {
        self.anchor.lineage = None;
        self.edges_mut().for_each(|edge| edge.settle());
        std::mem::take(&mut self.emitted)
    }

    fn signal(&mut self, signal: Signal) -> bool {
        self.edges_mut()
            .fold(true, |told, edge| edge.signal(signal) & told)
    }
}

/// The struct of a component's named streams.
#[doc(hidden)]
pub trait Streams: Default + 'static {
    const NAMES: &'static [&'static str];

    /// Visits them in declared order.
    fn each(&mut self, visit: impl FnMut(AnyStream<'_>));
}
