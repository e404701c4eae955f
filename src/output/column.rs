//! The labels along one axis of a result.

use std::sync::Arc;

use crate::array::{DataType, Slab};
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
