//! Builds one edge, from the stream that it leaves to the bolt that it feeds.

use std::any::{Any, TypeId};
use std::marker::PhantomData;
use std::sync::Arc;

use super::builder::{Graph, Node};
use super::outline::{FieldList, fields_of};
use crate::component::declared::{Component, DeclaredOutput, Inlet};
use crate::component::output::Output;
use crate::run::context::Context;
use crate::transport::edge::{LooseEdge, Wired, Wiring};
use crate::transport::grouping::{All, Custom, Fields, Grouping, One, PartialKey, Shuffle, Tasks};
use crate::transport::lane::ring::Positions;
use crate::transport::lane::{LaneSpec, lane};
use crate::transport::outbox::Outbox;
use crate::transport::stream::{Stream, Streams};
use crate::tuple::hash::{FieldHasher, KeyHasher, KeyMask, Keying, Routing, Unkeyed};
use crate::tuple::matching::{Projection, Whole};
use crate::tuple::schema::{Row, Schema};

/// An edge with its types erased.
pub(crate) struct Link {
    pub from: usize,
    pub stream: usize,
    pub stream_name: Option<&'static str>,
    pub emits: FieldList,
    pub carries: FieldList,
    pub to: usize,
    /// Which of the bolt's inputs it ends at.
    pub inlet: usize,
    /// As it was written.
    pub grouping: &'static str,
    pub key_part: Option<KeyMask>,
    /// The stream's schema, and the types of the fields that the bolt reads.
    pub schema: Type,
    pub delivers: Type,
    /// Whether a tuple could go to any of the bolt's tasks.
    pub is_free: bool,
    pub connect: Box<Connect>,
    #[cfg(feature = "remote")]
    pub crossing: crate::transport::crossing::Recipe,
}

type Connect = dyn Fn(&Context, &[Context], LaneSpec) -> Connection;

/// One sending task's end of an edge, and each lane's `Receiver` and positions.
type Connection = (LooseEdge, Vec<Box<dyn Any + Send>>, Vec<Arc<Positions>>);

/// The position of a stream among its component's, and its name unless it is the default one.
type StreamId = (usize, Option<&'static str>);

#[derive(Clone, Copy)]
pub(crate) struct Type {
    pub id: TypeId,
    pub name: &'static str,
}

impl Type {
    pub fn of<S: Schema>() -> Self {
        Self {
            id: TypeId::of::<S>(),
            name: std::any::type_name::<S>(),
        }
    }

    pub fn of_fields<S: Schema>() -> Self {
        Self {
            id: TypeId::of::<S::Fields>(),
            ..Self::of::<S>()
        }
    }
}

/// An edge that has left a stream of the schema `S`.
pub struct Port<S, Select, Mode> {
    from: usize,
    stream: StreamId,
    types: PhantomData<fn(S, Select, Mode)>,
}

/// Names the default stream's port only if there is such a stream.
pub trait DefaultPort {
    type Port;

    fn port(from: usize) -> Self::Port;
}

impl<C: DeclaredOutput> DefaultPort for C {
    type Port = Port<C::Out, Whole<C::Out>, C::Mode>;

    fn port(from: usize) -> Self::Port {
        Port {
            from,
            stream: (0, None),
            types: PhantomData,
        }
    }
}

impl<C: Component> Node<C> {
    pub fn output(&self) -> C::Port
    where
        C: DefaultPort,
    {
        C::port(self.rank)
    }

    pub fn stream<R>(&self, name: &str, _: impl FnOnce(&Output<C>) -> PhantomData<R>) -> Named<R> {
        let position = C::Streams::NAMES
            .iter()
            .position(|&declared| declared == name)
            .expect("it is a field");
        Named {
            from: self.rank,
            stream: (position + 1, Some(C::Streams::NAMES[position])),
            types: PhantomData,
        }
    }
}

pub struct Named<R> {
    from: usize,
    stream: StreamId,
    types: PhantomData<R>,
}

impl<S: Schema, Mode> Named<Stream<S, Mode>> {
    pub fn port(self) -> Port<S, Whole<S>, Mode> {
        Port {
            from: self.from,
            stream: self.stream,
            types: PhantomData,
        }
    }
}

/// An edge that has its grouping too.
pub struct Grouped<S, Select, G> {
    from: usize,
    stream: StreamId,
    grouping: G,
    types: PhantomData<fn(S, Select)>,
}

impl<S: Schema, Select: Projection<S>, Mode> Port<S, Select, Mode> {
    pub fn select<P: Projection<S>>(self, _: PhantomData<P>) -> Port<S, P, Mode> {
        Port {
            from: self.from,
            stream: self.stream,
            types: PhantomData,
        }
    }

    fn group<G: Grouping<Select::To>>(self, grouping: G) -> Grouped<S, Select, G> {
        Grouped {
            from: self.from,
            stream: self.stream,
            grouping,
            types: PhantomData,
        }
    }

    pub fn shuffle(self) -> Grouped<S, Select, Shuffle> {
        self.group(Shuffle)
    }

    pub fn one(self) -> Grouped<S, Select, One> {
        self.group(One::default())
    }

    pub fn all(self) -> Grouped<S, Select, All> {
        self.group(All::default())
    }

    pub fn fields<B: Inlet, H>(
        self,
        _: &Node<B>,
        names: &[&str],
        feed: H,
    ) -> Grouped<S, Select, Fields<H, B::Routing>>
    where
        H: Fn(&Row<'_, Select::To>, &mut FieldHasher<<B::Routing as Keying>::Kind>)
            + Clone
            + Send
            + 'static,
    {
        self.group(Fields::new(feed, names))
    }

    pub fn partial_key<H>(self, feed: H) -> Grouped<S, Select, PartialKey<H>>
    where
        H: Fn(&Row<'_, Select::To>, &mut FieldHasher<Unkeyed>) + Clone + Send + 'static,
    {
        self.group(PartialKey {
            feed,
            sent: Vec::new(),
        })
    }

    pub fn custom<T: Tasks, C>(self, choose: C) -> Grouped<S, Select, Custom<C>>
    where
        C: FnMut(&Row<'_, Select::To>, usize) -> T + Clone + Send + 'static,
    {
        self.group(Custom {
            choose,
            chosen: Vec::new(),
        })
    }
}

struct Types<S, Select, G, Read, R>(PhantomData<(S, Select, G, Read, R)>);

impl<S, Select, G, Read, R> Wiring for Types<S, Select, G, Read, R>
where
    S: Schema,
    Select: Projection<S>,
    G: Grouping<Select::To>,
    Read: Projection<Select::To>,
    R: Routing<Read::To>,
{
    type From = S;
    type Selected = Select::To;
    type To = Read::To;
    type Select = Select;
    type Read = Read;
    type Grouping = G;
    type Routing = R;
}

impl<S: Schema, Select: Projection<S>, G: Grouping<Select::To>> Grouped<S, Select, G> {
    pub fn feed<B>(self, bolt: &Node<B>, grouping: &'static str, graph: &mut Graph<'_, '_>)
    where
        B: Inlet<Read: Projection<Select::To, To = <B as Inlet>::In>>,
    {
        let key_part = self.grouping.key_part();
        let connect = connector::<Types<S, Select, G, B::Read, B::Routing>>(self.grouping);
        graph.links.push(Link {
            from: self.from,
            stream: self.stream.0,
            stream_name: self.stream.1,
            emits: fields_of::<S>,
            carries: fields_of::<B::In>,
            to: bolt.rank,
            inlet: B::INDEX,
            grouping,
            key_part,
            schema: Type::of::<S>(),
            delivers: Type::of_fields::<B::In>(),
            is_free: G::IS_FREE,
            connect,
            #[cfg(feature = "remote")]
            crossing: crate::transport::crossing::Recipe::of::<S, B::In, B::Routing>(),
        });
    }
}

/// Takes whole tuples of the schema `S`.
struct Exactly<S, R, const INDEX: usize>(S, R);

impl<S: Schema, R: Routing<S>, const INDEX: usize> Inlet for Exactly<S, R, INDEX> {
    const INDEX: usize = INDEX;
    type In = S;
    type Read = Whole<S>;
    type Routing = R;
}

impl Graph<'_, '_> {
    /// Adds a `global` edge between ranks, from a stream that has just the bolt's schema.
    pub(crate) fn link<S: Schema, R: Routing<S>, const INLET: usize>(
        &mut self,
        from: usize,
        stream: usize,
        to: usize,
    ) {
        let port = Port::<S, Whole<S>, ()> {
            from,
            stream: (stream, None),
            types: PhantomData,
        };
        port.one()
            .feed(&Node::<Exactly<S, R, INLET>>::at(to), "global", self);
    }
}

fn connector<W: Wiring>(grouping: W::Grouping) -> Box<Connect> {
    Box::new(move |sender, receivers, spec| {
        let lanes = receivers.iter().map(|receiver| {
            lane::<<W::To as Schema>::Fields>(&sender.state, &receiver.state, spec)
        });
        let (senders, ends): (Vec<_>, _) = lanes
            .map(|(near, far)| (near, Box::new(far) as Box<dyn Any + Send>))
            .unzip();
        let positions = senders.iter().map(|lane| lane.positions()).collect();
        let hasher = KeyHasher::of_bolt(sender.run.roster().seed, receivers[0].component());
        (
            LooseEdge::new(Wired::<W>::new(
                grouping.clone(),
                hasher,
                Outbox::new(senders, sender.clone()),
            )),
            ends,
            positions,
        )
    })
}
