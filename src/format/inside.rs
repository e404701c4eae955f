//! What Kerchunk and Icechunk share: a file that stands for a store of Zarr keys.

use bytes::Bytes;

use super::probe::checked_len;
use super::{Content, Description, Probe, zarr};
use crate::array::Attributes;
use crate::error::Result;
use crate::memory::KIB;
use crate::store::{Blob, SharedStore, Version, Want};

/// How much of a file is read to tell whether it has a format.
const START: u64 = 64 * KIB;

/// A file of which only the start has been read, since it may be large and none of ours.
pub struct Candidate {
    pub start: Bytes,
    blob: Blob,
    limit: u64,
}

impl Candidate {
    pub async fn open(probe: &Probe, key: &str) -> Result<Option<Self>> {
        let Some(blob) = probe.watch.open(&probe.store, key, Want::All(START)).await? else {
            return Ok(None);
        };
        let start = blob.read(0..blob.len().min(START)).await?;
        Ok(Some(Self { start, blob, limit: probe.limit }))
    }

    pub fn version(&self) -> &Version {
        self.blob.version()
    }

    pub async fn whole(&self) -> Result<Bytes> {
        let len = checked_len(&self.blob, self.limit)?;
        let bytes = if len <= START { self.start.clone() } else { self.blob.read(0..len).await? };
        self.blob.confirm().map(|()| bytes)
    }
}

/// The Zarr node at the root of `store`, or else a plain folder.
pub async fn root(probe: &Probe, store: SharedStore, format: &'static str) -> Result<Description> {
    let (attributes, content) = match zarr::detect(&probe.on(store.clone()), "").await? {
        Some(node) => (node.attributes, node.content),
        None => (Attributes::new(), Content::Folder { store, prefix: String::new() }),
    };
    Ok(Description { format, attributes, content })
}
