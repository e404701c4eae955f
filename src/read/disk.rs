//! Chunks in the cache on disk. They are kept decoded, so a read takes only the bytes that it needs.

use std::ops::Range;

use super::job::{Job, RangeSource};
use super::used::role;
use crate::array::Layout;
use crate::codec::{Decoded, Encoding};
use crate::disk::{Disk, EntryContent};
use crate::error::Result;
use crate::grid::{Place, Take};
use crate::memory::{KIB, Permit};
use crate::store::{Blob, Fresh, Object, Origin, Versions, Want, digest};

/// A smaller local chunk is decoded as quickly as its entry would be opened.
const SMALLEST_LOCAL: u64 = 32 * KIB;

/// The place in the cache of one chunk, or of one window of an uncompressed chunk.
pub(super) struct Slot<'a> {
    disk: &'a Disk,
    source: &'a RangeSource,
    name: u128,
    /// A digest of which bytes are decoded, and how.
    recipe: u128,
    encoding: &'a Encoding,
}

impl Job {
    /// The slot for `bytes` of `source`, or for all of it, if they are worth keeping.
    pub fn slot<'a>(
        &'a self,
        source: &'a RangeSource,
        bytes: Option<&Range<u64>>,
        place: &Place,
        encoding: &'a Encoding,
    ) -> Option<Slot<'a>> {
        let disk = self.engine().disk.as_ref().filter(|_| !self.reading.whole)?;
        let is_costly = source.is_remote()
            || !encoding.is_plain() && encoding.decoded_len(place) >= SMALLEST_LOCAL;
        if !is_costly || encoding.dtype.is_varlen() {
            return None;
        }
        let spelled = || digest(format!("{encoding:?}"));
        let is_usual = std::ptr::eq(encoding, &self.array().encoding);
        let codecs =
            if is_usual { *self.dense.encoding_digest.get_or_init(spelled) } else { spelled() };
        let recipe = digest((codecs, bytes, place.nominal(), place.clipped()));
        let name = match source {
            RangeSource::Closed(object) => digest((object.id(), recipe)),
            RangeSource::Open(blob, _) => digest((blob.identity()?, recipe)),
        };
        Some(Slot { disk, source, name, recipe, encoding })
    }

    /// Puts `takes` from the slot's entry, and says whether there was a sound one.
    pub async fn recall(&self, slot: &Slot<'_>, place: &Place, takes: &[Take]) -> Result<bool> {
        let Some(entry) = slot.disk.find(slot.name).await else { return Ok(false) };
        let (identity, versions) = match slot.source {
            RangeSource::Open(blob, _) => (blob.identity(), Versions::default()),
            RangeSource::Closed(object) => self.identify(object).await,
        };
        let is_current = identity.is_some_and(|it| entry.seal == digest((it, slot.recipe)));
        let Some((&offset, strides)) = entry.notes.split_first().filter(|_| is_current) else {
            return Ok(false);
        };
        let (layout, encoding) = (Layout { offset, strides: strides.into() }, slot.encoding);
        let need = encoding.need(&layout, takes, 4 * KIB);
        let hull = layout.hull(takes, encoding.dtype.size());
        let _permit = self.room(hull.end - hull.start, Origin::MEMORY).await?;
        let Some(bytes) = entry.read(&need).await else { return Ok(false) };
        self.engine().counters.disk_hits.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        self.reading.uses(&versions, role(place));
        self.put(takes, Some(&encoding.plain(bytes, layout.after(hull.start), false))).await?;
        Ok(true)
    }

    /// Which content `object` has, as far as `max_age` asks. Any failure is left for the read.
    async fn identify(&self, object: &Object) -> (Option<u128>, Versions) {
        if let Some(pinned) = object.pinned_identity() {
            return pinned;
        }
        let look = async {
            let (blob, versions) = object.open(Want::Nothing).await?;
            Ok(Fresh::new(blob.and_then(|blob| blob.identity()), versions, 0))
        };
        match self.engine().identities.get_or_load(&object.id(), self.reading.since, look).await {
            Ok(known) => (known.value, known.versions.clone()),
            Err(_) => Default::default(),
        }
    }

    /// Room to keep a chunk that is about to be decoded, which must then be decoded whole.
    pub fn room_on_disk(&self, slot: Option<&Slot>, blob: &Blob, bytes: u64) -> Option<Permit> {
        slot.filter(|_| !self.reading.is_scan && blob.identity().is_some())?.disk.reserve(bytes)
    }

    /// Keeps what was decoded from `blob`, which is all of the slot's source.
    pub fn remember(
        &self,
        slot: &Slot,
        blob: &Blob,
        versions: &Versions,
        decoded: &Decoded,
        room: Permit,
    ) {
        let Some(identity) = blob.identity() else { return };
        if let RangeSource::Closed(object) = slot.source
            && object.pinned_identity().is_none()
        {
            self.engine()
                .identities
                .insert(object.id(), Fresh::new(Some(identity), versions.clone(), 0));
        }
        let Layout { offset, strides } = decoded.view().layout;
        let notes = [&[offset], &strides[..]].concat();
        let content = EntryContent {
            seal: digest((identity, slot.recipe)),
            notes,
            bytes: decoded.bytes.clone(),
        };
        slot.disk.keep(slot.name, content, room);
    }
}
