//! Consecutive values of a result in C order, and the sink that assembles them from pieces.

use std::sync::Arc;

use parking_lot::Mutex;

use super::copy::{CopyTarget, copy, packed_len};
use super::coverage::Coverage;
use super::{DataType, Piece, Sink, SparsePiece, View, varlen};
use crate::error::{Result, ensure};
use crate::grid::{Coords, Take};
use crate::memory::{Buffer, MIB, Permit, Pool, overloaded};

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
    coverage: Coverage,
    heap: Mutex<Heap>,
}

/// The text of a variable-length type.
struct Heap {
    text: Vec<u8>,
    /// How many bytes of it are paid for, at first by the slab's own permit.
    paid: u64,
    permits: Vec<Permit>,
    pool: Arc<Pool>,
}

impl Heap {
    fn push(&mut self, text: &[u8]) -> Result<[u8; varlen::SLOT]> {
        let needed = (self.text.len() + text.len()) as u64;
        if needed > self.paid {
            let fits = needed <= self.pool.size();
            ensure!(fits, TooLarge, "the strings do not fit in working_memory; select fewer");
            let more = (needed - self.paid).max(MIB / 4);
            self.permits.push(self.pool.try_reserve(more).ok_or_else(overloaded)?);
            self.paid += more;
        }
        self.text.extend_from_slice(text);
        Ok(varlen::slot(self.text.len() - text.len(), text.len()))
    }
}

// SAFETY: `start` points into the buffer that the assembly owns, and is written through only under
// a claim, no two of which share a position.
unsafe impl Send for Assembly {}
// SAFETY: as for `Send`.
unsafe impl Sync for Assembly {}

impl Assembly {
    /// A slab for the result of `takes`. Strings that are longer than is typical draw on `text`.
    pub fn new(takes: &[Take], dtype: &DataType, text: &Arc<Pool>) -> Self {
        let shape: Coords = takes.iter().map(Take::len).collect();
        let mut values = Buffer::new(packed_len(&shape, dtype.size()));
        let paid = (values.len() / varlen::SLOT * (varlen::TYPICAL - varlen::SLOT)) as u64;
        let heap = Heap { text: Vec::new(), paid, permits: Vec::new(), pool: text.clone() }.into();
        let (start, coverage) = (values.as_mut_ptr(), Coverage::default());
        Self { values, start, shape, dtype: dtype.clone(), coverage, heap }
    }

    /// Fails unless every position was written exactly once, since the rest would be old bytes.
    pub fn finish(self) -> Result<Slab> {
        ensure!(self.coverage.is_exact(&self.shape), Internal, "pieces did not cover their slab");
        let (mut values, Heap { text, permits, .. }) = (self.values, self.heap.into_inner());
        values.charge(permits);
        Ok(Slab { values, heap: text })
    }

    /// Writes `view` to the positions of `takes`, and then each of `entries` over it.
    fn write<'a>(
        &self,
        view: &View,
        takes: &[Take],
        entries: impl Iterator<Item = (&'a [u64; 2], &'a [u8])>,
    ) {
        let (claim, item) = (self.coverage.claim(takes), self.dtype.size());
        // SAFETY: `values` has room for `shape`, and the claim keeps others from these positions.
        unsafe { copy(view, takes, &CopyTarget { start: self.start, shape: &self.shape, item }) };
        for (position, value) in entries {
            assert!(claim.holds(position) && value.len() == item, "an entry leaves its piece");
            let at = (position[0] * self.shape[1] + position[1]) as usize * item;
            // SAFETY: the position is inside the claim, which `copy` found inside `values`.
            unsafe { self.start.add(at).copy_from_nonoverlapping(value.as_ptr(), item) };
        }
    }

    /// Moves the text of a piece into the slab's heap, and its slots into place.
    fn put_varlen(&self, piece: &Piece) -> Result<()> {
        let mut slots = piece.gather(varlen::SLOT);
        let mut heap = self.heap.lock();
        for slot in slots.chunks_exact_mut(varlen::SLOT) {
            let moved = heap.push(varlen::resolve(slot, piece.view.bytes))?;
            slot.copy_from_slice(&moved);
        }
        drop(heap);
        let shape: Coords = piece.takes.iter().map(Take::len).collect();
        let view = View::packed(&slots, &shape, varlen::SLOT);
        self.write(&view, &piece.gathered_takes(), std::iter::empty());
        Ok(())
    }
}

impl Sink for Assembly {
    fn put(&self, piece: &Piece) -> Result<()> {
        if self.dtype.is_varlen() {
            return self.put_varlen(piece);
        }
        self.write(&piece.view, piece.takes, std::iter::empty());
        Ok(())
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let entries = piece.positions.iter().zip(piece.values.chunks_exact(self.dtype.size()));
        self.write(&View::constant(piece.fill, 2), piece.takes, entries);
        Ok(())
    }
}
