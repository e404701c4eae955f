//! Reads metadata, noting every object that a description depends on.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::json;
use crate::error::{Result, ensure};
use crate::store::{Links, SharedStore, Want, Watch};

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
        let (name, len, limit) = (blob.name(), blob.len(), self.limit);
        ensure!(
            len <= limit,
            TooLarge,
            "{name}: it has {len} bytes; the limit, max_metadata, is {limit}"
        );
        blob.read(0..len).await.map(Some)
    }

    pub async fn json(&self, key: &str) -> Result<Option<Value>> {
        let parsed = self.bytes(key).await?.map(|bytes| json::parse(&bytes)).transpose();
        parsed.map_err(|error| error.at(self.store.name(key)))
    }
}
