//! An axis's labels in memory: as they are shown, and as they are searched.

use std::sync::Arc;

use serde_json::Value;

use super::calendar::Calendar;
use super::longitude::is_longitude;
use super::names::Names;
use super::source::Source;
use super::times::{self, Times, Units};
use super::{Scale, numbers};
use crate::array::time::TimeUnit;
use crate::array::{DataType, Number, Slab, with_number};
use crate::catalog::Node;
use crate::error::{Result, bail, error};
use crate::grid::{Pick, Take};
use crate::output::{Labels, element};
use crate::query::decode::{Decoding, mask_of};
use crate::read::{Engine, Reading, SharedValues};

/// About what one label takes in a search structure, and while that is built.
const INDEXED_BYTES: u64 = 96;

pub struct Coordinate {
    dtype: DataType,
    slab: Arc<Slab>,
    /// `None` for a type that has neither an order nor a text.
    scale: Option<Box<dyn Scale>>,
}

impl Source {
    /// The memory that this many labels need.
    fn weigh(&self, labels: u64) -> Result<u64> {
        Ok(labels.saturating_mul(INDEXED_BYTES + self.node.array()?.values.element_weight()))
    }

    fn extent(&self) -> Result<u64> {
        Ok(self.node.array()?.values.info().shape[0])
    }

    /// All the labels. They are kept until their arrays change.
    pub async fn whole(self, reading: &Reading) -> Result<Arc<Coordinate>> {
        let (id, take) = (self.node.array()?.id, Take::span(0..self.extent()?, 0));
        let make = move |reading| self.clone().load(reading, take.clone());
        reading.derived(id, "labels", make).await
    }

    /// The labels of `pick`, and their numbers. Of a very long axis, only those are read.
    pub async fn part(self, reading: &Reading, pick: Pick) -> Result<(Labels, Pick)> {
        if self.weigh(self.extent()?)? <= Engine::metadata_capacity(&reading.engine.options) / 2 {
            return Ok((self.whole(reading).await?.labels(), pick));
        }
        let (coordinate, _) = reading.engine.run(self.load(reading.clone(), pick.take())).await?;
        Ok((coordinate.labels(), Pick::span(0..pick.len())))
    }

    /// The labels of `take`, and their size in memory.
    async fn load(self, reading: Reading, take: Take) -> Result<(Coordinate, u64)> {
        let (budget, count) = (&reading.engine.budget, take.len());
        let weight = self.weigh(count)?;
        budget.check_fits(format_args!("a list of {count} labels"), weight)?;
        let _permit = budget.slabs.reserve(weight, weight).await?;
        let units = Units::of(self.node.attributes());
        let (dtype, slab) = match &self.categories {
            None => read(&reading, &decoded(&reading, &self.node, units).await?, take).await?,
            Some(categories) => {
                let (dtype, codes) = read(&reading, &self.node.array()?.values, take).await?;
                let categories = &categories.array()?.values;
                read(&reading, categories, coded(&dtype, &codes, &categories.info().shape)?).await?
            }
        };
        let is_longitude = is_longitude(&self.name, self.node.attributes());
        let coordinate = Coordinate::new(dtype, slab, units, is_longitude)?;
        let text = 2 * coordinate.slab.heap.len() as u64;
        Ok((coordinate, weight + text))
    }
}

async fn decoded(reading: &Reading, node: &Node, units: Option<Units>) -> Result<SharedValues> {
    let array = node.array()?;
    let decoding = match Decoding::of(node)? {
        // As floats, nanoseconds since 1970 would lose their last digits.
        Some(decoding) if units.is_some() && decoding.only_masks(&DataType::Int64) => {
            Decoding::reading_as(node, &DataType::TimeDelta(TimeUnit::GENERIC))?
        }
        decoding => decoding,
    };
    Ok(match decoding {
        Some(decoding) => decoding.apply(array.values.clone(), mask_of(reading, array).await?),
        None => array.values.clone(),
    })
}

async fn read(reading: &Reading, values: &SharedValues, take: Take) -> Result<(DataType, Slab)> {
    let takes = [take];
    values.work(&takes).checked(&reading.engine.options)?;
    Ok((values.info().dtype.clone(), reading.slab(values, &takes).await?))
}

/// What `codes` take from categories of this shape.
fn coded(dtype: &DataType, codes: &Slab, shape: &[u64]) -> Result<Take> {
    let position =
        |code: i128| u64::try_from(code).ok().filter(|&n| matches!(shape, &[len] if n < len));
    let positions: Option<_> = with_number!(dtype,
        T => crate::array::numbers::<T>(&codes.values).map(T::to_i128).map(position).collect(),
        else None);
    let positions = positions.ok_or_else(|| error!(Damaged, "a label's code has no category"))?;
    Ok(Pick::List(positions).take())
}

impl Coordinate {
    fn new(dtype: DataType, slab: Slab, units: Option<Units>, is_longitude: bool) -> Result<Self> {
        let elements = slab.values.chunks_exact(dtype.size());
        let scale: Option<Box<dyn Scale>> = match (&dtype, units) {
            (&DataType::DateTime(unit), _) => {
                let instants = elements.map(|count| times::numpy_instant(unit, i64::read(count)));
                Some(Box::new(Times::new(instants, Calendar::Proleptic)))
            }
            (
                DataType::String | DataType::Bytes | DataType::Utf32(_) | DataType::PaddedBytes(_),
                _,
            ) => {
                let text =
                    |bytes| Ok(element::text(&dtype, bytes, &slab.heap)?.unwrap_or_default());
                Some(Box::new(Names::new(elements.map(text))?))
            }
            (_, Some(units)) if dtype.is_real() || matches!(dtype, DataType::TimeDelta(_)) => {
                let instants = units.instants(&dtype, &slab.values);
                let (dtype, slab) = times::shown(&instants, units.calendar);
                let scale = Box::new(Times::new(instants.into_iter(), units.calendar));
                return Ok(Self { dtype, slab: slab.into(), scale: Some(scale) });
            }
            (DataType::TimeDelta(_), _) => Some(numbers::scale::<i64>(&slab.values, false)),
            _ => {
                with_number!(dtype, T => Some(numbers::scale::<T>(&slab.values, is_longitude)),
                    else None)
            }
        };
        Ok(Self { dtype, slab: slab.into(), scale })
    }

    fn labels(&self) -> Labels {
        Labels::Values { dtype: self.dtype.clone(), slab: self.slab.clone() }
    }

    pub(super) fn scale(&self) -> Result<&dyn Scale> {
        match &self.scale {
            _ if self.slab.values.is_empty() => bail!(BadRequest, "the axis is empty"),
            Some(scale) => Ok(&**scale),
            None => bail!(BadRequest, "labels of type {} cannot be searched; use sel", self.dtype),
        }
    }

    /// The label at `index`.
    pub fn text(&self, index: u64) -> Result<String> {
        let (item, Slab { values, heap }) = (self.dtype.size(), &*self.slab);
        Ok(match element::value(&self.dtype, &values[index as usize * item..][..item], heap)? {
            Value::String(text) => text,
            other => other.to_string(),
        })
    }
}
