//! A step that converts every element by itself. Sparse pieces stay sparse.

use std::ops::Deref;
use std::sync::Arc;

use super::{Engine, Reading, SharedValues, Values, Work};
use crate::array::{ArrayInfo, DataType, Piece, Sink, SparsePiece, View, batch};
use crate::error::Result;
use crate::grid::{Axis, Take};
use crate::memory::Buffer;

/// The most elements converted at once. A reduction downstream gains from long batches.
const BATCH: u64 = 1 << 18;

/// Fills its second argument with as many packed elements as its first has.
pub type Convert = Box<dyn Fn(&[u8], &mut [u8]) -> Result<()> + Send + Sync>;

/// For types that differ only in name.
pub fn unchanged() -> Convert {
    Box::new(|from, to| {
        to.copy_from_slice(from);
        Ok(())
    })
}

pub struct Mapped {
    inner: SharedValues,
    info: ArrayInfo,
    convert: Convert,
}

impl Mapped {
    pub fn over(inner: SharedValues, dtype: DataType, convert: Convert) -> SharedValues {
        let mut fill = vec![0; dtype.size()];
        // A fill value that cannot be converted is an error only in a piece that holds it.
        if convert(&inner.info().fill, &mut fill).is_err() {
            fill.fill(0);
        }
        let info = ArrayInfo { dtype, fill: fill.into(), ..inner.info().clone() };
        Arc::new(Self { inner, info, convert })
    }

    fn item(&self) -> usize {
        self.inner.info().dtype.size()
    }

    fn converted(&self, elements: &[u8]) -> Result<Buffer> {
        let mut converted = Buffer::new(elements.len() / self.item() * self.info.dtype.size());
        (self.convert)(elements, &mut converted).map(|()| converted)
    }
}

/// Owns its parts while chunks are read, and borrows them while the cache is.
struct Converting<M, S> {
    step: M,
    sink: S,
}

impl<M, S> Sink for Converting<M, S>
where
    M: Deref<Target = Mapped> + Send + Sync,
    S: Deref<Target: Sink> + Send + Sync,
{
    fn put(&self, piece: &Piece) -> Result<()> {
        let Self { step, sink } = self;
        if let Some(element) = batch::constant(piece, step.item()) {
            let (element, takes) = (step.converted(element)?, piece.takes);
            return sink.put(&Piece { takes, view: View::constant(&element, takes.len()) });
        }
        batch::parts(piece.takes, BATCH).try_for_each(|takes| {
            let part = batch::narrowed(&piece.view, &takes);
            let converted = batch::packed(&part, step.item(), |stored| step.converted(stored))?;
            let view = View::packed(&converted, &batch::lengths(&takes), step.info.dtype.size());
            sink.put(&Piece { takes: &part.gathered_takes(), view })
        })
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let Self { step, sink } = self;
        let values = step.converted(piece.values)?;
        let has_gaps = (piece.positions.len() as u64) < batch::count(piece.takes);
        let fill = has_gaps.then(|| step.converted(piece.fill)).transpose()?;
        let fill = fill.as_deref().unwrap_or(&step.info.fill);
        sink.put_sparse(&SparsePiece { fill, values: &values, ..*piece })
    }
}

#[async_trait::async_trait]
impl Values for Mapped {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        self.inner.tiles()
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        self.inner.work(takes)
    }

    fn element_weight(&self) -> u64 {
        self.inner.element_weight().saturating_sub(self.item() as u64)
            + self.info.dtype.size() as u64
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        self.inner.clone().pieces(reading, takes, Arc::new(Converting { step: self, sink })).await
    }

    fn resumes(&self, engine: &Engine, takes: &[Take]) -> bool {
        self.inner.resumes(engine, takes)
    }

    fn cached_pieces(&self, reading: &Reading, takes: &[Take], sink: &dyn Sink) -> Result<bool> {
        self.inner.cached_pieces(reading, takes, &Converting { step: self, sink })
    }
}
