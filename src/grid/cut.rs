//! Cuts a result into slabs that follow one another in C order, at chunk boundaries if they fit.

use super::{Axis, Pick, Take, Takes, volume};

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
    /// The picks up to and including the cut axis.
    picks: Vec<Pick>,
    /// The next slab's corner on those axes.
    corner: Option<Vec<u64>>,
    rest: Takes,
    chunks: Option<Axis>,
    /// Positions on the cut axis that a slab should have, and may have.
    target: u64,
    most: u64,
}

impl Cuts {
    /// Slabs of about `target` elements, and never more than `most`.
    pub fn new(axes: &[Axis], picks: &[Pick], target: u64, most: u64) -> Self {
        let most = most.max(1);
        let row = |axis: usize| volume(picks.iter().skip(axis + 1).map(Pick::len));
        let cut = (0..picks.len()).find(|&axis| row(axis) <= most);
        let (leading, rest) = picks.split_at(cut.map_or(0, |axis| axis + 1));
        let row = row(cut.unwrap_or(0)).max(1);
        Self {
            corner: picks.iter().all(|pick| pick.len() > 0).then(|| vec![0; leading.len()]),
            picks: leading.to_vec(),
            rest: rest.iter().map(Pick::take).collect(),
            chunks: cut.map(|axis| axes[axis].clone()),
            target: (target.min(most) / row).max(1),
            most: most / row,
        }
    }

    /// Where the slab that starts at position `from` of the cut axis ends.
    fn end(&self, pick: &Pick, from: u64) -> u64 {
        let limit = pick.len().min(from.saturating_add(self.most));
        let (&Pick::Range { step, .. }, Some(chunks)) = (pick, &self.chunks) else {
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
        let last = neighbours(limit.min(from.saturating_add(self.target)) - 1);
        match last {
            _ if last.end <= limit => last.end,
            _ if last.start > from => last.start,
            _ => from + (last.end - from).div_ceil((last.end - from).div_ceil(self.most)),
        }
    }
}

impl Iterator for Cuts {
    type Item = Takes;

    fn next(&mut self) -> Option<Takes> {
        let mut corner = self.corner.take()?;
        let mut ends: Vec<u64> = corner.iter().map(|position| position + 1).collect();
        if let Some(axis) = self.picks.len().checked_sub(1) {
            ends[axis] = self.end(&self.picks[axis], corner[axis]);
        }
        let part = |axis: usize| self.picks[axis].part(corner[axis]..ends[axis]).take();
        let takes = (0..ends.len()).map(part).chain(self.rest.iter().cloned()).collect();
        if let Some(axis) = (0..ends.len()).rfind(|&axis| ends[axis] < self.picks[axis].len()) {
            corner[axis] = ends[axis];
            corner[axis + 1..].fill(0);
            self.corner = Some(corner);
        }
        Some(takes)
    }
}
