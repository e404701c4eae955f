//! Zarr's spellings of data types.

use serde_json::Value;
use zarrs_metadata::v3::MetadataV3;

use super::extension::configuration;
use crate::array::time::TimeUnit;
use crate::array::{DataType, Field, Swap};
use crate::error::{Error, Result, bail, ensure, error, excerpt};
use crate::format::json;

fn unsupported(name: impl std::fmt::Display) -> Error {
    error!(Unsupported, "the data type {} is not supported", excerpt(name))
}

pub fn from_v3(spelling: &MetadataV3) -> Result<DataType> {
    let (name, members) = (spelling.name(), configuration(spelling));
    let length = || json::required::<u32>(members, "length_bytes");
    let unit = || {
        let unit: String = json::required(members, "unit")?;
        TimeUnit::new(&unit, json::optional(members, "scale_factor")?.unwrap_or(1))
            .ok_or_else(|| error!(Damaged, "the time unit '{}' is not valid", excerpt(unit)))
    };
    Ok(match name {
        "numpy.datetime64" => DataType::DateTime(unit()?),
        "numpy.timedelta64" => DataType::TimeDelta(unit()?),
        "fixed_length_utf32" => {
            ensure!(length()? % 4 == 0, Damaged, "length_bytes is not a multiple of 4");
            DataType::Utf32(length()? / 4)
        }
        "null_terminated_bytes" => DataType::PaddedBytes(length()?),
        "raw_bytes" => DataType::Raw(length()?),
        "variable_length_bytes" => DataType::Bytes,
        "struct" | "structured" => {
            let field = |field: Value| {
                let (name, dtype) = match field {
                    Value::Object(field) => {
                        (json::required(&field, "name")?, json::required(&field, "data_type")?)
                    }
                    pair => json::typed(pair)?,
                };
                Ok(Field { name, dtype: from_v3(&dtype)?, shape: Vec::new() })
            };
            let fields: Vec<Value> = json::required(members, "fields")?;
            DataType::Record(fields.into_iter().map(field).collect::<Result<_>>()?)
        }
        _ => {
            let bits = name.strip_prefix('r').and_then(|bits| bits.parse::<u32>().ok());
            let raw = bits.filter(|bits| bits % 8 == 0).map(|bits| DataType::Raw(bits / 8));
            raw.or_else(|| DataType::named(name))
                .ok_or_else(|| unsupported(format_args!("'{name}'")))?
        }
    })
}

/// Whether NumPy's type of this name holds objects or text.
fn holds_text(name: &str) -> bool {
    let kind = name.trim_start_matches(['<', '>', '|', '=']);
    kind.starts_with(['O', 'U', 'S', 'T']) || matches!(kind, "object" | "str" | "string" | "bytes")
}

/// What an object array holds is told by its first codec. zarr-python 3.0 gave such an array the
/// type of its longest string, which says nothing about how it is stored.
pub fn from_v2(spelling: &Value, first_codec: Option<&str>) -> Result<(DataType, Swap)> {
    match (spelling, first_codec) {
        (Value::String(name), Some("vlen-utf8" | "json2")) if holds_text(name) => {
            Ok((DataType::String, Swap::None))
        }
        (Value::String(name), Some("vlen-bytes")) if holds_text(name) => {
            Ok((DataType::Bytes, Swap::None))
        }
        (Value::String(name), Some(codec)) if name.ends_with('O') => {
            bail!(Unsupported, "objects encoded by '{}' are not supported", excerpt(codec))
        }
        (Value::String(name), _) => {
            let (dtype, big_endian) =
                DataType::from_numpy(name).ok_or_else(|| unsupported(spelling))?;
            ensure!(!dtype.is_varlen(), Unsupported, "the data type {spelling} is not supported");
            let swap = Swap::of(&dtype, big_endian);
            Ok((dtype, swap))
        }
        (Value::Array(entries), _) => {
            let (fields, swaps): (Vec<_>, Vec<_>) =
                entries.iter().map(v2_field).collect::<Result<_>>()?;
            let swap = Swap::record(fields.iter().zip(swaps));
            Ok((DataType::Record(fields.into()), swap))
        }
        _ => bail!(Damaged, "dtype is neither a name nor a list of fields"),
    }
}

fn v2_field(entry: &Value) -> Result<(Field, Swap)> {
    let Some([Value::String(name), dtype, shape @ ..]) = entry.as_array().map(Vec::as_slice) else {
        bail!(Damaged, "{} is not a field", excerpt(entry));
    };
    let (dtype, swap) = from_v2(dtype, None)?;
    let shape = shape.first().cloned().map(json::typed).transpose()?.unwrap_or_default();
    Ok((Field { name: name.clone(), dtype, shape }, swap))
}
