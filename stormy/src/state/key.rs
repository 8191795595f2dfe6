//! A key that outlives the tuple it came in.

use crate::tuple::field::Field;

/// A key's slots, owning the long text that they point at.
pub(crate) struct StoredKey<F: Field>(F::Slot<'static>);

impl<F: Field> StoredKey<F> {
    pub fn new(slots: F::Slot<'_>) -> Self {
        Self(F::relocate(slots, &mut |text| Box::leak(Box::from(text))))
    }

    /// The slots, whose text lives only as long as this borrow.
    #[inline(always)]
    pub fn slots<'a>(&'a self) -> &'a F::Slot<'a> {
        // SAFETY: this only replaces `'static` with a time for which the text really lives.
        unsafe { &*std::ptr::from_ref(&self.0).cast() }
    }

    pub fn view(&self) -> F::Ref<'_> {
        // SAFETY: `new` made true copies.
        unsafe { F::view(&self.0) }
    }
}

impl<F: Field> Drop for StoredKey<F> {
    fn drop(&mut self) {
        if F::outside_len(&self.0) > 0 {
            let mut texts = Vec::new();
            F::relocate(self.0.clone(), &mut |text| {
                texts.push(std::ptr::from_ref(text).cast_mut());
                &[]
            });
            for text in texts {
                // SAFETY: `new` leaked this box, and nothing borrows the key any more.
                drop(unsafe { Box::from_raw(text) });
            }
        }
    }
}
