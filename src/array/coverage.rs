//! Keeps the writers of one slab apart, and tells whether they covered it exactly once.
//!
//! Each position on each axis has a pseudo-random weight, and an element weighs the product of its
//! positions' weights. The weight of a piece is then a product of sums, which takes no time for
//! each element. The pieces' weights add up to the slab's only if there is no gap and no overlap,
//! but for a chance of about one in 2^60.

use std::ops::Range;

use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;

use crate::grid::Take;

/// The smallest box around a piece.
type Hull = SmallVec<[Range<u64>; 4]>;

#[derive(Default)]
struct CoverageState {
    writing: SmallVec<[Hull; 2]>,
    weight: u64,
}

#[derive(Default)]
pub struct Coverage {
    state: Mutex<CoverageState>,
    released: Condvar,
}

/// The sole right to write inside a box.
pub struct WriteClaim<'a> {
    coverage: &'a Coverage,
    hull: Hull,
}

/// The weights of the positions before `position`. Each differs from the last by an odd number,
/// so that no product of weights is zero.
fn weight_before(axis: usize, position: u64) -> u64 {
    let mut mixed = (position ^ (axis as u64) << 58).wrapping_add(1);
    for multiplier in [0xbf58_476d_1ce4_e5b9, 0x94d0_49bb_1331_11eb] {
        mixed = (mixed ^ mixed >> 29).wrapping_mul(multiplier);
    }
    (mixed ^ mixed >> 32) << 1 | position & 1
}

fn weight(axis: usize, positions: &Range<u64>) -> u64 {
    weight_before(axis, positions.end).wrapping_sub(weight_before(axis, positions.start))
}

impl Coverage {
    /// Counts the positions of `takes`, and waits until nobody else writes among them.
    pub fn claim(&self, takes: &[Take]) -> WriteClaim<'_> {
        let hull = takes.iter().map(|take| take.target_hull().expect("a take leaves its target"));
        let hull: Hull = hull.collect();
        let weights = takes.iter().enumerate().map(|(axis, take)| match take {
            Take::Even { .. } => weight(axis, &hull[axis]),
            Take::Listed { .. } => (0..take.len())
                .map(|n| weight(axis, &(take.target(n)..take.target(n) + 1)))
                .fold(0, u64::wrapping_add),
        });
        let weight = weights.fold(1, u64::wrapping_mul);
        let meets =
            |other: &Hull| other.iter().zip(&hull).all(|(a, b)| a.start < b.end && b.start < a.end);
        let mut state = self.state.lock();
        self.released.wait_while(&mut state, |state| state.writing.iter().any(meets));
        state.writing.push(hull.clone());
        state.weight = state.weight.wrapping_add(weight);
        WriteClaim { coverage: self, hull }
    }

    pub fn is_exact(&self, shape: &[u64]) -> bool {
        let weights = shape.iter().enumerate().map(|(axis, &len)| weight(axis, &(0..len)));
        self.state.lock().weight == weights.fold(1, u64::wrapping_mul)
    }
}

impl WriteClaim<'_> {
    #[inline]
    pub fn holds(&self, [row, column]: &[u64; 2]) -> bool {
        matches!(&self.hull[..], [rows, columns] if rows.contains(row) && columns.contains(column))
    }
}

impl Drop for WriteClaim<'_> {
    fn drop(&mut self) {
        self.coverage.state.lock().writing.retain(|hull| *hull != self.hull);
        self.coverage.released.notify_all();
    }
}
