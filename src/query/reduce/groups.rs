//! Which group each selected element is in, and what it weighs.
//!
//! Both go by position in the selection, and not by index in the array.

use std::ops::Range;

use crate::error::{Result, bail, ensure};
use crate::grid::{Axis, Places, Take, volume};

/// The most groups that labels may form on the same axes.
pub const MOST_GROUPS: u64 = 1_000_000;
/// The code of an element that is left out.
pub const NO_GROUP: u32 = u32::MAX;

/// A value for each position on some axes, in C order.
#[derive(Clone)]
pub struct AxisTable<T> {
    /// The axes and their lengths, from the slowest to the fastest.
    pub axes: Vec<(usize, u64)>,
    pub values: Vec<T>,
}

impl<T> AxisTable<T> {
    /// How far apart values lie along `axis`: zero if the table lacks it.
    pub(super) fn stride(&self, axis: usize) -> u64 {
        let place = self.axes.iter().position(|own| own.0 == axis);
        place.map_or(0, |place| volume(self.axes[place + 1..].iter().map(|own| own.1)))
    }

    /// The position on `axis`, which the table has, of each of its values.
    fn positions(&self, axis: usize) -> impl Iterator<Item = u64> + use<T> {
        let len = self.axes.iter().find(|own| own.0 == axis).map_or(1, |own| own.1);
        let stride = self.stride(axis) as usize;
        let once = (0..len).flat_map(move |position| std::iter::repeat_n(position, stride));
        once.cycle().take(self.values.len())
    }

    fn holds<U>(&self, other: &AxisTable<U>) -> bool {
        other.axes.iter().all(|axis| self.axes.contains(axis))
    }

    /// For each of our values, the one of `other` at the same place. We have all of its axes.
    fn aligned<'a, U: Copy>(
        &self,
        other: &'a AxisTable<U>,
    ) -> impl Iterator<Item = U> + use<'a, T, U> {
        let mut places = vec![0; self.values.len()];
        for &(axis, _) in &other.axes {
            let stride = other.stride(axis);
            places.iter_mut().zip(self.positions(axis)).for_each(|(place, n)| *place += n * stride);
        }
        places.into_iter().map(|place| other.values[place as usize])
    }
}

/// The groups of one term of `by`, which become one axis of the result.
pub enum Groups {
    /// Every `size` consecutive positions of an axis.
    Blocks { axis: usize, size: u64 },
    /// Each position's group, from 0 to `count`, or [`NO_GROUP`].
    Coded { codes: AxisTable<u32>, count: u64 },
}

impl Groups {
    /// How many codes there are.
    pub fn size(&self) -> u64 {
        if let Self::Coded { codes, .. } = self { codes.values.len() as u64 } else { 0 }
    }

    pub fn axes(&self) -> Vec<usize> {
        match self {
            Self::Blocks { axis, .. } => vec![*axis],
            Self::Coded { codes, .. } => codes.axes.iter().map(|axis| axis.0).collect(),
        }
    }
}

/// The groups of all the terms that share an axis: every combination of theirs, in C order.
pub struct Partition {
    pub groups: Groups,
    /// The number of each term, and how many groups it has.
    pub terms: Vec<(usize, u64)>,
    /// The positions in each coded group.
    sizes: Vec<u64>,
    /// If the codes lie along one axis: where each group begins and ends in the take of that axis.
    extents: Vec<Range<u64>>,
}

impl Partition {
    /// Narrows the selection's `takes`, where much of it is in no group.
    pub fn all(terms: Vec<Groups>, takes: &mut [Take]) -> Result<Vec<Self>> {
        let mut partitions = Vec::<Self>::new();
        for (term, groups) in terms.into_iter().enumerate() {
            let (axes, count) = match groups {
                Groups::Blocks { axis, size } => (vec![axis], takes[axis].len().div_ceil(size)),
                Groups::Coded { count, .. } => (groups.axes(), count),
            };
            let mut partition = Self::new(groups, vec![(term, count)]);
            let overlaps = |other: &mut Self| other.groups.axes().iter().any(|a| axes.contains(a));
            for earlier in partitions.extract_if(.., overlaps).collect::<Vec<_>>() {
                partition = earlier.crossed(partition)?;
            }
            partitions.push(partition);
        }
        partitions.iter_mut().for_each(|partition| partition.survey(takes));
        Ok(partitions)
    }

    fn new(groups: Groups, terms: Vec<(usize, u64)>) -> Self {
        Self { groups, terms, sizes: Vec::new(), extents: Vec::new() }
    }

    /// Finds the size and the extent of each coded group.
    fn survey(&mut self, takes: &mut [Take]) {
        let Groups::Coded { codes, count } = &self.groups else { return };
        self.sizes.resize(*count as usize, 0);
        let known = codes.values.iter().filter(|&&code| code != NO_GROUP);
        known.for_each(|&code| self.sizes[code as usize] += 1);
        if self.sizes.iter().sum::<u64>() < codes.values.len() as u64 {
            self.narrow(takes, |code| code != NO_GROUP);
        }
        let &[(axis, _)] = &codes.axes[..] else { return };
        self.extents.resize(*count as usize, 0..0);
        for n in 0..takes[axis].len() {
            let code = codes.values[takes[axis].target(n) as usize];
            if let Some(extent) = self.extents.get_mut(code as usize) {
                *extent = if extent.is_empty() { n } else { extent.start }..n + 1;
            }
        }
    }

    fn crossed(self, later: Self) -> Result<Self> {
        let (Groups::Coded { codes: a, count: slow }, Groups::Coded { codes: b, count: fast }) =
            (&self.groups, &later.groups)
        else {
            bail!(BadRequest, "an axis that is cut into blocks cannot be grouped again");
        };
        let (wider, count) = (if a.holds(b) { a } else { b }, slow * fast);
        let nests = wider.holds(a);
        ensure!(nests, BadRequest, "of two terms on one axis, one must have all the other's axes");
        few_enough(count.into())?;
        let crossed = wider
            .aligned(a)
            .zip(wider.aligned(b))
            .map(|(a, b)| if a.max(b) == NO_GROUP { NO_GROUP } else { a * *fast as u32 + b });
        let codes = AxisTable { axes: wider.axes.clone(), values: crossed.collect() };
        let terms = [self.terms, later.terms].concat();
        Ok(Self::new(Groups::Coded { codes, count }, terms))
    }

    pub fn has_empty_groups(&self) -> bool {
        self.sizes.contains(&0)
    }

    /// The positions in a group. `takes` are those of the selection.
    pub fn size(&self, group: u64, takes: &[Take]) -> u64 {
        match self.groups {
            Groups::Blocks { axis, size } => size.min(takes[axis].len() - group * size),
            Groups::Coded { .. } => self.sizes[group as usize],
        }
    }

    /// The part of an axis's `take` that the blocks `wanted` hold.
    pub fn narrow_to_blocks(take: &Take, size: u64, wanted: Range<u64>) -> Take {
        let (start, end) = (wanted.start * size, take.len().min(wanted.end.saturating_mul(size)));
        match take {
            Take::Even { backward: false, .. } => take.part(start..end, 0),
            Take::Even { .. } => take.part(take.len() - end..take.len() - start, 0),
            Take::Listed { .. } => narrowed(take, |position| (start..end).contains(&position)),
        }
    }

    /// Narrows the selection's `takes` to about what the coded groups that are wanted need.
    pub fn narrow(&self, takes: &mut [Take], is_wanted: impl Fn(u32) -> bool) {
        let Groups::Coded { codes, .. } = &self.groups else { return };
        if !self.extents.is_empty() {
            // A slab of a few periods does not look at all the labels.
            let extents = (0..)
                .zip(&self.extents)
                .filter(|(code, extent)| !extent.is_empty() && is_wanted(*code));
            let hull = extents
                .map(|pair| pair.1.clone())
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            let take = &mut takes[codes.axes[0].0];
            let near = hull.map_or(Take::span(0..0, 0), |hull| take.part(hull, 0));
            *take = narrowed(&near, |position| is_wanted(codes.values[position as usize]));
            return;
        }
        for &(axis, len) in &codes.axes {
            let mut is_needed = vec![false; len as usize];
            for (position, &code) in codes.positions(axis).zip(&codes.values) {
                is_needed[position as usize] |= is_wanted(code);
            }
            takes[axis] = narrowed(&takes[axis], |position| is_needed[position as usize]);
        }
    }

    /// For each term, runs of its groups that share no tile of the array with the other runs.
    pub fn tiles(&self, tiles: &[Axis], takes: &[Take]) -> Result<Vec<Axis>> {
        /// Past this many tiles, one that is read twice does not matter.
        const MOST_EXAMINED: u64 = 1 << 16;
        let mut result: Vec<_> =
            self.terms.iter().map(|term| Axis::whole(term.1)).collect::<Result<_>>()?;
        let (&[axis], count) = (&self.groups.axes()[..], self.terms[0].1) else {
            return Ok(result);
        };
        if count == 0 || tiles[axis].touched(&takes[axis]).0 > MOST_EXAMINED {
            return Ok(result);
        }
        let later = volume(self.terms[1..].iter().map(|term| term.1));
        let groups_in = |take: &Take| match &self.groups {
            Groups::Blocks { size, .. } => {
                take.target_hull().map(|hull| (hull.start / size, (hull.end - 1) / size))
            }
            Groups::Coded { codes, .. } => {
                let codes = (0..take.len()).map(|n| codes.values[take.target(n) as usize]);
                let known = codes.filter(|&code| code != NO_GROUP).map(|n| u64::from(n) / later);
                known.clone().min().zip(known.max())
            }
        };
        let places = Places::new(&tiles[axis..=axis], &takes[axis..=axis]);
        let mut spans: Vec<_> = places.filter_map(|place| groups_in(&place.0[0].take)).collect();
        spans.sort_unstable();
        let (mut edges, mut start, mut end) = (Vec::new(), 0, 0);
        for (least, greatest) in spans {
            if least >= end && end > start {
                edges.push((end - std::mem::replace(&mut start, end), 1));
            }
            end = end.max(greatest + 1);
        }
        edges.push((count - start, 1));
        result[0] = Axis::new(count, edges)?;
        Ok(result)
    }
}

pub fn few_enough(groups: u128) -> Result<()> {
    let fits = groups <= MOST_GROUPS.into();
    ensure!(fits, TooLarge, "there would be {groups} groups; the limit is {MOST_GROUPS}");
    Ok(())
}

/// The part of `take` whose positions are needed, with those between them if they are few.
fn narrowed(take: &Take, is_needed: impl Fn(u64) -> bool) -> Take {
    let needed = (0..take.len()).filter(|&n| is_needed(take.target(n)));
    let (Some(first), Some(last)) = (needed.clone().next(), needed.clone().next_back()) else {
        return Take::span(0..0, 0);
    };
    if needed.clone().count() as u64 > (last - first) / 4 * 3 {
        return take.part(first..last + 1, 0);
    }
    Take::listed(needed.map(|n| (take.source(n), take.target(n))).collect())
}
