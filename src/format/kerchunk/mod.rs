//! Kerchunk reference JSON, versions 0 and 1: a store whose keys are bytes in other files.

mod parse;
mod recognize;
mod store;
mod table;
mod targets;
mod template;

use std::sync::Arc;

use base64::Engine;
use bytes::Bytes;
pub use store::{ReferenceFile, ReferenceStore};
use table::{ReferenceTable, ReferenceTarget};
pub use targets::Targets;

use super::kit::File;
use super::probe::checked_len;
use super::{Description, Indexes, Large, zarr};
use crate::error::{Result, ensure, error};
use crate::store::{Entry, Extent};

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
    let store = ReferenceStore::new(References { file, indexes }).await?;
    zarr::root(&probe, Arc::new(store), "kerchunk").await.map(Some)
}

struct References {
    file: File,
    indexes: Indexes,
}

#[async_trait::async_trait]
impl ReferenceFile for References {
    type Index = ReferenceTable;

    fn file(&self) -> &File {
        &self.file
    }

    async fn index(&self) -> Result<Arc<Large<ReferenceTable>>> {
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

    fn urls(index: &ReferenceTable) -> impl Iterator<Item = &str> {
        index.urls()
    }

    fn entries(index: &ReferenceTable, folder: &str) -> Vec<Entry> {
        index.entries(folder)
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
