//! CF's time units, such as `hours since 1900-01-01`, and the instants that they give to numbers.

use super::duration::Duration;
use super::{Calendar, DAY, FURTHEST, HOUR, MINUTE, Period, SECOND};
use crate::array::time::NAT;
use crate::array::{Attributes, DataType, Number, numbers, with_number};
use crate::dataset::cf;
use crate::error::{Result, error, excerpt};

/// What `units` and `calendar` say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    pub calendar: Calendar,
    pub origin: i128,
    pub unit: Duration,
}

impl Units {
    /// `None` if the attributes do not speak of dates; an error if they do and are not understood.
    pub fn of(attributes: &Attributes) -> Result<Option<Self>> {
        let Some(units) = cf::text(attributes, "units") else { return Ok(None) };
        Self::parse(units, cf::text(attributes, "calendar").unwrap_or_default())
    }

    pub fn parse(units: &str, calendar: &str) -> Result<Option<Self>> {
        let spaced = units.to_lowercase().replace('@', " @ ");
        let words: Vec<_> = spaced.split_whitespace().collect();
        let joins = |word: &&str| matches!(*word, "since" | "after" | "from" | "ref" | "@");
        let Some(at) = words.iter().position(joins) else { return Ok(None) };
        let (unit, origin) = (Duration::of_unit(&words[..at].join(" ")), words[at + 1..].join(" "));
        // "days after sowing" and "metres from the shore" are plain numbers.
        let has_date = origin.starts_with(|c: char| c.is_ascii_digit() || c == '-');
        if words[at] != "since" && !(unit.is_some() && has_date) {
            return Ok(None);
        }
        let calendar = Calendar::named(calendar)
            .ok_or_else(|| error!(BadRequest, "the calendar '{}' is unknown", excerpt(calendar)))?;
        match (unit, Period::parse(&origin, calendar)) {
            (Some(unit), Ok(origin)) => Ok(Some(Self { calendar, origin: origin.first, unit })),
            _ => Err(error!(BadRequest, "the time units '{}' are not understood", excerpt(units))),
        }
    }

    /// The instants that decoded elements stand for. `None` is a missing one.
    pub fn instants(self, dtype: &DataType, elements: &[u8]) -> Vec<Option<i128>> {
        with_number!(dtype, T => self.all::<T>(elements), else self.all::<i64>(elements))
    }

    fn all<T: Number>(self, elements: &[u8]) -> Vec<Option<i128>> {
        if !T::FLOAT {
            let counts = numbers::<T>(elements).map(T::to_i128);
            return counts
                .map(|n| Some(self.whole(n).filter(|_| n != NAT.into())? + self.origin))
                .collect();
        }
        let counts = numbers::<T>(elements).map(T::to_f64);
        let is_coarse = |count| self.offset(count).is_some_and(|offset| offset % SECOND != 0);
        let was_single =
            counts.clone().all(|count| count.is_nan() || f64::from(count as f32) == count)
                && counts.clone().any(is_coarse);
        let is_single = size_of::<T>() < 8 || was_single;
        let gaps = counts.clone().zip(counts.clone().skip(1)).map(|(a, b)| (b - a).abs());
        let gap = gaps.filter(|&gap| gap > 0.0).fold(f64::INFINITY, f64::min);
        let instant = |count: f64| {
            let last_place = f64::from((count.abs() as f32).next_up() - count.abs() as f32);
            let doubt = match is_single {
                true => (gap / 4.0).clamp(last_place / 2.0, last_place),
                false => 2.0 * f64::EPSILON * count.abs(),
            };
            self.rounded(count, doubt)
        };
        let in_reach = |count: &f64| (count * self.unit.nominal() as f64).abs() < FURTHEST as f64;
        counts.map(|count| Some(instant(Some(count).filter(in_reach)?)? + self.origin)).collect()
    }

    /// The time from the origin to a whole number of units after it.
    fn whole(self, count: i128) -> Option<i128> {
        let nominal = count.checked_mul(self.unit.nominal()).filter(|n| n.abs() < FURTHEST)?;
        Some(match self.unit.months {
            0 => nominal,
            months => self.calendar.add_months(self.origin, count as i64 * months) - self.origin,
        })
    }

    /// The same for any number. A fraction of a month is one of that very month.
    fn offset(self, count: f64) -> Option<i128> {
        let whole = Some(count.floor()).filter(|whole| whole.abs() < 1e30)?;
        let (start, end) = (self.whole(whole as i128)?, self.whole(whole as i128 + 1)?);
        Some(start + ((count - whole) * (end - start) as f64).round() as i128)
    }

    /// A float cannot hold most fractions of a day, so it stands for the roundest time within
    /// `doubt` units of it, as it stands for the shortest decimal.
    fn rounded(self, count: f64, doubt: f64) -> Option<i128> {
        const STEPS: [i128; 8] =
            [DAY, HOUR, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE, MINUTE, SECOND, 1_000_000];
        let (offset, unit) = (self.offset(count)?, self.unit.nominal());
        let finest = if unit >= SECOND { 1000 } else { 1 };
        let doubt = ((doubt * unit as f64) as i128).max(finest / 2);
        let rounded = |step: i128| (offset + step / 2).div_euclid(step) * step;
        let near = STEPS.into_iter().map(rounded).find(|near| (near - offset).abs() <= doubt);
        Some(near.unwrap_or_else(|| rounded(finest)))
    }
}
