//! Reads one batch of lines, and picks out the selected entries.

use std::ops::Range;
use std::sync::Arc;

use super::arithmetic;
use super::batch::{LineBatch, LineRun, SelectedEntry};
use super::matrix::{ComponentArray, Matrix};
use crate::array::{Number, Sink, Slab, SparsePiece, append, numbers, with_number};
use crate::error::{Result, bail, ensure};
use crate::grid::Take;
use crate::read::Reading;

/// A piece has about this many entries, so that it stays in the CPU's cache.
const PIECE_ENTRIES: usize = 1 << 14;
/// A task searches about this many entries.
const TASK_ENTRIES: u64 = 1 << 16;

pub struct Scan {
    matrix: Arc<Matrix>,
    reading: Reading,
    takes: [Take; 2],
    off_diagonal: bool,
    /// For a list of indices: whether any of them ends in these 16 bits.
    sieve: Option<Vec<bool>>,
    sink: Arc<dyn Sink>,
}

impl Scan {
    pub fn new(
        matrix: Arc<Matrix>,
        reading: Reading,
        takes: [Take; 2],
        off_diagonal: bool,
        sink: Arc<dyn Sink>,
    ) -> Self {
        let along = &takes[1 - matrix.major];
        let sieve = along.step().is_none().then(|| {
            let mut sieve = vec![false; 1 << 16];
            (0..along.len()).for_each(|n| sieve[usize::from(along.source(n) as u16)] = true);
            sieve
        });
        Self { matrix, reading, takes, off_diagonal, sieve, sink }
    }

    /// What is taken along each line.
    fn along(&self) -> &Take {
        &self.takes[1 - self.matrix.major]
    }

    pub async fn run(self: Arc<Self>, batch: LineBatch) -> Result<()> {
        let (matrix, reading, budget) = (&*self.matrix, &self.reading, &self.reading.engine.budget);
        let weight = batch.weight();
        let name = &matrix.indices.name;
        budget.check_fits(format_args!("{name}: one line"), weight)?;
        ensure!(batch.entries <= u32::MAX.into(), TooLarge, "{name}: a line has 2^32 entries");
        let _permit = budget.staging.reserve(weight).await?;
        let (entries, width) =
            ([batch.take(1)], (matrix.info.dtype.size() / matrix.values.dtype.size()) as u64);
        // As tasks of their own, the indices and the values are decoded side by side.
        let read = |array: &ComponentArray, take: Take| {
            let (own, values) = (reading.clone(), array.values.clone());
            reading.engine.run(async move { own.slab(&values, &[take]).await })
        };
        let values_at = async |take: Take| match matrix.iso {
            Some(_) => Ok(Slab::default()),
            None => read(&matrix.values, take).await,
        };
        // A long scan for a few indices reads only the values that it turns out to need.
        let is_narrow = self.along().len() < matrix.info.shape[1 - matrix.major] / 64;
        let indices = read(&matrix.indices, entries[0].clone());
        if !is_narrow || matrix.indices.values.work(&entries).chunks <= 2 {
            let (indices, values) = futures::try_join!(indices, values_at(batch.take(width)))?;
            return self.share_out(batch, indices, values).await;
        }
        let mut found = self.find(&batch, 0..batch.lines.len(), &indices.await?)?;
        let mut wanted = Vec::with_capacity(found.len() * width as usize);
        for (n, entry) in (0..).zip(&mut found) {
            let line = entry.line as usize;
            let at = batch.lines[line].entries.start + u64::from(entry.value) - batch.firsts[line];
            wanted.extend((0..width).map(|part| (at * width + part, u64::from(n) * width + part)));
            entry.value = n;
        }
        self.deliver(&batch, batch.taken.clone(), &found, &values_at(Take::listed(wanted)).await?)
    }

    /// Finds and delivers the entries of a batch that has been read, on all threads.
    async fn share_out(
        self: &Arc<Self>,
        batch: LineBatch,
        indices: Slab,
        values: Slab,
    ) -> Result<()> {
        let mut runs: Vec<LineRun> = batch.runs(TASK_ENTRIES).collect();
        // A batch without entries still has to be covered.
        if runs.is_empty() {
            runs.push(0..0);
        }
        let (read, engine) = (Arc::new((batch, indices, values)), &self.reading.engine);
        let tasks = runs.into_iter().map(|run| {
            let (scan, read) = (self.clone(), read.clone());
            async move {
                let (batch, indices, values) = &*read;
                if let Some(positions) = scan.whole_lines(batch, &run, indices) {
                    return scan.deliver_all(batch, &run, &positions, values);
                }
                scan.deliver(batch, batch.taken_by(&run), &scan.find(batch, run, indices)?, values)
            }
        });
        engine.run_all(engine.width(false), tasks).await
    }

    /// The position of every entry of `run`, if all are selected and each has a place of its own.
    fn whole_lines(
        &self,
        batch: &LineBatch,
        run: &LineRun,
        indices: &Slab,
    ) -> Option<Vec<[u64; 2]>> {
        let (matrix, along) = (&*self.matrix, self.along());
        let is_whole =
            along.step() == Some(1) && along.len() == matrix.info.shape[1 - matrix.major];
        let is_plain = matrix.iso.is_none() && matrix.structure.is_none();
        let list = with_number!(&matrix.indices.dtype, T => Self::positions::<T>, else return None);
        (is_whole && is_plain && !run.is_empty())
            .then(|| list(self, batch, run, &indices.values))?
    }

    fn positions<T: Number>(
        &self,
        batch: &LineBatch,
        run: &LineRun,
        indices: &[u8],
    ) -> Option<Vec<[u64; 2]>> {
        let (major, along) = (self.matrix.major, self.along());
        let start = |line: usize| *batch.firsts.get(line).unwrap_or(&batch.entries) as usize;
        let mut positions = Vec::with_capacity(start(run.end) - start(run.start));
        for line in run.clone() {
            let stored = &indices[start(line) * size_of::<T>()..start(line + 1) * size_of::<T>()];
            let indices = |bytes| numbers::<T>(bytes).map(|index| index.to_i128() as u64);
            let later = indices(stored.get(size_of::<T>()..).unwrap_or_default());
            let ascends = indices(stored).zip(later).fold(true, |all, (a, b)| all & (a < b));
            let last = indices(&stored[stored.len().saturating_sub(size_of::<T>())..]).next();
            if !ascends || last.is_some_and(|last| last >= along.len()) {
                return None;
            }
            let own = self.takes[major].target(batch.lines[line].taken);
            let places = indices(stored).map(|index| along.target(index));
            positions
                .extend(places.map(|place| if major == 0 { [own, place] } else { [place, own] }));
        }
        Some(positions)
    }

    /// Gives the sink the values of `run` where they lie.
    fn deliver_all(
        &self,
        batch: &LineBatch,
        run: &LineRun,
        positions: &[[u64; 2]],
        values: &Slab,
    ) -> Result<()> {
        let (matrix, mut takes) = (&*self.matrix, self.takes.clone());
        takes[matrix.major] = takes[matrix.major].part(batch.taken_by(run), 0);
        let item = matrix.info.dtype.size();
        let values =
            &values.values[batch.firsts[run.start] as usize * item..][..positions.len() * item];
        self.sink.put_sparse(&SparsePiece {
            takes: &takes,
            fill: &matrix.info.fill,
            positions,
            values,
        })
    }

    /// The selected entries, in order of line and then of index. Every index read is checked.
    fn find(&self, batch: &LineBatch, run: LineRun, indices: &Slab) -> Result<Vec<SelectedEntry>> {
        let member = &self.matrix.indices;
        let find = with_number!(&member.dtype, T => Self::find_as::<T>, else return Ok(Vec::new()));
        find(self, batch, run, &indices.values).map_err(|error| error.at(&member.name))
    }

    fn find_as<T: Number>(
        &self,
        batch: &LineBatch,
        run: LineRun,
        indices: &[u8],
    ) -> Result<Vec<SelectedEntry>> {
        let (matrix, along) = (&*self.matrix, self.along());
        let (low, wanted) = (along.source(0), along.source(0)..along.last_source() + 1);
        let (step, extent) = (along.step().unwrap_or(1), matrix.info.shape[1 - matrix.major]);
        let mut found = Vec::<SelectedEntry>::new();
        for (line, stored) in (run.start as u32..).zip(&batch.lines[run]) {
            let (len, number) = (
                (stored.entries.end - stored.entries.start) as usize,
                self.takes[matrix.major].source(stored.taken),
            );
            let first = batch.firsts[line as usize] as usize;
            let indices = &indices[first * size_of::<T>()..][..len * size_of::<T>()];
            let allowed = matrix
                .structure
                .map_or(0..extent, |structure| structure.stored(matrix.major, number, extent));
            let start = found.len();
            let keep = |n: usize, index: u64| {
                if self
                    .sieve
                    .as_ref()
                    .map_or(step == 1 || (index - low).is_multiple_of(step), |sieve| {
                        sieve[usize::from(index as u16)]
                    })
                    && !(self.off_diagonal && index == number)
                {
                    found.push(SelectedEntry { index, line, value: (first + n) as u32 });
                }
            };
            if let Some((n, index)) = search::<T, _>(indices, &allowed, &wanted, keep) {
                let at = stored.entries.start + n as u64;
                bail!(Damaged, "index {} at position {at} is outside {allowed:?}", index as i64);
            }
            if !found[start..].is_sorted_by_key(|entry| entry.index) {
                found[start..].sort_by_key(|entry| entry.index);
            }
        }
        Ok(found)
    }

    /// Covers the lines of the batch that have the numbers `covers` in the take with pieces.
    fn deliver(
        &self,
        batch: &LineBatch,
        covers: Range<u64>,
        found: &[SelectedEntry],
        values: &Slab,
    ) -> Result<()> {
        let (matrix, along) = (&*self.matrix, self.along());
        let (major, item) = (matrix.major, matrix.info.dtype.size());
        let value = |entry: &SelectedEntry| {
            matrix
                .iso
                .as_deref()
                .unwrap_or_else(|| &values.values[entry.value as usize * item..][..item])
        };
        let (mut positions, mut elements, mut sum) = (Vec::new(), Vec::new(), vec![0; item]);
        let mut covered = covers.start;
        let mut flush = |end: u64, positions: &mut Vec<[u64; 2]>, elements: &mut Vec<u8>| {
            let mut takes = self.takes.clone();
            takes[major] = self.takes[major].part(std::mem::replace(&mut covered, end)..end, 0);
            self.sink.put_sparse(&SparsePiece {
                takes: &takes,
                fill: &matrix.info.fill,
                positions,
                values: elements,
            })?;
            positions.clear();
            elements.clear();
            Ok(())
        };
        for line in found.chunk_by(|a, b| a.line == b.line) {
            let taken = batch.lines[line[0].line as usize].taken;
            if positions.len() >= PIECE_ENTRIES {
                flush(taken, &mut positions, &mut elements)?;
            }
            let mut position = [self.takes[major].target(taken); 2];
            // Nearly always, each entry has a place of its own, at a known distance.
            if along.step() == Some(1) && line.is_sorted_by(|a, b| a.index < b.index) {
                let first = along.source(0);
                positions.extend(line.iter().map(|entry| {
                    let place = along.target(entry.index - first);
                    if major == 0 { [position[0], place] } else { [place, position[1]] }
                }));
                append(&mut elements, line.iter().map(value), item);
                continue;
            }
            for same in line.chunk_by(|a, b| a.index == b.index) {
                let (index, mut element) = (same[0].index, value(&same[0]));
                if same.len() > 1 {
                    ensure!(
                        matrix.duplicates_add,
                        Damaged,
                        "{}: a line has index {index} twice",
                        matrix.indices.name
                    );
                    sum.copy_from_slice(element);
                    same[1..].iter().for_each(|entry| {
                        arithmetic::add(&matrix.info.dtype, &mut sum, value(entry))
                    });
                    element = &sum;
                }
                // A list may take an index several times, or, for all its sieve, not at all.
                let mut n = along.count_below(index);
                while n < along.len() && along.source(n) == index {
                    position[1 - major] = along.target(n);
                    positions.push(position);
                    elements.extend_from_slice(element);
                    n += 1;
                }
            }
        }
        flush(covers.end, &mut positions, &mut elements)
    }
}

/// Gives `keep` each index in `wanted`, with its number. Stops at one outside `allowed`.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn search<T: Number, F: FnMut(usize, u64)>(
    indices: &[u8],
    allowed: &Range<u64>,
    wanted: &Range<u64>,
    mut keep: F,
) -> Option<(usize, u64)> {
    const GROUP: usize = 32;
    let within =
        |range: &Range<u64>, index: u64| index.wrapping_sub(range.start) < range.end - range.start;
    for (number, group) in indices.chunks(GROUP * size_of::<T>()).enumerate() {
        let group = numbers::<T>(group).map(|index| index.to_i128() as u64);
        // Most groups hold nothing of interest, which a loop without branches finds out quickly.
        if group
            .clone()
            .fold(false, |any, index| any | !within(allowed, index) | within(wanted, index))
        {
            for (n, index) in (number * GROUP..).zip(group) {
                if !within(allowed, index) {
                    return Some((n, index));
                } else if within(wanted, index) {
                    keep(n, index);
                }
            }
        }
    }
    None
}
