//! The objects that a value was made from, at their versions, and when they were last seen so.
//!
//! A value made from others shares their records, so one revalidation serves every user of it.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use parking_lot::Mutex;

use super::{Blob, SharedStore, Store, Version, Want};
use crate::error::{Error, Kind, Result};

/// Nanoseconds since 1970, on the clock that stores date their objects by.
pub type Time = u64;

pub fn now() -> Time {
    time(SystemTime::now())
}

fn time(instant: SystemTime) -> Time {
    instant.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanoseconds)
}

fn nanoseconds(span: Duration) -> u64 {
    span.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// How a store failed, and when. It also ends the callers that were waiting for that attempt,
/// which would otherwise each try in turn.
#[derive(Clone)]
pub(super) struct RecentFailure(Error, Time);

impl RecentFailure {
    pub fn of<T>(outcome: &Result<T>) -> Option<Self> {
        let error = outcome.as_ref().err()?;
        matches!(error.kind(), Kind::StoreFailed | Kind::StoreTimeout)
            .then(|| Self(error.clone(), now()))
    }

    /// Fails a caller that has been waiting since before `failure`.
    pub fn share(failure: Option<Self>, waiting_since: Time) -> Result<()> {
        failure.filter(|failure| failure.1 > waiting_since).map_or(Ok(()), |failure| Err(failure.0))
    }
}

enum Versioned {
    /// The version is `None` if the object was absent. A cached value must not keep alive a store
    /// that nothing reads any more.
    Object {
        store: Weak<dyn Store>,
        key: String,
        version: Option<Version>,
    },
    /// Nothing that has a version, such as a listing.
    Unversioned,
    All(Vec<Versions>),
}

/// When some objects were written.
#[derive(Clone, Copy, Default)]
pub struct ModifiedTimes {
    /// The latest time at which one was written, as far as their stores say.
    pub written: Time,
    /// The latest time at which a local one may have been moved into place, which leaves no date.
    pub moved: Time,
    /// The latest time at which one without a date may have been written or removed.
    pub undated: Time,
}

struct VersionRecord {
    subject: Versioned,
    /// Tells objects apart, whatever their versions.
    id: u64,
    dates: ModifiedTimes,
    max_age: u64,
    /// Unless equal versions prove that nothing changed, the time from which `max_age` counts.
    unproven: Option<Time>,
    /// When every object was last seen at its version.
    confirmed: AtomicU64,
    checking: tokio::sync::Mutex<Option<RecentFailure>>,
}

/// The objects that a value was made from. With none that can change, it is good for ever.
#[derive(Clone, Default)]
pub struct Versions(Option<Arc<VersionRecord>>);

impl Versions {
    fn new(
        subject: Versioned,
        dates: ModifiedTimes,
        max_age: u64,
        at: Time,
        unproven: Option<Time>,
    ) -> Self {
        let id = match &subject {
            Versioned::Object { store, key, .. } => {
                foldhash::quality::FixedState::default().hash_one((store.as_ptr().addr(), key))
            }
            _ => fastrand::u64(..),
        };
        let (confirmed, checking) = (at.into(), Default::default());
        let record =
            || VersionRecord { subject, id, dates, max_age, unproven, confirmed, checking };
        Self((max_age < u64::MAX).then(|| Arc::new(record())))
    }

    /// Opens an object, and records what was found.
    pub async fn open(store: &SharedStore, key: &str, want: Want) -> Result<(Option<Blob>, Self)> {
        const SECOND: u64 = 1_000_000_000;
        let (origin, asked) = (store.origin(), now());
        let blob = store.open(key, want).await?;
        let (seen, version) = (now(), blob.as_ref().map(|blob| blob.version().clone()));
        let mut max_age = nanoseconds(origin.max_age);
        // What is made from one part of an object must never be applied to another's parts.
        if max_age < u64::MAX && version.as_ref().is_some_and(|version| !version.is_telling()) {
            max_age = 0;
        }
        let modified = version.as_ref().and_then(|version| version.modified);
        let dates = ModifiedTimes {
            // HTTP dates are cut to whole seconds, and a store's clock may be ahead of ours.
            written: modified.map_or(0, |date| time(date).saturating_add(SECOND).min(seen)),
            moved: if origin.remote { 0 } else { seen },
            undated: if modified.is_none() { seen } else { 0 },
        };
        let unproven = version.as_ref().filter(|version| !version.conclusive).map(|_| asked);
        let subject = Versioned::Object { store: Arc::downgrade(store), key: key.into(), version };
        Ok((blob, Self::new(subject, dates, max_age, asked, unproven)))
    }

    /// For something that has no version, such as a listing: it just expires.
    pub fn lasting(max_age: Duration) -> Self {
        let made = now();
        Self::new(
            Versioned::Unversioned,
            ModifiedTimes::default(),
            nanoseconds(max_age),
            made,
            Some(made),
        )
    }

    /// The objects of all these.
    pub fn all(mut parts: Vec<Self>) -> Self {
        parts.retain(|part| !part.is_permanent());
        parts.sort_unstable_by_key(|part| part.0.as_ref().map(Arc::as_ptr));
        parts.dedup_by_key(|part| part.0.as_ref().map(Arc::as_ptr));
        if parts.len() <= 1 {
            return parts.pop().unwrap_or_default();
        }
        let records = || parts.iter().flat_map(|part| part.0.as_deref());
        let dates = records().fold(ModifiedTimes::default(), |all, VersionRecord { dates, .. }| {
            ModifiedTimes {
                written: all.written.max(dates.written),
                moved: all.moved.max(dates.moved),
                undated: all.undated.max(dates.undated),
            }
        });
        let max_age = records().map(|record| record.max_age).min().unwrap_or(u64::MAX);
        let is_proof = records().all(|record| record.unproven.is_none());
        let unproven = records().map(VersionRecord::trusted_from).min().filter(|_| !is_proof);
        let confirmed = parts.iter().map(Self::confirmed).min().unwrap_or(Time::MAX);
        Self::new(Versioned::All(parts), dates, max_age, confirmed, unproven)
    }

    /// Whether the objects are declared never to change.
    pub fn is_permanent(&self) -> bool {
        self.0.is_none()
    }

    /// What is recorded, and a digest of its version if it is one object.
    pub fn identity(&self) -> Option<(u64, Option<u64>)> {
        self.0.as_ref().map(|record| match &record.subject {
            Versioned::Object { version: Some(version), .. } => (record.id, Some(version.tag)),
            _ => (record.id, None),
        })
    }

    pub fn dates(&self) -> ModifiedTimes {
        self.0.as_ref().map_or_else(ModifiedTimes::default, |record| record.dates)
    }

    /// When every object was last seen at its version.
    pub fn confirmed(&self) -> Time {
        self.0.as_ref().map_or(Time::MAX, |record| record.confirmed.load(Relaxed))
    }

    /// The memory that this record keeps.
    pub(super) fn footprint(&self) -> u64 {
        match self.0.as_ref().map(|record| &record.subject) {
            Some(Versioned::All(parts)) => 256 * (1 + parts.len() as u64),
            Some(_) => 256,
            None => 0,
        }
    }

    /// Whether the objects were seen within `max_age`, and no earlier than `since`.
    pub fn is_current(&self, since: Time) -> bool {
        self.0.as_ref().is_none_or(|record| {
            let from = record.trusted_from();
            from >= since && now().checked_sub(from).is_some_and(|age| age < record.max_age)
        })
    }

    /// Whether a value made from these objects can still be used, asking their stores if need be.
    pub async fn renew(&self, since: Time) -> Result<bool> {
        match &self.0 {
            _ if self.is_current(since) => Ok(true),
            Some(record) if record.unproven.is_none() => {
                self.unchanged(since.max(now().saturating_sub(record.max_age / 2))).await
            }
            _ => Ok(false),
        }
    }

    /// Whether every object had its version at some time from `since` on.
    pub fn unchanged(&self, since: Time) -> BoxFuture<'_, Result<bool>> {
        // A time in the future is left by a clock that was put back.
        let is_confirmed = move || (since..=now()).contains(&self.confirmed());
        async move {
            let Some(record) = self.0.as_ref().filter(|_| !is_confirmed()) else { return Ok(true) };
            let (began, mut failure) = (now(), record.checking.lock().await);
            if is_confirmed() {
                return Ok(true);
            }
            RecentFailure::share(failure.clone(), began)?;
            let confirmed = record.subject.confirm(since).await;
            *failure = RecentFailure::of(&confirmed);
            Ok(confirmed?.inspect(|&at| record.confirmed.store(at, Relaxed)).is_some())
        }
        .boxed()
    }
}

impl VersionRecord {
    fn trusted_from(&self) -> Time {
        self.unproven.unwrap_or_else(|| self.confirmed.load(Relaxed))
    }
}

impl Versioned {
    /// A time from `since` on at which nothing had changed, if there is one.
    async fn confirm(&self, since: Time) -> Result<Option<Time>> {
        let asked = now();
        match self {
            Self::Unversioned => Ok(Some(asked)),
            Self::All(parts) => {
                let checks = futures::stream::iter(0..parts.len());
                let checks = checks.map(|n| parts[n].unchanged(since)).buffer_unordered(64);
                let same = checks.try_all(std::future::ready).await?;
                Ok(parts.iter().map(Versions::confirmed).min().filter(|_| same))
            }
            Self::Object { store, key, version } => {
                let Some(store) = store.upgrade() else { return Ok(None) };
                let fetched = version.as_ref().filter(|version| version.content.is_some());
                let want = fetched.map_or(Want::Nothing, |version| Want::All(version.size));
                let marks = |version: &Version| (version.tag, fetched.and(version.content));
                let found = store.open(key, want).await?.map(|blob| marks(blob.version()));
                Ok((found == version.as_ref().map(marks)).then_some(asked))
            }
        }
    }
}

/// Collects versions while a value is being made.
#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<Vec<Versions>>>);

impl Watch {
    pub fn add(&self, more: Versions) {
        self.0.lock().push(more);
    }

    /// Opens an object, and notes what was found.
    pub async fn open(&self, store: &SharedStore, key: &str, want: Want) -> Result<Option<Blob>> {
        let (blob, versions) = Versions::open(store, key, want).await?;
        self.add(versions);
        Ok(blob)
    }

    pub fn finish(&self) -> Versions {
        Versions::all(std::mem::take(&mut self.0.lock()))
    }
}
