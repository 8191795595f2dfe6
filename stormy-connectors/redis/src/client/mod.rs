//! A pipelining client that rides out outages, failovers and resharding.
//!
//! The `redis` crate supplies connections and the protocol. Its cluster client is not used,
//! because that resends writes whose replies were lost and can reorder writes to one key.

mod batch;
mod exchange;
mod node;
mod numbered;
mod receipts;
mod script;
mod servers;
mod slots;

use std::time::{Duration, Instant};

use redis::Value;
use stormy::Control;

pub(crate) use self::batch::{Batch, Command, arguments};
use self::exchange::{Exchange, Remainder};
use self::node::Setback;
pub(crate) use self::numbered::Numbered;
use self::receipts::Receipts;
pub(crate) use self::receipts::{MAX_ARGUMENTS, unique_name};
pub(crate) use self::script::Script;
use self::servers::Servers;
use self::slots::Bookkeeping;
use crate::Redis;
use crate::error::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// Rounds that may follow redirections at once, before that counts as an outage.
const FREE_ROUNDS: u32 = 5;

/// What may be done with a batch whose replies were lost.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delivery {
    /// It changes nothing, so it is sent again.
    Read,
    /// Running it twice leaves what running it once does, so it is sent again.
    Repeatable,
    /// It is sent with receipts, and so can be sent again.
    Once,
    /// It is one command that a script cannot run, so the loss is an error.
    AtMostOnce,
}

pub(crate) struct Client {
    redis: Redis,
    servers: Servers,
    bookkeeping: Bookkeeping,
    receipts: Receipts,
    /// The run that it serves, whose abort ends any wait.
    run: Option<Control>,
    /// Whether a copy of some batch may still be on its way to a server.
    has_resent: bool,
    calls: Batch,
    wire: Vec<u8>,
}

impl Client {
    /// Fails at once if no server answers. Later outages are waited out.
    pub fn connect(redis: &Redis) -> Result<Self> {
        let servers = Servers::discover(redis).map_err(unreachable)?;
        Ok(Self {
            redis: redis.clone(),
            bookkeeping: Bookkeeping::new(redis, servers.is_cluster()),
            servers,
            receipts: Receipts::new(),
            run: None,
            has_resent: false,
            calls: Batch::default(),
            wire: Vec::new(),
        })
    }

    pub fn give_up_with(&mut self, run: Control) {
        self.run = Some(run);
    }

    /// Runs the commands and returns a reply for each, which may be an error reply.
    /// Commands with the same first key run in order.
    pub fn run(&mut self, batch: &Batch, delivery: Delivery) -> Result<Vec<Value>> {
        match delivery {
            _ if batch.len() == 0 => Ok(Vec::new()),
            Delivery::Once => self.run_with_receipts(batch, false),
            _ => self.deliver(batch, delivery),
        }
    }

    /// Runs the commands once, with nothing else between them.
    pub fn run_atomically(&mut self, batch: &Batch) -> Result<Vec<Value>> {
        self.run_with_receipts(batch, true)
    }

    fn run_with_receipts(&mut self, batch: &Batch, atomic: bool) -> Result<Vec<Value>> {
        let mut calls = std::mem::take(&mut self.calls);
        self.receipts
            .wrap(batch, atomic, &self.bookkeeping, &mut calls);
        let call_replies = self.deliver(&calls, Delivery::Once)?;
        self.calls = calls;
        let mut replies = vec![Value::Nil; batch.len()];
        self.receipts.unwrap(call_replies, &mut replies)?;
        Ok(replies)
    }

    fn deliver(&mut self, batch: &Batch, delivery: Delivery) -> Result<Vec<Value>> {
        let (redis, limit) = (&self.redis, self.redis.outage_limit);
        if self.servers.is_due_for_refresh() {
            refresh(&mut self.servers, redis);
        }
        let mut replies = vec![Value::Nil; batch.len()];
        let (servers, wire) = (&mut self.servers, &mut self.wire);
        let mut exchange = Exchange {
            redis,
            servers,
            batch,
            delivery,
            replies: &mut replies,
            wire,
        };
        let mut todo = Remainder::all_of(batch);
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);

        for round in 1.. {
            todo = exchange.round(&todo)?;
            let Some(Setback { server, cause }) = todo.setback.take() else {
                break;
            };
            if !todo.needs_pause && round <= FREE_ROUNDS {
                continue;
            }
            self.has_resent = true;
            // Short stalls are routine while a slot migrates.
            if pause < LONGEST_PAUSE && pause * 2 >= LONGEST_PAUSE {
                tracing::warn!(
                    server,
                    cause,
                    "Redis is unavailable; trying for up to {limit:?}"
                );
            } else {
                tracing::debug!(server, cause, "sending to Redis again");
            }
            std::thread::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0));
            pause = LONGEST_PAUSE.min(pause * 2);
            exchange.servers.doubt_informant();
            refresh(exchange.servers, redis);
            if self.run.as_ref().is_some_and(Control::is_aborted) {
                return Err(Error::Aborted { server, cause });
            }
            // Checked last, so that nothing is sent again after its receipt has expired.
            if started.elapsed() > limit {
                return Err(Error::Outage {
                    server,
                    limit,
                    cause,
                });
            }
        }
        if pause == LONGEST_PAUSE {
            tracing::info!("Redis at {redis} is back after {:.1?}", started.elapsed());
        }
        Ok(replies)
    }

    pub fn bookkeeping(&self) -> &Bookkeeping {
        &self.bookkeeping
    }

    pub fn is_cluster(&self) -> bool {
        self.servers.is_cluster()
    }

    /// In a cluster, a key that each primary serves.
    pub fn key_per_primary(&self) -> Vec<&'static [u8]> {
        let slots = self.servers.slot_per_primary().into_iter();
        slots.map(|slot| slots::tag(slot).as_bytes()).collect()
    }

    /// A new connection to the server that holds `key`.
    pub fn dial(&mut self, key: &[u8]) -> Result<redis::Connection> {
        refresh(&mut self.servers, &self.redis);
        self.servers[self.servers.owner(key)]
            .dial(&self.redis)
            .map_err(unreachable)
    }
}

impl Drop for Client {
    /// Makes one attempt to delete the receipts; any that are left expire. They must stay
    /// if a stray copy of a batch could yet arrive.
    fn drop(&mut self) {
        if self.has_resent {
            return;
        }
        let batch = &self.receipts.tear_up();
        let mut exchange = Exchange {
            redis: &self.redis,
            servers: &mut self.servers,
            batch,
            delivery: Delivery::Read,
            replies: &mut vec![Value::Nil; batch.len()],
            wire: &mut self.wire,
        };
        let _ = exchange.round(&Remainder::all_of(batch));
    }
}

/// The known layout may well still work, so a failure here stops nothing.
fn refresh(servers: &mut Servers, redis: &Redis) {
    if let Err(Setback { server, cause }) = servers.refresh(redis) {
        tracing::debug!(
            server,
            cause,
            "cannot learn which Redis servers are primaries"
        );
    }
}

fn unreachable(Setback { server, cause }: Setback) -> Error {
    Error::Connect { server, cause }
}
