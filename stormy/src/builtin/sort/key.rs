//! Writes sort keys as bytes that compare as the keys do.
//!
//! No encoding is a prefix of another of its type, so parts can follow one another, and inverting the
//! bytes of a part reverses its order.

/// The key of one tuple in a [`Sort`](super::Sort). Its first part matters most.
pub struct SortKey(pub(super) Vec<u8>);

impl SortKey {
    /// Adds a part whose smaller values come first.
    #[inline]
    pub fn ascending(mut self, part: impl SortKeyPart) -> Self {
        part.encode(&mut self.0);
        self
    }

    /// Adds a part whose larger values come first.
    #[inline]
    pub fn descending(self, part: impl SortKeyPart) -> Self {
        let start = self.0.len();
        let mut key = self.ascending(part);
        key.0[start..].iter_mut().for_each(|byte| *byte = !*byte);
        key
    }
}

/// What a [`SortKey`] is made of: a number, a `bool`, text or bytes (ordered by bytes), or an `Option`
/// of one (`None` first).
pub trait SortKeyPart {
    #[doc(hidden)]
    fn encode(&self, key: &mut Vec<u8>);
}

/// Writes a byte for the sign and length, and then only the bytes that matter.
#[inline]
fn encode_integer(negative: bool, bits: u64, key: &mut Vec<u8>) {
    let len = 8 - if negative {
        bits.leading_ones()
    } else {
        bits.leading_zeros()
    } as usize
        / 8;
    key.push(if negative { 8 - len } else { 9 + len } as u8);
    let end = key.len() + len;
    key.extend(bits.unbounded_shl(64 - 8 * len as u32).to_be_bytes());
    key.truncate(end);
}

macro_rules! parts {
    ($($($type:ty),+ => |$value:ident, $key:ident| $encode:expr;)+) => {
        $($(impl SortKeyPart for $type {
            #[inline]
            #[allow(clippy::unnecessary_cast, clippy::useless_conversion)]
            fn encode(&self, $key: &mut Vec<u8>) {
                let $value = self;
                $encode
            }
        })+)+
    };
}

parts! {
    bool, char, u8, u16, u32, u64, usize => |value, key| encode_integer(false, *value as u64, key);
    i8, i16, i32, i64, isize => |value, key| encode_integer(*value < 0, *value as u64, key);
    f32, f64 => |value, key| {
        let bits = f64::from(*value).to_bits();
        key.extend(if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }.to_be_bytes());
    };
    // UTF-8 never has the byte 0xff, so adding one frees zero to end the text.
    str, String => |value, key| {
        key.extend(value.bytes().map(|byte| byte + 1));
        key.push(0);
    };
    [u8], Vec<u8> => |value, key| {
        for &byte in value.iter() {
            key.push(byte);
            key.extend((byte == 0).then_some(1));
        }
        key.extend([0, 0]);
    };
}

impl<T: SortKeyPart + ?Sized> SortKeyPart for &T {
    #[inline]
    fn encode(&self, key: &mut Vec<u8>) {
        T::encode(self, key);
    }
}

impl<T: SortKeyPart> SortKeyPart for Option<T> {
    fn encode(&self, key: &mut Vec<u8>) {
        key.push(self.is_some().into());
        self.iter().for_each(|value| value.encode(key));
    }
}
