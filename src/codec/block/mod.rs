//! ASDF blocks: the header, the compression and the MD5.

mod gradual;
mod span;

use bytes::{Buf, Bytes};
pub use gradual::BlockStream;
use md5::{Digest, Md5};
pub use span::{Frame, FrameSpan, LARGEST_FRAME};

use super::{Stored, deflate, lz4, stream, too_long};
use crate::error::{Error, Result, bail, ensure, error};
use crate::memory::Buffer;

#[derive(Clone, Copy, Debug)]
enum BlockCompression {
    Zlib,
    Bzp2,
    /// Frames of a big-endian length, a little-endian decoded size and a raw block.
    Lz4,
}

#[derive(Clone, Debug, Default)]
pub struct BlockHeader {
    /// The length of the header itself, which is zero for values that are held in memory.
    pub size: u64,
    /// Whether the data runs to the end of the file, whatever the sizes say.
    pub streamed: bool,
    compression: [u8; 4],
    pub allocated: u64,
    pub used: u64,
    data_size: u64,
    /// Writers disagree on whether it covers the stored bytes or the decoded ones.
    md5: Option<[u8; 16]>,
}

fn cut_short() -> Error {
    error!(Damaged, "a block is cut short")
}

fn check_md5(matches: bool) -> Result<()> {
    ensure!(matches, Damaged, "a block's MD5 checksum does not match");
    Ok(())
}

impl BlockHeader {
    pub const MAGIC: &[u8] = b"\xd3BLK";
    /// The bytes that [`Self::parse`] needs.
    pub const FIELDS: u64 = 54;

    /// The header of `len` uncompressed bytes that have no checksum.
    pub fn plain(len: u64) -> Self {
        Self { allocated: len, used: len, ..Self::default() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let fields = bytes.get(..Self::FIELDS as usize).ok_or_else(cut_short)?;
        let Some(mut rest) = fields.strip_prefix(Self::MAGIC) else {
            bail!(Damaged, "a block does not begin as one");
        };
        let header = Self {
            size: 6 + u64::from(rest.get_u16()),
            streamed: rest.get_u32() & 1 == 1,
            compression: rest.get_u32().to_be_bytes(),
            allocated: rest.get_u64(),
            used: rest.get_u64(),
            data_size: rest.get_u64(),
            md5: Some(rest.get_u128()).filter(|&sum| sum != 0).map(u128::to_be_bytes),
        };
        let sound =
            header.size >= Self::FIELDS && (header.streamed || header.used <= header.allocated);
        ensure!(sound, Damaged, "the sizes in a block's header contradict each other");
        Ok(header)
    }

    pub fn is_compressed(&self) -> bool {
        self.compression != [0; 4]
    }

    pub fn is_lz4(&self) -> bool {
        matches!(self.compression(), Ok(Some(BlockCompression::Lz4)))
    }

    pub fn has_checksum(&self) -> bool {
        self.md5.is_some()
    }

    pub fn decoded_len(&self) -> u64 {
        if self.is_compressed() { self.data_size } else { self.used }
    }

    /// The compression as the file spells it, if there is one. One that is not read is an error.
    pub fn compression_name(&self) -> Result<Option<String>> {
        Ok(self.compression()?.map(|_| self.label()))
    }

    fn label(&self) -> String {
        self.compression.escape_ascii().to_string().replace("\\x00", "")
    }

    fn compression(&self) -> Result<Option<BlockCompression>> {
        Ok(Some(match &self.compression {
            [0, 0, 0, 0] => return Ok(None),
            b"zlib" => BlockCompression::Zlib,
            b"bzp2" => BlockCompression::Bzp2,
            b"lz4\0" => BlockCompression::Lz4,
            _ => bail!(Unsupported, "the ASDF compression '{}' is not supported", self.label()),
        }))
    }

    fn check_len(&self, len: u64) -> Result<()> {
        let stated = self.decoded_len();
        ensure!(len == stated, Damaged, "a block holds {len} bytes, not {stated}");
        Ok(())
    }

    /// Decodes and verifies the data of a block. The caller answers for its decoded length.
    pub fn decode(&self, stored: Bytes) -> Result<Bytes> {
        let decoded = match self.compression()? {
            None => stored.clone(),
            Some(compression) => {
                let mut out = Buffer::new(self.data_size as usize);
                let len = match compression {
                    BlockCompression::Zlib => deflate::zlib(&stored, &mut out)?,
                    BlockCompression::Bzp2 => {
                        stream::read_into("bzp2", stream::bz2(&stored[..]), &mut out)?
                    }
                    BlockCompression::Lz4 => lz4_frames(&stored, &mut out)?,
                };
                out.truncate(len);
                out.freeze()
            }
        };
        self.check_len(decoded.len() as u64)?;
        let hashed = |bytes: &[u8]| self.md5.is_none_or(|sum| Md5::digest(bytes)[..] == sum);
        check_md5(hashed(&stored) || self.is_compressed() && hashed(&decoded))?;
        Ok(decoded)
    }
}

/// Decodes a block that comes with its header, to at most `limit` bytes.
pub fn unwrap(block: &dyn Stored, limit: u64) -> Result<Bytes> {
    let block = block.all()?;
    let header = BlockHeader::parse(&block)?;
    if header.decoded_len() > limit {
        return Err(too_long(limit as usize));
    }
    header.decode(block.read(header.size..header.size.saturating_add(header.used))?)
}

/// The length of the lz4 frame that `input` begins with, once that is known.
fn frame_len(input: &[u8]) -> Option<usize> {
    input.first_chunk().map(|&word| 4 + u32::from_be_bytes(word) as usize)
}

fn lz4_frames(mut input: &[u8], out: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while !input.is_empty() {
        let frame;
        (frame, input) =
            frame_len(input).and_then(|len| input.split_at_checked(len)).ok_or_else(cut_short)?;
        filled += lz4::sized_block(&frame[4..], &mut out[filled..])?;
    }
    Ok(filled)
}
