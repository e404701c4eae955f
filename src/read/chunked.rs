//! A chunked array as [`Values`].

use std::sync::Arc;

use super::cache::{CellKey, ContainerHead};
use super::job::{Job, put_chunk};
use super::used::role;
use super::{Dense, Engine, Reading, Values, Work, streamed};
use crate::array::{ArrayInfo, Layout, Sink};
use crate::error::Result;
use crate::grid::{Axis, Cost, Place, Places, Take, count};

impl Dense {
    /// The layout of the array's one chunk, if that is compressed and too large to hold.
    fn streamed(&self, engine: &Engine) -> Option<&Layout> {
        let too_large = !self.ranged && self.largest > engine.budget.largest_chunk();
        self.array.encoding.streamed_layout().filter(|_| too_large)
    }

    /// Puts what `place` takes from the array or shard named `owner`, if all of it is cached.
    fn put_cached(
        &self,
        reading: &Reading,
        owner: u64,
        depth: usize,
        place: &Place,
        sink: &dyn Sink,
    ) -> Result<bool> {
        let key = CellKey { owner, cell: place.cell() };
        if depth == self.array.shards.len() {
            let Some(chunk) = reading.engine.cached(&key, reading.since) else { return Ok(false) };
            reading.uses(&chunk.versions, role(place));
            return put_chunk(&self.array, sink, &place.takes(), chunk.value.as_ref())
                .map(|()| true);
        }
        let Some(head) = reading.engine.heads.current(&key, reading.since) else {
            return Ok(false);
        };
        reading.uses(&head.versions, role(place));
        self.put_cached_shard(reading, &head.value, depth, place, sink)
    }

    fn put_cached_shard(
        &self,
        reading: &Reading,
        head: &ContainerHead,
        depth: usize,
        place: &Place,
        sink: &dyn Sink,
    ) -> Result<bool> {
        let Some(index) = &head.index else {
            return put_chunk(&self.array, sink, &place.takes(), None).map(|()| true);
        };
        for inner in self.inside(depth, place)? {
            if let Ok(None) = index.get(&inner) {
                put_chunk(&self.array, sink, &inner.takes(), None)?;
            } else if !self.put_cached(reading, head.id, depth + 1, &inner, sink)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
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
        for place in Places::new(&self.array.grid, takes) {
            if self.ranged || !self.put_cached(reading, self.id, 0, &place, sink)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
