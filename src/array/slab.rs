//! Consecutive values of a result in C order, and the sink that assembles them from pieces.

use parking_lot::Mutex;

use super::copy::{Target, copy};
use super::{DataType, Piece, Sink, SparsePiece, View, varlen};
use crate::error::{Result, ensure};
use crate::grid::{Coords, Take, volume};
use crate::memory::Buffer;

/// Packed little-endian elements.
#[derive(Debug, Default)]
pub struct Slab {
    pub values: Buffer,
    /// What the slots of a variable-length type point into.
    pub heap: Vec<u8>,
}

impl From<Buffer> for Slab {
    fn from(values: Buffer) -> Self {
        Self { values, heap: Vec::new() }
    }
}

/// A slab being filled by several threads at once.
pub struct Assembly {
    values: Buffer,
    /// The start of `values`, which is not borrowed again until [`Self::finish`].
    start: *mut u8,
    shape: Coords,
    dtype: DataType,
    heap: Mutex<Vec<u8>>,
    heap_limit: u64,
}

// SAFETY: `start` points into the buffer that the assembly owns, and pieces never overlap.
unsafe impl Send for Assembly {}
// SAFETY: as for `Send`.
unsafe impl Sync for Assembly {}

impl Assembly {
    /// A slab for the result of `takes`, with up to `heap_limit` bytes of variable-length text.
    pub fn new(takes: &[Take], dtype: &DataType, heap_limit: u64) -> Self {
        let shape: Coords = takes.iter().map(Take::len).collect();
        let mut values = Buffer::new(volume(shape.iter().copied()) as usize * dtype.size());
        let start = values.as_mut_ptr();
        Self { values, start, shape, dtype: dtype.clone(), heap: Mutex::default(), heap_limit }
    }

    pub fn finish(self) -> Slab {
        Slab { values: self.values, heap: self.heap.into_inner() }
    }

    fn write(&self, view: &View, takes: &[Take]) {
        let target = Target { start: self.start, shape: &self.shape, item: self.dtype.size() };
        // SAFETY: `values` has room for `shape`, and no other piece has these positions.
        unsafe { copy(view, takes, &target) };
    }

    /// Moves the text of a piece into the slab's heap, and its slots into place.
    fn put_varlen(&self, piece: &Piece) -> Result<()> {
        let mut slots = piece.gather(varlen::SLOT);
        let mut heap = self.heap.lock();
        for slot in slots.chunks_exact_mut(varlen::SLOT) {
            let text = varlen::resolve(slot, piece.view.bytes);
            let fits = (heap.len() + text.len()) as u64 <= self.heap_limit;
            ensure!(fits, TooLarge, "the strings do not fit in working_memory; select fewer");
            slot.copy_from_slice(&varlen::slot(heap.len(), text.len()));
            heap.extend_from_slice(text);
        }
        drop(heap);
        let shape: Coords = piece.takes.iter().map(Take::len).collect();
        self.write(&View::packed(&slots, &shape, varlen::SLOT), &piece.gathered_takes());
        Ok(())
    }
}

impl Sink for Assembly {
    fn put(&self, piece: &Piece) -> Result<()> {
        if self.dtype.is_varlen() {
            return self.put_varlen(piece);
        }
        self.write(&piece.view, piece.takes);
        Ok(())
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let item = self.dtype.size();
        self.write(&View::constant(piece.fill, 2), piece.takes);
        for (&[row, column], value) in piece.positions.iter().zip(piece.values.chunks_exact(item)) {
            assert!(row < self.shape[0] && column < self.shape[1], "an entry leaves its target");
            let at = (row * self.shape[1] + column) as usize * item;
            // SAFETY: the position is inside `values`, and no other piece has it.
            unsafe { self.start.add(at).copy_from_nonoverlapping(value.as_ptr(), item) };
        }
        Ok(())
    }
}
