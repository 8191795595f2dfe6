//! What can be told about a topology before it is sent to a cluster.

use serde::{Deserialize, Serialize};

use super::crossing::crossings;
use crate::error::RunError;
use crate::topology::Topology;
use crate::topology::lower::plan;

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
