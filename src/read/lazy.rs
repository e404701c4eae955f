//! Decodes a stored chunk, reading no more of a large file than it needs.

use std::ops::Range;

use bytes::Bytes;

use crate::codec::{Decoded, Encoding, Stored};
use crate::error::Result;
use crate::grid::Place;
use crate::memory::KIB;
use crate::store::Blob;

/// A chunk up to this size is read whole. This much of a larger one holds its table of blocks.
const START: u64 = 64 * KIB;
/// Below this, a second read from a disk takes longer than the bytes that it saves.
const SMALLEST_IN_PARTS: u64 = 512 * KIB;

impl Stored for Blob {
    fn len(&self) -> u64 {
        Blob::len(self)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.read_now(range)
    }
}

/// One chunk, with two ranges of it held.
struct TwoRanges {
    table: Blob,
    blocks: Blob,
}

impl Stored for TwoRanges {
    fn len(&self) -> u64 {
        self.table.len()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.end <= START { self.table.read_now(range) } else { self.blocks.read_now(range) }
    }
}

/// The arguments are those of [`Encoding::decode`].
pub async fn decode(
    encoding: &Encoding,
    blob: &Blob,
    place: &Place,
    whole: bool,
    limit: u64,
) -> Result<Decoded> {
    // An attempt fails if it needs bytes that are not at hand. Only the last one can show damage.
    let attempt = |stored: &dyn Stored| encoding.decode(stored, place, whole, limit);
    if blob.is_file() && blob.len() > START {
        // This takes what it needs from the page cache.
        if let Ok(decoded) = attempt(blob) {
            return Ok(decoded);
        }
        if !whole && encoding.has_blocks() && blob.len() >= SMALLEST_IN_PARTS {
            let table = blob.holding(0..START).await?;
            if let Some(hull) = encoding.stored_hull(&table, place)
                && hull.start < hull.end
                && hull.end <= blob.len()
                && let blocks = blob.holding(hull).await?
                && let Ok(decoded) = attempt(&TwoRanges { table, blocks })
            {
                return Ok(decoded);
            }
        }
    }
    attempt(&blob.holding(0..blob.len()).await?)
}
