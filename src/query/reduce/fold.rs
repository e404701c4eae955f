//! The arithmetic of reductions: partial results that merge in any order, and the loops that
//! make them. NaN is skipped; infinities are not.

use std::array::from_fn;

use crate::array::Number;

/// This many columns are summarised side by side, in vector registers.
const LANES: usize = 16;

/// What is known about some numbers. The default is about none.
pub trait Partial: Copy + Default + Send + Sync + 'static {
    /// One for each column. There are from 1 to 2^30 rows.
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = [T; W]> + Clone,
    ) -> [Self; W];

    fn repeated<T: Number>(value: T, times: u64) -> Self;

    fn merge(&mut self, other: &Self);
}

/// The loops that summarise packed elements of one type.
#[derive(Clone, Copy)]
pub struct Fold<P> {
    pub item: usize,
    /// Summarises all the elements.
    pub all: fn(&[u8]) -> P,
    /// Appends a summary for each column of a matrix of this width.
    pub columns: fn(&[u8], usize, &mut Vec<P>),
    /// Summarises this many copies of one element.
    pub repeated: fn(&[u8], u64) -> P,
}

impl<P: Partial> Fold<P> {
    pub fn of<T: Number>() -> Self {
        let repeated = |element: &[u8], times| match times {
            0 => P::default(),
            _ => P::repeated(T::read(element), times),
        };
        Self { item: size_of::<T>(), all: all::<P, T>, columns: columns::<P, T>, repeated }
    }
}

#[multiversion::multiversion(targets("x86_64+avx2"))]
fn strip<P: Partial, T: Number, const W: usize>(
    matrix: &[u8],
    width: usize,
    first: usize,
) -> [P; W] {
    let item = size_of::<T>();
    P::of_columns(matrix.chunks_exact(width * item).map(|row| {
        let row = &row[first * item..][..W * item];
        from_fn::<T, W, _>(|lane| T::read(&row[lane * item..][..item]))
    }))
}

fn all<P: Partial, T: Number>(elements: &[u8]) -> P {
    let row = LANES * size_of::<T>();
    let (rows, rest) = elements.split_at(elements.len() / row * row);
    let mut total = if rest.is_empty() { P::default() } else { strip::<P, T, 1>(rest, 1, 0)[0] };
    if !rows.is_empty() {
        strip::<P, T, LANES>(rows, LANES, 0).iter().for_each(|lane| total.merge(lane));
    }
    total
}

fn columns<P: Partial, T: Number>(matrix: &[u8], width: usize, out: &mut Vec<P>) {
    let whole = width / LANES * LANES;
    for first in (0..whole).step_by(LANES) {
        out.extend(strip::<P, T, LANES>(matrix, width, first));
    }
    out.extend((whole..width).map(|column| strip::<P, T, 1>(matrix, width, column)[0]));
}

/// `value` if `number` is present, and zero if it is NaN.
#[inline(always)]
fn if_present(number: f64, value: f64) -> f64 {
    if number.is_nan() { 0.0 } else { value }
}

/// The rounded sum, and exactly what the rounding lost.
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// A sum of floats, with about twice the digits of an `f64`.
#[derive(Clone, Copy, Default)]
pub struct FloatSum {
    rounded: f64,
    lost: f64,
    pub count: u64,
}

impl FloatSum {
    pub fn sum(&self) -> f64 {
        if self.lost.is_finite() { self.rounded + self.lost } else { self.rounded }
    }

    pub fn mean(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.sum() / self.count as f64 }
    }
}

impl Partial for FloatSum {
    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = [T; W]> + Clone,
    ) -> [Self; W] {
        let (mut rounded, mut lost, mut counts) = ([0.0; W], [0.0; W], [0_u64; W]);
        for row in rows {
            for lane in 0..W {
                let number = row[lane].to_f64();
                let (sum, error) = two_sum(rounded[lane], if_present(number, number));
                rounded[lane] = sum;
                // Narrower floats leave an `f64` digits to spare.
                if size_of::<T>() == 8 {
                    lost[lane] += error;
                }
                counts[lane] += u64::from(!number.is_nan());
            }
        }
        from_fn(|lane| Self { rounded: rounded[lane], lost: lost[lane], count: counts[lane] })
    }

    fn repeated<T: Number>(value: T, times: u64) -> Self {
        match value.to_f64() {
            number if number.is_nan() => Self::default(),
            number => Self { rounded: number * times as f64, lost: 0.0, count: times },
        }
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        let (rounded, error) = two_sum(self.rounded, other.rounded);
        *self =
            Self { rounded, lost: self.lost + other.lost + error, count: self.count + other.count };
    }
}

/// The exact sum of up to 2^63 integers.
#[derive(Clone, Copy, Default)]
pub struct IntegerSum {
    pub sum: i128,
    pub count: u64,
}

impl IntegerSum {
    pub fn mean(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.sum as f64 / self.count as f64 }
    }
}

impl Partial for IntegerSum {
    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = [T; W]> + Clone,
    ) -> [Self; W] {
        // The two halves of a 64-bit integer are summed apart, so that neither overflows.
        let (mut low, mut high, mut counts) = ([0_i64; W], [0_i64; W], [0; W]);
        for row in rows {
            for lane in 0..W {
                let is_present = !row[lane].to_f64().is_nan();
                let number = if is_present { row[lane].to_i128() } else { 0 };
                counts[lane] += u64::from(is_present);
                if size_of::<T>() == 8 {
                    low[lane] += i64::from(number as u32);
                    high[lane] += (number >> 32) as i64;
                } else {
                    low[lane] += number as i64;
                }
            }
        }
        from_fn(|lane| Self {
            sum: (i128::from(high[lane]) << 32) + i128::from(low[lane]),
            count: counts[lane],
        })
    }

    fn repeated<T: Number>(value: T, times: u64) -> Self {
        let count = if value.to_f64().is_nan() { 0 } else { times };
        Self { sum: value.to_i128() * i128::from(count), count }
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        *self = Self { sum: self.sum + other.sum, count: self.count + other.count };
    }
}

/// The squared deviations from a mean. That mean is `pivot + shift`, never added up, so that a
/// small spread around a large value keeps its digits.
#[derive(Clone, Copy, Default)]
pub struct Spread {
    count: f64,
    pivot: f64,
    shift: f64,
    squares: f64,
}

impl Spread {
    /// Of the population.
    pub fn std(&self) -> f64 {
        match self.squares / self.count {
            variance if variance.is_nan() => f64::NAN,
            variance => variance.max(0.0).sqrt(),
        }
    }
}

/// `value - pivot`, which keeps the last digits of an integer that is too long for a float.
#[inline(always)]
fn deviation<T: Number>(value: T, pivot: f64) -> f64 {
    if T::FLOAT || size_of::<T>() < 8 {
        return value.to_f64() - pivot;
    }
    let (high, low) = ((value.to_i128() >> 32) as i64, value.to_i128() as u32);
    (high as f64 * 4_294_967_296.0 - pivot) + f64::from(low)
}

impl Partial for Spread {
    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = [T; W]> + Clone,
    ) -> [Self; W] {
        let sums = FloatSum::of_columns(rows.clone());
        let pivots = sums.map(|sum| sum.mean());
        let (mut deviations, mut squares) = ([0.0; W], [0.0; W]);
        for row in rows {
            for lane in 0..W {
                let number = row[lane].to_f64();
                let deviation = if_present(number, deviation(row[lane], pivots[lane]));
                deviations[lane] += deviation;
                squares[lane] += deviation * deviation;
            }
        }
        from_fn(|lane| {
            let (count, pivot) = (sums[lane].count as f64, pivots[lane]);
            let shift = deviations[lane] / count;
            Self { count, pivot, shift, squares: squares[lane] - shift * deviations[lane] }
        })
    }

    fn repeated<T: Number>(value: T, times: u64) -> Self {
        let pivot = value.to_f64();
        let squares = if pivot.is_finite() { 0.0 } else { f64::NAN };
        let shift = if pivot.is_finite() { deviation(value, pivot) } else { 0.0 };
        Self { count: if_present(pivot, times as f64), pivot, shift, squares }
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        if self.count == 0.0 {
            *self = *other;
        } else if other.count > 0.0 {
            let apart = (other.pivot - self.pivot) + (other.shift - self.shift);
            let moved = apart * (other.count / (self.count + other.count));
            self.squares += other.squares + apart * moved * self.count;
            self.shift += moved;
            self.count += other.count;
        }
    }
}

/// The greatest number, or the least, as an integer that ranks numbers of its type.
#[derive(Clone, Copy, Default)]
pub struct Extreme<const GREATEST: bool>(Option<i128>);

/// Turns a float's bits into an integer of the same order, and back.
fn ranked(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl<const GREATEST: bool> Extreme<GREATEST> {
    #[inline]
    fn of<T: Number>(value: T) -> Self {
        let float = value.to_f64();
        let rank = if T::FLOAT { ranked(float.to_bits() as i64).into() } else { value.to_i128() };
        Self((!float.is_nan()).then_some(rank))
    }

    /// `T` is the type that was summarised.
    pub fn get<T: Number>(&self) -> Option<T> {
        self.0.map(|rank| match T::FLOAT {
            true => T::from_f64(f64::from_bits(ranked(rank as i64) as u64)),
            false => T::from_i128(rank),
        })
    }
}

impl<const GREATEST: bool> Partial for Extreme<GREATEST> {
    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = [T; W]> + Clone,
    ) -> [Self; W] {
        let mut best = rows.clone().next().unwrap_or([T::zeroed(); W]);
        for row in rows {
            for lane in 0..W {
                let (new, old) = (row[lane], best[lane]);
                let better = if GREATEST { new > old } else { new < old };
                best[lane] = if better | old.partial_cmp(&old).is_none() { new } else { old };
            }
        }
        best.map(Self::of)
    }

    fn repeated<T: Number>(value: T, _: u64) -> Self {
        Self::of(value)
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.0 = match (self.0, other.0) {
            (Some(a), Some(b)) => Some(if GREATEST { a.max(b) } else { a.min(b) }),
            (a, b) => a.or(b),
        };
    }
}
