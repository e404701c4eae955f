//! TIFF's LZW.
//!
//! Noisy images have strings of two or three bytes, so the table holds short strings themselves,
//! and each is written as one word. A long string is copied from where it was last written.

use crate::error::{Result, ensure};

const CLEAR: usize = 256;
const END: usize = 257;
const CODES: usize = 1 << 12;
/// The longest string that fits in a word.
const SHORT: usize = 8;

/// Decodes until `out` is full or the input ends, and returns the length.
pub fn decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    // Before TIFF 6, libtiff packed codes from the low bit, which shows in the first clear code.
    match input {
        [0, second, ..] if second & 1 == 1 => strings::<true>(input, out),
        _ => strings::<false>(input, out),
    }
}

/// The `width` bits from `bit` on, if the input has them.
#[inline(always)]
fn code<const IS_OLD: bool>(input: &[u8], bit: usize, width: usize) -> Option<usize> {
    let word = match input.get(bit / 8..bit / 8 + 4) {
        Some(word) => word.try_into().ok()?,
        None if bit + width > 8 * input.len() => return None,
        None => std::array::from_fn(|n| input.get(bit / 8 + n).copied().unwrap_or(0)),
    };
    let bits = match IS_OLD {
        true => u32::from_le_bytes(word) >> (bit % 8) & ((1 << width) - 1),
        false => u32::from_be_bytes(word) << (bit % 8) >> (32 - width),
    };
    Some(bits as usize % CODES)
}

#[multiversion::multiversion(targets("x86_64+bmi2+lzcnt"))]
fn strings<const IS_OLD: bool>(input: &[u8], out: &mut [u8]) -> Result<usize> {
    // A word is a short string, or else a long one's first byte and, above that, its start in `out`.
    // The slot past the last code, like that of `END`, takes the entries that are never used.
    let mut words: [u64; CODES + 1] = std::array::from_fn(|byte| byte as u64);
    let mut lens = [1_u32; CODES + 1];
    let (mut bit, mut written, mut next) = (0, 0, END);
    let (mut word, mut len) = (0, 0);
    while written < out.len() {
        // TIFF 6 widens its codes one code early.
        let width = (next + usize::from(!IS_OLD)).clamp(1, CODES - 1).ilog2() as usize + 1;
        let Some(code) = code::<IS_OLD>(input, bit, width) else { break };
        bit += width;
        match code {
            END => break,
            CLEAR => next = END,
            _ => {
                // The new entry is the last string and the first byte of this one, which it may be.
                let mut first = words[code] & 0xff;
                if code >= next {
                    ensure!(code == next, Damaged, "LZW cannot decode it: it has no code {code}");
                    first = word & 0xff;
                }
                let slot = next.min(CODES);
                words[slot] = match len < SHORT {
                    true => word | first << (8 * len),
                    false => word & 0xff | ((written - len) as u64) << 8,
                };
                lens[slot] = len as u32 + 1;
                (word, len) = (words[code], lens[code] as usize);
                match out[written..].first_chunk_mut() {
                    Some(room) if len <= SHORT => *room = word.to_le_bytes(),
                    _ => write_exactly(out, written, word, len),
                }
                (written, next) = (written + len, slot + 1);
            }
        }
    }
    Ok(written.min(out.len()))
}

/// Writes as much of a string as fits from `at` on.
#[inline(never)]
fn write_exactly(out: &mut [u8], at: usize, word: u64, len: usize) {
    let fits = len.min(out.len() - at);
    if len <= SHORT {
        return out[at..][..fits].copy_from_slice(&word.to_le_bytes()[..fits]);
    }
    // The newest string ends with its own first byte, so the last byte is copied after the others.
    let (start, last) = ((word >> 8) as usize, fits - 1);
    out.copy_within(start..start + last, at);
    out[at + last] = out[start + last];
}

#[cfg(test)]
mod tests {
    use weezl::BitOrder;
    use weezl::encode::Encoder;

    use super::*;

    fn draw(rng: &mut fastrand::Rng) -> Vec<u8> {
        let (greatest, longest_run) = ([0, 1, 5, 255][rng.usize(..4)], 1 << rng.u32(..10));
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(..40_000 / longest_run) {
            bytes.extend(std::iter::repeat_n(rng.u8(..=greatest), rng.usize(1..=longest_run)));
        }
        bytes
    }

    #[test]
    fn any_start_of_what_another_encoder_wrote_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..200 {
            let mut encoder = match round % 2 {
                0 => Encoder::with_tiff_size_switch(BitOrder::Msb, 8),
                _ => Encoder::new(BitOrder::Lsb, 8),
            };
            let bytes = draw(&mut rng);
            let encoded = encoder.encode(&bytes).unwrap();
            for room in [bytes.len(), bytes.len() + 20, rng.usize(..=bytes.len())] {
                let mut out = vec![7; room];
                let len = decode(&encoded, &mut out).unwrap();
                assert!(out[..len] == bytes[..room.min(bytes.len())], "round {round}");
            }
        }
    }

    #[test]
    fn damaged_codes_give_what_another_decoder_gives() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut refused = 0;
        for round in 0..300 {
            let bytes = draw(&mut rng);
            let mut encoded =
                Encoder::with_tiff_size_switch(BitOrder::Msb, 8).encode(&bytes).unwrap();
            let at = rng.usize(2..encoded.len());
            encoded[at] ^= 1 << rng.u8(..8);
            let (mut theirs, mut out) = (Vec::new(), vec![0; 1 << 20]);
            let status = weezl::decode::Decoder::with_tiff_size_switch(BitOrder::Msb, 8)
                .into_vec(&mut theirs)
                .decode(&encoded)
                .status;
            match decode(&encoded, &mut out) {
                Ok(len) => assert!(status.is_ok() && out[..len] == theirs, "round {round}"),
                Err(_) => refused += usize::from(status.is_err()),
            }
        }
        assert!(refused > 20, "{refused}");
    }
}
