//! Cuts a result into slabs that follow one another in C order, at chunk boundaries if they fit.

use super::{Axis, Coords, Pick, Take, Takes, volume};

/// The chunks that a read touches, and the elements in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub chunks: u64,
    pub elements: u64,
}

impl Cost {
    pub fn of(axes: &[Axis], takes: &[Take]) -> Self {
        let touched = axes.iter().zip(takes).map(|(axis, take)| axis.touched(take));
        touched.fold(Self { chunks: 1, elements: 1 }, |cost, (chunks, length)| Self {
            chunks: cost.chunks.saturating_mul(chunks),
            elements: cost.elements.saturating_mul(length),
        })
    }
}

/// Yields the takes of each slab, with result positions counted from the slab's corner.
///
/// A slab is one position on each axis before the cut axis, a range on it, and all of the rest.
#[derive(Clone)]
pub struct Cuts {
    chunks: Vec<Axis>,
    picks: Vec<Pick>,
    /// Each pick as a whole.
    takes: Takes,
    /// The elements that a slab should have, and may have.
    target: u64,
    most: u64,
    /// How many elements precede the next slab.
    position: u64,
}

impl Cuts {
    /// Slabs of about `target` elements, and never more than `most`. `takes` are those of `picks`.
    pub fn new(chunks: &[Axis], picks: &[Pick], takes: &Takes, target: u64, most: u64) -> Self {
        let (chunks, picks, takes) = (chunks.into(), picks.into(), takes.clone());
        Self { chunks, picks, takes, target, most, position: 0 }
    }

    /// The slab of at most `most` elements that follows the first `position`, if any are left.
    pub fn at(&self, position: u64, most: u64) -> Option<Takes> {
        let most = most.min(self.most).max(1);
        let row = |axis: usize| volume(self.picks.iter().skip(axis).map(Pick::len));
        if position >= row(0) {
            return None;
        }
        let fits = |&axis: &usize| row(axis + 1) <= most && position.is_multiple_of(row(axis + 1));
        let Some(cut) = (0..self.picks.len()).find(fits) else { return Some(Takes::new()) };
        let corner: Coords =
            (0..=cut).map(|axis| position / row(axis + 1) % self.picks[axis].len()).collect();
        let rows = |elements: u64| (elements / row(cut + 1)).max(1);
        let end = self.end(cut, corner[cut], rows(self.target.min(most)), rows(most));
        let part = |(axis, &from): (usize, &u64)| {
            self.picks[axis].part(from..if axis == cut { end } else { from + 1 }).take()
        };
        Some(corner.iter().enumerate().map(part).chain(self.takes[cut + 1..].to_vec()).collect())
    }

    /// Where the slab that starts at position `from` of the cut axis ends, if it should have
    /// `target` positions and may have `most`.
    fn end(&self, axis: usize, from: u64, target: u64, most: u64) -> u64 {
        let (pick, chunks) = (&self.picks[axis], &self.chunks[axis]);
        let limit = pick.len().min(from.saturating_add(most));
        let &Pick::Range { step, .. } = pick else {
            return limit;
        };
        // The positions that share a chunk with position `n`.
        let neighbours = |n: u64| {
            let index = pick.get(n);
            let span = chunks.locate(index);
            let below = (index - span.start) / step.unsigned_abs();
            let above = (span.start + span.edge - 1 - index) / step.unsigned_abs();
            let (before, after) = if step > 0 { (below, above) } else { (above, below) };
            n.saturating_sub(before)..pick.len().min(n + after + 1)
        };
        let last = neighbours(limit.min(from.saturating_add(target)) - 1);
        match last {
            _ if last.end <= limit => last.end,
            _ if last.start > from => last.start,
            _ => from + (last.end - from).div_ceil((last.end - from).div_ceil(most)),
        }
    }
}

impl Iterator for Cuts {
    type Item = Takes;

    fn next(&mut self) -> Option<Takes> {
        let takes = self.at(self.position, self.most)?;
        self.position += volume(takes.iter().map(Take::len));
        Some(takes)
    }
}
