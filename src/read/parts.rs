//! Reads ranges of objects, merging neighbours into one read, whoever located them.

use std::ops::Range;
use std::sync::Arc;

use super::cache::CellKey;
use super::job::{Job, RangeSource};
use super::used::{ObjectRole, role};
use crate::array::Layout;
use crate::codec::{Decoded, Encoding};
use crate::error::{Error, Result, error};
use crate::grid::{Place, Takes};
use crate::memory::MIB;
use crate::store::{Blob, Claim, Fresh, Merging, Object, Origin, Versions, Want};

/// The most that one read decodes to, so that a long range still spreads over the threads.
const MOST_DECODED: u64 = 4 * MIB;
/// The longest range of an uncompressed local chunk that is read at once; it fits the CPU's cache.
const LOCAL_WINDOW: u64 = MIB / 2;

enum RangeContent {
    /// An encoded chunk, with its encoding if that is not the array's.
    Chunk(Option<Arc<Encoding>>),
    /// Uncompressed elements, laid out from the start of the part.
    Window(Box<(Takes, Layout)>),
}

pub(super) struct ObjectRange {
    bytes: Range<u64>,
    /// The chunk that it is, or is a window of.
    place: Arc<Place>,
    content: RangeContent,
}

impl ObjectRange {
    pub fn chunk(bytes: Range<u64>, place: Place, encoding: Option<Arc<Encoding>>) -> Self {
        Self { bytes, place: place.into(), content: RangeContent::Chunk(encoding) }
    }

    fn len(&self) -> u64 {
        self.bytes.end.saturating_sub(self.bytes.start)
    }

    fn takes(&self) -> Takes {
        match &self.content {
            RangeContent::Window(window) => window.0.clone(),
            RangeContent::Chunk(_) => self.place.takes(),
        }
    }

    fn encoding<'a>(&'a self, usual: &'a Encoding) -> &'a Encoding {
        if let RangeContent::Chunk(Some(own)) = &self.content { own } else { usual }
    }

    fn key(&self, owner: u64) -> CellKey {
        let mut cell = self.place.cell();
        if let RangeContent::Window(_) = self.content {
            cell.extend([self.bytes.start, self.bytes.end]);
        }
        CellKey { owner, cell }
    }
}

/// Parts that are fetched as one range, in ascending order, and the bytes that they decode to.
pub(super) struct Fetch {
    source: RangeSource,
    parts: Vec<ObjectRange>,
    range: Range<u64>,
    pub decoded: u64,
}

/// The local file that a task opened last.
pub(super) struct LastOpened {
    object: Arc<Object>,
    blob: Blob,
    versions: Versions,
}

impl Job {
    /// The windows that hold what `place` takes from an uncompressed chunk at byte `start`.
    pub fn windows(
        &self,
        source: RangeSource,
        start: u64,
        layout: Layout,
        place: Place,
    ) -> impl Iterator<Item = (RangeSource, ObjectRange)> + use<> {
        let Merging { gap, most } = Merging::of(source.is_remote());
        let item = self.array().info.dtype.size();
        let (windows, place) =
            (layout.windows(place.takes(), item, gap, most.max(LOCAL_WINDOW)), Arc::new(place));
        windows.map(move |window| {
            let content =
                RangeContent::Window((window.takes, layout.after(window.bytes.start)).into());
            let bytes =
                start.saturating_add(window.bytes.start)..start.saturating_add(window.bytes.end);
            (source.clone(), ObjectRange { bytes, place: place.clone(), content })
        })
    }

    fn decoded_len(&self, part: &ObjectRange) -> u64 {
        match &part.content {
            RangeContent::Chunk(_) => {
                part.encoding(&self.array().encoding).decoded_len(&part.place)
            }
            RangeContent::Window(_) => part.len(),
        }
    }

    /// The reads that fetch `parts`.
    pub fn merge(&self, mut parts: Vec<(RangeSource, ObjectRange)>) -> Vec<Fetch> {
        // Every read claims the parts of an object in this one order, so none waits in a cycle.
        let span = |(source, part): &(RangeSource, ObjectRange)| {
            (source.identity(), part.bytes.start, part.len())
        };
        parts.sort_unstable_by(|a, b| {
            span(a).cmp(&span(b)).then_with(|| a.1.place.cell().cmp(&b.1.place.cell()))
        });
        let (mut fetches, mut merging) = (Vec::<Fetch>::new(), Merging::of(false));
        for (source, part) in parts {
            let decoded = self.decoded_len(&part);
            match fetches.last_mut() {
                Some(last)
                    if last.source.identity() == source.identity()
                        && part.bytes.start <= last.range.end.saturating_add(merging.gap)
                        && part.bytes.end.saturating_sub(last.range.start) <= merging.most
                        && last.decoded.saturating_add(decoded) <= MOST_DECODED =>
                {
                    last.range.end = last.range.end.max(part.bytes.end);
                    last.decoded += decoded;
                    last.parts.push(part);
                }
                _ => {
                    merging = Merging::of(source.is_remote());
                    let range = part.bytes.clone();
                    fetches.push(Fetch { source, range, parts: vec![part], decoded });
                }
            }
        }
        fetches
    }

    pub async fn fetch(&self, fetch: Fetch, opened: &mut Option<LastOpened>) -> Result<()> {
        let Fetch { source, parts, .. } = &fetch;
        let owner = if let RangeSource::Open(_, id) = source { *id } else { self.dense.id };
        // The operating system already caches the uncompressed ranges of a local file.
        let cacheable =
            self.engine().chunks.is_some() && (!self.dense.ranged || source.is_remote());
        let (mut missing, mut previous) = (Vec::with_capacity(parts.len()), None);
        for part in parts {
            // A view that repeats its elements may give the same window twice; it is claimed once.
            let key =
                cacheable.then(|| part.key(owner)).filter(|key| previous.as_ref() != Some(key));
            let mut claim = key.as_ref().and_then(|key| self.cached(key)).map(Claim::Hit);
            let encoding = part.encoding(&self.array().encoding);
            let slot = claim
                .is_none()
                .then(|| self.slot(source, Some(&part.bytes), &part.place, encoding))
                .flatten();
            if let Some(slot) = &slot
                && self.recall(slot, &part.place, &part.takes()).await?
            {
                continue;
            }
            if let (None, Some(key)) = (&claim, &key)
                && let Some(cache) = self.admitting(key)
            {
                claim = Some(cache.claim(key, self.reading.since).await?);
            }
            match claim {
                Some(Claim::Hit(chunk)) => {
                    self.reading.uses(&chunk.versions, role(&part.place));
                    self.put(&part.takes(), chunk.value.as_ref()).await?;
                }
                Some(Claim::Miss(guard)) => missing.push((part, Some(guard), slot)),
                None => missing.push((part, None, slot)),
            }
            previous = key.or(previous);
        }
        let Some(end) = missing.iter().map(|(part, ..)| part.bytes.end).max() else {
            return Ok(());
        };
        let (first, limit) = (missing[0].0, self.engine().budget.largest_chunk());
        let range = first.bytes.start..end.max(first.bytes.start);
        let named = |error: Error, part: &ObjectRange| match source {
            RangeSource::Closed(object) => self.named(error, &part.place, &object.name()),
            RangeSource::Open(blob, _) => error.at(blob.name()),
        };
        let mut largest = 0;
        for (part, ..) in &missing {
            largest = largest.max(self.decoded_len(part));
            if let RangeContent::Chunk(_) = &part.content {
                let checked = part.encoding(&self.array().encoding).check_stored(
                    &part.place,
                    part.len(),
                    limit,
                );
                checked.map_err(|error| named(error, part))?;
            }
        }
        let _permit = match self.origin_of(source) {
            Some(origin) => self.room(range.end - range.start + largest, origin).await?,
            None => Default::default(),
        };
        let read = self.open_range(source, range, missing.len(), opened).await;
        let (blob, versions) = read.map_err(|error| named(error, first))?;
        self.reading.uses(&versions, ObjectRole::Chunk);
        for (part, guard, slot) in missing {
            let on_disk = self.room_on_disk(slot.as_ref(), &blob, self.decoded_len(part));
            let keep = guard.is_some() || on_disk.is_some();
            let decoded = self.decode_part(&blob, part, keep).await;
            if keep || decoded.is_err() {
                blob.confirm()?;
            }
            let decoded = decoded.map_err(|error| named(error, part))?;
            self.put(&part.takes(), Some(&decoded)).await?;
            if let Some((slot, room)) = slot.zip(on_disk) {
                self.remember(&slot, &blob, &versions, &decoded, room);
            }
            if let Some(guard) = guard {
                let bytes = decoded.footprint;
                _ = guard.insert(Fresh::new(Some(decoded), versions.clone(), bytes));
            }
        }
        blob.confirm()
    }

    /// The store that reading from `source` is charged to, unless its bytes are paid for already.
    fn origin_of(&self, source: &RangeSource) -> Option<Origin> {
        match source {
            RangeSource::Closed(object) => Some(object.origin()),
            RangeSource::Open(blob, _) => (!blob.is_in_memory()).then(|| self.origin()),
        }
    }

    /// The object, with `range` held in memory if that has several parts.
    async fn open_range(
        &self,
        source: &RangeSource,
        range: Range<u64>,
        parts: usize,
        opened: &mut Option<LastOpened>,
    ) -> Result<(Blob, Versions)> {
        let (blob, versions) = match (source, &*opened) {
            (RangeSource::Open(blob, _), _) => (Blob::clone(blob), Versions::default()),
            (RangeSource::Closed(object), Some(last)) if Arc::ptr_eq(object, &last.object) => {
                (last.blob.clone(), last.versions.clone())
            }
            (RangeSource::Closed(object), _) => {
                let (blob, versions) = object.open(Want::Range(range.clone())).await?;
                let blob = blob.ok_or_else(|| error!(Changed, "it was removed"))?;
                *opened = (!blob.is_remote()).then(|| LastOpened {
                    object: object.clone(),
                    blob: blob.clone(),
                    versions: versions.clone(),
                });
                (blob, versions)
            }
        };
        // A part that lies past the end fails by itself, under its own name.
        let range = range.start.min(blob.len())..range.end.min(blob.len());
        Ok((if parts > 1 { blob.holding(range).await? } else { blob }, versions))
    }

    /// With `keep`, the result is whole and shares no memory with its neighbours.
    async fn decode_part(&self, blob: &Blob, part: &ObjectRange, keep: bool) -> Result<Decoded> {
        match &part.content {
            RangeContent::Chunk(_) => {
                let stored = blob.slice(part.bytes.clone())?;
                self.decode(part.encoding(&self.array().encoding), &stored, &part.place, keep).await
            }
            RangeContent::Window(window) => {
                let bytes = blob.read(part.bytes.clone()).await?;
                Ok(self.array().encoding.plain(bytes, window.1.clone(), keep))
            }
        }
    }
}
