//! One of a component's output streams.

use std::marker::PhantomData;
use std::rc::Rc;

use super::edge::{Edge, LooseEdge};
use super::fork::Fork;
use super::relay::{Gate, Relay, SharedEdge};
use super::signal::Signal;
use super::tap::Tap;
use crate::tracking::lineage::Anchor;
use crate::tuple::matching::Accepts;
use crate::tuple::schema::{Row, Schema};

/// Marks a stream whose edges pick the task.
pub struct Grouped;

/// Marks a stream declared `direct`, whose emits name the task.
pub struct Direct;

/// A named stream, reached as a field of [`Output`](crate::Output): `out.rejected.emit(..)`.
///
/// A tuple emitted on a stream that no edge leaves goes nowhere, and counts as processed.
pub struct Stream<S: Schema, Mode = Grouped> {
    /// One edge, or a fork of any other number.
    edge: Box<dyn Edge<S>>,
    tasks: usize,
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

    #[inline]
    pub(crate) fn aim(&mut self, task: usize) {
        let tasks = self.tasks;
        assert!(
            task < tasks || tasks == 0,
            "emitted directly to task {task}, but the bolt has only {tasks} tasks"
        );
        self.edge.aim(task);
    }

    /// How many tasks the stream feeds. With several edges it is the fewest, and with none it is zero.
    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// Whether any edge leaves the stream.
    pub fn is_wired(&self) -> bool {
        self.tasks() > 0
    }

    /// Sends a tuple with the given origin, or else with the stream's own.
    #[inline(always)]
    pub(crate) fn send(&mut self, row: Row<'_, S>, anchor: Option<&Anchor>) {
        self.emitted += 1;
        self.edge.send(row, anchor.unwrap_or(&self.anchor));
    }
}

impl<S: Schema, Mode> Default for Stream<S, Mode> {
    fn default() -> Self {
        Self {
            edge: Fork::of(Vec::new()),
            tasks: 0,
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

/// Something that gets a stream's tuples.
pub(crate) enum Outlet {
    Edge(LooseEdge),
    Relay(SharedEdge, Rc<Gate>),
    Tap(Tap),
}

pub(crate) trait ErasedStream {
    fn connect(&mut self, outlets: Vec<Outlet>);
    fn follow(&mut self, anchor: &Anchor);
    /// Lets go of every lineage, and returns how many tuples were emitted since the last call.
    fn settle(&mut self) -> u64;
    fn signal(&mut self, signal: Signal) -> bool;
}

impl<S: Schema, Mode> ErasedStream for Stream<S, Mode> {
    fn connect(&mut self, outlets: Vec<Outlet>) {
        let edges = outlets.into_iter().map(|outlet| -> Box<dyn Edge<S>> {
            match outlet {
                Outlet::Edge(edge) => edge.into_typed::<S>(),
                Outlet::Relay(edge, gate) => Box::new(Relay::new(edge, gate)),
                Outlet::Tap(tap) => Box::new(tap),
            }
        });
        self.edge = Fork::of(edges.collect());
        self.tasks = self.edge.tasks().unwrap_or(0);
    }

    #[inline(always)]
    fn follow(&mut self, anchor: &Anchor) {
        self.anchor.move_to(anchor.lineage.as_ref(), anchor.message);
    }

    fn settle(&mut self) -> u64 {
        self.anchor.lineage = None;
        self.edge.settle();
        std::mem::take(&mut self.emitted)
    }

    fn signal(&mut self, signal: Signal) -> bool {
        self.edge.signal(signal)
    }
}

/// The struct of a component's named streams.
#[doc(hidden)]
pub trait Streams: Default + 'static {
    const NAMES: &'static [&'static str];

    /// Visits them in declared order.
    fn each(&mut self, visit: impl FnMut(AnyStream<'_>));
}
