//! The little-endian fields of one structure. Reading past its end is damage, never a panic.

use crate::error::{Result, bail, error};

/// The widths, in bytes, of the addresses and lengths in one file.
#[derive(Clone, Copy, Debug)]
pub struct Widths {
    pub address: usize,
    pub length: usize,
}

#[derive(Clone)]
pub struct Cursor<'a> {
    rest: &'a [u8],
    widths: Widths,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], widths: Widths) -> Self {
        Self { rest: bytes, widths }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..len).ok_or_else(|| error!(Damaged, "its metadata is cut short"))
    }

    pub fn skip(&mut self, len: usize) -> Result<&mut Self> {
        self.take(len)?;
        Ok(self)
    }

    /// Skips a field that is there only if `present`.
    pub fn skip_if(&mut self, present: bool, len: usize) -> Result<&mut Self> {
        self.skip(if present { len } else { 0 })
    }

    pub fn uint(&mut self, width: usize) -> Result<u64> {
        self.take(width).map(uint)
    }

    pub fn u8(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn u16(&mut self) -> Result<usize> {
        Ok(self.uint(2)? as usize)
    }

    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.uint(4)? as u32)
    }

    pub fn length(&mut self) -> Result<u64> {
        self.uint(self.widths.length)
    }

    /// A number that is undefined, or unlimited, when all its bits are set.
    pub fn optional(&mut self, width: usize) -> Result<Option<u64>> {
        let bytes = self.take(width)?;
        Ok(bytes.iter().any(|&byte| byte != 0xff).then(|| uint(bytes)))
    }

    pub fn optional_length(&mut self) -> Result<Option<u64>> {
        self.optional(self.widths.length)
    }

    pub fn optional_address(&mut self) -> Result<Option<u64>> {
        self.optional(self.widths.address)
    }

    pub fn address(&mut self) -> Result<u64> {
        self.optional_address()?.ok_or_else(|| error!(Damaged, "an address is undefined"))
    }

    /// Text that ends in a NUL, and is padded to a multiple of `align` bytes.
    pub fn text(&mut self, align: usize) -> Result<String> {
        let len = until_nul(self.rest).len();
        Ok(text(self.take((len + 1).next_multiple_of(align))?))
    }

    /// The version of the structure `what`, which must be one of `known`.
    pub fn version(&mut self, what: &str, known: std::ops::RangeInclusive<u8>) -> Result<u8> {
        match self.u8()? {
            version if known.contains(&version) => Ok(version),
            version => bail!(Damaged, "{what} has the unknown version {version}"),
        }
    }
}

/// A number of any width. One that does not fit is the largest that does.
pub fn uint(bytes: &[u8]) -> u64 {
    let fold = |sum: u64, &byte: &u8| sum.saturating_mul(256).saturating_add(byte.into());
    bytes.iter().rev().fold(0, fold)
}

/// The bytes that hold any number up to `most`.
pub fn width_of(most: u64) -> usize {
    most.max(1).ilog2() as usize / 8 + 1
}

pub fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}
