//! The cells of a slab, behind a lock for each stripe of them, so that all threads can add to them.

use parking_lot::{Mutex, MutexGuard};

use super::cells::NOWHERE;
use super::fold::{Batch, Cell, Entry, Fold, Partial};

/// The cells behind one lock.
const STRIPE: usize = 1 << 11;
/// Few cells are kept once for each thread, up to this many in all, since sharing them is slow.
const MOST_COPIED: usize = 1 << 17;
/// This many elements for one cell are quicker to summarise together than to add one by one.
const LONG_RUN: usize = 48;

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

    pub fn writer(&self) -> Writer<'_, P> {
        let thread = tokio::runtime::worker_index().unwrap_or(0);
        Writer { stripes: &self.copies[thread % self.copies.len()], count: self.count, held: None }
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
pub struct Writer<'a, P> {
    stripes: &'a [Stripe<P>],
    count: usize,
    held: Option<(usize, MutexGuard<'a, Vec<Cell<P>>>)>,
}

impl<P: Partial> Writer<'_, P> {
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
        (cell < NOWHERE).then(|| &mut self.stripe(cell as usize / STRIPE)[cell as usize % STRIPE])
    }

    /// Adds each element of `batch` to its own one of `cells`.
    pub fn scatter(&mut self, fold: &Fold<P>, batch: Batch, cells: &[u64]) {
        let (mut entries, mut start) = (Vec::with_capacity(cells.len()), 0);
        while let Some(&cell) = cells.get(start) {
            let mut len = 1;
            if cells.get(start + LONG_RUN) == Some(&cell) {
                len = cells[start..].iter().take_while(|&&other| other == cell).count();
            }
            if cell < NOWHERE && len > LONG_RUN {
                let partial = (fold.all)(batch.part(start, len, fold.item));
                self.cell(cell).into_iter().for_each(|cell| cell.merge(&partial, len as u64));
            } else if cell < NOWHERE {
                let elements = start as u32..(start + len) as u32;
                elements.for_each(|element| entries.push(Entry { element, cell: cell as u32 }));
            }
            start += len;
        }
        let changes = entries.array_windows().filter(|[a, b]| stripe(a) != stripe(b)).count();
        if changes > entries.len() / 16 {
            entries = by_stripe(entries);
        }
        for run in entries.chunk_by(|a, b| stripe(a) == stripe(b)) {
            let number = stripe(&run[0]);
            (fold.scatter)(batch, run, self.stripe(number), (number * STRIPE) as u32);
        }
    }
}

#[inline]
fn stripe(entry: &Entry) -> usize {
    entry.cell as usize / STRIPE
}

/// A counting sort, after which each lock is taken once.
fn by_stripe(entries: Vec<Entry>) -> Vec<Entry> {
    let mut starts = vec![0; entries.iter().map(stripe).max().unwrap_or(0) + 2];
    entries.iter().for_each(|entry| starts[stripe(entry) + 1] += 1);
    (1..starts.len()).for_each(|n| starts[n] += starts[n - 1]);
    let mut sorted = vec![Entry::default(); entries.len()];
    for entry in entries {
        let start = &mut starts[stripe(&entry)];
        (sorted[*start], *start) = (entry, *start + 1);
    }
    sorted
}
