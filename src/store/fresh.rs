//! Caching what was read, with the versions that it was read from.
//!
//! A value is used unchecked until its sources' `max_age` has passed. Then one caller compares
//! versions, and either extends its life or drops it. Errors are never cached, but a store's
//! failure also ends the callers that were waiting for it, which would otherwise each try in turn.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use quick_cache::sync::{Cache, DefaultLifecycle, PlaceholderGuard};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use super::evidence::{Evidence, clock_after};
use crate::error::{Error, Kind, Result};

/// How a store failed, and when.
#[derive(Clone)]
struct Failure(Error, u64);

impl Failure {
    fn of<T>(outcome: &Result<T>) -> Option<Self> {
        let error = outcome.as_ref().err()?;
        matches!(error.kind(), Kind::StoreFailed | Kind::StoreTimeout)
            .then(|| Self(error.clone(), clock_after(Duration::ZERO)))
    }

    /// Fails a caller that has been waiting since before `failure`.
    fn share(failure: Option<Self>, waiting_since: u64) -> Result<()> {
        failure.filter(|failure| failure.1 > waiting_since).map_or(Ok(()), |failure| Err(failure.0))
    }
}

/// A cached value.
pub struct Fresh<V> {
    pub value: V,
    evidence: Evidence,
    expires: AtomicU64,
    weight: u64,
    checking: tokio::sync::Mutex<Option<Failure>>,
}

impl<V> Fresh<V> {
    /// `bytes` is the memory that `value` holds.
    pub fn new(value: V, evidence: Evidence, bytes: u64) -> Arc<Self> {
        let weight = bytes + 256 + 128 * evidence.count();
        let expires = evidence.expires.into();
        Arc::new(Self { value, evidence, expires, weight, checking: Default::default() })
    }

    /// The latest time at which one of its objects may have been written or removed.
    pub fn changed(&self) -> Option<SystemTime> {
        self.evidence.changed()
    }

    /// What a value made from this one depends on.
    pub fn evidence(&self) -> Evidence {
        let mut evidence = self.evidence.clone();
        evidence.expires = self.expires.load(Relaxed);
        evidence
    }

    fn is_current(&self) -> bool {
        let expires = self.expires.load(Relaxed);
        expires == u64::MAX || clock_after(Duration::ZERO) < expires
    }

    async fn is_still_good(&self, recheck: bool) -> Result<bool> {
        let trusted = || self.is_current() && (!recheck || self.evidence.count() == 0);
        if trusted() {
            return Ok(true);
        }
        let began = clock_after(Duration::ZERO);
        let mut failure = self.checking.lock().await;
        if trusted() {
            return Ok(true);
        }
        Failure::share(failure.clone(), began)?;
        let renewed = Box::pin(self.evidence.renewed()).await;
        *failure = Failure::of(&renewed);
        Ok(renewed?.inspect(|&expires| self.expires.store(expires, Relaxed)).is_some())
    }
}

/// Weighs entries by their memory, counting at most this much for one.
#[derive(Clone)]
pub struct Scales(u64);

impl<K, V> Weighter<K, Arc<Fresh<V>>> for Scales {
    fn weight(&self, _: &K, entry: &Arc<Fresh<V>>) -> u64 {
        entry.weight.min(self.0)
    }
}

type Guard<'a, K, V> = PlaceholderGuard<
    'a,
    K,
    Arc<Fresh<V>>,
    Scales,
    DefaultHashBuilder,
    DefaultLifecycle<K, Arc<Fresh<V>>>,
>;

/// Either the value, or the duty to load it, for which other callers wait until it is dropped.
pub enum Claim<'a, K, V> {
    Hit(Arc<Fresh<V>>),
    Miss(Guard<'a, K, V>),
}

/// A weighted, scan-resistant cache with single-flight loading.
pub struct FreshCache<K, V> {
    entries: Cache<K, Arc<Fresh<V>>, Scales>,
    failures: Cache<K, Failure>,
}

impl<K: Eq + Hash + Clone, V> FreshCache<K, V> {
    /// A cache of `capacity` bytes, which keeps nothing heavier than that.
    pub fn new(capacity: u64) -> Self {
        Self::with_scales(capacity, Scales(u64::MAX))
    }

    /// A cache that also keeps an oversized entry, which every request would otherwise reload.
    pub fn for_metadata(capacity: u64) -> Self {
        Self::with_scales(capacity, Scales(capacity / 4))
    }

    fn with_scales(capacity: u64, scales: Scales) -> Self {
        // An entry must fit in one shard.
        let options = OptionsBuilder::new()
            .shards(1)
            .weight_capacity(capacity)
            .estimated_items_capacity((capacity >> 16).clamp(1024, 1 << 17) as usize)
            .build()
            .expect("both capacities are set");
        let entries = Cache::with_options(options, scales, Default::default(), Default::default());
        Self { entries, failures: Cache::new(1024) }
    }

    /// The value, if it can be used without asking a store.
    pub fn current(&self, key: &K) -> Option<Arc<Fresh<V>>> {
        self.entries.get(key).filter(|entry| entry.is_current())
    }

    /// With `recheck`, versions are compared even before `max_age` has passed.
    pub async fn claim(&self, key: &K, recheck: bool) -> Result<Claim<'_, K, V>> {
        loop {
            match self.entries.get_value_or_guard_async(key).await {
                Err(guard) => return Ok(Claim::Miss(guard)),
                Ok(entry) if entry.is_still_good(recheck).await? => return Ok(Claim::Hit(entry)),
                Ok(entry) => _ = self.entries.remove_if(key, |kept| Arc::ptr_eq(kept, &entry)),
            }
        }
    }

    pub async fn get_or_load(
        &self,
        key: &K,
        recheck: bool,
        load: impl Future<Output = Result<Arc<Fresh<V>>>>,
    ) -> Result<Arc<Fresh<V>>> {
        let began = clock_after(Duration::ZERO);
        let guard = match self.claim(key, recheck).await? {
            Claim::Hit(entry) => return Ok(entry),
            Claim::Miss(guard) => guard,
        };
        Failure::share(self.failures.get(key), began)?;
        let loaded = load.await;
        if let Some(failure) = Failure::of(&loaded) {
            self.failures.insert(key.clone(), failure);
        }
        loaded.inspect(|entry| _ = guard.insert(entry.clone()))
    }

    /// Compares an entry's versions now, and says whether it had to go.
    pub async fn forget_if_changed(&self, key: &K) -> Result<bool> {
        Ok(self.entries.contains_key(key) && matches!(self.claim(key, true).await?, Claim::Miss(_)))
    }

    pub fn weight(&self) -> u64 {
        self.entries.weight()
    }
}
