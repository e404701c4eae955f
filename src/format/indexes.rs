//! Reference tables, manifests and blocks of metadata. They can be large, so they are kept here,
//! within a bound, and whoever uses them reads them again once they are dropped.
//!
//! A large one is paid for from before it is read until its last user is done.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::unique_id;
use crate::error::{Result, error};
use crate::memory::{MIB, Permit, Pool, overloaded};
use crate::store::{Fresh, FreshCache, Versions, now};

/// An index that was used this lately, in nanoseconds, is likely to be in the middle of a read.
const RECENT: u64 = 50_000_000;
/// How long a load waits for other indexes to fall idle, before it drops one that is not.
const COURTESY: Duration = Duration::from_secs(2);

struct IndexEntry {
    index: Arc<dyn Any + Send + Sync>,
    is_large: bool,
    used: AtomicU64,
}

struct SharedIndexes {
    cache: FreshCache<(u64, u128), IndexEntry>,
    large: Pool,
    /// Held by the load that is first in line for room.
    first: tokio::sync::Mutex<()>,
    patience: Duration,
}

/// A large index, with the permit that pays for it.
pub struct Large<T> {
    index: T,
    _permit: Option<Permit>,
}

impl<T> std::ops::Deref for Large<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.index
    }
}

#[derive(Clone)]
pub struct Indexes {
    shared: Arc<SharedIndexes>,
    owner: u64,
}

impl Indexes {
    /// Keeps `capacity` bytes of small indexes, and four times that of large ones.
    pub fn new(capacity: u64, patience: Duration) -> Self {
        let (cache, large) =
            (FreshCache::for_metadata(capacity), Pool::new(4 * capacity, patience));
        let shared = SharedIndexes { cache, large, first: Default::default(), patience };
        Self { shared: Arc::new(shared), owner: unique_id() }
    }

    /// The same memory, under names that nobody else has.
    pub fn share(&self) -> Self {
        Self { shared: self.shared.clone(), owner: unique_id() }
    }

    /// The index named `id`, which never changes. `load` gives it with its size in bytes.
    pub async fn get<T: Any + Send + Sync>(
        &self,
        id: u128,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<T>> {
        self.entry(id, false, load).await
    }

    /// The same, for an index that takes up to `peak` bytes while it is being read.
    pub async fn get_large<T: Any + Send + Sync>(
        &self,
        id: u128,
        peak: u64,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<Large<T>>> {
        let is_large = peak > MIB;
        let load = async {
            let mut permit = if is_large { Some(self.room(peak).await?) } else { None };
            let (index, bytes) = load.await?;
            permit.iter_mut().for_each(|permit| permit.shrink(bytes));
            Ok((Large { index, _permit: permit }, if is_large { 0 } else { bytes }))
        };
        self.entry(id, is_large, load).await
    }

    async fn entry<T: Any + Send + Sync>(
        &self,
        id: u128,
        is_large: bool,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<T>> {
        let load = async {
            let (index, bytes) = load.await?;
            let entry = IndexEntry { index: Arc::new(index), is_large, used: now().into() };
            Ok(Fresh::new(entry, Versions::default(), bytes))
        };
        let entry = self.shared.cache.get_or_load(&(self.owner, id), 0, load).await?;
        if is_large {
            entry.value.used.store(now(), Relaxed);
        }
        let index = entry.value.index.clone().downcast();
        index.map_err(|_| error!(Internal, "two indexes share a name"))
    }

    /// Drops large indexes, one at a time, until there is room for another.
    async fn room(&self, bytes: u64) -> Result<Permit> {
        let SharedIndexes { cache, large, first, patience } = &*self.shared;
        let _first = first.lock().await;
        let began = Instant::now();
        while began.elapsed() < *patience {
            if let Some(permit) = large.try_reserve(bytes) {
                return Ok(permit);
            }
            let (dropped, insists) = (AtomicBool::new(false), began.elapsed() > COURTESY);
            cache.retain(|IndexEntry { index, is_large, used }| {
                let is_idle = Arc::strong_count(index) == 1 && used.load(Relaxed) + RECENT < now();
                !(*is_large && (is_idle || insists)) || dropped.swap(true, Relaxed)
            });
            if !dropped.into_inner() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        Err(overloaded())
    }
}
