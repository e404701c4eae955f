//! Sizes, durations, tokens and lists as people write them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::memory::MIB;

/// As good as for ever, and still safe to add to a clock.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// A number of bytes, such as `256MiB`, that is at least `LEAST`.
#[derive(Clone, Copy, Debug)]
pub struct Size<const LEAST: u64 = 0>(pub u64);

/// A bearer token, without the white space around it.
#[derive(Clone)]
pub struct Token(pub String);

/// A duration, such as `10s` or `500ms`. A bare number is seconds.
#[derive(Clone, Copy, Debug)]
pub struct TimeSpan(pub Duration);

/// A [`TimeSpan`] that is not zero, which some would mean as "at once" and others as "never".
#[derive(Clone, Copy, Debug)]
pub struct Timeout(pub Duration);

impl<const LEAST: u64> FromStr for Size<LEAST> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse().map(|ByteSize(bytes)| bytes) {
            Ok(bytes) if bytes >= LEAST => Ok(Self(bytes)),
            Ok(_) => Err(format!("it must be at least {}", ByteSize(LEAST))),
            Err(_) => Err(format!("'{text}' is not a size such as 256MiB")),
        }
    }
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Some(Self(text.trim().into())).filter(|token| !token.0.is_empty()).ok_or("a token is empty")
    }
}

impl FromStr for TimeSpan {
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
        let TimeSpan(duration) = text.parse()?;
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

deserialize_from_text!(Size, Size<MIB>, TimeSpan, Timeout, Token);

/// A list of strings, or one alone. The error quotes nothing, since these may be tokens.
pub fn one_or_many<'de, D, L, T>(from: D) -> Result<L, D::Error>
where
    D: Deserializer<'de>,
    L: From<Vec<T>>,
    T: FromStr<Err: Display>,
{
    let items = match Value::deserialize(from)? {
        Value::Array(items) => items,
        one => vec![one],
    };
    let parse = |item: &Value| match item.as_str() {
        Some(text) => text.parse().map_err(D::Error::custom),
        None => Err(D::Error::custom("expected text in quotes, or a list of such")),
    };
    items.iter().map(parse).collect::<Result<Vec<_>, _>>().map(L::from)
}

/// A table whose values may also be written as numbers or booleans.
pub fn texts<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    Ok(toml::Table::deserialize(from)?.into_iter().map(|(key, value)| (key, text(value))).collect())
}
