//! Gathering the workers, and giving them the same checkpoint to start from.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::Post;
use super::frame::{Frame, Message};
use super::peers::{Cancelled, Peers};
use crate::checkpoint::format::name_of;
use crate::checkpoint::memory::MemoryStore;
use crate::error::{Result, RunError};
use crate::topology::lower::Plan;

const REPEAT: Duration = Duration::from_millis(50);

/// Where each task runs.
pub(super) struct Hosts {
    /// In the roster's order.
    pub addresses: Vec<u32>,
    /// The position in the roster of each component's first task.
    firsts: Vec<usize>,
}

impl Hosts {
    pub fn position(&self, component: usize, task: usize) -> usize {
        self.firsts[component] + task
    }

    pub fn of(&self, component: usize, task: usize) -> u32 {
        self.addresses[self.position(component, task)]
    }
}

pub(super) fn muster(plan: &Plan<'_>, post: &Post, peers: &mut Peers) -> Result<Hosts> {
    let tasks = plan
        .members
        .iter()
        .flat_map(|member| (0..member.tasks.len()).map(|task| (member.place, task)));
    let (tasks, mut own) = (Vec::from_iter(tasks), Vec::new());
    for (name, index) in &post.tasks {
        let at = tasks
            .iter()
            .position(|(place, task)| place.component == name && task == index);
        own.push(at.ok_or_else(|| format!("the topology has no task {index} of `{name}`"))? as u32);
    }
    let is_spout = Vec::from_iter(tasks.iter().map(|(place, _)| place.is_spout));
    let addresses = match post.address == post.leader {
        true => gather(plan, own, &is_spout, peers)?,
        false => report(plan, &own, peers)?,
    };
    if addresses.len() != tasks.len() {
        return Err("the leading worker runs another topology".into());
    }
    let firsts = (0..tasks.len()).filter(|&at| tasks[at].1 == 0).collect();
    Ok(Hosts { addresses, firsts })
}

fn next_frame(plan: &Plan<'_>, peers: &mut Peers) -> Result<Option<Frame>> {
    if plan.run.aborted.get() {
        return Err(Cancelled.into());
    }
    peers.next_frame(REPEAT)
}

/// Waits for the workers that have all the bolts' tasks between them.
fn gather(
    plan: &Plan<'_>,
    own: Vec<u32>,
    is_spout: &[bool],
    peers: &mut Peers,
) -> Result<Vec<u32>> {
    let mut workers = BTreeMap::from([(peers.address, (peers.process, own))]);
    loop {
        let mut hosts = Vec::from_iter(
            is_spout
                .iter()
                .map(|&is_spout| is_spout.then_some(peers.address)),
        );
        for (&address, (_, tasks)) in &workers {
            for &task in tasks {
                *hosts
                    .get_mut(task as usize)
                    .ok_or("a worker runs another topology")? = Some(address);
            }
        }
        if let Some(hosts) = hosts.into_iter().collect::<Option<Vec<_>>>() {
            let epoch = peers.process;
            peers.begin(
                epoch,
                &hosts,
                workers.values().map(|(process, _)| *process).collect(),
            );
            // Answered as they would be if they asked again, so that none waits while the store is read.
            workers.remove(&peers.address);
            for (from, (process, tasks)) in workers {
                peers.take(Frame::Hello {
                    from,
                    process,
                    tasks,
                })?;
            }
            return Ok(hosts);
        }
        match next_frame(plan, peers)? {
            Some(Frame::Hello {
                from,
                process,
                tasks,
            }) => {
                // The engine has moved tasks, and an earlier claim to them is out of date.
                workers.retain(|&address, (_, others)| {
                    address == peers.address || !others.iter().any(|task| tasks.contains(task))
                });
                workers.entry(from).or_insert((process, tasks));
            }
            Some(frame) => peers.take(frame)?,
            None => {}
        }
    }
}

fn report(plan: &Plan<'_>, own: &[u32], peers: &mut Peers) -> Result<Vec<u32>> {
    let mut next_hello = Instant::now();
    loop {
        if next_hello <= Instant::now() {
            let (from, process, tasks) = (peers.address, peers.process, own.to_vec());
            peers.send_frame(
                peers.leader,
                &Frame::Hello {
                    from,
                    process,
                    tasks,
                },
            )?;
            next_hello = Instant::now() + REPEAT;
        }
        if let Some(Frame::Plan {
            epoch,
            process,
            hosts,
        }) = next_frame(plan, peers)?
            && process == peers.process
        {
            peers.begin(epoch, &hosts, Vec::new());
            return Ok(hosts);
        }
    }
}

/// Only the leader opens the store. The others restore from the files that it sends.
pub(super) fn share_start(
    plan: &mut Plan<'_>,
    post: &Post,
    peers: &mut Peers,
) -> Result<(), RunError> {
    if post.address == post.leader {
        plan.recover()?;
        let start = start_of(plan, post).map_err(RunError::new)?;
        peers.broadcast(&start);
        return Ok(());
    }
    let files;
    (plan.seed, files) = await_start(plan, peers).map_err(RunError::new)?;
    plan.keeping.is_off = files.files().is_empty();
    plan.keeping.store = Some(Box::new(files));
    plan.recover()
}

fn start_of(plan: &Plan<'_>, post: &Post) -> Result<Message> {
    let mut files = Vec::new();
    if let Some(recovery) = &plan.recovery {
        if post.vetted.series != Some(recovery.last().series) {
            return Err(format!(
                "{} does not have the checkpoints that it had at submission; every worker must reach the same store",
                recovery.archive.place()
            )
            .into());
        }
        for file in &recovery.chain {
            files.push((file.number, file.encode()?.concat().into()));
        }
    }
    Ok(Message::Start {
        seed: plan.seed,
        files,
    })
}

fn await_start(plan: &Plan<'_>, peers: &mut Peers) -> Result<(u64, MemoryStore)> {
    loop {
        // Workers that have started may already be sending tuples, which stay in the inbox.
        let from_leader = peers
            .inbox
            .iter()
            .position(|(from, _)| *from == peers.leader);
        if let Some((_, message)) = from_leader.and_then(|at| peers.inbox.remove(at)) {
            let Message::Start { seed, files } = message else {
                return Err("the leading worker sent no start".into());
            };
            let store = MemoryStore::new();
            store.files().extend(
                files
                    .into_iter()
                    .map(|(number, file)| (name_of(number), file.into())),
            );
            return Ok((seed, store));
        }
        if let Some(frame) = next_frame(plan, peers)? {
            peers.take(frame)?;
        }
        peers.flush(Instant::now())?;
    }
}
