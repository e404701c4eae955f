//! The labels along one axis of a result.

use std::sync::Arc;

use crate::array::{DataType, Slab, varlen};
use crate::grid::Pick;

/// Position `n` of the result's axis `axis` has the label numbered `pick.get(n)`.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// Several columns may share an axis, as those of a list of points do.
    /// `None` for the one label of an axis that was dropped.
    pub axis: Option<usize>,
    pub pick: Pick,
    pub labels: Labels,
}

#[derive(Clone, Debug)]
pub enum Labels {
    /// A label is its own number.
    Indices,
    /// Dates are `DateTime`, or `String` in a calendar that NumPy lacks.
    Values { dtype: DataType, slab: Arc<Slab> },
}

impl Column {
    pub fn has_same_labels(&self, other: &Self) -> bool {
        let (Labels::Values { dtype, slab }, Labels::Values { slab: others, .. }) =
            (&self.labels, &other.labels)
        else {
            return self.pick == other.pick;
        };
        let label = |slab: &'_ Slab, number: u64| {
            let bytes = &slab.values[number as usize * dtype.size()..][..dtype.size()];
            if dtype.is_varlen() { varlen::resolve(bytes, &slab.heap) } else { bytes }.to_vec()
        };
        let is_same = |n| label(slab, self.pick.get(n)) == label(others, other.pick.get(n));
        Arc::ptr_eq(slab, others) && self.pick == other.pick
            || (dtype, self.pick.len()) == (&other.dtype(), other.pick.len())
                && (0..self.pick.len()).all(is_same)
    }

    pub fn dtype(&self) -> DataType {
        match &self.labels {
            Labels::Values { dtype, .. } => dtype.clone(),
            Labels::Indices => DataType::Int64,
        }
    }
}
