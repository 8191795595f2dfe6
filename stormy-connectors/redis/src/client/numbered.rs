//! Makes writes safe to send again from another process, at any later time.
//!
//! A script runs those whose numbers are above its marker, and moves the marker in the same atomic
//! step. In a cluster each slot has a marker of its own.

use std::sync::LazyLock;

use redis::{Value, from_redis_value};

use super::batch::Batch;
use super::receipts::{SCRIPT, add_command, begin_call, groups};
use super::script::Script;
use super::{Client, Delivery};
use crate::error::{Error, Result};

/// ARGV is whether to go on past a refusal, and then each command behind its write's number and its
/// count of arguments. The reply has each refused write's number and error.
static RUN_NEW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
local marker, goes_on, first = KEYS[1], ARGV[1] == '1', ARGV[2] + 0
local stored = redis.call('GET', marker) or cmsgpack.pack(0, 0, {})
local applied, began, refused = cmsgpack.unpack(stored)
-- A server that takes no writes refuses this one, and WAIT covers an earlier run through it.
redis.call('SET', marker, stored)
-- A call whose reply was lost gets the same refusals again.
if began ~= first then refused = {} end

local call, unpack, argv, at, size = redis.pcall, unpack, ARGV, 2, #ARGV
local last, failed = applied, nil
while at <= size do
  local number, length = argv[at] + 0, math.abs(argv[at + 1])
  if number > applied and number ~= failed then
    local reply = call(unpack(argv, at + 2, at + 1 + length))
    if type(reply) == 'table' and reply.err then
      if not goes_on then
        redis.call('SET', marker, cmsgpack.pack(last, 0, {}))
        return {{number, reply.err}}
      end
      failed, refused[#refused + 1] = number, {number, reply.err}
    end
    last = number
  end
  at = at + length + 2
end
if last > applied then redis.call('SET', marker, cmsgpack.pack(last, first, refused)) end
return goes_on and refused or {}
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
    /// Whether a refused write is passed over. Otherwise it, and those after it, can be tried again.
    pub goes_on: bool,
}

impl Client {
    /// Runs the writes that have not run before, and says which of them Redis refused and why.
    pub fn run_numbered(
        &mut self,
        batch: &Batch,
        numbered: &Numbered<'_>,
    ) -> Result<Vec<(usize, String)>> {
        let (own, mut calls) = (&self.bookkeeping, Batch::default());
        for group in groups(batch, own.in_cluster) {
            let commands = group.iter().map(|&index| batch.command(index));
            begin_call(&mut calls, &RUN_NEW, numbered.name, own, commands.clone());
            calls.number(u8::from(numbered.goes_on));
            for (index, command) in group.iter().zip(commands) {
                calls.number(numbered.first + (index / numbered.stride) as u64);
                add_command(&mut calls, command);
            }
        }
        let mut refused = Vec::new();
        for reply in self.run(&calls, Delivery::Repeatable)? {
            if let Value::ServerError(refusal) = &reply {
                return Err(Error::refused(SCRIPT, refusal));
            }
            let each: Vec<(u64, String)> =
                from_redis_value(reply).map_err(|error| Error::Refused {
                    what: SCRIPT.into(),
                    cause: error.to_string(),
                })?;
            refused.extend(
                each.into_iter()
                    .map(|(number, why)| ((number - numbered.first) as usize, why)),
            );
        }
        // A run with other settings may have cut its batches longer.
        refused.retain(|(write, _)| write * numbered.stride < batch.len());
        refused.sort_unstable();
        Ok(refused)
    }
}
