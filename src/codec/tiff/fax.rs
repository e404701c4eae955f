//! The CCITT codings of bilevel images. A black run comes out as ones, whatever ones then mean.

use std::slice::ChunksExactMut;

use hayro_ccitt::{DecodeSettings, Decoder, EncodingMode};

use super::Segment;
use crate::error::{Result, error};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fax {
    /// Group 3 without its line ends, each row starting at a whole byte.
    Huffman,
    Group3 {
        two_dimensional: bool,
    },
    Group4,
}

struct FaxRows<'a> {
    rows: ChunksExactMut<'a, u8>,
    columns: u32,
    written: usize,
}

impl Decoder for FaxRows<'_> {
    fn push_row(&mut self, changes: &[u32]) {
        let Some(row) = self.rows.next() else { return };
        row.fill(0);
        for black in changes.chunks(2) {
            for column in black[0]..black.get(1).map_or(self.columns, |&end| end.min(self.columns))
            {
                row[column as usize / 8] |= 0x80 >> (column % 8);
            }
        }
        self.written += row.len();
    }
}

impl Fax {
    pub(super) fn decode(self, segment: &Segment, input: &[u8], out: &mut [u8]) -> Result<usize> {
        let settings = DecodeSettings {
            columns: segment.columns as u32,
            rows: segment.inside.0 as u32,
            end_of_block: false,
            // Line ends are then looked for, since some writers of Group 3 leave them out.
            end_of_line: false,
            rows_are_byte_aligned: self == Self::Huffman,
            encoding: match self {
                Self::Group4 => EncodingMode::Group4,
                Self::Group3 { two_dimensional: true } => EncodingMode::Group3_2D,
                _ => EncodingMode::Group3_1D,
            },
            strict: true,
            cancel: None,
        };
        let rows = out.chunks_exact_mut(segment.stored_row());
        let mut rows = FaxRows { rows, columns: settings.columns, written: 0 };
        hayro_ccitt::decode(input, &mut rows, &settings)
            .map_err(|cause| error!(Damaged, "CCITT cannot decode it: {cause}"))?;
        Ok(rows.written)
    }
}
