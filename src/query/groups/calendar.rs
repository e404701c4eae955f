//! Groups of dates, in their own calendar: consecutive periods, or one part such as the month.
//!
//! A step belongs to the period that it covers, if it has bounds, and otherwise to that of its label.

use super::values::coded;
use super::{Coded, Listed};
use crate::array::{Attributes, DataType};
use crate::dataset::time::duration::Duration;
use crate::dataset::time::{Calendar, DAY, HOUR};
use crate::dataset::{Dates, LabelKeys};
use crate::error::{Result, bail};
use crate::query::description::{ResultCoordinate, naming};
use crate::query::reduce::{NO_GROUP, few_enough};

/// In the order of their names, which is xarray's.
const SEASONS: [&str; 4] = ["DJF", "JJA", "MAM", "SON"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CalendarPart {
    Year,
    Season,
    Month,
    Day,
    DayOfYear,
    Hour,
}

pub const PARTS: [(&str, CalendarPart); 6] = [
    ("month", CalendarPart::Month),
    ("year", CalendarPart::Year),
    ("season", CalendarPart::Season),
    ("day", CalendarPart::Day),
    ("dayofyear", CalendarPart::DayOfYear),
    ("hour", CalendarPart::Hour),
];

impl CalendarPart {
    fn of(self, instant: i128, calendar: Calendar) -> i64 {
        let number = instant.div_euclid(DAY) as i64;
        let (year, month, day) = calendar.date(number);
        match self {
            Self::Year => year - i64::from(year <= 0 && calendar.skips_year_zero()),
            Self::Season => [0, 2, 1, 3][month as usize % 12 / 3],
            Self::Month => month.into(),
            Self::Day => day.into(),
            Self::DayOfYear => number - calendar.day((year, 1, 1)) + 1,
            Self::Hour => (instant.rem_euclid(DAY) / HOUR) as i64,
        }
    }
}

/// Periods count from the start of the first selected year, month or day, as xarray's do.
#[derive(Clone, Copy)]
pub enum CalendarRule {
    /// Periods of `length` months, which begin where a multiple of `unit` months does.
    Months {
        length: i128,
        unit: i128,
    },
    /// Periods of this many nanoseconds.
    Fixed(i128),
    Part(&'static str, CalendarPart),
}

impl CalendarRule {
    pub fn periods(text: &str) -> Option<Self> {
        let unit = if text.contains(['M', 'm']) { 1 } else { 12 };
        match Duration::parse(text)? {
            Duration { months: 0, nanoseconds: length @ 1.. } => Some(Self::Fixed(length)),
            Duration { months: length @ 1.., nanoseconds: 0 } => {
                Some(Self::Months { length: length.into(), unit })
            }
            _ => None,
        }
    }

    pub fn part(text: &str) -> Option<Self> {
        PARTS.iter().find(|part| part.0 == text.trim()).map(|&(name, part)| Self::Part(name, part))
    }

    pub(super) fn apply(self, name: String, listed: &Listed) -> Result<Coded> {
        let dates: &Dates = match &listed.coordinate.keys {
            LabelKeys::Dates(dates) => dates,
            LabelKeys::Unusable(reason) => bail!(BadRequest, "{reason}"),
            _ => bail!(BadRequest, "its labels are not dates; {name}/10 makes blocks of ten"),
        };
        let (calendar, places) = (dates.calendar, &listed.places);
        let anchors = (0..places.len()).map(|n| dates.anchor(places.get(n) as usize));
        // Periods are counted in months or in nanoseconds.
        let (length, unit, in_months) = match self {
            Self::Months { length, unit } => (length, unit, true),
            Self::Fixed(length) => (length, DAY, false),
            Self::Part(name, part) => {
                return by_part(name, part, anchors.map(|anchor| Some(part.of(anchor?, calendar))));
            }
        };
        let counted = |instant: i128| match calendar.date(instant.div_euclid(DAY) as i64) {
            (year, month, _) if in_months => i128::from(12 * year + i64::from(month) - 1),
            _ => instant,
        };
        let known = || anchors.clone().flatten();
        let ends = known().min().zip(known().max()).map(|ends| (counted(ends.0), counted(ends.1)));
        let (origin, count) = ends.map_or((0, 0), |(first, last)| {
            let origin = first - first.rem_euclid(unit) % length;
            (origin, (last - origin) / length + 1)
        });
        few_enough(count as u128)?;
        let code = |anchor| ((counted(anchor) - origin) / length) as u32;
        let codes = anchors.map(|anchor| anchor.map_or(NO_GROUP, code)).collect();
        let start = |period: i128| match origin + period * length {
            months if in_months => {
                let date = (months.div_euclid(12) as i64, months.rem_euclid(12) as u32 + 1, 1);
                i128::from(calendar.day(date)) * DAY
            }
            instant => instant,
        };
        let edges: Vec<_> = (0..count).map(|period| [start(period), start(period + 1)]).collect();
        let starts: Vec<_> = edges.iter().map(|edges| Some(edges[0])).collect();
        let attributes = naming(listed.dimension.variable());
        Ok((codes, ResultCoordinate::of_dates(name, calendar, &starts, &edges, attributes)))
    }
}

fn by_part(
    name: &str,
    part: CalendarPart,
    keys: impl Iterator<Item = Option<i64>>,
) -> Result<Coded> {
    let (codes, groups) = coded(keys.map(Ok))?;
    let keys = groups.into_iter().map(|group| group.0);
    let (dtype, bytes) = if part == CalendarPart::Season {
        let letters = keys.flat_map(|season| SEASONS[season as usize].chars());
        (DataType::Utf32(3), letters.flat_map(|letter| u32::from(letter).to_le_bytes()).collect())
    } else {
        (DataType::Int64, keys.flat_map(i64::to_le_bytes).collect())
    };
    Ok((codes, ResultCoordinate::packed(name.into(), dtype, bytes, Attributes::new())))
}
