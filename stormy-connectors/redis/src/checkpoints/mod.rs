//! Checkpoints in Redis.
//!
//! A file is a number of chunks, each a key. The index has that number, negated while the file is
//! being written or deleted, so one command makes a file appear and no crash leaks a chunk.

mod index;

use std::collections::HashMap;
use std::fmt;

use stormy::checkpoint::Store;
use stormy::{Control, Result};

use self::index::Index;
use crate::{Error, Redis};

/// Small enough not to hold up the server's other clients. With its header it fills one allocation.
const CHUNK: usize = (1 << 20) - 64;
const FILE: &str = "file:";

/// Keeps a topology's checkpoints in Redis. [`Redis::checkpoints`] makes one.
pub struct RedisStore {
    redis: Redis,
    key: String,
    index: Option<Index>,
}

impl Redis {
    /// A place for one topology's checkpoints, in the keys that start with `stormy:checkpoints:{name}`.
    ///
    /// One run has it at a time. A second is refused while the first shows signs of life, and
    /// otherwise takes over within three seconds, after which the first can store nothing.
    ///
    /// ```no_run
    /// # use stormy::prelude::*;
    /// # let topology = topology! {
    /// # spout numbers = Iter::new(0..10);
    /// # bolt print = Print::new();
    /// # numbers -> shuffle -> print;
    /// # };
    /// let redis = stormy_redis::Redis::new("redis://127.0.0.1:6379")?;
    /// topology.state_store(redis.checkpoints("orders")?).run()?;
    /// # Ok::<(), stormy::Error>(())
    /// ```
    pub fn checkpoints(&self, name: &str) -> Result<RedisStore, Error> {
        if name.is_empty() || name.contains(['{', '}']) {
            return Err(Error::Settings(format!(
                "the name {name:?} chooses the checkpoints' slot, so it cannot be empty or hold a brace"
            )));
        }
        Ok(RedisStore {
            redis: self.clone(),
            key: format!("{}checkpoints:{{{name}}}", self.bookkeeping_prefix),
            index: None,
        })
    }
}

impl RedisStore {
    fn index(&mut self) -> Result<&mut Index> {
        Ok(self.index.as_mut().ok_or("it has not been opened")?)
    }

    /// Every file's number of chunks.
    fn files(&mut self) -> Result<HashMap<String, i64>> {
        let fields: HashMap<String, String> = self.index()?.run("HGETALL", &[])?;
        let file = |(field, chunks): (String, String)| {
            Some((field.strip_prefix(FILE)?.to_owned(), chunks.parse().ok()?))
        };
        Ok(fields.into_iter().filter_map(file).collect())
    }

    fn chunks_of(&mut self, name: &str) -> Result<Option<i64>> {
        self.index()?.run("HGET", &[field(name).as_bytes()])
    }

    fn set_chunks_of(&mut self, name: &str, chunks: i64) -> Result<()> {
        let entry = [field(name), chunks.to_string()];
        self.index()?
            .run("HSET", &entry.each_ref().map(String::as_bytes))
    }

    fn on_chunk<T: redis::FromRedisValue>(
        &mut self,
        (name, number): (&str, i64),
        command: &str,
        arguments: &[&[u8]],
    ) -> Result<T> {
        let key = format!("{}:{name}:{number}", self.key);
        self.index()?.run_on(&key, command, arguments)
    }

    fn delete_hidden(&mut self, name: &str, chunks: i64) -> Result<()> {
        (0..chunks).try_for_each(|number| self.on_chunk((name, number), "UNLINK", &[]))?;
        self.index()?.run("HDEL", &[field(name).as_bytes()])
    }
}

fn field(name: &str) -> String {
    format!("{FILE}{name}")
}

impl Store for RedisStore {
    fn open(&mut self, control: &Control) -> Result<()> {
        self.index = Some(Index::take(&self.redis, &self.key, control)?);
        let mut unfinished = self.files()?.into_iter().filter(|(_, chunks)| *chunks < 0);
        unfinished.try_for_each(|(name, chunks)| self.delete_hidden(&name, -chunks))
    }

    fn list(&mut self) -> Result<Vec<String>> {
        let whole = self.files()?.into_iter().filter(|(_, chunks)| *chunks >= 0);
        Ok(whole.map(|(name, _)| name).collect())
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for number in 0..self.chunks_of(name)?.ok_or("it has been deleted")? {
            // The checksum shows up a chunk that was evicted.
            let chunk: Option<Vec<u8>> = self.on_chunk((name, number), "GET", &[])?;
            bytes.extend(chunk.unwrap_or_default());
        }
        Ok(bytes)
    }

    fn write(&mut self, name: &str, pieces: &[&[u8]]) -> Result<()> {
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        let chunks = len.div_ceil(CHUNK) as i64;
        self.set_chunks_of(name, -chunks)?;
        let (mut pieces, mut piece, mut chunk) = (pieces.iter(), &[][..], Vec::new());
        for number in 0..chunks {
            chunk.clear();
            loop {
                let (head, rest) = piece.split_at(piece.len().min(CHUNK - chunk.len()));
                chunk.extend_from_slice(head);
                piece = rest;
                if !rest.is_empty() {
                    break;
                }
                let Some(next) = pieces.next() else { break };
                piece = next;
            }
            self.on_chunk::<()>((name, number), "SET", &[&chunk])?;
        }
        self.set_chunks_of(name, chunks)
    }

    fn remove(&mut self, name: &str) -> Result<()> {
        let chunks = self.chunks_of(name)?.unwrap_or(0).abs();
        self.set_chunks_of(name, -chunks)?;
        self.delete_hidden(name, chunks)
    }
}

impl fmt::Display for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in Redis at {}", self.key, self.redis)
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RedisStore({self})")
    }
}
