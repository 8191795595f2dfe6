//! One task's end of an edge of the topology.

use std::any::Any;
use std::marker::PhantomData;

use super::grouping::{Grouping, Target};
use super::outbox::Outbox;
use super::signal::Signal;
use crate::tracking::lineage::Anchor;
use crate::tuple::field::Field;
use crate::tuple::hash::{KeyHasher, Keying, Routing, WHOLE_KEY, key_hash, owner};
use crate::tuple::matching::Projection;
use crate::tuple::schema::{Row, Schema, copy_row};

/// A component does not know what it will be wired to, so it reaches each edge by one indirect call.
/// Behind that call everything is compiled for the two schemas and the grouping.
pub(crate) trait Edge<S: Schema> {
    fn send(&mut self, row: Row<'_, S>, anchor: &Anchor);
    fn aim(&mut self, task: usize);
    /// How many tasks it feeds, if any.
    fn tasks(&self) -> Option<usize>;
    fn settle(&mut self);
    fn signal(&mut self, signal: Signal) -> bool;
}

/// The types that shape an edge.
pub trait Wiring: 'static {
    /// What the stream carries.
    type From: Schema;
    /// What is left of it after the edge's `select`. The grouping sees this.
    type Selected: Schema;
    /// What the bolt reads.
    type To: Schema;
    type Select: Projection<Self::From, To = Self::Selected>;
    type Read: Projection<Self::Selected, To = Self::To>;
    type Grouping: Grouping<Self::Selected>;
    type Routing: Routing<Self::To>;
}

/// An edge on its way to its task's thread, with its schema erased.
pub(crate) struct LooseEdge(Box<dyn Any + Send>);

type Boxed<S> = Box<dyn Edge<S> + Send>;

impl LooseEdge {
    pub fn new<S: Schema>(edge: impl Edge<S> + Send + 'static) -> Self {
        Self(Box::new(Box::new(edge) as Boxed<S>))
    }

    pub fn typed<S: Schema>(&mut self) -> &mut Boxed<S> {
        self.0
            .downcast_mut()
            .expect("`topology!` matched the schemas")
    }

    pub fn into_typed<S: Schema>(self) -> Boxed<S> {
        *self.0.downcast().expect("`topology!` matched the schemas")
    }
}

type Fields<W> = <<W as Wiring>::To as Schema>::Fields;

pub(crate) struct Wired<W: Wiring> {
    grouping: W::Grouping,
    hasher: KeyHasher,
    outbox: Outbox<Fields<W>>,
    wiring: PhantomData<fn(W)>,
}

impl<W: Wiring> Wired<W> {
    pub fn new(grouping: W::Grouping, hasher: KeyHasher, outbox: Outbox<Fields<W>>) -> Self {
        Self {
            grouping,
            hasher,
            outbox,
            wiring: PhantomData,
        }
    }

    /// Out of line, so that tuples with no text to copy take a path with no calls and few registers.
    #[inline(never)]
    fn deliver_long_text(&mut self, row: Row<'_, W::From>, anchor: &Anchor) {
        self.deliver(row, anchor);
    }

    #[inline(always)]
    fn deliver(&mut self, row: Row<'_, W::From>, anchor: &Anchor) {
        let Self {
            grouping,
            hasher,
            outbox,
            ..
        } = self;
        W::Select::project(
            row,
            #[inline(always)]
            |row| {
                let target = grouping.target(&row, outbox.tasks(), *hasher);
                W::Read::project(
                    row,
                    #[inline(always)]
                    |row| Self::route(outbox, target, row, hasher, anchor),
                );
            },
        );
    }

    #[inline(always)]
    fn route(
        outbox: &mut Outbox<Fields<W>>,
        target: Target<'_>,
        row: Row<'_, W::To>,
        hasher: &KeyHasher,
        anchor: &Anchor,
    ) {
        let weight = W::To::weight(&row);
        let slots = Fields::<W>::pack(W::To::into_fields(row));
        let hash_of = |part| key_hash::<W::To, W::Routing>(&slots, part, *hasher);
        let hash = if W::Routing::KEY.is_empty() {
            0
        } else {
            hash_of(WHOLE_KEY)
        };
        let task = match target {
            Target::Any => None,
            Target::Task(task) => Some(task),
            Target::Key(part) if W::Routing::KEY.len() == 1 || part == WHOLE_KEY => {
                Some(owner(hash, outbox.tasks()))
            }
            Target::Key(part) => Some(owner(hash_of(part), outbox.tasks())),
            Target::Tasks([]) => return,
            Target::Tasks([others @ .., last]) => {
                for &task in others {
                    outbox.send(Some(task), slots.clone(), weight, hash as u32, anchor);
                }
                Some(*last)
            }
        };
        outbox.send(task, slots, weight, hash as u32, anchor);
    }
}

impl<W: Wiring> Edge<W::From> for Wired<W> {
    fn send(&mut self, row: Row<'_, W::From>, anchor: &Anchor) {
        let is_long = |row: Row<'_, W::To>| Fields::<W>::is_long(&W::To::into_fields(row));
        // A copy of a row that owns nothing is free.
        if !std::mem::needs_drop::<Row<'_, W::From>>()
            && W::Select::project(copy_row::<W::From>(&row), |row| {
                W::Read::project(row, is_long)
            })
        {
            self.deliver_long_text(row, anchor);
        } else {
            self.deliver(row, anchor);
        }
    }

    fn aim(&mut self, task: usize) {
        self.grouping.aim(task);
    }

    fn tasks(&self) -> Option<usize> {
        Some(self.outbox.tasks())
    }

    fn settle(&mut self) {
        self.outbox.settle();
    }

    fn signal(&mut self, signal: Signal) -> bool {
        self.outbox.signal(signal)
    }
}
