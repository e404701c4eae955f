//! The compressions of TIFF. None writes past its output.

use super::{Fax, PictureCodec, Segment, lerc, lzw};
use crate::codec::{deflate, stream, zstd};
use crate::error::{Result, bail};

#[derive(Clone, Debug, PartialEq)]
pub enum TiffCompression {
    None,
    Lzw,
    Deflate,
    Zstd,
    Lzma,
    PackBits,
    Fax(Fax),
    /// With `alpha`, the last sample of each pixel may be stored as LERC's own mask.
    Lerc {
        wrapper: Wrapper,
        alpha: bool,
    },
    Picture(PictureCodec),
}

/// What a LERC blob is compressed with in turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapper {
    None,
    Deflate,
    Zstd,
}

impl TiffCompression {
    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Lzw => "lzw",
            Self::Deflate => "deflate",
            Self::Zstd => "zstd",
            Self::Lzma => "lzma",
            Self::PackBits => "packbits",
            Self::Fax(_) => "ccitt",
            Self::Lerc { .. } => "lerc",
            Self::Picture(picture) => picture.name(),
        }
    }

    /// Decodes rows, as they would be stored without compression, and returns their length.
    pub(super) fn decode(&self, segment: &Segment, input: &[u8], out: &mut [u8]) -> Result<usize> {
        match self {
            Self::None => Ok(copy(input, out)),
            Self::Lzw => lzw::decode(input, out),
            Self::Deflate => deflate::zlib(input, out),
            Self::Zstd => zstd::decode(input, out, None),
            Self::Lzma => stream::read_into("lzma", stream::lzma(input)?, out),
            Self::PackBits => Ok(packbits(input, out)),
            Self::Fax(fax) => fax.decode(segment, input, out),
            Self::Lerc { wrapper, alpha } => lerc::decode(segment, *wrapper, *alpha, input, out),
            Self::Picture(_) => bail!(Internal, "a picture has no stored rows"),
        }
    }
}

fn copy(input: &[u8], out: &mut [u8]) -> usize {
    let len = input.len().min(out.len());
    out[..len].copy_from_slice(&input[..len]);
    len
}

/// Apple's run-length coding, which has nothing in common with the Zarr filter of that name.
fn packbits(mut input: &[u8], out: &mut [u8]) -> usize {
    let mut written = 0;
    while let [header, rest @ ..] = input
        && written < out.len()
    {
        let (header, out) = (usize::from(*header), &mut out[written..]);
        input = match (header, rest) {
            (..=127, _) => {
                let (literal, rest) = rest.split_at(rest.len().min(header + 1));
                written += copy(literal, out);
                rest
            }
            (129.., [byte, rest @ ..]) => {
                let len = out.len().min(257 - header);
                out[..len].fill(*byte);
                written += len;
                rest
            }
            _ => rest,
        };
    }
    written
}
