//! A rectilinear grid whose cells are other [`Values`], opened when a read needs them.
//!
//! Each part keeps its own chunks and codecs. A read opens and revalidates only those it touches.

mod described;
mod part;
mod placing;

use std::sync::Arc;

pub use described::values_of;
pub use part::{Part, Parts};

use self::placing::Placing;
use super::{Reading, Values, Work};
use crate::array::{ArrayInfo, Piece, Sink, SparsePiece};
use crate::error::{Result, ensure};
use crate::grid::{Axis, Cost, Place, Places, Selection, Take, Takes, count};

pub struct Join<P> {
    info: ArrayInfo,
    grid: Vec<Axis>,
    parts: P,
    tiles: Vec<Axis>,
    /// The bytes decoded for each element, if the parts are sparse matrices.
    density: Option<f64>,
}

impl<P: Parts> Join<P> {
    pub fn new(info: ArrayInfo, grid: Vec<Axis>, parts: P) -> Self {
        Self { info, tiles: grid.clone(), grid, parts, density: None }
    }

    /// The same join, whose parts are known to be read in these units.
    pub fn tiled(self, tiles: Vec<Axis>) -> Self {
        Self { tiles, ..self }
    }

    /// The same join, of sparse matrices that decode about `density` bytes for each element.
    pub fn sparse(self, density: f64) -> Self {
        Self { density: Some(density), ..self }
    }

    fn put_fill(&self, takes: &[Take], sink: &dyn Sink) -> Result<()> {
        match takes.try_into() {
            Ok(takes) if self.density.is_some() => {
                let fill = &self.info.fill;
                sink.put_sparse(&SparsePiece { takes, fill, positions: &[], values: &[] })
            }
            _ => sink.put(&Piece { takes, view: self.info.fill_view() }),
        }
    }

    /// What `place` takes from `part`, and the sink that puts it in its place.
    fn placing<S>(&self, part: Part, place: &Place, sink: S) -> Result<(Takes, Placing<S>)> {
        let (name, shape, cell) = (&part.name, &part.values.info().shape, place.clipped());
        ensure!(
            part.window.fits(&cell, shape),
            Damaged,
            "{name}: it has shape {shape:?}, which does not hold its part, of shape {cell:?}"
        );
        let (takes, dtype) = (place.takes(), self.info.dtype.clone());
        Ok((part.window.inner(&takes), Placing { part, takes, dtype, sink }))
    }

    async fn cell(
        self: Arc<Self>,
        reading: Reading,
        place: Place,
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let Some(part) = self.parts.open(&reading, &place).await? else {
            return self.put_fill(&place.takes(), &*sink);
        };
        let values = part.values.clone();
        let (takes, placing) = self.placing(part, &place, sink)?;
        let sink = if placing.changes_nothing() { placing.sink } else { Arc::new(placing) };
        values.pieces(&reading, &takes, sink).await
    }
}

#[async_trait::async_trait]
impl<P: Parts> Values for Join<P> {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        self.parts.origin().remote
    }

    fn work(&self, takes: &[Take]) -> Work {
        let Cost { chunks, elements } = Cost::of(&self.tiles, takes);
        let bytes = match self.density {
            Some(density) => (elements as f64 * density) as u64,
            None => elements.max(count(takes)).saturating_mul(self.info.dtype.size() as u64),
        };
        Work { chunks, bytes }
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let mut cells = Places::new(&self.grid, takes)
            .map(|place| self.clone().cell(reading.clone(), place, sink.clone()))
            .peekable();
        let Some(first) = cells.next() else { return Ok(()) };
        if cells.peek().is_none() {
            return first.await;
        }
        let width = || reading.engine.width_for(self.parts.origin());
        reading.engine.run_all_at(width, [first].into_iter().chain(cells)).await
    }

    async fn verify(&self, reading: &Reading) -> Result<()> {
        for place in Places::new(&self.grid, &Selection::all(&self.info.shape).takes()) {
            if let Some(part) = self.parts.open(reading, &place).await? {
                part.values.verify(reading).await?;
            }
        }
        Ok(())
    }

    fn cached_pieces(&self, reading: &Reading, takes: &[Take], sink: &dyn Sink) -> Result<bool> {
        for place in Places::new(&self.grid, takes) {
            let Some(part) = self.parts.opened(reading, &place) else { return Ok(false) };
            let Some(part) = part else {
                self.put_fill(&place.takes(), sink)?;
                continue;
            };
            let (takes, placing) = self.placing(part, &place, sink)?;
            if !placing.part.values.cached_pieces(reading, &takes, &placing)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
