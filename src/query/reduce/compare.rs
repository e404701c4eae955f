//! Counts and extremes: the reductions that only compare.

use super::fold::{Partial, Row};
use crate::array::Number;

/// How many numbers are not missing and, if `NONZERO`, not zero.
#[derive(Clone, Copy, Default)]
pub struct Count<const NONZERO: bool>(pub u64);

impl<const NONZERO: bool> Count<NONZERO> {
    #[inline(always)]
    fn counts<T: Number>(value: T) -> bool {
        !value.to_f64().is_nan() & !(NONZERO && value == T::zeroed())
    }
}

impl<const NONZERO: bool> Partial for Count<NONZERO> {
    #[inline(always)]
    fn add_times<T: Number>(&mut self, value: T, times: u64) {
        self.0 += u64::from(Self::counts(value)) * times;
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.0 += other.0;
    }

    #[inline(always)]
    fn of_columns<T: Number, const W: usize>(
        rows: impl Iterator<Item = Row<T, W>> + Clone,
    ) -> [Self; W] {
        let mut counts = [0_u32; W];
        for (row, _) in rows {
            (0..W).for_each(|lane| counts[lane] += u32::from(Self::counts(row[lane])));
        }
        counts.map(|count| Self(count.into()))
    }
}

/// The greatest number, or the least, as an integer that ranks numbers of its type.
#[derive(Clone, Copy, Default)]
pub struct Extreme<const GREATEST: bool>(Option<i128>);

/// Turns a float's bits into an integer of the same order, and back.
pub fn ranked(bits: i64) -> i64 {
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
        rows: impl Iterator<Item = Row<T, W>> + Clone,
    ) -> [Self; W] {
        let mut best = rows.clone().next().map_or([T::zeroed(); W], |row| row.0);
        for (row, _) in rows {
            for lane in 0..W {
                let (new, old) = (row[lane], best[lane]);
                let better = if GREATEST { new > old } else { new < old };
                best[lane] = if better | old.partial_cmp(&old).is_none() { new } else { old };
            }
        }
        best.map(Self::of)
    }

    #[inline(always)]
    fn add_times<T: Number>(&mut self, value: T, _: u64) {
        self.merge(&Self::of(value));
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.0 = match (self.0, other.0) {
            (Some(a), Some(b)) => Some(if GREATEST { a.max(b) } else { a.min(b) }),
            (a, b) => a.or(b),
        };
    }
}
