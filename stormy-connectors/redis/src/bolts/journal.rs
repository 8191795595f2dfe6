//! With checkpoints, increments and pushes wait until a stored checkpoint lists them.
//!
//! They are numbered, and Redis keeps each task's last number, so the next run can send that list
//! again whether a crash came before it was applied, during that or after.

use std::task::Waker;

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};
use stormy::checkpoint::Restored;
use stormy::{Context, Result};

use super::queue::Settle;
use super::template::{Template, Texts};
use crate::client::{Batch, Client, Numbered, unique_name};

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

/// `T` is what a bolt keeps of a tuple, in case Redis refuses it.
pub(super) struct Journal<T> {
    marker: String,
    /// The markers of tasks that are gone, with no writes. New tasks take them up, so Redis never
    /// has more markers than the bolt has had tasks at once.
    spares: Vec<Unapplied>,
    waker: Waker,
    /// The lists of the earlier tasks that this one takes over.
    inherited: Vec<Unapplied>,
    next: u64,
    count: u64,
    writes: Vec<u8>,
    /// One for each write, or none at all.
    kept: Vec<T>,
    listed: Option<(Unapplied, Vec<T>)>,
    /// Each with Redis's reason, and a message that also has the command.
    refused: Vec<(T, String, String)>,
}

impl<T> Journal<T> {
    pub fn restore(restored: &Restored<'_, Vec<Unapplied>>) -> Result<Self> {
        let lists = restored.all()?.into_iter().flatten();
        let lists = lists.skip(restored.task_index());
        let inherited: Vec<_> = lists.step_by(restored.task_count()).collect();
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
            waker: Waker::noop().clone(),
            count: 0,
            writes: Vec::new(),
            kept: Vec::new(),
            listed: None,
            refused: Vec::new(),
        })
    }

    pub fn prepare(&mut self, context: &Context) {
        self.waker = context.waker();
        self.waker.wake_by_ref();
    }

    pub fn add(&mut self, texts: &Texts, kept: Option<T>) {
        for text in [texts.get(0), texts.get(1)] {
            self.writes.put_u32_le(text.len() as u32);
            self.writes.put_slice(text);
        }
        self.count += 1;
        self.kept.extend(kept);
    }

    /// Finishes the last run's commit, and emits what has been refused since.
    pub fn catch_up(
        &mut self,
        client: &mut Client,
        template: &Template,
        bolt: &mut impl Settle<T>,
    ) -> Result<()> {
        while let Some(list) = self.inherited.pop() {
            let refused = self.apply(client, template, list, bolt.takes_rejects())?;
            refused
                .iter()
                .for_each(|(_, _, message)| tracing::warn!("{message}"));
        }
        for (kept, error, _) in self.refused.drain(..) {
            bolt.reject(&kept, None, &error);
        }
        Ok(())
    }

    pub fn snapshot(&mut self) -> Vec<Unapplied> {
        let list = Unapplied {
            marker: self.marker.clone(),
            after: self.next,
            count: std::mem::take(&mut self.count),
            writes: std::mem::take(&mut self.writes).into(),
        };
        self.next += list.count;
        self.listed = Some((list.clone(), std::mem::take(&mut self.kept)));
        [&[list], &self.spares[..]].concat()
    }

    pub fn commit(&mut self, client: &mut Client, template: &Template) -> Result<()> {
        let (list, kept) = self.listed.take().unwrap_or_default();
        let mut kept: Vec<_> = kept.into_iter().map(Some).collect();
        for (index, error, message) in self.apply(client, template, list, !kept.is_empty())? {
            self.refused
                .extend(kept[index].take().map(|kept| (kept, error, message)));
            self.waker.wake_by_ref();
        }
        Ok(())
    }

    /// Gives the place in the list of each write that was refused, unless that is an error.
    fn apply(
        &self,
        client: &mut Client,
        template: &Template,
        mut list: Unapplied,
        goes_on: bool,
    ) -> Result<Vec<(usize, String, String)>> {
        let (mut batch, mut texts, stride) =
            (Batch::default(), Texts::default(), template.stride());
        let (mut sent, mut refused) = (0, Vec::new());
        while list.writes.has_remaining() {
            batch.clear();
            while list.writes.has_remaining() && !batch.is_full() {
                let [key, value] = [(); 2].map(|()| {
                    let len = list.writes.get_u32_le();
                    list.writes.split_to(len as usize)
                });
                texts.set(&key, &value);
                template.push(&texts, &mut batch);
            }
            let numbered = Numbered {
                name: &list.marker,
                first: list.after + sent as u64 + 1,
                stride,
                goes_on,
            };
            for (write, error) in client.run_numbered(&batch, &numbered)? {
                let command = batch.command(write * stride);
                if !goes_on {
                    return Err(template.unwired(command, &error));
                }
                let message = template.failure(command, &error);
                refused.push((sent + write, error, message));
            }
            sent += batch.len() / stride;
        }
        Ok(refused)
    }
}

/// The last commit comes after the bolt's streams have ended.
impl<T> Drop for Journal<T> {
    fn drop(&mut self) {
        self.refused
            .iter()
            .for_each(|(_, _, message)| tracing::warn!("{message}"));
    }
}
