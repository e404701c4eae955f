//! All that the engine needs to read a dense array, whatever its format.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use futures::FutureExt;
use serde_json::Value;

use crate::array::ArrayInfo;
use crate::codec::{Encoding, Sharding};
use crate::error::Result;
use crate::grid::{Axis, Coords};
use crate::store::{Extent, Keys, Object, Origin, SharedStore};

/// A number that no other call returns, for naming things in caches.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

pub struct Chunked {
    pub info: ArrayInfo,
    /// The grid of stored chunks, or of shards.
    pub grid: Vec<Axis>,
    /// The levels of sharding, from the outside in.
    pub shards: Vec<Sharding>,
    /// How the innermost chunks are encoded.
    pub encoding: Encoding,
    pub locator: Arc<dyn Locator>,
    /// The codecs as the metadata spells them, to show to users.
    pub codecs: Vec<Value>,
}

/// Answers the one question that the engine asks of a format: where is each of these chunks?
#[async_trait::async_trait]
pub trait Locator: Send + Sync {
    fn origin(&self) -> Origin;

    /// One address for each cell, in order. Up to 4,096 cells come at once, in C order.
    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>>;

    /// What errors call a chunk, if not by the object that it lies in.
    fn name(&self, _cell: &[u64]) -> Option<String> {
        None
    }

    /// Roughly the memory held.
    fn footprint(&self) -> u64 {
        0
    }

    /// The same array as one chunk, if a checksum covers that and not the chunks located here.
    fn checksummed(&self) -> Option<&Chunked> {
        None
    }

    /// The keys of the chunks, if they have any.
    fn keyed(&self) -> Option<&Keyed> {
        None
    }
}

/// Where a chunk is stored, and how.
pub struct Address {
    pub extent: Extent,
    /// Set if the chunk is not encoded as the rest of its array is.
    pub encoding: Option<Arc<Encoding>>,
}

impl From<Extent> for Address {
    fn from(extent: Extent) -> Self {
        Self { extent, encoding: None }
    }
}

impl Address {
    pub fn absent() -> Self {
        Extent::Absent.into()
    }

    pub fn inline(name: &str, bytes: Bytes) -> Self {
        Extent::inline(name, bytes).into()
    }

    /// Stored bytes that are made only if the chunk is not cached, within the engine's budget.
    pub fn assembled(
        name: &str,
        bytes: impl Future<Output = Result<Bytes>> + Send + 'static,
    ) -> Self {
        Extent::Assembled(name.into(), bytes.boxed()).into()
    }

    pub fn encoded_as(self, encoding: Arc<Encoding>) -> Self {
        Self { encoding: Some(encoding), ..self }
    }
}

/// The one chunk of an array, which is held in memory, and what errors call it.
pub struct Inline(pub String, pub Bytes);

#[async_trait::async_trait]
impl Locator for Inline {
    fn origin(&self) -> Origin {
        Origin::MEMORY
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        Ok(cells.iter().map(|_| Address::inline(&self.0, self.1.clone())).collect())
    }

    fn footprint(&self) -> u64 {
        self.1.len() as u64
    }
}

/// Locates chunks that have a key each, as in Zarr and N5.
pub struct Keyed {
    pub store: SharedStore,
    pub keys: Keys,
}

#[async_trait::async_trait]
impl Locator for Keyed {
    fn origin(&self) -> Origin {
        self.store.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let at_key = |cell: &Coords| {
            Extent::Whole(Object::at(self.store.clone(), self.keys.of(cell)).into()).into()
        };
        Ok(match self.store.locate(&self.keys, cells).await? {
            Some(extents) => extents.into_iter().map(Address::from).collect(),
            None => cells.iter().map(at_key).collect(),
        })
    }

    fn name(&self, cell: &[u64]) -> Option<String> {
        Some(self.store.name(&self.keys.of(cell)))
    }

    fn keyed(&self) -> Option<&Keyed> {
        Some(self)
    }
}
