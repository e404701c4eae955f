//! Arrays that are one range of a file, so that a chunk's place follows from arithmetic alone.

use std::ops::Range;

use super::Chunked;
use super::kit::File;
use crate::array::ArrayInfo;
use crate::codec::Encoding;
use crate::error::{Result, bail};
use crate::grid::Axis;

/// A range that lies inside its file.
pub struct Contiguous {
    file: File,
    range: Range<u64>,
    /// The stored bytes of a chunk.
    step: u64,
}

impl Contiguous {
    pub fn new(file: &File, start: u64, len: u64) -> Result<Self> {
        Ok(Self { file: file.clone(), range: within(file, start, len)?, step: len })
    }

    /// The array as one chunk, of which the engine reads only the ranges that it needs.
    pub fn whole(self, info: ArrayInfo, encoding: Encoding) -> Result<Chunked> {
        let grid = info.shape.iter().map(|&extent| Axis::whole(extent)).collect::<Result<_>>()?;
        Ok(self.chunked(info, encoding, grid))
    }

    /// An array of one axis whose elements need decoding, in chunks of `rows` elements.
    pub fn in_rows(mut self, rows: u64, info: ArrayInfo, encoding: Encoding) -> Result<Chunked> {
        let extent = info.shape[0];
        let rows = rows.min(extent).max(1);
        self.step = self.step / extent.max(1) * rows;
        Ok(self.chunked(info, encoding, vec![Axis::regular(extent, rows)?]))
    }

    fn chunked(self, info: ArrayInfo, encoding: Encoding, grid: Vec<Axis>) -> Chunked {
        let Self { file, range, step } = self;
        let locator = file.locator(move |file, cell| {
            let start = range.start + cell.first().unwrap_or(&0) * step;
            Ok(file.address(start..range.end.min(start + step)))
        });
        Chunked { info, grid, shards: Vec::new(), encoding, locator, codecs: Vec::new() }
    }
}

/// `len` bytes from `start`, which the file must hold.
pub fn within(file: &File, start: u64, len: u64) -> Result<Range<u64>> {
    match start.saturating_add(len) {
        _ if len == 0 => Ok(0..0),
        end if end <= file.len() => Ok(start..end),
        end => bail!(Damaged, "it is cut short: it has {} bytes, and needs {end}", file.len()),
    }
}
