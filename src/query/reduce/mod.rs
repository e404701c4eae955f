//! `reduce`: a step whose reduced axes have length 1, and whose other axes are the array's own.

mod fold;
mod histogram;
mod stats;
mod tally;
mod ticks;

use std::sync::Arc;

use fold::{Extreme, FloatSum, Fold, IntegerSum, Partial, Spread};
pub use histogram::Bins;
pub use stats::Stats;
use tally::{Cell, Tally};
use ticks::Ticks;
pub use ticks::counts_time;

use super::batch;
use crate::array::{ArrayInfo, DataType, Number, Piece, Sink, View, with_number};
use crate::error::{Error, Result, ensure, error};
use crate::grid::{Axis, Pick, Selection, Take, Takes, volume};
use crate::memory::Buffer;
use crate::read::{Reading, SharedValues, Values, Work};

/// How values are combined.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, utoipa::ToSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
    Std,
    Count,
}

/// Reduces `axes` of a selection. Returns the array and the selection that are the result.
pub fn reduce(
    (inner, mut selection): (SharedValues, Selection),
    reduction: Reduction,
    axes: &[usize],
    counts_time: bool,
) -> Result<(SharedValues, Selection)> {
    let (mut info, mut tiles) = (inner.info().clone(), inner.tiles().to_vec());
    let mut reduced = vec![None; tiles.len()];
    for &axis in axes {
        reduced[axis] = Some(selection.picks[axis].take());
        (selection.picks[axis], selection.dropped[axis]) = (Pick::span(0..1), true);
        (info.shape[axis], tiles[axis]) = (1, Axis::whole(1)?);
    }
    let depth = countable(volume(reduced.iter().flatten().map(Take::len)))?;
    let dtype = info.dtype.clone();
    let input = Input { inner, info, tiles, reduced, depth };
    let values = match dtype {
        DataType::Int64 if counts_time => input.reduced::<Ticks>(reduction),
        _ => with_number!(dtype, T => input.reduced::<T>(reduction),
            else return Err(not_real(&dtype))),
    };
    Ok((values, selection))
}

fn countable(values: u64) -> Result<u64> {
    ensure!(values < 1 << 63, TooLarge, "a reduction takes fewer than 2^63 values at once");
    Ok(values)
}

fn not_real(dtype: &DataType) -> Error {
    error!(BadRequest, "only real numbers and booleans can be reduced, and these are {dtype}")
}

struct Input {
    inner: SharedValues,
    /// Of the result.
    info: ArrayInfo,
    tiles: Vec<Axis>,
    /// What is taken on each reduced axis.
    reduced: Vec<Option<Take>>,
    /// The elements that make one of the result.
    depth: u64,
}

impl Input {
    fn reduced<T: Number>(self, reduction: Reduction) -> SharedValues {
        use DataType::{Float64, Int64, UInt64};
        let own = self.info.dtype.clone();
        let is_unsigned = T::from_i128(-1).to_i128() > 0 && own != DataType::Bool;
        match reduction {
            // Integers have no NaN to answer with.
            Reduction::Min | Reduction::Max if !T::FLOAT && self.depth == 0 => {
                self.reduced::<T>(Reduction::Mean)
            }
            Reduction::Min => self.by::<T, _, T>(own, extreme::<T, false>),
            Reduction::Max => self.by::<T, _, T>(own, extreme::<T, true>),
            Reduction::Std => self.by::<T, Spread, _>(Float64, |p| Some(p.std())),
            Reduction::Count => self.by::<T, FloatSum, _>(Int64, |p| Some(p.count)),
            Reduction::Mean if T::FLOAT => self.by::<T, FloatSum, _>(Float64, |p| Some(p.mean())),
            Reduction::Mean => self.by::<T, IntegerSum, _>(Float64, |p| Some(p.mean())),
            Reduction::Sum if T::FLOAT => self.by::<T, FloatSum, _>(Float64, |p| Some(p.sum())),
            Reduction::Sum if is_unsigned => {
                self.by::<T, IntegerSum, u64>(UInt64, |p| p.sum.try_into().ok())
            }
            Reduction::Sum => self.by::<T, IntegerSum, i64>(Int64, |p| p.sum.try_into().ok()),
        }
    }

    /// `finish` gives `None` for a sum that does not fit in `dtype`.
    fn by<T: Number, P: Partial, R: Number>(
        mut self,
        dtype: DataType,
        finish: fn(&P) -> Option<R>,
    ) -> SharedValues {
        self.info.fill = vec![0; dtype.size()].into();
        self.info.dtype = dtype;
        let finish =
            Box::new(move |partial: &P, out: &mut [u8]| finish(partial).map(|n| n.write(out)));
        Arc::new(Reduced { input: self, fold: Fold::of::<T>(), finish })
    }

    /// The takes of the inner array that make `takes` of the result.
    fn takes<'a>(&'a self, takes: impl IntoIterator<Item = &'a Take>) -> Takes {
        let pairs = self.reduced.iter().zip(takes);
        pairs.map(|(reduced, kept)| reduced.as_ref().unwrap_or(kept).clone()).collect()
    }
}

fn extreme<T: Number, const GREATEST: bool>(partial: &Extreme<GREATEST>) -> Option<T> {
    Some(partial.get().unwrap_or(T::from_f64(f64::NAN)))
}

type Finish<P> = Box<dyn Fn(&P, &mut [u8]) -> Option<()> + Send + Sync>;

struct Reduced<P> {
    input: Input,
    fold: Fold<P>,
    finish: Finish<P>,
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
        match self.input.depth {
            0 => Work::default(),
            _ => self.input.inner.work(&self.input.takes(takes)),
        }
    }

    fn element_weight(&self) -> u64 {
        (size_of::<Cell<P>>() + 2 * self.info().dtype.size()) as u64
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let Input { inner, info, depth, .. } = &self.input;
        let (shape, item) = (batch::lengths(takes), info.dtype.size());
        let (fill, threads) = (inner.info().fill.clone(), reading.engine.options.threads);
        let tally = Arc::new(Tally::new(self.fold, fill, &shape, *depth, threads));
        if *depth > 0 {
            let in_order: Takes = takes.iter().map(Take::renumbered).collect();
            inner.clone().pieces(reading, &self.input.takes(&in_order), tally.clone()).await?;
        }
        let mut result = Buffer::new(batch::count(takes) as usize * item);
        let mut elements = result.chunks_exact_mut(item);
        tally.finish(|partial| {
            elements.next().and_then(|out| (self.finish)(partial, out)).ok_or_else(|| {
                error!(
                    BadRequest,
                    "reduce: a sum does not fit in {}; mean and count do", info.dtype
                )
            })
        })?;
        let placed: Takes = takes.iter().map(Take::packed).collect();
        sink.put(&Piece { takes: &placed, view: View::packed(&result, &shape, item) })
    }
}
