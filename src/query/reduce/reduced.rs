//! A reduction as [`Values`]. Its kept axes are the array's own, and its groups count from zero.

use std::sync::Arc;

use super::cells::{Cells, Fate, Mapping};
use super::fold::{Cell, Fold, Partial};
use super::tally::Tally;
use crate::array::{ArrayInfo, DataType, Number, Piece, Sink, View, batch};
use crate::error::{Result, error};
use crate::grid::{Axis, Take, Takes};
use crate::memory::Buffer;
use crate::read::{Reading, SharedValues, Values, Work};

/// Cells are numbered in 32 bits.
const MOST_CELLS: u64 = 1 << 31;

pub struct Input {
    pub inner: SharedValues,
    pub is_sparse: bool,
    pub mapping: Arc<Mapping>,
    /// Of the result, and the lengths that are selected from it.
    pub info: ArrayInfo,
    pub tiles: Vec<Axis>,
    pub lengths: Vec<u64>,
    /// The memory that one slab may need.
    pub room: u64,
}

impl Input {
    /// `finish` gets a cell and its number of elements. It gives `None` for a sum that does not fit.
    pub fn finished<P: Partial, R: Number>(
        mut self,
        fold: Fold<P>,
        dtype: DataType,
        finish: fn(&P, u64) -> Option<R>,
    ) -> SharedValues {
        self.info.fill = vec![0; dtype.size()].into();
        self.info.dtype = dtype;
        let rounds = self.rounds(size_of::<Cell<P>>() as u64);
        let finish = Box::new(move |partial: &P, depth, out: &mut [u8]| {
            finish(partial, depth).map(|number| number.write(out))
        });
        Arc::new(Reduced { input: self, fold, finish, rounds })
    }

    /// In how many rounds a slab is made. A cell is larger than its result, so cutting between the
    /// tiles of later axes lets a slab be longer on the first, where a cut may read a chunk twice.
    fn rounds(&self, cell: u64) -> u64 {
        let needed = crate::grid::volume(self.lengths.iter().copied().chain([cell, 2]));
        let first = self.lengths.iter().position(|&len| len > 1).unwrap_or(0);
        let kept = self.mapping.fates.iter().filter_map(|fate| match *fate {
            Fate::Kept(axis) if axis > first => Some(axis),
            _ => None,
        });
        let tiles = kept.map(|axis| (self.lengths[axis] / self.tiles[axis].longest_edge()).max(1));
        crate::grid::volume(tiles).min(needed.div_ceil(self.room.max(1))).clamp(1, 16)
    }
}

type Finish<P> = Box<dyn Fn(&P, u64, &mut [u8]) -> Option<()> + Send + Sync>;

struct Reduced<P> {
    input: Input,
    fold: Fold<P>,
    finish: Finish<P>,
    rounds: u64,
}

impl<P: Partial> Reduced<P> {
    async fn make(&self, reading: &Reading, takes: &[Take]) -> Result<Buffer> {
        let Input { inner, is_sparse, mapping, info, .. } = &self.input;
        let (cells, threads) = (Cells::new(mapping, takes), reading.engine.options.threads);
        let tally = Tally::new(self.fold.clone(), inner.info(), *is_sparse, cells, threads);
        let (tally, item) = (Arc::new(tally), info.dtype.size());
        if batch::count(&tally.cells.takes) > 0 {
            inner.clone().pieces(reading, &tally.cells.takes, tally.clone()).await?;
        }
        let mut result = Buffer::new(tally.cells.count * item);
        let mut elements = result.chunks_exact_mut(item);
        tally.finish(|partial, depth| {
            elements.next().and_then(|out| (self.finish)(partial, depth, out)).ok_or_else(|| {
                let dtype = &info.dtype;
                error!(BadRequest, "reduce: a sum does not fit in {dtype}; mean and count do")
            })
        })?;
        Ok(result)
    }

    fn parts(&self, takes: &[Take]) -> impl Iterator<Item = Takes> {
        let most = batch::count(takes).div_ceil(self.rounds).min(MOST_CELLS);
        batch::tiled_parts(takes, &self.input.tiles, most)
    }
}

#[async_trait::async_trait]
impl<P: Partial> Values for Reduced<P> {
    fn info(&self) -> &ArrayInfo {
        &self.input.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.input.tiles
    }

    fn is_remote(&self) -> bool {
        self.input.inner.is_remote()
    }

    fn work(&self, takes: &[Take]) -> Work {
        let Input { inner, mapping, .. } = &self.input;
        let work = |takes: Takes| match Cells::new(mapping, &takes).takes {
            read if batch::count(&read) == 0 => Work::default(),
            read => inner.work(&read),
        };
        // A result that is refused for its size is not cut up just to be weighed.
        if batch::count(takes) > MOST_CELLS {
            work(takes.into())
        } else {
            self.parts(takes).map(work).sum()
        }
    }

    fn element_weight(&self) -> u64 {
        let item = self.info().dtype.size() as u64;
        (size_of::<Cell<P>>() as u64 + item).div_ceil(self.rounds) + item
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        for part in self.parts(takes).collect::<Vec<_>>() {
            let result = self.make(reading, &part).await?;
            let view = View::packed(&result, &batch::lengths(&part), self.info().dtype.size());
            sink.put(&Piece { takes: &part.iter().map(Take::packed).collect::<Takes>(), view })?;
        }
        Ok(())
    }
}
