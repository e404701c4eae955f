//! The calendars of the CF conventions. Years are astronomical: 0 is 1 BC.

use super::DAY;
use crate::array::time::civil_from_days;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calendar {
    /// Julian until 1582-10-04, which 1582-10-15 follows.
    Standard,
    Proleptic,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

/// A year, a month and a day.
pub type Date = (i64, u32, u32);

const REFORM: Date = (1582, 10, 15);
/// The number of that day.
pub const REFORM_DAY: i64 = -141_427;

impl Calendar {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().replace(['_', '-', ' '], "").as_str() {
            "standard" | "gregorian" | "utc" | "tai" | "" => Self::Standard,
            "prolepticgregorian" | "iso8601" => Self::Proleptic,
            "julian" => Self::Julian,
            "noleap" | "365day" | "365days" | "365" => Self::NoLeap,
            "allleap" | "366day" | "366days" | "366" => Self::AllLeap,
            "360day" | "360days" | "360" | "uniform30day" => Self::Days360,
            _ => return None,
        })
    }

    /// Its name in CF.
    pub fn name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Proleptic => "proleptic_gregorian",
            Self::Julian => "julian",
            Self::NoLeap => "noleap",
            Self::AllLeap => "all_leap",
            Self::Days360 => "360_day",
        }
    }

    /// The instant `months` after `instant`. A day that the month lacks becomes an earlier one.
    pub fn add_months(self, instant: i128, months: i64) -> i128 {
        let (year, month, day) = self.date(instant.div_euclid(DAY) as i64);
        let months = 12 * year + i64::from(month) - 1 + months;
        let on = |day| (months.div_euclid(12), months.rem_euclid(12) as u32 + 1, day);
        let date = (1..=day).rev().map(on).find(|&date| self.has(date)).unwrap_or(on(1));
        i128::from(self.day(date)) * DAY + instant.rem_euclid(DAY)
    }

    /// Whether year 1 is written as following year -1.
    pub fn skips_year_zero(self) -> bool {
        matches!(self, Self::Standard | Self::Julian)
    }

    /// The number of a year's first day. The real calendars count from Gregorian 1970-01-01.
    fn new_year(self, year: i64) -> i64 {
        let every = |years: i64| (year - 1).div_euclid(years);
        match self {
            Self::Proleptic => 365 * year + every(4) - every(100) + every(400) - 719_527,
            Self::Standard if year > REFORM.0 => Self::Proleptic.new_year(year),
            Self::Standard | Self::Julian => 365 * year + every(4) - 719_529,
            Self::NoLeap => 365 * (year - 1970),
            Self::AllLeap => 366 * (year - 1970),
            Self::Days360 => 360 * (year - 1970),
        }
    }

    /// The days of the year before this month. The calendar is not the mixed one.
    fn before_month(self, year: i64, month: u32) -> i64 {
        const BEFORE: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
        let leap_days = self.new_year(year + 1) - self.new_year(year) - 365;
        match self {
            Self::Days360 => 30 * (i64::from(month) - 1),
            _ => BEFORE[month as usize - 1] + if month > 2 { leap_days } else { 0 },
        }
    }

    /// The number of a date whose month is valid. A day past the month's end runs into the next.
    pub fn day(self, date @ (year, month, day): Date) -> i64 {
        match self {
            Self::Standard if date >= REFORM => Self::Proleptic.day(date),
            Self::Standard => Self::Julian.day(date),
            _ => self.new_year(year) + self.before_month(year, month) + i64::from(day) - 1,
        }
    }

    pub fn date(self, day: i64) -> Date {
        match self {
            Self::Standard if day < REFORM_DAY => Self::Julian.date(day),
            Self::Standard | Self::Proleptic => {
                let (year, month, day) = civil_from_days(day.into());
                (year as i64, month, day)
            }
            _ => {
                // These calendars repeat every four years, so the guess is at most one too late.
                let cycle = self.new_year(4) - self.new_year(0);
                let guess = (4 * (day - self.new_year(0))).div_euclid(cycle);
                let year = guess - i64::from(self.new_year(guess) > day);
                let rest = day - self.new_year(year);
                let month = (1..=12).rfind(|&month| self.before_month(year, month) <= rest);
                let month = month.unwrap_or(1);
                (year, month, (rest - self.before_month(year, month)) as u32 + 1)
            }
        }
    }

    pub fn has(self, date @ (_, month, day): Date) -> bool {
        (1..=12).contains(&month) && (1..=31).contains(&day) && self.date(self.day(date)) == date
    }
}

#[cfg(test)]
mod tests {
    use super::Calendar::*;
    use super::*;

    #[test]
    fn every_day_has_one_date_and_they_ascend() {
        for calendar in [Standard, Proleptic, Julian, NoLeap, AllLeap, Days360] {
            for day in [-722_000, REFORM_DAY - 2000, -27_000].into_iter().flat_map(|n| n..n + 5000)
            {
                let date = calendar.date(day);
                assert!(
                    calendar.has(date) && calendar.date(day + 1) > date,
                    "{calendar:?} {date:?}"
                );
                assert_eq!(calendar.day(date), day, "{calendar:?} {date:?}");
            }
        }
    }

    #[test]
    fn the_calendars_differ_where_they_should() {
        assert_eq!(Standard.day((1970, 1, 1)), 0);
        assert_eq!(Julian.date(0), (1969, 12, 19));
        assert_eq!(Standard.date(REFORM_DAY - 1), (1582, 10, 4));
        assert!(!Standard.has((1582, 10, 10)) && Proleptic.has((1582, 10, 10)));
        assert!(Julian.has((1900, 2, 29)) && !Standard.has((1900, 2, 29)));
        assert!(AllLeap.has((2001, 2, 29)) && !NoLeap.has((2000, 2, 29)));
        assert!(Days360.has((2001, 2, 30)) && !Days360.has((2001, 1, 31)));
    }
}
