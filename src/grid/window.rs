//! A strided box of one array, seen as a box of another, which may have other axes.

use smallvec::SmallVec;

use super::{Take, Takes};

/// Index `i` on the outer `axis` is `start + i * step` on an axis of the inner array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    /// `None` holds the inner axis at `start`.
    pub axis: Option<usize>,
    pub start: u64,
    pub step: u64,
}

/// One [`Along`] for each axis of the inner array. An outer axis that none names has length 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window(pub SmallVec<[Along; 4]>);

impl FromIterator<Along> for Window {
    fn from_iter<I: IntoIterator<Item = Along>>(axes: I) -> Self {
        Self(axes.into_iter().collect())
    }
}

impl Window {
    /// An array as it is.
    pub fn whole(rank: usize) -> Self {
        (0..rank).map(|axis| Along { axis: Some(axis), start: 0, step: 1 }).collect()
    }

    /// Whether the inner array has the `rank` outer axes, in their order.
    pub fn keeps_axes(&self, rank: usize) -> bool {
        self.0.iter().map(|along| along.axis).eq((0..rank).map(Some))
    }

    /// Whether a box of shape `outer` lies inside an array of shape `inner`.
    pub fn fits(&self, outer: &[u64], inner: &[u64]) -> bool {
        let is_inside = |(along, &extent): (&Along, &u64)| {
            let len = along.axis.map_or(Some(&1), |axis| outer.get(axis));
            let last = len.and_then(|len| len.checked_sub(1)?.checked_mul(along.step));
            along.step > 0
                && last
                    .and_then(|last| last.checked_add(along.start))
                    .is_some_and(|last| last < extent)
        };
        let is_named = |(axis, &len): (usize, &u64)| match self
            .0
            .iter()
            .filter(|along| along.axis == Some(axis))
            .count()
        {
            0 => len == 1,
            times => times == 1,
        };
        self.0.len() == inner.len()
            && self.0.iter().zip(inner).all(is_inside)
            && outer.iter().enumerate().all(is_named)
    }

    /// The takes of the inner array that give `takes` of the box, which must fit.
    pub fn inner(&self, takes: &[Take]) -> Takes {
        let inner = |&Along { axis, start, step }: &Along| match axis.map(|axis| &takes[axis]) {
            None => Take::span(start..start + 1, 0),
            Some(take) if (start, step) == (0, 1) => take.clone(),
            Some(&Take::Even { from, step: own, len, to, backward }) => {
                let (from, step) = (start + from * step, if len > 1 { own * step } else { 1 });
                Take::Even { from, step, len, to, backward }
            }
            Some(take) => Take::listed(
                (0..take.len()).map(|n| (start + take.source(n) * step, take.target(n))).collect(),
            ),
        };
        self.0.iter().map(inner).collect()
    }
}
