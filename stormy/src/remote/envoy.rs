//! The thread that stands in for all the tasks in other processes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::channel::GATHER;
use super::frame::Message;
use super::lanes::Lanes;
use super::loans::Loans;
use super::muster::Hosts;
use super::peers::{Cancelled, Peers};
use super::status::Gossip;
use crate::checkpoint::board::{Board, Submission};
use crate::error::{Result, RunError};
use crate::executor::task::{Assignment, earliest, panic_error};
use crate::run::shared::Run;
use crate::topology::lower::Plan;

/// How often counts and whereabouts are passed on.
const NEWS: Duration = Duration::from_millis(50);
/// How long it waits, once all is done, for the others to confirm that they know.
const FAREWELL: Duration = Duration::from_secs(3);
/// After moving less than this it lets tuples gather, rather than be woken for each.
const WORTHWHILE: u64 = 32 << 10;

pub(super) struct Envoy<'a> {
    run: Arc<Run>,
    peers: &'a mut Peers,
    hosts: &'a Hosts,
    lanes: Lanes,
    loans: Loans,
    gossip: Gossip,
    board: Option<Arc<Board>>,
    /// The last barrier that the leader passed on.
    round: u64,
}

impl<'a> Envoy<'a> {
    pub fn new(
        plan: &Plan<'_>,
        hosts: &'a Hosts,
        assignments: &mut [Assignment],
        board: Option<Arc<Board>>,
        peers: &'a mut Peers,
    ) -> Result<Self, RunError> {
        let own = (0..)
            .zip(&hosts.addresses)
            .filter(|(_, host)| **host == peers.address);
        Ok(Self {
            run: Arc::clone(&plan.run),
            gossip: Gossip::new(&plan.run, own.map(|(at, _)| at).collect()),
            lanes: Lanes::new(plan, hosts, peers.address, assignments)?,
            loans: Loans::new(&plan.run),
            peers,
            hosts,
            board,
            round: 0,
        })
    }

    pub fn run(mut self) {
        // Users' own types are written and read on this thread.
        let outcome = catch_unwind(AssertUnwindSafe(|| self.serve()));
        match outcome.unwrap_or_else(|panic| Err(panic_error(&*panic))) {
            Ok(()) if self.run.aborted.get() => {}
            Ok(()) => return,
            Err(cause) if cause.is::<Cancelled>() => self.run.abort(),
            Err(cause) => self.run.fail(RunError::new(cause)),
        }

        self.gossip.give_up();
    }

    fn serve(&mut self) -> Result<()> {
        let mut next_news = Instant::now();
        while !self.run.aborted.get() {
            let has_ended = self.run.roster().tasks.iter().all(|task| task.ended.get());
            let now = Instant::now();
            let is_due = has_ended || next_news <= now;
            if is_due {
                next_news = now + NEWS;
                self.loans.report_watched(self.peers);
            }
            if has_ended {
                self.gossip.tell(true, self.peers);
                return self.take_leave();
            }
            self.listen()?;
            let moved = self.lanes.import(self.peers)?
                + self.lanes.export(&self.run, &mut self.loans, self.peers)?;
            self.loans.report(self.peers);
            self.pass_on_checkpoints();
            self.gossip.tell(is_due, self.peers);
            let due = self.peers.flush(Instant::now())?;
            match moved {
                0 => self
                    .run
                    .envoy
                    .wait(false, earliest([due, Some(next_news)]), || {
                        self.lanes.has_output()
                    }),
                1..WORTHWHILE => std::thread::sleep(GATHER / 2),
                _ => {}
            }
        }
        Ok(())
    }

    /// The run has succeeded, whatever becomes of the last frames.
    fn take_leave(&mut self) -> Result<()> {
        let deadline = Instant::now() + FAREWELL;
        while !self.peers.is_settled()
            && Instant::now() < deadline
            && self.peers.flush(Instant::now()).is_ok()
        {
            let frame = self.peers.next_frame(GATHER);
            if frame
                .and_then(|frame| frame.map_or(Ok(()), |frame| self.peers.take(frame)))
                .is_err()
            {
                break;
            }
        }
        Ok(())
    }

    fn listen(&mut self) -> Result<()> {
        while let Some(frame) = self.peers.next_frame(Duration::ZERO)? {
            self.peers.take(frame)?;
        }
        while let Some((from, message)) = self.peers.inbox.pop_front() {
            match message {
                Message::Lane(id, piece) => self.lanes.receive(id, piece, &mut self.loans)?,
                Message::Credit(id, amount, pace) => self.lanes.credit(id, amount, pace)?,
                Message::Account(account) => self.loans.settle(account)?,
                Message::Status(status) => self.gossip.hear(from, status)?,
                Message::Paused(is_paused) => self.gossip.hear_paused(is_paused),
                message => self
                    .post(message)
                    .ok_or("a message does not fit this run")?,
            }
        }
        Ok(())
    }

    /// Puts what another worker says about checkpoints on the board here.
    fn post(&mut self, message: Message) -> Option<()> {
        let (board, tasks) = (self.board.as_ref()?, &self.run.roster().tasks);
        match message {
            Message::Request(barrier) => {
                board.request(barrier.whole);
                self.run.wake_spouts();
            }
            Message::Part(task, mut part, changed, is_last) => {
                tasks.get(task as usize)?;
                part.tables
                    .iter_mut()
                    .zip(changed)
                    .for_each(|(table, changed)| table.changed = changed);
                board.parts.push(Submission {
                    task: task as usize,
                    part,
                    is_last,
                });
                self.run.coordinator.ring();
            }
            Message::Stored(task, number) => {
                board.stored.get(task as usize)?.set(number);
                tasks[task as usize].work.ring();
            }
            _ => return None,
        }
        Some(())
    }

    fn pass_on_checkpoints(&mut self) {
        let (Some(board), here, leader) = (&self.board, self.peers.address, self.peers.leader)
        else {
            return;
        };
        if here != leader {
            while let Some(Submission {
                task,
                part,
                is_last,
            }) = board.parts.pop()
            {
                let changed = part.tables.iter().map(|table| table.changed).collect();
                self.peers
                    .send(leader, &Message::Part(task as u32, part, changed, is_last));
            }
            return;
        }
        // Read first, so that word of the checkpoint before it is sent ahead of it.
        let request = board.requested();
        for (task, (&host, stored)) in (0..).zip(self.hosts.addresses.iter().zip(&board.stored)) {
            if host != here && stored.get() != 0 {
                self.peers.send(host, &Message::Stored(task, stored.get()));
                stored.set(0);
            }
        }
        if std::mem::replace(&mut self.round, request.round) != request.round {
            self.peers.broadcast(&Message::Request(request));
        }
    }
}
