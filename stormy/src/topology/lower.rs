//! Turns a graph into tasks, with a lane for every pair of tasks that an edge joins.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::builder::{Declaration, Graph};
use super::port::{LaneCounts, Link};
use crate::component::declared::Launch;
use crate::error::{Place, RunError};
use crate::executor::task::Assignment;
use crate::run::context::Context;
use crate::run::settings::Settings;
use crate::run::shared::{Roster, Run, TaskState};

/// Each task is a thread, and has a lane to every task that it feeds.
const MOST_TASKS: usize = 1024;

pub(super) fn lower<'run>(
    graph: Graph<'_, 'run>,
    settings: Settings,
    run: &Arc<Run>,
) -> Result<Vec<(Context, Launch<'run>)>, RunError> {
    let Graph {
        mut components,
        links,
    } = graph;
    if settings.max_pending == Some(0) {
        return Err(RunError::new(
            "max pending is zero, so no spout could ever emit",
        ));
    }
    let widths = widths(&components, &settings)?;
    let contexts = enrol(&components, &widths, settings, run);
    let assignments = connect(&links, &contexts);
    let mut tasks = Vec::new();
    for (component, assignments) in components.iter_mut().zip(assignments) {
        for assignment in assignments {
            let context = assignment.context.clone();
            let unassigned = (component.factory)()
                .map_err(|cause| RunError::at(context.state.place, None, cause))?;
            tasks.push((context, unassigned(assignment)));
        }
    }
    Ok(tasks)
}

/// The number of tasks of each component.
fn widths(components: &[Declaration<'_, '_>], settings: &Settings) -> Result<Vec<usize>, RunError> {
    let mut widths: Vec<_> = components
        .iter()
        .map(|component| component.tasks.unwrap_or(1))
        .collect();
    for (name, count) in &settings.task_counts {
        let Some(at) = components
            .iter()
            .position(|component| component.name == name)
        else {
            let names = components
                .iter()
                .map(|component| component.name)
                .collect::<Vec<_>>()
                .join("`, `");
            return Err(RunError::new(format!(
                "cannot set the tasks of `{name}`: the components are `{names}`"
            )));
        };
        if components[at].tasks.is_none() && *count != 1 {
            return Err(RunError::new(format!(
                "`{name}` is a single value and cannot have {count} tasks; declare it as `{name}[n]`"
            )));
        }
        widths[at] = *count;
    }
    match components
        .iter()
        .zip(&widths)
        .find(|(_, width)| !(1..=MOST_TASKS).contains(width))
    {
        Some((Declaration { name, .. }, width)) => Err(RunError::new(format!(
            "`{name}` has {width} tasks, but needs from 1 to {MOST_TASKS}"
        ))),
        None => Ok(widths),
    }
}

/// Fixes the run's roster, and returns the contexts of each component's tasks.
fn enrol(
    components: &[Declaration<'_, '_>],
    widths: &[usize],
    settings: Settings,
    run: &Arc<Run>,
) -> Vec<Vec<Context>> {
    let tasks_of = |(index, component): (usize, &Declaration<'_, '_>)| {
        let context = |task| {
            let place = Place {
                is_spout: component.is_spout,
                component: component.name,
                task,
            };
            Context {
                run: Arc::clone(run),
                state: Arc::new(TaskState::new(place, index, widths[index])),
            }
        };
        (0..widths[index]).map(context).collect()
    };
    let contexts: Vec<Vec<Context>> = components.iter().enumerate().map(tasks_of).collect();
    let tasks: Vec<_> = contexts
        .iter()
        .flatten()
        .map(|context| Arc::clone(&context.state))
        .collect();
    run.spouts_with_input.store(
        tasks.iter().filter(|task| task.place.is_spout).count(),
        Ordering::SeqCst,
    );
    let components = components.iter().map(|component| component.name).collect();
    let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    run.roster.get_or_init(|| Roster {
        settings,
        components,
        tasks,
        seed,
    });
    contexts
}

fn connect(links: &[Link], contexts: &[Vec<Context>]) -> Vec<Vec<Assignment>> {
    let unwired = |context: &Context| Assignment {
        context: context.clone(),
        edges: Vec::new(),
        lanes: Vec::new(),
    };
    let mut assignments: Vec<Vec<_>> = contexts
        .iter()
        .map(|tasks| tasks.iter().map(unwired).collect())
        .collect();
    let in_run = links
        .iter()
        .map(|link| contexts[link.from].len() * contexts[link.to].len())
        .sum();
    for link in links {
        let into_task = links
            .iter()
            .filter(|other| other.to == link.to)
            .map(|other| contexts[other.from].len())
            .sum();
        for (task, sender) in contexts[link.from].iter().enumerate() {
            let (edge, lanes) =
                (link.connect)(sender, &contexts[link.to], LaneCounts { in_run, into_task });
            assignments[link.from][task].edges.push((link.stream, edge));
            assignments[link.to]
                .iter_mut()
                .zip(lanes)
                .for_each(|(receiver, lane)| receiver.lanes.push(lane));
        }
    }
    assignments
}
