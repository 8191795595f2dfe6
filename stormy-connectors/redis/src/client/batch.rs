//! Commands, encoded and ready to send.

use redis::Value;

use super::script::Script;

/// Commands in the order that they are to run. Clearing it keeps its memory.
#[derive(Default)]
pub(crate) struct Batch {
    /// Each command's arguments, as RESP bulk strings.
    arguments: Vec<u8>,
    /// The keys' bytes, and where each key ends.
    keys: Vec<u8>,
    key_ends: Vec<usize>,
    ends: Vec<End>,
    /// The script that the commands call, for a server that lacks it.
    pub(super) script: Option<&'static Script>,
}

/// Where a command ends in each buffer, which is where the next one starts.
#[derive(Clone, Copy, Default)]
struct End {
    arguments: usize,
    keys: usize,
    count: usize,
    dependent: bool,
}

/// One command of a batch.
#[derive(Clone, Copy)]
pub(crate) struct Command<'a> {
    batch: &'a Batch,
    start: End,
    end: End,
}

impl Batch {
    /// Adds a command. Its first key chooses the server in a cluster.
    pub fn push(&mut self, arguments: &[&[u8]], keys: &[&[u8]]) {
        self.begin(keys);
        arguments
            .iter()
            .for_each(|argument| self.argument(argument));
    }

    /// Adds a command that runs only if the one before it succeeded. The batch must
    /// be sent with receipts.
    pub fn push_dependent(&mut self, arguments: &[&[u8]], keys: &[&[u8]]) {
        self.push(arguments, keys);
        self.last().dependent = true;
    }

    /// Adds a command that has no arguments yet.
    pub fn begin(&mut self, keys: &[&[u8]]) {
        for key in keys {
            self.keys.extend_from_slice(key);
            self.key_ends.push(self.keys.len());
        }
        let (arguments, keys) = (self.arguments.len(), self.key_ends.len());
        self.ends.push(End {
            arguments,
            keys,
            count: 0,
            dependent: false,
        });
    }

    /// Adds a call of `script` with these keys, and no arguments yet.
    pub fn begin_script(&mut self, script: &'static Script, keys: &[&[u8]]) {
        self.script = Some(script);
        self.begin(&keys[..1]);
        self.argument(b"EVALSHA");
        self.argument(script.hash.as_bytes());
        self.number(keys.len());
        keys.iter().for_each(|key| self.argument(key));
    }

    /// Adds an argument to the last command.
    pub fn argument(&mut self, argument: &[u8]) {
        write_header(&mut self.arguments, b'$', argument.len());
        self.arguments.extend_from_slice(argument);
        self.arguments.extend_from_slice(b"\r\n");
        self.extend_last(1);
    }

    /// Adds a number as an argument to the last command.
    pub fn number(&mut self, number: impl itoa::Integer) {
        self.argument(itoa::Buffer::new().format(number).as_bytes());
    }

    /// Adds all of `command`'s arguments to the last command.
    pub fn arguments_of(&mut self, command: Command<'_>) {
        self.arguments.extend_from_slice(command.arguments());
        self.extend_last(command.argument_count());
    }

    fn extend_last(&mut self, count: usize) {
        let end = self.arguments.len();
        let last = self.last();
        last.arguments = end;
        last.count += count;
    }

    fn last(&mut self) -> &mut End {
        self.ends.last_mut().expect("a command was begun")
    }

    pub fn command(&self, index: usize) -> Command<'_> {
        let start = index
            .checked_sub(1)
            .map_or_else(End::default, |before| self.ends[before]);
        Command {
            batch: self,
            start,
            end: self.ends[index],
        }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether the batch should be sent before it grows. The server does nothing
    /// else while a script runs one, so this also bounds that pause.
    pub fn is_full(&self) -> bool {
        self.len() >= 4096 || self.arguments.len() >= 1 << 20
    }

    pub fn clear(&mut self) {
        self.arguments.clear();
        self.keys.clear();
        self.key_ends.clear();
        self.ends.clear();
    }

    fn key(&self, index: usize) -> &[u8] {
        let start = index
            .checked_sub(1)
            .map_or(0, |before| self.key_ends[before]);
        &self.keys[start..self.key_ends[index]]
    }
}

impl<'a> Command<'a> {
    pub fn keys(self) -> impl Iterator<Item = &'a [u8]> {
        (self.start.keys..self.end.keys).map(|index| self.batch.key(index))
    }

    /// The key that chooses the server; empty for a command with none.
    pub fn first_key(self) -> &'a [u8] {
        self.keys().next().unwrap_or_default()
    }

    pub fn argument_count(self) -> usize {
        self.end.count
    }

    pub fn is_dependent(self) -> bool {
        self.end.dependent
    }

    pub fn write_to(self, wire: &mut Vec<u8>) {
        write_header(wire, b'*', self.argument_count());
        wire.extend_from_slice(self.arguments());
    }

    fn arguments(self) -> &'a [u8] {
        &self.batch.arguments[self.start.arguments..self.end.arguments]
    }
}

/// The command as an error shows it, with long arguments cut short.
impl std::fmt::Display for Command<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut wire = Vec::new();
        self.write_to(&mut wire);
        let command = redis::parse_redis_value(&wire).unwrap_or_default();
        let shown = arguments(&command).into_iter().map(|argument| {
            let start = String::from_utf8_lossy(&argument[..argument.len().min(80)]);
            format!(
                "{}{}",
                start.escape_debug(),
                if argument.len() > 80 { "…" } else { "" }
            )
        });
        f.write_str(&shown.collect::<Vec<_>>().join(" "))
    }
}

/// The arguments of a command that was parsed as if it were a reply, whose form it shares.
pub(crate) fn arguments(command: &Value) -> Vec<&[u8]> {
    let parts = command.as_sequence().unwrap_or_default().iter();
    parts
        .filter_map(|part| match part {
            Value::BulkString(bytes) => Some(bytes.as_slice()),
            _ => None,
        })
        .collect()
}

fn write_header(wire: &mut Vec<u8>, kind: u8, length: usize) {
    wire.push(kind);
    wire.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
    wire.extend_from_slice(b"\r\n");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_are_encoded_as_the_redis_crate_encodes_them() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut batch = Batch::default();
        for _ in 0..200 {
            let mut argument = || -> Vec<u8> {
                (0..random.usize(0..12))
                    .filter_map(|_| random.choice(*b"\r\n$*1 \0\xff"))
                    .collect()
            };
            let commands: Vec<Vec<_>> = (1..6)
                .map(|n| (0..n).map(|_| argument()).collect())
                .collect();
            batch.clear();
            for command in &commands {
                let arguments: Vec<_> = command.iter().map(Vec::as_slice).collect();
                batch.push(&arguments, &arguments[1..]);
            }
            for (index, command) in commands.iter().enumerate() {
                let mut wire = Vec::new();
                batch.command(index).write_to(&mut wire);
                assert_eq!(wire, redis::pack_command(command));
                assert!(batch.command(index).keys().eq(&command[1..]));
            }
        }
    }
}
