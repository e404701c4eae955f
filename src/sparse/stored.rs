//! The stored entries of a matrix: its selected lines are scanned in parallel batches.

use std::sync::Arc;

use super::batch::LineBatch;
use super::lines::Lines;
use super::matrix::Matrix;
use super::scan::Scan;
use crate::array::Sink;
use crate::error::Result;
use crate::grid::Take;
use crate::read::{Reading, Values};

/// A batch has about this many entries, so that the chunks it shares with the next matter little.
const BATCH_ENTRIES: u64 = 1 << 18;

impl Matrix {
    /// Gives `sink` the stored entries in `takes`; with `off_diagonal`, only those off it.
    pub(super) async fn stored(
        self: Arc<Self>,
        reading: &Reading,
        takes: [Take; 2],
        off_diagonal: bool,
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let matrix = self.clone();
        let load = move |reading: Reading| {
            let matrix = matrix.clone();
            async move {
                let lines = Lines::load(&reading, &matrix).await?;
                let bytes = lines.footprint();
                Ok((lines, bytes))
            }
        };
        let lines = reading.derived(self.id, "lines", load).await?;
        let (engine, take) = (&reading.engine, takes[self.major].clone());
        let most = engine.budget.staging.size() / 2;
        let scan = Arc::new(Scan::new(self.clone(), reading.clone(), takes, off_diagonal, sink));
        let mut from = 0;
        let batches = std::iter::from_fn(|| {
            let batch = (from < take.len()).then(|| self.batch(&lines, &take, from, most))?;
            from = batch.taken.end;
            Some(scan.clone().run(batch))
        });
        let width = engine.options.threads + if self.is_remote() { 8 } else { 0 };
        engine.run_all(width, batches).await
    }

    /// The lines of `take` from its `from`th on that fit in `most` bytes, and at least one.
    fn batch(&self, lines: &Lines, take: &Take, from: u64, most: u64) -> LineBatch {
        let mut batch = LineBatch::new(from..take.len(), self);
        let (chunks, mut boundary) = (&self.indices.values.tiles()[0], u64::MAX);
        let enough = BATCH_ENTRIES.max(chunks.longest_edge().saturating_mul(4));
        while let Some(line) =
            lines.next(take, batch.lines.last().map_or(from, |line| line.taken + 1))
        {
            if !batch.lines.is_empty()
                && (line.entries.start >= boundary || batch.weight_with(&line) > most)
            {
                batch.taken.end = line.taken;
                break;
            }
            // Once there is enough, the batch ends with the chunk that it has reached.
            if boundary == u64::MAX && batch.entries >= enough {
                let chunk = chunks.locate(line.entries.start);
                boundary = chunk.start + chunk.edge;
            }
            batch.push(line);
        }
        batch
    }
}
