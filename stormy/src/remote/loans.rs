//! Tuple trees that span processes.
//!
//! The sender of some tuples lends out their messages, and keeps those pending. The receiver tracks the
//! tuples with a batch of its own, and gives an account of it: so each message is acked, failed and held
//! on its own, as it would be in one process.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use super::frame::{Account, Message, Origin};
use super::peers::Peers;
use crate::error::{Failure, Result};
use crate::run::context::Context;
use crate::run::shared::Run;
use crate::tracking::batch::{Batch, Event, Mailbox};
use crate::tracking::claim::{Claim, Neighbours};
use crate::tracking::held::{Held, Holder};
use crate::tracking::ledger::LARGEST_BATCH;
use crate::tracking::lineage::{Lineage, Visit};
use crate::tracking::watch::Watch;

pub(super) struct Loans {
    run: Arc<Run>,
    numbers: u64,
    lent: HashMap<u64, Loan>,
    borrowed: HashMap<u64, Borrowed>,
    mailbox: Arc<Mailbox>,
    /// One for each component, so that a time-out can name the bolt that holds a tuple elsewhere.
    holders: Vec<Arc<Holder>>,
}

struct Loan {
    messages: u32,
    component: usize,
    /// Until no tuple is on its way.
    visit: Option<Visit>,
    held: BTreeMap<u32, Held>,
}

impl Loan {
    fn claim(&self, message: u32) -> Option<Claim> {
        match &self.visit {
            Some(visit) => (message < self.messages).then(|| Claim::new(&visit.lineage, message)),
            None => self.held.get(&message)?.claims.first().cloned(),
        }
    }
}

struct Borrowed {
    batch: Arc<Batch>,
    host: u32,
    loan: u64,
    /// What the lender has been told: the failures, and for a watched message where it is and since when.
    failed: Vec<u32>,
    watched: Option<(Option<usize>, Instant)>,
}

fn set_bits(words: &[u32], below: u32) -> impl Iterator<Item = u32> {
    (0..below.min(32 * words.len() as u32))
        .filter(|bit| words[*bit as usize / 32] >> (bit % 32) & 1 == 1)
}

impl Loans {
    pub fn new(run: &Arc<Run>) -> Self {
        let firsts = run
            .roster()
            .tasks
            .iter()
            .filter(|task| task.place.task == 0);
        let holders = firsts.map(|state| {
            Holder::new(Context {
                run: Arc::clone(run),
                state: Arc::clone(state),
            })
        });
        Self {
            run: Arc::clone(run),
            numbers: 0,
            lent: HashMap::new(),
            borrowed: HashMap::new(),
            mailbox: Arc::new(Mailbox {
                events: Default::default(),
                bell: Arc::clone(&run.envoy),
            }),
            holders: holders.collect(),
        }
    }

    /// For tuples on their way to `component`.
    pub fn lend(&mut self, lineage: &Arc<Lineage>, component: usize) -> Origin {
        let (messages, counted) = match &**lineage {
            Lineage::Flow(batch) | Lineage::Few(Neighbours { batch, .. }) => {
                (batch.capacity as u16, batch.counted())
            }
            Lineage::Joint { claims, .. } => (
                1,
                Vec::from_iter(claims.iter().any(Claim::is_counted).then_some(1)),
            ),
        };
        self.numbers += 1;
        let visit = Some(Visit::new(lineage, component));
        self.lent.insert(
            self.numbers,
            Loan {
                messages: messages.into(),
                component,
                visit,
                held: BTreeMap::new(),
            },
        );
        Origin {
            loan: self.numbers,
            messages,
            counted,
            is_watched: lineage.is_watched(),
        }
    }

    pub fn borrow(&mut self, origin: Origin, host: u32) -> Result<Arc<Lineage>> {
        if !(1..=LARGEST_BATCH).contains(&origin.messages.into()) {
            return Err(format!(
                "tuples descend from a batch of {} messages",
                origin.messages
            )
            .into());
        }
        self.numbers += 1;
        let now = Instant::now();
        let watch = origin
            .is_watched
            .then(|| Watch::new(self.holders.len(), now));
        let batch = Arc::new(Batch::new(
            self.numbers,
            origin.messages.into(),
            watch,
            Arc::clone(&self.mailbox),
        ));
        if !origin.counted.is_empty() {
            batch.mark_counted(set_bits(&origin.counted, origin.messages.into()));
        }
        let lineage = Arc::new(Lineage::Flow(Arc::clone(&batch)));
        let watched = origin.is_watched.then_some((None, now));
        self.borrowed.insert(
            self.numbers,
            Borrowed {
                batch,
                host,
                loan: origin.loan,
                failed: Vec::new(),
                watched,
            },
        );
        Ok(lineage)
    }

    /// Tells the lenders what has become of their messages.
    pub fn report(&mut self, peers: &mut Peers) {
        let mut accounts = BTreeMap::<u64, Account>::new();
        while let Some(event) = self.mailbox.events.pop() {
            match event {
                Event::Changed { batch } => _ = accounts.entry(batch).or_default(),
                Event::Failed {
                    batch,
                    message,
                    cause,
                } => {
                    let names = &self.run.roster().components;
                    let bolt = names
                        .iter()
                        .position(|&name| Some(name) == cause.bolt())
                        .map(|at| at as u32);
                    let failure = (
                        message,
                        cause.kind(),
                        bolt,
                        cause.reason().map(String::from),
                    );
                    accounts.entry(batch).or_default().failed.push(failure);
                }
            }
        }
        accounts
            .into_iter()
            .for_each(|(number, account)| self.render(number, account, peers));
    }

    /// Tells the lenders of messages that can time out where those are, and of calls for more time.
    pub fn report_watched(&mut self, peers: &mut Peers) {
        let has_news = |(_, borrowed): &(&u64, &Borrowed)| {
            let watch = borrowed.batch.watch.as_ref();
            borrowed.watched != watch.map(|watch| (watch.whereabouts(), watch.started()))
        };
        for number in Vec::from_iter(
            self.borrowed
                .iter()
                .filter(has_news)
                .map(|(&number, _)| number),
        ) {
            self.render(number, Account::default(), peers);
        }
    }

    fn render(&mut self, number: u64, mut account: Account, peers: &mut Peers) {
        let Some(borrowed) = self.borrowed.get_mut(&number) else {
            return;
        };
        let batch = &borrowed.batch;
        borrowed
            .failed
            .extend(account.failed.iter().map(|failure| failure.0));
        account.held = batch.review().then(|| batch.unsettled(&borrowed.failed));
        (account.loan, account.counted) = (borrowed.loan, batch.counted());
        if let (Some(watch), Some((whereabouts, started))) = (&batch.watch, &mut borrowed.watched) {
            *whereabouts = watch.whereabouts();
            account.whereabouts = whereabouts.map(|component| component as u32);
            account.is_extended = std::mem::replace(started, watch.started()) != *started;
        }
        // Read after the news it qualifies: work that an abort threw away looks the same as finished work.
        if self.run.aborted.get() {
            return;
        }
        let host = borrowed.host;
        if account.held.as_ref().is_some_and(Vec::is_empty) {
            self.borrowed.remove(&number);
        }
        peers.send(host, &Message::Account(account));
    }

    /// Applies a borrower's account to the messages that it was lent.
    pub fn settle(&mut self, account: Account) -> Result<()> {
        let loan = self
            .lent
            .get_mut(&account.loan)
            .ok_or("there is an account of messages that were not lent")?;
        let counted = set_bits(&account.counted, loan.messages);
        match &loan.visit {
            Some(visit) if account.counted.iter().any(|&word| word != 0) => {
                visit.lineage.mark_counted(counted)
            }
            _ => counted
                .filter_map(|message| loan.claim(message))
                .for_each(|claim| claim.mark_counted()),
        }
        for (message, kind, bolt, reason) in account.failed {
            let bolt = bolt.and_then(|at| self.run.roster().components.get(at as usize));
            let cause = reason
                .into_iter()
                .fold(Failure::new(kind, bolt.copied()), Failure::because);
            loan.claim(message)
                .ok_or("a message has failed that was not pending")?
                .fail(&cause);
        }
        if let Some(claim) = account.is_extended.then(|| loan.claim(0)).flatten() {
            claim.extend_deadline(&self.run.clock);
        }
        let moved_to = account
            .whereabouts
            .map(|at| at as usize)
            .filter(|&at| at != loan.component && at < self.holders.len());
        loan.component = moved_to.unwrap_or(loan.component);
        let Some(held) = account.held else {
            loan.visit = loan
                .visit
                .as_ref()
                .map(|visit| Visit::new(&visit.lineage, loan.component));
            return Ok(());
        };
        let mut guards = BTreeMap::new();
        for message in held {
            let kept = moved_to
                .is_none()
                .then(|| loan.held.remove(&message))
                .flatten();
            let guard = kept
                .unwrap_or_else(|| Held::new(loan.claim(message), &self.holders[loan.component]));
            guards
                .insert(message, guard)
                .into_iter()
                .for_each(Held::ack);
        }
        std::mem::replace(&mut loan.held, guards)
            .into_values()
            .for_each(Held::ack);
        loan.visit = None;
        if loan.held.is_empty() {
            self.lent.remove(&account.loan);
        }
        Ok(())
    }
}
