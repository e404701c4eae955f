//! JSON as writers really leave it.

use jiter::{JsonErrorType, JsonValue};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::array::Attributes;
use crate::error::{Result, bail, ensure, error, excerpt};

/// Parses a document. Python's bare `NaN` and `Infinity` become Zarr's strings for them.
pub fn parse(bytes: &[u8]) -> Result<Value> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, Damaged, "it is not UTF-8 text");
    match JsonValue::parse(text.as_bytes(), true) {
        Ok(value) => Ok(strict(&value)),
        Err(cause) if cause.error_type == JsonErrorType::RecursionLimitExceeded => {
            bail!(TooLarge, "it is nested too deeply; the limit is 200 levels")
        }
        Err(cause) => {
            bail!(Damaged, "it is not valid JSON: {}", cause.description(text.as_bytes()))
        }
    }
}

fn strict(value: &JsonValue) -> Value {
    match value {
        JsonValue::Null => Value::Null,
        JsonValue::Bool(flag) => (*flag).into(),
        JsonValue::Int(number) => (*number).into(),
        JsonValue::BigInt(number) => match u64::try_from(number) {
            Ok(number) => number.into(),
            Err(_) => float(number.to_string().parse().unwrap_or(f64::NAN)),
        },
        JsonValue::Float(number) => float(*number),
        JsonValue::Str(text) => text.as_ref().into(),
        JsonValue::Array(items) => items.iter().map(strict).collect(),
        JsonValue::Object(members) => {
            members.iter().map(|(key, value)| (key.as_ref(), strict(value))).collect()
        }
    }
}

/// A float in strict JSON.
pub fn float(number: f64) -> Value {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.is_nan() => "NaN".into(),
        _ => number.into(),
    }
}

/// Reads a document into a type, naming the member that does not fit.
pub fn typed<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|cause| error!(Damaged, "{}", excerpt(cause)))
}

/// A member that may be absent or null.
pub fn optional<T: DeserializeOwned>(object: &Attributes, name: &str) -> Result<Option<T>> {
    let value = object.get(name).filter(|value| !value.is_null());
    value
        .map(|value| {
            T::deserialize(value).map_err(|cause| error!(Damaged, "{name}: {}", excerpt(cause)))
        })
        .transpose()
}

pub fn required<T: DeserializeOwned>(object: &Attributes, name: &str) -> Result<T> {
    optional(object, name)?.ok_or_else(|| error!(Damaged, "'{name}' is missing"))
}

/// Roughly the memory that a value holds.
pub fn footprint(value: &Value) -> u64 {
    let inner = match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(footprint).sum(),
        Value::Object(members) => members.values().map(|member| 64 + footprint(member)).sum(),
        _ => 0,
    };
    size_of::<Value>() as u64 + inner
}
