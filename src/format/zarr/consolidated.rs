//! Consolidated metadata. It is a copy that goes stale, so it only supplies what a store lacks:
//! a listing, or a node's own document.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::error::{Error, Result, ensure};
use crate::grid::Coords;
use crate::store::{
    Blob, Entry, Extent, Keys, Origin, SharedStore, Store, Want, entries_among, join,
};

struct Consolidated {
    inner: SharedStore,
    documents: BTreeMap<String, Value>,
}

pub fn over(inner: SharedStore, documents: impl Iterator<Item = (String, Value)>) -> SharedStore {
    let documents: BTreeMap<_, _> = documents.collect();
    if documents.is_empty() { inner } else { Arc::new(Consolidated { inner, documents }) }
}

impl Consolidated {
    /// Under any spelling of its key. A document that has no chunks lacks none.
    async fn has_first_chunk(&self, folder: &str, document: &Value) -> Result<bool> {
        let shape = document["shape"].as_array().filter(|shape| !shape.contains(&0.into()));
        let Some(zeros) = shape.map(|shape| vec!["0"; shape.len()]) else { return Ok(true) };
        let cells = [[&["c"], &zeros[..]].concat(), vec!["0"; zeros.len().max(1)]];
        let keys = cells.iter().flat_map(|cell| ["/", "."].map(|separator| cell.join(separator)));
        let open = async |key: String| self.inner.open(&join(folder, &key), Want::Nothing).await;
        Ok(futures::future::try_join_all(keys.map(open)).await?.iter().any(Option::is_some))
    }
}

#[async_trait::async_trait]
impl Store for Consolidated {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let (own, copy) = (self.inner.open(key, want).await?, self.documents.get(key));
        let (None, Some(copy)) = (&own, copy) else { return Ok(own) };
        // The copy of an array that was deleted would describe one that is all fill values.
        let folder = key.rsplit_once('/').map_or("", |(folder, _)| folder);
        match self.inner.list(folder).await? {
            Some(entries) if entries.is_empty() => return Ok(None),
            Some(_) => {}
            None => ensure!(
                self.has_first_chunk(folder, copy).await?,
                Damaged,
                "{}: it is missing, and so is the array's first chunk, so consolidated metadata \
                 may describe an array that was deleted",
                self.name(key)
            ),
        }
        Ok(Some(Blob::in_memory(&self.name(key), copy.to_string().into(), 0)))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let from_copy = || entries_among(self.documents.keys().map(String::as_str), folder);
        Ok(Some(self.inner.list(folder).await?.unwrap_or_else(from_copy)))
    }

    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        self.inner.locate(keys, cells).await
    }

    async fn suspect_targets(&self) -> Result<Vec<Error>> {
        self.inner.suspect_targets().await
    }

    fn origin(&self) -> Origin {
        self.inner.origin()
    }

    fn name(&self, key: &str) -> String {
        self.inner.name(key)
    }
}
