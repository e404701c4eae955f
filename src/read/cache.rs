//! What the engine's caches hold, and the keys that name it.

use crate::codec::{Decoded, ShardIndex};
use crate::grid::Coords;
use crate::store::Version;

/// Names a cell of an array, or of a shard at one version.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CellKey {
    pub owner: u64,
    pub cell: Coords,
}

impl CellKey {
    pub fn digest(&self) -> u64 {
        twox_hash::XxHash3_64::oneshot(bytemuck::cast_slice(&self.cell))
            ^ self.owner.wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }
}

/// A cached chunk, which is `None` if it is absent.
pub(super) type CachedChunk = Option<Decoded>;

/// What is known of an object before its parts are read.
pub(super) struct ContainerHead {
    /// Names the parts of this version in the caches.
    pub id: u64,
    /// `None` if the object is absent.
    pub version: Option<Version>,
    pub index: Option<ShardIndex>,
}
