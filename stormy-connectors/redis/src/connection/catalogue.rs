//! What the server says about its commands: their keys, and whether they write.

use std::collections::HashMap;

use redis::{Value, from_redis_value};

use crate::client::{Batch, Client, Delivery, MAX_ARGUMENTS};
use crate::error::{Error, Result};

/// Commands whose effect lives in one connection, and would be lost with it.
const STATEFUL: &str = "asking auth client discard exec hello monitor multi psubscribe psync \
    punsubscribe quit readonly readwrite reset select ssubscribe subscribe sunsubscribe sync \
    unsubscribe unwatch wait waitaof watch";

/// Fetches each command's description the first time that it is used.
#[derive(Default)]
pub(super) struct Catalogue(HashMap<String, Description>);

struct Description {
    /// The count of arguments, or if negative the least count.
    arity: i64,
    /// Flags and tips.
    traits: Vec<String>,
    first_key: i64,
    last_key: i64,
    key_step: i64,
    subcommands: HashMap<String, Description>,
}

/// How to send one command.
pub(super) struct Plan<'a> {
    pub arguments: &'a [&'a [u8]],
    /// Known only in a cluster, where they matter.
    pub keys: Vec<&'a [u8]>,
    pub delivery: Delivery,
    /// Whether each primary of a cluster must run it.
    pub everywhere: bool,
}

impl Catalogue {
    pub fn plan<'a>(&mut self, client: &mut Client, arguments: &'a [&'a [u8]]) -> Result<Plan<'a>> {
        let word = |at: usize| {
            String::from_utf8_lossy(arguments.get(at).unwrap_or(&&[][..])).to_lowercase()
        };
        let name = word(0);
        let refuse = |cause: &str| Error::Refused {
            what: name.to_uppercase(),
            cause: cause.into(),
        };
        if STATEFUL.split(' ').any(|stateful| stateful == name) {
            return Err(refuse(
                "it would not outlast a reconnection; use `Connection::dedicated`",
            ));
        }
        if !self.0.contains_key(&name) {
            let description = describe(client, &name)?.ok_or_else(|| refuse("unknown command"))?;
            self.0.insert(name.clone(), description);
        }
        let mut command = &self.0[&name];
        if !command.subcommands.is_empty() {
            command = command
                .subcommands
                .get(&format!("{name}|{}", word(1)))
                .unwrap_or(command);
        }
        // Checked here so that, as under MULTI, such a mistake stops a whole transaction.
        let count = arguments.len() as i64;
        if count < command.arity.abs() || (command.arity > 0 && count > command.arity) {
            return Err(refuse("wrong number of arguments"));
        }

        let mut plan = Plan {
            arguments,
            keys: Vec::new(),
            delivery: command.delivery(&name, arguments),
            everywhere: false,
        };
        if client.is_cluster() {
            plan.keys = command.keys(client, arguments)?;
            plan.everywhere = plan.keys.is_empty()
                && command
                    .traits
                    .iter()
                    .any(|tip| tip.starts_with("request_policy:"));
            if plan.everywhere && !command.has("response_policy:all_succeeded") {
                return Err(refuse(
                    "each node has its own answer; use `Connection::dedicated`",
                ));
            }
        }
        Ok(plan)
    }
}

impl Description {
    fn read(reply: Value) -> Option<(String, Self)> {
        let mut parts = reply.into_sequence().ok()?.into_iter();
        let name = from_redis_value(parts.next()?).ok()?;
        let arity = from_redis_value(parts.next()?).ok()?;
        let mut traits: Vec<String> = from_redis_value(parts.next()?).ok()?;
        let mut number = || from_redis_value(parts.next()?).ok();
        let (first_key, last_key, key_step) = (number()?, number()?, number()?);
        let tips: Vec<String> = from_redis_value(parts.nth(1).unwrap_or(Value::Nil)).ok()?;
        traits.extend(tips);
        let subcommands = parts.nth(1).unwrap_or(Value::Nil).into_sequence().ok()?;
        let subcommands = subcommands.into_iter().filter_map(Self::read).collect();
        Some((
            name,
            Self {
                arity,
                traits,
                first_key,
                last_key,
                key_step,
                subcommands,
            },
        ))
    }

    fn has(&self, flag: &str) -> bool {
        self.traits.iter().any(|own| own == flag)
    }

    fn delivery(&self, name: &str, arguments: &[&[u8]]) -> Delivery {
        // Stream reads are marked as blocking, but block only when told to.
        let blocks = self.has("blocking")
            && (!name.starts_with("xread")
                || arguments
                    .iter()
                    .any(|argument| argument.eq_ignore_ascii_case(b"block")));
        if blocks || self.has("noscript") || arguments.len() > MAX_ARGUMENTS {
            Delivery::AtMostOnce
        } else if self.has("write") || name.ends_with("publish") {
            Delivery::Once
        } else {
            Delivery::Read
        }
    }

    fn keys<'a>(&self, client: &mut Client, arguments: &[&'a [u8]]) -> Result<Vec<&'a [u8]>> {
        if self.has("movablekeys") {
            // An error reply means that there are none, or that the command will be refused.
            let reply = ask(
                client,
                &[&[&b"COMMAND"[..], b"GETKEYS"], arguments].concat(),
            )?;
            let keys = reply.into_sequence().unwrap_or_default();
            let is_key = |argument: &&[u8]| {
                keys.iter()
                    .any(|key| matches!(key, Value::BulkString(key) if key == argument))
            };
            return Ok(arguments.iter().copied().filter(is_key).collect());
        }
        if self.first_key <= 0 {
            return Ok(Vec::new());
        }
        let last = self.last_key
            + if self.last_key < 0 {
                arguments.len() as i64
            } else {
                0
            };
        let places = (self.first_key..=last).step_by(self.key_step.max(1) as usize);
        Ok(places
            .filter_map(|place| arguments.get(place as usize).copied())
            .collect())
    }
}

/// Whether the server has a command of this name.
pub(crate) fn knows(client: &mut Client, name: &str) -> Result<bool> {
    Ok(describe(client, name)?.is_some())
}

fn describe(client: &mut Client, name: &str) -> Result<Option<Description>> {
    match ask(client, &[b"COMMAND", b"INFO", name.as_bytes()])? {
        Value::ServerError(refusal) => Err(Error::refused("to describe a command", &refusal)),
        reply => {
            let entry = reply.into_sequence().unwrap_or_default().pop();
            Ok(entry
                .and_then(Description::read)
                .map(|(_, description)| description))
        }
    }
}

fn ask(client: &mut Client, arguments: &[&[u8]]) -> Result<Value> {
    let mut batch = Batch::default();
    batch.push(arguments, &[]);
    Ok(client.run(&batch, Delivery::Read)?.remove(0))
}
