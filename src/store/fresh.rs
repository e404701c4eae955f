//! Caching what was read, with the versions that it was read from.
//!
//! A value is used unchecked until its sources' `max_age` has passed. Then it is revalidated, and
//! either kept or dropped. Errors are never cached.

use std::hash::Hash;
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle, PlaceholderGuard};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use super::versions::{RecentFailure, Time, Versions, now};
use crate::error::Result;

/// A cached value.
pub struct Fresh<V> {
    pub value: V,
    pub versions: Versions,
    weight: u64,
}

impl<V> Fresh<V> {
    /// `bytes` is the memory that `value` holds.
    pub fn new(value: V, versions: Versions, bytes: u64) -> Arc<Self> {
        Arc::new(Self { value, weight: bytes + 192 + versions.footprint(), versions })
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
    failures: Cache<K, RecentFailure>,
}

impl<K: Eq + Hash + Clone, V> FreshCache<K, V> {
    /// A cache of `capacity` bytes, which keeps nothing heavier than that.
    pub fn new(capacity: u64) -> Self {
        Self::with_scales(capacity, Scales(u64::MAX))
    }

    /// A cache that also keeps one oversized entry, which every request would otherwise reload.
    pub fn for_metadata(capacity: u64) -> Self {
        Self::with_scales(capacity, Scales(capacity / 2 + 1))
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
    pub fn current<Q>(&self, key: &Q, since: Time) -> Option<Arc<Fresh<V>>>
    where
        Q: Hash + quick_cache::Equivalent<K> + ?Sized,
    {
        self.entries.get(key).filter(|entry| entry.versions.is_current(since))
    }

    /// A value that was last confirmed before `since` is revalidated, even within `max_age`.
    pub async fn claim(&self, key: &K, since: Time) -> Result<Claim<'_, K, V>> {
        loop {
            match self.entries.get_value_or_guard_async(key).await {
                Err(guard) => return Ok(Claim::Miss(guard)),
                Ok(entry) if entry.versions.renew(since).await? => return Ok(Claim::Hit(entry)),
                Ok(entry) => _ = self.entries.remove_if(key, |kept| Arc::ptr_eq(kept, &entry)),
            }
        }
    }

    pub async fn get_or_load(
        &self,
        key: &K,
        since: Time,
        load: impl Future<Output = Result<Arc<Fresh<V>>>>,
    ) -> Result<Arc<Fresh<V>>> {
        let began = now();
        let guard = match self.claim(key, since).await? {
            Claim::Hit(entry) => return Ok(entry),
            Claim::Miss(guard) => guard,
        };
        RecentFailure::share(self.failures.get(key), began)?;
        let loaded = load.await;
        if let Some(failure) = RecentFailure::of(&loaded) {
            self.failures.insert(key.clone(), failure);
        }
        loaded.inspect(|entry| _ = guard.insert(entry.clone()))
    }

    pub fn insert(&self, key: K, value: Arc<Fresh<V>>) {
        self.entries.insert(key, value);
    }

    /// Drops the values that `keep` refuses.
    pub fn retain(&self, keep: impl Fn(&V) -> bool) {
        self.entries.retain(|_, entry| keep(&entry.value));
    }

    pub fn weight(&self) -> u64 {
        self.entries.weight()
    }
}
