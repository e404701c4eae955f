//! `vlen-utf8` and `vlen-bytes`: a count, then each item behind its length.

use super::le_u32;
use crate::array::{DataType, varlen};
use crate::error::{Result, bail, ensure};

/// The items as [`varlen::pack`] lays them out, and their number, which is at most `most`.
pub fn decode(input: &[u8], dtype: &DataType, most: u64) -> Result<(Vec<u8>, usize)> {
    let count = le_u32(input, 0)?;
    ensure!(count as u64 <= most, Damaged, "it holds {count} items, not {most}");
    let (mut rest, mut items) = (&input[4..], Vec::with_capacity(count.min(input.len() / 4)));
    for n in 0..count {
        let len = le_u32(rest, 0)?;
        let Some((item, after)) = rest[4..].split_at_checked(len) else {
            bail!(Damaged, "item {n} is cut short");
        };
        ensure!(
            *dtype == DataType::Bytes || str::from_utf8(item).is_ok(),
            Damaged,
            "item {n} is not UTF-8"
        );
        items.push(item);
        rest = after;
    }
    ensure!(rest.is_empty(), Damaged, "{} bytes follow its last item", rest.len());
    Ok((varlen::pack(items.into_iter()), count))
}
