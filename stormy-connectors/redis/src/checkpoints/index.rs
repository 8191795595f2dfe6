//! The hash that lists a store's files and names the run that has it.
//!
//! Every command runs in a script that first checks that name, which fences a run that was replaced.

use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use redis::{FromRedisValue, Value};
use stormy::{Control, Result};

use crate::Redis;
use crate::client::{Batch, Client, Delivery, Script, unique_name};
use crate::error::Error;

const BEAT: Duration = Duration::from_millis(250);
/// How long after its last beat a run is presumed dead.
const LEASE: Duration = Duration::from_millis(2500);

/// ARGV is a run's name, its lease in milliseconds, and whether it may take over. The reply is nil,
/// or when another run's lease ends. A lease that has lapsed is lost only if another run takes it.
static LEASE_FOR: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"#!lua flags=allow-oom
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local owner, ends = unpack(redis.call('HMGET', KEYS[1], 'owner', 'ends'))
ends = tonumber(ends) or 0
if owner ~= ARGV[1] and (ARGV[3] ~= 'take' or ends > now) then return ends end
redis.call('HSET', KEYS[1], 'owner', ARGV[1], 'ends', now + ARGV[2])
",
    )
});

/// ARGV is a run's name and a command.
static AS_OWNER: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
local owner = redis.call('HGET', KEYS[1], 'owner')
if owner ~= ARGV[1] then return redis.error_reply(owner and 'TAKEN over' or 'GONE away') end
return redis.pcall(unpack(ARGV, 2))
",
    )
});

pub(super) struct Index {
    client: Client,
    key: String,
    owner: String,
    /// Asks the renewing thread to let go, and hears when it has.
    renewer: Option<(Sender<()>, Receiver<()>)>,
}

impl Index {
    pub fn take(redis: &Redis, key: &str, control: &Control) -> Result<Self> {
        let owner = unique_name();
        let connect = || -> Result<Self> {
            let mut client = Client::connect(redis)?;
            client.give_up_with(control.clone());
            Ok(Self {
                client,
                key: key.into(),
                owner: owner.clone(),
                renewer: None,
            })
        };
        let (mut index, renewer) = (connect()?, connect()?);
        let mut lease_ends = Vec::new();
        while let Some(ends) = index.lease(LEASE, "take")? {
            lease_ends.push(ends);
            lease_ends.dedup();
            // One renewal may be the last act of a process that was just killed.
            if lease_ends.len() > 2 {
                return Err("another copy of this topology is using it; stop that copy first, since two would each have part of the state".into());
            }
            thread::sleep(BEAT / 2);
        }
        index.renewer = Some(renewer.keep_renewing()?);
        Ok(index)
    }

    /// On a connection of its own, so that no large file holds it up.
    fn keep_renewing(mut self) -> Result<(Sender<()>, Receiver<()>)> {
        let ((stop, stopping), (done, ended)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new()
            .name("redis-lease".into())
            .spawn(move || {
                // The store's own calls report what is wrong.
                while stopping.recv_timeout(BEAT) == Err(RecvTimeoutError::Timeout) {
                    let _ = self.lease(LEASE, "renew");
                }
                let _ = self.lease(Duration::ZERO, "renew");
                let _ = done.send(());
            })?;
        Ok((stop, ended))
    }

    fn lease(&mut self, time: Duration, mode: &str) -> Result<Option<i64>> {
        let time = time.as_millis().to_string();
        self.call(&LEASE_FOR, None, &[time.as_bytes(), mode.as_bytes()])
    }

    /// Runs a command on the index itself.
    pub fn run<T: FromRedisValue>(&mut self, name: &str, arguments: &[&[u8]]) -> Result<T> {
        self.run_on(&self.key.clone(), name, arguments)
    }

    /// Runs a command that is safe to repeat, on a key in the index's slot.
    pub fn run_on<T: FromRedisValue>(
        &mut self,
        key: &str,
        name: &str,
        arguments: &[&[u8]],
    ) -> Result<T> {
        let command = [&[name.as_bytes(), key.as_bytes()], arguments].concat();
        self.call(&AS_OWNER, Some(key), &command)
    }

    fn call<T: FromRedisValue>(
        &mut self,
        script: &'static Script,
        other_key: Option<&str>,
        arguments: &[&[u8]],
    ) -> Result<T> {
        let keys = [&self.key[..]].into_iter().chain(other_key);
        let mut keys: Vec<_> = keys.map(str::as_bytes).collect();
        keys.dedup();
        let mut batch = Batch::default();
        batch.begin_script(script, &keys);
        batch.argument(self.owner.as_bytes());
        arguments.iter().for_each(|it| batch.argument(it));
        match self.client.run(&batch, Delivery::Repeatable)?.remove(0) {
            Value::ServerError(refusal) => Err(match refusal.code() {
                "TAKEN" => {
                    "another copy of this topology took it over while this one was stalled".into()
                }
                "GONE" => "it was deleted, or the server lost its data".into(),
                _ => Error::refused(format!("a command on {}", self.key), &refusal).into(),
            }),
            reply => Ok(T::from_redis_value(reply)?),
        }
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        // After an outage as long as the lease, there is nothing to let go of.
        let ended = self.renewer.take().map(|(_stop, ended)| ended);
        let _ = ended.map(|ended| ended.recv_timeout(LEASE));
    }
}
