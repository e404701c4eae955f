//! Reads metadata, noting every object that a description depends on.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::json;
use crate::error::{Result, ensure};
use crate::store::{Blob, Links, SharedStore, Want, Watch};

#[derive(Clone)]
pub struct Probe {
    pub store: SharedStore,
    pub links: Arc<Links>,
    pub watch: Watch,
    /// The largest document, in bytes.
    pub limit: u64,
}

impl Probe {
    /// The same probe, on another store.
    pub fn on(&self, store: SharedStore) -> Self {
        Self { store, ..self.clone() }
    }

    pub async fn bytes(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(blob) = self.watch.open(&self.store, key, Want::All(self.limit)).await? else {
            return Ok(None);
        };
        blob.read(0..checked_len(&blob, self.limit)?).await.map(Some)
    }

    pub async fn json(&self, key: &str) -> Result<Option<Value>> {
        let parsed = self.bytes(key).await?.map(|bytes| json::parse(&bytes)).transpose();
        parsed.map_err(|error| error.at(self.store.name(key)))
    }
}

/// The length of a document, unless it is over `limit`.
pub(super) fn checked_len(document: &Blob, limit: u64) -> Result<u64> {
    let (name, len) = (document.name(), document.len());
    ensure!(
        len <= limit,
        TooLarge,
        "{name}: it has {len} bytes; the limit, max_metadata, is {limit}"
    );
    Ok(len)
}
