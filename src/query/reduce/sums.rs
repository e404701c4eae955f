//! Sums, means and standard deviations. Every sum is exact, so each result is rounded only at its
//! end, and a small spread around a large value keeps its digits.

use std::array::from_fn;

use super::exact::{Exact, pair_sum, two_product};
use super::fold::{Partial, Row, one_by_one};
use crate::array::Number;

/// A partial result that knows the spread of its numbers.
pub trait Spread: Partial {
    fn count(&self) -> u64;

    fn mean(&self) -> f64;

    /// Of the population.
    fn std(&self) -> f64;
}

/// NaN if there is nothing to divide by.
fn ratio(sum: f64, weight: f64) -> f64 {
    if weight == 0.0 || sum.is_nan() { f64::NAN } else { sum / weight }
}

/// The standard deviation of numbers with this weight in all, this sum and this sum of squares.
fn deviation(weight: &Exact, sum: &Exact, squares: &Exact) -> f64 {
    let mut difference = Exact::default();
    for (a, b, sign) in [(weight, squares, 1.0), (sum, sum, -1.0)] {
        a.parts().for_each(|a| b.parts().for_each(|b| difference.add_product(sign * a, b)));
    }
    match difference.value() {
        difference if difference.is_nan() => f64::NAN,
        difference => ratio(difference.max(0.0).sqrt(), weight.value().abs()),
    }
}

/// Sums of the first `N` of [`Self::terms`].
#[derive(Clone)]
pub struct FloatSums<const N: usize, const IS_WEIGHTED: bool> {
    sums: [Exact; N],
    count: u64,
}

pub type FloatSum = FloatSums<1, false>;
/// For floats whose squares an `f64` holds exactly.
pub type NarrowSpread = FloatSums<2, false>;
pub type FloatSpread = FloatSums<3, false>;
pub type WeightedSum = FloatSums<2, true>;
pub type WeightedSpread = FloatSums<5, true>;

impl<const N: usize, const IS_WEIGHTED: bool> Default for FloatSums<N, IS_WEIGHTED> {
    fn default() -> Self {
        Self { sums: from_fn(|_| Exact::default()), count: 0 }
    }
}

impl<const N: usize, const IS_WEIGHTED: bool> FloatSums<N, IS_WEIGHTED> {
    /// The value and its square or, with weights, the weight and its products with those two.
    /// A product is followed by what its rounding lost. Also returns whether the value counts.
    #[inline(always)]
    fn terms(value: f64, weight: f64) -> ([f64; 5], bool) {
        let is_present = !value.is_nan() & (weight != 0.0);
        let (value, weight) = if is_present { (value, weight) } else { (0.0, 0.0) };
        let (first, first_lost) =
            if IS_WEIGHTED { two_product(weight, value) } else { (value, 0.0) };
        let (second, second_lost) = two_product(first, value);
        let terms = match IS_WEIGHTED {
            true => [weight, first, first_lost, second, second_lost + first_lost * value],
            false => [first, second, second_lost, 0.0, 0.0],
        };
        (terms, is_present)
    }

    pub fn sum(&self) -> f64 {
        self.sums[usize::from(IS_WEIGHTED)].value()
    }
}

impl<const N: usize, const IS_WEIGHTED: bool> Spread for FloatSums<N, IS_WEIGHTED> {
    fn count(&self) -> u64 {
        self.count
    }

    fn mean(&self) -> f64 {
        ratio(self.sum(), if IS_WEIGHTED { self.sums[0].value() } else { self.count as f64 })
    }

    fn std(&self) -> f64 {
        let total = |sums: &[Exact]| {
            let mut total = Exact::default();
            sums.iter().for_each(|sum| total.merge(sum));
            total
        };
        let (sums, mut count) = (&self.sums[..], Exact::default());
        if IS_WEIGHTED {
            return deviation(&sums[0], &total(&sums[1..3]), &total(&sums[3..]));
        }
        count.add_times(1.0, self.count);
        deviation(&count, &sums[0], &total(&sums[1..]))
    }
}

impl<const N: usize, const IS_WEIGHTED: bool> Partial for FloatSums<N, IS_WEIGHTED> {
    const IS_WEIGHTED: bool = IS_WEIGHTED;

    #[inline(always)]
    fn add<T: Number>(&mut self, value: T, weight: f64) {
        let (terms, is_present) = Self::terms(value.to_f64(), weight);
        (0..N).for_each(|n| self.sums[n].add(terms[n]));
        self.count += u64::from(is_present);
    }

    fn add_times<T: Number>(&mut self, value: T, times: u64) {
        if let (terms, true) = Self::terms(value.to_f64(), 1.0) {
            (0..N).for_each(|n| self.sums[n].add_times(terms[n], times));
            self.count += times;
        }
    }

    #[inline(always)]
    fn merge(&mut self, other: &Self) {
        (0..N).for_each(|n| self.sums[n].merge(&other.sums[n]));
        self.count += other.count;
    }

    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = Row<T, W>> + Clone,
    ) -> [Self; W] {
        let (mut high, mut low) = ([[0.0; W]; N], [[0.0; W]; N]);
        let (mut lost, mut counts) = ([0_u64; W], [0_u64; W]);
        for (values, weights) in rows.clone() {
            for lane in 0..W {
                let (terms, is_present) = Self::terms(values[lane].to_f64(), weights[lane]);
                for n in 0..N {
                    let pair = pair_sum(high[n][lane], low[n][lane], terms[n]);
                    (high[n][lane], low[n][lane]) = (pair.0, pair.1);
                    lost[lane] |= pair.2.to_bits();
                }
                counts[lane] += u64::from(is_present);
            }
        }
        // A zero may have a sign.
        if lost.iter().fold(0, |any, bits| any | bits) << 1 != 0 {
            return one_by_one(rows);
        }
        from_fn(|lane| Self {
            sums: from_fn(|n| Exact::pair(high[n][lane], low[n][lane])),
            count: counts[lane],
        })
    }
}

/// The sum of up to 2^63 integers.
#[derive(Clone, Copy, Default)]
pub struct IntegerSum {
    pub sum: i128,
    count: u64,
}

impl IntegerSum {
    pub fn mean(&self) -> f64 {
        ratio(self.sum as f64, self.count as f64)
    }
}

/// The integer, or zero if it is missing, and whether it is present.
#[inline(always)]
fn integer<T: Number>(value: T) -> (i128, bool) {
    let is_present = !value.to_f64().is_nan();
    (if is_present { value.to_i128() } else { 0 }, is_present)
}

impl Partial for IntegerSum {
    #[inline(always)]
    fn add_times<T: Number>(&mut self, value: T, times: u64) {
        if let (number, true) = integer(value) {
            self.merge(&Self { sum: number * i128::from(times), count: times });
        }
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        *self = Self { sum: self.sum + other.sum, count: self.count + other.count };
    }

    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = Row<T, W>> + Clone,
    ) -> [Self; W] {
        // The two halves of a 64-bit integer are summed apart, so that neither overflows.
        let (mut low, mut high, mut counts) = ([0_i64; W], [0_i64; W], [0; W]);
        for (row, _) in rows {
            for lane in 0..W {
                let (number, is_present) = integer(row[lane]);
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
}

#[derive(Clone, Copy, Default)]
pub struct IntegerSpread {
    total: IntegerSum,
    /// The sums of the squares' low 64 bits, and of their high ones.
    squares: [u128; 2],
}

impl Spread for IntegerSpread {
    fn count(&self) -> u64 {
        self.total.count
    }

    fn mean(&self) -> f64 {
        self.total.mean()
    }

    fn std(&self) -> f64 {
        let Self { total: IntegerSum { sum, count }, squares: [low, high] } = *self;
        if let (Some(all), 0) = (low.checked_mul(count.into()), high) {
            return ratio(((all - sum.unsigned_abs().pow(2)) as f64).sqrt(), count as f64);
        }
        let mut exact: [Exact; 3] = Default::default();
        exact[0].add_integer(count.into(), 1.0);
        exact[1].add_integer(sum.unsigned_abs(), 1.0);
        exact[2].add_integer(low, 1.0);
        exact[2].add_integer(high, (1_u128 << 64) as f64);
        deviation(&exact[0], &exact[1], &exact[2])
    }
}

impl Partial for IntegerSpread {
    #[inline(always)]
    fn add_times<T: Number>(&mut self, value: T, times: u64) {
        let size = u128::from(integer(value).0.unsigned_abs() as u64);
        self.total.add_times(value, times);
        self.squares[0] += u128::from((size * size) as u64) * u128::from(times);
        self.squares[1] += ((size * size) >> 64) * u128::from(times);
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.total.merge(&other.total);
        self.squares = from_fn(|n| self.squares[n] + other.squares[n]);
    }

    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = Row<T, W>> + Clone,
    ) -> [Self; W] {
        if size_of::<T>() == 8 {
            return one_by_one(rows);
        }
        let (totals, mut low, mut high) = (IntegerSum::of_columns(rows.clone()), [0; W], [0; W]);
        for (row, _) in rows {
            for lane in 0..W {
                let size = u64::from(row[lane].to_i128().unsigned_abs() as u32);
                low[lane] += u64::from((size * size) as u32);
                high[lane] += (size * size) >> 32;
            }
        }
        from_fn(|lane| Self {
            total: totals[lane],
            squares: [(u128::from(high[lane]) << 32) + u128::from(low[lane]), 0],
        })
    }
}
