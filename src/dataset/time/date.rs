//! Dates as people and CF units write them, and as nanoseconds from a calendar's day zero.

use super::{Calendar, DAY, SECOND};
use crate::error::{Result, ensure, error, excerpt};

/// The time that a date stands for: all of `2020-03`, or one second of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub first: i128,
    pub last: i128,
    /// The least length of any period written to this precision.
    pub precision: i128,
}

/// Text that is read from the front.
struct DateScanner<'a>(&'a str);

impl DateScanner<'_> {
    fn digits(&mut self) -> Option<&str> {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        (!digits.is_empty()).then_some(digits)
    }

    /// The digits that follow one of `marks`, if they come next.
    fn after(&mut self, marks: &[char]) -> Option<&str> {
        let rest = self.0.strip_prefix(marks)?.trim_start();
        self.0 = rest.starts_with(|c: char| c.is_ascii_digit()).then_some(rest)?;
        self.digits()
    }

    /// The minutes east of Greenwich that the rest gives. A URL turns `+` into a space.
    fn zone(self) -> Option<i128> {
        let zone = self.0.trim().to_ascii_uppercase();
        let unnamed = ["Z", "UTC", "GMT", "UT"].iter().find_map(|name| zone.strip_prefix(name));
        let zone = unnamed.unwrap_or(&zone).trim_end_matches("UTC").trim();
        let (sign, digits) = match zone.strip_prefix('-') {
            Some(digits) => (-1, digits),
            None => (1, zone.strip_prefix('+').unwrap_or(zone)),
        };
        let (hours, minutes) = match digits.split_once(':') {
            _ if zone.is_empty() => return Some(0),
            Some(parts) => parts,
            None if matches!(digits.len(), 3 | 4) => digits.split_at_checked(digits.len() - 2)?,
            None => (digits, "0"),
        };
        let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
        (hours < 24 && minutes < 60).then(|| sign * (60 * i128::from(hours) + i128::from(minutes)))
    }
}

/// A date's parts, from the year to as many as were written.
struct WrittenDate {
    year: i64,
    /// Month, day, hour, minute and second.
    fields: Vec<u32>,
    /// The nanoseconds after the decimal point, and the worth of their last digit.
    fraction: Option<(i128, i128)>,
    zone: i128,
}

fn read(text: &str) -> Option<WrittenDate> {
    const MARKS: [&[char]; 5] = [&['-', '/'], &['-', '/'], &['T', 't', ' ', '_'], &[':'], &[':']];
    let mut cursor = DateScanner(text.strip_prefix('-').unwrap_or(text));
    let (digits, mut fields) = (cursor.digits()?.to_owned(), Vec::new());
    // ISO 8601 also writes 20200301. Any other long number by itself is no year that was meant.
    let year = match digits.len() {
        _ if cursor.0.starts_with(MARKS[0]) => &digits[..],
        8 => {
            fields.extend([digits[4..6].parse::<u32>().ok()?, digits[6..].parse().ok()?]);
            &digits[..4]
        }
        len => Some(&digits[..]).filter(|_| len < 6)?,
    };
    let year: i32 = year.parse().ok()?;
    while let Some(digits) = MARKS.get(fields.len()).and_then(|marks| cursor.after(marks)) {
        // A clock may be written without colons too: 0630 or 063000.
        let is_compact = fields.len() == 2 && matches!(digits.len(), 4 | 6);
        let width = if is_compact { 2 } else { digits.len() };
        for start in (0..digits.len()).step_by(width) {
            fields.push(digits[start..start + width].parse().ok()?);
        }
    }
    let mut fraction = None;
    if fields.len() == MARKS.len()
        && let Some(digits) = cursor.after(&['.'])
    {
        let digits = &digits[..digits.len().min(9)];
        let worth = 10_i128.pow(9 - digits.len() as u32);
        fraction = Some((digits.parse::<i128>().ok()? * worth, worth));
    }
    // Without a clock, a bare number that follows is a slip and not a zone.
    let may_have_zone = fields.len() > 2 || fields.len() == 2 && cursor.0.contains(':');
    let zone = cursor.zone().filter(|&zone| zone == 0 || may_have_zone)?;
    let year = if text.starts_with('-') { -year } else { year }.into();
    Some(WrittenDate { year, fields, fraction, zone })
}

impl Period {
    pub fn parse(text: &str, calendar: Calendar) -> Result<Self> {
        let WrittenDate { year, fields, fraction, zone } = read(text.trim()).ok_or_else(|| {
            let examples = "2020, 2020-03, 2020-03-31 or 2020-03-31T06:00";
            error!(BadRequest, "'{}' is not a date such as {examples}", excerpt(text))
        })?;
        let year = year + i64::from(year < 0 && calendar.skips_year_zero());
        let field = |n: usize, default| fields.get(n).copied().unwrap_or(default);
        let (date, clock) = ((year, field(0, 1), field(1, 1)), [2, 3, 4].map(|n| field(n, 0)));
        let exists = calendar.has(date) && clock[0] < 24 && clock[1] < 60 && clock[2] < 60;
        ensure!(exists, BadRequest, "there is no '{}' in this axis's calendar", excerpt(text));

        let midnight = |date| i128::from(calendar.day(date)) * DAY;
        let seconds = i128::from((clock[0] * 60 + clock[1]) * 60 + clock[2]) - 60 * zone;
        let (nanoseconds, finest) = fraction.unwrap_or((0, SECOND));
        let first = midnight(date) + seconds * SECOND + nanoseconds;
        let precision =
            [360 * DAY, 28 * DAY, DAY, 3600 * SECOND, 60 * SECOND, finest][fields.len()];
        let end = match fields[..] {
            [] | [12] => midnight((year + 1, 1, 1)),
            [month] => midnight((year, month + 1, 1)),
            _ => first + precision,
        };
        Ok(Self { first, last: end - 1, precision })
    }
}

/// An instant in ISO 8601, with this many decimals of a second.
pub fn spell(instant: i128, calendar: Calendar, decimals: u32) -> String {
    let (year, month, day) = calendar.date(instant.div_euclid(DAY) as i64);
    let year = year - i64::from(year <= 0 && calendar.skips_year_zero());
    let (sign, year) = (if year < 0 { "-" } else { "" }, year.abs());
    let seconds = (instant.rem_euclid(DAY) / SECOND) as u32;
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let whole = format!("{sign}{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}");
    match instant.rem_euclid(SECOND) / 10_i128.pow(9 - decimals) {
        _ if decimals == 0 => whole,
        fraction => format!("{whole}.{fraction:00$}", decimals as usize),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(text: &str) -> Option<String> {
        let period = Period::parse(text, Calendar::Standard).ok()?;
        Some(spell(period.first, Calendar::Standard, 3))
    }

    #[test]
    fn dates_are_read_as_files_and_people_write_them() {
        let cases = [
            ("1-1-1 00:00:0.0", "0001-01-01T00:00:00.000"),
            ("1992-10-8 15:15:42.5 -6:00", "1992-10-08T21:15:42.500"),
            ("2020-03-01T00:30 0100", "2020-02-29T23:30:00.000"),
            ("2020-03-01  06Z", "2020-03-01T06:00:00.000"),
            ("1970/01/02 UTC", "1970-01-02T00:00:00.000"),
            ("2000-01-01_06:00:00 utc", "2000-01-01T06:00:00.000"),
            ("20000101T063015Z", "2000-01-01T06:30:15.000"),
            ("2000-01-02 +01:00", "2000-01-01T23:00:00.000"),
            ("-0001-12", "-0001-12-01T00:00:00.000"),
        ];
        for (text, expected) in cases {
            assert_eq!(first(text).as_deref(), Some(expected));
        }
        for text in
            ["", "March", "2020-13", "2021-02-29", "2020.5", "2020 3", "2020-1-1T24", "2020-1-1-1"]
        {
            assert_eq!(first(text), None, "{text}");
        }
    }
}
