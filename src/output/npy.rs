//! The header of NumPy's `.npy` format.

use std::fmt::Write;

use crate::array::DataType;
use crate::error::{Result, error};

const ALIGNMENT: usize = 64;

pub fn header(dtype: &DataType, shape: &[u64]) -> Result<Vec<u8>> {
    let descr = descr(dtype)
        .ok_or_else(|| error!(NotAcceptable, "NumPy has no {dtype}; cast it with dtype=float32"))?;
    let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {}, }}", tuple(shape));
    // Version 1 gives the header's length in two bytes, and version 2 in four.
    let (version, width) = if text.len() + ALIGNMENT < 1 << 16 { (1, 2) } else { (2, 4) };
    let total = (8 + width + text.len() + 1).next_multiple_of(ALIGNMENT);
    let length = ((total - 8 - width) as u32).to_le_bytes();
    let mut header = [b"\x93NUMPY", &[version, 0][..], &length[..width], text.as_bytes()].concat();
    header.resize(total - 1, b' ');
    header.push(b'\n');
    Ok(header)
}

/// The Python literal that `numpy.dtype` takes.
pub fn descr(dtype: &DataType) -> Option<String> {
    let DataType::Record(fields) = dtype else { return Some(format!("'{}'", dtype.numpy()?)) };
    let fields = fields.iter().map(|field| {
        let shape = if field.shape.is_empty() {
            String::new()
        } else {
            format!(", {}", tuple(&field.shape))
        };
        Some(format!("({}, {}{shape})", quoted(&field.name), descr(&field.dtype)?))
    });
    Some(format!("[{}]", fields.collect::<Option<Vec<_>>>()?.join(", ")))
}

fn tuple(numbers: &[u64]) -> String {
    let items: Vec<_> = numbers.iter().map(u64::to_string).collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

fn quoted(name: &str) -> String {
    let mut text = String::from("'");
    for c in name.chars() {
        if c.is_ascii() && !c.is_ascii_control() && !matches!(c, '\'' | '\\') {
            text.push(c);
        } else {
            let _ = write!(text, "\\U{:08x}", u32::from(c));
        }
    }
    text + "'"
}
