//! Turns the chunks of one selection into tasks, and runs them.
//!
//! A batch of chunks is looked up in the cache, and the rest are located. A chunk that is a whole
//! object is then read here, one that is a range in `parts`, and a shard in `container`.

use std::sync::Arc;

use bytes::Bytes;

use super::cache::{CachedChunk, CellKey};
use super::disk::Slot;
use super::job::{HORIZON, Job, RangeSource};
use super::parts::{Fetch, ObjectRange};
use crate::codec::Encoding;
use crate::error::{Result, ensure};
use crate::format::{Address, Chunked};
use crate::grid::{Coords, Place, Places, Take, count};
use crate::memory::{KIB, MIB};
use crate::store::{Extent, Fresh, Want};

/// A local task decodes about this much, so that starting it is cheap in comparison.
const TASK_BYTES: u64 = 512 * KIB;
/// What opening or reading one more range costs, as bytes decoded in the same time.
const READ_OVERHEAD: u64 = 8 * KIB;

pub(super) enum Task {
    /// A chunk that is cached, or known to be absent.
    Known(Place, Option<Arc<Fresh<CachedChunk>>>),
    Whole(Place, Address),
    Ranges(Fetch),
    Container(Place, Extent),
}

impl Job {
    pub async fn run(self: Arc<Self>, takes: &[Take]) -> Result<()> {
        let mut places = Places::new(&self.array().grid, takes).peekable();
        while places.peek().is_some() {
            let (mut known, mut missing) = (Vec::new(), Vec::new());
            for place in places.by_ref().take(HORIZON) {
                let key = CellKey { owner: self.dense.id, cell: place.cell() };
                match (!self.dense.has_containers()).then(|| self.cached(&key)).flatten() {
                    Some(chunk) => known.push(Task::Known(place, Some(chunk))),
                    None => missing.push(place),
                }
            }
            let located = self.locate(missing).await?;
            self.perform(located.chain(known)).await?;
        }
        Ok(())
    }

    /// The tasks that read the chunks at `places`.
    async fn locate(&self, places: Vec<Place>) -> Result<impl Iterator<Item = Task> + Send> {
        let cells: Vec<Coords> = places.iter().map(Place::cell).collect();
        let (Chunked { locator, encoding, shards, grid, .. }, mut addresses) =
            (self.array(), vec![]);
        if !cells.is_empty() {
            addresses = locator.locate(&cells).await?;
        }
        ensure!(addresses.len() == cells.len(), Internal, "a format did not locate every chunk");
        // The length of a range gives its layout, unless it has a header or an index.
        let is_bare = shards.is_empty() && encoding.header_len(grid.len()) == 0;
        let (mut tasks, mut chunks, mut plain) = (Vec::new(), Vec::new(), Vec::new());
        for (place, Address { extent, encoding: own }) in places.into_iter().zip(addresses) {
            let is_container = self.dense.has_containers() && (own.is_none() || !shards.is_empty());
            match extent {
                Extent::Absent => tasks.push(Task::Known(place, None)),
                Extent::Part(object, bytes) if !is_container => {
                    chunks
                        .push((RangeSource::Closed(object), ObjectRange::chunk(bytes, place, own)));
                }
                Extent::Part(object, bytes) if is_bare => {
                    let len = bytes.end.saturating_sub(bytes.start);
                    let layout = encoding.plain_layout(&Bytes::new(), len, &place);
                    let layout =
                        layout.map_err(|error| self.named(error, &place, &object.name()))?;
                    plain.push((RangeSource::Closed(object), bytes.start, layout, place));
                }
                extent if is_container => tasks.push(Task::Container(place, extent)),
                extent => tasks.push(Task::Whole(place, Address { extent, encoding: own })),
            }
        }
        let windows = plain
            .into_iter()
            .flat_map(|(source, start, layout, place)| self.windows(source, start, layout, place));
        Ok(self.fetches(chunks.into_iter().chain(windows)).chain(tasks))
    }

    /// The tasks that read `parts`.
    pub fn fetches(
        &self,
        mut parts: impl Iterator<Item = (RangeSource, ObjectRange)>,
    ) -> impl Iterator<Item = Task> {
        let some_fetches = move || {
            let some: Vec<_> = parts.by_ref().take(HORIZON).collect();
            (!some.is_empty()).then(|| self.merge(some))
        };
        std::iter::from_fn(some_fetches).flatten().map(Task::Ranges)
    }

    /// Runs `tasks` on the engine's threads: one each if they wait, else enough to be worth it.
    pub async fn perform(self: &Arc<Self>, mut tasks: impl Iterator<Item = Task>) -> Result<()> {
        let batches = std::iter::from_fn(|| {
            let (mut batch, mut weight, waits) = (Vec::new(), 0_u64, self.origin().waits());
            for task in tasks.by_ref() {
                weight = weight.saturating_add(self.weigh(&task)).saturating_add(READ_OVERHEAD);
                let is_known = matches!(task, Task::Known(..));
                batch.push(task);
                if waits && !is_known || weight >= TASK_BYTES {
                    break;
                }
            }
            (!batch.is_empty()).then(|| self.clone().perform_in_turn(batch))
        });
        let mut batches = batches.peekable();
        let Some(first) = batches.next() else { return Ok(()) };
        // A task of its own would only wake another thread.
        if batches.peek().is_none() {
            return Box::pin(first).await;
        }
        let batches = std::iter::once(first).chain(batches);
        self.engine().run_all_at(|| self.engine().width_for(self.origin()), batches).await
    }

    fn weigh(&self, task: &Task) -> u64 {
        match task {
            Task::Container(..) if !self.array().shards.is_empty() => TASK_BYTES,
            Task::Known(place, _) | Task::Container(place, _) => {
                self.array().encoding.weigh(count(&place.takes()))
            }
            Task::Whole(place, _) => self.array().encoding.decoded_len(place),
            Task::Ranges(fetch) => fetch.decoded,
        }
    }

    async fn perform_in_turn(self: Arc<Self>, tasks: Vec<Task>) -> Result<()> {
        // A local file stays open from one range to the next.
        let mut open = None;
        for task in tasks {
            match task {
                Task::Known(place, None) => self.put(&place.takes(), None).await?,
                Task::Known(place, Some(chunk)) => self.put_cached(&place, &chunk).await?,
                Task::Whole(place, address) => self.whole(&place, address).await?,
                Task::Ranges(fetch) => self.fetch(fetch, &mut open).await?,
                Task::Container(place, extent) => self.clone().container(place, extent).await?,
            }
        }
        Ok(())
    }

    /// Reads a chunk that is a whole object.
    async fn whole(&self, place: &Place, address: Address) -> Result<()> {
        let key = CellKey { owner: self.dense.id, cell: place.cell() };
        let Address { extent, encoding } = address;
        let encoding = encoding.as_deref().unwrap_or(&self.array().encoding);
        let source = match &extent {
            Extent::Whole(object) => Some(RangeSource::Closed(object.clone())),
            _ => None,
        };
        let slot = source.as_ref().and_then(|source| self.slot(source, None, place, encoding));
        if let Some(slot) = &slot
            && self.recall(slot, place, &place.takes()).await?
        {
            return Ok(());
        }
        let cache = self.admitting(&key);
        let load = self.load(place, extent, encoding, slot, cache.is_some());
        let chunk = match cache {
            Some(cache) => cache.get_or_load(&key, self.reading.since, load).await,
            None => load.await,
        };
        self.put_cached(place, &*chunk.map_err(|error| self.named(error, place, ""))?).await
    }

    async fn load(
        &self,
        place: &Place,
        extent: Extent,
        encoding: &Encoding,
        slot: Option<Slot<'_>>,
        keep: bool,
    ) -> Result<Arc<Fresh<CachedChunk>>> {
        let bound = encoding.stored_bound(place, self.engine().budget.largest_chunk());
        // How long strings are shows only once their chunk has been opened.
        let is_sized = !encoding.dtype.is_varlen();
        let expected = encoding.decoded_len(place).max(if is_sized { 0 } else { MIB / 4 });
        let origin = match &extent {
            Extent::Whole(object) => object.origin(),
            _ => self.origin(),
        };
        let mut _permit = self.room(expected.saturating_mul(2), origin).await?;
        let want = Want::All(if is_sized { bound } else { expected });
        let (blob, versions) = extent.open(want).await?;
        let Some(blob) = blob else { return Ok(Fresh::new(None, versions, 0)) };
        if !is_sized && blob.len() > expected && !blob.is_in_memory() {
            _permit = Default::default();
            _permit = self.room(blob.len().saturating_mul(2), origin).await?;
        }
        let on_disk = self.room_on_disk(slot.as_ref(), &blob, expected);
        let decoded = self.decode(encoding, &blob, place, keep || on_disk.is_some()).await;
        blob.confirm()?;
        let decoded = decoded.map_err(|error| self.named(error, place, blob.name()))?;
        if let Some((slot, room)) = slot.zip(on_disk) {
            self.remember(&slot, &blob, &versions, &decoded, room);
        }
        let bytes = decoded.footprint;
        Ok(Fresh::new(Some(decoded), versions, bytes))
    }
}
