//! NumPy's time units, and ISO 8601 text for counts of them.

use std::fmt::Write;

/// Not a time.
pub const NAT: i64 = i64::MIN;

const UNITS: [&str; 14] =
    ["generic", "Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns", "ps", "fs", "as"];

/// A multiple of one of NumPy's units, such as `10ms`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeUnit {
    pub name: &'static str,
    pub scale: u32,
}

impl TimeUnit {
    /// The CF unit that divides this one, and how many times.
    pub fn in_cf(self) -> Option<(&'static str, i64)> {
        let (name, factor) = match self.name {
            "W" => ("days", 7),
            "D" => ("days", 1),
            "h" => ("hours", 1),
            "m" => ("minutes", 1),
            "s" => ("seconds", 1),
            "ms" => ("milliseconds", 1),
            "us" => ("microseconds", 1),
            "ns" => ("nanoseconds", 1),
            _ => return None,
        };
        Some((name, factor * i64::from(self.scale)))
    }

    pub const GENERIC: Self = Self { name: "generic", scale: 1 };

    pub fn new(name: &str, scale: u32) -> Option<Self> {
        let name = if name == "μs" { "us" } else { name };
        let name = UNITS.into_iter().find(|&unit| unit == name)?;
        (scale > 0).then_some(Self { name, scale })
    }

    /// Reads `s` or `10ms`.
    pub fn parse(text: &str) -> Option<Self> {
        let (scale, name) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        Self::new(name, if scale.is_empty() { 1 } else { scale.parse().ok()? })
    }

    /// What follows `M8` in NumPy's spelling.
    pub fn bracketed(self) -> String {
        match self {
            Self { name: "generic", .. } => String::new(),
            Self { name, scale: 1 } => format!("[{name}]"),
            Self { name, scale } => format!("[{scale}{name}]"),
        }
    }

    /// The decimal places of a second that the unit resolves, if it is a second or finer.
    pub fn decimals(self) -> Option<u32> {
        UNITS[7..].iter().position(|&unit| unit == self.name).map(|n| 3 * n as u32)
    }

    /// The instant `count` units after 1970, to the unit's precision, as NumPy prints it.
    pub fn instant(self, count: i64) -> String {
        if count == NAT {
            return "NaT".into();
        }
        let count = i128::from(count) * i128::from(self.scale);
        let decimals = self.decimals().unwrap_or(0);
        let per_second = 10_i128.pow(decimals);
        let seconds = match self.name {
            "generic" => return count.to_string(),
            "Y" => return format!("{:04}", 1970 + count),
            "M" => {
                return format!(
                    "{:04}-{:02}",
                    1970 + count.div_euclid(12),
                    1 + count.rem_euclid(12)
                );
            }
            "W" => count * 7 * 86_400,
            "D" => count * 86_400,
            "h" => count * 3600,
            "m" => count * 60,
            _ => count.div_euclid(per_second),
        };
        let (year, month, day) = civil_from_days(seconds.div_euclid(86_400));
        let mut text = format!("{year:04}-{month:02}-{day:02}");
        let second = seconds.rem_euclid(86_400);
        let clock = [('T', second / 3600), (':', second / 60 % 60), (':', second % 60)];
        let shown = match self.name {
            "W" | "D" => 0,
            "h" => 1,
            "m" => 2,
            _ => 3,
        };
        for (separator, number) in &clock[..shown] {
            let _ = write!(text, "{separator}{number:02}");
        }
        if decimals > 0 {
            let _ = write!(text, ".{:01$}", count.rem_euclid(per_second), decimals as usize);
        }
        text
    }

    /// `count` units as an ISO 8601 duration, such as `P3D` or `-PT0.250S`.
    pub fn duration(self, count: i64) -> String {
        if count == NAT {
            return "NaT".into();
        }
        let sign = if count < 0 { "-" } else { "" };
        let count = u128::from(count.unsigned_abs()) * u128::from(self.scale);
        match (self.name, self.decimals()) {
            ("generic", _) => format!("{sign}{count}"),
            ("Y" | "M" | "W" | "D", _) => format!("{sign}P{count}{}", self.name),
            (_, None | Some(0)) => format!("{sign}PT{count}{}", self.name.to_uppercase()),
            (_, Some(decimals)) => {
                let (whole, part) = (count / 10_u128.pow(decimals), count % 10_u128.pow(decimals));
                format!("{sign}PT{whole}.{part:00$}S", decimals as usize)
            }
        }
    }
}

/// The proleptic Gregorian year, month and day that lie `days` after 1970-01-01.
pub fn civil_from_days(days: i128) -> (i128, u32, u32) {
    // Counted from 0000-03-01, a leap day ends its year, its four years and its four centuries.
    let days = days + 719_468;
    let (eras, days) = (days.div_euclid(146_097), days.rem_euclid(146_097) as u32);
    let centuries = (days / 36_524).min(3);
    let days = days - centuries * 36_524;
    let (fours, days) = (days / 1461, days % 1461);
    let years = (days / 365).min(3);
    let days = days - years * 365;
    let months = (5 * days + 2) / 153;
    let year = centuries * 100 + fours * 4 + years + u32::from(months >= 10);
    (eras * 400 + i128::from(year), (months + 2) % 12 + 1, days - (153 * months + 2) / 5 + 1)
}
