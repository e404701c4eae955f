//! A shard is a grid of subchunks, with an index from each to its byte range.

use std::ops::Range;

use bytes::Bytes;

use super::step::{self, Step};
use crate::array::{Layout, Number, Swap};
use crate::error::{Result, ensure, error};
use crate::grid::{Axis, Place, volume};

const ENTRY: u64 = 16;

/// One level of sharding. Axes are the array's, whatever transposes came before.
#[derive(Clone, Debug)]
pub struct Sharding {
    pub subchunk: Vec<u64>,
    /// The axes of the index from slowest to fastest; the last number stands for the pair.
    pub index_order: Vec<usize>,
    /// Steps of a fixed length, in decoding order.
    pub index_steps: Vec<Step>,
    pub index_swap: Swap,
    pub index_at_start: bool,
    /// Steps applied to the shard as a whole, in decoding order.
    pub wrapping: Vec<Step>,
}

impl Sharding {
    /// The grid inside the shard at `place`. A subchunk that straddles its bound is clipped.
    pub fn axes(&self, place: &Place) -> Result<Vec<Axis>> {
        place
            .0
            .iter()
            .zip(&self.subchunk)
            .map(|(hit, &edge)| Axis::regular(hit.edge, edge))
            .collect()
    }

    /// The stored length of the index.
    pub fn index_len(&self, axes: &[Axis]) -> u64 {
        step::bound(&self.index_steps, volume(axes.iter().map(Axis::chunk_count).chain([ENTRY])))
    }

    /// Where the index lies in a shard of `shard_len` bytes.
    pub fn index_range(&self, axes: &[Axis], shard_len: u64) -> Result<Range<u64>> {
        let len = self.index_len(axes);
        ensure!(
            len <= shard_len,
            Damaged,
            "its {shard_len} bytes are too few for a shard index of {len}"
        );
        Ok(if self.index_at_start { 0..len } else { shard_len - len..shard_len })
    }

    pub fn decode_index(
        &self,
        axes: &[Axis],
        stored: &Bytes,
        shard_len: u64,
    ) -> Result<ShardIndex> {
        let shape: Vec<u64> = axes.iter().map(Axis::chunk_count).chain([2]).collect();
        let decoded = step::run(&self.index_steps, stored, volume(shape.iter().copied()) * 8);
        let mut entries = decoded.map_err(|error| error.at("shard index"))?.to_vec();
        self.index_swap.apply(&mut entries);
        let index = self.index_range(axes, shard_len)?;
        Ok(ShardIndex {
            layout: Layout::packed(&shape, self.index_order.iter().copied(), 8),
            entries,
            data: if self.index_at_start { index.end..shard_len } else { 0..index.start },
        })
    }

    /// Undoes the steps around the whole shard, for a result of at most `limit` bytes.
    pub fn unwrap(&self, stored: &Bytes, limit: u64) -> Result<Bytes> {
        step::run(&self.wrapping, stored, limit)
    }
}

pub struct ShardIndex {
    entries: Vec<u8>,
    layout: Layout,
    /// The part of the shard that is not the index.
    data: Range<u64>,
}

impl ShardIndex {
    /// The bytes of the subchunk at `place`, or `None` if it is absent.
    pub fn get(&self, place: &Place) -> Result<Option<Range<u64>>> {
        let strides = &self.layout.strides;
        let at: u64 =
            place.0.iter().zip(strides).map(|(hit, &stride)| hit.chunk * stride as u64).sum();
        let word = |at: u64| u64::read(&self.entries[at as usize..][..8]);
        let (offset, len) = (word(at), word(at + strides[place.0.len()] as u64));
        if (offset, len) == (u64::MAX, u64::MAX) {
            return Ok(None);
        }
        let end = offset
            .checked_add(len)
            .filter(|&end| offset >= self.data.start && end <= self.data.end);
        end.map(|end| Some(offset..end)).ok_or_else(|| {
            let cell = place.cell();
            error!(
                Damaged,
                "the shard index puts subchunk {cell:?} at {len} bytes from {offset}, outside the \
                 shard's data"
            )
        })
    }

    pub fn footprint(&self) -> u64 {
        self.entries.len() as u64
    }
}
