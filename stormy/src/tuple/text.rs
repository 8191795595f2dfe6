//! The 16-byte slot in which strings and byte strings travel.

use std::marker::PhantomData;

/// The longest text that fits in the slot itself.
pub(super) const INLINE: usize = 15;
/// Set in `high` when the slot points at its text.
const POINTS: u64 = 1 << 63;

/// Short text in place, or a borrow of long text.
///
/// Short text is zero-padded, with its length in the last byte, so two words compare or hash it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text<'a> {
    /// The first eight bytes, or the address of long text. Both words are little-endian.
    low: u64,
    /// Seven more bytes and the length, or `POINTS` and the length of long text.
    high: u64,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Text<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let len = bytes.len();
        let (low, high) = if len <= INLINE {
            let (low, high) = padded(bytes);
            // SAFETY: the sixteenth byte is padding. Knowing it, the compiler sees that `POINTS` is clear.
            unsafe { std::hint::assert_unchecked(high >> 56 == 0) };
            (low, high | (len as u64) << 56)
        } else {
            (
                bytes.as_ptr().expose_provenance() as u64,
                POINTS | len as u64,
            )
        };
        Self {
            low: low.to_le(),
            high: high.to_le(),
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn words(&self) -> (u64, u64) {
        (u64::from_le(self.low), u64::from_le(self.high))
    }

    /// The text, if it is too long for the slot.
    #[inline(always)]
    pub fn outside(&self) -> Option<&'a [u8]> {
        let (address, high) = self.words();
        (high & POINTS != 0).then(|| {
            let start = std::ptr::with_exposed_provenance(address as usize);
            // SAFETY: `new` took this address and length from a slice that lives for 'a.
            unsafe { std::slice::from_raw_parts(start, (high & !POINTS) as usize) }
        })
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        self.outside().unwrap_or_else(|| {
            let len = (self.words().1 >> 56) as usize;
            // SAFETY: the slot is 16 initialised bytes, and `new` wrote a length of at most 15.
            unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self).cast(), len) }
        })
    }

    /// The same text, borrowing from the copy that `keep` makes if it borrows at all.
    #[inline(always)]
    pub fn relocate<'b>(self, keep: &mut impl FnMut(&'a [u8]) -> &'b [u8]) -> Text<'b> {
        let Self {
            mut low, mut high, ..
        } = self;
        if let Some(bytes) = self.outside() {
            let kept = keep(bytes);
            low = (kept.as_ptr().expose_provenance() as u64).to_le();
            high = (POINTS | kept.len() as u64).to_le();
        }
        Text {
            low,
            high,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub fn same(&self, other: &Text<'_>) -> bool {
        self.high == other.high
            && (self.low == other.low
                || (self.outside().zip(other.outside())).is_some_and(|(a, b)| same_long(a, b)))
    }
}

pub(crate) const PIECE: usize = 16;

/// The starts of four pieces that cover text of this length, and may overlap. Most text that is too long
/// for a slot is copied or compared this way, with no call and no further branch on its length.
#[inline(always)]
pub(crate) fn pieces(len: usize) -> Option<[usize; 4]> {
    let last = len.wrapping_sub(PIECE);
    (last <= 3 * PIECE).then(|| [0, last.min(PIECE), last.min(2 * PIECE), last])
}

#[inline(always)]
fn same_long(a: &[u8], b: &[u8]) -> bool {
    let piece = |text: &[u8], at: usize| {
        // SAFETY: both texts have the length that the pieces are inside.
        unsafe { text.as_ptr().add(at).cast::<u128>().read_unaligned() }
    };
    match pieces(a.len()).filter(|_| a.len() == b.len()) {
        Some(pieces) => {
            (pieces.into_iter()).fold(0, |bits, at| bits | piece(a, at) ^ piece(b, at)) == 0
        }
        None => a == b,
    }
}

/// Up to 15 bytes as two zero-padded words, with no branch on the length for the processor to mispredict.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[inline(always)]
pub(crate) fn padded(bytes: &[u8]) -> (u64, u64) {
    const PAGE: usize = 4096;
    const MASKS: [u128; INLINE + 1] = {
        let (mut masks, mut len) = ([0; INLINE + 1], 0);
        while len <= INLINE {
            masks[len] = (1 << (8 * len)) - 1;
            len += 1;
        }
        masks
    };
    if bytes.is_empty() || bytes.as_ptr().addr() % PAGE > PAGE - 16 {
        std::hint::cold_path();
        return padded_piecewise(bytes);
    }
    let (low, high): (u64, u64);
    // SAFETY: the 16 bytes are in the page of the first, which is readable. As in the C library's string
    // functions, those past the end are read in assembly only, and masked before Rust sees them.
    unsafe {
        std::arch::asm!(
            "mov {low}, [{text}]",
            "mov {high}, [{text} + 8]",
            "and {low}, [{mask}]",
            "and {high}, [{mask} + 8]",
            text = in(reg) bytes.as_ptr(),
            mask = in(reg) &MASKS[bytes.len()],
            low = out(reg) low,
            high = out(reg) high,
            options(nostack, readonly, pure),
        );
    }
    (low, high)
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
pub(crate) use padded_piecewise as padded;

/// Overlapping loads from both ends avoid a call to `memcpy`.
#[inline(always)]
pub(crate) fn padded_piecewise(bytes: &[u8]) -> (u64, u64) {
    let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
    match bytes.len() {
        0 => (0, 0),
        len @ ..4 => (byte(0) | byte(len / 2) | byte(len - 1), 0),
        len @ ..8 => (
            half_word(bytes, 0) | half_word(bytes, len - 4) << (8 * (len - 4)),
            0,
        ),
        len => (
            word(bytes, 0),
            (word(bytes, len - 8) >> (8 * (INLINE - len))) >> 8,
        ),
    }
}

#[inline(always)]
pub(super) fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}

#[inline(always)]
fn half_word(bytes: &[u8], at: usize) -> u64 {
    u32::from_le_bytes(bytes[at..at + 4].try_into().expect("four bytes")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_text_is_read_alike_at_every_place_in_a_page() {
        let mut random = fastrand::Rng::with_seed(2);
        let memory: Vec<u8> = (0..if cfg!(miri) { 40 } else { 8300 })
            .map(|_| random.u8(1..))
            .collect();
        for text in (1..=INLINE).flat_map(|len| memory.windows(len)) {
            assert_eq!(padded(text), padded_piecewise(text));
            assert_eq!(Text::new(text).as_bytes(), text);
        }
    }

    #[test]
    #[cfg(all(target_os = "linux", target_arch = "x86_64", not(miri)))]
    fn short_text_is_not_read_into_the_next_page() {
        const PAGE: usize = 4096;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: this maps two fresh pages for good, and lends the one that it makes accessible.
        let page = unsafe {
            let start = libc::mmap(
                std::ptr::null_mut(),
                2 * PAGE,
                libc::PROT_NONE,
                flags,
                -1,
                0,
            );
            assert_eq!(
                libc::mprotect(start, PAGE, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            std::slice::from_raw_parts_mut(start.cast::<u8>(), PAGE)
        };
        fastrand::Rng::with_seed(3).fill(page);
        for end in PAGE - 32..=PAGE {
            for text in (0..=INLINE).map(|len| &page[end - len..end]) {
                assert_eq!(Text::new(text).as_bytes(), text);
            }
        }
    }

    #[test]
    fn text_of_any_length_reads_back_and_compares_by_content() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = || -> Vec<u8> {
            let len = random.usize(..80);
            let noise = random.usize(..100);
            (0..len)
                .map(|at| if at == noise { random.u8(..) } else { 0 })
                .collect()
        };
        for _ in 0..if cfg!(miri) { 200 } else { 50_000 } {
            let (a, b) = (sample(), sample());
            let copy = a.clone();
            let moved = Text::new(&a).relocate(&mut |_| &copy);
            assert_eq!(moved.as_bytes(), a);
            assert_eq!(moved.outside().is_some(), a.len() > INLINE);
            assert!(moved.same(&Text::new(&a)));
            assert_eq!(moved.same(&Text::new(&b)), a == b);
        }
    }
}
