//! Sends a batch, round after round, until every command has its final reply.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use redis::{ServerError, Value, cmd};

use super::Delivery;
use super::batch::Batch;
use super::node::Setback;
use super::servers::{NodeId, Servers};
use crate::Redis;
use crate::error::{Error, Result, describe};

/// How long to wait for replicas before asking whether they are still replicas.
const REPLICA_PATIENCE: Duration = Duration::from_secs(1);

/// Error replies which mean that a command did not run, and may later.
const PASSING: [&str; 9] = [
    "BUSY",
    "CLUSTERDOWN",
    "LOADING",
    "MASTERDOWN",
    "MISCONF",
    "NOREPLICAS",
    "OOM",
    "READONLY",
    "TRYAGAIN",
];

pub(super) struct Exchange<'a> {
    pub redis: &'a Redis,
    pub servers: &'a mut Servers,
    pub batch: &'a Batch,
    pub delivery: Delivery,
    /// A place for each command's reply.
    pub replies: &'a mut [Value],
    pub wire: &'a mut Vec<u8>,
}

/// What a round left to do.
#[derive(Default)]
pub(super) struct Remainder<'a> {
    /// The commands to send in the next round, in order.
    pub commands: Vec<usize>,
    pub setback: Option<Setback>,
    /// Whether anything worse than a redirection or a missing script was met.
    pub needs_pause: bool,
    /// Keys of a slot in migration that are already on its next owner.
    migrated: HashMap<&'a [u8], NodeId>,
}

/// The commands of one round that go to one server.
struct Pipeline {
    node: NodeId,
    commands: Vec<usize>,
}

impl Remainder<'_> {
    pub fn all_of(batch: &Batch) -> Self {
        Self {
            commands: (0..batch.len()).collect(),
            ..Self::default()
        }
    }

    fn stall(&mut self, setback: Setback) {
        self.setback = Some(setback);
        self.needs_pause = true;
    }
}

impl<'a> Exchange<'a> {
    /// Sends to every server before reading from any, so that they work side by side.
    pub fn round(&mut self, todo: &Remainder<'a>) -> Result<Remainder<'a>> {
        let mut left = Remainder::default();
        let mut pipelines = self.split(todo);
        pipelines.retain(|pipeline| {
            let sent = self.send(pipeline, todo);
            // A command that was not sent whole did not run, so even a lone attempt may repeat.
            sent.map_err(|setback| {
                left.stall(setback);
                left.commands.extend(&pipeline.commands);
            })
            .is_ok()
        });
        // Every reply is read before any error is returned, to keep each connection in step.
        let received: Vec<_> = pipelines
            .iter()
            .map(|sent| self.receive(sent, todo))
            .collect();
        for (pipeline, received) in pipelines.iter().zip(received) {
            let lost = match received {
                Ok(confirmed) => self.shortfall(pipeline.node, confirmed)?,
                Err(Setback { server, cause }) if self.delivery == Delivery::AtMostOnce => {
                    return Err(Error::InDoubt { server, cause });
                }
                Err(setback) => Some(setback),
            };
            match lost {
                Some(setback) => {
                    left.stall(setback);
                    left.commands.extend(&pipeline.commands);
                }
                None => self.sift(pipeline, &mut left)?,
            }
        }
        left.commands.sort_unstable();
        Ok(left)
    }

    /// All commands on one key go to one server, which keeps them in order.
    fn split(&self, todo: &Remainder<'a>) -> Vec<Pipeline> {
        let mut pipelines: Vec<Pipeline> = Vec::new();
        for &index in &todo.commands {
            let key = self.batch.command(index).first_key();
            let node = todo
                .migrated
                .get(key)
                .copied()
                .unwrap_or_else(|| self.servers.owner(key));
            match pipelines.iter_mut().find(|pipeline| pipeline.node == node) {
                Some(pipeline) => pipeline.commands.push(index),
                None => pipelines.push(Pipeline {
                    node,
                    commands: vec![index],
                }),
            }
        }
        pipelines
    }

    fn send(&mut self, pipeline: &Pipeline, todo: &Remainder<'a>) -> Result<(), Setback> {
        self.wire.clear();
        for &index in &pipeline.commands {
            if self.needs_asking(index, todo) {
                cmd("ASKING").write_packed_command(self.wire);
            }
            self.batch.command(index).write_to(self.wire);
        }
        if let Some(replicas) = self.replicas_to_await(pipeline.node) {
            let patience = REPLICA_PATIENCE
                .min(self.redis.timeout / 2)
                .as_millis()
                .max(1);
            cmd("WAIT")
                .arg(replicas)
                .arg(patience)
                .write_packed_command(self.wire);
        }
        let node = &mut self.servers[pipeline.node];
        if self.delivery == Delivery::AtMostOnce {
            node.disconnect_if_idle();
        }
        node.connect(self.redis)?;
        node.send(self.wire)
    }

    /// Stores the replies, and returns the one to WAIT if that was sent.
    fn receive(
        &mut self,
        pipeline: &Pipeline,
        todo: &Remainder<'a>,
    ) -> Result<Option<Value>, Setback> {
        for &index in &pipeline.commands {
            if self.needs_asking(index, todo) {
                self.servers[pipeline.node].receive()?;
            }
            self.replies[index] = self.servers[pipeline.node].receive()?;
        }
        let awaited = self.replicas_to_await(pipeline.node);
        awaited
            .map(|_| self.servers[pipeline.node].receive())
            .transpose()
    }

    fn needs_asking(&self, index: usize, todo: &Remainder<'a>) -> bool {
        !todo.migrated.is_empty()
            && todo
                .migrated
                .contains_key(self.batch.command(index).first_key())
    }

    fn replicas_to_await(&self, node: NodeId) -> Option<usize> {
        let replicas = self.servers[node].replicas;
        let writes = matches!(self.delivery, Delivery::Repeatable | Delivery::Once);
        (writes && self.redis.waits_for_replicas && replicas > 0).then_some(replicas)
    }

    /// A write that a replica lacks would be lost if that replica took over.
    fn shortfall(&self, node: NodeId, confirmed: Option<Value>) -> Result<Option<Setback>> {
        let node = &self.servers[node];
        let cause = match confirmed {
            Some(Value::Int(count)) if count < node.replicas as i64 => {
                format!(
                    "only {count} of its {} replicas confirmed a write",
                    node.replicas
                )
            }
            Some(Value::ServerError(refusal)) if refusal.code() == "NOPERM" => {
                return Err(Error::refused("to wait for its replicas", &refusal));
            }
            Some(Value::ServerError(refusal)) => describe(&refusal),
            _ => return Ok(None),
        };
        Ok(Some(node.setback(cause)))
    }

    /// Picks out the commands to send again. Those that came after one of them on the
    /// same key go again too, even if they ran, so that the last write stays last.
    fn sift(&mut self, pipeline: &Pipeline, left: &mut Remainder<'a>) -> Result<()> {
        let mut held_back = HashSet::new();
        let mut lacks_script = false;
        for &index in &pipeline.commands {
            let key = || self.batch.command(index).first_key();
            let mut again = !held_back.is_empty() && held_back.contains(key());
            if !again && let Value::ServerError(refusal) = &self.replies[index] {
                let (key, refusal) = (key(), refusal.clone());
                lacks_script |= refusal.code() == "NOSCRIPT";
                again = self.can_retry(pipeline.node, key, &refusal, left) && held_back.insert(key);
            }
            if again {
                left.commands.push(index);
            }
        }
        if let Some(script) = self.batch.script.filter(|_| lacks_script) {
            let load = cmd("SCRIPT").arg("LOAD").arg(script.source).take();
            match self.servers[pipeline.node].query(self.redis, &load) {
                Ok(()) => {}
                Err(Setback { cause, .. }) if cause.starts_with("NOPERM") => {
                    return Err(Error::Refused {
                        what: "to load a script".into(),
                        cause,
                    });
                }
                Err(setback) => left.stall(setback),
            }
        }
        Ok(())
    }

    fn can_retry(
        &mut self,
        node: NodeId,
        key: &'a [u8],
        refusal: &ServerError,
        left: &mut Remainder<'a>,
    ) -> bool {
        let setback = self.servers[node].setback(describe(refusal));
        match refusal.code() {
            code @ ("MOVED" | "ASK") if self.servers.is_cluster() => {
                let to = refusal.details().unwrap_or_default();
                match self.servers.redirection(self.redis, node, to) {
                    Some((slot, owner)) if code == "MOVED" => self.servers.reassign(slot, owner),
                    Some((_, importer)) => drop(left.migrated.insert(key, importer)),
                    None => return false,
                }
            }
            "NOSCRIPT" if self.batch.script.is_some() => {}
            code if PASSING.contains(&code) => {
                if code == "READONLY" {
                    // A managed service moves its host name to the new primary.
                    self.servers[node].disconnect();
                }
                left.stall(setback);
                return true;
            }
            _ => return false,
        }
        left.setback.get_or_insert(setback);
        true
    }
}
