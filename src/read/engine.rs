//! What all reads share: the threads, the budget, the caches and the limits.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::runtime::{Handle, Runtime};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::admission::Recent;
use super::cache::{CachedChunk, CellKey, ContainerHead};
use crate::disk::Disk;
use crate::error::{Result, error};
use crate::memory::{Budget, MIB};
use crate::store::{Fresh, FreshCache, Origin, Time};

#[derive(Clone, Debug)]
pub struct EngineOptions {
    pub threads: usize,
    pub cache_size: u64,
    pub working_memory: u64,
    /// Results up to this size are made as one slab, whatever the budget.
    pub whole_answer: u64,
    pub max_response: u64,
    pub max_chunks: u64,
    pub max_decoded: u64,
    /// How long a queue for memory may stand still.
    pub patience: Duration,
}

#[derive(Default)]
pub struct Counters {
    pub cache_hits: AtomicU64,
    pub disk_hits: AtomicU64,
    pub chunks_decoded: AtomicU64,
    pub bytes_decoded: AtomicU64,
}

pub struct EngineState {
    pub options: EngineOptions,
    pub budget: Budget,
    pub counters: Counters,
    pub(super) chunks: Option<FreshCache<CellKey, CachedChunk>>,
    pub disk: Option<Disk>,
    /// The content that objects were last found to have, for the cache on disk.
    pub(super) identities: FreshCache<u128, Option<u128>>,
    pub(super) recent: Recent,
    pub(super) heads: FreshCache<CellKey, ContainerHead>,
    pub(super) derived: FreshCache<(u64, &'static str), Arc<dyn Any + Send + Sync>>,
    /// Decoding and local reads have threads of their own, so that they never delay a socket.
    workers: Handle,
    runtime: Option<Runtime>,
}

#[derive(Clone)]
pub struct Engine(Arc<EngineState>);

impl Deref for Engine {
    type Target = EngineState;

    fn deref(&self) -> &EngineState {
        &self.0
    }
}

impl Drop for EngineState {
    fn drop(&mut self) {
        // The last handle may be dropped inside a task, where waiting is not allowed.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Engine {
    pub fn new(options: EngineOptions, disk: Option<Disk>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(options.threads)
            .thread_name("decode")
            // A new request waits for one task to end, not for a long read's whole queue.
            .global_queue_interval(1)
            .on_thread_start(super::affinity::one_core_each(options.threads))
            .enable_all()
            .build()
            .map_err(|cause| error!(Internal, "cannot start threads: {cause}"))?;
        let metadata = Self::metadata_capacity(&options);
        Ok(Self(Arc::new(EngineState {
            budget: Budget::new(options.working_memory, options.patience),
            counters: Counters::default(),
            chunks: (options.cache_size > 0).then(|| FreshCache::new(options.cache_size)),
            disk,
            identities: FreshCache::new(metadata),
            recent: Recent::new(options.cache_size),
            heads: FreshCache::for_metadata(metadata),
            derived: FreshCache::for_metadata(metadata),
            workers: runtime.handle().clone(),
            runtime: Some(runtime),
            options,
        })))
    }

    /// The size of each cache of metadata.
    pub fn metadata_capacity(options: &EngineOptions) -> u64 {
        (options.working_memory / 16).max(16 * MIB)
    }

    /// The bytes in the chunk cache.
    pub fn cached_bytes(&self) -> u64 {
        self.chunks.as_ref().map_or(0, FreshCache::weight)
    }

    /// A chunk that can be used as it is.
    pub(super) fn cached(&self, key: &CellKey, since: Time) -> Option<Arc<Fresh<CachedChunk>>> {
        let chunk = self.chunks.as_ref()?.current(key, since)?;
        self.counters.cache_hits.fetch_add(1, Relaxed);
        Some(chunk)
    }

    /// Starts `work` on the engine's threads. Dropping the returned future stops it.
    pub fn run<T, F>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let task = AbortOnDropHandle::new(self.workers.spawn(work));
        async { task.await? }
    }

    /// How many tasks of one read may be under way at once.
    pub fn width(&self, remote: bool) -> usize {
        // A remote store takes 256 requests at once, and other reads need some of those.
        if remote { 192 } else { 2 * self.options.threads }
    }

    /// The same for a store that may be a slow file system.
    pub fn width_for(&self, origin: Origin) -> usize {
        self.width(origin.remote).max(if origin.slow { 32 } else { 0 })
    }

    /// Runs `tasks` on the engine's threads, `width` at a time, until one fails.
    ///
    /// A read never has more queued than that, which is how reads share the threads fairly.
    pub async fn run_all<F>(&self, width: usize, tasks: impl Iterator<Item = F>) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.run_all_at(|| width, tasks).await
    }

    /// The same, at a width that may change.
    pub async fn run_all_at<F>(
        &self,
        width: impl Fn() -> usize,
        mut tasks: impl Iterator<Item = F>,
    ) -> Result<()>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let mut running = JoinSet::new();
        loop {
            for task in tasks.by_ref().take(width().max(1).saturating_sub(running.len())) {
                running.spawn_on(task, &self.workers);
            }
            let Some(finished) = running.join_next().await else { return Ok(()) };
            finished??;
        }
    }
}
