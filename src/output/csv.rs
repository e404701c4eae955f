//! A table as CSV, quoted as in RFC 4180, in which no text can run as a spreadsheet's formula.

use std::borrow::Cow;

use super::table::{Rows, Series, Table};
use crate::array::{DataType, Number, spelling, with_number};
use crate::error::Result;
use crate::memory::MIB;

/// The labels of an axis are formatted ahead only up to this size.
const MOST_FORMATTED: u64 = 4 * MIB;

/// Appends one element of a type, given its bytes and its heap.
type WriteCell = fn(&DataType, &[u8], &[u8], &mut Vec<u8>) -> Result<()>;

fn cell_writer(dtype: &DataType) -> WriteCell {
    if *dtype == DataType::Bool {
        return spelling::any;
    }
    with_number!(dtype, T => number::<T>, else |dtype, bytes, heap, out| {
        text(&spelling::text(dtype, bytes, heap)?.unwrap_or_default(), out);
        Ok(())
    })
}

fn number<T: Number>(_: &DataType, bytes: &[u8], _: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let number = T::read(bytes);
    match number.to_f64() {
        float if !T::FLOAT || float.is_finite() => spelling::digits(number, out),
        f64::INFINITY => out.extend_from_slice(b"inf"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-inf"),
        _ => out.extend_from_slice(b"NaN"),
    }
    Ok(())
}

fn text(text: &str, out: &mut Vec<u8>) {
    let is_formula = text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    // In many locales a spreadsheet also splits at semicolons.
    if !is_formula && !text.is_empty() && !text.contains([',', '"', '\n', '\r', '\t', ';']) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
    out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}

/// Every label of an axis as a cell: that of position `n` is `text[bounds[n]..bounds[n + 1]]`.
struct Formatted {
    axis: Option<usize>,
    text: Vec<u8>,
    bounds: Vec<usize>,
}

impl Formatted {
    /// Cells are copied in words of this size, which needs no call.
    const WORD: usize = 32;

    /// `None` unless the labels repeat in a table of `rows` rows.
    fn new(series: &Series, rows: u64) -> Result<Option<Self>> {
        let Some(column) = &series.labels else { return Ok(None) };
        let (len, dtype) = (column.pick.len(), &series.dtype);
        if len >= rows || len.saturating_mul(series.cell_bytes()) > MOST_FORMATTED {
            return Ok(None);
        }
        let (cells, heap) = series.labels_at(column, &(0..len).collect::<Vec<_>>());
        let (mut text, mut bounds, write) = (Vec::new(), vec![0], cell_writer(dtype));
        for cell in cells.chunks_exact(dtype.size()) {
            write(dtype, cell, heap, &mut text)?;
            bounds.push(text.len());
        }
        text.extend([0; Self::WORD]);
        Ok(Some(Self { axis: column.axis, text, bounds }))
    }

    #[inline]
    fn write(&self, position: usize, out: &mut Vec<u8>) {
        let (start, end) = (self.bounds[position], self.bounds[position + 1]);
        if end - start > Self::WORD {
            return out.extend_from_slice(&self.text[start..end]);
        }
        let len = out.len() + end - start;
        out.extend_from_slice(&self.text[start..start + Self::WORD]);
        out.truncate(len);
    }
}

/// Where one column's cells come from, for some rows.
enum ColumnCells<'a> {
    Formatted(&'a Formatted, Cow<'a, [u64]>),
    Packed {
        dtype: &'a DataType,
        size: usize,
        bytes: Cow<'a, [u8]>,
        heap: &'a [u8],
        write: WriteCell,
    },
}

pub struct Csv {
    series: Vec<(Series, Option<Formatted>)>,
    row_bytes: u64,
}

impl Csv {
    pub fn new(series: Vec<Series>, rows: u64) -> Result<Self> {
        let row_bytes = series.iter().map(|series| series.cell_bytes() + 6).sum();
        let prepare = |series| Formatted::new(&series, rows).map(|cells| (series, cells));
        Ok(Self { series: series.into_iter().map(prepare).collect::<Result<_>>()?, row_bytes })
    }
}

fn end_line(out: &mut Vec<u8>) {
    out.pop();
    out.push(b'\n');
}

impl Table for Csv {
    fn head(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (series, _) in &self.series {
            text(&series.name, &mut out);
            out.push(b',');
        }
        end_line(&mut out);
        out
    }

    fn write(&self, rows: &Rows, out: &mut Vec<u8>) -> Result<()> {
        let columns = self.series.iter().map(|(series, formatted)| match formatted {
            Some(formatted) => ColumnCells::Formatted(formatted, rows.on(formatted.axis)),
            None => {
                let ((bytes, heap), dtype) = (series.cells(rows), &series.dtype);
                ColumnCells::Packed {
                    dtype,
                    size: dtype.size(),
                    bytes,
                    heap,
                    write: cell_writer(dtype),
                }
            }
        });
        let columns: Vec<_> = columns.collect();
        for row in 0..rows.len {
            for cells in &columns {
                match cells {
                    ColumnCells::Formatted(labels, positions) => {
                        labels.write(positions[row] as usize, out)
                    }
                    ColumnCells::Packed { dtype, size, bytes, heap, write } => {
                        write(dtype, &bytes[row * size..][..*size], heap, out)?;
                    }
                }
                out.push(b',');
            }
            end_line(out);
        }
        Ok(())
    }

    fn tail(&self) -> Vec<u8> {
        Vec::new()
    }

    fn row_bytes(&self) -> u64 {
        self.row_bytes
    }
}
