//! Objects that are opened first and then read in parts: shards, and large uncompressed chunks.
//!
//! The index and every part come from the one version that the object's [`ContainerHead`] records.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::cache::{CellKey, ContainerHead};
use super::job::{HORIZON, Job, RangeSource};
use super::parts::ObjectRange;
use super::tasks::Task;
use super::used::role;
use crate::codec::{ShardIndex, Sharding};
use crate::error::{Result, error};
use crate::format::unique_id;
use crate::grid::{Place, volume};
use crate::memory::Permit;
use crate::store::{Blob, Extent, Fresh, Version, Versions, Want};

/// An opened object, and what pays for it if it is held in memory.
struct Container {
    blob: Blob,
    _permit: [Option<Permit>; 3],
}

impl Job {
    pub fn container(
        self: Arc<Self>,
        place: Place,
        extent: Extent,
    ) -> BoxFuture<'static, Result<()>> {
        async move {
            let read = self.outermost(&place, extent).await;
            read.map_err(|error| self.named(error, &place, ""))
        }
        .boxed()
    }

    async fn outermost(self: &Arc<Self>, place: &Place, extent: Extent) -> Result<()> {
        let key = CellKey { owner: self.dense.id, cell: place.cell() };
        let (mut extent, mut opened) = (Some(extent), None);
        let load = async {
            let want = self.first_want(self.array().shards.first(), place)?;
            let (container, version, versions) = self.open(extent.take(), want, place).await?;
            opened = container;
            self.head(opened.as_ref().map(|it| &it.blob), version, 0, place, versions).await
        };
        let head = self.engine().heads.get_or_load(&key, self.reading.since, load).await?;
        if let Some(version) = head.value.version.clone() {
            if opened.is_none() {
                opened = self.open(extent, Want::Known(version), place).await?.0;
            }
            let container = opened.ok_or_else(|| error!(Changed, "it was removed"))?;
            self.inside(&container.blob, &head.value, 0, place).await?;
        } else {
            self.put(&place.takes(), None).await?;
        }
        // A head that turned out to be stale gave nothing that is kept.
        self.reading.uses(&head.versions, role(place));
        Ok(())
    }

    /// Opens an outermost container. Gives the version of the object that it lies in, too.
    async fn open(
        &self,
        extent: Option<Extent>,
        want: Want,
        place: &Place,
    ) -> Result<(Option<Container>, Option<Version>, Versions)> {
        let extent = extent.ok_or_else(|| error!(Internal, "an object was opened twice"))?;
        let (blob, versions) = extent.open(want).await?;
        let Some(mut blob) = blob else { return Ok((None, None, versions)) };
        if let Some(name) = self.array().locator.name(&place.cell()) {
            blob = blob.renamed(&name);
        }
        let version = blob.version().clone();
        Ok((Some(self.unwrapped(blob, 0, place).await?), Some(version), versions))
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

    /// A shard with codecs around it can only be read whole, and is paid for while it is held.
    async fn unwrapped(&self, blob: Blob, depth: usize, place: &Place) -> Result<Container> {
        let Some(level) = self.array().shards.get(depth).filter(|level| !level.wrapping.is_empty())
        else {
            return Ok(Container { blob, _permit: Default::default() });
        };
        let (name, len, budget) = (blob.name(), blob.len(), &self.engine().budget);
        budget.check_fits(format_args!("{name}: the shard"), len)?;
        let expected = self.array().encoding.weigh(volume(place.nominal()));
        let expected = expected.saturating_add(self.index_len(level, place)?);
        let mut permits = Default::default();
        // An outer shard that is held in memory has paid, and must not wait for more.
        if !blob.is_in_memory() {
            permits = self.room(expected.max(len).saturating_add(len), self.origin()).await?;
        }
        let bytes = level.unwrap(&blob.read(0..len).await?, budget.largest_chunk());
        blob.confirm()?;
        let bytes = bytes.map_err(|error| error.at(name))?;
        let held = bytes.len() as u64;
        permits.iter_mut().flatten().for_each(|permit: &mut Permit| permit.shrink(held));
        Ok(Container { blob: Blob::in_memory(name, bytes, blob.version().tag), _permit: permits })
    }

    async fn head(
        &self,
        blob: Option<&Blob>,
        version: Option<Version>,
        depth: usize,
        place: &Place,
        versions: Versions,
    ) -> Result<Arc<Fresh<ContainerHead>>> {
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
        Ok(Fresh::new(ContainerHead { id: unique_id(), version, index }, versions, bytes))
    }

    /// Reads what `place` takes from `blob`, which is a shard at `depth` or an uncompressed chunk.
    async fn inside(
        self: &Arc<Self>,
        blob: &Blob,
        head: &ContainerHead,
        depth: usize,
        place: &Place,
    ) -> Result<()> {
        let (array, source) = (self.array(), RangeSource::Open(blob.clone().into(), head.id));
        let Some(index) = &head.index else {
            let header = array.encoding.header_len(place.0.len()).min(blob.len());
            let layout =
                array.encoding.plain_layout(&blob.read(0..header).await?, blob.len(), place);
            let layout = layout.map_err(|error| error.at(blob.name()))?;
            return self
                .perform(self.fetches(self.windows(source, 0, layout, place.clone())))
                .await;
        };
        let mut inner = self.dense.inside(depth, place)?.peekable();
        while inner.peek().is_some() {
            let (mut present, mut absent) = (Vec::new(), Vec::new());
            for place in inner.by_ref().take(HORIZON) {
                match index.get(&place).map_err(|error| error.at(blob.name()))? {
                    Some(bytes) => present.push((bytes, place)),
                    None => absent.push(Task::Known(place, None)),
                }
            }
            if depth + 1 < array.shards.len() || self.dense.ranged {
                let nested = present.into_iter().map(|(bytes, place)| {
                    self.clone().nested(blob.slice(bytes), head.id, depth + 1, place)
                });
                self.engine().run_all(self.engine().width(blob.is_remote()) / 2, nested).await?;
                self.perform(absent.into_iter()).await?;
            } else {
                let parts = present
                    .into_iter()
                    .map(|(bytes, place)| ObjectRange::chunk(bytes, place, None));
                let parts: Vec<_> = parts.map(|part| (source.clone(), part)).collect();
                self.perform(self.fetches(parts.into_iter()).chain(absent)).await?;
            }
        }
        Ok(())
    }

    fn nested(
        self: Arc<Self>,
        blob: Result<Blob>,
        owner: u64,
        depth: usize,
        place: Place,
    ) -> BoxFuture<'static, Result<()>> {
        async move {
            let Container { blob, _permit } = self.unwrapped(blob?, depth, &place).await?;
            // The owner is one version of the outer shard, so this needs no version of its own.
            let version = Some(blob.version().clone());
            let load = self.head(Some(&blob), version, depth, &place, Versions::default());
            let key = CellKey { owner, cell: place.cell() };
            let head = self.engine().heads.get_or_load(&key, 0, load).await?;
            self.inside(&blob, &head.value, depth, &place).await
        }
        .boxed()
    }
}
