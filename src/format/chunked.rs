//! All that the engine needs to read a dense array, whatever its format.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;

use crate::array::ArrayInfo;
use crate::codec::{Encoding, Sharding};
use crate::grid::Axis;
use crate::store::SharedStore;

/// A number that no other call returns, for naming things in caches.
pub fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// How a cell of the grid is spelled as a key.
pub enum Keys {
    /// The one chunk has this key.
    Single(String),
    /// The cell's numbers follow `prefix`.
    Joined { prefix: String, separator: char, reversed: bool },
}

impl Keys {
    pub fn of(&self, cell: &[u64]) -> String {
        match self {
            Self::Single(key) => key.clone(),
            Self::Joined { prefix, separator, reversed } => {
                let mut key = String::with_capacity(prefix.len() + 8 * cell.len());
                key.push_str(prefix);
                for n in 0..cell.len() {
                    key.extend((n > 0).then_some(separator));
                    key.push_str(
                        itoa::Buffer::new()
                            .format(cell[if *reversed { cell.len() - 1 - n } else { n }]),
                    );
                }
                key
            }
        }
    }
}

pub struct Chunked {
    pub info: ArrayInfo,
    /// The grid of stored objects.
    pub grid: Vec<Axis>,
    /// The levels of sharding, from the outside in.
    pub shards: Vec<Sharding>,
    /// How the innermost chunks are encoded.
    pub encoding: Encoding,
    pub store: SharedStore,
    pub keys: Keys,
    /// The codecs as the metadata spells them, to show to users.
    pub codecs: Vec<Value>,
}
