//! What a request selects, in the order of the result. Every index lies inside its axis.

use std::ops::Range;
use std::sync::Arc;

use super::{Take, Takes, volume};

/// The indices selected on one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    Range { start: u64, step: i64, len: u64 },
    List(Arc<[u64]>),
}

impl Pick {
    pub fn span(range: Range<u64>) -> Self {
        Self::Range { start: range.start, step: 1, len: range.end - range.start }
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Range { len, .. } => *len,
            Self::List(list) => list.len() as u64,
        }
    }

    /// The index at position `n` of the result.
    pub fn get(&self, n: u64) -> u64 {
        match self {
            Self::Range { start, step, .. } => start.wrapping_add_signed(step * n as i64),
            Self::List(list) => list[n as usize],
        }
    }

    /// The part at these positions of the result.
    pub fn part(&self, positions: Range<u64>) -> Self {
        let Range { start, end } = positions;
        match self {
            Self::Range { step, .. } => {
                Self::Range { start: self.get(start), step: *step, len: end - start }
            }
            Self::List(list) => Self::List(list[start as usize..end as usize].into()),
        }
    }

    /// The indices at these positions of the result, as a range if they are consecutive.
    pub fn at(&self, positions: &[u64]) -> Self {
        let indices: Arc<[u64]> = positions.iter().map(|&n| self.get(n)).collect();
        let first = indices.first().copied().unwrap_or(0);
        let span = first..first + indices.len() as u64;
        if span.clone().eq(indices.iter().copied()) {
            Self::span(span)
        } else {
            Self::List(indices)
        }
    }

    pub fn reversed(&self) -> Self {
        match *self {
            Self::Range { len: 0, .. } => self.clone(),
            Self::Range { step, len, .. } => {
                Self::Range { start: self.get(len - 1), step: -step, len }
            }
            Self::List(ref list) => Self::List(list.iter().rev().copied().collect()),
        }
    }

    /// The same indices in storage order.
    pub fn take(&self) -> Take {
        match *self {
            Self::Range { start, step, len } if step > 0 || len == 0 => {
                Take::Even { from: start, step: step.unsigned_abs(), len, to: 0, backward: false }
            }
            Self::Range { step, len, .. } => {
                let (from, step) = (self.get(len - 1), step.unsigned_abs());
                Take::Even { from, step, len, to: len - 1, backward: true }
            }
            Self::List(ref list) => Take::listed(list.iter().copied().zip(0..).collect()),
        }
    }
}

/// A pick on every axis of an array, whose outer product is the result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub picks: Vec<Pick>,
    /// The axes that an integer selected, which the result does not have.
    pub dropped: Vec<bool>,
}

impl Selection {
    /// A box, with every axis kept.
    pub fn of(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let picks: Vec<_> = ranges.into_iter().map(Pick::span).collect();
        Self { dropped: vec![false; picks.len()], picks }
    }

    pub fn all(shape: &[u64]) -> Self {
        Self::of(shape.iter().map(|&extent| 0..extent))
    }

    /// The stored axes that the result keeps.
    pub fn kept(&self) -> impl Iterator<Item = usize> {
        (0..self.picks.len()).filter(|&axis| !self.dropped[axis])
    }

    pub fn shape(&self) -> Vec<u64> {
        self.kept().map(|axis| self.picks[axis].len()).collect()
    }

    /// The number of elements, saturating.
    pub fn count(&self) -> u64 {
        volume(self.picks.iter().map(Pick::len))
    }

    pub fn takes(&self) -> Takes {
        self.picks.iter().map(Pick::take).collect()
    }
}
