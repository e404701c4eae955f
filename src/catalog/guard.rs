//! Notices when chunks were read by a description that no longer holds.
//!
//! Metadata is trusted for `max_age`, but chunks are read as they are now. If an array is replaced
//! in between, new bytes would be taken for the old type, and moved ones for fill values.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::array::{ArrayInfo, Sink};
use crate::error::{Result, bail};
use crate::grid::{Axis, Take};
use crate::read::{Engine, Reading, SharedValues, Values, Work};
use crate::store::{Evidence, Standing};

/// An array that looks at its metadata again after a read from its store.
pub struct Guarded {
    inner: SharedValues,
    metadata: Evidence,
    /// When the metadata was last seen unchanged.
    confirmed: Mutex<SystemTime>,
    outdated: AtomicBool,
}

impl Guarded {
    pub fn new(inner: SharedValues, metadata: Evidence) -> Self {
        Self { inner, metadata, confirmed: SystemTime::now().into(), outdated: false.into() }
    }

    /// Whether a read found the metadata changed. That may be only an append, so it goes on.
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Relaxed)
    }

    async fn confirm(&self, reading: &Reading) -> Result<()> {
        // A round trip is spent only on a chunk that was written since.
        if self.is_remote() && reading.newest_write() <= *self.confirmed.lock() {
            return Ok(());
        }
        let asked = SystemTime::now().max(reading.newest_write());
        match self.metadata.standing().await? {
            Standing::Same => *self.confirmed.lock() = asked,
            Standing::Changed => self.outdated.store(true, Relaxed),
            Standing::Gone => bail!(Changed, "the array was removed while it was being read"),
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Values for Guarded {
    fn info(&self) -> &ArrayInfo {
        self.inner.info()
    }

    fn tiles(&self) -> &[Axis] {
        self.inner.tiles()
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        self.inner.work(takes)
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let outcome = self.inner.clone().pieces(reading, takes, sink).await;
        self.confirm(reading).await.and(outcome)
    }

    async fn verify(&self, reading: &Reading) -> Result<()> {
        self.inner.verify(reading).await
    }

    fn resumes(&self, engine: &Engine, takes: &[Take]) -> bool {
        self.inner.resumes(engine, takes)
    }

    fn cached_pieces(&self, engine: &Engine, takes: &[Take], sink: &dyn Sink) -> Result<bool> {
        self.inner.cached_pieces(engine, takes, sink)
    }
}
