//! The compressors whose stored chunks pass through the view as they are.
//!
//! An array's document names its compressor once, so every chunk must come in it. A chunk passes
//! only if its own header shows that every client decodes it, to the full shape. Any other, such as
//! an absent or a shortened one, is read through the engine and compressed again.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::array::{DataType, Swap};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Result, error};
use crate::format::{Chunked, Content};
use crate::views::served::Served;

#[derive(Clone, Copy)]
pub enum Compression {
    Zstd,
    Gzip,
    Blosc,
}

const BLOSC_HEADER: usize = 16;

impl Compression {
    /// `None` unless the view's chunks, of `shape`, are the stored ones and have such a compressor.
    /// A remote array is left to the engine, which caches what it has fetched.
    pub fn of(array: &Served, shape: &[u64]) -> Option<(Self, Arc<Chunked>)> {
        let Content::Array { chunked, .. } = &array.variable.node.description.content else {
            return None;
        };
        let Encoding { dtype, steps, order: Order::Packed(order), swap: Swap::None } =
            &chunked.encoding
        else {
            return None;
        };
        let mut axes = array.values.tiles().iter().zip(shape);
        let is_same = !array.is_decoded
            && !array.values.is_remote()
            && !dtype.is_varlen()
            && order.is_sorted()
            && chunked.shards.len() <= 1
            && chunked.shards.iter().all(|level| level.wrapping.is_empty())
            && axes.all(|(axis, &edge)| axis.runs().all(|(own, count)| own == edge || count == 0));
        let compression = match steps[..] {
            [Step::Zstd] => Self::Zstd,
            [Step::Gzip] => Self::Gzip,
            [Step::Blosc] => Self::Blosc,
            _ => return None,
        };
        is_same.then(|| (compression, chunked.clone()))
    }

    /// Only the name matters to a reader, but Zarr requires the settings too.
    pub fn spelled(self, dtype: &DataType) -> Value {
        match self {
            Self::Zstd => json!({"name": "zstd", "configuration": {"level": 1, "checksum": false}}),
            Self::Gzip => json!({"name": "gzip", "configuration": {"level": 1}}),
            Self::Blosc => json!({"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5,
                "shuffle": "shuffle", "typesize": dtype.size().min(255), "blocksize": 0}}),
        }
    }

    /// Whether `stored` is one whole frame that states a length of `len`.
    pub fn passes(self, stored: &[u8], len: u64) -> bool {
        let word = |at: usize| Some(u32::from_le_bytes(*stored.get(at..)?.first_chunk()?).into());
        match self {
            Self::Zstd => {
                zstd::zstd_safe::find_frame_compressed_size(stored) == Ok(stored.len())
                    && zstd::zstd_safe::get_frame_content_size(stored).ok() == Some(Some(len))
            }
            Self::Gzip => {
                stored.starts_with(&[0x1f, 0x8b, 8])
                    && word(stored.len().saturating_sub(4)) == Some(len)
            }
            // Few builds of Blosc have snappy, which is compressor 2.
            Self::Blosc => {
                word(12) == Some(stored.len() as u64)
                    && word(4) == Some(len)
                    && stored[0] == 2
                    && stored[2] >> 5 != 2
            }
        }
    }

    /// Compresses a chunk, as quickly as its compressor can.
    pub fn apply(self, chunk: &[u8]) -> Result<Vec<u8>> {
        let compressed = match self {
            Self::Zstd => zstd::bulk::compress(chunk, 1),
            Self::Gzip => {
                let mut gzip =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                std::io::Write::write_all(&mut gzip, chunk).and_then(|()| gzip.finish())
            }
            Self::Blosc => {
                // The versions, the flag for bytes that are only copied, and their element size.
                let sizes =
                    [chunk.len(), chunk.len(), BLOSC_HEADER + chunk.len()].map(|n| n as u32);
                Ok([&[2, 1, 0x2, 1], bytemuck::cast_slice(&sizes), chunk].concat())
            }
        };
        compressed.map_err(|cause| error!(Internal, "cannot compress a chunk: {cause}"))
    }
}
