//! With checkpoints, increments and pushes wait until a stored checkpoint lists them.
//!
//! They are numbered, and Redis keeps each task's last number, so the next run can send that list
//! again whether a crash came before it was applied, during that or after.

use bytes::{Buf, BufMut, Bytes};
use redis::Value;
use serde::{Deserialize, Serialize};
use stormy::Result;
use stormy::checkpoint::Restored;

use super::template::{Template, Texts};
use crate::client::{Batch, Client, Delivery, Numbered, unique_name};

/// The writes under one marker that a checkpoint lists.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unapplied {
    /// Where Redis keeps the last number.
    marker: String,
    /// The number of the write before these.
    after: u64,
    count: u64,
    /// Each write's key and then its value, each behind its length in four bytes.
    writes: Bytes,
}

pub(super) struct Journal {
    marker: String,
    /// The markers of tasks that are gone, with no writes. New tasks take them up, so Redis never
    /// has more markers than the bolt has had tasks at once.
    spares: Vec<Unapplied>,
    /// The lists of the earlier tasks that this one takes over.
    inherited: Vec<Unapplied>,
    next: u64,
    count: u64,
    writes: Vec<u8>,
    /// The writes that wait to be screened.
    candidates: Vec<Texts>,
    /// Why a write could never be applied, which must keep it out of any checkpoint.
    fault: Option<stormy::Error>,
    listed: Unapplied,
}

impl Journal {
    pub fn restore(restored: &Restored<'_, Vec<Unapplied>>) -> Result<Self> {
        let lists = restored.all()?.into_iter().flatten();
        let inherited: Vec<_> = restored.share_of(lists).collect();
        let mut spares = inherited.iter().map(|list| Unapplied {
            marker: list.marker.clone(),
            after: list.after + list.count,
            ..Unapplied::default()
        });
        let series = restored.checkpoint().series;
        let (marker, next) = match spares.next() {
            Some(own) => (own.marker, own.after),
            None => (format!("applied:{series:016x}:{}", unique_name()), 0),
        };
        Ok(Self {
            marker,
            next,
            spares: spares.collect(),
            inherited,
            count: 0,
            writes: Vec::new(),
            candidates: Vec::new(),
            fault: None,
            listed: Unapplied::default(),
        })
    }

    /// Adds a write whose tuple cannot be rejected.
    pub fn add(&mut self, template: &Template, texts: &Texts) {
        if let Some(objection) = template.objection(texts, &Value::Nil) {
            let mut batch = Batch::default();
            template.push(texts, &mut batch);
            (self.fault).get_or_insert(template.unwired(batch.command(0), &objection));
        }
        self.append(texts);
    }

    pub fn propose(&mut self, texts: Texts) {
        self.candidates.push(texts);
    }

    /// Adds the proposed writes that Redis would take now, and gives for each any reason against it.
    pub fn screen(
        &mut self,
        client: &mut Client,
        template: &Template,
    ) -> Result<Vec<Option<String>>> {
        let (candidates, mut probes) = (std::mem::take(&mut self.candidates), Batch::default());
        (candidates.iter()).for_each(|texts| template.push_probe(texts, &mut probes));
        let found = client.run(&probes, Delivery::Read)?;
        let judge = |(texts, found)| {
            let objection = template.objection(texts, found);
            if objection.is_none() {
                self.append(texts);
            }
            objection
        };
        Ok(candidates.iter().zip(&found).map(judge).collect())
    }

    /// Finishes the last run's commit.
    pub fn catch_up(&mut self, client: &mut Client, template: &Template) -> Result<()> {
        (self.inherited.drain(..)).try_for_each(|list| list.apply(client, template))
    }

    pub fn snapshot(&mut self) -> Result<Vec<Unapplied>> {
        self.fault.take().map_or(Ok(()), Err)?;
        self.listed = Unapplied {
            marker: self.marker.clone(),
            after: self.next,
            count: std::mem::take(&mut self.count),
            writes: std::mem::take(&mut self.writes).into(),
        };
        self.next += self.listed.count;
        let lists = std::iter::once(&self.listed).chain(&self.spares);
        Ok(lists.cloned().collect())
    }

    pub fn commit(&mut self, client: &mut Client, template: &Template) -> Result<()> {
        std::mem::take(&mut self.listed).apply(client, template)
    }

    fn append(&mut self, texts: &Texts) {
        for text in [texts.get(0), texts.get(1)] {
            self.writes.put_u32_le(text.len() as u32);
            self.writes.put_slice(text);
        }
        self.count += 1;
    }
}

impl Unapplied {
    fn apply(mut self, client: &mut Client, template: &Template) -> Result<()> {
        let (mut batch, mut texts) = (Batch::default(), Texts::default());
        let mut numbered = Numbered {
            name: &self.marker,
            first: self.after + 1,
            stride: template.stride(),
        };
        while self.writes.has_remaining() {
            batch.clear();
            while self.writes.has_remaining() && !batch.is_full() {
                let [key, value] = [(); 2].map(|()| {
                    let len = self.writes.get_u32_le();
                    self.writes.split_to(len as usize)
                });
                texts.set(&key, &value);
                template.push(&texts, &mut batch);
            }
            if let Some((command, error)) = client.run_numbered(&batch, &numbered)? {
                let failure = template.failure(command, &error);
                return Err(format!(
                    "{failure}. The write is in the checkpoint, and the next run applies it once its key allows that; only a bolt whose `rejected` stream is wired checks the keys beforehand"
                )
                .into());
            }
            numbered.first += (batch.len() / numbered.stride) as u64;
        }
        Ok(())
    }
}
