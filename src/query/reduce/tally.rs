//! The sink that folds pieces into one partial result per cell of a slab.
//!
//! A batch is summarised without a lock, and then merged a stripe of cells at a time. The array's
//! fill value is not merged as it comes: a cell gets it at the end, for all that it has not seen.
//! That is why absent chunks, and the gaps of a sparse matrix, cost nothing.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::fold::{Fold, Partial};
use crate::array::{Layout, Piece, Sink, SparsePiece, View};
use crate::error::Result;
use crate::grid::{Coords, Take, Takes};
use crate::query::batch;

/// The most elements summarised at once: few enough to stay in the CPU's cache.
pub const BATCH: u64 = 1 << 16;
/// The cells behind one lock.
const STRIPE: usize = 1 << 11;
/// Few cells are kept once for each thread, up to this many in all, since sharing them is slow.
const MOST_COPIED: usize = 1 << 17;
/// Rows shorter than this are quicker to transpose than to summarise one by one.
const SHORT_ROW: u64 = 64;

#[derive(Clone, Copy, Default)]
pub struct Cell<P> {
    partial: P,
    /// The elements merged so far, with those that were NaN.
    seen: u64,
}

impl<P: Partial> Cell<P> {
    #[inline]
    fn merge(&mut self, partial: &P, seen: u64) {
        self.partial.merge(partial);
        self.seen += seen;
    }
}

pub struct Tally<P> {
    fold: Fold<P>,
    fill: Arc<[u8]>,
    /// How far apart cells lie along each axis; zero along a reduced one.
    strides: Coords,
    /// The elements that make one cell.
    depth: u64,
    /// Each has every cell. They are merged at the end.
    copies: Vec<Vec<Stripe<P>>>,
}

type Stripe<P> = Mutex<Vec<Cell<P>>>;

/// Merges into cells, keeping a stripe locked for as long as they lie in it.
struct Merger<'a, P> {
    stripes: &'a [Stripe<P>],
    held: Option<(usize, MutexGuard<'a, Vec<Cell<P>>>)>,
}

impl<P: Partial> Merger<'_, P> {
    #[inline]
    fn merge(&mut self, cell: usize, partial: &P, seen: u64) {
        let stripe = cell / STRIPE;
        self.held.take_if(|held| held.0 != stripe);
        let (_, cells) = self.held.get_or_insert_with(|| (stripe, self.stripes[stripe].lock()));
        cells[cell % STRIPE].merge(partial, seen);
    }
}

/// Visits the cells that these takes of kept axes lead to, in C order of the takes.
fn each_cell(takes: &[Take], strides: &[u64], base: u64, visit: &mut impl FnMut(usize)) {
    let Some((take, inner)) = takes.split_first() else { return visit(base as usize) };
    let cells = (0..take.len()).map(|n| base + take.target(n) * strides[0]);
    if inner.is_empty() {
        cells.for_each(|cell| visit(cell as usize));
    } else {
        cells.for_each(|cell| each_cell(inner, &strides[1..], cell, visit));
    }
}

impl<P: Partial> Tally<P> {
    /// Cells in C order of `shape`, which is 1 along the reduced axes.
    pub fn new(fold: Fold<P>, fill: Arc<[u8]>, shape: &[u64], depth: u64, threads: usize) -> Self {
        let packed = Layout::c_order(shape, 1).strides;
        let stride = |(&len, stride): (&u64, i64)| if len == 1 { 0 } else { stride as u64 };
        let cells = shape.iter().product::<u64>() as usize;
        let stripe = |start| Mutex::new(vec![Cell::default(); STRIPE.min(cells - start)]);
        let copy = |_| (0..cells).step_by(STRIPE).map(stripe).collect();
        let copies = (0..(MOST_COPIED / cells).clamp(1, threads)).map(copy).collect();
        Self { fold, fill, strides: shape.iter().zip(packed).map(stride).collect(), depth, copies }
    }

    /// Visits the finished cells in order.
    pub fn finish(&self, mut visit: impl FnMut(&P) -> Result<()>) -> Result<()> {
        for (n, stripe) in self.copies[0].iter().enumerate() {
            let mut cells = std::mem::take(&mut *stripe.lock());
            for copy in &self.copies[1..] {
                for (cell, other) in cells.iter_mut().zip(&*copy[n].lock()) {
                    cell.merge(&other.partial, other.seen);
                }
            }
            for Cell { mut partial, seen } in cells {
                partial.merge(&(self.fold.repeated)(&self.fill, self.depth - seen));
                visit(&partial)?;
            }
        }
        Ok(())
    }

    fn merger(&self) -> Merger<'_, P> {
        let thread = tokio::runtime::worker_index().unwrap_or(0);
        Merger { stripes: &self.copies[thread % self.copies.len()], held: None }
    }

    /// The axes that are kept, and those that are reduced.
    fn axes(&self) -> (Vec<usize>, Vec<usize>) {
        (0..self.strides.len()).partition(|&axis| self.strides[axis] != 0)
    }

    /// Merges `element` for every position of `takes`, less `excepted(cell)` of them in each cell.
    fn put_constant(&self, takes: &[Take], element: &[u8], excepted: impl Fn(usize) -> u64) {
        let (kept, reduced) = self.axes();
        let depth: u64 = reduced.iter().map(|&axis| takes[axis].len()).product();
        let mut merger = self.merger();
        each_cell(&picked(takes, &kept), &picked(&self.strides, &kept), 0, &mut |cell| {
            let times = depth - excepted(cell);
            merger.merge(cell, &(self.fold.repeated)(element, times), times);
        });
    }
}

fn picked<T: Clone>(all: &[T], axes: &[usize]) -> Vec<T> {
    axes.iter().map(|&axis| all[axis].clone()).collect()
}

impl<P: Partial> Sink for Tally<P> {
    fn put(&self, piece: &Piece) -> Result<()> {
        let (Piece { takes, view }, Fold { item, all, columns, .. }) = (piece, self.fold);
        if let Some(element) = batch::constant(piece, item) {
            if *element != *self.fill {
                self.put_constant(takes, element, |_| 0);
            }
            return Ok(());
        }
        // A batch is a matrix with a row for each cell, or a column, whichever suits the storage.
        let (kept, reduced) = self.axes();
        let moving = (0..takes.len()).filter(|&axis| takes[axis].len() > 1);
        let fastest = moving.min_by_key(|&axis| view.layout.strides[axis].unsigned_abs());
        let depth = batch::count(&picked(takes, &reduced));
        let by_rows = fastest.is_some_and(|axis| reduced.contains(&axis)) && depth >= SHORT_ROW;
        let cut_order = [&kept[..], &reduced].concat();
        let turn = if by_rows { 0 } else { kept.len() };
        let mut layout = view.layout.clone();
        layout.strides = picked(&layout.strides, &cut_order).into();
        layout.strides.rotate_left(turn);
        let (view, strides) = (View { layout, ..*view }, picked(&self.strides, &kept));

        let mut partials = Vec::new();
        // Cutting between cells first leaves few merges for each.
        for part in batch::parts(&picked(takes, &cut_order), BATCH) {
            let (cells, deep) = part.split_at(kept.len());
            let (width, depth) = (batch::count(cells) as usize, batch::count(deep));
            let turned: Takes = part[turn..].iter().chain(&part[..turn]).cloned().collect();
            batch::packed(&batch::narrowed(&view, &turned), item, |matrix| {
                if by_rows || width == 1 {
                    partials.extend(matrix.chunks_exact(matrix.len() / width).map(all));
                } else {
                    columns(matrix, width, &mut partials);
                }
            });
            let (mut merger, mut n) = (self.merger(), 0);
            each_cell(cells, &strides, 0, &mut |cell| {
                merger.merge(cell, &partials[n], depth);
                n += 1;
            });
            partials.clear();
        }
        Ok(())
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let (Fold { item, all, repeated, .. }, strides) = (self.fold, &self.strides);
        let cell = |at: &[u64; 2]| (at[0] * strides[0] + at[1] * strides[1]) as usize;
        if *piece.fill != *self.fill {
            let mut stored = HashMap::new();
            piece.positions.iter().for_each(|at| *stored.entry(cell(at)).or_default() += 1);
            self.put_constant(piece.takes, piece.fill, |cell| *stored.get(&cell).unwrap_or(&0));
        }
        let mut values = piece.values;
        for positions in piece.positions.chunks(BATCH as usize) {
            let mut merger = self.merger();
            for run in positions.chunk_by(|a, b| cell(a) == cell(b)) {
                let elements;
                (elements, values) = values.split_at(run.len() * item);
                let partial = if run.len() == 1 { repeated(elements, 1) } else { all(elements) };
                merger.merge(cell(&run[0]), &partial, run.len() as u64);
            }
        }
        Ok(())
    }
}
