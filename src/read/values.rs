//! Anything that can be read as pieces: a stored array, or a step on top of one.

use std::sync::Arc;

use super::{Engine, Reading, Work};
use crate::array::{ArrayInfo, Assembly, Piece, Sink, Slab, varlen};
use crate::error::{Result, error};
use crate::grid::{Axis, Take};

pub type SharedValues = Arc<dyn Values>;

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

impl Reading {
    /// Reads `takes` into one slab. The caller answers for its size.
    pub async fn slab(&self, values: &SharedValues, takes: &[Take]) -> Result<Slab> {
        self.padded_slab(values, takes, takes).await
    }

    /// Reads `takes` into the first corner of a slab shaped like `whole`, the rest of which is the
    /// fill value.
    pub async fn padded_slab(
        &self,
        values: &SharedValues,
        takes: &[Take],
        whole: &[Take],
    ) -> Result<Slab> {
        let info = values.info();
        let assembly = Arc::new(Assembly::new(whole, &info.dtype, &self.engine.budget.text));
        for axis in (0..takes.len()).filter(|&axis| takes[axis].len() < whole[axis].len()) {
            let mut padding = [&takes[..=axis], &whole[axis + 1..]].concat();
            padding[axis] = Take::span(0..whole[axis].len() - takes[axis].len(), takes[axis].len());
            if padding.iter().all(|take| take.len() > 0) {
                assembly.put(&Piece { takes: &padding, view: info.fill_view() })?;
            }
        }
        if takes.iter().all(|take| take.len() > 0) {
            values.clone().pieces(self, takes, assembly.clone()).await?;
        }
        Arc::into_inner(assembly)
            .ok_or_else(|| error!(Internal, "a slab is still being written"))?
            .finish()
    }
}
