//! The cells of a slab, behind a lock for each stripe of them, so that all threads can add to them.

use parking_lot::{Mutex, MutexGuard};

use super::cells::NOWHERE;
use super::fold::{Batch, Cell, Fold, Partial};
use crate::array::append;

/// The cells behind one lock.
const STRIPE: usize = 1 << 11;
/// Few cells are kept once for each thread, up to this many in all, since sharing them is slow.
const MOST_COPIED: usize = 1 << 17;
/// This many elements of a batch show whether it keeps changing between stripes.
const SAMPLE: usize = 512;

/// Empty until it is first used, so that the threads share the work of clearing memory.
type Stripe<P> = Mutex<Vec<Cell<P>>>;

pub struct Stripes<P> {
    count: usize,
    /// Each has every cell. They are merged at the end.
    copies: Vec<Vec<Stripe<P>>>,
}

impl<P: Partial> Stripes<P> {
    pub fn new(count: usize, threads: usize) -> Self {
        let copy = |_| (0..count.div_ceil(STRIPE)).map(|_| Stripe::default()).collect();
        Self { count, copies: (0..(MOST_COPIED / count).clamp(1, threads)).map(copy).collect() }
    }

    pub fn writer(&self) -> StripeWriter<'_, P> {
        let thread = tokio::runtime::worker_index().unwrap_or(0);
        StripeWriter {
            stripes: &self.copies[thread % self.copies.len()],
            count: self.count,
            held: None,
        }
    }

    /// Takes the cells out, in order.
    pub fn drain(&self) -> impl Iterator<Item = Cell<P>> {
        (0..self.count.div_ceil(STRIPE)).flat_map(|n| {
            let mut used = self.copies.iter().map(|copy| std::mem::take(&mut *copy[n].lock()));
            let mut cells = used.find(|cells| !cells.is_empty()).unwrap_or_default();
            for others in used {
                let pairs = cells.iter_mut().zip(others);
                pairs.for_each(|(cell, other)| cell.merge(&other.partial, other.seen));
            }
            cells.resize_with(STRIPE.min(self.count - n * STRIPE), Cell::default);
            cells
        })
    }
}

/// Keeps a stripe locked for as long as cells lie in it.
pub struct StripeWriter<'a, P> {
    stripes: &'a [Stripe<P>],
    count: usize,
    held: Option<(usize, MutexGuard<'a, Vec<Cell<P>>>)>,
}

impl<P: Partial> StripeWriter<'_, P> {
    #[inline]
    fn stripe(&mut self, stripe: usize) -> &mut [Cell<P>] {
        self.held.take_if(|held| held.0 != stripe);
        let lock = || {
            let mut cells = self.stripes[stripe].lock();
            cells.resize_with(STRIPE.min(self.count - stripe * STRIPE), Cell::default);
            (stripe, cells)
        };
        &mut self.held.get_or_insert_with(lock).1
    }

    /// `None` for an element that is in no cell.
    #[inline]
    pub fn cell(&mut self, cell: u64) -> Option<&mut Cell<P>> {
        (cell < NOWHERE).then(|| &mut self.stripe(stripe(cell))[cell as usize % STRIPE])
    }

    /// Adds each element of `batch` to its own one of `cells`.
    pub fn scatter(&mut self, fold: &Fold<P>, batch: Batch, cells: &[u64]) {
        let sample = cells.iter().filter(|&&cell| cell < NOWHERE).take(SAMPLE).copied().map(stripe);
        let changes = sample.clone().zip(sample.skip(1)).filter(|(a, b)| a != b).count();
        if changes < SAMPLE / 8 {
            return self.in_order(fold, batch, cells);
        }
        // Sorted by stripe, they take each lock once.
        let order = by_stripe(cells, self.stripes.len());
        let (mut elements, item) = (Vec::new(), fold.item);
        append(&mut elements, order.iter().map(|&n| &batch.elements[n * item..][..item]), item);
        let weights: Vec<_> = order.iter().map_while(|&n| batch.weights.get(n).copied()).collect();
        let cells: Vec<_> = order.iter().map(|&n| cells[n]).collect();
        self.in_order(fold, Batch { elements: &elements, weights: &weights }, &cells);
    }

    fn in_order(&mut self, fold: &Fold<P>, batch: Batch, cells: &[u64]) {
        let mut done = cells.iter().take_while(|&&cell| cell >= NOWHERE).count();
        while let Some(&cell) = cells.get(done) {
            let (rest, first) =
                (batch.part(done, cells.len() - done, fold.item), stripe(cell) * STRIPE);
            done += (fold.scatter)(rest, &cells[done..], self.stripe(stripe(cell)), first as u64);
        }
    }
}

#[inline]
fn stripe(cell: u64) -> usize {
    cell as usize / STRIPE
}

/// A counting sort of the elements that are in a cell.
fn by_stripe(cells: &[u64], stripes: usize) -> Vec<usize> {
    let placed = || cells.iter().copied().enumerate().filter(|pair| pair.1 < NOWHERE);
    let mut starts = vec![0; stripes + 1];
    placed().for_each(|(_, cell)| starts[stripe(cell) + 1] += 1);
    (1..starts.len()).for_each(|n| starts[n] += starts[n - 1]);
    let mut order = vec![0; starts[stripes]];
    for (n, cell) in placed() {
        let start = &mut starts[stripe(cell)];
        (order[*start], *start) = (n, *start + 1);
    }
    order
}
