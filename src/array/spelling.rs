//! One element as text or JSON: always valid, and lossless.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{DataType, Number, numbers, varlen, with_number};
use crate::error::{Result, error};

/// JavaScript rounds integers beyond this.
const SAFE_INTEGER: i128 = (1 << 53) - 1;

/// Appends a finite number in the fewest digits that read back as the same `T`.
#[inline]
pub fn digits<T: Number>(number: T, out: &mut Vec<u8>) {
    // Most readers parse to `f64` and then narrow. This one `f32` alone would not survive that.
    const ROUNDS_TWICE: f32 = 7.038_531e-26;
    let (mut integer, mut float) = (itoa::Buffer::new(), zmij::Buffer::new());
    let text = match (T::FLOAT, size_of::<T>()) {
        (false, _) if number.to_i128() < 0 => integer.format(number.to_i128() as i64),
        (false, _) => integer.format(number.to_i128() as u64),
        (true, 2) => float.format_finite(shortest_half(number)),
        (true, 4) if (number.to_f64() as f32).abs() != ROUNDS_TWICE => {
            float.format_finite(number.to_f64() as f32)
        }
        (true, _) => float.format_finite(number.to_f64()),
    };
    out.extend_from_slice(text.as_bytes());
}

/// The decimal with the fewest digits that rounds to a 16-bit float.
fn shortest_half<T: Number>(number: T) -> f32 {
    let exact = number.to_f64();
    let magnitude = exact.abs().log10().floor() as i32;
    let rounded = |digits: i32| {
        let scale = 10_f64.powi(digits.saturating_sub(magnitude));
        ((exact * scale).round() / scale) as f32
    };
    // Comparing just either side keeps clear of ties, which a reader's `f64` may break differently.
    let reads_back = |short: &f32| {
        [short.next_down(), short.next_up()].iter().all(|&near| T::from_f64(near.into()) == number)
    };
    (0..5).map(rounded).find(reads_back).unwrap_or(exact as f32)
}

#[inline]
pub fn number<T: Number>(number: T, out: &mut Vec<u8>) {
    if T::FLOAT && !number.to_f64().is_finite() {
        out.extend_from_slice(match number.to_f64() {
            f64::INFINITY => b"\"Infinity\"",
            f64::NEG_INFINITY => b"\"-Infinity\"",
            _ => b"\"NaN\"",
        });
    } else if !T::FLOAT && number.to_i128().abs() > SAFE_INTEGER {
        out.push(b'"');
        digits(number, out);
        out.push(b'"');
    } else {
        digits(number, out);
    }
}

/// `bytes` without the NULs at its end.
pub fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

/// The text of a time, a string or bytes; `None` for other types.
///
/// Text held as bytes has one character per byte. Opaque bytes are base64.
pub fn text(dtype: &DataType, bytes: &[u8], heap: &[u8]) -> Result<Option<String>> {
    let latin1 = |bytes: &[u8]| encoding_rs::mem::decode_latin1(bytes).into_owned();
    Ok(Some(match dtype {
        DataType::DateTime(unit) => unit.instant(i64::read(bytes)),
        DataType::TimeDelta(unit) => unit.duration(i64::read(bytes)),
        DataType::Utf32(_) => {
            let used = &bytes[..unpadded(bytes).len().next_multiple_of(4)];
            numbers::<u32>(used).map(char::from_u32).collect::<Option<_>>().ok_or_else(|| {
                error!(Damaged, "a string is not valid UTF-32; format=npy gives its bytes")
            })?
        }
        DataType::PaddedBytes(_) => latin1(unpadded(bytes)),
        DataType::Raw(_) => BASE64_STANDARD.encode(bytes),
        DataType::String => String::from_utf8_lossy(varlen::resolve(bytes, heap)).into(),
        DataType::Bytes => latin1(varlen::resolve(bytes, heap)),
        _ => return Ok(None),
    }))
}

pub fn string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to memory cannot fail");
}

/// Appends any element. `heap` is what a variable-length one points into.
pub fn any(dtype: &DataType, bytes: &[u8], heap: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if let Some(text) = text(dtype, bytes, heap)? {
        string(&text, out);
    } else if let Some(part) = dtype.complex_part() {
        nested(&part, &[2], bytes, out)?;
    } else if let DataType::Record(fields) = dtype {
        let mut rest = bytes;
        for (n, field) in fields.iter().enumerate() {
            out.push(if n == 0 { b'{' } else { b',' });
            string(&field.name, out);
            out.push(b':');
            nested(&field.dtype, &field.shape, &rest[..field.size()], out)?;
            rest = &rest[field.size()..];
        }
        out.push(b'}');
    } else if *dtype == DataType::Bool {
        out.extend_from_slice(if bytes[0] == 0 { b"false" } else { b"true" });
    } else {
        with_number!(dtype, T => number(T::read(bytes), out), else {});
    }
    Ok(())
}

fn nested(dtype: &DataType, shape: &[u64], bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let Some((&len, inner)) = shape.split_first() else { return any(dtype, bytes, &[], out) };
    for (n, item) in bytes.chunks_exact(bytes.len() / len as usize).enumerate() {
        out.push(if n == 0 { b'[' } else { b',' });
        nested(dtype, inner, item, out)?;
    }
    out.push(b']');
    Ok(())
}

/// An element, ready to be placed in a document.
pub fn value(dtype: &DataType, bytes: &[u8], heap: &[u8]) -> Result<serde_json::Value> {
    let mut out = Vec::new();
    any(dtype, bytes, heap, &mut out)?;
    serde_json::from_slice(&out).map_err(|_| error!(TooLarge, "a record is nested too deeply"))
}
