//! gzip and zlib, through libdeflate.

use std::cell::RefCell;

use libdeflater::{DecompressionError, Decompressor};

use super::{le_u32, stream, too_long};
use crate::error::{Result, error};

thread_local! {
    static INFLATER: RefCell<Decompressor> = RefCell::new(Decompressor::new());
}

pub fn zlib(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let decoded = INFLATER.with_borrow_mut(|inflater| inflater.zlib_decompress(input, out));
    explain("zlib", decoded, out.len())
}

/// Deflate without a wrapper, as in zip files.
pub fn raw(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let decoded = INFLATER.with_borrow_mut(|inflater| inflater.deflate_decompress(input, out));
    explain("deflate", decoded, out.len())
}

pub fn gzip(input: &[u8], out: &mut [u8]) -> Result<usize> {
    let decoded = INFLATER.with_borrow_mut(|inflater| inflater.gzip_decompress(input, out));
    let len = explain("gzip", decoded, out.len())?;
    // libdeflate stops after one member. One that fills the chunk and ends the input is all.
    if len == out.len() && le_u32(input, input.len() - 4)? == len & 0xffff_ffff {
        return Ok(len);
    }
    stream::read_into("gzip", stream::gzip(input), out)
}

fn explain(name: &str, decoded: Result<usize, DecompressionError>, limit: usize) -> Result<usize> {
    decoded.map_err(|cause| match cause {
        DecompressionError::InsufficientSpace => too_long(limit),
        DecompressionError::BadData => error!(Damaged, "{name} cannot decode it"),
    })
}
