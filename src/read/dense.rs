//! A chunked array as [`Values`].

use std::sync::{Arc, OnceLock};

use super::container::Head;
use super::engine::Key;
use super::job::{Job, put_chunk, role};
use super::{Engine, Reading, Values, Work, streamed};
use crate::array::{ArrayInfo, Layout, Sink};
use crate::error::Result;
use crate::format::{Chunked, unique_id};
use crate::grid::{Axis, Cost, Place, Places, Take, count, volume};
use crate::memory::{KIB, MIB};

pub struct Dense {
    pub(super) array: Arc<Chunked>,
    /// Names this array's chunks in the caches.
    pub(super) id: u64,
    /// Whether the innermost chunks are read by ranges instead of whole.
    pub(super) ranged: bool,
    /// The decoded size of the largest innermost chunk.
    largest: u64,
    tiles: Vec<Axis>,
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

    /// The layout of the array's one chunk, if that is compressed and too large to hold.
    fn streamed(&self, engine: &Engine) -> Option<&Layout> {
        let too_large = !self.ranged && self.largest > engine.budget.largest_chunk();
        self.array.encoding.streamed_layout().filter(|_| too_large)
    }

    /// Puts the cached chunks of the array or shard named `owner`, whose cells are at `depth`.
    fn put_cached(
        &self,
        reading: &Reading,
        owner: u64,
        depth: usize,
        places: impl Iterator<Item = Place>,
        sink: &dyn Sink,
    ) -> Result<bool> {
        let level = self.array.shards.get(depth);
        for place in places {
            let key = Key { owner, cell: place.cell() };
            if level.is_none() {
                let Some(chunk) = reading.engine.cached(&key, reading.since) else {
                    return Ok(false);
                };
                reading.uses(&chunk.versions, role(&place));
                put_chunk(&self.array, sink, &place.takes(), chunk.value.as_ref())?;
                continue;
            }
            let Some(head) = reading.engine.heads.current(&key, reading.since) else {
                return Ok(false);
            };
            reading.uses(&head.versions, role(&place));
            if !self.put_cached_shard(reading, &head.value, depth, &place, sink)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn put_cached_shard(
        &self,
        reading: &Reading,
        head: &Head,
        depth: usize,
        place: &Place,
        sink: &dyn Sink,
    ) -> Result<bool> {
        let Some(index) = &head.index else {
            return put_chunk(&self.array, sink, &place.takes(), None).map(|()| true);
        };
        let mut present = Vec::new();
        for inner in self.inside(depth, place)? {
            match index.get(&inner) {
                Ok(None) => put_chunk(&self.array, sink, &inner.takes(), None)?,
                _ => present.push(inner),
            }
        }
        self.put_cached(reading, head.id, depth + 1, present.into_iter(), sink)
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

#[async_trait::async_trait]
impl Values for Dense {
    fn info(&self) -> &ArrayInfo {
        &self.array.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        self.array.locator.origin().remote
    }

    fn work(&self, takes: &[Take]) -> Work {
        let Cost { chunks, elements } = Cost::of(&self.tiles, takes);
        // A small view still decodes all of its block.
        let least = self.array.encoding.stated_len().filter(|_| !self.ranged).unwrap_or(0);
        Work { chunks, bytes: self.array.encoding.weigh(elements.max(count(takes))).max(least) }
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        if let Some(layout) = self.streamed(&reading.engine) {
            return streamed::pieces(
                &Job { reading: reading.clone(), dense: self.clone(), sink },
                layout,
                takes,
            )
            .await;
        }
        if !self.ranged {
            reading.engine.budget.check_fits("a decoded chunk", self.largest)?;
        }
        Arc::new(Job { reading: reading.clone(), dense: self, sink }).run(takes).await
    }

    async fn verify(&self, reading: &Reading) -> Result<()> {
        let whole = self.array.locator.checksummed().or(self.ranged.then_some(&*self.array));
        if let Some(whole) = whole.filter(|whole| whole.encoding.has_stream_checksum()) {
            streamed::verify(reading, whole).await?;
        }
        Ok(())
    }

    fn resumes(&self, engine: &Engine, takes: &[Take]) -> bool {
        self.streamed(engine).is_some_and(|layout| streamed::runs_forward(layout, takes))
    }

    fn cached_pieces(&self, reading: &Reading, takes: &[Take], sink: &dyn Sink) -> Result<bool> {
        Ok(!self.ranged
            && self.put_cached(reading, self.id, 0, Places::new(&self.array.grid, takes), sink)?)
    }
}
