//! What the member's threads and the spout's tasks all see.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use stormy::Result;

use super::claim::Claim;

pub(in crate::spout) struct Board {
    claims: Mutex<Vec<Arc<Claim>>>,
    /// Rises when the claims change. Zero until the first assignment.
    revision: AtomicU64,
    wakers: Vec<OnceLock<Waker>>,
    fault: OnceLock<String>,
    closing: Mutex<bool>,
    closed: Condvar,
}

impl Board {
    pub(super) fn new(tasks: usize) -> Self {
        Self {
            claims: Mutex::default(),
            revision: AtomicU64::new(0),
            wakers: vec![OnceLock::new(); tasks],
            fault: OnceLock::new(),
            closing: Mutex::new(false),
            closed: Condvar::new(),
        }
    }

    /// The claims, oldest first.
    pub fn claims(&self) -> Vec<Arc<Claim>> {
        self.claims.lock().clone()
    }

    #[inline]
    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Acquire)
    }

    /// The error that ended the member, if one has.
    #[inline]
    pub fn health(&self) -> Result<()> {
        self.fault
            .get()
            .map_or(Ok(()), |fault| Err(fault.as_str().into()))
    }

    /// Whether every task has opened.
    pub fn is_staffed(&self) -> bool {
        self.wakers.iter().all(|waker| waker.get().is_some())
    }

    pub(super) fn tasks(&self) -> usize {
        self.wakers.len()
    }

    pub(super) fn enrol(&self, task: usize, waker: Waker) {
        self.wakers[task].get_or_init(|| waker);
    }

    pub(super) fn publish(&self, claims: Vec<Arc<Claim>>) {
        *self.claims.lock() = claims;
        self.revision.fetch_add(1, Ordering::Release);
        self.wake_all();
    }

    pub(super) fn fail(&self, fault: String) {
        self.fault.get_or_init(|| fault);
        self.wake_all();
    }

    pub(super) fn wake(&self, task: usize) {
        if let Some(waker) = self.wakers[task].get() {
            waker.wake_by_ref();
        }
    }

    pub(super) fn wake_all(&self) {
        (0..self.tasks()).for_each(|task| self.wake(task));
    }

    pub(super) fn close(&self) {
        *self.closing.lock() = true;
        self.closed.notify_all();
    }

    pub(super) fn is_open(&self) -> bool {
        !*self.closing.lock()
    }

    /// Sleeps, unless the member closes, and says whether it is still open.
    pub(super) fn sleep(&self, time: Duration) -> bool {
        let mut closing = self.closing.lock();
        self.closed
            .wait_while_for(&mut closing, |closing| !*closing, time);
        !*closing
    }
}
