//! Makes writes safe to send again from another process, at any later time.
//!
//! A script runs those whose numbers are above its marker, and moves the marker in the same atomic
//! step. In a cluster each slot has a marker of its own.

use std::sync::LazyLock;

use redis::{Value, from_redis_value};

use super::batch::{Batch, Command};
use super::receipts::{SCRIPT, add_command, begin_call, groups};
use super::script::Script;
use super::{Client, Delivery};
use crate::error::{Error, Result};

/// ARGV is each command behind its write's number and its count of arguments. The reply is nil, or
/// the number and the error of a write that was refused, where the script stopped.
static RUN_NEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
local marker = KEYS[1]
local last = redis.call('GET', marker) or '0'
-- A server that takes no writes refuses this one, and WAIT covers an earlier run through it.
redis.call('SET', marker, last)

local call, unpack, argv, at, size = redis.pcall, unpack, ARGV, 1, #ARGV
local applied, refused = last + 0, nil
while at <= size do
  local number, length = argv[at], math.abs(argv[at + 1])
  if number + 0 > applied then
    local reply = call(unpack(argv, at + 2, at + 1 + length))
    if type(reply) == 'table' and reply.err then
      refused = {number, reply.err}
      break
    end
    last = number
  end
  at = at + length + 2
end
redis.call('SET', marker, last)
return refused
",
    )
});

/// How a batch's writes are numbered.
pub(crate) struct Numbered<'a> {
    /// Of the marker, which only one sequence of writes may use.
    pub name: &'a str,
    pub first: u64,
    /// How many commands each write is.
    pub stride: usize,
}

impl Client {
    /// Runs the writes that have not run before. If Redis refuses one, this gives it and the reason,
    /// and it can be tried again along with those after it.
    pub fn run_numbered<'a>(
        &mut self,
        batch: &'a Batch,
        numbered: &Numbered<'_>,
    ) -> Result<Option<(Command<'a>, String)>> {
        let (own, mut calls) = (&self.bookkeeping, Batch::default());
        for group in groups(batch, own.in_cluster) {
            let commands = group.iter().map(|&index| batch.command(index));
            begin_call(&mut calls, &RUN_NEW, numbered.name, own, commands.clone());
            for (index, command) in group.iter().zip(commands) {
                calls.number(numbered.first + (index / numbered.stride) as u64);
                add_command(&mut calls, command);
            }
        }
        let mut replies = self.run(&calls, Delivery::Repeatable)?.into_iter();
        let (number, error): (u64, String) = match replies.find(|reply| *reply != Value::Nil) {
            None => return Ok(None),
            Some(Value::ServerError(refusal)) => return Err(Error::refused(SCRIPT, &refusal)),
            Some(refused) => from_redis_value(refused).map_err(|error| Error::Refused {
                what: SCRIPT.into(),
                cause: error.to_string(),
            })?,
        };
        let write = (number - numbered.first) as usize;
        Ok(Some((batch.command(write * numbered.stride), error)))
    }
}
