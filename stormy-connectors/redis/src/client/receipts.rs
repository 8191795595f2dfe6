//! Makes any writes safe to send again.
//!
//! A script runs them and, in the same atomic step, stores their replies under a
//! receipt key with the batch's number. Sent again, it returns those replies and
//! runs nothing. In a cluster each slot gets a script call and a receipt of its own,
//! which moves and is replicated with the slot's data.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use redis::Value;
use redis::cluster_routing::Slot;

use super::batch::{Batch, Command};
use super::script::Script;
use super::slots::Bookkeeping;
use crate::error::{Error, Result};

/// The most arguments that a script can pass to one command.
pub(crate) const MAX_ARGUMENTS: usize = 7000;

/// What was asked, if Redis refuses a whole call.
pub(super) const SCRIPT: &str = "a script that needs its keys and those under `bookkeeping_prefix`";

/// ARGV is the batch's number, the receipt's lifetime, then each command behind its count
/// of arguments, which is negative if it depends on the command before.
static RUN_ONCE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
local receipt, number, lifetime = KEYS[1], tonumber(ARGV[1]), ARGV[2]
local stored = redis.call('GET', receipt)
if stored then
  local last, replies = cmsgpack.unpack(stored)
  if last >= number then
    -- A write, so that WAIT covers the first run too.
    redis.call('PEXPIRE', receipt, lifetime)
    return last == number and replies or redis.error_reply('ERR the replies to this batch are gone')
  end
end
-- A server that takes no writes refuses this one, before anything has run.
redis.call('SET', receipt, cmsgpack.pack(number), 'PX', lifetime)

local call, unpack, argv, replies, count, at, size = redis.pcall, unpack, ARGV, {}, 0, 3, #ARGV
local reply
while at <= size do
  local length = argv[at] + 0
  local skipped = length < 0 and type(reply) == 'table' and reply.err
  if length < 0 then length = -length end
  if not skipped then reply = call(unpack(argv, at + 1, at + length)) end
  -- Lua's numbers round large counters, so those are read back as text.
  if type(reply) == 'number' and (reply >= 2^53 or reply <= -2^53) then
    local name = argv[at + 1]:upper()
    if name == 'HINCRBY' then
      reply = call('HGET', argv[at + 2], argv[at + 3])
    elseif name:find('^INCR') or name:find('^DECR') then
      reply = call('GET', argv[at + 2])
    end
  end
  count = count + 1
  replies[count] = reply
  at = at + length + 1
end
redis.call('SET', receipt, cmsgpack.pack(number, replies), 'PX', lifetime)
return replies
",
    )
});

/// A name that no other process has.
pub(crate) fn unique_name() -> String {
    let random = getrandom::u64().expect("the system gives random numbers");
    format!("{random:016x}")
}

pub(super) struct Receipts {
    name: String,
    number: u64,
    /// The receipts written so far.
    written: HashSet<Vec<u8>>,
    /// For each script call, the commands in it.
    groups: Vec<Vec<usize>>,
}

impl Receipts {
    pub fn new() -> Self {
        Self {
            name: format!("receipt:{}", unique_name()),
            number: 0,
            written: HashSet::new(),
            groups: Vec::new(),
        }
    }

    /// Fills `calls` with script calls that run `batch` once however often they are sent.
    /// If it is `atomic`, there is only one.
    pub fn wrap(&mut self, batch: &Batch, atomic: bool, own: &Bookkeeping, calls: &mut Batch) {
        self.number += 1;
        self.groups = groups(batch, own.in_cluster && !atomic);
        calls.clear();
        for group in &self.groups {
            let commands = group.iter().map(|&index| batch.command(index));
            let receipt = begin_call(calls, &RUN_ONCE, &self.name, own, commands.clone());
            calls.number(self.number);
            calls.number(own.lifetime.as_millis());
            commands.for_each(|command| add_command(calls, command));
            self.written.insert(receipt);
        }
    }

    /// Hands each command its reply, or the error with which its whole call was refused.
    pub fn unwrap(&self, call_replies: Vec<Value>, replies: &mut [Value]) -> Result<()> {
        for (group, reply) in self.groups.iter().zip(call_replies) {
            match reply {
                Value::Array(each) => {
                    group
                        .iter()
                        .zip(each)
                        .for_each(|(&index, reply)| replies[index] = reply);
                }
                Value::ServerError(refusal) if refusal.code() == "NOPERM" => {
                    return Err(Error::refused(SCRIPT, &refusal));
                }
                refusal => group
                    .iter()
                    .for_each(|&index| replies[index] = refusal.clone()),
            }
        }
        Ok(())
    }

    /// Commands that delete the receipts.
    pub fn tear_up(&mut self) -> Batch {
        let mut batch = Batch::default();
        self.written
            .drain()
            .for_each(|key| batch.push(&[b"DEL", &key], &[&key]));
        batch
    }
}

/// The commands for each script call.
pub(super) fn groups(batch: &Batch, by_slot: bool) -> Vec<Vec<usize>> {
    if !by_slot {
        return vec![(0..batch.len()).collect()];
    }
    let mut groups = HashMap::<_, Vec<_>>::new();
    for index in 0..batch.len() {
        let slot = Slot::for_key(batch.command(index).first_key());
        groups.entry(slot).or_default().push(index);
    }
    groups.into_values().collect()
}

/// Adds a call that will run `commands`, and gives its first key, which is called `name`.
pub(super) fn begin_call<'a>(
    calls: &mut Batch,
    script: &'static Script,
    name: &str,
    own: &Bookkeeping,
    commands: impl Iterator<Item = Command<'a>>,
) -> Vec<u8> {
    let mut their_keys = commands.flat_map(|command| command.keys()).peekable();
    let own_key = own.key_beside(their_keys.peek().unwrap_or(&&[][..]), name.as_bytes());
    let mut keys = vec![own_key.as_slice()];
    if own.in_cluster {
        // Declared keys let the cluster hold the call back while some have migrated.
        their_keys.for_each(|key| keys.push(key));
        keys.dedup();
    }
    calls.begin_script(script, &keys);
    own_key
}

pub(super) fn add_command(calls: &mut Batch, command: Command<'_>) {
    let sign = if command.is_dependent() { -1 } else { 1 };
    calls.number(sign * command.argument_count() as i64);
    calls.arguments_of(command);
}
