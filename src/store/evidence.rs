//! The objects that a value was made from, at their versions, and whether they are still the same.

use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Blob, SharedStore, Store, Version, Want};
use crate::error::Result;

/// Nanoseconds on a monotonic clock, `age` from now.
pub(super) fn clock_after(age: Duration) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().saturating_add(age).as_nanos().try_into().unwrap_or(u64::MAX)
}

/// HTTP dates are cut to whole seconds.
fn end_of_second(time: SystemTime) -> SystemTime {
    time.checked_add(Duration::from_secs(1)).unwrap_or(time)
}

#[derive(Clone)]
struct Sighting {
    /// A cached value must not keep alive a store that nothing reads any more.
    store: Weak<dyn Store>,
    max_age: Duration,
    key: String,
    /// `None` if the object was absent.
    version: Option<Version>,
    /// The latest time at which it may have been written or removed.
    changed: SystemTime,
}

impl Sighting {
    async fn standing(&self) -> Result<Standing> {
        let Some(store) = self.store.upgrade() else { return Ok(Standing::Changed) };
        let fetched = self.version.as_ref().filter(|version| version.content.is_some());
        let want = fetched.map_or(Want::Nothing, |version| Want::All(version.size));
        let now = store.open(&self.key, want).await?;
        let marks = |version: &Version| (version.tag, fetched.and(version.content));
        Ok(match now.map(|blob| marks(blob.version())) {
            now if now == self.version.as_ref().map(marks) => Standing::Same,
            Some(_) => Standing::Changed,
            None => Standing::Gone,
        })
    }
}

/// The objects that a value was made from. With none, it is good for ever.
#[derive(Clone)]
pub struct Evidence {
    sightings: SmallVec<[Sighting; 1]>,
    pub(super) expires: u64,
    /// Whether unchanged versions prove the value still good.
    checkable: bool,
}

impl Default for Evidence {
    fn default() -> Self {
        Self { sightings: SmallVec::new(), expires: u64::MAX, checkable: true }
    }
}

impl Evidence {
    /// Opens an object, and gives the evidence of what was found.
    pub async fn open(
        store: &SharedStore,
        key: String,
        want: Want,
    ) -> Result<(Option<Blob>, Self)> {
        let max_age = store.origin().max_age;
        let mut expires = clock_after(max_age);
        let blob = store.open(&key, want).await?;
        let version = blob.as_ref().map(|blob| blob.version().clone());
        // What is made from one part of an object must never be applied to another's parts.
        if expires < u64::MAX && version.as_ref().is_some_and(|version| !version.is_telling()) {
            expires = 0;
        }
        let checkable = version.as_ref().is_none_or(|version| version.conclusive);
        let modified = version.as_ref().and_then(|version| version.modified);
        let changed = modified.map_or_else(SystemTime::now, end_of_second);
        let sightings =
            [Sighting { store: Arc::downgrade(store), max_age, key, version, changed }].into();
        Ok((blob, Self { sightings, expires, checkable }))
    }

    /// Whether the objects are declared never to change.
    pub fn is_permanent(&self) -> bool {
        self.expires == u64::MAX
    }

    /// Evidence for something that has no version, such as a listing: it just expires.
    pub fn lasting(max_age: Duration) -> Self {
        Self { sightings: SmallVec::new(), expires: clock_after(max_age), checkable: false }
    }

    /// How many objects there are.
    pub(super) fn count(&self) -> u64 {
        self.sightings.len() as u64
    }

    /// The latest time at which one of them may have been written or removed.
    pub fn changed(&self) -> Option<SystemTime> {
        self.sightings.iter().map(|seen| seen.changed).max()
    }

    /// The next expiry, if nothing has changed.
    pub(super) async fn renewed(&self) -> Result<Option<u64>> {
        let max_age = self.sightings.iter().map(|seen| seen.max_age).min();
        let Some(expires) = max_age.filter(|_| self.checkable).map(clock_after) else {
            return Ok(None);
        };
        Ok((self.standing().await? == Standing::Same).then_some(expires))
    }

    /// Compares every object's version now.
    pub async fn standing(&self) -> Result<Standing> {
        let check = |n: usize| self.sightings[n].standing();
        let checks = futures::stream::iter(0..self.sightings.len()).map(check).buffer_unordered(64);
        checks.try_fold(Standing::Same, |worst, one| std::future::ready(Ok(worst.max(one)))).await
    }
}

/// What has become of some objects, from the best case to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Same,
    Changed,
    Gone,
}

/// Collects evidence while a value is being made.
#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<Evidence>>);

impl Watch {
    pub fn add(&self, more: Evidence) {
        let mut evidence = self.0.lock();
        evidence.sightings.extend(more.sightings);
        evidence.expires = evidence.expires.min(more.expires);
        evidence.checkable &= more.checkable;
    }

    /// Opens an object, and notes what was found.
    pub async fn open(&self, store: &SharedStore, key: &str, want: Want) -> Result<Option<Blob>> {
        let (blob, evidence) = Evidence::open(store, key.into(), want).await?;
        self.add(evidence);
        Ok(blob)
    }

    pub fn finish(&self) -> Evidence {
        std::mem::take(&mut self.0.lock())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::MemoryStore;

    #[tokio::test]
    async fn evidence_does_not_keep_its_store() {
        let store: SharedStore = Arc::new(MemoryStore([("a".into(), "b".into())].into()));
        let (_, evidence) = Evidence::open(&store, "a".into(), Want::Nothing).await.unwrap();
        assert!(evidence.standing().await.unwrap() == Standing::Same);
        drop(store);
        assert!(evidence.standing().await.unwrap() == Standing::Changed);
    }
}
