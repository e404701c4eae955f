//! One version of one file. Its metadata is read in cached blocks, and no descriptor stays open.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use crate::error::{Result, ensure, error};
use crate::format::{Address, Indexes, Large, Locator, Probe};
use crate::grid::Coords;
use crate::memory::KIB;
use crate::store::{Blob, Extent, Object, Origin, Versions, Want, Watch};

/// How much is read to tell a file's format.
const START: u64 = 64 * KIB;
/// A range of more blocks than this is read by itself, and not kept.
const MOST_BLOCKS: u64 = 4;

#[derive(Clone)]
pub struct File(Arc<FileState>);

struct FileState {
    object: Arc<Object>,
    key: String,
    name: String,
    len: u64,
    /// Held only while the file is being recognised, since a collection keeps very many.
    start: Mutex<Bytes>,
    probe: Probe,
    blocks: Indexes,
    indexes: Indexes,
}

impl File {
    /// The file at `key`, if there is one. Its version goes into the probe's watch.
    pub async fn open(probe: &Probe, key: &str) -> Result<Option<Self>> {
        let (blob, versions) = Versions::open(&probe.store, key, Want::Range(0..START)).await?;
        probe.watch.add(versions.clone());
        let Some(blob) = blob else { return Ok(None) };
        let start = blob.read(0..START.min(blob.len())).await?;
        blob.confirm()?;
        Ok(Some(Self(Arc::new(FileState {
            object: Object::at(probe.store.clone(), key.into()).pinned(&blob, versions).into(),
            key: key.into(),
            name: probe.store.name(key),
            len: blob.len(),
            start: start.into(),
            probe: probe.clone(),
            blocks: probe.indexes.share(),
            indexes: probe.indexes.share(),
        }))))
    }

    /// What errors call it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn key(&self) -> &str {
        &self.0.key
    }

    pub fn len(&self) -> u64 {
        self.0.len
    }

    /// Its first 64 KiB. After a format has opened it, this is empty.
    pub fn start(&self) -> Bytes {
        self.0.start.lock().clone()
    }

    /// Moves the first bytes into the cache, where they can be dropped.
    pub async fn release_start(&self) -> Result<()> {
        let firsts = (0..self.start().len() as u64).step_by(self.block_len() as usize);
        for first in firsts {
            self.block(first / self.block_len()).await?;
        }
        *self.0.start.lock() = Bytes::new();
        Ok(())
    }

    /// The setting `max_metadata`.
    pub fn limit(&self) -> u64 {
        self.0.probe.limit
    }

    pub fn origin(&self) -> Origin {
        self.0.object.origin()
    }

    pub fn probe(&self) -> &Probe {
        &self.0.probe
    }

    /// The watch of the file's own node, while that is being described.
    pub fn watch(&self) -> &Watch {
        &self.0.probe.watch
    }

    pub fn extent(&self, range: Range<u64>) -> Extent {
        Extent::Part(self.0.object.clone(), range)
    }

    pub fn address(&self, range: Range<u64>) -> Address {
        self.extent(range).into()
    }

    /// A locator that needs no index: `address` computes each chunk's from its cell.
    pub fn locator(
        &self,
        address: impl Fn(&Self, &[u64]) -> Result<Address> + Send + Sync + 'static,
    ) -> Arc<dyn Locator> {
        Arc::new(Computed(self.clone(), address))
    }

    /// The file, open for many reads.
    pub async fn blob(&self) -> Result<Blob> {
        let (blob, _) = self.0.object.open(Want::Nothing).await?;
        blob.ok_or_else(|| error!(Changed, "{}: it was removed", self.name()))
    }

    fn check(&self, &Range { start, end }: &Range<u64>) -> Result<()> {
        let (name, len) = (self.name(), self.len());
        ensure!(
            start <= end && end <= len,
            Damaged,
            "{name}: bytes {start} to {end} are needed, but it has only {len}"
        );
        Ok(())
    }

    /// Reads bytes that are not worth keeping. The caller answers for their size.
    pub async fn read_once(&self, range: Range<u64>) -> Result<Bytes> {
        self.check(&range)?;
        let start = self.start();
        if range.end <= start.len() as u64 {
            return Ok(start.slice(range.start as usize..range.end as usize));
        }
        let blob = self.blob().await?;
        let bytes = blob.read(range).await?;
        blob.confirm().map(|()| bytes)
    }

    /// Reads metadata, with the bytes around it.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.check(&range)?;
        let (name, len, limit) = (self.name(), range.end - range.start, self.limit());
        ensure!(
            len <= limit,
            TooLarge,
            "{name}: it has {len} bytes of metadata in one piece; the limit, max_metadata, is {limit}"
        );
        let numbers = range.start / self.block_len()..range.end.div_ceil(self.block_len());
        let bytes = match numbers.end - numbers.start {
            _ if len == 0 => return Ok(Bytes::new()),
            1 => self.block(numbers.start).await?,
            2..=MOST_BLOCKS => {
                futures::future::try_join_all(numbers.map(|n| self.block(n))).await?.concat().into()
            }
            _ => return self.read_once(range).await,
        };
        let skipped = (range.start % self.block_len()) as usize;
        Ok(bytes.slice(skipped..skipped + len as usize))
    }

    fn block_len(&self) -> u64 {
        if self.origin().remote { START } else { START / 4 }
    }

    async fn block(&self, number: u64) -> Result<Bytes> {
        let load = async {
            let start = number * self.block_len();
            let bytes = self.read_once(start..self.len().min(start + self.block_len())).await?;
            Ok((Bytes::copy_from_slice(&bytes), bytes.len() as u64))
        };
        Ok(Bytes::clone(&*self.0.blocks.get(number.into(), load).await?))
    }

    /// Something parsed from this file, under a name of the format's choice. `load` gives it with
    /// its size in bytes.
    pub async fn cached<T: Any + Send + Sync>(
        &self,
        id: u128,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<T>> {
        self.0.indexes.get(id, load).await
    }

    /// The same, for something that takes up to `peak` bytes while it is being made.
    pub async fn cached_large<T: Any + Send + Sync>(
        &self,
        id: u128,
        peak: u64,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<Large<T>>> {
        self.0.indexes.get_large(id, peak, load).await
    }

    /// The file that this one refers to, by the rules for links. Its version goes into `watch`.
    pub async fn follow(&self, watch: &Watch, reference: &str) -> Result<Option<Self>> {
        let (store, key) = self.0.probe.links.follow(self.key(), reference)?;
        let probe = Probe { watch: watch.clone(), ..self.0.probe.on(store) };
        Self::open(&probe, &key).await
    }
}

struct Computed<F>(File, F);

#[async_trait::async_trait]
impl<F: Fn(&File, &[u64]) -> Result<Address> + Send + Sync> Locator for Computed<F> {
    fn origin(&self) -> Origin {
        self.0.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        cells.iter().map(|cell| (self.1)(&self.0, cell)).collect()
    }
}
