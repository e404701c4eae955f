//! Anything that can be read as pieces: a stored array, or a step on top of one.

use std::sync::Arc;

use super::{Engine, Reading};
use crate::array::{ArrayInfo, Sink, varlen};
use crate::error::Result;
use crate::grid::{Axis, Take};

pub type SharedValues = Arc<dyn Values>;

/// What a read costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub chunks: u64,
    /// Their decoded size, or that of the selected elements if repeated indices make that more.
    /// Partial decoding and the cache may make the real work less.
    pub bytes: u64,
}

impl std::iter::Sum for Work {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            chunks: sum.chunks.saturating_add(part.chunks),
            bytes: sum.bytes.saturating_add(part.bytes),
        })
    }
}

#[async_trait::async_trait]
pub trait Values: Send + Sync {
    fn info(&self) -> &ArrayInfo;

    /// The grid of the units that are read whole: cutting a read inside one reads it twice.
    fn tiles(&self) -> &[Axis];

    /// Whether reading costs round trips.
    fn is_remote(&self) -> bool;

    /// What [`Self::pieces`] would cost, without reading anything.
    fn work(&self, takes: &[Take]) -> Work;

    /// The memory that one element of a result needs while it is being made.
    fn element_weight(&self) -> u64 {
        let dtype = &self.info().dtype;
        (if dtype.is_varlen() { varlen::TYPICAL } else { dtype.size() }) as u64
    }

    /// Gives `sink` pieces that cover `takes` exactly once. No take is empty.
    ///
    /// This runs on the engine's threads, and may compute or read local files there.
    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()>;

    /// Verifies the stored checksums that [`Self::pieces`] leaves out because it reads by ranges.
    ///
    /// This may read everything, and belongs on the engine's threads.
    async fn verify(&self, _reading: &Reading) -> Result<()> {
        Ok(())
    }

    /// Whether the slabs of `takes` each resume where the last ended, so that cuts cost nothing.
    fn resumes(&self, _engine: &Engine, _takes: &[Take]) -> bool {
        false
    }

    /// Does what [`Self::pieces`] does from the cache, without waiting.
    ///
    /// After `false`, `sink` is of no further use.
    fn cached_pieces(&self, _reading: &Reading, _takes: &[Take], _sink: &dyn Sink) -> Result<bool> {
        Ok(false)
    }
}
