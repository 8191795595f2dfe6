//! Hints to the processor and the kernel. They change nothing but speed.

const CACHE_LINE: usize = 64;
/// The processor finds its own way through anything longer.
const LONGEST_PREFETCH: usize = 4 * CACHE_LINE;

/// Starts fetching the cache line at `address`, which may be any address at all.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and every x86-64 processor has the instruction.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Like [`prefetch`], for all of a value.
#[inline(always)]
pub(crate) fn prefetch_whole<T>(address: *const T) {
    let len = size_of::<T>().min(LONGEST_PREFETCH);
    for offset in (0..len).step_by(CACHE_LINE) {
        prefetch(address.wrapping_byte_add(offset));
    }
    prefetch(address.wrapping_byte_add(len.saturating_sub(1)));
}

/// For whoever has just written `len` bytes at `address`, and writes on from there: takes the lines
/// a little further on away from other cores. A store that misses holds up all those behind it.
#[inline(always)]
pub(crate) fn prefetch_to_write<T>(address: *const T, len: usize) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    for offset in (0..len.min(LONGEST_PREFETCH)).step_by(CACHE_LINE) {
        // SAFETY: a prefetch touches no memory, and processors without this one skip it.
        unsafe {
            std::arch::asm!("prefetchw [{} + 1024]", in(reg) address.addr() + offset, options(nostack, nomem, preserves_flags));
        }
    }
    #[cfg(not(all(target_arch = "x86_64", not(miri))))]
    let _ = (address, len);
}

/// Like `reserve`, for a vector that may get large. The kernel may then back it with huge pages, so
/// filling it takes a 512th of the page faults, and reading it at random far fewer TLB misses.
#[inline(always)]
pub(crate) fn reserve_large<T>(vector: &mut Vec<T>, more: usize) {
    if more > vector.capacity() - vector.len() {
        grow(vector, more);
    }
}

#[cold]
fn grow<T>(vector: &mut Vec<T>, more: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let len = (vector.len() + more).max(2 * vector.len());
    if len * size_of::<T>() < HUGE_PAGE / 2 {
        return vector.reserve(more);
    }
    // Whole huge pages, the allocator's header included, are remapped as they are in place of a copy.
    let bytes = (len * size_of::<T>() + 2 * CACHE_LINE).next_multiple_of(HUGE_PAGE) - CACHE_LINE;
    vector.reserve_exact(len.max(bytes / size_of::<T>()) - vector.len());
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        // From the start of the page, since advice for a part of a mapping would cut it in two.
        let start = vector.as_mut_ptr().map_addr(|address| address & !4095);
        let len = vector.as_ptr().addr() - start.addr() + vector.capacity() * size_of::<T>();
        // SAFETY: these pages are mapped, since the vector is in them, and this advice keeps their contents.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[inline(always)]
pub(crate) fn push_large<T>(vector: &mut Vec<T>, value: T) {
    reserve_large(vector, 1);
    vector.push(value);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_change_no_contents() {
        // Enough to grow through several huge pages.
        let count = if cfg!(miri) { 300 } else { 1 << 20 };
        let mut vector = Vec::new();
        for value in 0..count {
            push_large(&mut vector, value);
            prefetch_to_write(vector.as_ptr().wrapping_add(2 * value), value);
            prefetch(std::ptr::without_provenance::<u8>(value << 12));
        }
        assert!(vector.into_iter().eq(0..count));
    }
}
