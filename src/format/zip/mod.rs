//! A zip file as a store, so that Zarr in it is read as it is in a folder.
//!
//! A large uncompressed member, such as a shard, is a window of the file. Any other is read whole.

mod directory;
mod member;

use std::ops::Bound;
use std::sync::Arc;

pub use directory::Archive;
use futures::future::try_join_all;
use futures::{FutureExt, TryFutureExt};
pub use member::{ZipMember, crc32};

use super::kit::File;
use super::{Description, numpy, zarr};
use crate::error::Result;
use crate::grid::Coords;
use crate::store::{Blob, Entry, Extent, Keys, Origin, Store, Want, entries_from, join};

pub async fn open(file: File) -> Result<Option<Description>> {
    let Some(archive) = Archive::open(&file).await? else { return Ok(None) };
    let members = archive.members().await?;
    if file.key().ends_with(".npz") || members.keys().all(|name| name.ends_with(".npy")) {
        return Ok(Some(numpy::archive(archive)));
    }
    zarr::root(file.probe(), Arc::new(archive), "zip").await.map(Some)
}

impl Archive {
    pub async fn entries(&self, folder: &str) -> Result<Vec<Entry>> {
        let members = self.members().await?;
        let first = |from: &str| {
            let mut later = members.range::<str, _>((Bound::Included(from), Bound::Unbounded));
            later.next().map(|(name, _)| name.as_str())
        };
        Ok(entries_from(first, folder))
    }

    async fn extent(&self, key: &str, member: Option<ZipMember>) -> Result<Extent> {
        let Some(member) = member else { return Ok(Extent::Absent) };
        let (file, name) = (self.file.clone(), self.name(key));
        if member.is_read_by_ranges() {
            return Ok(file.extent(member.data(&file).await.map_err(|error| error.at(name))?));
        }
        let place = name.clone();
        let read = async move { member.read(&file).await }.map_err(|error| error.at(place));
        Ok(Extent::Assembled(name, read.boxed()))
    }
}

#[async_trait::async_trait]
impl Store for Archive {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let member = self.members().await?.get(key).copied();
        let (blob, _) = self.extent(key, member).await?.open(want).await?;
        Ok(blob.map(|blob| blob.renamed(&self.name(key))))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        self.entries(folder).await.map(Some)
    }

    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        let members = &self.members().await?;
        let mut extents = Vec::with_capacity(cells.len());
        for some in cells.chunks(64) {
            let keys: Vec<_> = some.iter().map(|cell| keys.of(cell)).collect();
            let found = keys.iter().map(|key| self.extent(key, members.get(key).copied()));
            extents.extend(try_join_all(found).await?);
        }
        Ok(Some(extents))
    }

    fn origin(&self) -> Origin {
        self.file.origin()
    }

    fn name(&self, key: &str) -> String {
        join(self.file.name(), key)
    }
}
