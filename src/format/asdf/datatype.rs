//! ASDF's spellings of data types.

use serde_json::Value;

use crate::array::{Attributes, DataType, Field, Swap};
use crate::error::{Result, bail, error, excerpt};
use crate::format::json;

/// The type that an array or a field gives in `datatype` and `byteorder`.
///
/// Without a `byteorder` of its own, it has that of what it lies in.
pub fn of(members: &Attributes, big_endian: bool) -> Result<(DataType, Swap)> {
    let big_endian = match json::optional::<String>(members, "byteorder")?.as_deref() {
        None => big_endian,
        Some("big") => true,
        Some("little") => false,
        Some(other) => bail!(Damaged, "byteorder is '{}', not 'big' or 'little'", excerpt(other)),
    };
    parse(&json::required(members, "datatype")?, big_endian)
}

fn parse(spelling: &Value, big_endian: bool) -> Result<(DataType, Swap)> {
    let unsupported =
        || error!(Unsupported, "the data type {} is not supported", excerpt(spelling));
    let dtype = match (spelling.as_str(), spelling.as_array().map(Vec::as_slice)) {
        (Some("bool8"), _) => DataType::Bool,
        (Some(name), _) => {
            DataType::named(name).filter(|dtype| !dtype.is_varlen()).ok_or_else(unsupported)?
        }
        (_, Some([kind, length @ Value::Number(_)])) => match kind.as_str() {
            Some("ascii") => DataType::PaddedBytes(json::typed(length.clone())?),
            Some("ucs4") => DataType::Utf32(json::typed(length.clone())?),
            _ => return Err(unsupported()),
        },
        (_, Some(entries)) => {
            let field = |(position, entry)| field(position, entry, big_endian);
            let (fields, swaps): (Vec<_>, Vec<_>) =
                entries.iter().enumerate().map(field).collect::<Result<_>>()?;
            let swap = Swap::record(fields.iter().zip(swaps));
            return Ok((DataType::Record(fields.into()), swap));
        }
        _ => return Err(unsupported()),
    };
    let swap = Swap::of(&dtype, big_endian);
    Ok((dtype, swap))
}

/// A field without a name is named as NumPy would.
fn field(position: usize, entry: &Value, big_endian: bool) -> Result<(Field, Swap)> {
    let (name, shape, (dtype, swap)) = match entry {
        Value::Object(members) => (
            json::optional::<String>(members, "name")?,
            json::optional(members, "shape")?,
            of(members, big_endian)?,
        ),
        _ => (None, None, parse(entry, big_endian)?),
    };
    let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("f{position}"));
    Ok((Field { name, dtype, shape: shape.unwrap_or_default() }, swap))
}
