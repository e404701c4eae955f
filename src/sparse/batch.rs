//! The lines of a matrix whose entries are read together, and the memory that they need.

use std::ops::Range;

use super::lines::Line;
use super::matrix::Matrix;
use crate::grid::Take;

/// The memory that listing one entry in a take needs.
const LISTED: u64 = 32;

/// Consecutive lines of a batch, by their numbers in it.
pub type LineRun = Range<usize>;

/// Consecutive lines of a take.
pub struct LineBatch {
    /// Their numbers in the take, those without entries included.
    pub taken: Range<u64>,
    pub lines: Vec<Line>,
    /// How many of the batch's entries come before each line.
    pub firsts: Vec<u64>,
    pub entries: u64,
    /// Whether the entries are one range of the stored arrays.
    contiguous: bool,
    entry_weight: u64,
}

impl LineBatch {
    pub fn new(taken: Range<u64>, matrix: &Matrix) -> Self {
        let entry_weight = (matrix.indices.dtype.size()
            + matrix.info.dtype.size()
            + size_of::<SelectedEntry>()) as u64;
        Self {
            taken,
            lines: Vec::new(),
            firsts: Vec::new(),
            entries: 0,
            contiguous: true,
            entry_weight,
        }
    }

    fn stays_contiguous(&self, line: &Line) -> bool {
        self.contiguous
            && self.lines.last().is_none_or(|last| last.entries.end == line.entries.start)
    }

    fn weight_of(&self, entries: u64, contiguous: bool) -> u64 {
        let each = self.entry_weight + if contiguous { 0 } else { 2 * LISTED };
        entries.saturating_mul(each).saturating_add(size_of_val(&*self.lines) as u64)
    }

    pub fn weight(&self) -> u64 {
        self.weight_of(self.entries, self.contiguous)
    }

    /// The memory that the batch would need with one more line.
    pub fn weight_with(&self, line: &Line) -> u64 {
        self.weight_of(
            self.entries + (line.entries.end - line.entries.start),
            self.stays_contiguous(line),
        )
    }

    pub fn push(&mut self, line: Line) {
        self.contiguous = self.stays_contiguous(&line);
        self.firsts.push(self.entries);
        self.entries += line.entries.end - line.entries.start;
        self.lines.push(line);
    }

    /// The entries in an array that has `width` elements for each.
    pub fn take(&self, width: u64) -> Take {
        let elements = |line: &Line| line.entries.start * width..line.entries.end * width;
        let start = self.lines.first().map_or(0, |line| elements(line).start);
        if self.contiguous {
            Take::span(start..start + self.entries * width, 0)
        } else {
            Take::listed(self.lines.iter().flat_map(elements).zip(0..).collect())
        }
    }

    /// The batch cut between lines, wherever its entries pass a multiple of `entries`.
    pub fn runs(&self, entries: u64) -> impl Iterator<Item = LineRun> {
        let mut end = 0;
        self.firsts.chunk_by(move |a, b| a / entries == b / entries).map(move |firsts| {
            end += firsts.len();
            end - firsts.len()..end
        })
    }

    /// The numbers in the take that `run` stands for, with the empty lines that follow it.
    pub fn taken_by(&self, run: &LineRun) -> Range<u64> {
        let start = if run.start == 0 { self.taken.start } else { self.lines[run.start].taken };
        start..self.lines.get(run.end).map_or(self.taken.end, |line| line.taken)
    }
}

/// A selected entry.
#[derive(Clone, Copy)]
pub struct SelectedEntry {
    /// Its index along its line.
    pub index: u64,
    /// Its line in the batch.
    pub line: u32,
    /// Its number among the values that were read.
    pub value: u32,
}
