//! A step that puts the axes in another order. Only the strides of its pieces change.

use std::sync::Arc;

use crate::array::{ArrayInfo, Layout, Piece, Sink, SparsePiece, View};
use crate::error::Result;
use crate::grid::{Axis, Take, Takes};
use crate::read::{Reading, SharedValues, Values, Work};

pub struct Transposed {
    inner: SharedValues,
    /// Axis `n` is the inner array's axis `order[n]`.
    order: Vec<usize>,
    info: ArrayInfo,
    tiles: Vec<Axis>,
}

/// The items of `order`, in that order.
pub fn permuted<T: Clone, C: FromIterator<T>>(items: &[T], order: &[usize]) -> C {
    order.iter().map(|&axis| items[axis].clone()).collect()
}

impl Transposed {
    pub fn over(inner: SharedValues, order: &[usize]) -> SharedValues {
        if order.is_sorted() {
            return inner;
        }
        let (own, tiles) = (inner.info(), permuted(inner.tiles(), order));
        let (shape, dims) = (permuted(&own.shape, order), permuted(&own.dims, order));
        let info = ArrayInfo { shape, dims, ..own.clone() };
        Arc::new(Self { inner, order: order.into(), info, tiles })
    }

    fn inner_takes(&self, takes: &[Take]) -> Takes {
        let mut inner: Takes = takes.into();
        self.order.iter().zip(takes).for_each(|(&axis, take)| inner[axis] = take.clone());
        inner
    }
}

struct Turning(Arc<Transposed>, Arc<dyn Sink>);

impl Sink for Turning {
    fn put(&self, Piece { takes, view }: &Piece) -> Result<()> {
        let Self(step, sink) = self;
        let strides = permuted(&view.layout.strides, &step.order);
        let view = View { layout: Layout { offset: view.layout.offset, strides }, ..*view };
        sink.put(&Piece { takes: &permuted::<_, Takes>(takes, &step.order), view })
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let takes = [piece.takes[1].clone(), piece.takes[0].clone()];
        let positions: Vec<_> =
            piece.positions.iter().map(|&[row, column]| [column, row]).collect();
        self.1.put_sparse(&SparsePiece { takes: &takes, positions: &positions, ..*piece })
    }
}

#[async_trait::async_trait]
impl Values for Transposed {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        self.inner.work(&self.inner_takes(takes))
    }

    fn element_weight(&self) -> u64 {
        self.inner.element_weight()
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let (inner, takes) = (self.inner.clone(), self.inner_takes(takes));
        inner.pieces(reading, &takes, Arc::new(Turning(self, sink))).await
    }
}
