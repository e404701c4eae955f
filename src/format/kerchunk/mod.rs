//! Kerchunk reference JSON, versions 0 and 1: a store whose keys are bytes in other files.

mod parse;
mod recognize;
mod table;
mod targets;
mod template;

use std::sync::Arc;

use base64::Engine;
use bytes::Bytes;
use table::{ReferenceTable, ReferenceTarget};
pub use targets::Targets;

use super::kit::File;
use super::probe::checked_len;
use super::{Description, Indexes, Large, zarr};
use crate::error::{Error, Result, ensure, error};
use crate::grid::Coords;
use crate::store::{Blob, Entry, Extent, Keys, Origin, Store, Want, join};

/// The text, and the table as it grows, take up to this many times the file's size.
const PEAK: u64 = 3;

/// The references in `file`, if that is what it holds.
pub async fn open(file: File) -> Result<Option<Description>> {
    let is_references =
        |bytes: &[u8]| recognize::is_references(&encoding_rs::UTF_8.decode(bytes).0);
    let verdict = is_references(&file.start());
    if verdict == Some(false) {
        return Ok(None);
    }
    let len = checked_len(file.name(), file.len(), file.limit())?;
    if verdict.is_none() && is_references(&file.read_once(0..len).await?) != Some(true) {
        return Ok(None);
    }
    let (probe, indexes) = (file.probe().clone(), file.probe().indexes.share());
    let mut store = References { file, indexes, remote: None };
    let table = store.table().await?;
    store.remote = store.targets(&table).remote_origin(table.urls());
    zarr::root(&probe, Arc::new(store), "kerchunk").await.map(Some)
}

struct References {
    file: File,
    indexes: Indexes,
    /// That of a remote target, if there is one.
    remote: Option<Origin>,
}

impl References {
    async fn table(&self) -> Result<Arc<Large<ReferenceTable>>> {
        let (name, len) = (self.file.name(), self.file.len());
        let load = async {
            let bytes = self.file.read_once(0..len).await?;
            let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
            ensure!(!malformed, Damaged, "{name}: it is not UTF-8 text");
            let table = parse::references(&text, self.file.limit()).map_err(|e| e.at(name))?;
            let bytes = table.footprint();
            Ok((table, bytes))
        };
        self.indexes.get_large(0, PEAK * len, load).await
    }

    fn targets(&self, table: &Arc<Large<ReferenceTable>>) -> Targets<'_> {
        Targets::new(&self.file.probe().links, self.file.key(), table.clone())
    }

    fn extent(&self, table: &ReferenceTable, key: &str, targets: &mut Targets) -> Result<Extent> {
        let extent = match table.get(key) {
            None => Ok(Extent::Absent),
            Some(ReferenceTarget::Inline(text)) => {
                inline(text).map(|it| Extent::inline(&self.name(key), it))
            }
            Some(ReferenceTarget::Whole(url)) => targets.object(url).map(Extent::Whole),
            Some(ReferenceTarget::Part(url, offset, length)) => {
                targets.object(url).map(|object| Extent::part(object, offset, length))
            }
        };
        extent.map_err(|error| error.at(self.name(key)))
    }
}

fn inline(text: &str) -> Result<Bytes> {
    let Some(encoded) = text.strip_prefix("base64:") else {
        return Ok(Bytes::copy_from_slice(text.as_bytes()));
    };
    let decoded = base64::engine::general_purpose::STANDARD.decode(encoded);
    decoded.map(Into::into).map_err(|cause| error!(Damaged, "it is not valid base64: {cause}"))
}

#[async_trait::async_trait]
impl Store for References {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let (table, name) = (self.table().await?, self.name(key));
        let opened = self.extent(&table, key, &mut self.targets(&table))?.open(want).await;
        Ok(opened.map_err(|error| error.at(&name))?.0.map(|blob| blob.renamed(&name)))
    }

    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        let table = self.table().await?;
        let mut targets = self.targets(&table);
        cells
            .iter()
            .map(|cell| self.extent(&table, &keys.of(cell), &mut targets).map(Some))
            .collect()
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        Ok(Some(self.table().await?.entries(folder)))
    }

    async fn suspect_targets(&self) -> Result<Vec<Error>> {
        let (table, file) = (self.table().await?, self.file.blob().await?);
        let urls = table.urls().collect();
        Ok(self.targets(&table).newer_than(&file, urls).await)
    }

    fn origin(&self) -> Origin {
        self.remote.unwrap_or_else(|| self.file.origin())
    }

    fn name(&self, key: &str) -> String {
        join(self.file.name(), key)
    }
}
