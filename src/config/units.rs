//! Sizes, durations and lists as people write them.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::store::Location;

/// As good as for ever, and still safe to add to a clock.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// A number of bytes, such as `256MiB`.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

/// A duration, such as `10s` or `500ms`. A bare number is seconds.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

/// A [`Span`] that is not zero, which some would mean as "at once" and others as "never".
#[derive(Clone, Copy, Debug)]
pub struct Timeout(pub Duration);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = text.trim().parse::<bytesize::ByteSize>();
        size.map(|size| Self(size.as_u64()))
            .map_err(|_| format!("'{text}' is not a size such as 256MiB"))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let seconds =
            text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(text).ok());
        duration
            .map(|duration| Self(duration.min(CENTURY)))
            .ok_or_else(|| format!("'{text}' is not a duration such as 10s"))
    }
}

impl FromStr for Timeout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Span(duration) = text.parse()?;
        (!duration.is_zero()).then_some(Self(duration)).ok_or("it must be more than 0".into())
    }
}

/// A value's text, whether or not it was put in quotes.
fn text(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

macro_rules! deserialize_from_text {
    ($($unit:ty),+) => {$(
        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                text(Value::deserialize(from)?).parse().map_err(D::Error::custom)
            }
        }
    )+};
}

deserialize_from_text!(Size, Span, Timeout);

/// A list of strings, or one alone. The error quotes nothing, since these may be tokens.
pub fn one_or_many<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: From<Vec<String>>,
{
    let items = match Value::deserialize(from)? {
        Value::Array(items) => items,
        one => vec![one],
    };
    let texts: Option<Vec<_>> = items.iter().map(|item| item.as_str().map(Into::into)).collect();
    texts.map(T::from).ok_or_else(|| D::Error::custom("expected text in quotes, or a list of such"))
}

/// A table whose values may also be written as numbers or booleans.
pub fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    Ok(toml::Table::deserialize(from)?.into_iter().map(|(key, value)| (key, text(value))).collect())
}

/// The text of a [`Location`], checked while its line is known.
pub fn location<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let text = String::deserialize(from)?;
    text.parse::<Location>().map_err(D::Error::custom)?;
    Ok(text)
}
