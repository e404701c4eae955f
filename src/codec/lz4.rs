//! Raw LZ4 blocks.

use std::ffi::{c_char, c_int};

use super::{le_u32, room};
use crate::error::{Result, ensure, error};

// liblz4, which `lz4-sys` links, has this function, but the crate does not declare it.
unsafe extern "C" {
    fn LZ4_decompress_safe_partial(
        source: *const c_char,
        target: *mut c_char,
        source_len: c_int,
        wanted: c_int,
        capacity: c_int,
    ) -> c_int;
}

/// Decodes at least the first `end` bytes of a block that fills `out`.
pub fn block(input: &[u8], out: &mut [u8], end: usize) -> Result<()> {
    let length = |len: usize| {
        c_int::try_from(len).map_err(|_| error!(Damaged, "an lz4 block is over 2 GiB"))
    };
    let (input_len, capacity, wanted) =
        (length(input.len())?, length(out.len())?, length(end.min(out.len()))?);
    // A damaged block may copy bytes onto themselves. Only the whole decoder makes those zeros.
    if wanted < capacity {
        out[..end].fill(0);
    }
    let (source, target) = (input.as_ptr().cast(), out.as_mut_ptr().cast());
    // SAFETY: both functions stay within the lengths given, whatever the input.
    let decoded = unsafe {
        if wanted == capacity {
            lz4_sys::LZ4_decompress_safe(source, target, input_len, capacity)
        } else {
            LZ4_decompress_safe_partial(source, target, input_len, wanted, capacity)
        }
    };
    ensure!(decoded == wanted, Damaged, "lz4 cannot decode it");
    Ok(())
}

/// Decodes a block that follows its little-endian decoded size.
pub fn sized_block(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let len = le_u32(input, 0)?;
    block(&input[4..], room(out, len)?, len)?;
    Ok(len)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_match_at_distance_zero_never_shows_what_the_buffer_held() {
        let stored = b"\x1fa\0\0\x4b\x50bcdef";
        for end in 1..=100 {
            let mut out = [0xee; 100];
            assert!(super::block(stored, &mut out, end).is_err() || !out[..end].contains(&0xee));
        }
    }
}
