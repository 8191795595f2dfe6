//! One component under test.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use super::simulation::Simulation;
use super::stand_ins::{Feeder, Guards, Keeper, Script, Shared};
use crate::builtin::Collected;
use crate::component::declared::{Component, DeclaredBolt, DeclaredJoin, DeclaredSpout};
use crate::error::RunError;
use crate::run::report::Report;
use crate::topology::builder::{AsBolt, AsSpout, Graph, Instances, Role};
use crate::tracking::held::Held;
use crate::transport::stream::{Stream, Streams};
use crate::tuple::hash::{AnyRouting, Routing};
use crate::tuple::schema::{OwnedRow, Row, Schema};

type Draft = Graph<'static, 'static>;

/// Runs one task of a spout or a bolt, and shows what it emits, acks and fails.
///
/// Each call returns once the component has done all that follows from it, with the error that would have
/// ended a run.
///
/// ```
/// use stormy::prelude::*;
/// use stormy::testing::Rig;
///
/// #[bolt(input(line: str), output(number: u8))]
/// struct Parse;
///
/// impl Bolt for Parse {
///     fn execute(&mut self, input: Input<Self>, out: &mut Output<Self>) -> Result<()> {
///         match input.line {
///             "later" => input.fail(),
///             line => out.emit(line.parse::<u8>()?),
///         }
///         Ok(())
///     }
/// }
///
/// let mut rig = Rig::bolt(Parse);
/// let errors = rig.stream(|streams| &streams.errors);
/// for line in ["7", "later", "seven"] {
///     rig.feed(ParseInput { line })?;
/// }
/// assert_eq!(rig.emitted(), [7]);
/// assert_eq!((rig.acked(), rig.failed()), (vec![0, 2], vec![1]));
/// assert_eq!(errors.take()[0].0, "seven");
/// # Ok::<(), stormy::Error>(())
/// ```
pub struct Rig<C: Component> {
    /// Until it starts.
    graph: Rc<RefCell<Option<Draft>>>,
    simulation: Simulation<'static>,
    /// The rank of the component, which comes after its feeders.
    rank: usize,
    script: Shared<Script>,
    fed: usize,
    guards: Guards,
    emitted: Collected<<C::Out as Schema>::Values>,
}

fn add<R: Role<C> + 'static, C: 'static>(
    graph: &mut Draft,
    role: R,
    name: &'static str,
    component: C,
) -> usize {
    graph.declare(role, name, graph.len(), Instances::one(component));
    graph.len() - 1
}

fn add_feeder<S: Schema, R: Routing<S>, const INLET: usize>(
    graph: &mut Draft,
    script: &Shared<Script>,
    to: usize,
) {
    let from = add(
        graph,
        AsSpout,
        "feeder",
        Feeder::<S>::new(script.clone(), INLET),
    );
    graph.link::<S, R, INLET>(from, 0, to);
}

impl<C: Component + 'static> Rig<C> {
    fn new<R: Role<C> + 'static>(
        role: R,
        component: C,
        add_feeders: impl FnOnce(&mut Draft, &Shared<Script>),
    ) -> Self {
        let (mut graph, script) = (Draft::default(), Shared::default());
        add_feeders(&mut graph, &script);
        let path = std::any::type_name::<C>()
            .split('<')
            .next()
            .unwrap_or_default();
        let rank = add(
            &mut graph,
            role,
            path.rsplit("::").next().unwrap_or(path),
            component,
        );
        let graph = Rc::new(RefCell::new(Some(graph)));
        let draft = Rc::clone(&graph);
        let build = move || {
            let topology = draft.take().ok_or("the rig has ended")?.finish();
            // A spout's tuples are held for as long as the test likes.
            Ok(if R::IS_SPOUT {
                topology.hold_limit(Duration::MAX)
            } else {
                topology
            }
            .without_checkpoints())
        };
        let mut rig = Self {
            graph,
            simulation: Simulation::new(0, build),
            rank,
            script,
            fed: 0,
            guards: Guards::default(),
            emitted: Collected::new(),
        };
        rig.emitted = rig.tap::<C::Out>(0);
        rig
    }

    fn tap<S: Schema>(&mut self, stream: usize) -> Collected<S::Values> {
        let (mut graph, seen) = (self.graph.borrow_mut(), Collected::new());
        let graph = graph
            .as_mut()
            .expect("streams are wired before the rig is first used");
        let to = add(graph, AsBolt, "tap", seen.sink::<S>());
        graph.link::<S, AnyRouting, 0>(self.rank, stream, to);
        seen
    }

    /// Wires a named stream, such as `errors` or `late`, and gathers its tuples.
    ///
    /// # Panics
    /// If the rig has been used already.
    pub fn stream<S: Schema, Mode>(
        &mut self,
        pick: impl FnOnce(&C::Streams) -> &Stream<S, Mode>,
    ) -> Collected<S::Values> {
        let (mut streams, mut addresses) = (C::Streams::default(), Vec::new());
        streams.each(|stream| addresses.push(std::ptr::from_mut(stream.0).addr()));
        let picked = std::ptr::from_ref(pick(&streams)).addr();
        let index = addresses.iter().position(|&address| address == picked);
        self.tap::<S>(1 + index.expect("one of the component's streams"))
    }

    /// Takes what has been emitted on the default stream since the last call.
    pub fn emitted(&mut self) -> Vec<<C::Out as Schema>::Values> {
        self.emitted.take()
    }

    /// Moves the clock, with the ticks, timers and windows that this brings.
    pub fn advance(&mut self, by: Duration) -> Result<(), RunError> {
        self.settle()?;
        self.simulation.advance(by)
    }

    fn settle(&mut self) -> Result<(), RunError> {
        let world = self.simulation.world()?;
        for spout in world
            .actors
            .iter()
            .filter(|actor| actor.state.place.is_spout)
        {
            spout.state.woken.set(true);
            spout.state.muted.set(spout.state.component == self.rank);
        }
        self.simulation.settle()
    }

    fn push<S: Schema>(&mut self, inlet: usize, row: Row<'_, S>) -> Result<(), RunError> {
        self.script.lock().tuples[inlet].push_back((self.fed, Box::new(OwnedRow::<S>::new(row))));
        self.fed += 1;
        self.settle()
    }
}

impl<B: DeclaredBolt + 'static> Rig<B> {
    /// Tests a bolt of any kind but a join.
    pub fn bolt(bolt: B) -> Self
    where
        AsBolt: Role<B>,
    {
        Self::new(AsBolt, bolt, |graph, script| {
            add_feeder::<B::In, B::Routing, 0>(graph, script, 1)
        })
    }

    /// Gives the bolt a tracked tuple. Tuples are numbered from zero, in the order in which they are fed.
    pub fn feed(&mut self, tuple: Row<'_, B::In>) -> Result<(), RunError> {
        self.push::<B::In>(0, tuple)
    }

    /// Moves event time on to `watermark`.
    pub fn watermark(&mut self, watermark: i64) -> Result<(), RunError> {
        self.script.lock().watermark = Some(watermark);
        self.settle()
    }

    /// Takes the numbers of the tuples that have been acked since the last call.
    pub fn acked(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.script.lock().acked)
    }

    /// Takes the numbers of the tuples that have failed since the last call.
    pub fn failed(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.script.lock().failed)
    }

    /// Ends the input, so that the bolt flushes, finishes and cleans up.
    pub fn finish(&mut self) -> Result<Report, RunError> {
        self.script.lock().is_done = true;
        self.settle()?;
        self.simulation.run()
    }
}

impl<J: DeclaredJoin + 'static> Rig<J> {
    /// Tests a join.
    pub fn join(join: J) -> Self
    where
        AsBolt: Role<J>,
    {
        Self::new(AsBolt, join, |graph, script| {
            add_feeder::<J::Left, J::Key, 0>(graph, script, 2);
            add_feeder::<J::Right, J::Key, 1>(graph, script, 2);
        })
    }

    /// Like [`feed`](Self::feed), on the left.
    pub fn feed_left(&mut self, tuple: Row<'_, J::Left>) -> Result<(), RunError> {
        self.push::<J::Left>(0, tuple)
    }

    /// Like [`feed`](Self::feed), on the right.
    pub fn feed_right(&mut self, tuple: Row<'_, J::Right>) -> Result<(), RunError> {
        self.push::<J::Right>(1, tuple)
    }
}

impl<S: DeclaredSpout + 'static> Rig<S> {
    /// Tests a spout. What it emits on its default stream stays pending until the test settles it.
    pub fn spout(spout: S) -> Self
    where
        AsSpout: Role<S>,
    {
        let rig = Self::new(AsSpout, spout, |_, _| {});
        if let Some(graph) = rig.graph.borrow_mut().as_mut() {
            let to = add(
                graph,
                AsBolt,
                "test",
                Keeper::<S::Out>(rig.guards.clone(), PhantomData),
            );
            graph.link::<S::Out, AnyRouting, 0>(0, 0, to);
        }
        rig
    }

    /// Calls `next_tuple` once, unless the spout is done.
    pub fn next_tuple(&mut self) -> Result<(), RunError> {
        self.settle()?;
        let world = self.simulation.world()?;
        let spout = &world.actors[0];
        spout.state.muted.set(false);
        world.step(spout, true);
        self.settle()
    }

    /// Acks a tuple. They are numbered from zero, in the order in which they were emitted.
    ///
    /// # Panics
    /// If that tuple is not pending.
    pub fn ack(&mut self, tuple: usize) -> Result<(), RunError> {
        self.guard(tuple).ack();
        self.settle()
    }

    /// Like [`ack`](Self::ack), but fails it.
    pub fn fail(&mut self, tuple: usize) -> Result<(), RunError> {
        self.guard(tuple).fail();
        self.settle()
    }

    /// Whether the spout has said that it is done, has no pending message, and has been closed.
    pub fn has_ended(&mut self) -> bool {
        self.simulation
            .world()
            .map_or(true, |world| world.actors[0].state.ended.get())
    }

    fn guard(&mut self, tuple: usize) -> Held {
        let guard = self.guards.lock().get_mut(tuple).and_then(Option::take);
        guard.unwrap_or_else(|| panic!("tuple {tuple} is not pending"))
    }
}
