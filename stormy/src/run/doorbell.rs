//! How one thread waits for others.

use std::sync::Arc;
use std::task::Wake;
use std::time::{Duration, Instant};

use crate::sync::atomic::{AtomicU8, Ordering, fence};
use crate::sync::{self, OnceLock, Thread};

const AWAKE: u8 = 0;
const RUNG: u8 = 1;
const ASLEEP: u8 = 2;

/// How long a thread that expects more work offers its core to others before it sleeps. Sleeping
/// and waking cost about this much.
const LINGER: Duration = Duration::from_micros(50);
const FIRST_NAP: Duration = Duration::from_millis(2);
const LONGEST_NAP: Duration = Duration::from_secs(1);

/// Wakes the one thread that waits on it. A ring is kept until that thread next waits.
#[repr(align(128))]
pub struct Doorbell {
    state: AtomicU8,
    sleeper: OnceLock<Thread>,
}

impl Default for Doorbell {
    fn default() -> Self {
        Self {
            state: AtomicU8::new(AWAKE),
            sleeper: OnceLock::new(),
        }
    }
}

impl Doorbell {
    /// Wakes the waiter, which then sees all that happened before this call.
    #[cold]
    pub fn ring(&self) {
        if self.state.swap(RUNG, Ordering::AcqRel) == ASLEEP {
            self.sleeper
                .get()
                .expect("set before the first sleep")
                .unpark();
        }
    }

    /// Rings if the waiter looks asleep. This is one plain load, cheap enough for every tuple, but it
    /// can miss a waiter in the act of falling asleep, whose naps are timed for that reason.
    #[inline(always)]
    pub fn nudge(&self) {
        if self.state.load(Ordering::Relaxed) == ASLEEP {
            self.ring();
        }
    }

    /// Says whether it has rung since it was last asked, without waiting.
    pub fn take_ring(&self) -> bool {
        self.state.swap(AWAKE, Ordering::AcqRel) == RUNG
    }

    /// Returns once the bell has rung, `ready` holds or the deadline has passed.
    pub fn wait(&self, linger: bool, deadline: Option<Instant>, mut ready: impl FnMut() -> bool) {
        let mut over = || self.state.load(Ordering::Relaxed) == RUNG || ready();
        if !(linger && Self::linger(deadline, &mut over)) {
            self.sleep(deadline, over);
        }
        self.take_ring();
    }

    /// Offers its core to others until a time that is too near to sleep for, or until the bell rings.
    pub fn pause(&self, until: Instant) {
        while Instant::now() < until && !self.take_ring() {
            sync::yield_now();
        }
    }

    fn linger(deadline: Option<Instant>, mut over: impl FnMut() -> bool) -> bool {
        let patience = Instant::now() + LINGER;
        loop {
            sync::yield_now();
            let now = Instant::now();
            if over() || deadline.is_some_and(|deadline| deadline <= now) {
                return true;
            }
            if now >= patience {
                return false;
            }
        }
    }

    fn sleep(&self, deadline: Option<Instant>, mut over: impl FnMut() -> bool) {
        self.sleeper.get_or_init(sync::current);
        if self.state.swap(ASLEEP, Ordering::AcqRel) == RUNG {
            return;
        }
        fence(Ordering::SeqCst);
        let mut nap = FIRST_NAP;
        while !over() {
            let left = deadline.map_or(LONGEST_NAP, |deadline| {
                deadline.saturating_duration_since(Instant::now())
            });
            if left.is_zero() {
                break;
            }
            // A deadline that is near stands in for the first nap.
            sync::park_timeout(if left <= 5 * nap { left } else { nap });
            nap = LONGEST_NAP;
        }
    }
}

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.ring();
    }
}
