//! Decodes a block a little at a time.

use bytes::{Buf, Bytes};
use md5::{Digest, Md5};

use super::{BlockCompression, BlockHeader, LARGEST_FRAME, check_md5, frame_len};
use crate::codec::{le_u32, lz4, too_long};
use crate::error::{Result, ensure, error};
use crate::memory::Buffer;

/// Collects a frame, decodes it, and hands it out.
#[derive(Default)]
struct FrameDecoder {
    stored: Vec<u8>,
    decoded: Bytes,
}

impl FrameDecoder {
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> Result<(usize, usize)> {
        if !self.decoded.is_empty() {
            let len = self.decoded.len().min(out.len());
            self.decoded.copy_to_slice(&mut out[..len]);
            return Ok((0, len));
        }
        let bounded = |len: usize| {
            ensure!(
                len <= LARGEST_FRAME,
                TooLarge,
                "an lz4 frame has {len} bytes; the limit is 64 MiB in a block that is larger \
                 than half of working_memory"
            );
            Ok(len)
        };
        let missing = bounded(frame_len(&self.stored).unwrap_or(4))? - self.stored.len();
        let taken = missing.min(input.len());
        self.stored.extend_from_slice(&input[..taken]);
        if frame_len(&self.stored) == Some(self.stored.len()) {
            let mut decoded = Buffer::new(bounded(le_u32(&self.stored, 4)?)?);
            lz4::sized_block(&self.stored[4..], &mut decoded)?;
            self.decoded = decoded.freeze();
            self.stored.clear();
        }
        Ok((taken, 0))
    }
}

enum StreamDecoder {
    Copy,
    Zlib(flate2::Decompress),
    Bzp2(bzip2::Decompress),
    Lz4(FrameDecoder),
}

/// Decodes a block in bounded memory, from stored bytes that arrive in order.
pub struct BlockStream {
    header: BlockHeader,
    decoder: StreamDecoder,
    /// Whether the stored bytes may stop here.
    complete: bool,
    position: u64,
    /// Of the stored bytes, and of the decoded ones.
    digests: [Md5; 2],
}

impl BlockStream {
    pub fn new(header: &BlockHeader) -> Result<Self> {
        let decoder = match header.compression()? {
            None => StreamDecoder::Copy,
            Some(BlockCompression::Zlib) => StreamDecoder::Zlib(flate2::Decompress::new(true)),
            Some(BlockCompression::Bzp2) => StreamDecoder::Bzp2(bzip2::Decompress::new(false)),
            Some(BlockCompression::Lz4) => StreamDecoder::Lz4(FrameDecoder::default()),
        };
        let digests = Default::default();
        Ok(Self { header: header.clone(), decoder, complete: false, position: 0, digests })
    }

    /// How many bytes have been decoded.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Consumes some of `input` and fills some of `out`, and says how much of each.
    /// Neither moves once the stream has ended or lacks input.
    pub fn step(&mut self, input: &[u8], out: &mut [u8]) -> Result<(usize, usize)> {
        let failure = || error!(Damaged, "{} cannot decode a block", self.header.label());
        let since = |before: (u64, u64), now: (u64, u64)| {
            ((now.0 - before.0) as usize, (now.1 - before.1) as usize)
        };
        let (consumed, produced) = match &mut self.decoder {
            StreamDecoder::Copy => {
                let len = input.len().min(out.len());
                out[..len].copy_from_slice(&input[..len]);
                self.complete = true;
                (len, len)
            }
            StreamDecoder::Lz4(frames) => {
                let moved = frames.step(input, out)?;
                self.complete = frames.stored.is_empty();
                moved
            }
            _ if self.complete => (input.len(), 0),
            StreamDecoder::Zlib(zlib) => {
                let before = (zlib.total_in(), zlib.total_out());
                let status = zlib.decompress(input, out, flate2::FlushDecompress::None);
                self.complete = status.map_err(|_| failure())? == flate2::Status::StreamEnd;
                since(before, (zlib.total_in(), zlib.total_out()))
            }
            StreamDecoder::Bzp2(bzp2) => {
                let before = (bzp2.total_in(), bzp2.total_out());
                let status = bzp2.decompress(input, out);
                self.complete = status.map_err(|_| failure())? == bzip2::Status::StreamEnd;
                since(before, (bzp2.total_in(), bzp2.total_out()))
            }
        };
        if self.header.has_checksum() {
            self.digests[0].update(&input[..consumed]);
            if self.header.is_compressed() {
                self.digests[1].update(&out[..produced]);
            }
        }
        self.position += produced as u64;
        if self.position > self.header.decoded_len() {
            return Err(too_long(self.header.decoded_len() as usize));
        }
        Ok((consumed, produced))
    }

    /// Verifies a block that [`Self::step`] has gone through.
    pub fn finish(self) -> Result<()> {
        ensure!(self.complete, Damaged, "a block is cut short");
        self.header.check_len(self.position)?;
        let sums = self.digests.map(|digest| <[u8; 16]>::from(digest.finalize()));
        check_md5(self.header.md5.is_none_or(|sum| sums.contains(&sum)))
    }
}
