//! Stored formats. A format only describes: the array, its codecs, and where a chunk's bytes are.

pub mod asdf;
mod chunked;
mod contiguous;
mod fits;
mod hdf5;
pub mod icechunk;
mod indexes;
mod joined;
pub mod json;
pub mod kerchunk;
pub mod kit;
#[cfg(test)]
mod mutations;
pub mod n5;
mod netcdf3;
mod netcdf_fill;
mod numpy;
pub mod parquet;
mod probe;
mod tiff;
pub mod units;
mod unread;
pub mod zarr;
mod zip;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use chunked::{Address, Chunked, Inline, Keyed, Locator, unique_id};
pub use indexes::{Indexes, Large};
pub use joined::{Joined, Sources};
pub use netcdf_fill::netcdf_default_fill;
pub use probe::Probe;

use crate::array::Attributes;
use crate::error::Result;
use crate::store::{SharedStore, Watch};

/// A group or an array, as its format describes it.
pub struct Description {
    pub format: &'static str,
    pub attributes: Attributes,
    pub content: Content,
}

pub enum Content {
    Array {
        chunked: Arc<Chunked>,
        mask: Option<Mask>,
    },
    /// An array whose cells are parts of other arrays.
    Joined(Arc<Joined>),
    /// A group whose children are found below `prefix`.
    Folder {
        store: SharedStore,
        prefix: String,
    },
    /// A group inside a file.
    Tree(Arc<dyn Tree>),
}

/// The children of a group inside a file, which are described when they are asked for.
#[async_trait::async_trait]
pub trait Tree: Send + Sync {
    /// In any order.
    async fn names(&self) -> Result<Vec<String>>;

    /// The versions of any other files that the child depends on go into `watch`.
    async fn child(&self, watch: &Watch, name: &str) -> Result<Option<Arc<Description>>>;

    /// Roughly the memory held.
    fn footprint(&self) -> u64 {
        0
    }
}

/// Children that are all known. One that cannot be read keeps its reason.
#[async_trait::async_trait]
impl Tree for BTreeMap<String, Result<Arc<Description>>> {
    async fn names(&self) -> Result<Vec<String>> {
        Ok(self.keys().cloned().collect())
    }

    async fn child(&self, _: &Watch, name: &str) -> Result<Option<Arc<Description>>> {
        self.get(name).cloned().transpose()
    }

    fn footprint(&self) -> u64 {
        self.values().map(|child| child.as_deref().map_or(256, Description::footprint)).sum()
    }
}

impl Description {
    /// Roughly the memory held.
    pub fn footprint(&self) -> u64 {
        let content = match &self.content {
            Content::Tree(children) => children.footprint(),
            Content::Array { chunked, .. } => chunked.locator.footprint(),
            Content::Joined(joined) => joined.grid.iter().map(|axis| axis.footprint()).sum(),
            Content::Folder { .. } => 0,
        };
        2048 + content + self.attributes.values().map(json::footprint).sum::<u64>()
    }
}

/// Which elements the format itself marks as missing.
#[derive(Clone)]
pub enum Mask {
    /// Those equal to this little-endian element.
    Value(Arc<[u8]>),
    /// Perhaps those equal to the fill value, which Zarr v2 has declared. That is xarray's place for
    /// `_FillValue`, but other writers mean nothing by it.
    DeclaredFill,
    /// Those where this array, of the same shape, is not zero.
    Array(Arc<Chunked>),
}
