//! Every reduction of a whole selection, and its histogram, in one pass.

use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::compare::Extreme;
use super::fold::{Batch, Fold, Partial};
use super::histogram::{Bins, Counter, Histogram};
use super::sums::{FloatSpread, IntegerSpread, NarrowSpread, Spread};
use super::tally::BATCH;
use super::ticks::Ticks;
use super::{FLOAT_LANES, LANES, countable, not_real};
use crate::array::{
    DataType, Number, Piece, Sink, SparsePiece, batch, numbers, spelling, with_number,
};
use crate::error::Result;
use crate::format::json::float;
use crate::query::Query;
use crate::read::{Reading, Work};

/// Numbers are spelled as in a JSON slice. One that is undefined is null.
#[derive(serde::Serialize, utoipa::ToSchema)]
#[schema(example = json!({
    "count": 5, "missing": 1, "min": 1, "max": 4, "mean": 2.4, "std": 1.019803902718557,
    "histogram": {"edges": [1.0, 3.0, 5.0], "counts": [3, 2]}
}))]
pub struct Stats {
    /// The values that are not missing.
    count: u64,
    /// The values that are NaN, after decoding.
    missing: u64,
    min: Value,
    max: Value,
    mean: Value,
    /// The standard deviation of the population.
    std: Value,
    /// Of the finite values.
    histogram: Histogram,
}

impl Query {
    pub async fn stats(self, reading: &Reading, bins: Bins) -> Result<Stats> {
        let (values, selection) = self.result;
        let (takes, total) = (selection.takes(), countable(selection.count())?);
        let work = if total == 0 { Work::default() } else { values.work(&takes) };
        let (reading, engine) = (reading.admit(work)?, &reading.engine);
        let summary = async move {
            let dtype = &values.info().dtype;
            let survey = match dtype {
                DataType::Int64 if self.counts_time => survey::<Ticks>(bins),
                _ => with_number!(dtype, T => survey::<T>(bins),
                    else return Err(not_real(dtype))),
            };
            if total > 0 {
                values.pieces(&reading, &takes, survey.clone()).await?;
            }
            survey.finish(total)
        };
        engine.run(summary).await
    }
}

trait StatsSink: Sink {
    fn finish(&self, total: u64) -> Result<Stats>;
}

fn survey<T: Number>(bins: Bins) -> Arc<dyn StatsSink> {
    if const { !T::FLOAT } {
        Surveyor::<T, IntegerSpread>::new(bins)
    } else if const { size_of::<T>() < 8 } {
        Surveyor::<T, NarrowSpread>::new(bins)
    } else {
        Surveyor::<T, FloatSpread>::new(bins)
    }
}

struct RunningStats<S> {
    spread: S,
    least: Extreme<false>,
    greatest: Extreme<true>,
    counter: Counter,
}

/// Each thread borrows a summary for a piece, so there are only as many as work at once.
struct Surveyor<T, S> {
    bins: Bins,
    idle: Mutex<Vec<RunningStats<S>>>,
    element: PhantomData<T>,
}

impl<T: Number, S: Spread> Surveyor<T, S> {
    fn new(bins: Bins) -> Arc<Self> {
        Arc::new(Self { bins, idle: Mutex::default(), element: PhantomData })
    }

    fn borrow(&self) -> RunningStats<S> {
        let idle = self.idle.lock().pop();
        idle.unwrap_or_else(|| RunningStats {
            spread: S::default(),
            least: Extreme::default(),
            greatest: Extreme::default(),
            counter: Counter::new(self.bins, !T::FLOAT),
        })
    }

    /// Adds some elements once, or one element any number of `times`.
    fn add(summary: &mut RunningStats<S>, elements: &[u8], times: u64) {
        fn merge<P: Partial>(into: &mut P, fold: Fold<P>, elements: &[u8], times: u64) -> P {
            let mut partial = P::default();
            match times {
                1 => partial = (fold.all)(Batch { elements, weights: &[] }),
                _ => (fold.add_times)(&mut partial, elements, times),
            }
            into.merge(&partial);
            partial
        }
        merge(&mut summary.spread, Fold::of::<T, FLOAT_LANES>(), elements, times);
        let least = merge(&mut summary.least, Fold::of::<T, LANES>(), elements, times);
        let greatest = merge(&mut summary.greatest, Fold::of::<T, LANES>(), elements, times);
        let (least, greatest) = (least.get::<T>(), greatest.get::<T>());
        if let (Some(least), Some(greatest)) = (least, greatest) {
            let range = (least.to_f64(), greatest.to_f64());
            summary.counter.add(numbers::<T>(elements).map(T::to_f64), range, times);
        }
    }
}

impl<T: Number, S: Spread> Sink for Surveyor<T, S> {
    fn put(&self, piece: &Piece) -> Result<()> {
        let (mut summary, item) = (self.borrow(), size_of::<T>());
        match batch::constant(piece, item) {
            Some(element) => Self::add(&mut summary, element, batch::count(piece.takes)),
            None => batch::parts(piece.takes, BATCH).for_each(|takes| {
                let part = batch::narrowed(&piece.view, &takes);
                batch::packed(&part, item, |elements| Self::add(&mut summary, elements, 1));
            }),
        }
        self.idle.lock().push(summary);
        Ok(())
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let mut summary = self.borrow();
        let gaps = batch::count(piece.takes) - piece.positions.len() as u64;
        Self::add(&mut summary, piece.fill, gaps);
        for elements in piece.values.chunks(BATCH as usize * size_of::<T>()) {
            Self::add(&mut summary, elements, 1);
        }
        self.idle.lock().push(summary);
        Ok(())
    }
}

impl<T: Number, S: Spread> StatsSink for Surveyor<T, S> {
    fn finish(&self, total: u64) -> Result<Stats> {
        let mut all = self.borrow();
        for other in self.idle.lock().drain(..) {
            all.spread.merge(&other.spread);
            all.least.merge(&other.least);
            all.greatest.merge(&other.greatest);
            all.counter.merge(&other.counter);
        }
        let defined = |number: f64| if number.is_nan() { Value::Null } else { float(number) };
        let exact = |number: Option<T>| match number {
            None => Ok(Value::Null),
            Some(number) if T::FLOAT => Ok(float(number.to_f64())),
            Some(number) => {
                let integer = number.to_i128();
                let dtype = if integer < 0 { DataType::Int64 } else { DataType::UInt64 };
                spelling::value(&dtype, &(integer as u64).to_le_bytes(), &[])
            }
        };
        let count = all.spread.count();
        Ok(Stats {
            count,
            missing: total - count,
            min: exact(all.least.get())?,
            max: exact(all.greatest.get())?,
            mean: defined(all.spread.mean()),
            std: defined(all.spread.std()),
            histogram: all.counter.finish(),
        })
    }
}
