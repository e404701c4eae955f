//! The stored entries of a sparse result, in each format that has them.

use std::ops::Range;
use std::sync::Arc;

use super::table::{self, Heading, Rows, Table};
use super::{BLOCK_BYTES, Column, Entries, Format, Header, json, npz};
use crate::array::{DataType, Number, numbers, spelling, with_number};
use crate::error::{Result, bail, ensure};

/// Makes one part of an answer.
pub type WriteTask = Box<dyn FnOnce() -> Result<Vec<u8>> + Send>;

pub struct SparseResult {
    pub header: Header,
    /// The shape with dropped axes as length 1, which is what positions count in.
    pub shape: [u64; 2],
    /// The axes that the result keeps.
    pub kept: Vec<usize>,
    /// The value wherever there is no entry.
    pub fill: Vec<u8>,
    /// In row-major order.
    pub entries: Vec<Entries>,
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

fn literal(bytes: impl Into<Vec<u8>>) -> WriteTask {
    let bytes = bytes.into();
    Box::new(|| Ok(bytes))
}

impl SparseResult {
    pub fn count(&self) -> u64 {
        self.entries.iter().map(|part| part.len() as u64).sum()
    }

    /// The parts of the answer, in order. JSON has `coords` if there are `columns`.
    pub fn jobs(self, format: Format, columns: Option<&[Column]>) -> Result<Vec<WriteTask>> {
        let matrix = Arc::new(self);
        match format {
            Format::Json => matrix.json(columns),
            Format::Npz => {
                matrix.check_zero_fill()?;
                Ok(vec![Box::new(move || npz::write(&matrix))])
            }
            Format::Csv | Format::Arrow => {
                matrix.check_zero_fill()?;
                let labels =
                    columns.into_iter().flatten().map(|it| Heading::of_labels(it.clone(), None));
                let values = Heading::of_values("", &matrix.header, None);
                let table = table::new(
                    format,
                    &labels.chain([values]).collect::<Vec<_>>(),
                    matrix.count(),
                )?;
                Ok(matrix.table(table.into()))
            }
            Format::Raw | Format::Npy | Format::Png | Format::Netcdf => {
                bail!(Internal, "this format has no sparse form")
            }
        }
    }

    /// Only JSON can say what lies between the entries.
    fn check_zero_fill(&self) -> Result<()> {
        let Self { header: Header { dtype, .. }, fill, .. } = self;
        let is_zero = with_number!(dtype.complex_part().unwrap_or(dtype.clone()), T => {
            numbers::<T>(fill).all(|part| part.to_f64() == 0.0)
        }, else false);
        ensure!(
            is_zero,
            NotAcceptable,
            "the elements that are not stored are {}, which this format would turn into 0; \
             use format=json, which has fill_value, or leave out sparse=true",
            spelling::value(dtype, fill, &[])?
        );
        Ok(())
    }

    /// A job for each block of entries, which become about `each` bytes. The first is told so.
    fn blocks(
        self: &Arc<Self>,
        each: u64,
        write: impl Fn(&Entries, Range<usize>, bool, &mut Vec<u8>) -> Result<()>
        + Clone
        + Send
        + 'static,
    ) -> Vec<WriteTask> {
        let (len, mut jobs) = ((BLOCK_BYTES / each).max(1) as usize, Vec::<WriteTask>::new());
        for (n, part) in self.entries.iter().enumerate() {
            for block in part.blocks(len) {
                let (matrix, write, is_first) = (self.clone(), write.clone(), jobs.is_empty());
                jobs.push(Box::new(move || {
                    let mut out = Vec::with_capacity(block.len() * each as usize);
                    write(&matrix.entries[n], block, is_first, &mut out).map(|()| out)
                }));
            }
        }
        jobs
    }

    fn table(self: &Arc<Self>, table: Arc<dyn Table>) -> Vec<WriteTask> {
        let (head, tail, kept) = (literal(table.head()), literal(table.tail()), self.kept.clone());
        let rows = self.blocks(table.row_bytes(), move |entries, block, _, out| {
            let positions: Vec<_> =
                kept.iter().map(|&axis| entries.positions(axis, block.clone()).collect()).collect();
            let (len, values) = (block.len(), entries.values(block));
            table.write(&Rows { positions: &positions, values: &values, heap: &[], len }, out)
        });
        [head].into_iter().chain(rows).chain([tail]).collect()
    }

    /// The items of a list: the positions on `axis`, or the values.
    fn list(self: &Arc<Self>, axis: Option<usize>) -> Vec<WriteTask> {
        let dtype = self.header.dtype.clone();
        self.blocks(12, move |entries, block, is_first, out| {
            out.extend((!is_first).then_some(b','));
            let Some(axis) = axis else { return json::items(&dtype, &entries.values(block), out) };
            let positions: Vec<_> = entries.positions(axis, block).collect();
            json::items(&DataType::UInt64, bytemuck::cast_slice(&positions), out)
        })
    }

    fn json(self: &Arc<Self>, columns: Option<&[Column]>) -> Result<Vec<WriteTask>> {
        let mut head = json::opening(&self.header, columns)?;
        head.extend_from_slice(b",\"fill_value\":");
        spelling::any(&self.header.dtype, &self.fill, &[], &mut head)?;
        head.extend_from_slice(b",\"indices\":[");
        let mut jobs = vec![literal(head)];
        for (n, &axis) in self.kept.iter().enumerate() {
            jobs.push(literal(if n == 0 { "[" } else { ",[" }));
            jobs.extend(self.list(Some(axis)));
            jobs.push(literal("]"));
        }
        jobs.push(literal("],\"data\":["));
        jobs.extend(self.list(None));
        jobs.push(literal("]}"));
        Ok(jobs)
    }
}
