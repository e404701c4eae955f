//! A store whose objects are in memory and never change.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Blob, Entry, Origin, Store, Want, entries_among};
use crate::error::Result;

pub struct MemoryStore(pub BTreeMap<String, Bytes>);

#[async_trait::async_trait]
impl Store for MemoryStore {
    async fn open(&self, key: &str, _: Want) -> Result<Option<Blob>> {
        Ok(self.0.get(key).map(|bytes| Blob::in_memory(key, bytes.clone(), 0)))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        Ok(Some(entries_among(self.0.keys().map(String::as_str), folder)))
    }

    fn origin(&self) -> Origin {
        Origin::MEMORY
    }
}
