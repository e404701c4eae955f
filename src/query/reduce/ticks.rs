//! Times as xarray stores them: 64-bit integers, the least of which is missing.

use std::cmp::Ordering;

use crate::array::time::NAT;
use crate::array::{Attributes, Number};
use crate::dataset::cf;
use crate::dataset::time::Units;

const UNITS: [&str; 7] =
    ["days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"];

/// Whether an array with these attributes counts time. xarray declares no `_FillValue` for NaT.
pub fn counts_time(attributes: &Attributes) -> bool {
    !matches!(Units::of(attributes), Ok(None))
        || cf::text(attributes, "units").is_some_and(|units| UNITS.contains(&units))
}

/// An integer for which NaT behaves as NaN does.
#[derive(Clone, Copy, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Ticks(i64);

impl PartialOrd for Ticks {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self.0 != NAT && other.0 != NAT).then(|| self.0.cmp(&other.0))
    }
}

impl Number for Ticks {
    const FLOAT: bool = false;

    fn to_f64(self) -> f64 {
        if self.0 == NAT { f64::NAN } else { self.0 as f64 }
    }

    fn from_f64(value: f64) -> Self {
        Self(if value.is_nan() { NAT } else { value as i64 })
    }

    fn to_i128(self) -> i128 {
        self.0.into()
    }

    fn from_i128(value: i128) -> Self {
        Self(value as i64)
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}
