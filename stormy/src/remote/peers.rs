//! The other workers of one epoch, and the frames to and from them.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Network;
use super::channel::Channel;
use super::frame::{Frame, Message};
use crate::error::Result;

pub(super) struct Peers {
    pub address: u32,
    pub leader: u32,
    /// Tells this process from earlier ones at its address. The leader's is the epoch.
    pub process: u64,
    epoch: Option<u64>,
    channels: BTreeMap<u32, Channel>,
    /// For the leader: the process of each worker, and the address of each task.
    members: Vec<u64>,
    hosts: Vec<u32>,
    pub inbox: VecDeque<(u32, Message)>,
    network: Box<dyn Network>,
    arrivals: Receiver<Vec<u8>>,
    buffer: Vec<u8>,
}

/// Another worker has cancelled the run.
#[derive(Debug)]
pub(super) struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the run was cancelled")
    }
}

impl std::error::Error for Cancelled {}

impl Peers {
    pub fn new(
        address: u32,
        leader: u32,
        network: Box<dyn Network>,
        arrivals: Receiver<Vec<u8>>,
    ) -> Self {
        Self {
            address,
            leader,
            process: crate::run::unguessable(),
            epoch: None,
            channels: BTreeMap::new(),
            members: Vec::new(),
            hosts: Vec::new(),
            inbox: VecDeque::new(),
            network,
            arrivals,
            buffer: Vec::new(),
        }
    }

    pub fn begin(&mut self, epoch: u64, hosts: &[u32], members: Vec<u64>) {
        let others = hosts
            .iter()
            .chain([&self.leader])
            .filter(|&&host| host != self.address);
        self.channels = others
            .map(|&host| (host, Channel::new(Instant::now())))
            .collect();
        (self.epoch, self.members, self.hosts) = (Some(epoch), members, hosts.to_vec());
    }

    pub fn send_frame(&mut self, to: u32, frame: &Frame) -> Result<()> {
        frame.encode(&mut self.buffer)?;
        let sent = self.network.send(to, &self.buffer);
        sent.map_err(|error| format!("cannot send to another worker: {error}").into())
    }

    pub fn send(&mut self, to: u32, message: &Message) {
        self.channels
            .get_mut(&to)
            .expect("a worker of this epoch")
            .push(message);
    }

    pub fn broadcast(&mut self, message: &Message) {
        self.channels
            .values_mut()
            .for_each(|channel| channel.push(message));
    }

    /// Sends the segments that are due, and says when more are.
    pub fn flush(&mut self, now: Instant) -> Result<Option<Instant>> {
        let (Some(epoch), from) = (self.epoch, self.address) else {
            return Ok(None);
        };
        for to in Vec::from_iter(self.channels.keys().copied()) {
            while let Some(segment) = self
                .channels
                .get_mut(&to)
                .and_then(|channel| channel.segment(now))
            {
                self.send_frame(
                    to,
                    &Frame::Segment {
                        epoch,
                        from,
                        segment,
                    },
                )?;
            }
        }
        Ok(self.channels.values().map(Channel::due).min())
    }

    pub fn is_settled(&self) -> bool {
        self.channels.values().all(Channel::is_settled)
    }

    /// The next frame, if one comes in time.
    pub fn next_frame(&mut self, patience: Duration) -> Result<Option<Frame>> {
        match self.arrivals.recv_timeout(patience) {
            Ok(frame) => Frame::decode(&frame).map(Some),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err("the network has gone".into()),
        }
    }

    /// Takes a frame that is not part of gathering the workers. Its messages go to `inbox`.
    pub fn take(&mut self, frame: Frame) -> Result<()> {
        match frame {
            Frame::Segment {
                epoch,
                from,
                segment,
            } if Some(epoch) == self.epoch => {
                let channel = self
                    .channels
                    .get_mut(&from)
                    .ok_or("a frame is from no worker of this run")?;
                channel.accept(segment, Instant::now())?;
                while let Some(message) = channel.pop()? {
                    self.inbox.push_back((from, message));
                }
            }
            Frame::Segment { epoch, from, .. } if self.address == self.leader => {
                let reason = Some("the leading worker has started again".into());
                self.send_frame(from, &Frame::Abort { epoch, reason })?;
            }
            Frame::Hello { from, process, .. } if self.members.contains(&process) => {
                let (epoch, hosts) = (self.process, self.hosts.clone());
                self.send_frame(
                    from,
                    &Frame::Plan {
                        epoch,
                        process,
                        hosts,
                    },
                )?;
            }
            Frame::Hello { .. } => return Err("a worker has started again".into()),
            Frame::Abort { epoch, reason } if Some(epoch) == self.epoch => {
                // They have all been told.
                self.epoch = None;
                return Err(reason.map_or(Cancelled.into(), |reason| {
                    format!("on another worker: {reason}").into()
                }));
            }
            Frame::Segment { .. } | Frame::Plan { .. } | Frame::Abort { .. } => {}
        }
        Ok(())
    }

    /// Ends the epoch. A worker that misses this hears of it once this one has started again.
    pub fn abort(&mut self, reason: Option<String>) {
        let Some(epoch) = self.epoch.take() else {
            return;
        };
        let reason = reason.map(|reason| format!("{reason:.2000}"));
        for to in std::mem::take(&mut self.channels).into_keys() {
            _ = self.send_frame(
                to,
                &Frame::Abort {
                    epoch,
                    reason: reason.clone(),
                },
            );
        }
    }
}
