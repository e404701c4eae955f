//! Blosc 1 frames, of which only the needed blocks are read and decoded.
//!
//! A frame is a header, the offset of each block, and the blocks. A block is one compressed
//! stream, or one per byte of the element. The common compressors are called directly, so that
//! they can stop early; any other block goes to C-Blosc.

use std::ops::Range;

use super::{Need, Stored, deflate, le_u32, lz4, room, shuffle, zstd};
use crate::error::{Result, bail, ensure};
use crate::memory::Buffer;

const HEADER: usize = 16;
const BYTE_SHUFFLE: u8 = 0x1;
const UNCOMPRESSED: u8 = 0x2;
const BIT_SHUFFLE: u8 = 0x4;
const UNSPLIT: u8 = 0x10;
const LZ4: u8 = 1;
const SNAPPY: u8 = 2;
const ZLIB: u8 = 3;
const ZSTD: u8 = 4;

struct BloscHeader {
    /// The two version bytes, the flags and the element size.
    lead: [u8; 4],
    flags: u8,
    item: usize,
    len: usize,
    block_len: usize,
}

impl BloscHeader {
    fn read(input: &dyn Stored) -> Result<Self> {
        let bytes = input.read(0..HEADER as u64)?;
        let (len, block_len, stored) =
            (le_u32(&bytes, 4)?, le_u32(&bytes, 8)?, le_u32(&bytes, 12)?);
        let lead = [bytes[0], bytes[1], bytes[2], bytes[3]];
        let actual = input.len();
        ensure!(
            stored as u64 == actual,
            Damaged,
            "its blosc header says {stored} bytes, but it has {actual}"
        );
        ensure!(lead[0] == 2, Unsupported, "blosc format version {} is not supported", lead[0]);
        let sane = lead[3] > 0 && block_len > 0 && lead[2] & 0x8 == 0;
        ensure!(sane, Damaged, "its blosc header is not valid");
        Ok(Self { lead, flags: lead[2], item: lead[3].into(), len, block_len })
    }

    fn compressor(&self) -> u8 {
        self.flags >> 5
    }

    fn streams_in(&self, block_len: usize) -> usize {
        let splittable = self.item <= 16 && block_len / self.item >= 128;
        let split = self.flags & UNSPLIT == 0 && splittable && block_len == self.block_len;
        if split { self.item } else { 1 }
    }
}

pub fn stated_len(input: &dyn Stored) -> Result<u64> {
    Ok(BloscHeader::read(input)?.len as u64)
}

pub fn decode(input: &dyn Stored, out: &mut [u8], need: Need) -> Result<usize> {
    let header = BloscHeader::read(input)?;
    let out = room(out, header.len)?;
    let everything = 0..header.len;
    let need = need.unwrap_or(std::slice::from_ref(&everything));
    if header.flags & UNCOMPRESSED != 0 {
        ensure!(
            input.len() == (HEADER + header.len) as u64,
            Damaged,
            "its blosc header is not valid"
        );
        for range in need {
            let stored = (HEADER + range.start) as u64..(HEADER + range.end) as u64;
            out[range.clone()].copy_from_slice(&input.read(stored)?);
        }
        return Ok(header.len);
    }
    for BloscBlock { stored, decoded, wanted } in needed_blocks(&header, input, need)? {
        decode_block(&header, &input.read(stored)?, &mut out[decoded], wanted)?;
    }
    Ok(header.len)
}

/// The stored bytes from the first to the last block that `need` touches, if the frame has blocks.
pub fn stored_hull(input: &dyn Stored, need: &[Range<usize>]) -> Option<Range<u64>> {
    let header = BloscHeader::read(input).ok().filter(|it| it.flags & UNCOMPRESSED == 0)?;
    let stored = needed_blocks(&header, input, need).ok()?.into_iter().map(|block| block.stored);
    stored.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

struct BloscBlock {
    stored: Range<u64>,
    decoded: Range<usize>,
    /// The part of it that is needed, from its own start.
    wanted: Range<usize>,
}

fn needed_blocks(
    header: &BloscHeader,
    input: &dyn Stored,
    mut need: &[Range<usize>],
) -> Result<Vec<BloscBlock>> {
    let first_block = HEADER + 4 * header.len.div_ceil(header.block_len);
    let table = input.read(HEADER as u64..first_block as u64)?;
    let starts: Vec<u32> = crate::array::numbers(&table).collect();
    // Parallel writers store blocks in any order, so a block ends where the next in place starts.
    let mut in_place = starts.clone();
    in_place.sort_unstable();
    ensure!(
        in_place.first().is_none_or(|&start| start as usize >= first_block),
        Damaged,
        "a blosc block starts inside the header"
    );
    let block = |(n, start): (usize, u32)| {
        let offset = n * header.block_len;
        let end = header.len.min(offset + header.block_len);
        need = &need[need.partition_point(|range| range.end <= offset)..];
        let inside = &need[..need.partition_point(|range| range.start < end)];
        let wanted =
            inside.first()?.start.saturating_sub(offset)..end.min(inside.last()?.end) - offset;
        let next = in_place.get(in_place.partition_point(|&other| other <= start));
        let stored = start.into()..next.map_or(input.len(), |&next| next.into());
        Some(BloscBlock { stored, decoded: offset..end, wanted })
    };
    Ok(starts.into_iter().enumerate().filter_map(block).collect())
}

fn decode_block(
    header: &BloscHeader,
    stored: &[u8],
    out: &mut [u8],
    wanted: Range<usize>,
) -> Result<()> {
    ensure!(
        header.compressor() != SNAPPY,
        Unsupported,
        "blosc's snappy compressor is not supported"
    );
    if header.flags & BIT_SHUFFLE != 0 && header.compressor() == ZLIB {
        // C-Blosc is built without zlib, and is given the one stream that it would have inflated.
        decode_streams(header, stored, out, out.len())?;
        let flags = header.flags & BIT_SHUFFLE | UNSPLIT;
        let inflated =
            BloscHeader { lead: [header.lead[0], 1, flags, header.lead[3]], flags, ..*header };
        return through_c_blosc(
            &inflated,
            &[&(out.len() as u32).to_le_bytes(), &*out].concat(),
            out,
        );
    }
    if header.flags & BIT_SHUFFLE != 0 || ![LZ4, ZLIB, ZSTD].contains(&header.compressor()) {
        return through_c_blosc(header, stored, out);
    }
    let (len, item) = (out.len(), header.item);
    let streams = header.streams_in(len);
    if header.flags & BYTE_SHUFFLE == 0 || item == 1 {
        return decode_streams(header, stored, out, if streams == 1 { wanted.end } else { len });
    }
    // Each plane is needed up to the last wanted element.
    let (count, mut planes) = (len / item, Buffer::new(len));
    let elements = shuffle::elements_in(&wanted, item, count).end;
    let end = if wanted.end > count * item { len } else { (item / streams - 1) * count + elements };
    decode_streams(header, stored, &mut planes, end)?;
    shuffle::unshuffle(&planes, item, out, wanted);
    Ok(())
}

/// Decodes at least the first `end` bytes of each stream of a block.
fn decode_streams(
    header: &BloscHeader,
    mut stored: &[u8],
    out: &mut [u8],
    end: usize,
) -> Result<()> {
    let streams = header.streams_in(out.len());
    ensure!(out.len().is_multiple_of(streams), Damaged, "its blosc header is not valid");
    for out in out.chunks_mut(out.len() / streams) {
        let len = le_u32(stored, 0)?;
        let Some((stream, rest)) = stored[4..].split_at_checked(len) else {
            bail!(Damaged, "a blosc block is cut short");
        };
        stored = rest;
        let decoded = match header.compressor() {
            _ if len == out.len() => {
                let end = end.min(len);
                out[..end].copy_from_slice(&stream[..end]);
                len
            }
            LZ4 => lz4::block(stream, out, end).map(|()| out.len())?,
            ZLIB => deflate::zlib(stream, out)?,
            _ => zstd::decode_prefix(stream, out, end)?,
        };
        ensure!(decoded == out.len(), Damaged, "a blosc block decodes to too few bytes");
    }
    Ok(())
}

/// Hands C-Blosc one block, dressed as a frame of its own.
fn through_c_blosc(header: &BloscHeader, stored: &[u8], out: &mut [u8]) -> Result<()> {
    let mut lead = header.lead;
    if header.streams_in(out.len()) == 1 {
        lead[2] |= UNSPLIT;
    }
    let sizes =
        [out.len(), out.len(), HEADER + 4 + stored.len(), HEADER + 4].map(|size| size as u32);
    ensure!(sizes.iter().all(|&size| size < 1 << 29), Damaged, "a blosc block is over 512 MiB");
    let frame = [&lead, bytemuck::cast_slice(&sizes), stored].concat();
    // SAFETY: the frame's header states its true length, and C-Blosc writes at most `out.len()`.
    let decoded = unsafe {
        blosc_src::blosc_decompress_ctx(
            frame.as_ptr().cast(),
            out.as_mut_ptr().cast(),
            out.len(),
            1,
        )
    };
    ensure!(usize::try_from(decoded) == Ok(out.len()), Damaged, "blosc cannot decode it");
    Ok(())
}
