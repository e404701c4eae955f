//! Sparse entries as the archive of `.npy` files that `scipy.sparse.load_npz` opens.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::npy;
use super::sparse::SparseResult;
use crate::array::DataType;
use crate::error::{Error, Result, error};

/// CSR has a pointer for every row. With more rows than both this and the entries, COO is written.
const MOST_SPARE_ROWS: u64 = 1 << 20;
const BLOCK: usize = 1 << 14;

/// The most bytes that an entry of `item` bytes becomes.
pub fn entry_bytes(item: usize) -> u64 {
    16 + item as u64
}

pub(super) fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Internal, "cannot write the archive: {cause}")
}

struct NpzWriter(ZipWriter<Cursor<Vec<u8>>>);

impl NpzWriter {
    fn add(
        &mut self,
        name: &str,
        dtype: &DataType,
        shape: &[u64],
        parts: impl IntoIterator<Item = Vec<u8>>,
    ) -> Result<()> {
        let options = SimpleFileOptions::DEFAULT.large_file(true);
        self.0.start_file(format!("{name}.npy"), options).map_err(failed)?;
        let mut parts = [npy::header(dtype, shape)?].into_iter().chain(parts);
        parts.try_for_each(|part| self.0.write_all(&part)).map_err(failed)
    }
}

/// Indices as `int32` or `int64`.
fn packed(numbers: impl Iterator<Item = u64>, index: &DataType) -> Vec<u8> {
    match index {
        DataType::Int32 => {
            numbers.map(|n| (n as u32).to_le_bytes()).collect::<Vec<_>>().into_flattened()
        }
        _ => numbers.map(u64::to_le_bytes).collect::<Vec<_>>().into_flattened(),
    }
}

/// How many entries come before each row, and how many there are.
fn pointers(matrix: &SparseResult) -> Vec<u64> {
    let (mut pointers, mut before) = (Vec::new(), 0);
    for part in &matrix.entries {
        for row in part.positions(0, 0..part.len()) {
            if row >= pointers.len() as u64 {
                pointers.resize(row as usize + 1, before);
            }
            before += 1;
        }
    }
    pointers.resize(matrix.shape[0] as usize + 1, before);
    pointers
}

pub fn write(matrix: &SparseResult) -> Result<Vec<u8>> {
    let (SparseResult { header, shape, entries, .. }, count) = (matrix, matrix.count());
    let is_narrow = count.max(shape[0]).max(shape[1]) <= i32::MAX as u64;
    let index = if is_narrow { &DataType::Int32 } else { &DataType::Int64 };
    let blocks = || entries.iter().flat_map(|part| part.blocks(BLOCK).map(move |n| (part, n)));
    let on_axis =
        |axis| blocks().map(move |(part, block)| packed(part.positions(axis, block), index));
    let size = count as usize * (index.size() + header.dtype.size()) + (1 << 16);
    let mut archive = NpzWriter(ZipWriter::new(Cursor::new(Vec::with_capacity(size))));
    let layout = if shape[0] <= count.max(MOST_SPARE_ROWS) {
        let pointers = packed(pointers(matrix).into_iter(), index);
        archive.add("indptr", index, &[shape[0] + 1], [pointers])?;
        archive.add("indices", index, &[count], on_axis(1))?;
        "csr"
    } else {
        archive.add("row", index, &[count], on_axis(0))?;
        archive.add("col", index, &[count], on_axis(1))?;
        "coo"
    };
    archive.add("format", &DataType::PaddedBytes(3), &[], [layout.into()])?;
    archive.add("shape", &DataType::Int64, &[2], [bytemuck::bytes_of(shape).into()])?;
    let values = blocks().map(|(part, block)| part.values(block));
    archive.add("data", &header.dtype, &[count], values)?;
    Ok(archive.0.finish().map_err(failed)?.into_inner())
}
