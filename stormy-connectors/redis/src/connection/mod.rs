//! The connection for a user's own bolt.

mod catalogue;

use redis::{ConnectionLike, RedisResult, Value};

pub(crate) use self::catalogue::knows;
use self::catalogue::{Catalogue, Plan};
use crate::Redis;
use crate::client::{Batch, Client, Delivery, arguments};
use crate::error::{Error, Result};

/// A managed connection, on which the `redis` crate's commands, pipelines and scripts run.
///
/// It reconnects, follows a cluster or its sentinels, and waits out an outage. When a reply
/// is lost, a read is sent again and a write takes effect exactly once. The exceptions are
/// commands that Redis cannot run inside a script (scripts themselves, blocking and
/// administrative commands, and any with over 7,000 arguments): for those a lost reply
/// is an error.
///
/// ```no_run
/// use stormy_redis::{Redis, redis::TypedCommands};
///
/// let mut connection = Redis::new("redis://127.0.0.1:6379")?.connect()?;
/// let visits = connection.incr("visits", 1)?;
/// # Ok::<(), stormy::Error>(())
/// ```
pub struct Connection {
    client: Client,
    catalogue: Catalogue,
    database: i64,
}

impl Redis {
    /// Opens a managed connection, or fails at once if Redis cannot be reached.
    pub fn connect(&self) -> Result<Connection> {
        let client = Client::connect(self)?;
        Ok(Connection {
            client,
            catalogue: Catalogue::default(),
            database: self.login.db(),
        })
    }

    /// Connects once, so that a wrong address or password shows before a topology starts.
    pub fn check(&self) -> Result<()> {
        self.connect().map(drop)
    }
}

impl Connection {
    /// Stops waiting out an outage when this task's run is aborted. Call it from `prepare`.
    pub fn bind(&mut self, context: &stormy::Context) {
        self.client.give_up_with(context.control());
    }

    /// Opens a plain connection to the server that now holds `key`, for `WATCH`,
    /// `SUBSCRIBE` and other commands that belong to one connection. Nothing manages it.
    pub fn dedicated(&mut self, key: impl AsRef<[u8]>) -> Result<redis::Connection> {
        self.client.dial(key.as_ref())
    }

    fn plan<'a>(&mut self, commands: &'a [Vec<&'a [u8]>]) -> Result<Vec<Plan<'a>>> {
        commands
            .iter()
            .map(|command| self.catalogue.plan(&mut self.client, command))
            .collect()
    }

    fn pipeline(&mut self, commands: &[Vec<&[u8]>]) -> Result<Vec<Value>> {
        let mut replies = Vec::with_capacity(commands.len());
        let plans = self.plan(commands)?;
        for run in plans.chunk_by(|one, next| fits_script(one) && fits_script(next)) {
            if run[0].everywhere {
                replies.push(self.on_every_primary(&run[0])?);
                continue;
            }
            let mut deliveries = run.iter().map(|plan| plan.delivery);
            let delivery = deliveries.find(|&delivery| delivery != Delivery::Read);
            replies.extend(
                self.client
                    .run(&batch_of(run), delivery.unwrap_or(Delivery::Read))?,
            );
        }
        Ok(replies)
    }

    fn transaction(&mut self, commands: &[Vec<&[u8]>]) -> Result<Vec<Value>> {
        let plans = self.plan(commands)?;
        if let Some(unfit) = plans.iter().find(|plan| !fits_script(plan)) {
            return Err(Error::Refused {
                what: format!("{} in a transaction", unfit.arguments[0].escape_ascii()),
                cause: "it cannot be made to run exactly once; use `Connection::dedicated`".into(),
            });
        }
        self.client.run_atomically(&batch_of(&plans))
    }

    /// The first error reply, or else the last reply.
    fn on_every_primary(&mut self, plan: &Plan<'_>) -> Result<Value> {
        let mut reply = Value::Nil;
        for key in self.client.key_per_primary() {
            let mut batch = Batch::default();
            batch.push(plan.arguments, &[key]);
            reply = self.client.run(&batch, plan.delivery)?.remove(0);
            if matches!(reply, Value::ServerError(_)) {
                break;
            }
        }
        Ok(reply)
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command(&mut self, packed: &[u8]) -> RedisResult<Value> {
        Ok(self
            .req_packed_commands(packed, 0, 1)?
            .pop()
            .unwrap_or(Value::Nil))
    }

    fn req_packed_commands(
        &mut self,
        packed: &[u8],
        skipped: usize,
        _count: usize,
    ) -> RedisResult<Vec<Value>> {
        let values = unpack(packed)?;
        let commands: Vec<_> = values.iter().map(arguments).collect();
        Ok(match &commands[..] {
            // Replies are skipped only for an atomic pipeline, whose last one holds the rest.
            [_multi, inner @ .., _exec] if skipped > 0 => {
                vec![Value::Array(self.transaction(inner)?)]
            }
            all => self.pipeline(all)?,
        })
    }

    fn get_db(&self) -> i64 {
        self.database
    }

    fn check_connection(&mut self) -> bool {
        redis::cmd("PING").exec(self).is_ok()
    }

    fn is_open(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

fn fits_script(plan: &Plan<'_>) -> bool {
    plan.delivery != Delivery::AtMostOnce && !plan.everywhere
}

fn batch_of(plans: &[Plan<'_>]) -> Batch {
    let mut batch = Batch::default();
    plans
        .iter()
        .for_each(|plan| batch.push(plan.arguments, &plan.keys));
    batch
}

/// Packed commands have the form of array replies, so the reply parser reads them.
fn unpack(packed: &[u8]) -> RedisResult<Vec<Value>> {
    // A null marks the end.
    let mut stream = std::io::Read::chain(packed, &b"$-1\r\n"[..]);
    let mut parser = redis::Parser::new();
    let values = std::iter::repeat_with(|| parser.parse_value(&mut stream));
    values
        .take_while(|value| !matches!(value, Ok(Value::Nil)))
        .collect()
}
