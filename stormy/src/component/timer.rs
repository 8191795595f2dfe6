//! Clearing a key's state, and its timers.

use std::time::Duration;

use super::input::{Desk, Input};
use super::keyed::{Key, KeyedBolt};
use crate::time::millis;

/// When a key's [`timer`](KeyedBolt::timer) call comes, in milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Timer {
    /// Once the clock has reached this time.
    Clock(i64),
    /// Once the watermark has reached this time.
    Event(i64),
}

/// A timer that has come due. See [`KeyedBolt::timer`].
pub struct Alarm<'a, B: KeyedBolt> {
    /// The key that set it.
    pub key: Key<'a, B>,
    /// The timer as it was set.
    pub timer: Timer,
    pub(crate) desk: &'a Desk<'a>,
}

/// What a call asks for its key. It takes effect when the call returns.
pub(crate) enum Request {
    Clear,
    Set(Timer),
    Cancel(Timer),
}

pub(crate) type Requests = smallvec::SmallVec<[Request; 2]>;

/// What a keyed bolt can do with the key of the [`Input`] or [`Alarm`] that it was given.
pub trait CurrentKey {
    #[doc(hidden)]
    fn desk(&self) -> &Desk<'_>;

    /// Drops the key's state when the call returns, and cancels the timers that it has set so far.
    fn clear_state(&self) {
        self.desk().request(Request::Clear);
    }

    /// Sets a timer for the key. Setting the same one twice gives one call.
    fn set_timer(&self, timer: Timer) {
        self.desk().request(Request::Set(timer));
    }

    /// Sets a timer for `delay` from now by the clock, and returns it for cancelling.
    fn set_timer_after(&self, delay: Duration) -> Timer {
        let timer =
            Timer::Clock(self.desk().holder.context.run.clock.millis() + millis(delay).max(1));
        self.set_timer(timer);
        timer
    }

    /// Cancels a timer, if the key has it.
    fn cancel_timer(&self, timer: Timer) {
        self.desk().request(Request::Cancel(timer));
    }
}

impl<B: KeyedBolt> CurrentKey for Input<'_, B> {
    fn desk(&self) -> &Desk<'_> {
        self.desk
    }
}

impl<B: KeyedBolt> CurrentKey for Alarm<'_, B> {
    fn desk(&self) -> &Desk<'_> {
        self.desk
    }
}
