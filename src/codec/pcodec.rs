//! Pcodec. A stream names the type of its own numbers.

use pco::data_types::{Number, NumberType};
use pco::standalone::{FileDecompressor, simple_decompress_into};

use super::{room, too_long};
use crate::error::{Error, Result, bail, error};

fn failure(cause: pco::errors::PcoError) -> Error {
    error!(Damaged, "pcodec cannot decode it: {cause}")
}

pub fn decode(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let (file, chunks) = FileDecompressor::new(input).map_err(failure)?;
    let decode = match file.peek_number_type_or_termination(chunks).map_err(failure)? {
        None => return Ok(0),
        Some(NumberType::U8) => numbers::<u8>,
        Some(NumberType::U16) => numbers::<u16>,
        Some(NumberType::U32) => numbers::<u32>,
        Some(NumberType::U64) => numbers::<u64>,
        Some(NumberType::I8) => numbers::<i8>,
        Some(NumberType::I16) => numbers::<i16>,
        Some(NumberType::I32) => numbers::<i32>,
        Some(NumberType::I64) => numbers::<i64>,
        Some(NumberType::F16) => numbers::<half::f16>,
        Some(NumberType::F32) => numbers::<f32>,
        Some(NumberType::F64) => numbers::<f64>,
        Some(other) => bail!(Unsupported, "pcodec's type {other:?} is not supported"),
    };
    decode(input, out)
}

fn numbers<T: Number + bytemuck::Pod>(input: &[u8], out: &mut [u8]) -> Result<usize> {
    // `out` may have any alignment.
    let mut values = vec![T::zeroed(); out.len() / size_of::<T>()];
    let progress = simple_decompress_into(input, &mut values).map_err(failure)?;
    if !progress.finished {
        return Err(too_long(out.len()));
    }
    let bytes: &[u8] = bytemuck::cast_slice(&values[..progress.n_processed]);
    room(out, bytes.len())?.copy_from_slice(bytes);
    Ok(bytes.len())
}
