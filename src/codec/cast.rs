//! `cast_value`: a conversion that keeps each number's value, or says how it may change.

use serde::Deserialize;

use crate::array::{Number, numbers};
use crate::error::{Result, bail, ensure};

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    TowardsZero,
    TowardsPositive,
    TowardsNegative,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "kebab-case")]
pub enum OutOfRange {
    #[default]
    Error,
    Clamp,
    Wrap,
}

#[derive(Clone, Debug)]
pub struct Cast {
    pub rounding: Rounding,
    pub out_of_range: OutOfRange,
    /// Stored elements, and the elements that they stand for. The first match counts.
    pub map: Vec<[Vec<u8>; 2]>,
}

impl Cast {
    pub(super) fn apply<S: Number, D: Number>(&self, input: &[u8], out: &mut [u8]) -> Result<()> {
        let map: Vec<_> = self.map.iter().map(|[from, to]| (S::read(from), D::read(to))).collect();
        let same = |a: S, b: S| a == b || a.to_f64().is_nan() && b.to_f64().is_nan();
        for (value, out) in numbers::<S>(input).zip(out.chunks_exact_mut(size_of::<D>())) {
            match map.iter().find(|entry| same(entry.0, value)) {
                Some(entry) => entry.1,
                None if D::FLOAT => self.float(value)?,
                None => self.integer(value)?,
            }
            .write(out);
        }
        Ok(())
    }

    fn float<S: Number, D: Number>(&self, value: S) -> Result<D> {
        let cast: D = value.cast();
        let (before, after) = (value.to_f64(), cast.to_f64());
        let fits =
            after.is_finite() || !before.is_finite() || self.out_of_range == OutOfRange::Clamp;
        ensure!(fits, Damaged, "cast_value: {before} is outside the array's type");
        let exact = || !after.is_finite() || before == after && value.to_i128() == cast.to_i128();
        ensure!(
            self.rounding == Rounding::NearestEven || exact(),
            Unsupported,
            "cast_value: rounding {before} to a float is supported only as nearest-even"
        );
        Ok(cast)
    }

    fn integer<S: Number, D: Number>(&self, value: S) -> Result<D> {
        let float = value.to_f64();
        let rounded = match self.rounding {
            Rounding::NearestEven => float.round_ties_even(),
            Rounding::NearestAway => float.round(),
            Rounding::TowardsZero => float.trunc(),
            Rounding::TowardsPositive => float.ceil(),
            Rounding::TowardsNegative => float.floor(),
        };
        let whole = if S::FLOAT { rounded as i128 } else { value.to_i128() };
        let wrapped = D::from_i128(whole);
        Ok(match self.out_of_range {
            _ if float.is_finite() && wrapped.to_i128() == whole => wrapped,
            OutOfRange::Clamp if !float.is_nan() => D::from_f64(f64::INFINITY.copysign(float)),
            // A float too large for `whole` is a multiple of every modulus.
            OutOfRange::Wrap if float.is_finite() && whole == i128::MAX => D::from_i128(0),
            OutOfRange::Wrap if float.is_finite() => wrapped,
            _ => bail!(Damaged, "cast_value: {float} is outside the array's type"),
        })
    }
}
