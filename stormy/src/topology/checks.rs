//! The steps of an edge that exist only to be type-checked.
//!
//! Each takes the edge and gives it back, so that once one has failed the compiler no longer knows the
//! edge's type, and says no more about it.

use std::marker::PhantomData;

use super::builder::Node;
use super::port::Port;
use crate::component::declared::DeclaredBolt;
use crate::tuple::hash::AnyRouting;
use crate::tuple::matching::Projection;
use crate::tuple::schema::{Row, Schema};

/// A type that `topology!` names after a grouping, or after one of a grouping's fields.
pub trait Label {
    /// `Scatter` or `By`.
    type Means;
}

/// Sends one key to several tasks.
pub struct Scatter;

/// Routes by the field whose name hashes to `NAME`.
pub struct By<const NAME: u64>;

/// A `Routing` that an edge labelled `L` satisfies.
pub trait Allows<L> {}

impl<L> Allows<L> for AnyRouting {}

pub fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

pub struct Checked<P, R>(P, PhantomData<R>);

impl<P, R> Checked<P, R> {
    pub fn pass(self) -> P {
        self.0
    }
}

impl<S: Schema, Select: Projection<S>, Mode> Port<S, Select, Mode> {
    /// Has the compiler look up fields as it would in any struct, with its hints for near misses.
    pub fn has_fields<R>(self, _: impl FnOnce(&Row<'static, Select::To>) -> R) -> Checked<Self, R> {
        Checked(self, PhantomData)
    }

    pub fn has_mode<R>(self, _: impl FnOnce(PhantomData<Mode>) -> R) -> Checked<Self, R> {
        Checked(self, PhantomData)
    }

    pub fn suits_key<B: DeclaredBolt, R>(
        self,
        _: &Node<B>,
        _: impl FnOnce(PhantomData<B::Routing>) -> R,
    ) -> Checked<Self, R> {
        Checked(self, PhantomData)
    }
}

pub fn allows<L, R: Allows<L>>(_: L, _: PhantomData<R>) {}
