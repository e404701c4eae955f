//! The configurations of the codecs that compute numbers from numbers.

use serde_json::Value;

use super::{dtype, fill};
use crate::array::{Attributes, DataType};
use crate::codec::{Cast, Filter, Operation};
use crate::error::{Result, ensure, error, excerpt};
use crate::format::json;

/// A type, and whether it is big-endian.
type Spelled = (DataType, bool);

pub struct FilterConversion {
    pub operation: Operation,
    pub stored: Spelled,
    pub decoded: Spelled,
}

/// What the codec `name` does to elements of type `input`, if it is such a codec.
pub fn parse(
    name: &str,
    members: &Attributes,
    input: &DataType,
) -> Result<Option<FilterConversion>> {
    let spelled = |member: &str| {
        let parse = |name: String| {
            DataType::from_numpy(&name).ok_or_else(|| {
                error!(Unsupported, "the data type '{}' is not supported", excerpt(name))
            })
        };
        json::optional(members, member)?.map(parse).transpose()
    };
    let numpy = |operation, [decoded, stored]: [&str; 2]| {
        let decoded = spelled(decoded)?.unwrap_or((input.clone(), false));
        let stored = spelled(stored)?.unwrap_or(decoded.clone());
        Ok(FilterConversion { operation, stored, decoded })
    };
    let native = |operation, stored| {
        Ok(FilterConversion { operation, stored: (stored, false), decoded: (input.clone(), false) })
    };
    let usual = ["dtype", "astype"];
    let conversion: Result<_> = match name {
        "delta" => numpy(Operation::Delta, usual),
        "quantize" => numpy(Operation::AsType, usual),
        "astype" => numpy(Operation::AsType, ["decode_dtype", "encode_dtype"]),
        "fixedscaleoffset" => {
            let (scale, offset) =
                (json::required(members, "scale")?, json::required(members, "offset")?);
            numpy(Operation::FixedScaleOffset { scale, offset }, usual)
        }
        "scale_offset" => {
            let member = |name, default: u8| {
                element(&json::optional(members, name)?.unwrap_or(default.into()), input)
            };
            let operation =
                Operation::ScaleOffset { scale: member("scale", 1)?, offset: member("offset", 0)? };
            native(operation, input.clone())
        }
        "cast_value" => {
            let stored = dtype::from_v3(&json::required(members, "data_type")?)?;
            native(Operation::Cast(cast(members, &stored, input)?), stored)
        }
        _ => return Ok(None),
    };
    conversion.map(Some)
}

fn element(value: &Value, dtype: &DataType) -> Result<Vec<u8>> {
    Filter::check(dtype)?;
    fill::parse(value, dtype).map_err(|_| {
        error!(Damaged, "a codec has {}, which is not a valid {dtype}", excerpt(value))
    })
}

fn cast(members: &Attributes, stored: &DataType, decoded: &DataType) -> Result<Cast> {
    /// Every element is compared with each entry.
    const MAX_ENTRIES: usize = 1024;
    let maps: Attributes = json::optional(members, "scalar_map")?.unwrap_or_default();
    let pairs: Vec<[Value; 2]> = json::optional(&maps, "decode")?.unwrap_or_default();
    ensure!(
        pairs.len() <= MAX_ENTRIES,
        TooLarge,
        "scalar_map has more entries than the limit, {MAX_ENTRIES}"
    );
    let entry = |[from, to]: &[Value; 2]| Ok([element(from, stored)?, element(to, decoded)?]);
    Ok(Cast {
        rounding: json::optional(members, "rounding")?.unwrap_or_default(),
        out_of_range: json::optional(members, "out_of_range")?.unwrap_or_default(),
        map: pairs.iter().map(entry).collect::<Result<_>>()?,
    })
}
