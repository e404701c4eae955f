//! The parts of a join, and how they are opened.

use std::sync::Arc;

use crate::error::Result;
use crate::grid::{Place, Window};
use crate::read::{Reading, SharedValues};
use crate::store::Origin;

/// What fills one cell.
pub struct Part {
    /// What errors call it.
    pub name: Arc<str>,
    /// Numbers of another type than the join's are converted, if that loses nothing.
    pub values: SharedValues,
    pub window: Window,
}

#[async_trait::async_trait]
pub trait Parts: Send + Sync + 'static {
    fn origin(&self) -> Origin;

    /// The part at `place`, or `None` for the fill value. Its versions go to
    /// [`Reading::uses_metadata`].
    async fn open(&self, reading: &Reading, place: &Place) -> Result<Option<Part>>;

    /// The same, if it can be had without waiting.
    fn opened(&self, _reading: &Reading, _place: &Place) -> Option<Option<Part>> {
        None
    }
}
