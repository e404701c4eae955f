//! One matrix as [`Values`]: its selected lines are scanned in parallel batches.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::batch::Batch;
use super::lines::Lines;
use super::mirror::{self, Structure};
use super::scan::Scan;
use crate::array::{ArrayInfo, DataType, Sink, Slab};
use crate::error::Result;
use crate::grid::{Axis, Take};
use crate::read::{Reading, SharedValues, Values, Work};

/// A batch has about this many entries, so that the chunks it shares with the next matter little.
const BATCH_ENTRIES: u64 = 1 << 18;

/// One of a matrix's 1-D arrays.
pub struct Member {
    /// Its key, for messages.
    pub name: String,
    pub len: u64,
    pub dtype: DataType,
    pub codecs: Vec<Value>,
    pub values: SharedValues,
}

impl Member {
    pub async fn read(&self, reading: &Reading, range: Range<u64>) -> Result<Slab> {
        reading.slab(&self.values, &[Take::span(range, 0)]).await
    }
}

/// How the start of each line is stored.
pub enum Starts {
    /// As pointers, for every line or for those in `numbers`.
    Pointers { pointers: Member, numbers: Option<Member> },
    /// As the line of every entry.
    PerEntry(Member),
}

pub struct Matrix {
    pub info: ArrayInfo,
    /// The axis that numbers the lines.
    pub major: usize,
    pub starts: Starts,
    /// Each entry's index along its line.
    pub indices: Member,
    pub values: Member,
    /// The value of every entry, if there is just one.
    pub iso: Option<Arc<[u8]>>,
    /// Whether entries at one place add up, as in SciPy. If not, they are damage.
    pub duplicates_add: bool,
    pub structure: Option<Structure>,
    pub tiles: Vec<Axis>,
    pub codecs: Vec<Value>,
    pub id: u64,
}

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
    fn batch(&self, lines: &Lines, take: &Take, from: u64, most: u64) -> Batch {
        let mut batch = Batch::new(from..take.len(), self);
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

#[async_trait::async_trait]
impl Values for Matrix {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        self.indices.values.is_remote()
    }

    /// An estimate, which takes every line to have as many entries.
    fn work(&self, takes: &[Take]) -> Work {
        let mirrored = if self.structure.is_some() { takes[1 - self.major].len() } else { 0 };
        let share =
            (takes[self.major].len() + mirrored) as f64 / self.info.shape[self.major].max(1) as f64;
        let members = [&self.indices].into_iter().chain(self.iso.is_none().then_some(&self.values));
        members
            .map(|member| {
                member
                    .values
                    .work(&[Take::span(0..(share.min(1.0) * member.len as f64).ceil() as u64, 0)])
            })
            .sum()
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let takes = [takes[0].clone(), takes[1].clone()];
        match self.structure {
            Some(structure) => mirror::pieces(self, structure, reading, takes, &*sink).await,
            None => self.stored(reading, takes, false, sink).await,
        }
    }
}
