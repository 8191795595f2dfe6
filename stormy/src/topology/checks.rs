//! The steps of a declaration or an edge that exist only to be type-checked.
//!
//! Each step's bounds give the error. It returns its subject as [`Checked`], whose `pass` has an unknown
//! type if those bounds failed, so that the compiler says no more about that component or edge.

use std::marker::PhantomData;
use std::ops::Deref;

use super::builder::{Instances, Node};
use super::port::{Grouped, Port};
use crate::component::declared::{
    Component, DeclaredBolt, DeclaredJoin, DeclaredOutput, DeclaredSpout, Inlet,
};
use crate::executor::task::Runner;
use crate::transport::grouping::Grouping;
use crate::tuple::hash::AnyRouting;
use crate::tuple::matching::Projection;
use crate::tuple::schema::{Row, Schema};

pub struct Checked<Subject, Claim>(Subject, PhantomData<Claim>);

/// A claim that is true. Each repeats the bounds of the step that makes it.
pub trait Holds {}

impl<Subject, Claim: Holds> Checked<Subject, Claim> {
    pub fn pass(self) -> Subject {
        self.0
    }
}

/// Where method lookup ends up if the claim does not hold.
pub struct Failed;

impl<Subject, Claim> Deref for Checked<Subject, Claim> {
    type Target = Failed;

    fn deref(&self) -> &Failed {
        &Failed
    }
}

impl Failed {
    pub fn pass<Unknown>(&self) -> Unknown {
        unreachable!("a program with a failed check does not compile")
    }
}

/// A field that was found. For one that was not, the claim is the compiler's own error type.
impl<T> Holds for &T {}

/// The last step that could repeat an error.
impl Holds for () {}

pub struct IsSpout<C>(C);

impl<C: DeclaredSpout> Holds for IsSpout<C> {}

pub fn spout<C>(instances: Instances<'_, C>) -> Checked<Instances<'_, C>, IsSpout<C>>
where
    C: DeclaredSpout,
{
    Checked(instances, PhantomData)
}

pub struct IsBolt<C>(C);

impl<C: DeclaredBolt> Holds for IsBolt<C> {}

pub fn bolt<C>(instances: Instances<'_, C>) -> Checked<Instances<'_, C>, IsBolt<C>>
where
    C: DeclaredBolt,
{
    Checked(instances, PhantomData)
}

pub struct Runs<C>(C);

impl<C: Component<Kind: Runner<C>> + Send> Holds for Runs<C> {}

pub fn runs<C>(instances: Instances<'_, C>) -> Checked<Instances<'_, C>, Runs<C>>
where
    C: Component<Kind: Runner<C>> + Send,
{
    Checked(instances, PhantomData)
}

pub struct HasOutput<C>(C);

impl<C: DeclaredOutput> Holds for HasOutput<C> {}

pub fn has_output<C: DeclaredOutput>(node: &Node<C>) -> Checked<&Node<C>, HasOutput<C>> {
    Checked(node, PhantomData)
}

pub struct IsJoin<C>(C);

impl<C: DeclaredJoin> Holds for IsJoin<C> {}

pub fn join<C: DeclaredJoin>(node: &Node<C>) -> Checked<&Node<C>, IsJoin<C>> {
    Checked(node, PhantomData)
}

impl<J> Node<J> {
    pub fn has_both_sides(&self, _: fn(PhantomData<J>)) -> &Self {
        self
    }
}

pub struct Reads<B, S>(B, S);

impl<B: Inlet<Read: Projection<S>>, S: Schema> Holds for Reads<B, S> {}

impl<S: Schema, Select: Projection<S>, Mode> Port<S, Select, Mode> {
    /// Has the compiler look up a field as it would in any struct, with its hints for near misses.
    pub fn has_field<'a, R>(
        self,
        _: impl FnOnce(&'a Row<'a, Select::To>) -> R,
    ) -> Checked<Self, R> {
        Checked(self, PhantomData)
    }

    pub fn has_mode(self, _: fn(PhantomData<Mode>)) -> Self {
        self
    }

    pub fn suits_input<B>(self, _: &Node<B>) -> Checked<Self, Reads<B, Select::To>>
    where
        B: Inlet<Read: Projection<Select::To>>,
    {
        Checked(self, PhantomData)
    }

    pub fn suits_key<B: Inlet, R>(
        self,
        _: &Node<B>,
        _: fn(PhantomData<B::Routing>) -> R,
    ) -> Checked<Self, R> {
        Checked(self, PhantomData)
    }
}

pub struct Groups<G, S>(G, S);

impl<G: Grouping<S>, S: Schema> Holds for Groups<G, S> {}

impl<S: Schema, Select: Projection<S>, G> Grouped<S, Select, G> {
    /// Follows `custom`, whose own bounds give the error.
    pub fn chooses_tasks(self) -> Checked<Self, Groups<G, Select::To>> {
        Checked(self, PhantomData)
    }
}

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

pub struct Allowed<L, R>(PhantomData<(L, R)>);

impl<L, R: Allows<L>> Holds for Allowed<L, R> {}

pub fn allows<L, R: Allows<L>>(_: PhantomData<R>) -> Allowed<L, R> {
    Allowed(PhantomData)
}

pub fn type_of<T>(_: &T) -> PhantomData<T> {
    PhantomData
}

/// Gives `T` for `[(); 0]`. If the array's length has an error then so has this type, and the compiler
/// keeps quiet about all that depends on it.
pub trait Unless<T: ?Sized> {
    type Faulty: ?Sized;
}

impl<T: ?Sized> Unless<T> for [(); 0] {
    type Faulty = T;
}
