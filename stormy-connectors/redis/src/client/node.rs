//! The connection to one server.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use redis::{Cmd, ConnectionAddr, ConnectionInfo, FromRedisValue, RedisError, Value, cmd};

use crate::Redis;
use crate::error::describe;

/// A failure that may pass.
#[derive(Debug)]
pub(super) struct Setback {
    pub server: String,
    pub cause: String,
}

/// What a server says of itself.
pub(super) enum Role {
    Primary,
    Replica,
    ClusterNode,
    Sentinel,
}

pub(super) struct Node {
    server: ConnectionInfo,
    connection: Option<redis::Connection>,
    /// Closes the latest connection from the server's side.
    fence: Option<Cmd>,
    last_used: Instant,
    /// How many replicas must confirm a write.
    pub replicas: usize,
}

impl Node {
    pub fn new(server: ConnectionInfo) -> Self {
        Self {
            server,
            connection: None,
            fence: None,
            last_used: Instant::now(),
            replicas: 0,
        }
    }

    pub fn address(&self) -> &ConnectionAddr {
        self.server.addr()
    }

    /// Opens a connection that nothing here keeps.
    pub fn dial(&self, redis: &Redis) -> Result<redis::Connection, Setback> {
        let open = || {
            let dialer = redis.dialer(self.server.clone())?;
            let connection = dialer.get_connection_with_timeout(redis.timeout)?;
            connection.set_read_timeout(Some(redis.timeout))?;
            connection.set_write_timeout(Some(redis.timeout))?;
            Ok(connection)
        };
        open().map_err(|error| {
            let mut cause = explain(error);
            // A server that does not know AUTH repeats its arguments, perhaps cut short.
            if let Some(echo) = cause.find(", with args") {
                cause.truncate(echo);
            }
            self.setback(cause)
        })
    }

    /// Connects unless connected. Commands that an earlier connection left in the
    /// server's buffers must not run after newer ones, so the server is told to close it.
    pub fn connect(&mut self, redis: &Redis) -> Result<(), Setback> {
        if self.connection.is_some() {
            return Ok(());
        }
        self.connection = Some(self.dial(redis)?);
        if let Some(fence) = self.fence.clone()
            && let Value::ServerError(refusal) = self.call(&fence)?
            && refusal.code() == "BUSY"
        {
            self.disconnect();
            return Err(self.setback(describe(&refusal)));
        }
        let details = self.call(cmd("CLIENT").arg("INFO"))?;
        self.fence = String::from_redis_value(details)
            .ok()
            .and_then(|details| fence(&details));
        Ok(())
    }

    pub fn disconnect(&mut self) {
        self.connection = None;
    }

    /// Drops a connection that the server may have closed unnoticed.
    pub fn disconnect_if_idle(&mut self) {
        if self.last_used.elapsed() > Duration::from_secs(1) {
            self.disconnect();
        }
    }

    pub fn send(&mut self, wire: &[u8]) -> Result<(), Setback> {
        self.last_used = Instant::now();
        self.using(|connection| connection.send_packed_command(wire))
    }

    /// The next reply, which may be an error reply.
    pub fn receive(&mut self) -> Result<Value, Setback> {
        self.using(redis::Connection::recv_response)
    }

    fn call(&mut self, command: &Cmd) -> Result<Value, Setback> {
        self.send(&command.get_packed_command())?;
        self.receive()
    }

    /// Connects and runs one command, for which an error reply is a setback.
    pub fn query<T: FromRedisValue>(&mut self, redis: &Redis, command: &Cmd) -> Result<T, Setback> {
        self.connect(redis)?;
        match self.call(command)? {
            Value::ServerError(refusal) => Err(self.setback(describe(&refusal))),
            reply => T::from_redis_value(reply).map_err(|error| self.setback(error.to_string())),
        }
    }

    /// Asks with HELLO, which every ACL user may send.
    pub fn role(&mut self, redis: &Redis) -> Result<Role, Setback> {
        self.connect(redis)?;
        let hello = match self.call(cmd("HELLO").arg(2))? {
            Value::ServerError(refusal) if refusal.code() == "NOAUTH" => {
                return Err(self.setback("it needs a password".into()));
            }
            // Proxies do not know HELLO, and stand for one server.
            Value::ServerError(refusal) if refusal.code() == "ERR" => {
                return self.query(redis, &cmd("PING")).map(|()| Role::Primary);
            }
            Value::ServerError(refusal) => return Err(self.setback(describe(&refusal))),
            reply => HashMap::<String, Value>::from_redis_value(reply).unwrap_or_default(),
        };
        let says =
            |field: &str, word: &str| hello.get(field) == Some(&Value::BulkString(word.into()));
        Ok(if says("mode", "cluster") {
            Role::ClusterNode
        } else if says("mode", "sentinel") {
            Role::Sentinel
        } else if says("role", "replica") {
            Role::Replica
        } else {
            Role::Primary
        })
    }

    pub fn setback(&self, cause: String) -> Setback {
        Setback {
            server: self.address().to_string(),
            cause,
        }
    }

    /// After any failure the connection is out of step with its replies, so it is dropped.
    fn using<T>(
        &mut self,
        action: impl FnOnce(&mut redis::Connection) -> redis::RedisResult<T>,
    ) -> Result<T, Setback> {
        let Some(connection) = &mut self.connection else {
            return Err(self.setback("the connection was lost".into()));
        };
        action(connection).map_err(|error| {
            self.disconnect();
            self.setback(explain(error))
        })
    }
}

fn explain(error: RedisError) -> String {
    if error.is_timeout() {
        "it did not answer in time".into()
    } else {
        error.to_string()
    }
}

/// A restarted server gives out the same ids again, so the address must match too.
fn fence(client_info: &str) -> Option<Cmd> {
    let field = |name| {
        client_info
            .split(' ')
            .find_map(|field| field.strip_prefix(name))
    };
    Some(
        cmd("CLIENT")
            .arg(&["KILL", "ID", field("id=")?, "ADDR", field("addr=")?])
            .take(),
    )
}
