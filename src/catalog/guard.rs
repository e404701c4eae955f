//! Notices when chunks were read by a description that no longer holds.
//!
//! Metadata is trusted for `max_age`, but chunks are read as they are now. If an array is replaced
//! in between, new bytes would be taken for the old type, and moved ones for fill values.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::array::{ArrayInfo, Sink};
use crate::error::{Result, ensure};
use crate::grid::{Axis, Take};
use crate::read::{Engine, Reading, SharedValues, Values, Work};
use crate::store::{Evidence, Standing};

/// An array that looks at its metadata again after a read from its store.
pub struct Guarded {
    inner: SharedValues,
    metadata: Evidence,
    /// When the metadata was last seen unchanged.
    confirmed: Mutex<SystemTime>,
    /// Whether the last read had to look, as one that meets an absent chunk does.
    had_to_look: AtomicBool,
    outdated: AtomicBool,
}

impl Guarded {
    pub fn new(inner: SharedValues, metadata: Evidence) -> Self {
        let (had_to_look, outdated) = Default::default();
        Self { inner, metadata, confirmed: SystemTime::now().into(), had_to_look, outdated }
    }

    /// Whether a read found the metadata changed. That may be only an append, so it goes on.
    pub fn is_outdated(&self) -> bool {
        self.outdated.load(Relaxed)
    }

    /// A round trip is spent only on a chunk that may have been written or removed since.
    fn must_look(&self, reading: &Reading) -> bool {
        let is_news = || reading.last_change() > *self.confirmed.lock();
        !self.metadata.is_permanent() && (!self.is_remote() || is_news())
    }

    async fn look(self: Arc<Self>) -> Result<()> {
        let (asked, standing) = (SystemTime::now(), self.metadata.standing().await?);
        match standing {
            Standing::Same => *self.confirmed.lock() = asked,
            _ => self.outdated.store(true, Relaxed),
        }
        ensure!(standing != Standing::Gone, Changed, "the array was removed while it was read");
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
        // Where a look is likely, its round trip runs beside those of the chunks.
        let is_likely = self.is_remote() && self.had_to_look.load(Relaxed);
        let early = is_likely.then(|| reading.engine.run(self.clone().look()));
        let outcome = self.inner.clone().pieces(reading, takes, sink).await;
        let must_look = self.must_look(reading);
        self.had_to_look.store(must_look, Relaxed);
        match early {
            _ if !must_look => outcome,
            Some(early) => early.await.and(outcome),
            None => self.look().await.and(outcome),
        }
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
