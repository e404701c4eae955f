//! Reads metadata, noting every object that a description depends on.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;

use super::{Indexes, json};
use crate::error::{Result, ensure};
use crate::store::{Links, SharedStore, Want, Watch};

#[derive(Clone)]
pub struct Probe {
    pub store: SharedStore,
    pub links: Arc<Links>,
    pub watch: Watch,
    /// The source's own.
    pub indexes: Indexes,
    /// The largest document, in bytes.
    pub limit: u64,
}

impl Probe {
    /// The same probe, on another store.
    pub fn on(&self, store: SharedStore) -> Self {
        Self { store, ..self.clone() }
    }

    /// The same probe, for a description of its own.
    pub fn apart(&self) -> Self {
        Self { watch: Watch::default(), ..self.clone() }
    }

    pub async fn bytes(&self, key: &str) -> Result<Option<Bytes>> {
        let Some(blob) = self.watch.open(&self.store, key, Want::All(self.limit)).await? else {
            return Ok(None);
        };
        let bytes = blob.read(0..checked_len(blob.name(), blob.len(), self.limit)?).await?;
        blob.confirm().map(|()| Some(bytes))
    }

    pub async fn json(&self, key: &str) -> Result<Option<Value>> {
        let parsed = self.bytes(key).await?.map(|bytes| json::parse(&bytes)).transpose();
        parsed.map_err(|error| error.at(self.store.name(key)))
    }
}

/// The length of a document, unless it is over `limit`.
pub(super) fn checked_len(name: &str, len: u64, limit: u64) -> Result<u64> {
    ensure!(
        len <= limit,
        TooLarge,
        "{name}: it has {len} bytes; the limit, max_metadata, is {limit}"
    );
    Ok(len)
}
