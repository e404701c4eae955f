//! Objects that are read in parts: shards, and large uncompressed chunks.
//!
//! The index and every part come from the one version that the object's [`Head`] records.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::engine::Key;
use super::job::Job;
use super::parts::{Part, Shape};
use crate::codec::{ShardIndex, Sharding};
use crate::error::{Result, error};
use crate::format::{Chunked, unique_id};
use crate::grid::Place;
use crate::memory::MIB;
use crate::store::{Blob, Evidence, Fresh, Version, Want};

/// The longest range of an uncompressed local chunk that is read at once; it fits the CPU's cache.
const LOCAL_WINDOW: u64 = MIB / 2;

/// What is known of an object before its parts are read.
pub(super) struct Head {
    /// Names the parts of this version in the caches.
    pub id: u64,
    /// `None` if the object is absent.
    version: Option<Version>,
    pub index: Option<ShardIndex>,
}

impl Job {
    pub async fn container(self: Arc<Self>, place: Place) -> Result<()> {
        let Chunked { store, keys, shards, .. } = self.array();
        let key = Key { owner: self.dense.id, cell: place.cell() };
        let name = keys.of(&key.cell);
        let mut opened = None;
        let load = async {
            let (blob, evidence) =
                Evidence::open(store, name.clone(), self.first_want(shards.first(), &place)?)
                    .await?;
            let version = blob.as_ref().map(|blob| blob.version().clone());
            if let Some(blob) = blob {
                opened = Some(self.unwrapped(blob, 0).await?);
            }
            self.head(opened.as_ref(), version, 0, &place, evidence).await
        };
        let head = self.engine().heads.get_or_load(&key, self.reading.recheck, load).await?;
        let tag = head.value.version.as_ref().map(|version| version.tag);
        self.reading.used(&key, tag, &head).map_err(|error| error.at(store.name(&name)))?;
        let blob = match (opened, &head.value.version) {
            (_, None) => return self.put(&place, None),
            (Some(blob), _) => blob,
            (None, Some(version)) => {
                let blob = store.open(&name, Want::Known(version.clone())).await?;
                self.unwrapped(
                    blob.ok_or_else(|| error!(Changed, "{}: it was removed", store.name(&name)))?,
                    0,
                )
                .await?
            }
        };
        self.inside(blob, head, 0, place).await
    }

    /// What to fetch along with the version, so that a shard's index costs no second round trip.
    fn first_want(&self, level: Option<&Sharding>, place: &Place) -> Result<Want> {
        let Some(level) = level.filter(|level| level.wrapping.is_empty()) else {
            return Ok(Want::Nothing);
        };
        let len = self.index_len(level, place)?;
        Ok(if level.index_at_start { Want::Range(0..len) } else { Want::Tail(len) })
    }

    fn index_len(&self, level: &Sharding, place: &Place) -> Result<u64> {
        let len = level.index_len(&level.axes(place)?);
        self.engine().budget.check_fits("a shard index", len).map(|()| len)
    }

    /// A shard with codecs around it can only be read whole.
    async fn unwrapped(&self, blob: Blob, depth: usize) -> Result<Blob> {
        let Some(level) = self.array().shards.get(depth).filter(|level| !level.wrapping.is_empty())
        else {
            return Ok(blob);
        };
        let (name, len, budget) = (blob.name(), blob.len(), &self.engine().budget);
        budget.check_fits(format_args!("{name}: the shard"), len)?;
        let _permit = self.engine().room(2 * len, self.array().store.origin()).await;
        let bytes = level.unwrap(&blob.read(0..len).await?, budget.largest_chunk());
        blob.confirm()?;
        Ok(Blob::in_memory(name, bytes.map_err(|error| error.at(name))?, blob.version().tag))
    }

    async fn head(
        &self,
        blob: Option<&Blob>,
        version: Option<Version>,
        depth: usize,
        place: &Place,
        evidence: Evidence,
    ) -> Result<Arc<Fresh<Head>>> {
        let mut index = None;
        if let (Some(blob), Some(level)) = (blob, self.array().shards.get(depth)) {
            self.index_len(level, place)?;
            let axes = level.axes(place)?;
            let range =
                level.index_range(&axes, blob.len()).map_err(|error| error.at(blob.name()))?;
            let decoded = level.decode_index(&axes, &blob.read(range).await?, blob.len());
            blob.confirm()?;
            index = Some(decoded.map_err(|error| error.at(blob.name()))?);
        }
        let bytes = index.as_ref().map_or(0, ShardIndex::footprint);
        Ok(Fresh::new(Head { id: unique_id(), version, index }, evidence, bytes))
    }

    /// Reads what `place` takes from `blob`, which is a shard at `depth` or an uncompressed chunk.
    async fn inside(
        self: Arc<Self>,
        blob: Blob,
        head: Arc<Fresh<Head>>,
        depth: usize,
        place: Place,
    ) -> Result<()> {
        let (array, owner) = (self.array(), head.value.id);
        let Some(index) = &head.value.index else {
            let layout = array
                .encoding
                .plain_layout(&blob, &place)
                .map_err(|error| error.at(blob.name()))?;
            let merging = blob.merging();
            let windows = layout.windows(
                place.takes(),
                array.info.dtype.size(),
                merging.gap,
                merging.most.max(LOCAL_WINDOW),
            );
            let parts = windows.map(|window| Part {
                shape: Shape::Window(window.takes, layout.after(window.bytes.start)),
                bytes: window.bytes,
            });
            return self.parts(&blob, owner, parts).await;
        };
        // Absent subchunks are filled as they are met, and the first failure ends the walk.
        let mut failure = Ok(());
        let present =
            self.dense
                .inside(depth, &place)?
                .map_while(|inner| {
                    let found = index.get(&inner).map_err(|error| error.at(blob.name())).and_then(
                        |range| match range {
                            Some(bytes) => Ok(Some((bytes, inner))),
                            None => self.put(&inner, None).map(|()| None),
                        },
                    );
                    found.map_err(|error| failure = Err(error)).ok()
                })
                .flatten();
        if depth + 1 < array.shards.len() || self.dense.ranged {
            let nested = present.map(|(bytes, inner)| {
                self.clone().nested(blob.slice(bytes), owner, depth + 1, inner)
            });
            self.engine().run_all(self.engine().width(blob.is_remote()) / 2, nested).await?;
        } else {
            self.parts(
                &blob,
                owner,
                present.map(|(bytes, inner)| Part { bytes, shape: Shape::Chunk(inner) }),
            )
            .await?;
        }
        failure
    }

    fn nested(
        self: Arc<Self>,
        blob: Result<Blob>,
        owner: u64,
        depth: usize,
        place: Place,
    ) -> BoxFuture<'static, Result<()>> {
        async move {
            let blob = self.unwrapped(blob?, depth).await?;
            // The owner is one version of the outer shard, so this needs no evidence of its own.
            let load = self.head(
                Some(&blob),
                Some(blob.version().clone()),
                depth,
                &place,
                Evidence::default(),
            );
            let head = self
                .engine()
                .heads
                .get_or_load(&Key { owner, cell: place.cell() }, false, load)
                .await?;
            self.inside(blob, head, depth, place).await
        }
        .boxed()
    }
}
