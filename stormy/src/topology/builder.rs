//! Collects the components of a topology, erasing their types.

use std::marker::PhantomData;

use super::Topology;
use super::port::Link;
use crate::checkpoint::participant::AnyParticipant;
use crate::component::declared::{
    Component, DeclaredBolt, DeclaredJoin, DeclaredSpout, Launch, Side,
};
use crate::error::Result;
use crate::executor::task::{Assignment, Life, Profile, Runner, Task};

/// Builds one task's component.
type Factory<'build, 'run> = Box<dyn FnMut() -> Result<Box<dyn Built<'run> + 'run>> + 'build>;

/// One task's component, before it has its queues.
pub trait Built<'run> {
    fn profile(&mut self) -> Result<Profile>;
    fn table_shape(&self) -> Result<String>;
    fn participant(&mut self) -> AnyParticipant<'_>;
    fn into_task(self: Box<Self>, assignment: Assignment) -> Box<dyn Task + 'run>;

    /// Gives the body of a thread that runs its task to the end.
    fn launch(self: Box<Self>, assignment: Assignment) -> Launch<'run>;
}

impl<'run, C: Component<Kind: Runner<C>> + Send + 'run> Built<'run> for C {
    fn profile(&mut self) -> Result<Profile> {
        let mut profile = C::Kind::profile(self)?;
        profile.makes_time |= C::STAMPS;
        Ok(profile)
    }

    fn table_shape(&self) -> Result<String> {
        C::Kind::table_shape(self)
    }

    fn participant(&mut self) -> AnyParticipant<'_> {
        Component::participant(self)
    }

    fn into_task(self: Box<Self>, assignment: Assignment) -> Box<dyn Task + 'run> {
        C::Kind::task(*self, assignment)
    }

    fn launch(self: Box<Self>, assignment: Assignment) -> Launch<'run> {
        let run = |component, assignment: Assignment| {
            let context = assignment.context.clone();
            Life::new(C::Kind::task(component, assignment), context).run_to_end();
        };
        Component::launch(*self, run, assignment)
    }
}

pub(super) struct Declaration<'build, 'run> {
    pub name: &'static str,
    pub type_name: &'static str,
    pub is_spout: bool,
    /// How far down the graph it is: it comes after all that feed it.
    pub rank: usize,
    /// `None` for a single value, which cannot be built again.
    pub tasks: Option<usize>,
    pub factory: Factory<'build, 'run>,
}

#[derive(Default)]
pub struct Graph<'build, 'run> {
    pub(super) components: Vec<Declaration<'build, 'run>>,
    pub(super) links: Vec<Link>,
}

/// The right-hand side of a declaration.
pub struct Instances<'build, C> {
    tasks: Option<usize>,
    build: Box<dyn FnMut() -> Result<C> + 'build>,
}

impl<'build, C> Instances<'build, C> {
    pub fn one(component: C) -> Self
    where
        C: 'build,
    {
        let mut component = Some(component);
        Self {
            tasks: None,
            build: Box::new(move || Ok(component.take().expect("a single value has one task"))),
        }
    }

    pub fn many(tasks: usize, build: impl FnMut() -> Result<C> + 'build) -> Self {
        Self {
            tasks: Some(tasks),
            build: Box::new(build),
        }
    }
}

/// A declared component, for edges to refer to.
pub struct Node<C> {
    pub(super) rank: usize,
    component: PhantomData<fn() -> C>,
}

impl<C> Node<C> {
    pub(super) fn at(rank: usize) -> Self {
        Self {
            rank,
            component: PhantomData,
        }
    }
}

impl<J: DeclaredJoin> Node<J> {
    pub fn left(&self) -> Node<Side<J::Left, J::Key, 0>> {
        Node::at(self.rank)
    }

    pub fn right(&self) -> Node<Side<J::Right, J::Key, 1>> {
        Node::at(self.rank)
    }
}

/// How a component is declared: as a spout or as a bolt.
pub trait Role<C> {
    const IS_SPOUT: bool;

    fn erase<'run>(component: C) -> Box<dyn Built<'run> + 'run>
    where
        C: 'run;
}

pub struct AsSpout;
pub struct AsBolt;

macro_rules! role {
    ($role:ty, $declared:path, $is_spout:literal) => {
        impl<C: $declared + Component<Kind: Runner<C>> + Send> Role<C> for $role {
            const IS_SPOUT: bool = $is_spout;

            fn erase<'run>(component: C) -> Box<dyn Built<'run> + 'run>
            where
                C: 'run,
            {
                Box::new(component)
            }
        }
    };
}

role!(AsSpout, DeclaredSpout, true);
role!(AsBolt, DeclaredBolt, false);

impl<'build, 'run> Graph<'build, 'run> {
    pub fn declare<R: Role<C> + 'static, C: 'run + 'build>(
        &mut self,
        _: R,
        name: &'static str,
        rank: usize,
        instances: Instances<'build, C>,
    ) -> Node<C> {
        let Instances { tasks, mut build } = instances;
        let factory: Factory<'build, 'run> = Box::new(move || build().map(R::erase));
        self.components.push(Declaration {
            name,
            type_name: std::any::type_name::<C>(),
            is_spout: R::IS_SPOUT,
            rank,
            tasks,
            factory,
        });
        Node::at(rank)
    }

    pub(crate) fn len(&self) -> usize {
        self.components.len()
    }

    pub fn finish(mut self) -> Topology<'build, 'run> {
        self.components.sort_by_key(|component| component.rank);
        Topology {
            graph: self,
            settings: Default::default(),
            keeping: Default::default(),
            run: Default::default(),
        }
    }
}
