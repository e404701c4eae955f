//! Stored formats. A format only describes: the array, its codecs, and where a chunk's bytes are.

pub mod asdf;
mod chunked;
pub mod icechunk;
mod indexes;
mod inside;
pub mod json;
pub mod kerchunk;
pub mod n5;
mod probe;
pub mod zarr;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use chunked::{Chunked, Keys, unique_id};
pub use indexes::Indexes;
pub use probe::Probe;

use crate::array::Attributes;
use crate::error::Result;
use crate::store::SharedStore;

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
    /// A group whose children are found below `prefix`.
    Folder {
        store: SharedStore,
        prefix: String,
    },
    /// A group whose children are all known. One that cannot be read keeps its reason.
    Tree(BTreeMap<String, Result<Arc<Description>>>),
}

/// Which elements the format itself marks as missing.
#[derive(Clone)]
pub enum Mask {
    /// Those equal to this little-endian element.
    Value(Arc<[u8]>),
    /// Those where this array, of the same shape, is not zero.
    Array(Arc<Chunked>),
}
