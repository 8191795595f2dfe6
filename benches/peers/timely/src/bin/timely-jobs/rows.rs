//! Tuples with text, stored back to back so that none allocates.
//!
//! Text that a source has read does not outlive the call, so it must be copied. It is copied once, straight
//! into the batch of the worker that it is for.

use serde::{Deserialize, Serialize};
use workloads::source::Ids;

use crate::common::Input;

/// Each tuple is a `T` and `N` texts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rows<T, const N: usize> {
    fixed: Vec<T>,
    lengths: Vec<u32>,
    text: Vec<u8>,
}

impl<T: Copy, const N: usize> Rows<T, N> {
    fn with_room(tuples: usize, bytes: usize) -> Self {
        Self {
            fixed: Vec::with_capacity(tuples),
            lengths: Vec::with_capacity(tuples * N),
            text: Vec::with_capacity(bytes),
        }
    }

    #[inline(always)]
    fn push(&mut self, fixed: T, texts: [&str; N]) {
        self.fixed.push(fixed);
        self.lengths.extend(texts.map(|text| text.len() as u32));
        for text in texts {
            self.text.extend_from_slice(text.as_bytes());
        }
    }

    /// Leaves room for a little more than it held.
    fn take(&mut self) -> Self {
        let next = Self::with_room(self.fixed.len() * 9 / 8, self.text.len() * 9 / 8);
        std::mem::replace(self, next)
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(T, [&[u8]; N])) {
        let mut rest = &self.text[..];
        for (&fixed, lengths) in self.fixed.iter().zip(self.lengths.as_chunks().0) {
            let next = |length| rest.split_off(..length as usize).expect("it was pushed");
            visit(fixed, lengths.map(next));
        }
    }
}

/// Sends a batch for each worker. `tuple` gives the worker that an id is for, and its tuple.
pub fn parted<T: Copy + 'static, const N: usize>(
    workers: usize,
    tuple: impl Fn(u64) -> (u64, T, [&'static str; N]),
) -> impl FnMut(Ids, &mut Input<(u64, Rows<T, N>)>) {
    let mut parts = vec![Rows::with_room(0, 0); workers];
    move |ids, input| {
        for id in ids {
            let (worker, fixed, texts) = tuple(id);
            parts[worker as usize].push(fixed, texts);
        }
        input.send_batch(&mut (0..).zip(parts.iter_mut().map(Rows::take)).collect());
    }
}
