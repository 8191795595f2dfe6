//! Swapping a component for a stand-in.

use super::Topology;
use super::builder::{AsBolt, AsSpout, Instances, Role};
use super::lower::position;
use super::port::Type;
use crate::component::declared::{Component, DeclaredBolt};
use crate::error::RunError;
use crate::tuple::hash::AnyRouting;

impl<'build, 'run: 'build> Topology<'build, 'run> {
    /// Swaps a spout for one task of another with the same output, such as a connector for a list.
    /// Edges from its named streams go with it.
    pub fn replace_spout<C: Component + 'run>(self, name: &str, spout: C) -> Result<Self, RunError>
    where
        AsSpout: Role<C>,
    {
        self.replace(AsSpout, name, spout, None)
    }

    /// Swaps a bolt for one task of another that has no key, such as a connector for
    /// [`Collected`](crate::builtin::Collected). It must read fields of the same types in the same order,
    /// whatever their names, and have the same output. Edges from its named streams go with it.
    pub fn replace_bolt<C>(self, name: &str, bolt: C) -> Result<Self, RunError>
    where
        C: DeclaredBolt<Routing = AnyRouting> + 'run,
        AsBolt: Role<C>,
    {
        self.replace(AsBolt, name, bolt, Some(Type::of_fields::<C::In>()))
    }

    fn replace<R: Role<C> + 'static, C: Component + 'run>(
        mut self,
        role: R,
        name: &str,
        component: C,
        reads: Option<Type>,
    ) -> Result<Self, RunError> {
        let graph = &mut self.graph;
        let at = position(
            graph.components.iter().map(|component| component.name),
            name,
            "replace",
        )?;
        let refuse = |why: String| Err(RunError::new(format!("cannot replace `{name}`: {why}")));
        if graph.components[at].is_spout != R::IS_SPOUT {
            return refuse("one is a spout and the other a bolt".into());
        }
        graph
            .links
            .retain(|link| link.from != at || link.stream == 0);
        for link in &graph.links {
            let (verb, old, new) = match reads {
                _ if link.from == at => ("emits", link.schema, Type::of::<C::Out>()),
                _ if link.to == at && link.inlet > 0 => return refuse("it is a join".into()),
                Some(reads) if link.to == at => ("reads", link.delivers, reads),
                _ => continue,
            };
            if old.id != new.id {
                return refuse(format!(
                    "it {verb} `{}`, but its stand-in {verb} `{}`",
                    old.name, new.name
                ));
            }
        }
        graph.declare(
            role,
            graph.components[at].name,
            at,
            Instances::one(component),
        );
        graph.components.swap_remove(at);
        self.settings
            .task_counts
            .retain(|(counted, _)| counted != name);
        Ok(self)
    }
}
