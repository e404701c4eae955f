//! One array of a collection as a join: a cell for each member, or for the lack of one.

use std::sync::Arc;

use super::held::counted;
use super::layout::Arrangement;
use super::member::{Member, Opener, Readable};
use super::survey::{Form, Runs};
use crate::array::{ArrayInfo, DataType};
use crate::dataset::time::Units;
use crate::error::Result;
use crate::grid::{Along, Axis, Place, Places, Take, Window};
use crate::read::{Join, Mapped, Part, Parts, Reading, SharedValues};
use crate::store::Origin;

/// Which of a member's values are joined.
#[derive(Clone, Copy)]
pub enum Mode {
    Stored,
    Decoded,
    /// Dates, counted in these units.
    Dates(Units),
}

struct MemberEntry {
    member: Arc<Member>,
    slot: usize,
    combination: u64,
    start: u64,
    len: u64,
    skipped: u64,
}

/// Which member holds what of one array.
pub struct MemberCells {
    opener: Arc<Opener>,
    origin: Origin,
    /// In order of combination and start.
    entries: Vec<MemberEntry>,
    /// The lengths of the axes that fields add.
    leading: Vec<u64>,
    /// The joined axis, among the members' own.
    axis: Option<usize>,
    /// Cut wherever a member begins or ends.
    grid: Vec<Axis>,
    /// The members' chunks, and the units in which they are read.
    pub chunks: Vec<Axis>,
    tiles: Vec<Axis>,
    is_sparse: bool,
}

impl MemberCells {
    pub fn new(
        opener: &Arc<Opener>,
        arrangement: &Arrangement,
        leading: Vec<u64>,
    ) -> Result<Arc<Self>> {
        let Arrangement { first, placed, axis, extent, .. } = arrangement;
        let mut cuts: Vec<_> = placed
            .iter()
            .flat_map(|one| [one.start, one.start + one.len])
            .chain([0, *extent])
            .collect();
        cuts.sort_unstable();
        cuts.dedup();
        let axes = |own: &dyn Fn(usize, u64) -> Result<Axis>| -> Result<Vec<Axis>> {
            let own = first.form.shape.iter().enumerate().map(|(n, &len)| own(n, len));
            leading.iter().map(|&len| Axis::regular(len, 1)).chain(own).collect()
        };
        let grid = axes(&|n, len| match Some(n) == *axis {
            true => Axis::new(*extent, cuts.windows(2).map(|pair| (pair[1] - pair[0], 1))),
            false => Axis::whole(len),
        })?;
        let inside = |runs: fn(&Form) -> &Runs| {
            axes(&|n, len| match Some(n) == *axis {
                true => end_to_end(arrangement, |form| &runs(form)[n]),
                false => regular_if_possible(len, &runs(first.form)[n]),
            })
        };
        let (chunks, tiles) = (inside(|form| &form.grid)?, inside(|form| &form.tiles)?);
        let origins = placed.iter().map(|one| one.instance.member.source.store.origin());
        let origin = origins.max_by_key(|origin| origin.remote).unwrap_or(Origin::MEMORY);
        let entries = placed.iter().map(|one| {
            let (member, slot) = (one.instance.member.clone(), one.instance.slot);
            MemberEntry {
                member,
                slot,
                combination: one.combination,
                start: one.start,
                len: one.len,
                skipped: one.skipped,
            }
        });
        let is_sparse = leading.is_empty() && placed.iter().all(|one| one.instance.form.is_sparse);
        let (opener, entries, axis) = (opener.clone(), entries.collect(), *axis);
        Ok(Arc::new(Self {
            opener,
            origin,
            entries,
            leading,
            axis,
            grid,
            chunks,
            tiles,
            is_sparse,
        }))
    }

    pub fn shape(&self) -> Vec<u64> {
        self.grid.iter().map(Axis::extent).collect()
    }

    pub fn is_sparse(&self) -> bool {
        self.is_sparse
    }

    pub fn join(self: &Arc<Self>, info: ArrayInfo, mode: Mode) -> SharedValues {
        let parts = MemberParts { cells: self.clone(), mode };
        let join = Join::new(info, self.grid.clone(), parts).tiled(self.tiles.clone());
        // Surveys do not say how full matrices are, so their work is taken as a typical one's.
        Arc::new(if self.is_sparse { join.sparse(0.5) } else { join })
    }

    /// The member that fills the cell at `place`, and where in the member the cell begins.
    fn entry(&self, place: &Place) -> Option<(&MemberEntry, u64)> {
        let leading = self.leading.iter().zip(&place.0);
        let combination = leading.fold(0, |sum, (len, hit)| sum * len + hit.start);
        let position = self.axis.map_or(0, |axis| place.0[self.leading.len() + axis].start);
        let after = self
            .entries
            .partition_point(|entry| (entry.combination, entry.start) <= (combination, position));
        let entry = self.entries[..after].last()?;
        let is_inside = entry.combination == combination && position < entry.start + entry.len;
        is_inside.then(|| (entry, position - entry.start + entry.skipped))
    }

    /// The names of the members that hold some of `takes`, among the first `most` cells.
    pub fn names(&self, takes: &[Take], most: usize) -> Vec<Arc<str>> {
        let entries =
            Places::new(&self.grid, takes).take(most).filter_map(|place| self.entry(&place));
        let mut names: Vec<_> = entries.map(|(entry, _)| entry.member.name.clone()).collect();
        names.dedup();
        names
    }
}

/// Runs whose last chunk was clipped, as the regular axis that they came from.
fn regular_if_possible(extent: u64, runs: &[(u64, u64)]) -> Result<Axis> {
    match runs {
        &[(edge, _), (last, 1)] if last < edge => Axis::regular(extent, edge),
        _ => Axis::new(extent, runs.iter().copied()),
    }
}

/// The joined axis, cut as the members cut it. Where combinations differ, the earlier one decides.
fn end_to_end(arrangement: &Arrangement, runs: impl Fn(&Form) -> &Vec<(u64, u64)>) -> Result<Axis> {
    let mut placed: Vec<_> = arrangement.placed.iter().filter(|one| one.skipped == 0).collect();
    placed.sort_by_key(|one| one.start);
    let (mut all, mut end) = (Vec::new(), 0);
    for one in placed {
        if one.start >= end {
            all.extend((one.start > end).then(|| (one.start - end, 1)));
            all.extend(runs(one.instance.form));
            end = one.start + one.len;
        }
    }
    all.extend((arrangement.extent > end).then(|| (arrangement.extent - end, 1)));
    Axis::new(arrangement.extent, all)
}

struct MemberParts {
    cells: Arc<MemberCells>,
    mode: Mode,
}

impl MemberParts {
    fn part(&self, entry: &MemberEntry, offset: u64, array: &Readable) -> Part {
        let values = match (self.mode, &array.dates) {
            (Mode::Stored, _) => array.stored.clone(),
            (Mode::Dates(to), Some((from, values))) => recounted(values.clone(), *from, to),
            _ => array.decoded.clone(),
        };
        let MemberCells { leading, axis, .. } = &*self.cells;
        let along = |n| Along {
            axis: Some(leading.len() + n),
            start: if Some(n) == *axis { offset } else { 0 },
            step: 1,
        };
        let window: Window = (0..values.info().shape.len()).map(along).collect();
        Part { name: entry.member.name.clone(), values, window }
    }
}

fn recounted(values: SharedValues, from: Units, to: Units) -> SharedValues {
    let dtype = values.info().dtype.clone();
    let convert = move |elements: &[u8], out: &mut [u8]| {
        for (instant, out) in
            from.instants(&dtype, elements).into_iter().zip(out.chunks_exact_mut(8))
        {
            out.copy_from_slice(&counted(to, instant).to_le_bytes());
        }
        Ok(())
    };
    Mapped::over(values, DataType::Float64, Box::new(convert))
}

#[async_trait::async_trait]
impl Parts for MemberParts {
    fn origin(&self) -> Origin {
        let first = self.cells.entries.first().map(|entry| entry.member.source.store.origin());
        Origin { slow: first.is_some_and(|origin| origin.slow), ..self.cells.origin }
    }

    async fn open(&self, reading: &Reading, place: &Place) -> Result<Option<Part>> {
        let Some((entry, offset)) = self.cells.entry(place) else { return Ok(None) };
        let array = self.cells.opener.open(reading, &entry.member, entry.slot).await?;
        Ok(Some(self.part(entry, offset, &array.value)))
    }

    fn opened(&self, reading: &Reading, place: &Place) -> Option<Option<Part>> {
        let Some((entry, offset)) = self.cells.entry(place) else { return Some(None) };
        let array = self.cells.opener.opened(reading, &entry.member, entry.slot)?;
        Some(Some(self.part(entry, offset, &array.value)))
    }
}
