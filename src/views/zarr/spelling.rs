//! Data types and fill values as Zarr v3 spells them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use crate::array::{DataType, Field, Number, spelling, varlen, with_number};
use crate::error::{Result, ensure};
use crate::format::json::float;
use crate::output::item_names;

/// The most fields in a record, counting each item of a field that is an array.
const MOST_FIELDS: u64 = 1 << 16;

/// Zarr v3 has no fields that are arrays, so each item is a field. The bytes are the same.
fn items(fields: &[Field]) -> impl Iterator<Item = (String, &DataType)> {
    fields.iter().flat_map(|field| item_names(field).map(|name| (name, &field.dtype)))
}

fn field_count(dtype: &DataType) -> u64 {
    let DataType::Record(fields) = dtype else { return 1 };
    fields.iter().map(|field| field.count() as u64 * field_count(&field.dtype)).sum()
}

pub fn data_type(dtype: &DataType) -> Result<Value> {
    let configuration = match dtype {
        DataType::DateTime(unit) | DataType::TimeDelta(unit) => {
            json!({"unit": unit.name, "scale_factor": unit.scale})
        }
        DataType::Utf32(_) | DataType::PaddedBytes(_) | DataType::Raw(_) => {
            json!({"length_bytes": dtype.size()})
        }
        DataType::Record(fields) => {
            let count = field_count(dtype);
            ensure!(
                count <= MOST_FIELDS,
                TooLarge,
                "the record has {count} fields; the limit in the Zarr view is {MOST_FIELDS}"
            );
            let field = |(name, dtype)| Ok(json!({"name": name, "data_type": data_type(dtype)?}));
            json!({"fields": items(fields).map(field).collect::<Result<Vec<_>>>()?})
        }
        _ => return Ok(dtype.to_string().into()),
    };
    Ok(json!({"name": dtype.to_string(), "configuration": configuration}))
}

/// The codec that turns elements into bytes.
pub fn serializer(dtype: &DataType) -> Value {
    match dtype {
        DataType::String => json!({"name": "vlen-utf8", "configuration": {}}),
        DataType::Bytes => json!({"name": "vlen-bytes", "configuration": {}}),
        _ => json!({"name": "bytes", "configuration": {"endian": "little"}}),
    }
}

/// The element at the start of `bytes`, which is also its heap.
pub fn fill_value(dtype: &DataType, bytes: &[u8]) -> Result<Value> {
    let own = &bytes[..dtype.size()];
    if let Some(part) = dtype.complex_part() {
        return own.chunks(part.size()).map(|bytes| fill_value(&part, bytes)).collect();
    }
    Ok(match dtype {
        DataType::Bool => (own[0] != 0).into(),
        DataType::DateTime(_) | DataType::TimeDelta(_) => i64::read(own).into(),
        DataType::PaddedBytes(_) => BASE64_STANDARD.encode(spelling::unpadded(own)).into(),
        DataType::Bytes => BASE64_STANDARD.encode(varlen::resolve(own, bytes)).into(),
        DataType::Record(fields) => {
            let (mut members, mut rest) = (Map::new(), own);
            for (name, dtype) in items(fields) {
                members.insert(name, fill_value(dtype, rest)?);
                rest = &rest[dtype.size()..];
            }
            members.into()
        }
        _ => {
            with_number!(dtype, T => number(T::read(own)),
                else spelling::text(dtype, own, bytes)?.into())
        }
    })
}

fn number<T: Number>(number: T) -> Value {
    if T::FLOAT {
        float(number.to_f64())
    } else {
        serde_json::Number::from_i128(number.to_i128()).into()
    }
}
