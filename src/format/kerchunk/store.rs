//! A file of references as a store, whichever way the file is written.

use std::sync::Arc;

use super::targets::Targets;
use crate::error::{Error, Result};
use crate::format::Large;
use crate::format::kit::File;
use crate::grid::Coords;
use crate::store::{Blob, Entry, Extent, Keys, Origin, Store, Want, join};

/// One file that says where the bytes of each key are.
#[async_trait::async_trait]
pub trait ReferenceFile: Send + Sync + 'static {
    type Index: Send + Sync + 'static;

    fn file(&self) -> &File;

    /// The parsed file, which is read again if it was dropped for room.
    async fn index(&self) -> Result<Arc<Large<Self::Index>>>;

    fn urls(index: &Self::Index) -> impl Iterator<Item = &str>;

    fn entries(index: &Self::Index, folder: &str) -> Vec<Entry>;

    fn extent(&self, index: &Self::Index, key: &str, targets: &mut Targets) -> Result<Extent>;

    /// What errors call `key`.
    fn name(&self, key: &str) -> String {
        join(self.file().name(), key)
    }
}

pub struct ReferenceStore<R> {
    references: R,
    /// That of a remote target, if there is one.
    remote: Option<Origin>,
}

impl<R: ReferenceFile> ReferenceStore<R> {
    pub async fn new(references: R) -> Result<Self> {
        let index = references.index().await?;
        let mut store = Self { references, remote: None };
        store.remote = store.targets(&index).remote_origin(R::urls(&index));
        Ok(store)
    }

    fn targets(&self, index: &Arc<Large<R::Index>>) -> Targets<'_> {
        let file = self.references.file();
        Targets::new(&file.probe().links, file.key(), index.clone())
    }
}

#[async_trait::async_trait]
impl<R: ReferenceFile> Store for ReferenceStore<R> {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let (index, name) = (self.references.index().await?, self.name(key));
        let opened =
            self.references.extent(&index, key, &mut self.targets(&index))?.open(want).await;
        Ok(opened.map_err(|error| error.at(&name))?.0.map(|blob| blob.renamed(&name)))
    }

    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        let index = self.references.index().await?;
        let mut targets = self.targets(&index);
        cells
            .iter()
            .map(|cell| self.references.extent(&index, &keys.of(cell), &mut targets).map(Some))
            .collect()
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let index = self.references.index().await?;
        Ok(Some(R::entries(&index, folder)))
    }

    async fn suspect_targets(&self) -> Result<Vec<Error>> {
        let (index, file) = (self.references.index().await?, self.references.file().blob().await?);
        let urls = R::urls(&index).collect();
        Ok(self.targets(&index).newer_than(&file, urls).await)
    }

    fn origin(&self) -> Origin {
        self.remote.unwrap_or_else(|| self.references.file().origin())
    }

    fn name(&self, key: &str) -> String {
        self.references.name(key)
    }
}
