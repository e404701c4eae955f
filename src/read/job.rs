//! One read of one chunked array, and the steps that every way of fetching its chunks shares:
//! paying for memory, decoding, caching, and handing pieces to the sink.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::admission::Admission;
use super::cache::{CachedChunk, CellKey};
use super::used::role;
use super::{Dense, Engine, Reading, lazy};
use crate::array::{Piece, Sink};
use crate::codec::{Decoded, Encoding};
use crate::error::{Error, Result};
use crate::format::Chunked;
use crate::grid::{Place, Take, count, parts};
use crate::memory::Permit;
use crate::store::{Blob, Fresh, FreshCache, Object, Origin};

/// How many chunks or ranges are planned at a time, which bounds the memory of planning.
pub(super) const HORIZON: usize = 4096;
/// The most elements of a list that a sink is given between two chances to be cancelled.
const LONGEST_PUT: u64 = 1 << 22;

pub(super) fn put_chunk(
    array: &Chunked,
    sink: &dyn Sink,
    takes: &[Take],
    decoded: Option<&Decoded>,
) -> Result<()> {
    let view = decoded.map_or_else(|| array.info.fill_view(), Decoded::view);
    sink.put(&Piece { takes, view })
}

/// What parts lie in.
#[derive(Clone)]
pub(super) enum RangeSource {
    /// An object that holds chunks of the array.
    Closed(Arc<Object>),
    /// A shard or a large chunk, and the number that names its parts in the cache.
    Open(Arc<Blob>, u64),
}

impl RangeSource {
    pub fn identity(&self) -> usize {
        match self {
            Self::Closed(object) => Arc::as_ptr(object).addr(),
            Self::Open(blob, _) => Arc::as_ptr(blob).addr(),
        }
    }

    pub fn is_remote(&self) -> bool {
        match self {
            Self::Closed(object) => object.origin().remote,
            Self::Open(blob, _) => blob.is_remote(),
        }
    }
}

pub(super) struct Job {
    pub reading: Reading,
    pub dense: Arc<Dense>,
    pub sink: Arc<dyn Sink>,
}

impl Job {
    pub fn engine(&self) -> &Engine {
        &self.reading.engine
    }

    pub fn array(&self) -> &Chunked {
        &self.dense.array
    }

    pub fn origin(&self) -> Origin {
        self.array().locator.origin()
    }

    /// Room to fetch `bytes` from such a store, and to decode them.
    pub async fn room(&self, bytes: u64, origin: Origin) -> Result<[Option<Permit>; 3]> {
        self.engine().budget.to_decode(bytes, origin.id, origin.remote).await
    }

    /// With `keep`, the result is whole and shares no memory with its neighbours.
    pub async fn decode(
        &self,
        encoding: &Encoding,
        blob: &Blob,
        place: &Place,
        keep: bool,
    ) -> Result<Decoded> {
        let (counters, limit) = (&self.engine().counters, self.engine().budget.largest_chunk());
        self.engine().budget.check_fits("a decoded chunk", encoding.decoded_len(place))?;
        encoding.check_stored(place, blob.len(), limit)?;
        counters.chunks_decoded.fetch_add(1, Relaxed);
        counters.bytes_decoded.fetch_add(encoding.decoded_len(place), Relaxed);
        lazy::decode(encoding, blob, place, keep || self.reading.whole, limit).await
    }

    /// Names the chunk at `place` in an error: as its format does, or else as `object`.
    pub fn named(&self, error: Error, place: &Place, object: &str) -> Error {
        match self.array().locator.name(&place.cell()) {
            Some(name) => error.at(name),
            None if object.is_empty() => error,
            None => error.at(object),
        }
    }

    /// The cache, if this chunk is to go into it.
    pub fn admitting(&self, key: &CellKey) -> Option<&FreshCache<CellKey, CachedChunk>> {
        self.engine().chunks.as_ref().filter(|_| match self.reading.admission {
            Admission::Never => false,
            Admission::Repeated => self.origin().remote || self.engine().recent.repeats(key),
            Admission::Always => true,
        })
    }

    /// A chunk that can be used as it is.
    pub fn cached(&self, key: &CellKey) -> Option<Arc<Fresh<CachedChunk>>> {
        self.engine().cached(key, self.reading.since)
    }

    pub async fn put_cached(&self, place: &Place, chunk: &Fresh<CachedChunk>) -> Result<()> {
        self.reading.uses(&chunk.versions, role(place));
        self.put(&place.takes(), chunk.value.as_ref()).await
    }

    pub async fn put(&self, takes: &[Take], decoded: Option<&Decoded>) -> Result<()> {
        // Only lists, by repeating indices, can make a piece much larger than its chunk.
        if count(takes) <= LONGEST_PUT || takes.iter().all(|take| take.step().is_some()) {
            return put_chunk(self.array(), &*self.sink, takes, decoded);
        }
        for part in parts(takes, LONGEST_PUT) {
            put_chunk(self.array(), &*self.sink, &part, decoded)?;
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}
