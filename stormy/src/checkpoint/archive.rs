//! The checkpoints in a store: finding the last good one, adding to them, and pruning.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use super::format::{Checkpoint, Unreadable, name_of, number_of};
use super::store::Store;
use crate::error::{Error, Result};
use crate::run::control::Control;

pub(crate) struct Archive {
    store: Box<dyn Store>,
    files: BTreeSet<u64>,
    /// The files of the last good checkpoint, ending with its own.
    chain: Vec<u64>,
}

/// The last good checkpoint.
pub(crate) struct Found {
    /// Those that it builds on, and then itself.
    pub chain: Vec<Checkpoint>,
    /// What is wrong with a newer one, if there is one.
    pub damage: Option<String>,
}

impl Archive {
    pub fn open(mut store: Box<dyn Store>, control: &Control) -> Result<Self> {
        let names = store.open(control).and_then(|()| store.list());
        let names = names.map_err(|error| cannot("keep checkpoints in", &*store, &error))?;
        Ok(Self {
            files: names.iter().filter_map(|name| number_of(name)).collect(),
            store,
            chain: Vec::new(),
        })
    }

    pub fn place(&self) -> String {
        self.store.to_string()
    }

    pub fn next_number(&self) -> u64 {
        self.files.last().map_or(1, |last| last + 1)
    }

    pub fn chain(&self) -> &[u64] {
        &self.chain
    }

    /// Returns nothing only if the store has no checkpoint at all.
    pub fn find(&mut self) -> Result<Option<Found>> {
        let (mut read, mut damage) = (BTreeMap::new(), None);
        for number in self.files.clone().into_iter().rev() {
            match self.read_chain(number, &mut read)? {
                Ok(chain) => {
                    let files = chain.iter().filter_map(|number| read.remove(number)?.ok());
                    let found = Found {
                        chain: files.collect(),
                        damage,
                    };
                    self.chain = chain;
                    return Ok(Some(found));
                }
                Err(fault) => damage = damage.or(Some(fault)),
            }
        }
        damage.map_or(Ok(None), |damage| {
            Err(format!(
                "no checkpoint in {} can be restored: {damage}; put back a copy of it, or delete all of them to start afresh",
                self.store
            )
            .into())
        })
    }

    /// The numbers of a checkpoint's files, or what is wrong with one. An error is the store's, and says
    /// nothing about the checkpoint.
    fn read_chain(
        &mut self,
        last: u64,
        read: &mut BTreeMap<u64, Result<Checkpoint, String>>,
    ) -> Result<Result<Vec<u64>, String>> {
        let (mut chain, mut series) = (vec![last], None);
        for at in 0.. {
            let Some(&number) = chain.iter().rev().nth(at) else {
                break;
            };
            if let Entry::Vacant(unread) = read.entry(number) {
                unread.insert(self.read(number)?);
            }
            let fault = match &read[&number] {
                Err(fault) => fault,
                Ok(file)
                    if file.number != number
                        || *series.get_or_insert(file.series) != file.series =>
                {
                    "was replaced by another checkpoint"
                }
                Ok(file) => {
                    if number == last {
                        chain.splice(..0, file.builds_on.iter().copied());
                    }
                    continue;
                }
            };
            return Ok(Err(format!("{} {fault}", name_of(number))));
        }
        Ok(Ok(chain))
    }

    fn read(&mut self, number: u64) -> Result<Result<Checkpoint, String>> {
        if !self.files.contains(&number) {
            return Ok(Err("is missing".into()));
        }
        let name = name_of(number);
        let bytes = self.store.read(&name);
        let bytes =
            bytes.map_err(|error| cannot(&format!("read {name} in"), &*self.store, &error))?;
        match Checkpoint::decode(bytes.into()) {
            Ok(checkpoint) => Ok(Ok(checkpoint)),
            Err(Unreadable::Damaged(why)) => Ok(Err(format!("is damaged: {why}"))),
            Err(Unreadable::Newer(version)) => Err(format!(
                "{name} in {} has format {version}, so it needs a newer stormy",
                self.store
            )
            .into()),
        }
    }

    /// Stores a checkpoint and returns its size. Then it deletes what neither that nor the one before needs.
    pub fn add(&mut self, checkpoint: &Checkpoint) -> Result<u64> {
        let pieces = checkpoint.encode()?;
        let pieces: Vec<&[u8]> = pieces.iter().map(|piece| &piece[..]).collect();
        self.store
            .write(&name_of(checkpoint.number), &pieces)
            .map_err(|error| cannot("write a checkpoint to", &*self.store, &error))?;
        self.files.insert(checkpoint.number);
        let chain = [&checkpoint.builds_on[..], &[checkpoint.number]].concat();
        let before = std::mem::replace(&mut self.chain, chain);
        let is_spent = |number: &u64| !self.chain.contains(number) && !before.contains(number);
        for number in self.files.extract_if(.., is_spent) {
            self.store
                .remove(&name_of(number))
                .map_err(|error| cannot("delete an old checkpoint in", &*self.store, &error))?;
        }
        Ok(pieces.iter().map(|piece| piece.len() as u64).sum())
    }
}

fn cannot(act: &str, store: &dyn Store, error: &Error) -> Error {
    format!(
        "cannot {act} {store}: {}",
        crate::error::WithSources(&**error)
    )
    .into()
}
