//! What a matrix is made of: its 1-D arrays, and how they are to be read.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use crate::array::{ArrayInfo, DataType, Slab};
use crate::error::Result;
use crate::grid::{Axis, Take};
use crate::read::{Reading, SharedValues};

/// One of a matrix's 1-D arrays.
pub struct ComponentArray {
    /// Its key, for messages.
    pub name: String,
    pub len: u64,
    pub dtype: DataType,
    pub codecs: Vec<Value>,
    pub values: SharedValues,
}

impl ComponentArray {
    pub async fn read(&self, reading: &Reading, range: Range<u64>) -> Result<Slab> {
        reading.slab(&self.values, &[Take::span(range, 0)]).await
    }
}

/// How the start of each line is stored.
pub enum Starts {
    /// As pointers, for every line or for those in `numbers`.
    Pointers { pointers: ComponentArray, numbers: Option<ComponentArray> },
    /// As the line of every entry.
    PerEntry(ComponentArray),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reflection {
    Same,
    Negated,
    Conjugated,
}

/// Of a matrix that stores one triangle, and whose other is its reflection.
#[derive(Clone, Copy)]
pub struct Structure {
    pub reflection: Reflection,
    /// Which triangle is stored.
    pub lower: bool,
}

impl Structure {
    /// The indices that may be stored on a line.
    pub fn stored(self, major: usize, line: u64, extent: u64) -> Range<u64> {
        if self.lower == (major == 0) { 0..line + 1 } else { line..extent }
    }
}

pub struct Matrix {
    pub info: ArrayInfo,
    /// The axis that numbers the lines.
    pub major: usize,
    pub starts: Starts,
    /// Each entry's index along its line.
    pub indices: ComponentArray,
    pub values: ComponentArray,
    /// The value of every entry, if there is just one.
    pub iso: Option<Arc<[u8]>>,
    /// Whether entries at one place add up, as in SciPy. If not, they are damage.
    pub duplicates_add: bool,
    pub structure: Option<Structure>,
    pub tiles: Vec<Axis>,
    pub codecs: Vec<Value>,
    pub id: u64,
}

/// A group that is served as a 2-D array.
pub struct Sparse {
    pub values: SharedValues,
    /// The blocks of a stack. A single matrix is one block.
    pub grid: Vec<Axis>,
    /// How it is stored, to show to users.
    pub codecs: Vec<Value>,
}
