//! What `#[spout]` and `#[bolt]` record about a struct. Only they implement these traits.

use crate::checkpoint::participant::AnyParticipant;
use crate::transport::stream::{Stream, Streams};
use crate::tuple::hash::{KeyOf, Routing};
use crate::tuple::schema::{Row, Schema};

/// A struct with a `#[spout]` or `#[bolt]` attribute.
#[diagnostic::on_unimplemented(message = "`{Self}` has no `#[spout]` or `#[bolt]` attribute")]
pub trait Component: Sized {
    /// The schema of its default stream.
    type Out: Schema;

    /// The type of a spout's message ids.
    type Id;

    /// Whether the default stream is `direct`.
    #[doc(hidden)]
    type Mode: 'static;

    #[doc(hidden)]
    type Streams: Streams;

    /// Which trait it implements.
    #[doc(hidden)]
    type Kind;

    /// Whether it has an `event_time(..)`.
    #[doc(hidden)]
    const STAMPS: bool = false;

    #[doc(hidden)]
    #[inline(always)]
    fn event_time(_: &Row<'_, Self::Out>) -> i64 {
        i64::MIN
    }

    /// What its `checkpoint` or `state(..)` stands for.
    #[doc(hidden)]
    fn participant(&mut self) -> AnyParticipant<'_> {
        None
    }

    /// A struct with no generics borrows nothing, and overrides this to say so.
    #[doc(hidden)]
    fn launch<'run, A: Send + 'static>(self, run: fn(Self, A), assignment: A) -> Launch<'run>
    where
        Self: Send + 'run,
    {
        Launch::Borrowing(Box::new(move || run(self, assignment)))
    }
}

/// The body of a task's thread.
#[doc(hidden)]
pub enum Launch<'run> {
    /// A failed run need not wait for it, should it be stuck in user code.
    Free(Box<dyn FnOnce() + Send>),
    Borrowing(Box<dyn FnOnce() + Send + 'run>),
}

/// A struct with a `#[spout]` attribute.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a spout",
    label = "its struct has no `#[spout]` attribute"
)]
pub trait DeclaredSpout: Component {}

/// A struct with a `#[bolt]` attribute.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a bolt",
    label = "its struct has no `#[bolt]` attribute"
)]
pub trait DeclaredBolt: Component {
    /// The schema of what it reads.
    type In: Schema;

    /// A `Projection` from any stream that can feed it.
    #[doc(hidden)]
    type Read: 'static;

    #[doc(hidden)]
    type Routing: Routing<Self::In>;

    #[doc(hidden)]
    type Errors: Schema;

    #[doc(hidden)]
    fn errors(streams: &mut Self::Streams) -> &mut Stream<Self::Errors>;

    #[doc(hidden)]
    fn with_error(row: Row<'_, Self::In>, error: &str, then: impl FnOnce(Row<'_, Self::Errors>));
}

/// A struct whose `#[bolt]` attribute has a `key(..)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no key",
    label = "add `key(..)` to its `#[bolt]` attribute"
)]
pub trait DeclaredKey: DeclaredBolt {
    /// The schema of its key.
    type Key: KeyOf<Self::In>;
}

/// A bolt with a `window`, which reads tuples of the schema `S`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no windows",
    label = "add `window` or `window(time_field)` to its `#[bolt]` attribute"
)]
#[doc(hidden)]
pub trait Stamped<S: Schema>: Component {
    /// Whether tuples carry their time, rather than taking that of their arrival.
    const EVENT_TIME: bool;

    fn time_of(row: &Row<'_, S>) -> i64;
    fn late(streams: &mut Self::Streams) -> &mut Stream<S>;

    /// Whether a part of the key is `None`.
    fn lacks_key(row: &Row<'_, S>) -> bool;
}

/// A struct whose `#[bolt]` attribute has a `left(..)` and a `right(..)`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a join, so it has no `left` or `right` for an edge to end at",
    label = "its attribute has no `left(..)` and `right(..)`"
)]
pub trait DeclaredJoin: DeclaredBolt + Stamped<Self::Left> + Stamped<Self::Right> {
    /// The schema of what it reads on the left.
    type Left: Schema;

    /// The schema of what it reads on the right.
    type Right: Schema;

    /// The schema of its key.
    type Key: KeyOf<Self::Left> + KeyOf<Self::Right> + Routing<Self::Left> + Routing<Self::Right>;

    /// Its `errors` stream has a tuple of either side as one text.
    #[doc(hidden)]
    fn described(tuple: &str) -> Row<'_, Self::In>;
}

/// Where an edge ends: at a bolt, or at one side of a join.
#[doc(hidden)]
pub trait Inlet {
    const INDEX: usize;
    type In: Schema;
    type Read: 'static;
    type Routing: Routing<Self::In>;
}

#[diagnostic::do_not_recommend]
impl<B: DeclaredBolt> Inlet for B {
    const INDEX: usize = 0;
    type In = B::In;
    type Read = B::Read;
    type Routing = B::Routing;
}

#[doc(hidden)]
pub struct Side<In, Key, const INDEX: usize>(In, Key);

impl<In: Schema, Key: Routing<In>, const INDEX: usize> Inlet for Side<In, Key, INDEX> {
    const INDEX: usize = INDEX;
    type In = In;
    type Read = In;
    type Routing = Key;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` declares no `output(..)`, so this edge has nothing to carry",
    label = "to take a named stream, write `component.stream`"
)]
#[doc(hidden)]
pub trait DeclaredOutput: Component {}

/// The id type of a component that tracks nothing.
pub enum NoId {}

/// The values of `Component::Kind`.
#[doc(hidden)]
pub mod kind {
    pub struct Spout;
    pub struct AsyncSpout;
    pub struct Bolt;
    pub struct KeyedBolt;
    pub struct AsyncBolt;
    pub struct WindowBolt;
    pub struct JoinBolt;
}
