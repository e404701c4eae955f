//! LZF, which h5py bundles: runs of literal bytes, and copies of earlier output.

use crate::codec::room;
use crate::error::{Result, error};

pub fn decode(mut input: &[u8], out: &mut [u8]) -> Result<usize> {
    let damaged = || error!(Damaged, "lzf cannot decode it");
    let mut at = 0;
    while let Some(&control) = input.split_off_first() {
        let control = usize::from(control);
        if control < 32 {
            let literal = input.split_off(..=control).ok_or_else(damaged)?;
            room(out, at + literal.len())?[at..].copy_from_slice(literal);
            at += literal.len();
            continue;
        }
        let mut next =
            || input.split_off_first().map(|&byte| usize::from(byte)).ok_or_else(damaged);
        let len = 2 + if control >> 5 == 7 { 7 + next()? } else { control >> 5 };
        let from = at.checked_sub(((control & 31) << 8) + next()? + 1).ok_or_else(damaged)?;
        let (out, end) = (room(out, at + len)?, at + len);
        // A copy that overlaps its source repeats it.
        while at < end {
            let len = (at - from).min(end - at);
            out.copy_within(from..from + len, at);
            at += len;
        }
    }
    Ok(at)
}
