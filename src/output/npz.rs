//! Sparse entries as the archive of `.npy` files that `scipy.sparse.load_npz` opens.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::npy;
use super::sparse::Matrix;
use crate::array::DataType;
use crate::error::{Error, Result, error};

/// CSR has a pointer for every row. With more rows than both this and the entries, COO is written.
const MOST_SPARE_ROWS: u64 = 1 << 20;
const BLOCK: usize = 1 << 14;

/// The most bytes that an entry of `item` bytes becomes.
pub fn entry_bytes(item: usize) -> u64 {
    16 + item as u64
}

fn failed(cause: impl std::fmt::Display) -> Error {
    error!(Internal, "cannot write the archive: {cause}")
}

struct Archive(ZipWriter<Cursor<Vec<u8>>>);

impl Archive {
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

pub fn write(Matrix { header, shape, entries, .. }: &Matrix) -> Result<Vec<u8>> {
    let count = entries.len() as u64;
    let is_narrow = count.max(shape[0]).max(shape[1]) <= i32::MAX as u64;
    let index = if is_narrow { DataType::Int32 } else { DataType::Int64 };
    let packed = |numbers: Vec<u64>| match is_narrow {
        true => {
            numbers.iter().map(|&n| (n as u32).to_le_bytes()).collect::<Vec<_>>().into_flattened()
        }
        false => bytemuck::cast_slice(&numbers).into(),
    };
    let on_axis =
        |axis| entries.blocks(BLOCK).map(move |block| packed(entries.positions(axis, block)));
    let mut archive = Archive(ZipWriter::new(Cursor::new(Vec::with_capacity(
        entries.len() * (index.size() + header.dtype.size()) + (1 << 16),
    ))));
    let layout = if shape[0] <= count.max(MOST_SPARE_ROWS) {
        let mut before = 0;
        let pointer = |row| {
            while before < entries.len() && entries.position(before)[0] < row {
                before += 1;
            }
            before as u64
        };
        let pointers = packed((0..=shape[0]).map(pointer).collect());
        archive.add("indptr", &index, &[shape[0] + 1], [pointers])?;
        archive.add("indices", &index, &[count], on_axis(1))?;
        "csr"
    } else {
        archive.add("row", &index, &[count], on_axis(0))?;
        archive.add("col", &index, &[count], on_axis(1))?;
        "coo"
    };
    archive.add("format", &DataType::PaddedBytes(3), &[], [layout.into()])?;
    archive.add("shape", &DataType::Int64, &[2], [bytemuck::bytes_of(shape).into()])?;
    let values = entries.blocks(BLOCK).map(|block| entries.values(block));
    archive.add("data", &header.dtype, &[count], values)?;
    Ok(archive.0.finish().map_err(failed)?.into_inner())
}
