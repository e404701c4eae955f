//! Four-byte checksums that lead or trail their data.

use bytes::Bytes;

use super::le_u32;
use crate::error::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Checksum {
    name: &'static str,
    compute: fn(&[u8]) -> u32,
    leads: bool,
}

/// Without the function's address, since this text names entries of the cache on disk.
impl std::fmt::Debug for Checksum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (self.name, self.leads).fmt(f)
    }
}

impl Checksum {
    /// The checksum of this name, at the start of the data or the end.
    pub fn named(name: &str, leads: bool) -> Option<Self> {
        let (name, compute): (_, fn(&[u8]) -> u32) = match name {
            "crc32c" => ("crc32c", crc_fast::crc32_iscsi),
            "crc32" => ("crc32", libdeflater::crc32),
            "adler32" => ("adler32", libdeflater::adler32),
            "fletcher32" => ("fletcher32", fletcher32),
            _ => return None,
        };
        Some(Self { name, compute, leads })
    }

    /// The data, without its checksum.
    pub fn verify(&self, stored: Bytes) -> Result<Bytes> {
        let at = if self.leads { 0 } else { stored.len().saturating_sub(4) };
        let expected = le_u32(&stored, at)?;
        let data = if self.leads { stored.slice(4..) } else { stored.slice(..at) };
        ensure!(
            (self.compute)(&data) as usize == expected,
            Damaged,
            "its {} checksum does not match",
            self.name
        );
        Ok(data)
    }
}

/// HDF5's variant: big-endian words, and sums that are never zero unless the data is.
fn fletcher32(data: &[u8]) -> u32 {
    let fold = |sum: u64| if sum == 0 { 0 } else { (sum - 1) % 0xffff + 1 };
    let (mut low, mut high) = (0, 0);
    for block in data.chunks(1 << 20) {
        let (words, odd) = block.as_chunks();
        for word in words.iter().copied().chain(odd.first().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (fold(low), fold(high));
    }
    (high << 16 | low) as u32
}
