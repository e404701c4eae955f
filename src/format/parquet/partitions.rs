//! Kerchunk's Parquet: `.zmetadata` with every document, and `ARRAY/refs.N.parq`, whose rows are
//! `record_size` chunks in C order. A partition is loaded when a read needs it.
//!
//! Kerchunk writes no partition that would be empty, so the chunks of a missing one are absent.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::table::ParquetTable;
use super::{ReferenceRows, peak};
use crate::array::Attributes;
use crate::error::{Error, Result, ensure, error};
use crate::format::kerchunk::Targets;
use crate::format::{Description, Indexes, Large, Probe, json, unique_id, zarr};
use crate::grid::{Coords, MAX_EXTENT, volume};
use crate::store::{
    Blob, Entry, Extent, Keys, Origin, Store, Versions, Want, entries_among, join, now,
};

const READS_AT_ONCE: usize = 8;

/// The references in the folder at `key`, if that is what it holds.
pub async fn detect(probe: &Probe, key: &str) -> Result<Option<Description>> {
    let document = join(key, ".zmetadata");
    let Some(Value::Object(mut members)) = probe.json(&document).await? else { return Ok(None) };
    let Some(record_size) = members.remove("record_size") else { return Ok(None) };
    let mut parse = || {
        let record_size: std::num::NonZeroU64 = json::typed(record_size.clone())?;
        let documents: Attributes = json::typed(members.remove("metadata").unwrap_or_default())?;
        let text = |(key, document)| match document {
            Value::String(text) => (key, Bytes::from(text)),
            other => (key, other.to_string().into()),
        };
        Ok((record_size.get(), documents.into_iter().map(text).collect()))
    };
    let parsed: Result<_> = parse();
    let (record_size, documents) = parsed.map_err(|error| error.at(probe.store.name(&document)))?;
    let store = Partitions {
        probe: probe.clone(),
        folder: key.into(),
        record_size,
        documents,
        indexes: probe.indexes.share(),
        loaded: Mutex::default(),
        remote: OnceLock::new(),
    };
    zarr::root(probe, Arc::new(store), "kerchunk").await.map(Some)
}

struct Partitions {
    probe: Probe,
    folder: String,
    record_size: u64,
    documents: BTreeMap<String, Bytes>,
    indexes: Indexes,
    /// By array.
    loaded: Mutex<HashMap<String, Loaded>>,
    /// That of a remote target, once one is seen.
    remote: OnceLock<Origin>,
}

/// The partitions of one array that reads have used. When one changes, the array gets a new `id`,
/// which is the version of its document, so that nothing made from the old ones is used again.
struct Loaded {
    id: u64,
    versions: HashMap<u64, Versions>,
}

impl Default for Loaded {
    fn default() -> Self {
        Self { id: unique_id(), versions: HashMap::new() }
    }
}

#[derive(Deserialize)]
struct Grid {
    shape: Vec<u64>,
    chunks: Vec<u64>,
}

impl Partitions {
    fn with_loaded<T>(&self, array: &str, use_it: impl FnOnce(&mut Loaded) -> T) -> T {
        use_it(self.loaded.lock().entry(array.into()).or_default())
    }

    async fn revalidated_id(&self, array: &str) -> Result<u64> {
        let versions =
            self.with_loaded(array, |loaded| loaded.versions.values().cloned().collect());
        if !Versions::all(versions).unchanged(now()).await? {
            self.loaded.lock().remove(array);
        }
        Ok(self.with_loaded(array, |loaded| loaded.id))
    }

    async fn partition(
        &self,
        array: &str,
        number: u64,
    ) -> Result<Arc<Large<Option<ReferenceRows>>>> {
        let key = join(&join(&self.folder, array), &format!("refs.{number}.parq"));
        let (id, limit) = (self.with_loaded(array, |loaded| loaded.id), self.probe.limit);
        let load = async {
            let probe = self.probe.apart();
            let (bytes, versions) = (probe.bytes(&key).await?, probe.watch.finish());
            self.with_loaded(array, |loaded| _ = loaded.versions.entry(number).or_insert(versions));
            let Some(bytes) = bytes else { return Ok((None, 0)) };
            let rows = ReferenceRows::read(&mut ParquetTable::open(&bytes, limit)?)?;
            if let Some(origin) = self.targets(Arc::new(())).remote_origin(rows.urls()) {
                _ = self.remote.set(origin);
            }
            let footprint = rows.footprint();
            Ok((Some(rows), footprint))
        };
        let name = u128::from(id) << 64 | u128::from(number);
        let rows = self.indexes.get_large(name, peak(self.record_size, limit), load).await;
        rows.map_err(|error| error.at(self.probe.store.name(&key)))
    }

    /// Relative paths count from the folder that holds the references, as they do for JSON.
    fn targets(&self, table: Arc<dyn Any + Send + Sync>) -> Targets<'_> {
        let from = if self.folder.is_empty() { "../refs" } else { &self.folder };
        Targets::new(&self.probe.links, from, table)
    }

    /// The number of chunks along each axis.
    fn counts(&self, array: &str) -> Result<Vec<u64>> {
        let document = self.documents.get(&join(array, ".zarray"));
        let document =
            document.ok_or_else(|| error!(Unsupported, "only Zarr v2 is read in Parquet"));
        let Grid { shape, chunks } = json::typed(json::parse(document?)?)?;
        let counts = shape.iter().zip(chunks).map(|(len, edge)| len.div_ceil(edge.max(1)));
        let counts: Vec<_> = counts.collect();
        ensure!(volume(counts.iter().copied()) <= MAX_EXTENT, TooLarge, "it has over 2^61 chunks");
        Ok(counts)
    }
}

#[async_trait::async_trait]
impl Store for Partitions {
    async fn open(&self, key: &str, _: Want) -> Result<Option<Blob>> {
        let Some(document) = self.documents.get(key) else { return Ok(None) };
        let tag = match key.strip_suffix(".zarray") {
            Some(array) => self.revalidated_id(array.trim_end_matches('/')).await?,
            None => 0,
        };
        Ok(Some(Blob::in_memory(&self.name(key), document.clone(), tag)))
    }

    async fn locate(&self, keys: &Keys, cells: &[Coords]) -> Result<Option<Vec<Extent>>> {
        let (Keys::Single(prefix) | Keys::Joined { prefix, .. }) = keys;
        let array = prefix.rsplit_once('/').map_or("", |(array, _)| array);
        let counts = self.counts(array).map_err(|error| error.at(self.name(array)))?;
        let number =
            |cell: &Coords| cell.iter().zip(&counts).fold(0, |sum, (n, len)| sum * len + n);
        let partition = |cell: &Coords| number(cell) / self.record_size;
        let runs: Vec<_> = cells.chunk_by(|a, b| partition(a) == partition(b)).collect();
        let loads: Vec<_> =
            runs.iter().map(|run| self.partition(array, partition(&run[0]))).collect();
        let mut loads = futures::stream::iter(loads).buffered(READS_AT_ONCE);
        let mut extents = Vec::with_capacity(cells.len());
        for run in runs {
            let Some(loaded) = loads.try_next().await? else { break };
            let Some(rows) = &**loaded else {
                extents.extend(run.iter().map(|_| Extent::Absent));
                continue;
            };
            let mut targets = self.targets(loaded.clone());
            for cell in run {
                let (row, name) = (number(cell) % self.record_size, self.name(&keys.of(cell)));
                ensure!(row < rows.len as u64, Damaged, "{name}: its partition has no row {row}");
                let extent = rows.extent(row as usize, &name, &mut targets);
                extents.push(extent.map_err(|error| error.at(name))?);
            }
        }
        Ok(Some(extents))
    }

    async fn list(&self, folder: &str) -> Result<Option<Vec<Entry>>> {
        Ok(Some(entries_among(self.documents.keys().map(String::as_str), folder)))
    }

    async fn suspect_targets(&self) -> Result<Vec<Error>> {
        let (store, mut suspects) = (&self.probe.store, Vec::new());
        for document in self.documents.keys() {
            let Some(array) = document.strip_suffix("/.zarray") else { continue };
            let folder = join(&self.folder, array);
            for Entry { name, .. } in store.list(&folder).await?.unwrap_or_default() {
                let number = name.strip_prefix("refs.").and_then(|rest| rest.strip_suffix(".parq"));
                // A partition that cannot be read is reported when its chunks are.
                if let Some(Ok(number)) = number.map(str::parse)
                    && let Ok(loaded) = self.partition(array, number).await
                    && let Some(rows) = &**loaded
                    && let Some(file) = store.open(&join(&folder, &name), Want::Nothing).await?
                {
                    let urls = rows.urls().collect();
                    suspects.extend(self.targets(loaded.clone()).newer_than(&file, urls).await);
                }
            }
        }
        Ok(suspects)
    }

    fn origin(&self) -> Origin {
        let own = self.probe.store.origin();
        let of_targets = |remote: &Origin| Origin { max_age: own.max_age, ..*remote };
        self.remote.get().map_or(own, of_targets)
    }

    fn name(&self, key: &str) -> String {
        self.probe.store.name(&join(&self.folder, key))
    }
}
