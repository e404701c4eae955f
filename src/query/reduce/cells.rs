//! Where the elements of the array go in one slab of the result.
//!
//! A cell's number is a sum with one offset for each axis, or for each set of axes that labels span.

use std::sync::Arc;

use super::exact::Exact;
use super::groups::{AxisTable, Groups, Partition};
use crate::array::Layout;
use crate::grid::{Take, Takes, count, lengths, volume};
use crate::memory::Permit;

/// The offset of an element that is in no cell. A sum with it is at least as large.
pub const NOWHERE: u64 = 1 << 48;

/// What becomes of an axis of the array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It is this axis of the result.
    Kept(usize),
    Reduced,
    /// It belongs to the partition with this number.
    Grouped(usize),
}

/// How a selection is reduced.
pub struct Mapping {
    /// Those of the selection, less most of what is in no group.
    pub takes: Takes,
    pub fates: Vec<Fate>,
    /// Each with the first of its axes in the result. The others follow that one.
    pub partitions: Vec<(usize, Partition)>,
    pub weights: Option<AxisTable<f64>>,
    pub _permits: Vec<Permit>,
}

/// Consecutive axes of the slab, which come from one kept axis or one partition.
#[derive(Clone, Default)]
struct SlabAxes {
    stride: u64,
    len: u64,
    /// The first block, if the axis has blocks.
    first: u64,
    /// The offset of each coded group.
    offsets: Vec<u64>,
}

pub struct Cells {
    mapping: Arc<Mapping>,
    /// What the slab reads. Kept axes are numbered from zero, and the others as in the selection.
    pub takes: Takes,
    pub count: usize,
    /// The slab's own takes, and how far apart cells lie along each.
    slab: Takes,
    strides: Vec<u64>,
    /// One for each partition.
    spans: Vec<SlabAxes>,
    /// For a kept axis that has weights: the position in the selection of each one in the slab.
    positions: Vec<Vec<u64>>,
}

/// Every sum of one number from each list, in C order, appended to `out`.
fn outer_sums(lists: &[Vec<u64>], base: u64, out: &mut Vec<u64>) {
    match lists {
        [] => out.push(base),
        [last] => out.extend(last.iter().map(|offset| base + offset)),
        [first, rest @ ..] => first.iter().for_each(|offset| outer_sums(rest, base + offset, out)),
    }
}

/// `offset(axis, position)` along each of `takes`, which lie on `axes`.
fn lists(axes: &[usize], takes: &[Take], offset: impl Fn(usize, u64) -> u64) -> Vec<Vec<u64>> {
    let list = |(&axis, take): (&usize, &Take)| {
        (0..take.len()).map(|n| offset(axis, take.target(n))).collect()
    };
    axes.iter().zip(takes).map(list).collect()
}

impl Cells {
    /// `slab` has a take for each axis of the result. Those of groups are ranges.
    pub fn new(mapping: &Arc<Mapping>, slab: &[Take]) -> Self {
        let packed = Layout::c_order(&lengths(slab), 1).strides;
        let strides: Vec<_> = packed.iter().map(|&stride| stride as u64).collect();
        let (mut takes, mut spans) = (mapping.takes.clone(), Vec::new());
        for (first, partition) in &mapping.partitions {
            let own = *first..first + partition.terms.len();
            let (stride, len) = (strides[own.end - 1], count(&slab[own.clone()]));
            let mut span =
                SlabAxes { stride, len, first: slab[*first].source(0), offsets: Vec::new() };
            match &partition.groups {
                &Groups::Blocks { axis, size } => {
                    let wanted = span.first..span.first + len;
                    takes[axis] = Partition::narrow_to_blocks(&takes[axis], size, wanted);
                }
                Groups::Coded { .. } => {
                    let along = |(axis, &(_, count)): (usize, &(usize, u64))| {
                        let offset = |group: u64| match group.wrapping_sub(slab[axis].source(0)) {
                            n if n < slab[axis].len() => n * strides[axis],
                            _ => NOWHERE,
                        };
                        (0..count).map(offset).collect()
                    };
                    let each: Vec<_> = own.zip(&partition.terms).map(along).collect();
                    outer_sums(&each, 0, &mut span.offsets);
                    if len < span.offsets.len() as u64 {
                        partition.narrow(&mut takes, |code| span.of(code) < NOWHERE);
                    }
                }
            }
            spans.push(span);
        }
        let mut positions = vec![Vec::new(); takes.len()];
        for (axis, &fate) in mapping.fates.iter().enumerate() {
            let Fate::Kept(kept) = fate else { continue };
            let (whole, part) = (&mapping.takes[axis], &slab[kept]);
            if mapping.weights.as_ref().is_some_and(|weights| weights.stride(axis) > 0) {
                let position = |n| whole.target(whole.count_below(part.source(n)));
                positions[axis] = (0..part.len()).map(position).collect();
            }
            takes[axis] = part.renumbered();
        }
        let (mapping, count) = (mapping.clone(), count(slab) as usize);
        Self { mapping, takes, count, slab: slab.into(), strides, spans, positions }
    }

    pub fn has_groups(&self) -> bool {
        !self.spans.is_empty()
    }

    /// The codes that span several axes, with their offsets.
    fn maps(&self) -> impl Iterator<Item = (&AxisTable<u32>, &SlabAxes)> {
        self.mapping.partitions.iter().zip(&self.spans).filter_map(|((_, partition), span)| {
            let Groups::Coded { codes, .. } = &partition.groups else { return None };
            (codes.axes.len() > 1).then_some((codes, span))
        })
    }

    /// What a position adds to the number of its cell. Zero on an axis of a map.
    #[inline]
    pub fn offset(&self, axis: usize, position: u64) -> u64 {
        let partition = match self.mapping.fates[axis] {
            Fate::Kept(kept) => return position * self.strides[kept],
            Fate::Reduced => return 0,
            Fate::Grouped(partition) => partition,
        };
        let span = &self.spans[partition];
        match &self.mapping.partitions[partition].1.groups {
            Groups::Blocks { size, .. } => match (position / size).wrapping_sub(span.first) {
                block if block < span.len => block * span.stride,
                _ => NOWHERE,
            },
            Groups::Coded { codes, .. } if codes.axes.len() > 1 => 0,
            Groups::Coded { codes, .. } => span.of(codes.values[position as usize]),
        }
    }

    /// `take` in at most `most` parts, each of which has one offset. Those in no cell are left out.
    pub fn split(&self, axis: usize, take: &Take, most: u64) -> Option<Vec<Take>> {
        match self.mapping.fates[axis] {
            Fate::Reduced => return Some(vec![take.clone()]),
            Fate::Grouped(_) if self.maps().all(|(codes, _)| codes.stride(axis) == 0) => {}
            _ => return None,
        }
        let mut runs: Vec<(u64, u64, u64)> = Vec::new();
        for n in 0..take.len() {
            match (self.offset(axis, take.target(n)), runs.last_mut()) {
                (offset, Some(run)) if run.0 == offset && run.2 == n => run.2 += 1,
                (offset, _) => runs.extend((offset < NOWHERE).then_some((offset, n, n + 1))),
            }
            if runs.len() > 1 << 12 && most == 1 {
                return None;
            }
        }
        runs.sort_unstable();
        let groups = runs.chunk_by(|a, b| a.0 == b.0);
        let part = |runs: &[(u64, u64, u64)]| match runs {
            &[(_, start, end)] => take.part(start..end, 0),
            _ => {
                let numbers = runs.iter().flat_map(|run| run.1..run.2);
                Take::listed(numbers.map(|n| (take.source(n), take.target(n))).collect())
            }
        };
        (groups.clone().count() as u64 <= most).then(|| groups.map(part).collect())
    }

    /// The cell of each position of `takes`, in C order. `axes` are theirs, and include all of maps.
    pub fn list(&self, axes: &[usize], takes: &[Take], base: u64, cells: &mut Vec<u64>) {
        cells.clear();
        outer_sums(&lists(axes, takes, |axis, n| self.offset(axis, n)), base, cells);
        for (codes, span) in self.maps() {
            let mut places = Vec::with_capacity(cells.len());
            outer_sums(&lists(axes, takes, |axis, n| n * codes.stride(axis)), 0, &mut places);
            for (cell, place) in cells.iter_mut().zip(places) {
                *cell += span.of(codes.values[place as usize]);
            }
        }
    }

    /// The cell of each of these positions of a matrix.
    pub fn list_entries(&self, positions: &[[u64; 2]], cells: &mut Vec<u64>) {
        cells.clear();
        let fates = [self.mapping.fates[0], self.mapping.fates[1]];
        let kept =
            fates.map(|fate| if let Fate::Kept(kept) = fate { self.strides[kept] } else { 0 });
        cells.extend(positions.iter().map(|at| at[0] * kept[0] + at[1] * kept[1]));
        for axis in (0..2).filter(|&axis| matches!(fates[axis], Fate::Grouped(_))) {
            let mut last = (u64::MAX, 0);
            for (cell, at) in cells.iter_mut().zip(positions) {
                if last.0 != at[axis] {
                    last = (at[axis], self.offset(axis, at[axis]));
                }
                *cell += last.1;
            }
        }
        for (codes, span) in self.maps() {
            let strides = [0, 1].map(|axis| codes.stride(axis));
            for (cell, at) in cells.iter_mut().zip(positions) {
                *cell += span.of(codes.values[(at[0] * strides[0] + at[1] * strides[1]) as usize]);
            }
        }
    }

    /// A function from an axis and a position on it to its offset in the table of weights.
    fn weight_offsets(&self, table: &AxisTable<f64>) -> impl Fn(usize, u64) -> u64 + use<'_> {
        let strides: Vec<_> = (0..self.takes.len()).map(|axis| table.stride(axis)).collect();
        move |axis, n| strides[axis] * self.positions[axis].get(n as usize).unwrap_or(&n)
    }

    /// The weight of each position of `takes`, times `sign`, in C order. `axes` are theirs.
    pub fn weigh(&self, axes: &[usize], takes: &[Take], sign: f64, weights: &mut Vec<f64>) {
        let Some(table) = &self.mapping.weights else { return };
        weights.clear();
        // Along the last axes, which the table lacks, a weight only repeats.
        let varying = axes.iter().rposition(|&axis| table.stride(axis) > 0).map_or(0, |n| n + 1);
        let (mut places, times) = (Vec::new(), count(&takes[varying..]) as usize);
        outer_sums(&lists(&axes[..varying], takes, self.weight_offsets(table)), 0, &mut places);
        let found = places.into_iter().map(|place| sign * table.values[place as usize]);
        match times {
            1 => weights.extend(found),
            _ => found.for_each(|weight| weights.resize(weights.len() + times, weight)),
        }
    }

    /// The weight of each of these positions of a matrix.
    pub fn weigh_entries(&self, positions: &[[u64; 2]], weights: &mut Vec<f64>) {
        let Some(table) = &self.mapping.weights else { return };
        let offset = self.weight_offsets(table);
        let weight = |at: &[u64; 2]| table.values[(offset(0, at[0]) + offset(1, at[1])) as usize];
        weights.clear();
        weights.extend(positions.iter().map(weight));
    }

    /// Calls `visit` with the number of elements in each cell, in order.
    pub fn each_depth<E>(&self, visit: &mut impl FnMut(u64) -> Result<(), E>) -> Result<(), E> {
        fn each<E>(
            factors: &[(u64, Vec<u64>)],
            depth: u64,
            visit: &mut impl FnMut(u64) -> Result<(), E>,
        ) -> Result<(), E> {
            let Some(((len, sizes), inner)) = factors.split_first() else { return visit(depth) };
            let mut depths = (0..*len as usize).map(|n| depth * sizes.get(n).unwrap_or(&1));
            match inner {
                [] => depths.try_for_each(visit),
                _ => depths.try_for_each(|depth| each(inner, depth, visit)),
            }
        }
        let Mapping { takes, fates, partitions, .. } = &*self.mapping;
        let mut factors: Vec<_> = self.slab.iter().map(|take| (take.len(), Vec::new())).collect();
        for ((first, partition), span) in partitions.iter().zip(&self.spans) {
            let groups: Vec<_> = match partition.groups {
                Groups::Blocks { .. } => (span.first..span.first + span.len).collect(),
                Groups::Coded { count, .. } => {
                    (0..count).filter(|&code| span.of(code as u32) < NOWHERE).collect()
                }
            };
            let sizes = groups.into_iter().map(|group| partition.size(group, takes)).collect();
            factors[*first..][..partition.terms.len()].fill((1, Vec::new()));
            factors[first + partition.terms.len() - 1] = (span.len, sizes);
        }
        let reduced = takes.iter().zip(fates).filter(|(_, fate)| **fate == Fate::Reduced);
        each(&factors, volume(reduced.map(|(take, _)| take.len())), visit)
    }

    /// The weight in each cell, if the weights lie along one axis, and no map has that axis.
    pub fn masses(&self) -> Option<Masses> {
        let table = self.mapping.weights.as_ref()?;
        let &[(axis, _)] = &table.axes[..] else { return None };
        let (stride, len) = match self.mapping.fates[axis] {
            _ if self.maps().any(|(codes, _)| codes.stride(axis) > 0) => return None,
            Fate::Kept(kept) => (self.strides[kept], self.slab[kept].len()),
            Fate::Reduced => (1, 1),
            Fate::Grouped(partition) => (self.spans[partition].stride, self.spans[partition].len),
        };
        let (take, place) = (&self.takes[axis], self.weight_offsets(table));
        let mut bins = vec![(Exact::default(), 0); len as usize];
        for position in (0..take.len()).map(|n| take.target(n)) {
            let offset = self.offset(axis, position);
            if offset < NOWHERE {
                let (mass, size) = &mut bins[(offset / stride) as usize];
                mass.add(table.values[place(axis, position) as usize]);
                *size += 1;
            }
        }
        Some(Masses { stride, bins })
    }
}

impl SlabAxes {
    #[inline]
    fn of(&self, code: u32) -> u64 {
        self.offsets.get(code as usize).copied().unwrap_or(NOWHERE)
    }
}

/// For each offset along the axis of the weights: their sum there, and how many they are.
pub struct Masses {
    stride: u64,
    bins: Vec<(Exact, u64)>,
}

impl Masses {
    /// The weight in a cell that has `depth` elements.
    pub fn of(&self, cell: usize, depth: u64) -> Exact {
        let (mass, size) = &self.bins[cell / self.stride as usize % self.bins.len()];
        let mut total = Exact::default();
        mass.parts().for_each(|part| total.add_times(part, depth / size));
        total
    }
}
