//! HDF5's own filters, and the conversion of its stored elements.

mod blocks;
mod convert;
mod lzf;

use bytes::Bytes;
pub use convert::{Bits, Conversion, ConversionRule, FloatFields, Pad};
use hdf5_reader::filters::{nbit, scaleoffset, szip};

use super::{Codec, Step, room, step};
use crate::error::{Result, bail, ensure, error};

/// A filter that no other format has, with the values that its writer gave it.
#[derive(Debug)]
pub enum Plugin {
    Szip(Box<[u32]>),
    Nbit(Box<[u32]>),
    ScaleOffset(Box<[u32]>),
    Lzf,
    Lz4,
    Bitshuffle(Box<[u32]>),
    /// One that is not read, by its number and name.
    Unread(String),
}

impl Codec for Plugin {
    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let decoded = match self {
            Self::Szip(values) => szip::decompress_with_limit(input, values, out.len()),
            Self::Nbit(values) => nbit::decompress_with_limit(input, values, out.len()),
            Self::ScaleOffset(values) => {
                scaleoffset::decompress_with_limit(input, values, out.len())
            }
            Self::Lzf => return lzf::decode(input, out),
            Self::Lz4 => return blocks::lz4(input, out),
            Self::Bitshuffle(values) => return blocks::bitshuffle(values, input, out),
            Self::Unread(name) => bail!(Unsupported, "the HDF5 filter {name} is not supported"),
        };
        let decoded = decoded.map_err(|cause| error!(Damaged, "it cannot be decoded: {cause}"))?;
        room(out, decoded.len())?.copy_from_slice(&decoded);
        Ok(decoded.len())
    }
}

/// Runs `steps` on `stored`, which must decode to exactly `len` bytes.
pub fn undo(steps: &[Step], stored: &Bytes, len: u64) -> Result<Bytes> {
    let decoded = step::run(steps, stored, len)?;
    ensure!(decoded.len() as u64 == len, Damaged, "it holds {} bytes, not {len}", decoded.len());
    Ok(decoded)
}
