//! The stored entries of a sparse result, in each format that has them.

use std::ops::Range;
use std::sync::Arc;

use super::table::{self, Rows, Table};
use super::{BLOCK_BYTES, Column, Entries, Format, Header, element, json, npz};
use crate::array::{DataType, Number, numbers, with_number};
use crate::error::{Result, ensure};

/// Makes one part of an answer.
pub type Job = Box<dyn FnOnce() -> Result<Vec<u8>> + Send>;

pub struct Matrix {
    pub header: Header,
    /// The shape with dropped axes as length 1, which is what positions count in.
    pub shape: [u64; 2],
    /// The axes that the result keeps.
    pub kept: Vec<usize>,
    /// The value wherever there is no entry.
    pub fill: Vec<u8>,
    pub entries: Entries,
}

/// Refuses a type that `format` cannot hold.
pub fn check(format: Format, dtype: &DataType) -> Result<()> {
    let is_half = matches!(dtype, DataType::Float16 | DataType::BFloat16);
    let is_number = dtype.complex_part().is_some() || dtype.is_real();
    ensure!(is_number, NotAcceptable, "the type {dtype} has no sparse form");
    ensure!(
        format != Format::Npz || !is_half,
        NotAcceptable,
        "SciPy has no sparse {dtype}; cast it with dtype=float32"
    );
    Ok(())
}

fn literal(bytes: impl Into<Vec<u8>>) -> Job {
    let bytes = bytes.into();
    Box::new(|| Ok(bytes))
}

impl Matrix {
    /// The parts of the answer, in order. JSON has `coords` if there are `columns`.
    pub fn jobs(self, format: Format, columns: Option<&[Column]>) -> Result<Vec<Job>> {
        let matrix = Arc::new(self);
        if format == Format::Json {
            return matrix.json(columns);
        }
        let Self { header: Header { dtype, .. }, fill, entries, .. } = &*matrix;
        let is_zero = with_number!(dtype.complex_part().unwrap_or(dtype.clone()), T => {
            numbers::<T>(fill).all(|part| part.to_f64() == 0.0)
        }, else false);
        ensure!(
            is_zero,
            NotAcceptable,
            "the elements that are not stored are {}, which this format would turn into 0; \
             use format=json, which has fill_value, or leave out sparse=true",
            element::value(dtype, fill, &[])?
        );
        if format == Format::Npz {
            return Ok(vec![Box::new(move || npz::write(&matrix))]);
        }
        let table = table::new(format, dtype, columns.unwrap_or_default(), entries.len() as u64)?;
        Ok(matrix.table(table.into()))
    }

    /// A job for each block of entries, which become about `each` bytes.
    fn blocks(
        self: &Arc<Self>,
        each: u64,
        write: impl Fn(&Self, Range<usize>, &mut Vec<u8>) -> Result<()> + Clone + Send + 'static,
    ) -> impl Iterator<Item = Job> {
        self.entries.blocks((BLOCK_BYTES / each).max(1) as usize).map(move |block| -> Job {
            let (matrix, write) = (self.clone(), write.clone());
            Box::new(move || {
                let mut out = Vec::with_capacity(block.len() * each as usize);
                write(&matrix, block, &mut out).map(|()| out)
            })
        })
    }

    fn table(self: &Arc<Self>, table: Arc<dyn Table>) -> Vec<Job> {
        let (head, tail) = (literal(table.head()), literal(table.tail()));
        let rows = self.blocks(table.row_bytes(), move |Self { kept, entries, .. }, block, out| {
            let positions: Vec<_> =
                kept.iter().map(|&axis| entries.positions(axis, block.clone())).collect();
            let (len, values) = (block.len(), entries.values(block));
            table.write(&Rows { positions: &positions, values: &values, heap: &[], len }, out)
        });
        [head].into_iter().chain(rows).chain([tail]).collect()
    }

    /// The items of a list: the positions on `axis`, or the values.
    fn list(self: &Arc<Self>, axis: Option<usize>) -> impl Iterator<Item = Job> {
        self.blocks(12, move |Self { header, entries, .. }, block, out| {
            out.extend((block.start > 0).then_some(b','));
            let Some(axis) = axis else {
                return json::items(&header.dtype, &entries.values(block), out);
            };
            json::items(
                &DataType::UInt64,
                bytemuck::cast_slice(&entries.positions(axis, block)),
                out,
            )
        })
    }

    fn json(self: &Arc<Self>, columns: Option<&[Column]>) -> Result<Vec<Job>> {
        let mut head = json::opening(&self.header, columns)?;
        head.extend_from_slice(b",\"fill_value\":");
        element::any(&self.header.dtype, &self.fill, &[], &mut head)?;
        head.extend_from_slice(b",\"indices\":[");
        let mut jobs = vec![literal(head)];
        for (n, &axis) in self.kept.iter().enumerate() {
            jobs.push(literal(if n == 0 { "[" } else { ",[" }));
            jobs.extend(self.list(Some(axis)).chain([literal("]")]));
        }
        jobs.push(literal("],\"data\":["));
        jobs.extend(self.list(None).chain([literal("]}")]));
        Ok(jobs)
    }
}
