//! The engine's product: some values, and their place in the result.

use super::copy::{CopyTarget, copy, packed_len};
use super::{Layout, Swap};
use crate::error::Result;
use crate::grid::{Coords, Take, Takes};
use crate::memory::Buffer;

/// Values as they were stored. Only the elements that a piece takes are meaningful.
pub struct View<'a> {
    pub bytes: &'a [u8],
    pub layout: Layout,
    pub swap: &'a Swap,
}

impl<'a> View<'a> {
    /// `element`, everywhere.
    pub fn constant(element: &'a [u8], rank: usize) -> Self {
        Self { bytes: element, layout: Layout::constant(rank), swap: &Swap::None }
    }

    /// Little-endian elements, packed in C order.
    pub fn packed(bytes: &'a [u8], shape: &[u64], item: usize) -> Self {
        Self { bytes, layout: Layout::c_order(shape, item), swap: &Swap::None }
    }
}

/// No take is empty, and no two pieces of a read share a position of the result.
pub struct Piece<'a> {
    pub takes: &'a [Take],
    pub view: View<'a>,
}

/// A region of a matrix that holds `fill`, except at a few positions.
pub struct SparsePiece<'a> {
    pub takes: &'a [Take; 2],
    /// One element.
    pub fill: &'a [u8],
    /// Positions of the result, in any order, each in the region and given once.
    pub positions: &'a [[u64; 2]],
    /// An element for each position.
    pub values: &'a [u8],
}

/// A consumer of pieces, which arrive in any order, on the threads that decoded them.
pub trait Sink: Send + Sync {
    fn put(&self, piece: &Piece) -> Result<()>;

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()>;
}

impl Piece<'_> {
    /// The taken elements, packed in C order of the takes.
    pub fn gather(&self, item: usize) -> Buffer {
        let shape: Coords = self.takes.iter().map(Take::len).collect();
        let takes: Takes = self.takes.iter().map(Take::renumbered).collect();
        let mut packed = Buffer::new(packed_len(&shape, item));
        let target = CopyTarget { start: packed.as_mut_ptr(), shape: &shape, item };
        // SAFETY: `packed` is ours alone, and has room for `shape`.
        unsafe { copy(&self.view, &takes, &target) };
        packed
    }

    /// The takes that put what [`Self::gather`] returns in this piece's place.
    pub fn gathered_takes(&self) -> Takes {
        self.takes.iter().map(Take::packed).collect()
    }
}
