//! One topology across several processes, for an engine that places them and carries their frames.
//!
//! The engine starts the same program in each process, tells it its [`Post`], and gives it a [`Network`]
//! that may lose, repeat and reorder frames. When a [`Worker`] returns an error, or one dies, the others
//! return an error too. The engine then starts them all again, and they go on from the last checkpoint.
//! It needs no more than that.

// Each process has the whole roster, and runs some of its tasks. Lanes that lead to the others end at
// the envoy, one thread that writes their tuples into frames and reads frames into lanes.
mod channel;
mod envoy;
mod frame;
mod lanes;
mod loans;
mod muster;
mod peers;
mod status;
mod vetting;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use self::envoy::Envoy;
pub use self::frame::LARGEST_FRAME;
use self::muster::{muster, share_start};
use self::peers::Peers;
pub use self::vetting::{Vetted, vet};
use crate::error::RunError;
use crate::executor::supervisor::supervise;
use crate::run::doorbell::Doorbell;
use crate::run::report::{Ending, Report};
use crate::topology::Topology;
use crate::topology::lower::{Lowered, plan};

/// A worker's place in a run. Addresses are the engine's own.
#[derive(Clone, Debug)]
pub struct Post {
    /// Where frames reach this worker.
    pub address: u32,
    /// That of the worker that gathers the others and stores checkpoints.
    pub leader: u32,
    /// The component and index of each task that it runs. Every bolt's task is at one worker. The leader
    /// also runs any spout's task that is at none.
    pub tasks: Vec<(String, usize)>,
    /// What [`vet`] gave when the topology was submitted.
    pub vetted: Vetted,
}

/// Carries frames to other workers.
pub trait Network: Send {
    /// Sends one frame of at most [`LARGEST_FRAME`] bytes. An error ends the run.
    fn send(&mut self, to: u32, frame: &[u8]) -> io::Result<()>;
}

/// Hands a worker the frames that were sent to it.
#[derive(Clone)]
pub struct Letterbox {
    frames: Sender<Vec<u8>>,
    bell: Arc<Doorbell>,
}

impl Letterbox {
    /// It never blocks. Senders keep what is on its way to a few megabytes each.
    pub fn deliver(&self, frame: Vec<u8>) {
        _ = self.frames.send(frame);
        self.bell.ring();
    }
}

/// This process's part of a run.
pub struct Worker<'build, 'run> {
    topology: Topology<'build, 'run>,
    post: Post,
    peers: Peers,
}

impl<'build, 'run> Worker<'build, 'run> {
    /// Every worker of a run must be given the same topology.
    pub fn new(
        topology: Topology<'build, 'run>,
        post: Post,
        network: impl Network + 'static,
    ) -> (Self, Letterbox) {
        let (frames, arrivals) = mpsc::channel();
        let bell = Arc::clone(&topology.run.envoy);
        let peers = Peers::new(post.address, post.leader, Box::new(network), arrivals);
        (
            Self {
                topology,
                post,
                peers,
            },
            Letterbox { frames, bell },
        )
    }

    /// Waits for the other workers, and then runs until every task of every worker has ended. The report
    /// is of all of them.
    pub fn run(self) -> Result<Report, RunError> {
        let Self {
            topology,
            post,
            mut peers,
        } = self;
        let outcome = Self::join_in(topology, &post, &mut peers);
        match &outcome {
            Err(error) => peers.abort(Some(error.to_string())),
            Ok(report) if report.ending == Ending::Cancelled => peers.abort(None),
            Ok(_) => {}
        }
        outcome
    }

    fn join_in(
        mut topology: Topology<'_, '_>,
        post: &Post,
        peers: &mut Peers,
    ) -> Result<Report, RunError> {
        // A count such as `cores()` differs between machines.
        topology
            .settings
            .task_counts
            .clone_from(&post.vetted.widths);
        let mut plan = plan(topology)?;
        let hosts = muster(&plan, post, peers).map_err(RunError::new)?;
        share_start(&mut plan, post, peers)?;

        let mut assignments =
            plan.wire(|component, task| hosts.of(component, task) == post.address);
        let coordinator = plan.seat(&mut assignments);
        let board = coordinator
            .as_ref()
            .map(|coordinator| Arc::clone(&coordinator.board));
        let envoy = Envoy::new(&plan, &hosts, &mut assignments, board, peers)?;
        let tasks = plan
            .members
            .into_iter()
            .flat_map(|member| member.tasks)
            .zip(assignments);
        let lowered = Lowered {
            run: plan.run,
            tasks: tasks
                .zip(&hosts.addresses)
                .filter(|(_, host)| **host == post.address)
                .map(|(task, _)| task)
                .collect(),
            coordinator: coordinator.filter(|_| post.address == post.leader),
        };
        let (run, crew) = lowered.into_crew();
        std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().name("stormy-envoy".into());
            builder
                .spawn_scoped(scope, || envoy.run())
                .map_err(RunError::new)?;
            supervise(&run, crew)
        })
    }
}

#[cfg(test)]
mod fuzz;
