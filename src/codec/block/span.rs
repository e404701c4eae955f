//! Some of the frames of an lz4 block. Each is independent, so a span decodes without the rest.

use super::{cut_short, frame_len};
use crate::codec::{Codec, le_u32, lz4, room};
use crate::error::{Result, ensure};
use crate::memory::Buffer;

/// The largest frame that is decoded by itself. Writers make them 4 MiB.
pub const LARGEST_FRAME: usize = 64 << 20;

/// The lengths in a frame's header.
#[derive(Clone, Copy)]
pub struct Frame {
    /// With the header.
    pub stored: u64,
    pub decoded: u64,
}

impl Frame {
    pub const HEADER: u64 = 8;

    pub fn parse(input: &[u8]) -> Result<Self> {
        let stored = frame_len(input).ok_or_else(cut_short)? as u64;
        ensure!(stored >= Self::HEADER, Damaged, "an lz4 frame is shorter than its header");
        Ok(Self { stored, decoded: le_u32(input, 4)? as u64 })
    }

    /// How much of the frame is enough to decode its first `decoded` bytes. The length of a run of
    /// literals or a match comes before its bytes, and takes one byte for every 255.
    pub fn enough_for(self, decoded: u64) -> u64 {
        self.stored.min(Self::HEADER + decoded + self.decoded / 128 + 64)
    }
}

/// The `len` bytes that follow the first `skip` of consecutive frames, of `stored` bytes in all.
/// The last frame may be stored only as far as it is needed.
#[derive(Debug)]
pub struct FrameSpan {
    pub skip: usize,
    pub len: usize,
    pub stored: u64,
}

impl Codec for FrameSpan {
    fn bound(&self, _decoded: u64) -> u64 {
        self.stored
    }

    fn decode(&self, mut input: &[u8], out: &mut [u8]) -> Result<usize> {
        let (mut skip, mut out) = (self.skip, room(out, self.len)?);
        while !out.is_empty() {
            let frame = Frame::parse(input)?;
            let (stored, part);
            (stored, input) = input.split_at(input.len().min(frame.stored as usize));
            let (body, size) = (&stored[Frame::HEADER as usize..], frame.decoded as usize);
            ensure!(skip <= size && size <= LARGEST_FRAME, Damaged, "an lz4 frame has changed");
            (part, out) = out.split_at_mut(out.len().min(size - skip));
            if part.len() == size {
                lz4::block(body, part, size)?;
            } else {
                // One byte of spare room tells the decoder that it may stop early.
                let end = skip + part.len();
                let mut start = Buffer::new(size.min(end + 1));
                lz4::block(body, &mut start, end)?;
                part.copy_from_slice(&start[skip..end]);
            }
            skip = 0;
        }
        Ok(self.len)
    }
}
