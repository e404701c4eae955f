//! Picks one group's points out of the pieces of its read.
//!
//! The read has each index once, in order, so the takes of its pieces have consecutive positions.

use std::sync::Arc;

use crate::array::{Layout, Piece, Sink, SparsePiece, View};
use crate::error::Result;
use crate::grid::{Coords, Take, Takes};

pub struct Picker {
    /// The axes that the points fix.
    axes: Vec<usize>,
    /// Each point's positions in the read on those axes, and its position in the result. They are
    /// in order along the first of the axes.
    points: Vec<(Coords, u64)>,
    item: usize,
    sink: Arc<dyn Sink>,
}

/// The pairs of `take` as positions and their sources, sorted.
fn by_position(take: &Take) -> Vec<(u64, u64)> {
    let mut pairs: Vec<_> = (0..take.len()).map(|n| (take.target(n), take.source(n))).collect();
    pairs.sort_unstable();
    pairs
}

impl Picker {
    pub fn new(
        axes: Vec<usize>,
        mut points: Vec<(Coords, u64)>,
        item: usize,
        sink: Arc<dyn Sink>,
    ) -> Self {
        points.sort_unstable_by_key(|point| point.0[0]);
        Self { axes, points, item, sink }
    }

    /// The numbers of the points that `takes` holds, with their bytes from the view's offset.
    fn inside(&self, takes: &[Take], strides: &[i64]) -> Vec<(usize, i64)> {
        let along = |(position, &axis): (&u64, &usize)| {
            let take = &takes[axis];
            let n = position.checked_sub(take.target(0)).filter(|&n| n < take.len())?;
            assert_eq!(take.target(n), *position, "a piece reorders its read");
            Some(take.source(n) as i64 * strides[axis])
        };
        let offset = |n: usize| self.points[n].0.iter().zip(&self.axes).map(along).sum();
        let leading = &takes[self.axes[0]];
        let before = |position| self.points.partition_point(|point| point.0[0] < position);
        let candidates = before(leading.target(0))..before(leading.target(0) + leading.len());
        candidates.filter_map(|n| Option::map(offset(n), |bytes| (n, bytes))).collect()
    }

    /// Hands on a piece whose first axis is `points`, in units of one byte.
    fn hand_on(&self, points: Take, takes: &[Take], mut view: View) -> Result<()> {
        let mut takes = Takes::from(takes);
        for &axis in &self.axes {
            (takes[axis], view.layout.strides[axis]) = (Take::span(0..1, 0), 0);
        }
        view.layout.strides.insert(0, i64::from(points.last_source() > 0));
        takes.insert(0, points);
        self.sink.put(&Piece { takes: &takes, view })
    }
}

impl Sink for Picker {
    /// Nothing is copied: the points become an axis whose indices are their bytes in the view.
    fn put(&self, piece: &Piece) -> Result<()> {
        let Layout { offset, strides } = &piece.view.layout;
        let inside = self.inside(piece.takes, strides);
        let Some(least) = inside.iter().map(|point| point.1).min() else { return Ok(()) };
        let pair = |&(n, bytes): &(usize, i64)| ((bytes - least) as u64, self.points[n].1);
        let layout = Layout { offset: offset + least, strides: strides.clone() };
        let points = Take::listed(inside.iter().map(pair).collect());
        self.hand_on(points, piece.takes, View { layout, ..piece.view })
    }

    /// Each point becomes a dense row, which is one element long if the points fix both axes.
    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let key = |entry: &usize| -> Coords {
            self.axes.iter().map(|&axis| piece.positions[*entry][axis]).collect()
        };
        let mut entries = Vec::from_iter(0..piece.positions.len());
        entries.sort_by_cached_key(key);
        let free = (0..2).find(|axis| !self.axes.contains(axis));
        let takes = piece.takes.each_ref().map(Take::packed);
        let places = free.map_or(vec![(0, 0)], |axis| by_position(&takes[axis]));
        let layout = Layout { offset: 0, strides: [self.item as i64; 2][..].into() };
        for (n, _) in self.inside(piece.takes, &[0, 0]) {
            let (positions, target) = &self.points[n];
            let mut row = piece.fill.repeat(places.len());
            let own = &entries[entries.partition_point(|entry| key(entry) < *positions)..];
            for &entry in own.iter().take_while(|entry| key(entry) == *positions) {
                let position = free.map_or(0, |axis| piece.positions[entry][axis]);
                let place = places[places.partition_point(|pair| pair.0 < position)].1 as usize;
                let value = &piece.values[entry * self.item..][..self.item];
                row[place * self.item..][..self.item].copy_from_slice(value);
            }
            let view = View { layout: layout.clone(), ..View::constant(&row, 2) };
            self.hand_on(Take::span(0..1, *target), &takes, view)?;
        }
        Ok(())
    }
}
