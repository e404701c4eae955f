//! Time coordinates, from CF units or NumPy's types, as nanoseconds in their calendar.

use super::calendar::{Calendar, REFORM_DAY};
use super::date::{DAY, Period, SECOND, spell};
use super::line::Line;
use super::{Match, Scale};
use crate::array::time::{NAT, TimeUnit};
use crate::array::{Attributes, DataType, Number, Slab, numbers, varlen, with_number};
use crate::error::Result;
use crate::memory::Buffer;

/// About three billion years. A label beyond this is a filler, and counts as missing.
const FURTHEST: i128 = 10_i128.pow(26);

/// What `units: "hours since 1900-01-01"` and `calendar` say.
#[derive(Clone, Copy)]
pub struct Units {
    pub calendar: Calendar,
    origin: i128,
    unit: i128,
}

impl Units {
    /// `None` if the attributes do not define dates. The labels are then plain numbers.
    pub fn of(attributes: &Attributes) -> Option<Self> {
        let calendar = attributes.get("calendar").and_then(|name| name.as_str());
        let calendar = calendar.map_or(Some(Calendar::Standard), Calendar::named)?;
        let (unit, origin) = attributes.get("units")?.as_str()?.split_once(" since ")?;
        let unit = match (unit.trim().to_ascii_lowercase().as_str(), calendar) {
            ("common_years" | "common_year", Calendar::NoLeap) => 365 * DAY,
            ("months" | "month", Calendar::Days360) => 30 * DAY,
            ("weeks" | "week", _) => 7 * DAY,
            ("days" | "day" | "d", _) => DAY,
            ("hours" | "hour" | "hrs" | "hr" | "h", _) => 3600 * SECOND,
            ("minutes" | "minute" | "mins" | "min", _) => 60 * SECOND,
            ("seconds" | "second" | "secs" | "sec" | "s", _) => SECOND,
            ("milliseconds" | "millisecond" | "msecs" | "msec" | "ms", _) => 1_000_000,
            ("microseconds" | "microsecond" | "us", _) => 1000,
            ("nanoseconds" | "nanosecond" | "ns", _) => 1,
            _ => return None,
        };
        Some(Self { calendar, origin: Period::parse(origin, calendar).ok()?.first, unit })
    }

    /// The instants that decoded elements stand for.
    pub fn instants(self, dtype: &DataType, elements: &[u8]) -> Vec<Option<i128>> {
        let instant =
            |offset: Option<i128>| Some(offset.filter(|n| n.abs() < FURTHEST)? + self.origin);
        with_number!(dtype,
            T => numbers::<T>(elements).map(|count| instant(self.offset(count))).collect(),
            else numbers::<i64>(elements).map(|count| instant(self.offset(count))).collect())
    }

    fn offset<T: Number>(self, count: T) -> Option<i128> {
        if !T::FLOAT {
            let count = count.to_i128();
            return count.checked_mul(self.unit).filter(|_| count != NAT.into());
        }
        let (count, unit) = (count.to_f64(), self.unit as f64);
        let whole = ((count * unit).abs() < FURTHEST as f64).then(|| count as i128 * self.unit)?;
        let offset = whole + (count.fract() * unit).round() as i128;
        // A float cannot hold most fractions of a day, so the digits that it lacks are rounded off.
        let rounded = |step: i128| (offset + step / 2).div_euclid(step) * step;
        let doubt = (2.0 * f64::EPSILON * count.abs() * unit) as i128;
        let finest = if self.unit >= SECOND { 1000 } else { 1 };
        let near = [SECOND, 1_000_000]
            .map(rounded)
            .into_iter()
            .find(|n| (n - offset).abs() <= doubt.max(finest / 2));
        Some(near.unwrap_or(rounded(finest)))
    }
}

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
    let (mut slots, mut heap) = (Vec::new(), Vec::new());
    for instant in instants {
        let text = instant.map_or("NaT".into(), |n| spell(n, calendar, 9 - step.ilog10()));
        slots.extend(varlen::slot(heap.len(), text.len()));
        heap.extend(text.bytes());
    }
    (DataType::String, Slab { values: slots.into(), heap })
}

pub struct Times {
    line: Line<i128>,
    calendar: Calendar,
    /// The least time between two labels.
    step: f64,
}

impl Times {
    pub fn new(instants: impl Iterator<Item = Option<i128>>, calendar: Calendar) -> Self {
        let line = Line::new(instants);
        Self { step: line.gaps().fold(f64::INFINITY, f64::min), line, calendar }
    }
}

impl Scale for Times {
    fn one(&self, label: &str) -> Result<Option<Match>> {
        let Period { first, last, precision } = Period::parse(label, self.calendar)?;
        let inside = self.line.between(first, last);
        let ends = inside.first().zip(inside.last());
        // Hours stored as fractions of a day fall a little to either side of the hour.
        let slack = if precision < DAY { self.step / 100.0 } else { 0.0 };
        let is_coarser = |length: i128| length as f64 > self.step + slack;
        if is_coarser(precision)
            || is_coarser(last - first) && ends.is_some_and(|(a, b)| a.0 != b.0)
        {
            return Ok(self
                .line
                .range(first, last)
                .map(|indices| Match { indices, is_period: true }));
        }
        let on_the_dot = self
            .line
            .nearest(first)
            .filter(|label| (label.abs_diff(first) as f64) < slack && slack.is_finite());
        // A monthly mean may be dated to any day of its month, so a label inside comes first.
        if let Some(label) = on_the_dot.or(inside.first().map(|pair| pair.0)) {
            return Ok(Some(self.line.places(label)));
        }
        // The month after the last is outside, although it starts within half a cell.
        let is_cell = precision as f64 > self.step / 2.0;
        Ok(self.line.near(first).filter(|_| !is_cell || self.line.reaches(first.midpoint(last))))
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let period = |text: Option<&str>, open| match text {
            Some(text) => Period::parse(text, self.calendar).map(|found| (found.first, found.last)),
            None => Ok((open, open)),
        };
        let (from, to) = (period(from, i128::MIN)?, period(to, i128::MAX)?);
        let (from, to) = if from.0 <= to.1 { (from, to) } else { (to, from) };
        Ok(self.line.range(from.0, to.1))
    }

    fn ends(&self) -> Option<[u64; 2]> {
        self.line.ends().map(|ends| ends.map(|end| end.1))
    }
}
