//! One element spelled in JSON, as fill values are. Integers never pass through a float.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::array::time::NAT;
use crate::array::{DataType, Number, Swap, varlen, with_number};
use crate::error::{Result, error, excerpt};

/// The little-endian element that `value` spells.
pub fn parse(value: &Value, dtype: &DataType) -> Result<Vec<u8>> {
    element(value, dtype)
        .ok_or_else(|| error!(Damaged, "fill_value {} is not a valid {dtype}", excerpt(value)))
}

/// An array's fill value, unless it has none. Some writers leave it in the list that NetCDF keeps
/// it in, and say that there is none by an empty list or text.
pub(super) fn declared<'a>(value: &'a Value, dtype: &DataType) -> Option<&'a Value> {
    match value {
        Value::Null => None,
        Value::String(text) if text.is_empty() && dtype.is_real() => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Array(items) if items.len() == 1 && element(value, dtype).is_none() => {
            declared(&items[0], dtype)
        }
        _ => Some(value),
    }
}

/// Old writers put 0 whatever the type, and text in place of its base64.
pub(super) fn of_array(value: &Value, dtype: &DataType) -> Result<Vec<u8>> {
    match (value, dtype) {
        _ if value.as_u64() == Some(0) => Ok(vec![0; dtype.size()]),
        (Value::String(text), DataType::PaddedBytes(_) | DataType::Bytes) => parse(value, dtype)
            .or_else(|error| element(&text.as_bytes().into(), dtype).ok_or(error)),
        _ => parse(value, dtype),
    }
}

/// Zarr v2 spells a record as its stored bytes.
pub(super) fn parse_v2(value: &Value, dtype: &DataType, swap: &Swap) -> Result<Vec<u8>> {
    let mut element = of_array(value, dtype)?;
    if matches!(dtype, DataType::Record(_)) && value.is_string() {
        swap.apply(&mut element);
    }
    Ok(element)
}

fn element(value: &Value, dtype: &DataType) -> Option<Vec<u8>> {
    let padded = |mut bytes: Vec<u8>| {
        (bytes.len() <= dtype.size()).then(|| bytes.resize(dtype.size(), 0)).map(|()| bytes)
    };
    let packed = |bytes: &[u8]| varlen::pack([bytes].into_iter());
    match (dtype, value) {
        (_, Value::Null) => padded(Vec::new()),
        (DataType::Bool, _) => number::<u8>(value).filter(|byte| byte[0] <= 1),
        (DataType::Complex64 | DataType::Complex128, _) => {
            let part = |value| element(value, &dtype.complex_part()?);
            match value.as_array().map(Vec::as_slice) {
                Some([re, im]) => Some([part(re)?, part(im)?].concat()),
                _ => padded(part(value)?),
            }
        }
        (DataType::DateTime(_) | DataType::TimeDelta(_), _) if value == "NaT" => {
            Some(NAT.to_le_bytes().into())
        }
        (DataType::DateTime(_) | DataType::TimeDelta(_), _) => number::<i64>(value),
        (DataType::String, _) => Some(packed(value.as_str()?.as_bytes())),
        (DataType::Bytes, _) => Some(packed(&bytes(value)?)),
        (DataType::Utf32(_), _) => {
            padded(value.as_str()?.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect())
        }
        (DataType::Record(fields), Value::Object(members)) => {
            let each = fields.iter().map(|field| {
                Some(element(members.get(&field.name)?, &field.dtype)?.repeat(field.count()))
            });
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        }
        (DataType::PaddedBytes(_) | DataType::Raw(_) | DataType::Record(_), _) => {
            padded(bytes(value)?)
        }
        _ => with_number!(dtype, T => number::<T>(value), else None),
    }
}

fn bytes(value: &Value) -> Option<Vec<u8>> {
    match value {
        Value::String(text) => BASE64_STANDARD.decode(text).ok(),
        _ => serde_json::from_value(value.clone()).ok(),
    }
}

/// As digits, as netCDF-C's `NaNf`, or as xarray's base64 of a float64.
fn float(text: &str) -> Option<f64> {
    let digits = |text: &str| text.trim().parse().ok();
    let encoded = || Some(f64::from_le_bytes(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?));
    digits(text).or_else(|| digits(text.strip_suffix('f')?)).or_else(encoded)
}

fn number<T: Number>(value: &Value) -> Option<Vec<u8>> {
    let from_integer = |integer: i128| {
        Some(T::from_i128(integer)).filter(|number| T::FLOAT || number.to_i128() == integer)
    };
    let from_float = |float: f64| match T::FLOAT {
        true => Some(T::from_f64(float)),
        false => from_integer(float as i128).filter(|_| float.fract() == 0.0),
    };
    let number = match value {
        Value::Bool(flag) => from_integer((*flag).into()),
        Value::Number(number) => {
            number.as_i128().map_or_else(|| from_float(number.as_f64()?), from_integer)
        }
        Value::String(text) => match text.strip_prefix("0x") {
            Some(hex) if hex.len() == 2 * size_of::<T>() => {
                Some(T::read(&u64::from_str_radix(hex, 16).ok()?.to_le_bytes()[..size_of::<T>()]))
            }
            _ => text.trim().parse().map_or_else(|_| from_float(float(text)?), from_integer),
        },
        _ => None,
    };
    Some(bytemuck::bytes_of(&number?).into())
}
