//! The primitives under stormy's hand-written synchronisation, swapped for loom's when it checks them.

#[cfg(not(all(test, stormy_loom)))]
mod primitives {
    pub use std::sync::atomic;
    pub use std::thread::{Thread, current, park_timeout, yield_now};

    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            Self(std::cell::UnsafeCell::new(value))
        }

        #[inline(always)]
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline(always)]
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}

#[cfg(all(test, stormy_loom))]
mod primitives {
    pub use loom::cell::UnsafeCell;
    pub use loom::sync::atomic;
    pub use loom::thread::{Thread, current, yield_now};

    /// Never times out, so a lost wake-up shows as a deadlock.
    pub fn park_timeout(_: std::time::Duration) {
        loom::thread::park();
    }
}

pub(crate) use primitives::*;
