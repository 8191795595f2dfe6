//! What can be told about a topology before it is sent to a cluster.

use serde::{Deserialize, Serialize};

use crate::error::RunError;
use crate::topology::Topology;
use crate::topology::lower::{Plan, plan};
use crate::tuple::wire::Codecs;

/// What all the workers of a run must agree on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vetted {
    pub(super) widths: Vec<(String, usize)>,
    /// That of the checkpoints in the store.
    pub(super) series: Option<u64>,
}

/// Refuses a topology that could not run across processes, or could not go on from its checkpoint. It
/// builds the components, but starts none.
pub fn vet(topology: Topology<'_, '_>) -> Result<Vetted, RunError> {
    let mut plan = plan(topology)?;
    crossings(&plan)?;
    let stateful = plan
        .members
        .iter()
        .find(|member| member.duties.guards_state);
    match (&plan.keeping.store, stateful) {
        _ if plan.keeping.is_off => {}
        (Some(store), _) if !store.is_shared() => {
            return Err(RunError::new(format!(
                "the workers would not find the checkpoints in `{store}`; give the absolute path of a directory that all of them share"
            )));
        }
        (None, Some(member)) => {
            return Err(member.refuse(
                "it has state, which needs a store that all workers reach: HDFS, Redis, or a shared directory given by `--state-dir`",
            ));
        }
        _ => {}
    }
    plan.recover()?;
    let widths = plan
        .members
        .iter()
        .map(|member| (member.place.component.into(), member.tasks.len()));
    Ok(Vetted {
        widths: widths.collect(),
        series: plan
            .recovery
            .as_ref()
            .map(|recovery| recovery.last().series),
    })
}

/// The codecs for all of a run's edges, since an engine may put any two tasks apart.
pub(super) fn crossings(plan: &Plan<'_>) -> Result<Codecs, RunError> {
    let mut codecs = Codecs::default();
    for register in plan.links.iter().flat_map(|link| link.crossing.register) {
        register(&mut codecs);
    }
    for link in &plan.links {
        (link.crossing.check)(&codecs).map_err(|name| {
            let from = plan.members[link.from].place.component;
            plan.members[link.to].refuse(format!(
                "it reads a field of type `{name}` from `{from}`, which cannot cross to another process; use `str` for text, or derive `Serialize` and `Deserialize` and name the type in a schema"
            ))
        })?;
    }
    Ok(codecs)
}
