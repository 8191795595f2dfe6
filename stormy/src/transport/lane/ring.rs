//! A bounded queue from one thread to one other.
//!
//! Each push is published at once, by a plain store, so a producer that blocks has nothing left to
//! flush. Positions count from the start and never wrap, so other things can be pinned to them.

use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::memory::{prefetch, prefetch_to_write};
use crate::run::meters::queues::{Level, Queue};
use crate::sync::UnsafeCell;
use crate::sync::atomic::{AtomicU64, Ordering};

type Cell<T> = UnsafeCell<MaybeUninit<T>>;

/// The cells at positions `taken..pushed` hold values and are the consumer's. The rest are the
/// producer's. Each side hands cells over with a release store that the other side acquires.
struct Shared<T> {
    positions: Arc<Positions>,
    cells: Vec<Cell<T>>,
}

/// How far each end has come. It is apart from the cells, so that whoever watches keeps no value alive.
pub(crate) struct Positions {
    pushed: CachePadded<AtomicU64>,
    taken: CachePadded<AtomicU64>,
    /// How many values the producer last thought the queue could have. Only watchers read it.
    depth: std::sync::atomic::AtomicU64,
}

impl Queue for Positions {
    fn level(&self) -> Level {
        let pushed = self.pushed.load(Ordering::Acquire);
        let queued = pushed.saturating_sub(self.taken.load(Ordering::Acquire));
        let depth = self.depth.load(Ordering::Relaxed).max(queued).max(1);
        Level {
            pushed,
            queued,
            fill: queued as f64 / depth as f64,
        }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        let Positions { pushed, taken, .. } = &*self.positions;
        for position in taken.load(Ordering::Relaxed)..pushed.load(Ordering::Relaxed) {
            let cell = &self.cells[position as usize % self.cells.len()];
            // SAFETY: both ends are gone, and these positions were pushed and never taken.
            cell.with_mut(|value| unsafe { (*value).assume_init_drop() });
        }
    }
}

/// One side's view, with the cells one load away instead of two.
struct End<T> {
    cells: NonNull<Cell<T>>,
    mask: usize,
    position: u64,
    positions: Arc<Positions>,
    _shared: Arc<Shared<T>>,
}

// SAFETY: `cells` points into `shared`, and a cell belongs to one end at a time.
unsafe impl<T: Send> Send for End<T> {}

impl<T> End<T> {
    /// The cell of its position.
    #[inline(always)]
    fn cell(&self) -> NonNull<Cell<T>> {
        // SAFETY: the mask keeps the index inside `shared.cells`, which outlives `self`.
        unsafe { self.cells.add(self.position as usize & self.mask) }
    }

    /// The position at which the cells next start over.
    #[inline(always)]
    fn end_of_lap(&self) -> u64 {
        (self.position | self.mask as u64) + 1
    }
}

/// A ring of at most `capacity` values, which is a power of two.
pub(crate) fn ring<T>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    assert!(capacity.is_power_of_two());
    let cells = (0..capacity)
        .map(|_| Cell::new(MaybeUninit::uninit()))
        .collect();
    let positions = Arc::new(Positions {
        pushed: AtomicU64::new(0).into(),
        taken: AtomicU64::new(0).into(),
        depth: Default::default(),
    });
    let shared = Arc::new(Shared { positions, cells });
    let end = || End {
        cells: NonNull::from(&shared.cells[..]).cast(),
        mask: capacity - 1,
        position: 0,
        positions: Arc::clone(&shared.positions),
        _shared: Arc::clone(&shared),
    };
    (
        Producer {
            end: end(),
            origin: std::ptr::null(),
            limit: 0,
        },
        Consumer {
            end: end(),
            limit: 0,
        },
    )
}

pub(crate) struct Producer<T> {
    end: End<T>,
    /// Where position zero would be if this lap of the cells went back that far.
    origin: *const Cell<T>,
    /// Cells up to this position are known to be free, and are in one lap.
    limit: u64,
}

// SAFETY: `origin` only leads to the cells of `end`.
unsafe impl<T: Send> Send for Producer<T> {}

impl<T> Producer<T> {
    #[inline(always)]
    pub fn pushed(&self) -> u64 {
        self.end.position
    }

    /// The consumer is done with every value before this position.
    pub fn taken(&self) -> u64 {
        self.end.positions.taken.load(Ordering::Acquire)
    }

    pub fn capacity(&self) -> u64 {
        self.end.mask as u64 + 1
    }

    /// Allows up to `most` more pushes, as far as `window` values fit in the queue. Says if any do.
    pub fn allow(&mut self, window: u64, most: u64) -> bool {
        let depth = window.min(self.capacity());
        self.end.positions.depth.store(depth, Ordering::Relaxed);
        let ceiling = (self.taken() + depth).min(self.end.end_of_lap());
        self.origin = (self.end.cell().as_ptr()).wrapping_sub(self.pushed() as usize);
        self.limit = ceiling
            .min(self.pushed().saturating_add(most))
            .max(self.pushed());
        self.can_push()
    }

    /// Tells watchers that the queue is as full as it gets, for a reason of the producer's own.
    pub fn show_full(&self) {
        self.end.positions.depth.store(0, Ordering::Relaxed);
    }

    pub fn positions(&self) -> Arc<Positions> {
        Arc::clone(&self.end.positions)
    }

    /// Takes back what `allow` allowed.
    pub fn revoke(&mut self) {
        self.limit = self.pushed();
    }

    #[inline(always)]
    pub fn can_push(&self) -> bool {
        self.pushed() != self.limit
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        let position = self.pushed();
        assert!(position != self.limit, "pushed without room");
        let cell = self.origin.wrapping_add(position as usize);
        // SAFETY: the position is below the limit, so its cell is in this lap, free and ours.
        unsafe { (*cell).with_mut(|cell| cell.write(MaybeUninit::new(value))) };
        prefetch_to_write(cell, size_of::<T>());
        self.end.position = position + 1;
        self.end
            .positions
            .pushed
            .store(position + 1, Ordering::Release);
    }
}

pub(crate) struct Consumer<T> {
    end: End<T>,
    /// Cells up to this position are known to be full.
    limit: u64,
}

impl<T> Consumer<T> {
    pub fn taken(&self) -> u64 {
        self.end.position
    }

    /// Looks for new values, and returns the position after the last.
    pub fn refresh(&mut self) -> u64 {
        self.limit = self.end.positions.pushed.load(Ordering::Acquire);
        self.limit
    }

    pub fn is_empty(&mut self) -> bool {
        self.taken() == self.limit && self.taken() == self.refresh()
    }

    pub fn peek(&mut self) -> Option<&T> {
        if self.is_empty() {
            return None;
        }
        // SAFETY: the queue is not empty, so the next cell is full and ours.
        Some(unsafe { value_in(self.end.cell().as_ref()) })
    }

    pub fn pop(&mut self) -> Option<T> {
        self.peek()?;
        let mut one = self.drain(u64::MAX);
        // SAFETY: `next` gave the value up.
        one.next().map(|value| unsafe { std::ptr::read(value) })
    }

    /// The values before position `end`, as far as the last `refresh` saw them and they are in one lap.
    #[inline(always)]
    pub fn drain(&mut self, end: u64) -> Drain<'_, T> {
        let end = end.min(self.end.end_of_lap());
        let len = end.clamp(self.taken(), self.limit) - self.taken();
        // SAFETY: the cells are next to each other, since they are in one lap.
        let cells = unsafe { std::slice::from_raw_parts(self.end.cell().as_ptr(), len as usize) };
        Drain {
            cells: cells.iter(),
            end: self.taken() + len,
            consumer: self,
        }
    }
}

/// # Safety
/// The cell must be full, and stay the consumer's for as long as the result lives.
#[inline(always)]
unsafe fn value_in<T>(cell: &Cell<T>) -> &T {
    // SAFETY: as the caller promises.
    cell.with(|value| unsafe { (*value).assume_init_ref() })
}

/// Lends values in place. Their cells return to the producer when it is dropped.
pub(crate) struct Drain<'a, T> {
    /// All are full.
    cells: std::slice::Iter<'a, Cell<T>>,
    /// The position after the last of them.
    end: u64,
    consumer: &'a mut Consumer<T>,
}

impl<T> Drain<'_, T> {
    /// The values that are left.
    #[inline(always)]
    pub fn rest(&self) -> impl Iterator<Item = &T> + Clone {
        // SAFETY: the cells are full, and stay ours until this is dropped.
        self.cells.clone().map(|cell| unsafe { value_in(cell) })
    }

    /// The next value. The ring will not drop it: the caller moves it out or it leaks.
    #[inline(always)]
    pub fn next(&mut self) -> Option<&T> {
        let cell = self.cells.next()?;
        prefetch(std::ptr::from_ref(cell).wrapping_byte_add(2048));
        // SAFETY: the cell is full, and stays ours until this is dropped.
        Some(unsafe { value_in(cell) })
    }
}

impl<T> Drop for Drain<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        let end = &mut self.consumer.end;
        end.position = self.end - self.cells.len() as u64;
        end.positions.taken.store(end.position, Ordering::Release);
    }
}
