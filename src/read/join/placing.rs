//! Passes on the pieces of one part, with the axes and the type of its join.

use std::ops::Deref;

use super::Part;
use crate::array::{DataType, Layout, Piece, Sink, SparsePiece, View, convert};
use crate::error::{Result, error};
use crate::grid::{Take, Takes, lengths, parts};

/// The most elements that are converted, or made dense, at once.
const BATCH: u64 = 1 << 18;

pub struct Placing<S> {
    pub part: Part,
    /// What is taken from the cell, on the join's axes.
    pub takes: Takes,
    pub dtype: DataType,
    pub sink: S,
}

impl<S> Placing<S> {
    fn keeps_axes(&self) -> bool {
        self.part.window.keeps_axes(self.takes.len())
    }

    fn keeps_type(&self) -> bool {
        self.part.values.info().dtype == self.dtype
    }

    pub fn changes_nothing(&self) -> bool {
        self.keeps_axes() && self.keeps_type()
    }

    fn converted(&self, values: &[u8]) -> Result<Vec<u8>> {
        let (name, from, to) = (&self.part.name, &self.part.values.info().dtype, &self.dtype);
        if self.keeps_type() {
            return Ok(values.into());
        }
        convert(values, from, to).ok_or_else(|| {
            error!(
                Unsupported,
                "{name}: its {from} values do not fit in {to}, the type of the whole"
            )
        })
    }
}

impl<S: Deref<Target: Sink>> Placing<S> {
    /// Passes on a piece that has the part's axes and the join's type.
    fn place(&self, piece: &Piece) -> Result<()> {
        if self.keeps_axes() {
            return self.sink.put(piece);
        }
        let View { bytes, layout: inner, swap } = &piece.view;
        let mut takes = self.takes.clone();
        let mut layout = Layout { offset: inner.offset, ..Layout::constant(takes.len()) };
        for ((along, take), &stride) in
            self.part.window.0.iter().zip(piece.takes).zip(&inner.strides)
        {
            match along.axis {
                Some(axis) => (takes[axis], layout.strides[axis]) = (take.clone(), stride),
                None => layout.offset += take.source(0) as i64 * stride,
            }
        }
        self.sink.put(&Piece { takes: &takes, view: View { bytes, layout, swap } })
    }

    /// A sparse piece has two axes, so on other axes it goes as dense rows.
    fn place_as_rows(&self, piece: &SparsePiece) -> Result<()> {
        let ([rows, columns], item) = (piece.takes, self.dtype.size());
        let numbers = |take: &Take| -> foldhash::HashMap<u64, u64> {
            (0..take.len()).map(|n| (take.target(n), n)).collect()
        };
        let (row_of, column_of, width) = (numbers(rows), numbers(columns), columns.len());
        let places =
            piece.positions.iter().map(|[row, column]| row_of[row] * width + column_of[column]);
        let mut entries: Vec<_> = places.zip(piece.values.chunks_exact(item)).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        let (mut entries, height) = (entries.into_iter().peekable(), (BATCH / width).max(1));
        for first in (0..rows.len()).step_by(height as usize) {
            let end = rows.len().min(first + height);
            let mut dense = piece.fill.repeat(((end - first) * width) as usize);
            while let Some((at, value)) = entries.next_if(|entry| entry.0 < end * width) {
                dense[(at - first * width) as usize * item..][..item].copy_from_slice(value);
            }
            let takes = [rows.part(first..end, 0).packed(), columns.packed()];
            self.place(&Piece {
                takes: &takes,
                view: View::packed(&dense, &[end - first, width], item),
            })?;
        }
        Ok(())
    }
}

impl<S: Deref<Target: Sink> + Send + Sync> Sink for Placing<S> {
    fn put(&self, piece: &Piece) -> Result<()> {
        if self.keeps_type() {
            return self.place(piece);
        }
        let View { bytes, layout, swap } = &piece.view;
        parts(piece.takes, BATCH).try_for_each(|takes| {
            let some = Piece { takes: &takes, view: View { bytes, layout: layout.clone(), swap } };
            let values = self.converted(&some.gather(self.part.values.info().dtype.size()))?;
            let view = View::packed(&values, &lengths(&takes), self.dtype.size());
            self.place(&Piece { takes: &some.gathered_takes(), view })
        })
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let (fill, values) = (&self.converted(piece.fill)?, &self.converted(piece.values)?);
        let piece = SparsePiece { fill, values, ..*piece };
        if self.keeps_axes() { self.sink.put_sparse(&piece) } else { self.place_as_rows(&piece) }
    }
}
