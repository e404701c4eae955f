//! Pairs of a source index and a result position on one axis, in ascending order of source.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

/// A take per axis: the outer product says which elements go where.
pub type Takes = SmallVec<[Take; 4]>;

/// Sources may repeat; result positions never do.
#[derive(Clone, Debug)]
pub enum Take {
    /// `from + n * step` goes to `to + n`, or to `to - n` if `backward`.
    Even { from: u64, step: u64, len: u64, to: u64, backward: bool },
    /// `pairs[n].0 - base` goes to `pairs[n].1`, for each `n` in `window`.
    Listed { pairs: Arc<Vec<(u64, u64)>>, window: Range<usize>, base: u64 },
}

impl Take {
    /// `sources` go to consecutive positions, starting at `to`.
    pub fn span(sources: Range<u64>, to: u64) -> Self {
        let len = sources.end - sources.start;
        Self::Even { from: sources.start, step: 1, len, to, backward: false }
    }

    pub fn listed(mut pairs: Vec<(u64, u64)>) -> Self {
        pairs.sort_unstable();
        Self::Listed { window: 0..pairs.len(), pairs: pairs.into(), base: 0 }
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Even { len, .. } => *len,
            Self::Listed { window, .. } => window.len() as u64,
        }
    }

    #[inline]
    pub fn source(&self, n: u64) -> u64 {
        match self {
            Self::Even { from, step, .. } => from + n * step,
            Self::Listed { pairs, window, base } => pairs[window.start + n as usize].0 - base,
        }
    }

    #[inline]
    pub fn target(&self, n: u64) -> u64 {
        match self {
            Self::Even { to, backward: false, .. } => to + n,
            Self::Even { to, .. } => to - n,
            Self::Listed { pairs, window, .. } => pairs[window.start + n as usize].1,
        }
    }

    /// The last source. The take must not be empty.
    pub fn last_source(&self) -> u64 {
        self.source(self.len() - 1)
    }

    /// The last source, unless it is too large to state.
    pub fn checked_last_source(&self) -> Option<u64> {
        match *self {
            Self::Even { from, step, len, .. } => {
                step.checked_mul(len.checked_sub(1)?)?.checked_add(from)
            }
            Self::Listed { .. } => Some(self.last_source()),
        }
    }

    pub fn has_several_sources(&self) -> bool {
        self.len() > 1 && self.source(0) != self.last_source()
    }

    /// From the least to past the greatest position, unless one is negative or too large to state.
    /// The take must not be empty.
    pub fn target_hull(&self) -> Option<Range<u64>> {
        match self {
            Self::Even { len, to, backward: false, .. } => Some(*to..to.checked_add(*len)?),
            Self::Even { len, to, .. } => Some(to.checked_sub(len - 1)?..to.checked_add(1)?),
            Self::Listed { pairs, window, .. } => {
                let targets = || pairs[window.clone()].iter().map(|pair| pair.1);
                Some(targets().min()?..targets().max()?.checked_add(1)?)
            }
        }
    }

    /// The distance between sources, if it is constant by construction.
    pub fn step(&self) -> Option<u64> {
        match self {
            Self::Even { step, .. } => Some(*step),
            Self::Listed { .. } => None,
        }
    }

    /// The greatest distance between neighbouring sources.
    pub fn widest_step(&self) -> u64 {
        let steps = (1..self.len()).map(|n| self.source(n) - self.source(n - 1));
        self.step().or_else(|| steps.max()).unwrap_or(0)
    }

    /// How many sources are less than `bound`.
    pub fn count_below(&self, bound: u64) -> u64 {
        match self {
            Self::Even { from, step, len, .. } => {
                bound.saturating_sub(*from).div_ceil(*step).min(*len)
            }
            Self::Listed { pairs, window, base } => {
                pairs[window.clone()].partition_point(|pair| pair.0 - base < bound) as u64
            }
        }
    }

    /// The same sources, going to positions 0, 1, 2 and so on.
    pub fn renumbered(&self) -> Self {
        match *self {
            Self::Even { from, step, len, .. } => {
                Self::Even { from, step, len, to: 0, backward: false }
            }
            Self::Listed { .. } => {
                Self::listed((0..self.len()).map(|n| (self.source(n), n)).collect())
            }
        }
    }

    /// The same positions, taken from sources 0, 1, 2 and so on.
    pub fn packed(&self) -> Self {
        match *self {
            Self::Even { len, to, backward, .. } => {
                Self::Even { from: 0, step: 1, len, to, backward }
            }
            Self::Listed { .. } => {
                Self::listed((0..self.len()).map(|n| (n, self.target(n))).collect())
            }
        }
    }

    /// The pairs numbered `numbers`, which must not be empty, with sources counted from `origin`.
    pub fn part(&self, numbers: Range<u64>, origin: u64) -> Self {
        let Range { start, end } = numbers;
        match *self {
            Self::Even { step, backward, .. } => {
                let (from, to) = (self.source(start) - origin, self.target(start));
                Self::Even { from, step, len: end - start, to, backward }
            }
            Self::Listed { ref pairs, ref window, base } => Self::Listed {
                pairs: pairs.clone(),
                window: window.start + start as usize..window.start + end as usize,
                base: base + origin,
            },
        }
    }
}
