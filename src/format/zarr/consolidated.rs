//! Consolidated metadata. It is a copy that goes stale, so it only supplies what a store lacks:
//! a listing, or a node's own document.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::error::Result;
use crate::store::{Blob, Entry, Origin, SharedStore, Store, Want, entries_among};

struct Consolidated {
    inner: SharedStore,
    documents: BTreeMap<String, Value>,
}

pub fn over(inner: SharedStore, documents: impl Iterator<Item = (String, Value)>) -> SharedStore {
    let documents: BTreeMap<_, _> = documents.collect();
    if documents.is_empty() { inner } else { Arc::new(Consolidated { inner, documents }) }
}

#[async_trait::async_trait]
impl Store for Consolidated {
    async fn open(&self, key: &str, want: Want) -> Result<Option<Blob>> {
        let (own, copy) = (self.inner.open(key, want).await?, self.documents.get(key));
        let (None, Some(copy)) = (&own, copy) else { return Ok(own) };
        // The copy of an array that was deleted would describe one that is all fill values.
        let folder = key.rsplit_once('/').map_or("", |(folder, _)| folder);
        let is_gone = self.inner.list(folder).await?.is_some_and(|entries| entries.is_empty());
        Ok((!is_gone).then(|| Blob::in_memory(&self.name(key), copy.to_string().into(), 0)))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        let from_copy = || entries_among(self.documents.keys().map(String::as_str), folder);
        Ok(Some(self.inner.list(folder).await?.unwrap_or_else(from_copy)))
    }

    fn origin(&self) -> Origin {
        self.inner.origin()
    }

    fn name(&self, key: &str) -> String {
        self.inner.name(key)
    }
}
