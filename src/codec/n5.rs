//! N5's block header, and the lz4-java stream that N5 calls `lz4`.

use std::ops::Range;

use bytes::{Buf, Bytes};

use super::{Stored, le_u32, lz4, too_long};
use crate::error::{Result, ensure, error};
use crate::grid::{Place, volume};

/// What follows the header of a block.
pub struct BlockBody<'a> {
    block: &'a dyn Stored,
    pub start: u64,
}

impl Stored for BlockBody<'_> {
    fn len(&self) -> u64 {
        self.block.len() - self.start
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.block
            .read(self.start.saturating_add(range.start)..self.start.saturating_add(range.end))
    }
}

pub fn longest_header(rank: usize) -> u64 {
    8 + 4 * rank as u64
}

/// The body of a block, and `place` with the shape that the header gives.
pub fn open<'a>(block: &'a dyn Stored, place: &Place) -> Result<(BlockBody<'a>, Place)> {
    let rank = place.0.len();
    let mut header = block.read(0..longest_header(rank).min(block.len()))?;
    let (held, short) = (header.len(), |_| error!(Damaged, "its header is cut short"));
    let (mode, axes) = (header.try_get_u16().map_err(short)?, header.try_get_u16().map_err(short)?);
    ensure!(mode != 2, Unsupported, "N5 blocks that hold an object (mode 2) are not supported");
    ensure!(mode < 2, Damaged, "its header has mode {mode}");
    ensure!(usize::from(axes) == rank, Damaged, "its header has {axes} axes, not {rank}");
    let mut stored = place.clone();
    for (axis, hit) in stored.0.iter_mut().enumerate().rev() {
        let length = header.try_get_u32().map_err(short)?.into();
        ensure!(
            (hit.inside..=hit.edge).contains(&length),
            Damaged,
            "its header gives axis {axis} the length {length}, where {} to {} would fit; it is \
             damaged, or was an edge block before the array was resized",
            hit.inside,
            hit.edge
        );
        (hit.edge, hit.inside) = (length, length);
    }
    if mode == 1 {
        let (count, full) = (header.try_get_u32().map_err(short)?, volume(stored.nominal()));
        ensure!(
            u64::from(count) == full,
            Unsupported,
            "N5 blocks of variable length are not supported: it has {count} elements, not {full}"
        );
    }
    Ok((BlockBody { block, start: (held - header.len()) as u64 }, stored))
}

/// Decodes what Java's `LZ4BlockOutputStream` writes.
pub fn lz4_stream(mut input: &[u8], out: &mut [u8]) -> Result<usize> {
    const HEADER: usize = 21;
    const SEED: u32 = 0x9747_b28c;
    let (limit, mut filled) = (out.len(), 0);
    while !input.is_empty() {
        ensure!(input.starts_with(b"LZ4Block"), Damaged, "it is not an lz4 block stream");
        let (stored, len, sum) = (le_u32(input, 9)?, le_u32(input, 13)?, le_u32(input, 17)?);
        let (block, rest) = input[HEADER..]
            .split_at_checked(stored)
            .ok_or_else(|| error!(Damaged, "it is cut short"))?;
        let target = out[filled..].get_mut(..len).ok_or_else(|| too_long(limit))?;
        match input[8] >> 4 {
            1 if stored == len => target.copy_from_slice(block),
            2 => lz4::block(block, target, len)?,
            _ => return Err(error!(Damaged, "lz4 cannot decode it")),
        }
        // The empty block that ends the stream has no checksum, and the others keep 28 bits.
        let actual = twox_hash::XxHash32::oneshot(SEED, target) & 0x0fff_ffff;
        ensure!(len == 0 || actual as usize == sum, Damaged, "its lz4 checksum does not match");
        (input, filled) = (rest, filled + len);
    }
    Ok(filled)
}
