//! A step that blanks the elements which a second array marks as missing.

use std::sync::Arc;

use super::batch;
use crate::array::{ArrayInfo, Piece, Sink, View};
use crate::error::Result;
use crate::grid::{Axis, Take, Takes};
use crate::read::{Engine, Reading, SharedValues, Values, Work};

pub struct Masked {
    pub values: SharedValues,
    /// Of the same shape. An element is missing where this is not zero.
    pub mask: SharedValues,
    /// The element that stands for a missing one.
    pub blank: Vec<u8>,
}

#[async_trait::async_trait]
impl Values for Masked {
    fn info(&self) -> &ArrayInfo {
        self.values.info()
    }

    fn tiles(&self) -> &[Axis] {
        self.values.tiles()
    }

    fn is_remote(&self) -> bool {
        self.values.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        [self.values.work(takes), self.mask.work(takes)].into_iter().sum()
    }

    fn element_weight(&self) -> u64 {
        2 * self.values.element_weight() + self.mask.element_weight()
    }

    fn resumes(&self, engine: &Engine, takes: &[Take]) -> bool {
        self.values.resumes(engine, takes)
    }

    /// The two arrays may be chunked differently, so both are assembled, a bounded part at a time.
    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let most = reading.engine.budget.share() / 2 / self.element_weight();
        let (item, flag) = (self.blank.len(), self.mask.info().dtype.size());
        for part in batch::tiled_parts(takes, self.tiles(), most) {
            let in_order: Takes = part.iter().map(Take::renumbered).collect();
            let (mut values, mask) = futures::try_join!(
                reading.slab(&self.values, &in_order),
                reading.slab(&self.mask, &in_order)
            )?;
            let pairs = values.values.chunks_exact_mut(item).zip(mask.values.chunks_exact(flag));
            for (value, _) in pairs.filter(|(_, flag)| flag.iter().any(|&byte| byte != 0)) {
                value.copy_from_slice(&self.blank);
            }
            let view = View::packed(&values.values, &batch::lengths(&part), item);
            let placed: Takes = part.iter().map(Take::packed).collect();
            sink.put(&Piece { takes: &placed, view })?;
        }
        Ok(())
    }
}
