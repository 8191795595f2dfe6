//! Turns a graph into tasks, with a lane for every pair of tasks that an edge joins.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Topology;
use super::builder::{Built, Declaration};
use super::port::Link;
use super::recovery::{Keeping, Recovery, recover};
use super::survey::{Member, survey};
use crate::checkpoint::coordinator::Coordinator;
use crate::checkpoint::seat::Seat;
use crate::error::{Place, RunError};
use crate::executor::supervisor::Crew;
use crate::executor::task::Assignment;
use crate::run::context::Context;
use crate::run::control::Control;
use crate::run::meters::Meters;
use crate::run::meters::queues::EdgeProbe;
use crate::run::settings::Settings;
use crate::run::shared::{Roster, Run, TaskState};
use crate::transport::inbox::LooseLane;
use crate::transport::lane::{Backlog, LaneSpec};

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

/// A run whose components have been built and checked against each other.
pub(crate) struct Plan<'run> {
    pub run: Arc<Run>,
    pub members: Vec<Member<'run>>,
    pub links: Vec<Link>,
    pub keeping: Keeping,
    pub recovery: Option<Recovery>,
    pub seed: u64,
    settings: Settings,
}

pub(crate) fn lower<'run>(topology: Topology<'_, 'run>) -> Result<Lowered<'run>, RunError> {
    let mut plan = plan(topology)?;
    plan.recover()?;
    let mut assignments = plan.wire(|_, _| true);
    let coordinator = plan.seat(&mut assignments);
    let tasks = plan
        .members
        .into_iter()
        .flat_map(|member| member.tasks)
        .zip(assignments)
        .collect();
    Ok(Lowered {
        run: plan.run,
        tasks,
        coordinator,
    })
}

pub(crate) fn plan<'run>(topology: Topology<'_, 'run>) -> Result<Plan<'run>, RunError> {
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
    let seed = settings.seed.unwrap_or_else(crate::run::unguessable);
    Ok(Plan {
        run,
        members,
        links: graph.links,
        keeping,
        recovery: None,
        seed,
        settings,
    })
}

impl Plan<'_> {
    /// Opens the store, if the run takes checkpoints.
    pub fn recover(&mut self) -> Result<(), RunError> {
        let (keeping, control) = (
            std::mem::take(&mut self.keeping),
            Control(Arc::clone(&self.run)),
        );
        self.recovery = recover(keeping, &mut self.members, &self.links, self.seed, &control)?;
        match &self.recovery {
            Some(recovery) => self.seed = recovery.last().seed,
            None => self.members.iter_mut().for_each(|member| {
                (member.duties.guards_state, member.duties.feeds_state) = (false, false);
            }),
        }
        Ok(())
    }

    /// Makes every task's assignment, in the roster's order, with the lanes from the tasks that are in
    /// this process. `is_here` gets a component and the index of one of its tasks.
    pub fn wire(&self, is_here: impl Fn(usize, usize) -> bool) -> Vec<Assignment> {
        let contexts = self.enrol(&is_here);
        self.connect(&contexts, is_here)
            .into_iter()
            .flatten()
            .collect()
    }

    /// Gives every task its side of checkpoints, and returns the other side.
    pub fn seat(&mut self, assignments: &mut [Assignment]) -> Option<Coordinator> {
        let recovery = self.recovery.take()?;
        let (series, publishes) = (
            recovery.last().series,
            recovery.layouts.iter().any(|layout| layout.publishes),
        );
        let coordinator = Coordinator::new(&self.run, recovery.archive, series, recovery.layouts);
        for (index, Assignment { context, seat, .. }) in assignments.iter_mut().enumerate() {
            let legacy = Arc::clone(&recovery.legacies[context.state.component]);
            *seat = Some(Seat::new(
                Arc::clone(&coordinator.board),
                index,
                context.clone(),
                legacy,
                publishes,
            ));
        }
        Some(coordinator)
    }

    pub fn lane_spec(&self, link: &Link) -> LaneSpec {
        let width = |component: usize| self.members[component].tasks.len();
        let inputs = self.links.iter().filter(|other| other.to == link.to);
        LaneSpec {
            in_run: self
                .links
                .iter()
                .map(|link| width(link.from) * width(link.to))
                .sum(),
            into_task: inputs.map(|other| width(other.from)).sum(),
            backlog: if link.is_free && width(link.to) > 1 {
                Backlog::SHORT
            } else {
                Backlog::LONG
            },
        }
    }

    /// Fixes the run's roster, and returns the contexts of each component's tasks.
    fn enrol(&self, is_here: impl Fn(usize, usize) -> bool) -> Vec<Vec<Context>> {
        let (run, began) = (&self.run, self.run.clock.now());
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
                if !is_here(index, task) {
                    (state.work, state.room) = (Arc::clone(&run.envoy), Arc::clone(&run.envoy));
                }
                Context {
                    run: Arc::clone(run),
                    state: Arc::new(state),
                }
            };
            (0..member.tasks.len()).map(context).collect()
        };
        let contexts: Vec<Vec<Context>> = self.members.iter().enumerate().map(tasks_of).collect();
        let tasks = Vec::from_iter(
            contexts
                .iter()
                .flatten()
                .map(|context| Arc::clone(&context.state)),
        );
        let spouts = tasks.iter().filter(|task| task.place.is_spout);
        run.spouts_with_input
            .store(spouts.count(), Ordering::SeqCst);
        run.roster.get_or_init(|| Roster {
            settings: self.settings.clone(),
            components: self
                .members
                .iter()
                .map(|member| member.place.component)
                .collect(),
            tasks,
            seed: self.seed,
            began,
        });
        contexts
    }

    fn connect(
        &self,
        contexts: &[Vec<Context>],
        is_here: impl Fn(usize, usize) -> bool,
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
        let mut probes = Vec::new();
        for link in &self.links {
            let (spec, mut lanes) = (self.lane_spec(link), Vec::new());
            for (task, sender) in contexts[link.from]
                .iter()
                .enumerate()
                .filter(|&(task, _)| is_here(link.from, task))
            {
                let (edge, receivers, positions) = (link.connect)(sender, &contexts[link.to], spec);
                lanes.push(positions.into_iter().map(|lane| lane as _).collect());
                assignments[link.from][task].edges.push((link.stream, edge));
                for (assignment, receiver) in assignments[link.to].iter_mut().zip(receivers) {
                    assignment.lanes.push(self.loose_lane(link, receiver));
                }
            }
            probes.push(EdgeProbe {
                from: link.from,
                stream: link.stream_name,
                to: link.to,
                lanes,
            });
        }
        self.run.edges.get_or_init(|| probes);
        assignments
    }

    pub fn loose_lane(&self, link: &Link, receiver: Box<dyn Any + Send>) -> LooseLane {
        LooseLane {
            receiver,
            inlet: link.inlet,
            timed: self.members[link.from].sends_time(),
        }
    }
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
