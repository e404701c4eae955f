//! One member of a zip file. Whenever it is read whole, its checksum is verified.

use std::ops::Range;

use bytes::Bytes;
use crc_fast::CrcAlgorithm::Crc32IsoHdlc;

use super::directory::number;
use crate::codec::Step;
use crate::error::{Result, bail, ensure};
use crate::format::contiguous::within;
use crate::format::kit::File;
use crate::memory::{Buffer, MIB};

const STORED: u16 = 0;
const DEFLATED: u16 = 8;
/// The fixed part of a local header, and more than the name and extra fields usually take.
const HEADER: u64 = 30;
const USUAL_HEADER: u64 = 512;
/// A longer uncompressed member is read by ranges.
const READ_WHOLE: u64 = MIB;

pub fn crc32(bytes: &[u8]) -> u32 {
    crc_fast::checksum(Crc32IsoHdlc, bytes) as u32
}

#[derive(Clone, Copy, Debug)]
pub struct ZipMember {
    /// Where its local header lies.
    pub header: u64,
    pub stored: u64,
    pub len: u64,
    pub crc: u32,
    /// Of its name as it is spelled, which the local header repeats.
    pub name_crc: u32,
    pub method: u16,
    pub is_encrypted: bool,
}

impl ZipMember {
    pub fn is_deflated(&self) -> bool {
        self.method == DEFLATED
    }

    pub fn is_stored(&self) -> bool {
        self.method == STORED
    }

    pub fn is_read_by_ranges(&self) -> bool {
        self.is_stored() && self.len > READ_WHOLE
    }

    fn check(&self) -> Result<()> {
        let Self { stored, len, .. } = *self;
        ensure!(!self.is_encrypted, Unsupported, "encrypted members are not supported");
        // Deflate makes at most 258 bytes of two bits.
        let is_possible = match self.method {
            STORED => len == stored,
            DEFLATED => len <= stored.saturating_mul(1032),
            _ => true,
        };
        ensure!(is_possible, Damaged, "its {stored} stored bytes cannot hold {len}");
        Ok(())
    }

    /// Where its stored bytes lie. `held` is what has been read from its header on.
    async fn data_after(&self, file: &File, held: &Bytes) -> Result<Range<u64>> {
        ensure!(held.starts_with(b"PK\x03\x04"), Damaged, "its header is missing");
        let name_end = HEADER + number(held, 26, 2)?;
        let name = match held.get(HEADER as usize..name_end as usize) {
            Some(name) => held.slice_ref(name),
            None => file.read(self.header + HEADER..self.header + name_end).await?,
        };
        ensure!(crc32(&name) == self.name_crc, Damaged, "its header has another name");
        within(file, self.header + name_end + number(held, 28, 2)?, self.stored)
    }

    /// From its header on, as far as `more` bytes of its data probably reach.
    fn reach(&self, file: &File, more: u64) -> Result<Range<u64>> {
        self.check()?;
        let start = within(file, self.header, HEADER.saturating_add(more))?.start;
        Ok(start..file.len().min(start + USUAL_HEADER + more))
    }

    /// Where its stored bytes lie.
    pub async fn data(&self, file: &File) -> Result<Range<u64>> {
        self.data_after(file, &file.read(self.reach(file, 0)?).await?).await
    }

    /// All of it, mostly in one round trip.
    pub async fn read(&self, file: &File) -> Result<Bytes> {
        let (reach, limit) = (self.reach(file, self.stored)?, file.limit());
        let len = self.len.max(self.stored);
        ensure!(
            len <= limit,
            TooLarge,
            "this member of {len} bytes must be read whole; the limit, max_metadata, is {limit}"
        );
        let held = file.read_once(reach.clone()).await?;
        let data = self.data_after(file, &held).await?;
        self.unpack(match data.start.checked_sub(reach.start) {
            Some(at) if data.end <= reach.end => {
                held.slice(at as usize..(at + self.stored) as usize)
            }
            _ => file.read_once(data).await?,
        })
    }

    /// Its content from its stored bytes. The caller answers for its size.
    pub fn unpack(&self, stored: Bytes) -> Result<Bytes> {
        let step = match self.method {
            STORED => return self.verify(crc32(&stored), stored.len() as u64).map(|()| stored),
            DEFLATED => Step::Deflate,
            12 => Step::Bz2,
            93 => Step::Zstd,
            9 => bail!(Unsupported, "the zip method Deflate64 is not supported"),
            14 => bail!(Unsupported, "the zip method LZMA is not supported"),
            other => bail!(Unsupported, "the zip method {other} is not supported"),
        };
        let mut content = Buffer::new(self.len as usize);
        let len = step.decode_into(&stored, &mut content)?;
        self.verify(crc32(&content[..len]), len as u64).map(|()| content.freeze())
    }

    pub fn verify(&self, crc: u32, len: u64) -> Result<()> {
        ensure!(len == self.len, Damaged, "it holds {len} bytes, not {}", self.len);
        ensure!(crc == self.crc, Damaged, "its CRC-32 checksum is wrong");
        Ok(())
    }
}
