//! Dates and durations. An instant is nanoseconds from its calendar's 1970-01-01.

mod calendar;
mod date;
pub mod duration;
mod units;

pub use calendar::Calendar;
use calendar::REFORM_DAY;
pub use date::{Period, spell};
pub use units::Units;

use crate::array::time::{NAT, TimeUnit};
use crate::array::{DataType, Slab};
use crate::memory::Buffer;

pub const SECOND: i128 = 1_000_000_000;
pub const MINUTE: i128 = 60 * SECOND;
pub const HOUR: i128 = 60 * MINUTE;
pub const DAY: i128 = 24 * HOUR;

/// About three billion years. A label beyond this is a filler, and counts as missing.
const FURTHEST: i128 = 10_i128.pow(26);

/// The instant of a NumPy datetime, in the proleptic calendar.
pub fn numpy_instant(unit: TimeUnit, count: i64) -> Option<i128> {
    let count = (count != NAT).then(|| i128::from(count) * i128::from(unit.scale))?;
    let month = |months: i128| {
        let months = i64::from(i32::try_from(months).ok()?);
        let date = (1970 + months.div_euclid(12), months.rem_euclid(12) as u32 + 1, 1);
        Some(i128::from(Calendar::Proleptic.day(date)) * DAY)
    };
    let instant = match (unit.name, unit.decimals()) {
        (_, Some(decimals @ ..=9)) => count.checked_mul(10_i128.pow(9 - decimals)),
        (_, Some(decimals)) => Some(count.div_euclid(10_i128.pow(decimals - 9))),
        ("Y", _) => month(12 * count),
        ("M", _) => month(count),
        ("W", _) => count.checked_mul(7 * DAY),
        ("D", _) => count.checked_mul(DAY),
        ("h", _) => count.checked_mul(3600 * SECOND),
        ("m", _) => count.checked_mul(60 * SECOND),
        _ => None,
    };
    instant.filter(|instant| instant.abs() < FURTHEST)
}

/// Instants as NumPy datetimes where those mean the same dates, and otherwise as text.
pub fn shown(instants: &[Option<i128>], calendar: Calendar) -> (DataType, Slab) {
    let known = || instants.iter().flatten();
    let resolves = |&(_, step): &(&str, i128)| known().all(|instant| instant % step == 0);
    let units = [("s", SECOND), ("ms", 1_000_000), ("us", 1000)];
    let (name, step) = units.into_iter().find(resolves).unwrap_or(("ns", 1));
    let is_gregorian = match calendar {
        Calendar::Standard => known().all(|&instant| instant >= i128::from(REFORM_DAY) * DAY),
        _ => calendar == Calendar::Proleptic,
    };
    let count = |instant: &Option<i128>| instant.map_or(Some(NAT), |n| (n / step).try_into().ok());
    if is_gregorian && let Some(counts) = instants.iter().map(count).collect::<Option<Vec<_>>>() {
        let values = Buffer::from(bytemuck::cast_slice(&counts).to_vec());
        return (DataType::DateTime(TimeUnit { name, scale: 1 }), values.into());
    }
    let text = |instant: &Option<i128>| {
        instant.map_or("NaT".into(), |n| spell(n, calendar, 9 - step.ilog10()))
    };
    (DataType::String, super::coordinate::strings(instants.iter().map(text)))
}
