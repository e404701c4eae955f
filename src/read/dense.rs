//! How a chunked array is read: in which tiles, and whether whole or by ranges.

use std::sync::{Arc, OnceLock};

use crate::error::Result;
use crate::format::{Chunked, unique_id};
use crate::grid::{Axis, Place, Places, volume};
use crate::memory::{KIB, MIB};

pub struct Dense {
    pub(super) array: Arc<Chunked>,
    /// Names this array's chunks in the caches.
    pub(super) id: u64,
    /// Whether the innermost chunks are read by ranges instead of whole.
    pub(super) ranged: bool,
    /// The decoded size of the largest innermost chunk.
    pub(super) largest: u64,
    pub(super) tiles: Vec<Axis>,
    /// Names the array's encoding in the cache on disk.
    pub(super) encoding_digest: OnceLock<u128>,
}

impl Dense {
    pub fn new(array: Arc<Chunked>) -> Self {
        let mut tiles = array.grid.clone();
        let mut edges: Vec<u64> = tiles.iter().map(Axis::longest_edge).collect();
        for level in &array.shards {
            subdivide(&mut tiles, &level.subchunk);
            edges
                .iter_mut()
                .zip(&level.subchunk)
                .for_each(|(edge, &inner)| *edge = inner.min(*edge));
        }
        let by_shape = || array.encoding.weigh(volume(edges.iter().copied()));
        let (largest, remote) =
            (array.encoding.stated_len().unwrap_or_else(by_shape), array.locator.origin().remote);
        // Reading a remote header first would cost a round trip for every chunk.
        let headed = remote && array.encoding.header_len(edges.len()) > 0;
        let small = if remote { 512 * KIB } else { 64 * KIB };
        let ranged = array.encoding.is_plain() && !headed && largest > small;
        if ranged {
            subdivide(&mut tiles, &contiguous_tile(&array, &edges));
        }
        Self { array, id: unique_id(), ranged, largest, tiles, encoding_digest: OnceLock::new() }
    }

    /// Whether a stored object is read in parts, which needs its version or index first.
    pub(super) fn has_containers(&self) -> bool {
        self.ranged || !self.array.shards.is_empty()
    }

    /// The subchunks that `place` takes from the shard at `depth`.
    pub(super) fn inside(&self, depth: usize, place: &Place) -> Result<Places> {
        let mut axes = self.array.shards[depth].axes(place)?;
        // A clipped subchunk tells its shape by its length, but a clipped inner shard cannot.
        if depth + 1 < self.array.shards.len() {
            axes = axes.iter().map(Axis::clipped).collect::<Result<_>>()?;
        }
        Ok(Places::new(&axes, &place.takes()))
    }
}

fn subdivide(tiles: &mut [Axis], edges: &[u64]) {
    for (axis, &edge) in tiles.iter_mut().zip(edges) {
        *axis = axis.subdivided(edge).unwrap_or_else(|| axis.clone());
    }
}

/// The shape of about a mebibyte of consecutive elements of an uncompressed chunk.
fn contiguous_tile(array: &Chunked, edges: &[u64]) -> Vec<u64> {
    let order = array.encoding.axes(edges.len());
    let (mut tile, mut room) = (vec![1; edges.len()], MIB / array.encoding.weigh(1));
    for &axis in order.iter().rev() {
        tile[axis] = room.min(edges[axis]).max(1);
        room /= tile[axis];
    }
    tile
}
