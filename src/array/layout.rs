//! Where elements lie in a run of bytes. Transposes, Fortran order and views are all strides.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::grid::{Take, Takes};

/// Element `i` starts at byte `offset + Σ i[axis] * strides[axis]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub offset: i64,
    pub strides: SmallVec<[i64; 4]>,
}

impl Layout {
    /// Every element is the one at byte zero.
    pub fn constant(rank: usize) -> Self {
        Self { offset: 0, strides: smallvec![0; rank] }
    }

    /// Packed elements, with the axes in `order` from slowest to fastest. Their size must fit.
    pub fn packed(
        shape: &[u64],
        order: impl DoubleEndedIterator<Item = usize>,
        item: usize,
    ) -> Self {
        let mut layout = Self::constant(shape.len());
        let mut stride = item as i64;
        for axis in order.rev() {
            layout.strides[axis] = stride;
            stride = stride.saturating_mul(shape[axis] as i64);
        }
        layout
    }

    pub fn c_order(shape: &[u64], item: usize) -> Self {
        Self::packed(shape, 0..shape.len(), item)
    }

    /// The same elements, in bytes from which the first `skipped` are missing.
    pub fn after(&self, skipped: u64) -> Self {
        Self { offset: self.offset - skipped as i64, strides: self.strides.clone() }
    }

    /// The bytes from the first to the last element of `takes`, none of which is empty.
    ///
    /// # Panics
    ///
    /// If an element lies before the first byte, or too far for an `i64`.
    pub fn hull(&self, takes: &[Take], item: usize) -> Range<u64> {
        let checked = || {
            let (mut low, mut high) = (self.offset, self.offset.checked_add(item as i64)?);
            for (take, &stride) in takes.iter().zip(&self.strides) {
                let reach = |source: u64| i64::try_from(source).ok()?.checked_mul(stride);
                let (a, b) = (reach(take.source(0))?, reach(take.checked_last_source()?)?);
                (low, high) = (low.checked_add(a.min(b))?, high.checked_add(a.max(b))?);
            }
            Some(u64::try_from(low).ok()?..u64::try_from(high).ok()?)
        };
        checked().expect("a take leaves its layout")
    }

    /// Splits `takes` into windows of at most `most` bytes that skip no more than `gap` at once.
    pub fn windows(&self, takes: Takes, item: usize, gap: u64, most: u64) -> Windows {
        let mut outward: SmallVec<[usize; 4]> = (0..takes.len()).collect();
        outward.sort_by_key(|&axis| self.strides[axis].unsigned_abs());
        Windows { layout: self.clone(), item, gap, most, outward, pending: vec![takes] }
    }
}

/// Some elements, and the bytes that hold them.
pub struct ByteWindow {
    pub bytes: Range<u64>,
    pub takes: Takes,
}

/// Yields windows in ascending order of address, unless the layout interleaves its axes.
pub struct Windows {
    layout: Layout,
    item: usize,
    gap: u64,
    most: u64,
    /// The axes, from the smallest stride to the largest.
    outward: SmallVec<[usize; 4]>,
    pending: Vec<Takes>,
}

impl Windows {
    fn is_compact(&self, takes: &[Take]) -> bool {
        let mut inner = self.item as u64;
        self.outward.iter().filter(|&&axis| takes[axis].has_several_sources()).all(|&axis| {
            let (take, stride) = (&takes[axis], self.layout.strides[axis].unsigned_abs());
            let skipped = (take.widest_step() * stride).saturating_sub(inner);
            inner += (take.last_source() - take.source(0)) * stride;
            skipped <= self.gap && inner <= self.most
        })
    }
}

impl Iterator for Windows {
    type Item = ByteWindow;

    fn next(&mut self) -> Option<ByteWindow> {
        let mut takes = self.pending.pop()?;
        while !self.is_compact(&takes)
            && let Some(&axis) =
                self.outward.iter().rfind(|&&axis| takes[axis].has_several_sources())
        {
            let (len, mut later) = (takes[axis].len(), takes.clone());
            // Repeats of an index stay together, so that no bytes are in two windows.
            let middle = takes[axis].source(len / 2).max(takes[axis].source(0) + 1);
            let at = takes[axis].count_below(middle);
            later[axis] = takes[axis].part(at..len, 0);
            takes[axis] = takes[axis].part(0..at, 0);
            if self.layout.strides[axis] < 0 {
                std::mem::swap(&mut takes, &mut later);
            }
            self.pending.push(later);
        }
        Some(ByteWindow { bytes: self.layout.hull(&takes, self.item), takes })
    }
}
