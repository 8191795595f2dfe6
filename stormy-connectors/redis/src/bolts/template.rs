//! Turns a tuple's key and values into commands.

use std::time::Duration;

use serde::Serialize;
use stormy::{Ref, Result, SerializeField};

use crate::client::{Batch, Client, Command, Delivery};
use crate::error::Error;
use crate::{Number, Redis, connection, value};

/// Redis refuses an expiry that overflows its clock, and by then the write has been made.
const LONGEST_EXPIRY: Duration = Duration::from_secs(1000 * 365 * 24 * 60 * 60);

/// Where a structure's data lives.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub redis: Redis,
    pub layout: Layout,
    pub expiry: Option<Expiry>,
}

#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// A tuple's key, behind this prefix, names a Redis key.
    KeyEach { prefix: String },
    /// A tuple's key names a member of this one Redis key.
    MemberOf { name: String },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Expiry {
    Key(Duration),
    Field(Duration),
}

/// What several writes to one key come to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeats {
    /// The last of them.
    Replace,
    /// One increment by their sum.
    Sum,
    /// Each adds something, and a replay would add it again.
    Accumulate,
    /// Each may matter, but a replay does not.
    Harmless,
}

/// One command, with gaps for a tuple's key and values.
pub(crate) struct Template {
    pub place: Place,
    pub(super) verb: &'static str,
    /// Whether the values go before the member, as a score does.
    values_first: bool,
    tail: Vec<String>,
    /// The command that sets the expiry, and its milliseconds.
    expire: Option<(Expiry, String)>,
    pub delivery: Delivery,
    pub repeats: Repeats,
}

impl Place {
    /// The Redis key of a tuple, and its member of that.
    pub fn locate<'a>(&'a self, texts: &'a Texts) -> (&'a [u8], Option<&'a [u8]>) {
        match &self.layout {
            Layout::KeyEach { .. } => (texts.get(0), None),
            Layout::MemberOf { name } => (name.as_bytes(), Some(texts.get(0))),
        }
    }

    /// A command that changes nothing.
    pub fn read(&self, verb: &'static str) -> Template {
        Template {
            place: self.clone(),
            verb,
            values_first: false,
            tail: Vec::new(),
            expire: None,
            delivery: Delivery::Read,
            repeats: Repeats::Harmless,
        }
    }

    /// Floats are never summed here, since that would round them otherwise than Redis does.
    pub fn increment<V: Number>(&self, integer: &'static str, float: &'static str) -> Template {
        match V::IS_FLOAT {
            true => self.write(float, Repeats::Accumulate),
            false => self.write(integer, Repeats::Sum),
        }
    }

    /// A write. With an expiry it is two commands, which a script then makes atomic.
    pub fn write(&self, verb: &'static str, repeats: Repeats) -> Template {
        let template = Template {
            delivery: if repeats.adds() {
                Delivery::Once
            } else {
                Delivery::Repeatable
            },
            repeats,
            ..self.read(verb)
        };
        let Some(expiry) = self.expiry else {
            return template;
        };
        let milliseconds = expiry.duration().as_millis().to_string();
        if verb == "SET" {
            return template.followed_by(&["PX", &milliseconds]);
        }
        Template {
            expire: Some((expiry, milliseconds)),
            delivery: Delivery::Once,
            ..template
        }
    }
}

impl Repeats {
    /// Whether a write that ran twice would show.
    pub fn adds(self) -> bool {
        matches!(self, Self::Sum | Self::Accumulate)
    }
}

impl Expiry {
    fn duration(self) -> Duration {
        let (Self::Key(duration) | Self::Field(duration)) = self;
        duration
    }
}

impl Template {
    pub fn values_first(self) -> Self {
        Self {
            values_first: true,
            ..self
        }
    }

    pub fn followed_by(self, tail: &[&str]) -> Self {
        Self {
            tail: tail.iter().map(|&word| word.into()).collect(),
            ..self
        }
    }

    /// Refuses an expiry that the server would not honour, before anything is written.
    pub fn check(&self, client: &mut Client) -> Result<(), Error> {
        let Some(expiry) = self.place.expiry else {
            return Ok(());
        };
        check_expiry(expiry.duration())?;
        if matches!(self.expire, Some((Expiry::Field(_), _)))
            && !connection::knows(client, "HPEXPIRE")?
        {
            return Err(Error::Refused {
                what: "to expire a hash's fields".into(),
                cause: "that needs Redis 7.4; use strings, or `expire_whole`".into(),
            });
        }
        Ok(())
    }

    pub fn failure(&self, command: Command<'_>, error: &str) -> String {
        format!(
            "`{command}` failed on Redis at {}: {error}",
            self.place.redis
        )
    }

    /// What ends the run if nothing takes the tuple that failed.
    pub fn unwired(&self, command: Command<'_>, error: &str) -> stormy::Error {
        let failure = self.failure(command, error);
        format!("{failure}; to go on past such tuples, wire the bolt's `rejected` stream").into()
    }

    /// How many commands each tuple becomes.
    pub fn stride(&self) -> usize {
        1 + usize::from(self.expire.is_some())
    }

    /// Empties `texts` for the next tuple.
    pub fn start(&self, texts: &mut Texts) {
        texts.bytes.clear();
        texts.ends.clear();
        if let Layout::KeyEach { prefix } = &self.place.layout {
            texts.bytes.extend_from_slice(prefix.as_bytes());
        }
    }

    pub fn push(&self, texts: &Texts, batch: &mut Batch) {
        let (key, member) = self.place.locate(texts);
        let (before, after) = if self.values_first {
            (None, member)
        } else {
            (member, None)
        };
        batch.push(&[self.verb.as_bytes(), key], &[key]);
        before.into_iter().for_each(|member| batch.argument(member));
        (1..texts.ends.len()).for_each(|index| batch.argument(texts.get(index)));
        after.into_iter().for_each(|member| batch.argument(member));
        self.tail
            .iter()
            .for_each(|word| batch.argument(word.as_bytes()));

        match &self.expire {
            Some((Expiry::Key(_), time)) => {
                batch.push_dependent(&[b"PEXPIRE", key, time.as_bytes()], &[key]);
            }
            Some((Expiry::Field(_), time)) => {
                let command = [
                    b"HPEXPIRE",
                    key,
                    time.as_bytes(),
                    b"FIELDS",
                    b"1",
                    texts.get(0),
                ];
                batch.push_dependent(&command, &[key]);
            }
            None => {}
        }
    }
}

pub(crate) fn check_expiry(expiry: Duration) -> Result<(), Error> {
    if (Duration::from_millis(1)..=LONGEST_EXPIRY).contains(&expiry) {
        return Ok(());
    }
    Err(Error::Settings(format!(
        "an expiry is from 1 ms to 1,000 years, not {expiry:?}"
    )))
}

/// One tuple's key and then its values, in their stored form.
#[derive(Default)]
pub(crate) struct Texts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Texts {
    pub fn field<F: SerializeField + ?Sized>(&mut self, value: &Ref<'_, F>) -> Result<&mut Self> {
        self.add(&F::serializable(value))
    }

    pub fn add(&mut self, value: &impl Serialize) -> Result<&mut Self> {
        if let Err(cause) = value::write(value, &mut self.bytes) {
            let what = match self.ends.first() {
                Some(&end) => format!("value for `{}`", self.bytes[..end.min(80)].escape_ascii()),
                None => "key".into(),
            };
            return Err(format!("the {what} cannot be written: {cause}").into());
        }
        self.ends.push(self.bytes.len());
        Ok(self)
    }

    pub fn set(&mut self, key: &[u8], value: &[u8]) {
        self.bytes.clear();
        self.bytes.extend_from_slice(key);
        self.ends.clear();
        self.ends.push(key.len());
        self.set_value(value);
    }

    pub fn set_value(&mut self, value: &[u8]) {
        self.ends.truncate(1);
        self.bytes.truncate(self.ends[0]);
        self.bytes.extend_from_slice(value);
        self.ends.push(self.bytes.len());
    }

    /// Gives back the memory of a large tuple.
    pub fn forget(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(256);
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[index]]
    }
}
