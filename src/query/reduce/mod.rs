//! `reduce`: a step that maps each selected element to a cell of the result, and combines each
//! cell's elements. The same request gives the same bits, however its pieces are cut and ordered.

mod cells;
mod compare;
mod exact;
mod fold;
mod groups;
mod histogram;
mod reduced;
mod stats;
mod stripes;
mod sums;
mod tally;
mod ticks;

use std::sync::Arc;

use cells::{Fate, Mapping};
pub use compare::ranked;
use compare::{Count, Extreme};
use fold::Fold;
use groups::Partition;
pub use groups::{AxisTable, Groups, MOST_GROUPS, NO_GROUP, few_enough};
pub use histogram::Bins;
use reduced::Input;
pub use stats::Stats;
use sums::{
    FloatSpread, FloatSum, IntegerSpread, IntegerSum, NarrowSpread, Spread, WeightedSpread,
    WeightedSum,
};
use ticks::Ticks;
pub use ticks::counts_time;

use crate::array::{ArrayInfo, DataType, Number, numbers, with_number};
use crate::error::{Error, Result, ensure, error};
use crate::grid::{Axis, Pick, Selection, volume};
use crate::memory::Permit;
use crate::read::{Engine, Mapped, SharedValues};

/// How many sums of floats, and how many of anything else, are made side by side.
const FLOAT_LANES: usize = 8;
const LANES: usize = 16;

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
    Nonzero,
}

/// A reduction, and what it applies to. Axes are those of the selection.
pub struct Reducer {
    pub reduction: Reduction,
    /// The axes that are reduced whole.
    pub axes: Vec<usize>,
    pub groups: Vec<Groups>,
    /// Only for a sum, a mean or a standard deviation. None is NaN, and zero leaves an element out.
    pub weights: Option<AxisTable<f64>>,
    /// They pay for the tables of groups and weights.
    pub permits: Vec<Permit>,
    /// Whether NaT is missing, if the values are `int64`.
    pub counts_time: bool,
    /// Whether the values come as the entries of a sparse matrix.
    pub is_sparse: bool,
}

/// What an axis of the result comes from.
#[derive(Clone, Copy)]
pub enum ReducedAxis {
    Kept(usize),
    /// The groups with this number.
    Groups(usize),
}

impl Reducer {
    /// The array and the selection that are the result, and what each of its axes comes from.
    pub fn apply(
        self,
        (inner, selection): (SharedValues, Selection),
        engine: &Engine,
    ) -> Result<((SharedValues, Selection), Vec<ReducedAxis>)> {
        let Self { reduction, axes, groups, weights, permits, counts_time, is_sparse } = self;
        let (mut takes, stored) = (selection.takes(), inner.info());
        let partitions = Partition::all(groups, &mut takes).map_err(|error| error.at("by"))?;
        let mut firsts = vec![None; partitions.len()];
        let (mut fates, mut result) = (Vec::new(), Vec::new());
        for (axis, pick) in selection.picks.iter().enumerate() {
            if let Some(n) = partitions.iter().position(|own| own.groups.axes().contains(&axis)) {
                fates.push(Fate::Grouped(n));
                if firsts[n].is_none() {
                    firsts[n] = Some(result.len());
                    let tiles = partitions[n].tiles(inner.tiles(), &takes)?;
                    for (&(term, count), tiles) in partitions[n].terms.iter().zip(tiles) {
                        result.push((ReducedAxis::Groups(term), Pick::span(0..count), tiles));
                    }
                }
            } else if selection.dropped[axis] || axes.contains(&axis) {
                fates.push(Fate::Reduced);
            } else {
                fates.push(Fate::Kept(result.len()));
                result.push((ReducedAxis::Kept(axis), pick.clone(), inner.tiles()[axis].clone()));
            }
        }
        let combined = takes.iter().zip(&fates).filter(|(_, fate)| !matches!(fate, Fate::Kept(_)));
        let is_empty = countable(volume(combined.map(|(take, _)| take.len())))? == 0;
        let has_empty_groups = partitions.iter().any(Partition::has_empty_groups);

        let (outcomes, picks, tiles): (Vec<_>, Vec<Pick>, Vec<Axis>) = result.into_iter().collect();
        let info = ArrayInfo::new(tiles.iter().map(Axis::extent).collect(), stored.dtype.clone())?;
        let (dtype, is_weighted) = (stored.dtype.clone(), weights.is_some());
        let partitions = firsts.into_iter().flatten().zip(partitions).collect();
        let input = Input {
            inner,
            is_sparse,
            mapping: Arc::new(Mapping { takes, fates, partitions, weights, _permits: permits }),
            info,
            tiles,
            lengths: picks.iter().map(Pick::len).collect(),
            room: engine.budget.share() / 2,
        };
        let choice = Choice { input, reduction, is_weighted, is_empty, has_empty_groups };
        let values = match dtype {
            DataType::Int64 if counts_time => choice.values::<Ticks>(),
            _ => with_number!(dtype, T => choice.values::<T>(), else return Err(not_real(&dtype))),
        };
        Ok(((values, Selection { dropped: vec![false; picks.len()], picks }), outcomes))
    }
}

fn countable(values: u64) -> Result<u64> {
    ensure!(values < 1 << 63, TooLarge, "a reduction takes fewer than 2^63 values at once");
    Ok(values)
}

fn not_real(dtype: &DataType) -> Error {
    error!(BadRequest, "only real numbers and booleans can be reduced, and these are {dtype}")
}

/// What decides the arithmetic and the type of the result.
struct Choice {
    input: Input,
    reduction: Reduction,
    is_weighted: bool,
    /// Whether no cell has an element.
    is_empty: bool,
    has_empty_groups: bool,
}

/// A group without elements has no sum.
fn unless_empty(sum: f64, depth: u64) -> Option<f64> {
    Some(if depth == 0 { f64::NAN } else { sum })
}

impl Choice {
    fn values<T: Number>(self) -> SharedValues {
        match self.reduction {
            Reduction::Min => self.extreme::<T, false>(),
            Reduction::Max => self.extreme::<T, true>(),
            Reduction::Count => self.count::<T, false>(),
            Reduction::Nonzero => self.count::<T, true>(),
            _ if const { T::FLOAT && size_of::<T>() >= 4 } => self.floats::<T>(),
            _ if T::FLOAT || self.is_weighted => self.widened::<T>().floats::<f64>(),
            _ => self.integers::<T>(),
        }
    }

    fn widened<T: Number>(mut self) -> Self {
        let widen = Box::new(|from: &[u8], to: &mut [u8]| {
            let pairs = numbers::<T>(from).zip(to.chunks_exact_mut(size_of::<f64>()));
            pairs.for_each(|(number, out)| number.to_f64().write(out));
            Ok(())
        });
        self.input.inner = Mapped::over(self.input.inner, DataType::Float64, widen);
        self
    }

    fn count<T: Number, const NONZERO: bool>(self) -> SharedValues {
        let fold = Fold::<Count<NONZERO>>::of::<T, LANES>();
        self.input.finished(fold, DataType::Int64, |count, _| Some(count.0))
    }

    fn extreme<T: Number, const GREATEST: bool>(self) -> SharedValues {
        let fold = Fold::<Extreme<GREATEST>>::of::<T, LANES>();
        // Integers have no NaN to answer with.
        if !T::FLOAT && (self.is_empty || self.has_empty_groups) {
            return self.input.finished(fold, DataType::Float64, |best, _| {
                Some(best.get::<T>().map_or(f64::NAN, T::to_f64))
            });
        }
        let dtype = self.input.info.dtype.clone();
        self.input
            .finished(fold, dtype, |best, _| Some(best.get().unwrap_or(T::from_f64(f64::NAN))))
    }

    fn floats<T: Number>(self) -> SharedValues {
        match (self.reduction, self.is_weighted) {
            (Reduction::Std, true) => self.std::<T, WeightedSpread>(),
            (Reduction::Std, false) if const { size_of::<T>() == 4 } => {
                self.std::<T, NarrowSpread>()
            }
            (Reduction::Std, false) => self.std::<T, FloatSpread>(),
            (_, true) => self.sum(Fold::<WeightedSum>::of::<T, FLOAT_LANES>()),
            (_, false) => self.sum(Fold::<FloatSum>::of::<T, FLOAT_LANES>()),
        }
    }

    fn std<T: Number, P: Spread>(self) -> SharedValues {
        let fold = Fold::<P>::of::<T, FLOAT_LANES>();
        self.input.finished(fold, DataType::Float64, |spread, _| Some(spread.std()))
    }

    fn sum<const N: usize, const W: bool>(self, fold: Fold<sums::FloatSums<N, W>>) -> SharedValues {
        let finish: fn(&sums::FloatSums<N, W>, u64) -> _ = match self.reduction {
            Reduction::Mean => |sums, _| Some(sums.mean()),
            _ if self.has_empty_groups => |sums, depth| unless_empty(sums.sum(), depth),
            _ => |sums, _| Some(sums.sum()),
        };
        self.input.finished(fold, DataType::Float64, finish)
    }

    fn integers<T: Number>(self) -> SharedValues {
        use DataType::{Bool, Float64, Int64, UInt64};
        if self.reduction == Reduction::Std {
            return self.std::<T, IntegerSpread>();
        }
        let (input, fold) = (self.input, Fold::<IntegerSum>::of::<T, LANES>());
        match self.reduction {
            Reduction::Mean => input.finished(fold, Float64, |total, _| Some(total.mean())),
            _ if self.has_empty_groups => {
                input.finished(fold, Float64, |total, depth| unless_empty(total.sum as f64, depth))
            }
            _ if T::from_i128(-1).to_i128() > 0 && input.info.dtype != Bool => {
                input.finished(fold, UInt64, |total, _| u64::try_from(total.sum).ok())
            }
            _ => input.finished(fold, Int64, |total, _| i64::try_from(total.sum).ok()),
        }
    }
}
