//! What the names in braces capture, and the axes that this labels.

use std::cmp::Ordering;

use crate::dataset::time::{Calendar, DAY, HOUR, MINUTE, SECOND};
use crate::error::{Result, bail, ensure};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A directive of `strftime`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DatePart(char);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FieldUnit {
    Year,
    Month,
    Day,
    DayOfYear,
    Hour,
    Minute,
    Second,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Capture {
    Text(String),
    Date(FieldUnit, u32),
}

/// What one member's name says of one field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldLabel {
    Text(Box<str>),
    /// Seconds since 1970.
    Date(i64),
}

impl DatePart {
    pub fn named(letter: char) -> Result<Self> {
        ensure!(
            "YymbBdjHMS".contains(letter),
            BadRequest,
            "%{letter} is not supported; dates have %Y %y %m %b %B %d %j %H %M %S %F and %T"
        );
        Ok(Self(letter))
    }

    /// The part that `text` begins with, and its length.
    pub fn read(self, text: &str) -> Option<(Capture, usize)> {
        let (unit, len) = match self.0 {
            'b' | 'B' => {
                let names = MONTHS.iter().map(|name| if self.0 == 'b' { &name[..3] } else { name });
                let begins = |name: &str| {
                    text.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
                };
                let (name, month) = names.zip(1..).find(|(name, _)| begins(name))?;
                return Some((Capture::Date(FieldUnit::Month, month), name.len()));
            }
            'Y' => (FieldUnit::Year, 4),
            'y' => (FieldUnit::Year, 2),
            'm' => (FieldUnit::Month, 2),
            'd' => (FieldUnit::Day, 2),
            'j' => (FieldUnit::DayOfYear, 3),
            'H' => (FieldUnit::Hour, 2),
            'M' => (FieldUnit::Minute, 2),
            _ => (FieldUnit::Second, 2),
        };
        let digits =
            text.get(..len).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        let number = match (self.0, digits.parse().ok()?) {
            // As POSIX has it.
            ('y', year @ 69..) => 1900 + year,
            ('y', year) => 2000 + year,
            (_, number) => number,
        };
        Some((Capture::Date(unit, number), len))
    }
}

/// One label for each of `fields`, or `None` if a field that comes twice captured two things.
pub fn labels(
    fields: &[String],
    captures: &[(usize, Capture)],
) -> Result<Option<Box<[FieldLabel]>>> {
    let label = |(field, name): (usize, &String)| {
        let (mut text, mut date) = (None, [None; 7]);
        for (_, capture) in captures.iter().filter(|capture| capture.0 == field) {
            let agrees = match capture {
                Capture::Text(found) => *text.get_or_insert(found) == found,
                Capture::Date(unit, number) => {
                    date[*unit as usize].get_or_insert(*number) == number
                }
            };
            if !agrees {
                return Ok(None);
            }
        }
        Ok(Some(match (text, seconds(date)) {
            (Some(text), _) => FieldLabel::Text(text.as_str().into()),
            (None, Some(seconds)) => FieldLabel::Date(seconds),
            (None, None) => bail!(Damaged, "what its name gives for {{{name}}} is not a date"),
        }))
    };
    fields.iter().enumerate().map(label).collect()
}

fn seconds([year, month, day, ordinal, hour, minute, second]: [Option<u32>; 7]) -> Option<i64> {
    let year = i64::from(year.unwrap_or(1970));
    let first_of = |month: u32| {
        Calendar::Proleptic.day((year + i64::from(month / 13), (month - 1) % 12 + 1, 1))
    };
    let (first, end, number) = match (ordinal, month.unwrap_or(1)) {
        (Some(ordinal), _) => (first_of(1), first_of(13), ordinal),
        (None, month @ 1..=12) => (first_of(month), first_of(month + 1), day.unwrap_or(1)),
        _ => return None,
    };
    let day = Some(first + i64::from(number) - 1).filter(|day| (first..end).contains(day))?;
    let part = |number: Option<u32>, bound, unit| {
        Some(i128::from(Some(number.unwrap_or(0)).filter(|&n| n < bound)?) * unit)
    };
    let time = part(hour, 24, HOUR)? + part(minute, 60, MINUTE)? + part(second, 60, SECOND)?;
    Some(((i128::from(day) * DAY + time) / SECOND) as i64)
}

/// The labels of the axis that one field adds, in ascending order.
pub enum NameField {
    Integers(Vec<i64>),
    /// Seconds since 1970.
    Dates(Vec<i64>),
    Texts(Vec<Box<str>>),
}

impl NameField {
    /// The axis that these labels make, and the position of each on it.
    pub fn of<'a>(labels: impl Iterator<Item = &'a FieldLabel> + Clone) -> (Self, Vec<u64>) {
        let number = |label: &FieldLabel| match label {
            FieldLabel::Text(text) => text.parse().ok(),
            FieldLabel::Date(seconds) => Some(*seconds),
        };
        if let Some(numbers) = labels.clone().map(number).collect::<Option<Vec<i64>>>() {
            let are_dates = labels.clone().all(|label| matches!(label, FieldLabel::Date(_)));
            let (sorted, positions) = ranked(&numbers, i64::cmp);
            return (
                if are_dates { Self::Dates(sorted) } else { Self::Integers(sorted) },
                positions,
            );
        }
        let text = |label: &FieldLabel| match label {
            FieldLabel::Text(text) => text.clone(),
            FieldLabel::Date(seconds) => seconds.to_string().into(),
        };
        let (sorted, positions) =
            ranked(&labels.map(text).collect::<Vec<_>>(), |a, b| natural(a, b));
        (Self::Texts(sorted), positions)
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Integers(numbers) | Self::Dates(numbers) => numbers.len() as u64,
            Self::Texts(texts) => texts.len() as u64,
        }
    }
}

/// The distinct items in order, and where each item is among them.
fn ranked<T: Clone + PartialEq>(
    items: &[T],
    order: impl Fn(&T, &T) -> Ordering,
) -> (Vec<T>, Vec<u64>) {
    let mut sorted = items.to_vec();
    sorted.sort_by(&order);
    sorted.dedup();
    let position = |item| sorted.partition_point(|other| order(other, item).is_lt()) as u64;
    let positions = items.iter().map(position).collect();
    (sorted, positions)
}

/// The order in which `a2` comes before `a10`. Only equal texts are equal in it.
pub fn natural(a: &str, b: &str) -> Ordering {
    /// Numbers sort by their count of digits first, and lie among other bytes where digits do.
    fn parts(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        runs.map(|run| {
            let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
            if run[0].is_ascii_digit() { (b'0', digits.len(), digits) } else { (run[0], 0, run) }
        })
    }
    parts(a).cmp(parts(b)).then_with(|| a.cmp(b))
}
