//! The compressors that are decoded as a stream.

use std::io::{self, BufRead, Read};

use super::too_long;
use crate::error::{Result, error};

/// Twice what the strongest xz preset needs.
const LZMA_MEMORY: u64 = 130 << 20;

pub fn gzip(input: impl BufRead) -> impl Read {
    flate2::bufread::MultiGzDecoder::new(input)
}

pub fn bz2(input: impl BufRead) -> impl Read {
    bzip2::bufread::MultiBzDecoder::new(input)
}

pub fn lzma<R: BufRead>(input: R) -> Result<impl Read + use<R>> {
    let decoder =
        liblzma::stream::Stream::new_auto_decoder(LZMA_MEMORY, liblzma::stream::CONCATENATED);
    let decoder = decoder.map_err(|cause| error!(Internal, "lzma cannot start: {cause}"))?;
    Ok(liblzma::bufread::XzDecoder::new_stream(input, decoder))
}

/// Reads `decoder` to its end, where its checksum is verified.
pub fn read_into(name: &str, mut decoder: impl Read, out: &mut [u8]) -> Result<usize> {
    let failure = |cause: io::Error| error!(Damaged, "{name} cannot decode it: {cause}");
    let mut filled = 0;
    while filled < out.len() {
        match decoder.read(&mut out[filled..]).map_err(failure)? {
            0 => return Ok(filled),
            count => filled += count,
        }
    }
    match decoder.read(&mut [0]).map_err(failure)? {
        0 => Ok(filled),
        _ => Err(too_long(filled)),
    }
}
