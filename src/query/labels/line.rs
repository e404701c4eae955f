//! Labels that have an order, sorted once so that every look-up is a binary search.

use super::{Match, Scale};
use crate::error::Result;

pub trait Key: Copy + PartialOrd + Send + Sync + 'static {
    fn minus(self, other: Self) -> f64;
}

impl Key for f64 {
    fn minus(self, other: Self) -> f64 {
        self - other
    }
}

impl Key for i128 {
    fn minus(self, other: Self) -> f64 {
        self.saturating_sub(other) as f64
    }
}

/// Labels with their indices, in ascending order. Missing labels are left out.
pub struct Line<K>(Vec<(K, u64)>);

impl<K: Key> Line<K> {
    pub fn new(labels: impl Iterator<Item = Option<K>>) -> Self {
        let mut pairs: Vec<_> = labels.zip(0..).filter_map(|(key, n)| Some((key?, n))).collect();
        pairs.sort_by(|a, b| a.0.minus(b.0).total_cmp(&0.0).then(a.1.cmp(&b.1)));
        Self(pairs)
    }

    /// The least label and the greatest.
    pub fn ends(&self) -> Option<[(K, u64); 2]> {
        Some([*self.0.first()?, *self.0.last()?])
    }

    /// The distances between neighbouring labels that differ, in order.
    pub fn gaps(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.0.array_windows().map(|[a, b]| b.0.minus(a.0)).filter(|&gap| gap > 0.0)
    }

    /// The labels from `low` to `high`, both included.
    pub fn between(&self, low: K, high: K) -> &[(K, u64)] {
        let above = &self.0[self.0.partition_point(|pair| pair.0 < low)..];
        &above[..above.partition_point(|pair| pair.0 <= high)]
    }

    /// Their indices as they are stored, unless the range lies wholly outside the line.
    pub fn range(&self, low: K, high: K) -> Option<Vec<u64>> {
        self.ends().filter(|[least, greatest]| low <= greatest.0 && least.0 <= high)?;
        let mut indices: Vec<_> = self.between(low, high).iter().map(|pair| pair.1).collect();
        indices.sort_unstable();
        Some(indices)
    }

    /// The label nearest to `key`. Of two, it is the greater, as in xarray.
    pub fn nearest(&self, key: K) -> Option<K> {
        let (below, above) = self.0.split_at(self.0.partition_point(|pair| pair.0 < key));
        match (below.last(), above.first()) {
            (Some(below), Some(above)) if key.minus(below.0) < above.0.minus(key) => Some(below.0),
            (below, above) => above.or(below).map(|pair| pair.0),
        }
    }

    /// Whether `key` is no more than half a cell outside the line.
    pub fn reaches(&self, key: K) -> bool {
        // Half a cell, and what rounding the labels may have taken from it.
        const REACH: f64 = 0.500_000_1;
        let Some([(least, _), (greatest, _)]) = self.ends() else { return false };
        let (outside, neighbour, end) = match key {
            _ if key < least => {
                (least.minus(key), self.0.get(self.between(least, least).len()), least)
            }
            _ if key > greatest => {
                let before = self.0.iter().rev().nth(self.between(greatest, greatest).len());
                (key.minus(greatest), before, greatest)
            }
            _ => return true,
        };
        neighbour.is_some_and(|pair| outside <= REACH * pair.0.minus(end).abs())
    }

    /// Every place of one of the line's own labels.
    pub fn places(&self, label: K) -> Match {
        let indices = self.between(label, label).iter().map(|pair| pair.1).collect();
        Match { indices, is_period: false }
    }

    /// Every place of the nearest label, if `key` is within reach.
    pub fn near(&self, key: K) -> Option<Match> {
        self.nearest(key).filter(|_| self.reaches(key)).map(|label| self.places(label))
    }
}

/// Plain numbers.
pub struct Numbers<K> {
    pub line: Line<K>,
    pub parse: fn(&str) -> Result<K>,
    /// What the open ends of a range stand for.
    pub limits: [K; 2],
}

impl<K: Key> Scale for Numbers<K> {
    fn one(&self, label: &str) -> Result<Option<Match>> {
        Ok(self.line.near((self.parse)(label)?))
    }

    fn range(&self, from: Option<&str>, to: Option<&str>) -> Result<Option<Vec<u64>>> {
        let from = from.map_or(Ok(self.limits[0]), self.parse)?;
        let to = to.map_or(Ok(self.limits[1]), self.parse)?;
        Ok(if from <= to { self.line.range(from, to) } else { self.line.range(to, from) })
    }

    fn ends(&self) -> Option<[u64; 2]> {
        self.line.ends().map(|ends| ends.map(|end| end.1))
    }
}
