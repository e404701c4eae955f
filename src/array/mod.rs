//! What an array is, and pieces and slabs of its values.
//!
//! Values are little-endian wherever they are not behind a [`View`].

pub mod batch;
mod convert;
mod copy;
mod coverage;
mod dtype;
mod layout;
mod number;
mod piece;
mod slab;
pub mod spelling;
mod swap;
#[cfg(test)]
mod tests;
pub mod time;
pub mod varlen;

use std::sync::Arc;

pub use convert::{common_type, convert};
pub use copy::append;
pub use dtype::{DataType, Field};
pub use layout::Layout;
pub(crate) use number::with_number;
pub use number::{Number, numbers};
pub use piece::{Piece, Sink, SparsePiece, View};
pub use slab::{Assembly, Slab};
pub use swap::Swap;

use crate::error::{Result, ensure};
use crate::grid::MAX_RANK;

#[cfg(target_endian = "big")]
compile_error!("hyperslab runs on little-endian machines only");

pub type Attributes = serde_json::Map<String, serde_json::Value>;

/// What an array is, however it is stored.
#[derive(Clone, Debug)]
pub struct ArrayInfo {
    pub shape: Vec<u64>,
    pub dtype: DataType,
    /// One element; for a variable-length type, with its text as [`varlen`] lays it out.
    pub fill: Arc<[u8]>,
    /// A name, or none, for every axis.
    pub dims: Vec<Option<String>>,
}

impl ArrayInfo {
    /// An array with unnamed axes, whose fill value is zero.
    pub fn new(shape: Vec<u64>, dtype: DataType) -> Result<Self> {
        let rank = shape.len();
        ensure!(rank <= MAX_RANK, TooLarge, "the array has {rank} axes; the limit is {MAX_RANK}");
        dtype.validate()?;
        let fill = vec![0; dtype.size()].into();
        Ok(Self { dims: vec![None; rank], shape, dtype, fill })
    }

    pub fn fill_view(&self) -> View<'_> {
        View::constant(&self.fill, self.shape.len())
    }
}
