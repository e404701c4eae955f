//! Stored bytes to values, never past the expected size. Nothing here knows where bytes come from.

mod block;
mod blosc;
mod cast;
mod chain;
mod checksum;
mod deflate;
mod filter;
pub mod hdf5;
mod lz4;
mod n5;
mod pcodec;
mod shard;
mod shuffle;
mod step;
mod stream;
pub mod tiff;
mod vlen;
mod zfp;
mod zstd;

use std::ops::Range;

pub use block::{BlockHeader, BlockStream, Frame, FrameSpan, LARGEST_FRAME};
use bytes::Bytes;
pub use cast::Cast;
pub use chain::{Decoded, Encoding, Order};
pub use checksum::Checksum;
pub use filter::{Filter, Operation};
pub use shard::{ShardIndex, Sharding};
pub use step::{Codec, Step};
pub use zfp::Zfp;

use crate::error::{Error, Result, ensure, error};

/// Encoded bytes, of which a decoder reads only the ranges that it needs.
pub trait Stored {
    fn len(&self) -> u64;

    /// A range that lies past the end is damage.
    fn read(&self, range: Range<u64>) -> Result<Bytes>;

    fn all(&self) -> Result<Bytes> {
        self.read(0..self.len())
    }
}

impl Stored for Bytes {
    fn len(&self) -> u64 {
        Bytes::len(self) as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        ensure!(
            range.start <= range.end && range.end <= Stored::len(self),
            Damaged,
            "it is cut short"
        );
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

/// The ranges of a decoded chunk that will be looked at, in ascending order, if not all.
type Need<'a> = Option<&'a [Range<usize>]>;

fn too_long(limit: usize) -> Error {
    error!(Damaged, "it decodes to more than the expected {limit} bytes")
}

/// The first `len` bytes of `out`, which a decoder is about to fill.
fn room(out: &mut [u8], len: usize) -> Result<&mut [u8]> {
    let limit = out.len();
    out.get_mut(..len).ok_or_else(|| too_long(limit))
}

fn le_u32(bytes: &[u8], at: usize) -> Result<usize> {
    let word = bytes.get(at..).and_then(<[u8]>::first_chunk);
    word.map(|&word| u32::from_le_bytes(word) as usize)
        .ok_or_else(|| error!(Damaged, "it is cut short"))
}
