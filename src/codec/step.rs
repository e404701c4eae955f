//! One transformation of bytes, and running several in turn.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;

use super::{
    Checksum, Filter, Need, Stored, Zfp, block, blosc, deflate, filter, lz4, n5, pcodec, room,
    shuffle, stream, zstd,
};
use crate::array::Swap;
use crate::error::{Result, ensure};
use crate::grid::Place;
use crate::memory::Buffer;

#[derive(Clone, Debug)]
pub enum Step {
    Zstd,
    Gzip,
    Zlib,
    Deflate,
    Blosc,
    /// A little-endian size and one raw block, as numcodecs writes it.
    Lz4,
    /// Checksummed blocks, as lz4-java writes them.
    Lz4Stream,
    Bz2,
    /// The xz container, or the older `.lzma` one.
    Lzma,
    Checksum(Checksum),
    /// An ASDF block with its header, which names its compression and holds its checksum.
    AsdfBlock,
    /// Bytes grouped by their position in elements of this size.
    Shuffle(usize),
    /// Big-endian elements, where a filter needs them little-endian.
    Swap(Swap, usize),
    Filter(Filter),
    PackBits,
    Pcodec,
    Zfp(Zfp),
    Other(Arc<dyn Codec>),
}

/// A transformation that belongs to one format.
pub trait Codec: std::fmt::Debug + Send + Sync {
    /// More than any sane writer makes of `decoded` bytes.
    fn bound(&self, decoded: u64) -> u64 {
        generous(decoded)
    }

    /// Decodes into the start of `out`, and returns the decoded length.
    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize>;
}

fn generous(decoded: u64) -> u64 {
    decoded.saturating_add(decoded / 2 + 4096)
}

impl Step {
    /// The encoded length of `decoded` bytes, if that depends on nothing else.
    pub fn exact_len(&self, decoded: u64) -> Option<u64> {
        match self {
            Self::Checksum(_) => Some(decoded.saturating_add(4)),
            Self::Shuffle(_) | Self::Swap(..) => Some(decoded),
            Self::Filter(filter) => Some(filter.encoded_len(decoded)),
            Self::PackBits => Some(decoded.div_ceil(8) + 1),
            _ => None,
        }
    }

    /// More than any sane writer makes of `decoded` bytes.
    fn bound(&self, decoded: u64) -> u64 {
        match self {
            // zfp widens short elements, and pads every axis to a multiple of four.
            Self::Zfp(_) => generous(decoded.saturating_mul(64)),
            Self::Other(codec) => codec.bound(decoded),
            _ => self.exact_len(decoded).unwrap_or(generous(decoded)),
        }
    }

    /// The decoded length, where a header states it.
    pub(super) fn stated_len(&self, input: &dyn Stored) -> Result<Option<u64>> {
        match self {
            Self::Zstd => zstd::stated_len(input),
            Self::Blosc => blosc::stated_len(input).map(Some),
            _ => Ok(None),
        }
    }

    /// Decodes into the start of `out`, and returns the decoded length.
    ///
    /// With `need`, `out` is exactly the stated length, and the rest of it may be left as it is.
    pub(super) fn decode(&self, input: &dyn Stored, out: &mut [u8], need: Need) -> Result<usize> {
        let copy = |bytes: &[u8], out: &mut [u8]| {
            room(out, bytes.len())?.copy_from_slice(bytes);
            Ok(bytes.len())
        };
        let whole_elements = |size: usize| {
            let len = input.len();
            ensure!(
                len.is_multiple_of(size as u64),
                Damaged,
                "{len} bytes are not whole elements of {size}"
            );
            input.all()
        };
        match self {
            Self::Zstd => zstd::decode(&input.all()?, out, need),
            Self::Blosc => blosc::decode(input, out, need),
            Self::Gzip => deflate::gzip(&input.all()?, out),
            Self::Deflate => deflate::raw(&input.all()?, out),
            Self::Zlib => deflate::zlib(&input.all()?, out),
            Self::Lz4 => lz4::sized_block(&input.all()?, out),
            Self::Lz4Stream => n5::lz4_stream(&input.all()?, out),
            Self::AsdfBlock => copy(&block::unwrap(input, out.len() as u64)?, out),
            Self::Bz2 => stream::read_into("bz2", stream::bz2(&input.all()?[..]), out),
            Self::Lzma => stream::read_into("lzma", stream::lzma(&input.all()?[..])?, out),
            Self::Checksum(checksum) => copy(&checksum.verify(input.all()?)?, out),
            Self::Shuffle(size) => {
                let input = input.all()?;
                shuffle::unshuffle(&input, *size, room(out, input.len())?, 0..input.len());
                Ok(input.len())
            }
            Self::Swap(swap, size) => {
                copy(&whole_elements(*size)?, out).inspect(|&len| swap.apply(&mut out[..len]))
            }
            Self::Other(codec) => codec.decode(&input.all()?, out),
            Self::PackBits => filter::unpack_bits(&input.all()?, out),
            Self::Pcodec => pcodec::decode(&input.all()?, out),
            Self::Zfp(zfp) => zfp.decode(&input.all()?, out),
            Self::Filter(filter) => filter.decode(&whole_elements(filter.stored.size())?, out),
        }
    }

    /// Decodes all of `input` into the start of `out`, and returns the decoded length.
    pub fn decode_into(&self, input: &Bytes, out: &mut [u8]) -> Result<usize> {
        self.decode(input, out, None)
    }

    /// Decodes all of `input` to at most `limit` bytes, allocating little more than it needs.
    fn decode_up_to(&self, input: &dyn Stored, limit: u64) -> Result<Bytes> {
        match self {
            Self::Checksum(checksum) => return checksum.verify(input.all()?),
            Self::AsdfBlock => return block::unwrap(input, limit),
            _ => {}
        }
        let stated = self.stated_len(input)?;
        let mut size = stated.unwrap_or(input.len().saturating_mul(16).max(1 << 20)).min(limit);
        loop {
            let mut out = Buffer::new(size as usize);
            match self.decode(input, &mut out, None) {
                Ok(len) => {
                    out.truncate(len);
                    return Ok(out.freeze());
                }
                // Decoders cannot all tell lack of room from damage.
                Err(_) if size < limit => size = size.saturating_mul(8).max(1 << 20).min(limit),
                Err(error) => return Err(error),
            }
        }
    }
}

/// `steps` as they apply to the chunk at `place`.
pub(super) fn fitted<'a>(steps: &'a [Step], place: &Place) -> Cow<'a, [Step]> {
    let mut fitted = Cow::Borrowed(steps);
    if let Some(n) = steps.iter().position(|step| matches!(step, Step::Zfp(_)))
        && let Step::Zfp(zfp) = &mut fitted.to_mut()[n]
    {
        zfp.fit(place);
    }
    fitted
}

/// More than any sane writer makes of `decoded` bytes through `steps`, given in decoding order.
pub(super) fn bound(steps: &[Step], decoded: u64) -> u64 {
    steps.iter().rev().fold(decoded, |len, step| step.bound(len))
}

/// Runs `steps` on all of `input`, for a result of at most `limit` bytes.
pub(super) fn run(steps: &[Step], input: &dyn Stored, limit: u64) -> Result<Bytes> {
    let Some((first, rest)) = steps.split_first() else { return input.all() };
    run(rest, &first.decode_up_to(input, bound(rest, limit))?, limit)
}
