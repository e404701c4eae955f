//! The file of one entry, of which any range can be read and checked by itself.
//!
//! A header holds the seal, the length and the notes. A checksum for each block follows it, and
//! then the blocks, which lie on page boundaries if there are several. Every checksum depends on
//! the seal and on its place, so no part of one entry can pass for a part of another.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use twox_hash::XxHash3_64;

use super::EntryContent;
use crate::grid::MAX_RANK;
use crate::memory::Buffer;
use crate::store::Blob;

const BLOCK: u64 = 4096;
const MOST_NOTES: usize = MAX_RANK + 1;
/// The seal, the length, the number of notes, room for the notes, and the header's checksum.
const HEADER: u64 = 16 + 8 + 8 + 8 * MOST_NOTES as u64 + 8;

fn checksum(seal: u128, number: u64, block: &[u8]) -> u64 {
    let place = (seal as u64).wrapping_add(number).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    XxHash3_64::oneshot(block) ^ place ^ (seal >> 64) as u64
}

/// Where the first block of `len` bytes lies.
fn first_block(len: u64) -> u64 {
    let end = HEADER + 8 * len.div_ceil(BLOCK);
    if len > 4 * BLOCK { end.next_multiple_of(BLOCK) } else { end }
}

/// All of an entry's file that precedes its bytes.
pub fn preamble(EntryContent { seal, notes, bytes }: &EntryContent) -> Vec<u8> {
    let mut file = Vec::new();
    file.put_u128_le(*seal);
    file.put_u64_le(bytes.len() as u64);
    file.put_u64_le(notes.len() as u64);
    (0..MOST_NOTES).for_each(|n| file.put_i64_le(notes.get(n).copied().unwrap_or(0)));
    file.put_u64_le(XxHash3_64::oneshot(&file));
    for (number, block) in (0..).zip(bytes.chunks(BLOCK as usize)) {
        file.put_u64_le(checksum(*seal, number, block));
    }
    file.resize(first_block(bytes.len() as u64) as usize, 0);
    file
}

enum EntryPlace {
    File(Blob),
    Queue(Bytes),
}

pub struct DiskEntry {
    pub seal: u128,
    pub notes: Vec<i64>,
    pub len: u64,
    place: EntryPlace,
}

impl From<EntryContent> for DiskEntry {
    fn from(EntryContent { seal, notes, bytes }: EntryContent) -> Self {
        Self { seal, notes, len: bytes.len() as u64, place: EntryPlace::Queue(bytes) }
    }
}

impl DiskEntry {
    pub(super) async fn open(file: Blob) -> Option<Self> {
        let file = file.holding(0..file.len().min(BLOCK)).await.ok()?;
        let mut header = file.read_now(0..HEADER).ok()?;
        let mut sum = header.split_off(HEADER as usize - 8);
        (sum.get_u64_le() == XxHash3_64::oneshot(&header)).then_some(())?;
        let (seal, len, count) = (header.get_u128_le(), header.get_u64_le(), header.get_u64_le());
        let notes = (0..count.min(MOST_NOTES as u64)).map(|_| header.get_i64_le()).collect();
        let is_whole = len <= file.len() && file.len() == first_block(len) + len;
        is_whole.then_some(Self { seal, notes, len, place: EntryPlace::File(file) })
    }

    /// The bytes from the first of `ranges` to the last, of which only those ranges are meaningful.
    /// They ascend, and do not overlap.
    pub async fn read(&self, ranges: &[Range<usize>]) -> Option<Bytes> {
        let hull = ranges.first()?.start..ranges.last()?.end;
        (hull.end as u64 <= self.len).then_some(())?;
        let file = match &self.place {
            EntryPlace::Queue(bytes) => return Some(bytes.slice(hull)),
            EntryPlace::File(file) if ranges.len() == 1 => return self.range(file, &hull).await,
            EntryPlace::File(file) => file,
        };
        let mut joined = Buffer::new(hull.len());
        for range in ranges {
            let bytes = self.range(file, range).await?;
            joined[range.start - hull.start..][..range.len()].copy_from_slice(&bytes);
        }
        Some(joined.freeze())
    }

    async fn range(&self, file: &Blob, range: &Range<usize>) -> Option<Bytes> {
        let numbers = range.start as u64 / BLOCK..(range.end as u64).div_ceil(BLOCK);
        let (start, first) = (numbers.start * BLOCK, first_block(self.len));
        let mut sums =
            file.read(HEADER + 8 * numbers.start..HEADER + 8 * numbers.end).await.ok()?;
        let blocks =
            file.read(first + start..first + self.len.min(numbers.end * BLOCK)).await.ok()?;
        let mut numbered = numbers.zip(blocks.chunks(BLOCK as usize));
        numbered
            .all(|(number, block)| sums.get_u64_le() == checksum(self.seal, number, block))
            .then(|| blocks.slice(range.start - start as usize..range.end - start as usize))
    }
}
