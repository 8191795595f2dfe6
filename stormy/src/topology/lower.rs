//! Turns a graph into tasks, with a lane for every pair of tasks that an edge joins.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Topology;
use super::builder::{Built, Declaration};
use super::port::{LaneCounts, Link};
use super::recovery::{Recovery, recover};
use super::survey::{Member, survey};
use crate::checkpoint::coordinator::Coordinator;
use crate::checkpoint::seat::Seat;
use crate::error::{Place, RunError};
use crate::executor::supervisor::Crew;
use crate::executor::task::Assignment;
use crate::metrics::meters::Meters;
use crate::metrics::snapshot::EdgeProbe;
use crate::run::context::Context;
use crate::run::settings::Settings;
use crate::run::shared::{Roster, Run, TaskState};
use crate::transport::inbox::LooseLane;

/// Each task is a thread, and has a lane to every task that it feeds.
const MOST_TASKS: usize = 1024;

/// A run that is ready to start.
pub(crate) struct Lowered<'run> {
    pub run: Arc<Run>,
    pub tasks: Vec<(Box<dyn Built<'run> + 'run>, Assignment)>,
    pub coordinator: Option<Coordinator>,
}

impl<'run> Lowered<'run> {
    pub fn into_crew(self) -> (Arc<Run>, Crew<'run>) {
        let tasks = self.tasks.into_iter();
        let tasks =
            tasks.map(|(built, assignment)| (assignment.context.clone(), built.launch(assignment)));
        (
            self.run,
            Crew {
                tasks: tasks.collect(),
                coordinator: self.coordinator,
            },
        )
    }
}

pub(crate) fn lower<'run>(topology: Topology<'_, 'run>) -> Result<Lowered<'run>, RunError> {
    let control = topology.control();
    let Topology {
        graph,
        settings,
        keeping,
        run,
    } = topology;
    if settings.max_pending == Some(0) {
        return Err(RunError::new(
            "max pending is zero, so no spout could ever emit",
        ));
    }
    let widths = widths(&graph.components, &settings)?;
    let members = graph.components.into_iter().zip(widths).map(build);
    let mut members = members.collect::<Result<Vec<_>, _>>()?;
    survey(&mut members, &graph.links)?;
    for (name, rate) in &settings.failure_rates {
        let names = members.iter().map(|member| member.place.component);
        let at = position(names, name, "fail the tuples of")?;
        members[at].duties.failure_rate = *rate;
    }
    let seed = settings
        .seed
        .unwrap_or_else(|| std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()));
    let recovery = recover(keeping, &mut members, &graph.links, seed, &control)?;
    if recovery.is_none() {
        for member in &mut members {
            (member.duties.guards_state, member.duties.feeds_state) = (false, false);
        }
    }
    let seed = recovery.as_ref().map_or(seed, |recovery| recovery.seed);
    let contexts = enrol(&members, settings, seed, &run);
    let mut assignments: Vec<_> = connect(&graph.links, &members, &contexts, &run)
        .into_iter()
        .flatten()
        .collect();
    let coordinator = recovery.map(|recovery| seat(recovery, &mut assignments, &run));
    let tasks = members
        .into_iter()
        .flat_map(|member| member.tasks)
        .zip(assignments)
        .collect();
    Ok(Lowered {
        run,
        tasks,
        coordinator,
    })
}

fn build<'run>(
    (mut component, width): (Declaration<'_, 'run>, usize),
) -> Result<Member<'run>, RunError> {
    let place = |task| Place {
        is_spout: component.is_spout,
        component: component.name,
        task,
    };
    let tasks = (0..width)
        .map(|task| (component.factory)().map_err(|cause| RunError::at(place(task), None, cause)));
    Member::new(place(0), tasks.collect::<Result<_, _>>()?)
}

/// Gives every task its side of checkpoints, and returns the other side.
fn seat(recovery: Recovery, assignments: &mut [Assignment], run: &Arc<Run>) -> Coordinator {
    let publishes = recovery.layouts.iter().any(|layout| layout.publishes);
    let coordinator = Coordinator::new(run, recovery.archive, recovery.series, recovery.layouts);
    for (index, Assignment { context, seat, .. }) in assignments.iter_mut().enumerate() {
        let (board, legacy) = (
            Arc::clone(&coordinator.board),
            Arc::clone(&recovery.legacies[context.state.component]),
        );
        *seat = Some(Seat::new(board, index, context.clone(), legacy, publishes));
    }
    coordinator
}

/// Finds the component that something is to be done to.
pub(super) fn position(
    names: impl Iterator<Item = &'static str>,
    name: &str,
    act: &str,
) -> Result<usize, RunError> {
    let names = Vec::from_iter(names);
    names
        .iter()
        .position(|&known| known == name)
        .ok_or_else(|| {
            RunError::new(format!(
                "cannot {act} `{name}`: the components are `{}`",
                names.join("`, `")
            ))
        })
}

/// The number of tasks of each component.
pub(super) fn widths(
    components: &[Declaration<'_, '_>],
    settings: &Settings,
) -> Result<Vec<usize>, RunError> {
    let mut widths: Vec<_> = components
        .iter()
        .map(|component| component.tasks.unwrap_or(1))
        .collect();
    for (name, count) in &settings.task_counts {
        let at = position(
            components.iter().map(|component| component.name),
            name,
            "set the tasks of",
        )?;
        if components[at].tasks.is_none() && *count != 1 {
            return Err(RunError::new(format!(
                "`{name}` is a single value and cannot have {count} tasks; declare it as `{name}[n]`"
            )));
        }
        widths[at] = *count;
    }
    for width in &mut widths {
        *width = settings.max_tasks.min(*width);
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
    members: &[Member<'_>],
    settings: Settings,
    seed: u64,
    run: &Arc<Run>,
) -> Vec<Vec<Context>> {
    let began = run.clock.now();
    let tasks_of = |(index, member): (usize, &Member<'_>)| {
        let context = |task| {
            let mut state = TaskState::new(
                Place {
                    task,
                    ..member.place
                },
                index,
                member.tasks.len(),
            );
            state.duties = member.duties;
            state.meters = Meters::new(began);
            Context {
                run: Arc::clone(run),
                state: Arc::new(state),
            }
        };
        (0..member.tasks.len()).map(context).collect()
    };
    let contexts: Vec<Vec<Context>> = members.iter().enumerate().map(tasks_of).collect();
    let tasks: Vec<_> = contexts
        .iter()
        .flatten()
        .map(|context| Arc::clone(&context.state))
        .collect();
    run.spouts_with_input.store(
        tasks.iter().filter(|task| task.place.is_spout).count(),
        Ordering::SeqCst,
    );
    let components = members
        .iter()
        .map(|member| member.place.component)
        .collect();
    run.roster.get_or_init(|| Roster {
        settings,
        components,
        tasks,
        seed,
        began,
    });
    contexts
}

fn connect(
    links: &[Link],
    members: &[Member<'_>],
    contexts: &[Vec<Context>],
    run: &Run,
) -> Vec<Vec<Assignment>> {
    let unwired = |context: &Context| Assignment {
        context: context.clone(),
        edges: Vec::new(),
        lanes: Vec::new(),
        seat: None,
    };
    let mut assignments: Vec<Vec<_>> = contexts
        .iter()
        .map(|tasks| tasks.iter().map(unwired).collect())
        .collect();
    let in_run = links
        .iter()
        .map(|link| contexts[link.from].len() * contexts[link.to].len())
        .sum();
    let mut probes = Vec::new();
    for link in links {
        let mut probe = EdgeProbe {
            from: link.from,
            stream: link.stream_name,
            to: link.to,
            lanes: Vec::new(),
        };
        let into_task = links
            .iter()
            .filter(|other| other.to == link.to)
            .map(|other| contexts[other.from].len())
            .sum();
        for (task, sender) in contexts[link.from].iter().enumerate() {
            let (edge, lanes, positions) =
                (link.connect)(sender, &contexts[link.to], LaneCounts { in_run, into_task });
            probe.lanes.push(positions);
            assignments[link.from][task].edges.push((link.stream, edge));
            assignments[link.to]
                .iter_mut()
                .zip(lanes)
                .for_each(|(assignment, receiver)| {
                    assignment.lanes.push(LooseLane {
                        receiver,
                        inlet: link.inlet,
                        timed: members[link.from].sends_time(),
                    })
                });
        }
        probes.push(probe);
    }
    run.edges.get_or_init(|| probes);
    assignments
}
