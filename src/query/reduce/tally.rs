//! The sink that folds pieces into one partial result per cell of a slab.
//!
//! A batch is summarised without a lock, and then merged. The array's fill value is not merged as it
//! comes: a cell gets it at the end, for all that it has not seen. That is why absent chunks, and
//! the gaps of a sparse matrix, cost nothing. With weights, a cell of a sparse matrix gets the fill
//! value for its whole weight, and each stored entry takes its own share of that back.

use std::sync::Arc;

use foldhash::HashMap;

use super::cells::{Cells, Masses};
use super::fold::{Batch, Cell, Fold, Partial};
use super::stripes::Stripes;
use crate::array::{
    ArrayInfo, DataType, Number, Piece, Sink, SparsePiece, View, batch, with_number,
};
use crate::error::{Result, ensure};
use crate::grid::{Take, Takes};

/// The most elements summarised at once: few enough to stay in the CPU's cache.
pub const BATCH: u64 = 1 << 15;
/// The most elements that are sorted into groups at once.
const GROUPED: u64 = 1 << 22;
/// Rows shorter than this are quicker to transpose than to summarise one by one.
const SHORT_ROW: u64 = 64;
/// A piece is split by group only into parts of about this many elements, or more.
const SMALL_PART: u64 = 512;

pub struct Tally<P> {
    fold: Fold<P>,
    dtype: DataType,
    fill: Arc<[u8]>,
    pub cells: Cells,
    /// Set if there are weights, and the fill value is added at the end.
    masses: Option<Masses>,
    stripes: Stripes<P>,
}

/// Part of a piece whose positions along the `deep` axes all go to the same cells.
struct FoldBlock<'a> {
    takes: &'a [Take],
    wide: &'a [usize],
    deep: &'a [usize],
}

fn picked<T: Clone>(all: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| all[axis].clone()).collect()
}

/// The axis along which a piece's elements lie closest together.
fn fastest(Piece { takes, view }: &Piece) -> Option<usize> {
    let moving = (0..takes.len()).filter(|&axis| takes[axis].len() > 1);
    moving.min_by_key(|&axis| view.layout.strides[axis].unsigned_abs())
}

impl<P: Partial> Tally<P> {
    /// `info` describes the array that is reduced.
    pub fn new(
        fold: Fold<P>,
        info: &ArrayInfo,
        is_sparse: bool,
        cells: Cells,
        threads: usize,
    ) -> Self {
        let masses = is_sparse.then(|| cells.masses()).flatten();
        let stripes = Stripes::new(cells.count, threads);
        Self { fold, dtype: info.dtype.clone(), fill: info.fill.clone(), cells, masses, stripes }
    }

    /// Visits the finished cells in order, each with its number of elements.
    pub fn finish(&self, mut visit: impl FnMut(&P, u64) -> Result<()>) -> Result<()> {
        let mut cells = self.stripes.drain().enumerate();
        self.cells.each_depth(&mut |depth| {
            let (number, mut cell) = cells.next().unwrap_or_default();
            if let Some(masses) = &self.masses {
                for weight in masses.of(number, depth).parts() {
                    let batch = Batch { elements: &self.fill, weights: &[weight] };
                    let cell = std::slice::from_mut(&mut cell);
                    (self.fold.scatter)(batch, &[0], cell, 0);
                }
            } else if !P::IS_WEIGHTED && cell.seen < depth {
                (self.fold.add_times)(&mut cell.partial, &self.fill, depth - cell.seen);
            }
            visit(&cell.partial, depth)
        })
    }

    /// Whether the cells get this element at the end, wherever they have seen no other.
    fn is_implied(&self, element: &[u8]) -> bool {
        *element == *self.fill && (!P::IS_WEIGHTED || self.masses.is_some())
    }

    fn number(&self, element: &[u8]) -> f64 {
        with_number!(self.dtype, T => T::read(element).to_f64(), else 0.0)
    }

    /// Cuts `takes` wherever a group ends, unless that would leave parts too small to be quick.
    fn each_block(&self, takes: &[Take], fastest: Option<usize>, visit: &mut dyn FnMut(FoldBlock)) {
        let most = if self.cells.has_groups() { GROUPED } else { u64::MAX };
        for mut takes in batch::parts(takes, most) {
            let (mut wide, mut deep, mut splits) = (Vec::new(), Vec::new(), Vec::new());
            let mut room = batch::count(&takes) / SMALL_PART;
            for (axis, take) in takes.iter().enumerate() {
                let rows = if fastest == Some(axis) { take.len() / SHORT_ROW } else { u64::MAX };
                let Some(parts) = self.cells.split(axis, take, room.min(rows).max(1)) else {
                    wide.push(axis);
                    continue;
                };
                room /= parts.len().max(1) as u64;
                deep.push(axis);
                splits.push(parts);
            }
            for mut number in 0..splits.iter().map(Vec::len).product() {
                for (&axis, parts) in deep.iter().zip(&splits).rev() {
                    takes[axis] = parts[number % parts.len()].clone();
                    number /= parts.len();
                }
                visit(FoldBlock { takes: &takes, wide: &wide, deep: &deep });
            }
        }
    }

    /// What the deep axes of a block add to the number of each cell.
    fn base(&self, FoldBlock { takes, deep, .. }: &FoldBlock) -> u64 {
        deep.iter().map(|&axis| self.cells.offset(axis, takes[axis].target(0))).sum()
    }

    /// Visits the cells of `takes`, perhaps more than once, with how many positions they get.
    fn each_cell(&self, takes: &[Take], mut visit: impl FnMut(u64, u64)) {
        let mut cells = Vec::new();
        self.each_block(takes, None, &mut |block| {
            let depth = batch::count(&picked(block.takes, block.deep));
            for part in batch::parts(&picked(block.takes, block.wide), BATCH) {
                self.cells.list(block.wide, &part, self.base(&block), &mut cells);
                cells.iter().for_each(|&cell| visit(cell, depth));
            }
        });
    }

    fn add_times(&self, cell: Option<&mut Cell<P>>, element: &[u8], times: u64) {
        if let Some(cell) = cell {
            (self.fold.add_times)(&mut cell.partial, element, times);
            cell.seen += times;
        }
    }

    /// Adds every element of a piece, with its weight times `sign`.
    fn add(&self, piece: &Piece, sign: f64) {
        let (fastest, fold) = (fastest(piece), &self.fold);
        let (mut partials, mut cells, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        self.each_block(piece.takes, fastest, &mut |block| {
            // A batch is a matrix with a row for each cell, or a column, whichever suits the storage.
            let by_rows = fastest.is_some_and(|axis| block.deep.contains(&axis))
                && batch::count(&picked(block.takes, block.deep)) >= SHORT_ROW;
            let cut_order = [block.wide, block.deep].concat();
            let turn = if by_rows { 0 } else { block.wide.len() };
            let order = [&cut_order[turn..], &cut_order[..turn]].concat();
            let mut layout = piece.view.layout.clone();
            layout.strides = picked(&layout.strides, &order).into();
            let view = View { layout, ..piece.view };

            // Cutting between cells first leaves few merges for each.
            for part in batch::parts(&picked(block.takes, &cut_order), BATCH) {
                let (wide, deep) = part.split_at(block.wide.len());
                let turned: Takes = part[turn..].iter().chain(&part[..turn]).cloned().collect();
                self.cells.list(block.wide, wide, self.base(&block), &mut cells);
                self.cells.weigh(&order, &turned, sign, &mut weights);
                let (width, depth) = (cells.len(), batch::count(deep) as usize);
                batch::packed(&batch::narrowed(&view, &turned), fold.item, |elements| {
                    let matrix = Batch { elements, weights: &weights };
                    if depth == 1 {
                        self.stripes.writer().scatter(fold, matrix, &cells);
                    } else if by_rows || width == 1 {
                        let rows = (0..width).map(|n| matrix.part(n * depth, depth, fold.item));
                        partials.extend(rows.map(fold.all));
                    } else {
                        (fold.columns)(matrix, width, &mut partials);
                    }
                });
                let mut writer = self.stripes.writer();
                for (partial, &cell) in partials.iter().zip(&cells) {
                    writer
                        .cell(cell)
                        .into_iter()
                        .for_each(|cell| cell.merge(partial, depth as u64));
                }
                partials.clear();
            }
        });
    }

    fn add_constant(&self, takes: &[Take], element: &[u8], sign: f64) {
        if !P::IS_WEIGHTED {
            let mut writer = self.stripes.writer();
            self.each_cell(takes, |cell, times| self.add_times(writer.cell(cell), element, times));
        } else if !self.number(element).is_nan() {
            self.add(&Piece { takes, view: View::constant(element, takes.len()) }, sign);
        }
    }

    /// Adds the fill value of a piece in its gaps, if there are no weights.
    fn add_gaps(&self, piece: &SparsePiece) {
        let (mut gaps, mut stored) = (HashMap::<u64, u64>::default(), Vec::new());
        self.each_cell(piece.takes, |cell, times| *gaps.entry(cell).or_default() += times);
        self.cells.list_entries(piece.positions, &mut stored);
        for cell in stored {
            gaps.entry(cell).and_modify(|times| *times = times.saturating_sub(1));
        }
        let mut writer = self.stripes.writer();
        for (cell, times) in gaps {
            self.add_times(writer.cell(cell), piece.fill, times);
        }
    }
}

impl<P: Partial> Sink for Tally<P> {
    fn put(&self, piece: &Piece) -> Result<()> {
        match batch::constant(piece, self.fold.item) {
            Some(element) if self.is_implied(element) => return Ok(()),
            Some(element) => self.add_constant(piece.takes, element, 1.0),
            None => self.add(piece, 1.0),
        }
        if self.masses.is_some() {
            self.add_constant(piece.takes, &self.fill, -1.0);
        }
        Ok(())
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let (fold, mut fills) = (&self.fold, Vec::new());
        if P::IS_WEIGHTED {
            let is_finite = !self.number(piece.fill).is_infinite();
            ensure!(is_finite, BadRequest, "weights: the matrix has an infinite fill value");
            self.put(&Piece { takes: piece.takes, view: View::constant(piece.fill, 2) })?;
            fills = piece.fill.repeat(piece.positions.len().min(BATCH as usize));
        } else if !self.is_implied(piece.fill) {
            self.add_gaps(piece);
        }
        let (mut cells, mut weights) = (Vec::new(), Vec::new());
        let values = piece.values.chunks(BATCH as usize * fold.item);
        for (positions, elements) in piece.positions.chunks(BATCH as usize).zip(values) {
            self.cells.list_entries(positions, &mut cells);
            self.cells.weigh_entries(positions, &mut weights);
            let mut writer = self.stripes.writer();
            writer.scatter(fold, Batch { elements, weights: &weights }, &cells);
            if P::IS_WEIGHTED {
                weights.iter_mut().for_each(|weight| *weight = -*weight);
                writer.scatter(fold, Batch { elements: &fills, weights: &weights }, &cells);
            }
        }
        Ok(())
    }
}
