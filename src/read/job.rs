//! Reads the chunks of one selection, and hands their pieces to a sink.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::admission::Admission;
use super::engine::Key;
use super::{Dense, Engine, Reading, Values};
use crate::array::{Piece, Sink};
use crate::codec::{Decoded, Stored};
use crate::error::Result;
use crate::format::Chunked;
use crate::grid::{Place, Places, Take};
use crate::memory::KIB;
use crate::store::{Blob, Evidence, Fresh, FreshCache, Want};

/// A local task decodes about this much, so that starting it is cheap in comparison.
const TASK_BYTES: u64 = 512 * KIB;
/// What opening or reading one more range costs, as bytes decoded in the same time.
const READ_OVERHEAD: u64 = 8 * KIB;

/// A cached chunk.
pub(super) struct Chunk {
    /// `None` if it is absent.
    pub decoded: Option<Decoded>,
    /// The version of its object.
    pub tag: Option<u64>,
}

impl Chunk {
    pub fn fresh(self, evidence: Evidence) -> Arc<Fresh<Self>> {
        let bytes = self.decoded.as_ref().map_or(0, |decoded| decoded.footprint);
        Fresh::new(self, evidence, bytes)
    }
}

impl Stored for Blob {
    fn len(&self) -> u64 {
        Blob::len(self)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.read_now(range)
    }
}

pub(super) fn put_chunk(
    array: &Chunked,
    sink: &dyn Sink,
    takes: &[Take],
    decoded: Option<&Decoded>,
) -> Result<()> {
    let view =
        decoded.map_or_else(|| array.info.fill_view(), |decoded| decoded.view(&array.encoding));
    sink.put(&Piece { takes, view })
}

/// Groups `items` into tasks: one each if they wait on the network, else enough to be worth it.
pub(super) fn batches<T>(
    mut items: impl Iterator<Item = T>,
    remote: bool,
    weigh: impl Fn(&T) -> u64,
) -> impl Iterator<Item = Vec<T>> {
    std::iter::from_fn(move || {
        let (mut batch, mut weight) = (Vec::new(), 0_u64);
        for item in items.by_ref() {
            weight = weight.saturating_add(weigh(&item)).saturating_add(READ_OVERHEAD);
            batch.push(item);
            if remote || weight >= TASK_BYTES {
                break;
            }
        }
        (!batch.is_empty()).then_some(batch)
    })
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

    /// The cache, if this chunk is to go into it.
    pub fn admitting(&self, key: &Key) -> Option<&FreshCache<Key, Chunk>> {
        self.engine().chunks.as_ref().filter(|_| match self.reading.admission {
            Admission::Never => false,
            Admission::Repeated => self.dense.is_remote() || self.engine().recent.repeats(key),
            Admission::Always => true,
        })
    }

    /// A chunk that can be used as it is.
    pub fn cached(&self, key: &Key) -> Option<Arc<Fresh<Chunk>>> {
        let chunk =
            self.engine().chunks.as_ref().filter(|_| !self.reading.recheck)?.current(key)?;
        self.engine().counters.cache_hits.fetch_add(1, Relaxed);
        Some(chunk)
    }

    pub fn put(&self, place: &Place, decoded: Option<&Decoded>) -> Result<()> {
        put_chunk(self.array(), &*self.sink, &place.takes(), decoded)
    }

    pub async fn run(self: Arc<Self>, takes: &[Take]) -> Result<()> {
        let (engine, remote) = (self.engine(), self.dense.is_remote());
        let places = Places::new(&self.array().grid, takes);
        if self.dense.has_containers() {
            return engine
                .run_all(
                    engine.width(remote) / 2,
                    places.map(|place| self.clone().container(place)),
                )
                .await;
        }
        let batches = batches(places, remote, |place| self.array().encoding.decoded_len(place));
        engine
            .run_all(engine.width(remote), batches.map(|places| self.clone().chunks(places)))
            .await
    }

    /// Reads chunks that are each a whole object.
    async fn chunks(self: Arc<Self>, places: Vec<Place>) -> Result<()> {
        for place in &places {
            let key = Key { owner: self.dense.id, cell: place.cell() };
            let chunk = match (self.cached(&key), self.admitting(&key)) {
                (Some(chunk), _) => chunk,
                (None, Some(cache)) => {
                    cache.get_or_load(&key, self.reading.recheck, self.load(place, true)).await?
                }
                (None, None) => self.load(place, false).await?,
            };
            let used = self.reading.used(&key, chunk.value.tag, &chunk);
            used.map_err(|error| {
                error.at(self.array().store.name(&self.array().keys.of(&key.cell)))
            })?;
            self.put(place, chunk.value.decoded.as_ref())?;
        }
        Ok(())
    }

    async fn load(&self, place: &Place, whole: bool) -> Result<Arc<Fresh<Chunk>>> {
        let Chunked { encoding, store, keys, .. } = self.array();
        let budget = &self.engine().budget;
        // Room for the chunk both stored and decoded.
        let room = encoding.decoded_len(place).saturating_mul(2);
        let _permit = self.engine().room(room, store.origin()).await;
        let bound = encoding.stored_bound(place, budget.largest_chunk());
        let (blob, evidence) =
            Evidence::open(store, keys.of(&place.cell()), Want::All(bound)).await?;
        let Some(mut blob) = blob else {
            return Ok(Chunk { decoded: None, tag: None }.fresh(evidence));
        };
        // A large local chunk is left on disk, and its decoder reads what it needs.
        if blob.len() <= bound && (blob.is_remote() || blob.len() <= blob.merging().most) {
            blob = blob.holding(0..blob.len()).await?;
        }
        let decoded = self.decode(&blob, place, whole);
        blob.confirm()?;
        Ok(Chunk { decoded: Some(decoded?), tag: Some(blob.version().tag) }.fresh(evidence))
    }

    pub fn decode(&self, blob: &Blob, place: &Place, whole: bool) -> Result<Decoded> {
        let (engine, encoding) = (self.engine(), &self.array().encoding);
        engine.counters.chunks_decoded.fetch_add(1, Relaxed);
        engine.counters.bytes_decoded.fetch_add(encoding.decoded_len(place), Relaxed);
        encoding
            .decode(blob, place, whole || self.reading.whole, engine.budget.largest_chunk())
            .map_err(|error| error.at(blob.name()))
    }
}
