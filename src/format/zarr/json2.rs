//! numcodecs' `json2`, in which kerchunk embeds strings: nested lists, then a type and a shape.

use jiter::JsonValue;

use crate::codec::Codec;
use crate::error::{Result, bail, ensure, error};

/// Decodes to what `vlen-utf8` stores, in C order.
#[derive(Debug)]
pub struct JsonStrings;

impl Codec for JsonStrings {
    fn decode(&self, input: &[u8], mut out: &mut [u8]) -> Result<usize> {
        let document = JsonValue::parse(input, true).map_err(|cause| {
            error!(Damaged, "it is not valid JSON: {}", cause.description(input))
        })?;
        let items = if let JsonValue::Array(items) = &document { &items[..] } else { &[] };
        let [items @ .., JsonValue::Str(_), JsonValue::Array(_)] = items else {
            bail!(Damaged, "it does not end with a type and a shape, as json2 does");
        };
        let mut strings = Vec::new();
        flatten(items, &mut strings)?;
        let (room, count) = (out.len(), (strings.len() as u32).to_le_bytes());
        let mut put = |bytes: &[u8]| {
            let written = std::io::Write::write_all(&mut out, bytes);
            written.map_err(|_| error!(TooLarge, "its strings take more than {room} bytes"))
        };
        put(&count)?;
        for string in strings {
            put(&(string.len() as u32).to_le_bytes())?;
            put(string.as_bytes())?;
        }
        Ok(room - out.len())
    }
}

fn flatten<'a>(items: &'a [JsonValue], strings: &mut Vec<&'a str>) -> Result<()> {
    for item in items {
        match item {
            JsonValue::Array(inner) => flatten(inner, strings)?,
            JsonValue::Str(string) => strings.push(string),
            _ => {
                // What zarr-python and pandas leave where there is no string.
                let is_blank = matches!(item, JsonValue::Null | JsonValue::Int(0))
                    || matches!(item, JsonValue::Float(number) if number.is_nan());
                ensure!(is_blank, Unsupported, "JSON objects other than strings are not supported");
                strings.push("");
            }
        }
    }
    Ok(())
}
