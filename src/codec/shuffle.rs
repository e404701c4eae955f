//! Undoes a byte shuffle, with the widest vectors that this CPU has.

use std::ops::Range;

/// The elements of `size` bytes that overlap the bytes `wanted`, out of `count`.
pub fn elements_in(wanted: &Range<usize>, size: usize, count: usize) -> Range<usize> {
    (wanted.start / size).min(count)..wanted.end.div_ceil(size).min(count)
}

/// Restores at least the bytes `wanted` of `out`, which is as long as `planes`.
///
/// `planes` holds every element's first byte, then every second byte, and so on. Bytes that make
/// no whole element follow unchanged.
#[multiversion::multiversion(targets("x86_64+avx2"))]
pub fn unshuffle(planes: &[u8], size: usize, out: &mut [u8], wanted: Range<usize>) {
    let count = planes.len() / size;
    out[count * size..].copy_from_slice(&planes[count * size..]);
    let elements = elements_in(&wanted, size, count);
    let out = &mut out[elements.start * size..elements.end * size];
    let plane = |byte: usize| &planes[byte * count..][elements.clone()];
    macro_rules! interleave {
        ($word:ty) => {{
            let words = out.as_chunks_mut::<{ size_of::<$word>() }>().0;
            let planes: [_; size_of::<$word>()] =
                std::array::from_fn(|byte| &plane(byte)[..words.len()]);
            for n in 0..words.len() {
                let mut word = 0;
                for byte in 0..size_of::<$word>() {
                    word |= <$word>::from(planes[byte][n]) << (8 * byte);
                }
                words[n] = word.to_le_bytes();
            }
        }};
    }
    match size {
        2 => interleave!(u16),
        4 => interleave!(u32),
        8 => interleave!(u64),
        _ => {
            for byte in 0..size {
                let targets = out.iter_mut().skip(byte).step_by(size);
                targets.zip(plane(byte)).for_each(|(target, &value)| *target = value);
            }
        }
    }
}
