//! The stored entries of a sparse result, packed so that sorting them moves nothing else.

use std::ops::Range;
use std::slice::ChunksExact;

use crate::array::append;

/// An entry is a few words: its row and column, then its value. Sorting them sorts by position.
#[derive(Clone)]
pub struct Entries {
    words: Vec<u64>,
    /// Whether the position takes two words and the value two, instead of one each.
    is_wide: bool,
    item: usize,
}

impl Entries {
    /// No entries yet, of a matrix of this shape whose elements have at most 16 bytes.
    pub fn new(shape: [u64; 2], item: usize) -> Self {
        let is_wide = item > 8 || shape.iter().any(|&len| len > 1 << 32);
        Self { words: Vec::new(), is_wide, item }
    }

    fn width(&self) -> usize {
        if self.is_wide { 4 } else { 2 }
    }

    /// The memory that one entry takes.
    pub fn entry_bytes(&self) -> u64 {
        8 * self.width() as u64
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.width()
    }

    /// Entries of the same matrix, in row-major order.
    pub fn part(&self, positions: &[[u64; 2]], values: &[u8]) -> Self {
        let mut words = vec![0; positions.len() * self.width()];
        let entries = words.chunks_exact_mut(self.width()).zip(values.chunks_exact(self.item));
        for (&[row, column], (entry, value)) in positions.iter().zip(entries) {
            match (entry, value.as_array::<4>()) {
                ([place, word], Some(&value)) => {
                    (*place, *word) = (row << 32 | column, u32::from_le_bytes(value).into())
                }
                (entry, _) => {
                    let (place, words) = entry.split_at_mut(self.width() / 2);
                    place.copy_from_slice(
                        &[row << 32 | column, row, column][if self.is_wide { 1..3 } else { 0..1 }],
                    );
                    bytemuck::cast_slice_mut(words)[..self.item].copy_from_slice(value);
                }
            }
        }
        Self { words, ..*self }.sorted()
    }

    /// The same entries as parts that follow one another. No part is empty.
    pub fn in_order(mut parts: Vec<Self>) -> Vec<Self> {
        parts.sort_by(|a, b| a.position(0).cmp(b.position(0)));
        if parts.array_windows().all(|[a, b]| a.position(a.len() - 1) < b.position(0)) {
            return parts;
        }
        let mut all = Self {
            words: Vec::with_capacity(parts.iter().map(|part| part.words.len()).sum()),
            ..parts[0]
        };
        parts.into_iter().for_each(|part| all.words.extend(part.words));
        vec![all.sorted()]
    }

    fn sorted(mut self) -> Self {
        match self.is_wide {
            true => self.words.as_chunks_mut::<4>().0.sort_unstable(),
            false => self.words.as_chunks_mut::<2>().0.sort_unstable_by_key(|entry| entry[0]),
        }
        self
    }

    fn each(&self, entries: Range<usize>) -> ChunksExact<'_, u64> {
        let width = self.width();
        self.words[entries.start * width..entries.end * width].chunks_exact(width)
    }

    /// The words that an entry is sorted by.
    fn position(&self, n: usize) -> &[u64] {
        &self.words[n * self.width()..][..self.width() / 2]
    }

    /// The positions of some entries on one axis of the matrix.
    pub fn positions(&self, axis: usize, entries: Range<usize>) -> impl Iterator<Item = u64> {
        let (word, shift, mask) = match self.is_wide {
            true => (axis, 0, u64::MAX),
            false => (0, 32 * (1 - axis), u32::MAX.into()),
        };
        self.each(entries).map(move |entry| entry[word] >> shift & mask)
    }

    /// The values of some entries, packed.
    pub fn values(&self, entries: Range<usize>) -> Vec<u8> {
        let (width, mut packed) = (self.width(), Vec::new());
        let values = self.each(entries).map(|entry| bytemuck::cast_slice(&entry[width / 2..]));
        append(&mut packed, values, self.item);
        packed
    }

    /// The numbers of the entries, in runs of `len`.
    pub fn blocks(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.len();
        (0..count).step_by(len).map(move |start| start..count.min(start + len))
    }
}
