//! Partial results that merge to the same bits in any order, and the loops that make them.
//! NaN is skipped; infinities are not.

use std::array::from_fn;
use std::marker::PhantomData;

use super::cells::NOWHERE;
use crate::array::Number;

/// This many elements for one cell are quicker to summarise together than to add one by one.
const LONG_RUN: usize = 48;

/// Some values side by side, and their weights.
pub type Row<T, const W: usize> = ([T; W], [f64; W]);

/// What is known about some numbers. The default is about none.
pub trait Partial: Clone + Default + Send + Sync + 'static {
    /// If not, every weight is 1.
    const IS_WEIGHTED: bool = false;

    fn add<T: Number>(&mut self, value: T, _weight: f64) {
        self.add_times(value, 1);
    }

    /// `times` is not zero.
    fn add_times<T: Number>(&mut self, value: T, times: u64);

    fn merge(&mut self, other: &Self);

    /// One for each column. There are from 1 to 2^30 rows.
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = Row<T, W>> + Clone,
    ) -> [Self; W];
}

/// [`Partial::of_columns`], without vector arithmetic.
pub fn one_by_one<P: Partial, T: Number, const W: usize>(
    rows: impl Iterator<Item = Row<T, W>>,
) -> [P; W] {
    let mut partials: [P; W] = from_fn(|_| P::default());
    for (values, weights) in rows {
        (0..W).for_each(|lane| partials[lane].add(values[lane], weights[lane]));
    }
    partials
}

/// One element of a result, while it is being made.
#[derive(Clone, Default)]
pub struct Cell<P> {
    pub partial: P,
    /// The elements merged so far, with those that were NaN.
    pub seen: u64,
}

impl<P: Partial> Cell<P> {
    #[inline]
    pub fn merge(&mut self, partial: &P, seen: u64) {
        self.partial.merge(partial);
        self.seen += seen;
    }
}

/// Packed elements and, if the partial result is weighted, a weight for each.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub elements: &'a [u8],
    pub weights: &'a [f64],
}

impl Batch<'_> {
    /// `len` of the elements, each of which is `item` bytes long.
    pub fn part(self, first: usize, len: usize, item: usize) -> Self {
        let weights = self.weights.get(first..first + len).unwrap_or_default();
        Self { elements: &self.elements[first * item..][..len * item], weights }
    }

    #[inline(always)]
    fn get<P: Partial, T: Number>(self, n: usize) -> (T, f64) {
        let value = T::read(&self.elements[n * size_of::<T>()..][..size_of::<T>()]);
        (value, if P::IS_WEIGHTED { self.weights[n] } else { 1.0 })
    }
}

type Scatter<P> = fn(Batch, &[u64], &mut [Cell<P>], u64) -> usize;

/// The loops that summarise packed elements of one type.
#[derive(Clone)]
pub struct Fold<P> {
    pub item: usize,
    /// Summarises all the elements.
    pub all: fn(Batch) -> P,
    /// Appends a summary for each column of a matrix of this width.
    pub columns: fn(Batch, usize, &mut Vec<P>),
    /// Adds each element to the cell that has its number, among some whose first has the last
    /// argument as its own. Stops at an element of another cell, and returns how many came before.
    pub scatter: Scatter<P>,
    /// Adds one element this many times.
    pub add_times: fn(&mut P, &[u8], u64),
}

impl<P: Partial> Fold<P> {
    /// `W` columns are summarised side by side, in vector registers.
    pub fn of<T: Number, const W: usize>() -> Self {
        let add_times = |partial: &mut P, element: &[u8], times| {
            if times > 0 {
                partial.add_times(T::read(element), times);
            }
        };
        Self {
            item: size_of::<T>(),
            all: all::<P, T, W>,
            columns: columns::<P, T, W>,
            scatter: scatter::<P, T, W>,
            add_times,
        }
    }
}

/// The rows of `W` columns of a matrix. This is a type of its own because the standard adapters are
/// not always inlined into a function with other target features.
#[derive(Clone)]
struct Strip<'a, P, T, const W: usize> {
    matrix: Batch<'a>,
    width: usize,
    /// The number of the first element of the next row.
    next: usize,
    types: PhantomData<(P, T)>,
}

impl<P: Partial, T: Number, const W: usize> Iterator for Strip<'_, P, T, W> {
    type Item = Row<T, W>;

    #[inline(always)]
    fn next(&mut self) -> Option<Row<T, W>> {
        let (Batch { elements, weights }, columns) = (self.matrix, self.next..self.next + W);
        let row = elements.get(columns.start * size_of::<T>()..columns.end * size_of::<T>())?;
        let mut result = ([T::zeroed(); W], [1.0; W]);
        bytemuck::cast_slice_mut(&mut result.0).copy_from_slice(row);
        if P::IS_WEIGHTED {
            result.1.copy_from_slice(&weights[columns]);
        }
        self.next += self.width;
        Some(result)
    }
}

/// Summarises `W` columns of a matrix of this width, from the column `first` on.
#[inline(always)]
fn strip<P: Partial, T: Number, const W: usize>(
    matrix: Batch,
    width: usize,
    first: usize,
) -> [P; W] {
    P::of_columns(Strip::<P, T, W> { matrix, width, next: first, types: PhantomData })
}

#[multiversion::multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn all<P: Partial, T: Number, const W: usize>(batch: Batch) -> P {
    let (len, mut total) = (batch.elements.len() / size_of::<T>(), P::default());
    if len >= W {
        strip::<P, T, W>(batch, W, 0).iter().for_each(|lane| total.merge(lane));
    }
    for n in len / W * W..len {
        let (value, weight) = batch.get::<P, T>(n);
        total.add(value, weight);
    }
    total
}

#[multiversion::multiversion(targets("x86_64+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn columns<P: Partial, T: Number, const W: usize>(matrix: Batch, width: usize, out: &mut Vec<P>) {
    let whole = width / W * W;
    for first in (0..whole).step_by(W) {
        out.extend(strip::<P, T, W>(matrix, width, first));
    }
    for column in whole..width {
        out.extend(strip::<P, T, 1>(matrix, width, column));
    }
}

#[multiversion::multiversion(targets("x86_64+avx2+fma"))]
fn scatter<P: Partial, T: Number, const W: usize>(
    batch: Batch,
    numbers: &[u64],
    cells: &mut [Cell<P>],
    first: u64,
) -> usize {
    // This short loop has many cache misses under way at once, and the next then has none.
    let mut end = 0;
    for &number in numbers {
        match cells.get_mut(number.wrapping_sub(first) as usize) {
            Some(cell) => cell.seen += 1,
            None if number < NOWHERE => break,
            None => {}
        }
        end += 1;
    }
    let (numbers, mut n) = (&numbers[..end], 0);
    while let Some(&number) = numbers.get(n) {
        let mut len = 1;
        if let Some(cell) = cells.get_mut(number.wrapping_sub(first) as usize) {
            if numbers.get(n + LONG_RUN) == Some(&number) {
                len = numbers[n..].iter().take_while(|&&other| other == number).count();
            }
            if len > LONG_RUN {
                cell.partial.merge(&all::<P, T, W>(batch.part(n, len, size_of::<T>())));
            } else {
                let (value, weight) = batch.get::<P, T>(n);
                cell.partial.add(value, weight);
                len = 1;
            }
        }
        n += len;
    }
    end
}
