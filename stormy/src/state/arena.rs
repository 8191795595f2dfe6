//! Keeps the long text of tuples and keys that outlive their lane.

use bumpalo::Bump;

use crate::memory::prefetch;
use crate::tuple::field::Field;

#[derive(Default)]
pub(crate) struct Arena(Bump);

impl Arena {
    /// How much memory it has taken, of which at least half is used.
    pub fn size(&self) -> usize {
        self.0.allocated_bytes()
    }

    /// # Safety
    /// The result must not be used once this arena has been dropped.
    #[inline]
    pub unsafe fn keep<F: Field>(&self, slots: F::Slot<'_>) -> Kept<F> {
        Kept(F::relocate(slots, &mut |text| {
            // SAFETY: a bump allocation never moves, and the caller keeps the arena for long enough.
            unsafe { &*std::ptr::from_ref(self.0.alloc_slice_copy(text)) }
        }))
    }
}

/// Slots whose long text is in an [`Arena`].
pub(crate) struct Kept<F: Field>(F::Slot<'static>);

impl<F: Field> Kept<F> {
    #[inline(always)]
    pub fn slots<'a>(&'a self) -> &'a F::Slot<'a> {
        // SAFETY: this only replaces `'static` with a time for which the text really lives.
        unsafe { &*std::ptr::from_ref(&self.0).cast() }
    }

    #[inline(always)]
    pub fn prefetch_text(&self) {
        // A copy of slots that own nothing is free.
        if !std::mem::needs_drop::<Self>() {
            F::relocate(self.slots().clone(), &mut |text| {
                prefetch(text.as_ptr());
                prefetch(text.as_ptr_range().end);
                text
            });
        }
    }

    #[inline(always)]
    pub fn view(&self) -> F::Ref<'_> {
        // SAFETY: `keep` made true copies.
        unsafe { F::view(&self.0) }
    }
}
