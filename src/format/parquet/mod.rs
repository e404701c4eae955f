//! References in Parquet: kerchunk's folder of partitions, and the one table of preffs.
//!
//! A row is bytes of its own (`raw`), or else `size` bytes from `offset` of the file at `path`.

pub mod partitions;
pub mod preffs;
mod table;
mod thrift;

use bytes::Bytes;
use table::{Holds, ParquetColumn, ParquetTable};

use super::kerchunk::Targets;
use crate::error::{Result, bail, error};
use crate::store::Extent;

struct ReferenceRows {
    path: ParquetColumn,
    offset: ParquetColumn,
    size: ParquetColumn,
    raw: ParquetColumn,
    len: usize,
}

impl ReferenceRows {
    fn read(table: &mut ParquetTable) -> Result<Self> {
        if !table.has("path") && !table.has("raw") {
            bail!(Damaged, "it has neither of the columns 'path' and 'raw'");
        }
        let rows = Self {
            path: table.column("path", Holds::Bytes)?,
            offset: table.column("offset", Holds::Counts)?,
            size: table.column("size", Holds::Counts)?,
            raw: table.column("raw", Holds::Bytes)?,
            len: table.rows,
        };
        Ok(rows)
    }

    fn footprint(&self) -> u64 {
        [&self.path, &self.offset, &self.size, &self.raw].map(ParquetColumn::footprint).iter().sum()
    }

    /// Every URL, at least once.
    fn urls(&self) -> impl Iterator<Item = &str> {
        let is_new = |&row: &usize| row == 0 || self.path.count(row) != self.path.count(row - 1);
        (0..self.len).filter(is_new).filter_map(|row| str::from_utf8(self.path.bytes(row)?).ok())
    }

    /// Where a row's bytes are. Errors call them `name`.
    fn extent(&self, row: usize, name: &str, targets: &mut Targets) -> Result<Extent> {
        if let Some(raw) = self.raw.bytes(row) {
            return Ok(Extent::inline(name, Bytes::copy_from_slice(raw)));
        }
        let Some(path) = self.path.bytes(row) else { return Ok(Extent::Absent) };
        let url =
            str::from_utf8(path).map_err(|_| error!(Damaged, "its path is not UTF-8 text"))?;
        let object = targets.object(url)?;
        match (self.offset.count(row), self.size.count(row)) {
            (Some(0), Some(0)) | (None, None) => Ok(Extent::Whole(object)),
            (Some(offset), Some(size)) => Ok(Extent::part(object, offset, size)),
            _ => bail!(Damaged, "it has only one of an offset and a size"),
        }
    }
}

/// What a table may take while it is read. Runs and dictionaries make Parquet very small.
fn peak(stored: u64, limit: u64) -> u64 {
    stored.saturating_mul(64).min(limit.saturating_add(stored))
}
