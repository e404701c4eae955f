//! The selections in a virtual dataset's mappings. Only boxes and grids of boxes are read.

use std::collections::BTreeSet;

use super::cursor::Cursor;
use crate::error::{Error, Result, bail, ensure, error};
use crate::grid::{MAX_RANK, volume};

/// Blocks of indices along one axis, each `stride` after the last. Blocks that touch are one.
#[derive(Clone, Copy)]
pub struct StridedBlocks {
    pub start: u64,
    pub stride: u64,
    pub block: u64,
    /// How many indices there are in all, or `None` if they go on without end.
    pub len: Option<u64>,
}

impl StridedBlocks {
    pub fn span(start: u64, len: u64) -> Self {
        Self { start, stride: u64::MAX, block: u64::MAX, len: Some(len) }
    }

    fn new(start: u64, stride: u64, count: Option<u64>, block: Option<u64>) -> Result<Self> {
        let len = count.zip(block).map(|(count, block)| count.saturating_mul(block));
        let Some(block) = block.filter(|_| count != Some(1)) else {
            return Ok(Self { len, ..Self::span(start, 0) });
        };
        ensure!((1..=stride).contains(&block), Damaged, "the blocks of a selection overlap");
        Ok(Self { start, stride, block, len })
    }

    pub fn is_contiguous(&self) -> bool {
        self.stride == self.block
    }

    /// The index that is selected `n`th.
    pub fn get(&self, n: u64) -> u64 {
        let blocks = (n / self.block).saturating_mul(self.stride);
        self.start.saturating_add(blocks).saturating_add(n % self.block)
    }

    /// How many selected indices are below `end`.
    pub fn count_below(&self, end: u64) -> u64 {
        let past = end.saturating_sub(self.start);
        let count = past / self.stride * self.block + (past % self.stride).min(self.block);
        count.min(self.len.unwrap_or(count))
    }

    pub fn contains(&self, index: u64) -> bool {
        self.count_below(index + 1) > self.count_below(index)
    }

    /// One past the last index, if there is a last.
    pub fn end(&self) -> u64 {
        self.len.and_then(|len| len.checked_sub(1)).map_or(0, |n| self.get(n).saturating_add(1))
    }
}

#[derive(Clone)]
pub enum DataspaceSelection {
    Nothing,
    All,
    Grid(Vec<StridedBlocks>),
}

pub fn not_boxes() -> Error {
    error!(
        Unsupported,
        "virtual datasets whose mappings are not between like boxes are not supported"
    )
}

impl DataspaceSelection {
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let (kind, version) = (cursor.u32()?, cursor.u32()?);
        let (is_regular, width) = match (kind, version) {
            (0, 1) => return cursor.skip(8).map(|_| Self::Nothing),
            (3, 1) => return cursor.skip(8).map(|_| Self::All),
            (1, _) => return Err(not_boxes()),
            (2, 1) => cursor.skip(8).map(|_| (false, 4))?,
            (2, 2) => (cursor.u8()? & 1 != 0, cursor.skip(4).map(|_| 8)?),
            (2, 3) => (cursor.u8()? & 1 != 0, cursor.u8()?.into()),
            _ => bail!(Damaged, "a selection is not valid"),
        };
        let rank = cursor.u32()? as usize;
        ensure!((1..=MAX_RANK).contains(&rank) && width > 0, Damaged, "a selection is not valid");
        if !is_regular {
            return listed(cursor, rank, width);
        }
        let axes = (0..rank).map(|_| {
            let (start, stride) = (cursor.uint(width)?, cursor.uint(width)?);
            StridedBlocks::new(start, stride, cursor.optional(width)?, cursor.optional(width)?)
        });
        axes.collect::<Result<_>>().map(Self::Grid)
    }

    /// The blocks along each axis of an array of this shape.
    pub fn axes(&self, shape: &[u64]) -> Result<Vec<StridedBlocks>> {
        let axes: Vec<_> = match self {
            Self::Grid(axes) => axes.clone(),
            Self::All => shape.iter().map(|&len| StridedBlocks::span(0, len)).collect(),
            Self::Nothing => shape.iter().map(|_| StridedBlocks::span(0, 0)).collect(),
        };
        let (own, rank) = (axes.len(), shape.len());
        ensure!(own == rank, Damaged, "a mapping selects along {own} axes of an array with {rank}");
        Ok(axes)
    }
}

/// Old versions list every box, by its first and last corner, even where they form a grid.
fn listed(cursor: &mut Cursor, rank: usize, width: usize) -> Result<DataspaceSelection> {
    let (count, mut axes) = (cursor.uint(width)?, vec![BTreeSet::new(); rank]);
    for _ in 0..count {
        let corners = (0..2 * rank).map(|_| cursor.uint(width)).collect::<Result<Vec<_>>>()?;
        for (axis, spans) in axes.iter_mut().enumerate() {
            let (first, last) = (corners[axis], corners[rank + axis]);
            ensure!(first <= last, Damaged, "a selection is not valid");
            spans.insert((first, (last - first).saturating_add(1)));
        }
    }
    if count == 0 {
        return Ok(DataspaceSelection::Nothing);
    }
    let regular = |spans: BTreeSet<(u64, u64)>| {
        let spans = Vec::from_iter(spans);
        let (start, block) = spans[0];
        let stride = spans.get(1).map_or(block, |next| next.0 - start);
        let is_even =
            spans.windows(2).all(|pair| (pair[1].0 - pair[0].0, pair[1].1) == (stride, block));
        match is_even {
            true => StridedBlocks::new(start, stride, Some(spans.len() as u64), Some(block)),
            false => Err(not_boxes()),
        }
    };
    if volume(axes.iter().map(|spans| spans.len() as u64)) != count {
        return Err(not_boxes());
    }
    axes.into_iter().map(regular).collect::<Result<_>>().map(DataspaceSelection::Grid)
}
