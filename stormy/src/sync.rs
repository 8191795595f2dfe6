//! The primitives under stormy's hand-written synchronisation, swapped for loom's when it checks them.

#[cfg(not(all(test, stormy_loom)))]
mod primitives {
    pub use std::sync::{OnceLock, atomic};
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

    /// Loom has none, and would not see the order that the standard one gives.
    pub struct OnceLock<T> {
        value: std::sync::OnceLock<T>,
        is_set: atomic::AtomicBool,
        setting: loom::sync::Mutex<()>,
    }

    impl<T> OnceLock<T> {
        pub fn new() -> Self {
            Self {
                value: std::sync::OnceLock::new(),
                is_set: atomic::AtomicBool::new(false),
                setting: loom::sync::Mutex::new(()),
            }
        }

        pub fn get(&self) -> Option<&T> {
            let is_set = self.is_set.load(atomic::Ordering::Acquire);
            self.value.get().filter(|_| is_set)
        }

        pub fn get_or_init(&self, init: impl FnOnce() -> T) -> &T {
            self.get().unwrap_or_else(|| {
                let _setting = self.setting.lock();
                let value = self.value.get_or_init(init);
                self.is_set.store(true, atomic::Ordering::Release);
                value
            })
        }
    }
}

pub(crate) use primitives::*;
