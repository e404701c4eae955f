//! One axis of a chunk grid, as runs of equal chunks. Nothing is ever expanded per chunk.

use std::sync::Arc;

use super::{MAX_EXTENT, Take};
use crate::error::{Result, ensure};

/// Consecutive chunks of equal length. A regular axis is one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    start: u64,
    first_chunk: u64,
    edge: u64,
}

/// How an axis is cut into chunks. Runs start at zero, ascend, and begin inside the extent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    runs: Arc<[Run]>,
    extent: u64,
}

/// Where a chunk lies on its axis. Its `edge` may overhang the extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub chunk: u64,
    pub start: u64,
    pub edge: u64,
}

impl Axis {
    pub fn regular(extent: u64, edge: u64) -> Result<Self> {
        // Writers give an empty axis chunks of length zero.
        let edge = if extent == 0 { edge.max(1) } else { edge };
        Self::new(extent, [(edge, u64::MAX)])
    }

    /// An axis that is one chunk.
    pub fn whole(extent: u64) -> Result<Self> {
        Self::regular(extent, extent)
    }

    /// An axis from `(edge, count)` runs, which may overshoot the extent but not fall short of it.
    pub fn new(extent: u64, edges: impl IntoIterator<Item = (u64, u64)>) -> Result<Self> {
        ensure!(extent <= MAX_EXTENT, TooLarge, "an axis of {extent} is longer than 2^61");
        let (mut runs, mut start, mut first_chunk) = (Vec::<Run>::new(), 0, 0);
        for (edge, count) in edges {
            if start >= extent && !runs.is_empty() {
                break;
            }
            ensure!((1..=MAX_EXTENT).contains(&edge), Damaged, "a chunk has length {edge}");
            ensure!(count > 0, Damaged, "a run of chunks has count 0");
            if runs.last().is_none_or(|last| last.edge != edge) {
                runs.push(Run { start, first_chunk, edge });
            }
            let count = count.min((extent - start).div_ceil(edge));
            start += edge * count;
            first_chunk += count;
        }
        ensure!(start >= extent, Damaged, "the chunks cover {start} of an axis of {extent}");
        if runs.is_empty() {
            runs.push(Run { start: 0, first_chunk: 0, edge: 1 });
        }
        Ok(Self { runs: runs.into(), extent })
    }

    pub fn extent(&self) -> u64 {
        self.extent
    }

    /// The chunk holding `index`, in O(log runs).
    pub fn locate(&self, index: u64) -> Span {
        let run = &self.runs[self.run_holding(index)];
        let before = (index - run.start) / run.edge;
        Span {
            chunk: run.first_chunk + before,
            start: run.start + before * run.edge,
            edge: run.edge,
        }
    }

    fn run_holding(&self, index: u64) -> usize {
        // The first run starts at zero, so one always matches.
        self.runs.partition_point(|run| run.start <= index) - 1
    }

    pub fn chunk_count(&self) -> u64 {
        self.extent.checked_sub(1).map_or(0, |last| self.locate(last).chunk + 1)
    }

    /// The `(edge, count)` runs of the chunks that overlap the extent.
    pub fn runs(&self) -> impl Iterator<Item = (u64, u64)> {
        let ends = self.runs[1..].iter().map(|run| run.first_chunk).chain([self.chunk_count()]);
        self.runs.iter().zip(ends).map(|(run, end)| (run.edge, end - run.first_chunk))
    }

    /// Whether this is `earlier`, or `earlier` with more appended.
    pub fn extends(&self, earlier: &Self) -> bool {
        let kept = self.runs.partition_point(|run| run.start < earlier.extent);
        self.extent >= earlier.extent && (kept == 0 || self.runs[..kept] == earlier.runs[..])
    }

    pub fn longest_edge(&self) -> u64 {
        self.runs.iter().map(|run| run.edge).max().unwrap_or(1)
    }

    /// The same axis, with its last chunk ending at the extent.
    pub fn clipped(&self) -> Result<Self> {
        let Some(last) = self.extent.checked_sub(1).map(|index| self.locate(index)) else {
            return Ok(self.clone());
        };
        let mut runs: Vec<_> = self.runs().collect();
        if let Some((_, count)) = runs.last_mut() {
            *count -= 1;
        }
        runs.retain(|&(_, count)| count > 0);
        runs.push((self.extent - last.start, 1));
        Self::new(self.extent, runs)
    }

    /// The axis of the subchunks made by cutting every chunk into lengths of `inner`, or `None`
    /// where a remainder in every chunk would make that too long to spell out.
    pub fn subdivided(&self, inner: u64) -> Option<Self> {
        const MOST_RUNS: u64 = 1 << 18;
        let mut runs = Vec::new();
        for (edge, count) in self.runs().filter(|&(_, count)| count > 0) {
            match (edge / inner, edge % inner) {
                (whole, 0) => runs.push((inner, whole * count)),
                (0, _) => runs.push((edge, count)),
                _ if runs.len() as u64 + count > MOST_RUNS => return None,
                (whole, rest) => runs.extend((0..count).flat_map(|_| [(inner, whole), (rest, 1)])),
            }
        }
        Self::new(self.extent, runs).ok()
    }

    /// How many chunks hold an element of `take`, and the sum of their edges.
    pub fn touched(&self, take: &Take) -> (u64, u64) {
        let (mut chunks, mut length, mut n) = (0, 0, 0);
        while n < take.len() {
            let first = self.locate(take.source(n));
            let (count, next) = match take.step() {
                // An even take is counted a run at a time.
                Some(step) => {
                    let next_run = self.runs.get(self.run_holding(first.start) + 1);
                    let next = next_run.map_or(take.len(), |run| take.count_below(run.start));
                    let spanned = self.locate(take.source(next - 1)).chunk - first.chunk + 1;
                    (if step <= first.edge { spanned } else { next - n }, next)
                }
                None => (1, take.count_below(first.start + first.edge)),
            };
            chunks += count;
            length += count * first.edge;
            n = next;
        }
        (chunks, length)
    }

    /// The memory held, for weighing cached metadata.
    pub fn footprint(&self) -> u64 {
        size_of_val(&*self.runs) as u64
    }
}
