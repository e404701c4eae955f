//! preffs: one table with a `key` column. The rows that share a key are joined, in their order.

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt};

use super::table::{Holds, MAGIC, ParquetColumn, ParquetTable};
use super::{ReferenceRows, peak};
use crate::error::{Result, ensure, error};
use crate::format::kerchunk::{ReferenceFile, ReferenceStore, Targets};
use crate::format::kit::File;
use crate::format::probe::checked_len;
use crate::format::{Description, Large, zarr};
use crate::store::{Entry, Extent, Want, entries_from};

const READS_AT_ONCE: usize = 8;

pub async fn open(file: File) -> Result<Option<Description>> {
    if !file.start().starts_with(MAGIC) {
        return Ok(None);
    }
    checked_len(file.name(), file.len(), file.limit())?;
    let store = ReferenceStore::new(Preffs { file: file.clone() }).await?;
    zarr::root(file.probe(), Arc::new(store), "preffs").await.map(Some)
}

struct PreffsIndex {
    rows: ReferenceRows,
    keys: ParquetColumn,
    /// The rows, by their keys and then as they were written.
    order: Vec<u32>,
}

impl PreffsIndex {
    fn parse(bytes: &Bytes, limit: u64) -> Result<(Self, u64)> {
        let mut table = ParquetTable::open(bytes, limit)?;
        ensure!(table.has("key"), Unsupported, "a Parquet table without references is not read");
        let (keys, rows) = (table.column("key", Holds::Bytes)?, ReferenceRows::read(&mut table)?);
        let is_text = |row| keys.bytes(row).is_some_and(|key| str::from_utf8(key).is_ok());
        ensure!((0..rows.len).all(is_text), Damaged, "a key is missing, or is not UTF-8 text");
        let mut order: Vec<_> = (0..rows.len as u32).collect();
        order.sort_by_key(|&row| keys.bytes(row as usize));
        let footprint = rows.footprint() + keys.footprint() + size_of_val(&order[..]) as u64;
        Ok((Self { rows, keys, order }, footprint))
    }

    /// The keys that are not before `first`, with their rows.
    fn from(&self, first: &str) -> impl Iterator<Item = (&str, usize)> + use<'_> {
        let key = |row: u32| self.keys.bytes(row as usize).unwrap_or_default();
        let later = &self.order[self.order.partition_point(|&row| key(row) < first.as_bytes())..];
        later.iter().map(move |&row| (str::from_utf8(key(row)).unwrap_or_default(), row as usize))
    }
}

struct Preffs {
    file: File,
}

#[async_trait::async_trait]
impl ReferenceFile for Preffs {
    type Index = PreffsIndex;

    fn file(&self) -> &File {
        &self.file
    }

    async fn index(&self) -> Result<Arc<Large<PreffsIndex>>> {
        let (len, limit) = (self.file.len(), self.file.limit());
        let load = async { PreffsIndex::parse(&self.file.read_once(0..len).await?, limit) };
        let index = self.file.cached_large(0, peak(len, limit), load).await;
        index.map_err(|error| error.at(self.file.name()))
    }

    fn urls(index: &PreffsIndex) -> impl Iterator<Item = &str> {
        index.rows.urls()
    }

    fn entries(index: &PreffsIndex, folder: &str) -> Vec<Entry> {
        entries_from(|first| Some(index.from(first).next()?.0), folder)
    }

    fn extent(&self, index: &PreffsIndex, key: &str, targets: &mut Targets) -> Result<Extent> {
        let name = self.name(key);
        let rows = index.from(key).take_while(|(own, _)| *own == key);
        let parts = rows.map(|(_, row)| index.rows.extent(row, &name, targets));
        let mut parts: Vec<_> = parts.collect::<Result<_>>().map_err(|error| error.at(&name))?;
        if parts.len() > 1 {
            let (place, joined) = (name.clone(), joined(parts, self.file.limit()));
            let joined = joined.map(move |bytes| bytes.map_err(|error| error.at(place)));
            return Ok(Extent::Assembled(name, joined.boxed()));
        }
        Ok(parts.pop().unwrap_or(Extent::Absent))
    }
}

async fn joined(parts: Vec<Extent>, limit: u64) -> Result<Bytes> {
    let opened = parts.into_iter().map(|part| part.open(Want::All(limit / READS_AT_ONCE as u64)));
    let mut opened = futures::stream::iter(opened.collect::<Vec<_>>()).buffered(READS_AT_ONCE);
    let mut bytes = Vec::new();
    while let Some((blob, _)) = opened.try_next().await? {
        let blob = blob.ok_or_else(|| error!(Damaged, "one of its rows refers to nothing"))?;
        ensure!(
            bytes.len() as u64 + blob.len() <= limit,
            TooLarge,
            "its parts are longer than the limit, max_metadata, which is {limit}"
        );
        bytes.extend_from_slice(&blob.read(0..blob.len()).await?);
        blob.confirm()?;
    }
    Ok(bytes.into())
}
