//! Collects the components of a topology, erasing their types.

use std::marker::PhantomData;

use super::Topology;
use super::port::Link;
use crate::component::declared::{Component, DeclaredBolt, DeclaredSpout, Launch};
use crate::error::Result;
use crate::executor::task::{Assignment, Runner};

/// Builds one task's component. What it returns waits for that task's queues.
type Factory<'build, 'run> = Box<dyn FnMut() -> Result<Unassigned<'run>> + 'build>;
pub(super) type Unassigned<'run> = Box<dyn FnOnce(Assignment) -> Launch<'run> + 'run>;

pub(super) struct Declaration<'build, 'run> {
    pub name: &'static str,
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

/// How a component is declared: as a spout or as a bolt.
pub trait Role<C> {
    const IS_SPOUT: bool;

    fn launch<'run>(component: C, assignment: Assignment) -> Launch<'run>
    where
        C: 'run;
}

pub struct AsSpout;
pub struct AsBolt;

macro_rules! role {
    ($role:ty, $declared:path, $is_spout:literal) => {
        impl<C: $declared + Component<Kind: Runner<C>> + Send> Role<C> for $role {
            const IS_SPOUT: bool = $is_spout;

            fn launch<'run>(component: C, assignment: Assignment) -> Launch<'run>
            where
                C: 'run,
            {
                component.launch(C::Kind::run, assignment)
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
        let factory: Factory<'build, 'run> = Box::new(move || {
            let component = build()?;
            Ok(Box::new(move |assignment| R::launch(component, assignment)))
        });
        self.components.push(Declaration {
            name,
            is_spout: R::IS_SPOUT,
            rank,
            tasks,
            factory,
        });
        Node {
            rank,
            component: PhantomData,
        }
    }

    pub fn finish(mut self) -> Topology<'build, 'run> {
        self.components.sort_by_key(|component| component.rank);
        Topology {
            graph: self,
            settings: Default::default(),
            run: Default::default(),
        }
    }
}
