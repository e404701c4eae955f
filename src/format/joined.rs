//! An array whose cells are boxes of other arrays, as in an HDF5 virtual dataset.

use std::sync::Arc;

use serde_json::Value;

use super::Description;
use crate::array::ArrayInfo;
use crate::error::Result;
use crate::grid::{Axis, Window};
use crate::store::{Origin, Watch};

pub struct Joined {
    /// Cells without a source hold its fill value.
    pub info: ArrayInfo,
    pub grid: Vec<Axis>,
    /// As they are shown.
    pub codecs: Vec<Value>,
    pub sources: Arc<dyn Sources>,
}

/// The arrays that fill the cells. Each is opened when a read first needs it.
#[async_trait::async_trait]
pub trait Sources: Send + Sync {
    fn origin(&self) -> Origin;

    /// The number of the array that fills `cell`, if one does.
    fn source_of(&self, cell: &[u64]) -> Option<usize>;

    /// What errors call the array, and the array. The versions that it depends on go into `watch`.
    async fn open(&self, watch: &Watch, source: usize) -> Result<(String, Arc<Description>)>;

    /// Which elements the cell holds of its source, which has this shape.
    fn window(&self, cell: &[u64], shape: &[u64]) -> Result<Window>;
}
