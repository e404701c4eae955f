//! Lengths of time: the units that files name, and ISO 8601's `P1DT12H`.

use super::{DAY, HOUR, MINUTE, SECOND};
use crate::array::time::TimeUnit;

/// A twelfth of the mean Gregorian year, as in NumPy.
const MEAN_MONTH: i128 = 2_629_746 * SECOND;

/// Months have no fixed length, so they are counted apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Duration {
    pub months: i64,
    pub nanoseconds: i128,
}

impl Duration {
    /// One unit as UDUNITS, cftime or xarray spells it, perhaps after a factor: `3 hours`.
    pub fn of_unit(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let (factor, name) = text.split_at(text.find(|c: char| c.is_alphabetic())?);
        let name = name.trim_start_matches("calendar").trim_start_matches([' ', '_']);
        let unit = Self::named(name).or_else(|| Self::named(name.strip_suffix('s')?))?;
        let factor = if factor.is_empty() { "1" } else { factor.trim_end_matches([' ', '*']) };
        unit.times(factor).filter(|unit| *unit != Self::default())
    }

    fn named(name: &str) -> Option<Self> {
        let nanoseconds = match name {
            "year" | "yr" => return Some(Self { months: 12, nanoseconds: 0 }),
            "month" | "mon" => return Some(Self { months: 1, nanoseconds: 0 }),
            "common_year" => 365 * DAY,
            "leap_year" => 366 * DAY,
            "julian_year" => 365 * DAY + 6 * HOUR,
            "gregorian_year" => 12 * MEAN_MONTH,
            "fortnight" => 14 * DAY,
            "week" => 7 * DAY,
            "day" | "d" => DAY,
            "hour" | "hr" | "h" => HOUR,
            "minute" | "min" => MINUTE,
            "second" | "sec" | "s" => SECOND,
            "millisecond" | "millisec" | "msecond" | "msec" | "ms" => 1_000_000,
            "microsecond" | "microsec" | "usec" | "us" | "µs" | "μs" => 1000,
            "nanosecond" | "nanosec" | "nsec" | "ns" => 1,
            _ => return None,
        };
        Some(Self { months: 0, nanoseconds })
    }

    /// `None` for a unit that is generic, or finer than a nanosecond.
    pub fn of_numpy(unit: TimeUnit) -> Option<Self> {
        let name = match unit.name {
            "Y" => "year",
            "M" => "month",
            "W" => "week",
            "D" => "day",
            "m" => "minute",
            name => name,
        };
        Self::named(name)?.times(&unit.scale.to_string())
    }

    /// Multiplies by a decimal without a sign. Months stay whole, and digits are few enough to fit.
    fn times(self, factor: &str) -> Option<Self> {
        let (whole, fraction) = factor.split_once('.').unwrap_or((factor, ""));
        let digits = format!("{whole}{fraction}");
        let digits = Some(digits).filter(|digits| digits.bytes().all(|c| c.is_ascii_digit()))?;
        let count: i128 = digits.parse().ok()?;
        let tens = 10_i128.checked_pow(fraction.len().try_into().ok()?)?;
        let months = i128::from(self.months).checked_mul(count).filter(|n| n % tens == 0)? / tens;
        let nanoseconds = self.nanoseconds.checked_mul(count)? / tens;
        let months = i32::try_from(months).ok()?.into();
        (nanoseconds < 1 << 110).then_some(Self { months, nanoseconds })
    }

    /// ISO 8601, such as `P1M`, `PT24H` or `-P1DT0.5S`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_uppercase();
        let body = text.strip_prefix('-').unwrap_or(&text).strip_prefix('P')?;
        let (date, clock) = body.split_once('T').unwrap_or((body, ""));
        let days = [('Y', "year"), ('M', "month"), ('W', "week"), ('D', "day")];
        let hours = [('H', "hour"), ('M', "minute"), ('S', "second")];
        let mut sum = Self::default();
        for (mut rest, units) in [(date, &days[..]), (clock, &hours[..])] {
            for &(letter, name) in units {
                let Some((count, later)) = rest.split_once(letter) else { continue };
                let part = Self::named(name)?.times(count)?;
                sum.months += part.months;
                sum.nanoseconds += part.nanoseconds;
                rest = later;
            }
            if !rest.is_empty() {
                return None;
            }
        }
        if text.starts_with('-') {
            sum = Self { months: -sum.months, nanoseconds: -sum.nanoseconds };
        }
        (!date.is_empty() || !clock.is_empty()).then_some(sum)
    }

    /// Its length where no date is at hand, with months of the mean length.
    pub fn nominal(self) -> i128 {
        i128::from(self.months) * MEAN_MONTH + self.nanoseconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_iso_8601_writes_them() {
        let length = |text| Duration::parse(text).map(Duration::nominal);
        assert_eq!(length("P1DT12H"), Some(36 * HOUR));
        assert_eq!(length("-pt0.250s"), Some(-SECOND / 4));
        assert_eq!(length("P1Y"), length("P12M"));
        assert_eq!(length("PT90M"), length("PT1.5H"));
        for text in ["P", "PT", "1D", "P1H", "P-1D", "P0.5M", "P1D2", "PT1S1H"] {
            assert_eq!(length(text), None, "{text}");
        }
    }
}
