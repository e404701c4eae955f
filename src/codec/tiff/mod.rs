//! A TIFF strip or tile, from its stored bytes to little-endian samples at its nominal shape.
//!
//! Writers differ in how much of an edge segment they store, so only the part that lies inside the
//! image has to be there. The rest comes out as zeros.

mod compression;
mod fax;
mod lerc;
mod lzw;
mod picture;
mod predictor;
mod sample;

use std::borrow::Cow;

pub use compression::{TiffCompression, Wrapper};
pub use fax::Fax;
pub use picture::PictureCodec;
pub use predictor::Predictor;
pub use sample::Sample;

use super::{Codec, room};
use crate::error::{Result, ensure};
use crate::memory::Buffer;

/// The most bytes of a strip that is padded beyond its image.
const MOST_PADDED: usize = 16 << 20;

/// How the strips or tiles of one directory are encoded.
#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub compression: TiffCompression,
    pub predictor: Predictor,
    pub sample: Sample,
    pub big_endian: bool,
    /// Whether the bits of each stored byte are in reverse order.
    pub reversed_bits: bool,
    pub rows: usize,
    /// The rows that the file says a strip has, which may be more than its image has.
    pub stated_rows: usize,
    pub columns: usize,
    /// The samples of one pixel that are stored together.
    pub samples: usize,
    /// The rows and columns that lie inside the image.
    pub inside: (usize, usize),
}

impl Segment {
    pub fn is_uncompressed(&self) -> bool {
        self.compression == TiffCompression::None
    }

    /// Whether the stored bytes are the samples, apart from their byte order.
    pub fn is_plain(&self) -> bool {
        self.is_uncompressed()
            && self.predictor == Predictor::None
            && self.sample.is_native()
            && !self.reversed_bits
    }

    /// The bytes of a row before it is compressed. Every row starts at a whole byte.
    pub fn stored_row(&self) -> usize {
        self.row_samples().saturating_mul(self.sample.bits()).div_ceil(8)
    }

    /// The most rows that a writer may have padded the segment to.
    fn tallest(&self) -> usize {
        self.stated_rows.min(MOST_PADDED / self.stored_row()).max(self.rows)
    }

    fn row_samples(&self) -> usize {
        self.columns.saturating_mul(self.samples)
    }

    /// Undoes the compression and the predictor, leaving words little-endian.
    fn restore(&self, input: &[u8], stored: &mut [u8]) -> Result<()> {
        let input: Cow<[u8]> = match self.reversed_bits {
            true => input.iter().map(|byte| byte.reverse_bits()).collect(),
            false => input.into(),
        };
        let len = match self.compression.decode(self, &input, stored) {
            Err(_) if self.tallest() > self.rows => {
                let mut padded = Buffer::new(self.tallest() * self.stored_row());
                let len = self.compression.decode(self, &input, &mut padded)?.min(stored.len());
                stored[..len].copy_from_slice(&padded[..len]);
                len
            }
            len => len?,
        };
        let needed = self.inside.0 * self.stored_row();
        ensure!(len >= needed, Damaged, "it decodes to {len} bytes, not {needed}");
        let (rows, padding) = stored.split_at_mut(needed);
        padding.fill(0);
        self.predictor.undo(self, rows);
        Ok(())
    }
}

impl Codec for Segment {
    fn bound(&self, decoded: u64) -> u64 {
        // Small JPEG tiles carry tables and profiles, and old writers round their counts up.
        decoded.saturating_mul(3).saturating_add(1 << 20)
    }

    fn decode(&self, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let row = self.row_samples().saturating_mul(self.sample.dtype().size());
        let out = room(out, row.saturating_mul(self.rows))?;
        if let TiffCompression::Picture(picture) = &self.compression {
            picture.decode(self, input, out)?;
        } else if self.sample.is_native() {
            self.restore(input, out)?;
        } else {
            let mut stored = Buffer::new(self.stored_row() * self.rows);
            self.restore(input, &mut stored)?;
            let rows = stored.chunks_exact(self.stored_row()).zip(out.chunks_exact_mut(row));
            rows.for_each(|(stored, out)| self.sample.widen(stored, out));
        }
        Ok(out.len())
    }
}
