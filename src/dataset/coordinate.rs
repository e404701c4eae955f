//! An axis's labels in memory: as they are shown, and as they are compared.

use std::sync::Arc;

use serde_json::Value;

use super::decode::is_text;
use super::dimension::LabelSource;
use super::time::duration::Duration;
use super::time::{self, Calendar, HOUR, Units};
use super::{Dimension, Implied, Role, Variable, cf};
use crate::array::time::NAT;
use crate::array::{DataType, Number, Slab, numbers, spelling, varlen, with_number};
use crate::error::{Result, error};
use crate::format::unique_id;
use crate::grid::Take;
use crate::memory::Buffer;
use crate::read::Reading;

/// About what one label takes beside its element, while it is read and made ready for search.
const LABEL_BYTES: u64 = 96;

pub struct Coordinate {
    /// Names what is derived from these labels in the engine's cache.
    pub id: u64,
    /// Dates are `DateTime`, or `String` in a calendar that NumPy lacks.
    pub dtype: DataType,
    pub slab: Arc<Slab>,
    pub keys: LabelKeys,
    pub role: Option<Role>,
    pub units: Option<String>,
    /// What one counts, if the labels are durations.
    pub duration: Option<Duration>,
    /// `None` if no label has a place in an order.
    pub ends: Option<Ends>,
}

/// The indices of labels that are not missing.
#[derive(Clone, Copy)]
pub struct Ends {
    pub first: u64,
    pub last: u64,
    pub least: u64,
    pub greatest: u64,
}

/// The labels in the form in which they are compared.
pub enum LabelKeys {
    Numbers {
        /// A missing one is NaN.
        labels: Vec<f64>,
        /// The edges of each cell, if the axis has CF bounds.
        bounds: Vec<[f64; 2]>,
        /// Whether they are stored as integers.
        are_whole: bool,
        /// Whether they are computed from a start and a step.
        are_regular: bool,
    },
    /// Some are too large for a float.
    Integers(Vec<Option<i128>>),
    Dates(Dates),
    Text,
    /// They can be shown but not searched, for this reason.
    Unusable(String),
}

pub struct Dates {
    pub calendar: Calendar,
    pub instants: Vec<Option<i128>>,
    /// The start and end of each step, if the axis has CF bounds.
    pub bounds: Vec<Option<[i128; 2]>>,
    /// The unit of NumPy's type, to which labels are shown; otherwise zero.
    pub resolution: i128,
    /// Whether they are fractions of hours or days, which a writer may have cut short.
    pub is_rounded: bool,
}

impl Dates {
    /// The instant that decides which period a step belongs to. It is the step's label, unless that
    /// lies outside the step, as 1 April does for a mean of March: then it is the step's middle.
    pub fn anchor(&self, index: usize) -> Option<i128> {
        let instant = self.instants[index]?;
        Some(match self.bounds.get(index) {
            Some(&Some([start, end])) if start < end && !(start..end).contains(&instant) => {
                start.midpoint(end)
            }
            _ => instant,
        })
    }
}

/// Decoded elements.
type Elements = (DataType, Slab);

pub(super) fn strings(texts: impl Iterator<Item = impl AsRef<str>>) -> Slab {
    let (mut slots, mut heap) = (Vec::new(), Vec::new());
    for text in texts {
        slots.extend(varlen::slot(heap.len(), text.as_ref().len()));
        heap.extend(text.as_ref().bytes());
    }
    Slab { values: slots.into(), heap }
}

/// The rows `take` of a list or a table.
async fn read(
    reading: &Reading,
    variable: &Variable,
    take: &Take,
    counts_time: bool,
) -> Result<Elements> {
    let values = variable.labels(counts_time)?;
    let across = variable.shape()[1..].iter().map(|&len| Take::span(0..len, 0));
    let takes: Vec<_> = [take.clone()].into_iter().chain(across).collect();
    values.work(&takes).checked(&reading.engine.options)?;
    let (dtype, slab) = (values.info().dtype.clone(), reading.slab(&values, &takes).await?);
    let (DataType::PaddedBytes(1), &[_, width]) = (&dtype, variable.shape()) else {
        return Ok((dtype, slab));
    };
    // Each row of NetCDF's `char` is a string, which C ends with a NUL and Fortran pads with spaces.
    let rows =
        (0..take.len() as usize).map(|row| &slab.values[row * width as usize..][..width as usize]);
    let ended = rows.map(|row| row.split(|&byte| byte == 0).next().unwrap_or_default());
    Ok((DataType::String, strings(ended.map(|row| String::from_utf8_lossy(row.trim_ascii_end())))))
}

fn floats((dtype, slab): &Elements) -> Vec<f64> {
    let count = |count| if count == NAT { f64::NAN } else { count as f64 };
    match dtype {
        DataType::TimeDelta(_) => numbers::<i64>(&slab.values).map(count).collect(),
        _ => {
            with_number!(dtype, T => numbers::<T>(&slab.values).map(T::to_f64).collect(), else Vec::new())
        }
    }
}

/// The integers, if a float would round some.
fn long_integers((dtype, slab): &Elements) -> Option<Vec<Option<i128>>> {
    let integers: Vec<_> = match dtype {
        DataType::TimeDelta(_) => {
            numbers::<i64>(&slab.values).map(|n| (n != NAT).then_some(n.into())).collect()
        }
        DataType::Int64 => numbers::<i64>(&slab.values).map(|n| Some(n.into())).collect(),
        DataType::UInt64 => numbers::<u64>(&slab.values).map(|n| Some(n.into())).collect(),
        _ => return None,
    };
    Some(integers).filter(|all| all.iter().flatten().any(|n: &i128| n.abs() >= 1 << 53))
}

/// `None` if the elements are not dates.
fn instants((dtype, slab): &Elements, units: Option<Units>) -> Option<Vec<Option<i128>>> {
    match *dtype {
        DataType::DateTime(unit) => {
            Some(numbers(&slab.values).map(|count| time::numpy_instant(unit, count)).collect())
        }
        _ if dtype.is_real() || matches!(dtype, DataType::TimeDelta(_)) => {
            Some(units?.instants(dtype, &slab.values))
        }
        _ => None,
    }
}

fn ends<K: PartialOrd + Copy>(labels: impl Iterator<Item = Option<K>>) -> Option<Ends> {
    let mut known = labels.zip(0..).filter_map(|(label, index)| Some((label?, index)));
    let first = known.next()?;
    let (mut last, mut least, mut greatest) = (first, first, first);
    for entry in known {
        last = entry;
        least = if entry.0 < least.0 { entry } else { least };
        greatest = if entry.0 > greatest.0 { entry } else { greatest };
    }
    Some(Ends { first: first.1, last: last.1, least: least.1, greatest: greatest.1 })
}

impl Dimension {
    /// The memory that this many labels need.
    pub(super) fn weigh(&self, labels: u64) -> u64 {
        let row = |part: &Arc<Variable>| {
            let width = part.shape().get(1).copied().unwrap_or(1);
            width.saturating_mul(part.array().values.element_weight()).saturating_add(LABEL_BYTES)
        };
        let label = self.variable().map_or(LABEL_BYTES, row);
        labels.saturating_mul(label.saturating_add(self.bounds().map_or(0, row)))
    }

    /// The labels of `take`, and their size in memory.
    pub(super) async fn load(self, reading: Reading, take: Take) -> Result<(Coordinate, u64)> {
        let (budget, count) = (&reading.engine.budget, take.len());
        let weight = self.weigh(count);
        budget.check_fits(format_args!("a list of {count} labels"), weight)?;
        let _permit = budget.slabs.reserve(weight, weight).await?;
        let indices = (0..count).map(|n| take.source(n));
        let ((dtype, slab), keys) = match &self.source {
            Some(LabelSource::Stored { labels, bounds }) => {
                stored(&reading, labels, bounds.as_deref(), &take).await?
            }
            Some(LabelSource::Implied(Implied::Names(names))) => (
                (DataType::String, strings(indices.map(|index| &names[index as usize]))),
                LabelKeys::Text,
            ),
            Some(LabelSource::Implied(Implied::Regular { start, step })) => {
                let labels: Vec<_> = indices.map(|index| start + index as f64 * step).collect();
                let slab = Buffer::from(bytemuck::cast_slice(&labels).to_vec()).into();
                (
                    (DataType::Float64, slab),
                    LabelKeys::Numbers {
                        labels,
                        bounds: Vec::new(),
                        are_whole: false,
                        are_regular: true,
                    },
                )
            }
            None => return Err(error!(Internal, "this axis has no labels")),
        };
        let ends = match &keys {
            LabelKeys::Numbers { labels, .. } => {
                ends(labels.iter().map(|&n| n.is_finite().then_some(n)))
            }
            LabelKeys::Integers(labels) | LabelKeys::Dates(Dates { instants: labels, .. }) => {
                ends(labels.iter().copied())
            }
            LabelKeys::Text | LabelKeys::Unusable(_) => None,
        };
        let duration = match dtype {
            DataType::TimeDelta(unit) => Duration::of_numpy(unit),
            _ => self.units.as_deref().and_then(Duration::of_unit),
        };
        let (Self { role, units, .. }, bytes) = (self, weight / 2 + slab.heap.len() as u64);
        Ok((
            Coordinate {
                id: unique_id(),
                dtype,
                slab: slab.into(),
                keys,
                role,
                units,
                duration,
                ends,
            },
            bytes,
        ))
    }
}

/// The labels of `take` as they are shown, and as they are compared.
async fn stored(
    reading: &Reading,
    labels: &Variable,
    bounds: Option<&Variable>,
    take: &Take,
) -> Result<(Elements, LabelKeys)> {
    let understood = Units::of(labels.attributes());
    let units = understood.clone().ok().flatten();
    let edges = async {
        let Some(bounds) = bounds else { return Ok(None) };
        let name = cf::text(labels.attributes(), "bounds").unwrap_or_default();
        read(reading, bounds, take, units.is_some()).await.map(Some).map_err(|error| error.at(name))
    };
    let (shown, edges) = futures::try_join!(read(reading, labels, take, units.is_some()), edges)?;
    let dtype = &shown.0;
    if let Some(labels) = instants(&shown, units) {
        // Bounds have the units of their coordinate, unless a writer has given them others.
        let own = bounds.and_then(|bounds| {
            let calendar = cf::text(bounds.attributes(), "calendar")
                .or(units.map(|units| units.calendar.name()));
            Units::parse(bounds.units()?, calendar.unwrap_or_default()).ok()?
        });
        let edges = edges.and_then(|edges| instants(&edges, own.or(units))).unwrap_or_default();
        let bounds =
            edges.as_chunks().0.iter().map(|&[a, b]| Some([a?.min(b?), a?.max(b?)])).collect();
        let is_rounded =
            dtype.is_float() && units.is_some_and(|units| units.unit.nominal() >= HOUR);
        let (shown, calendar, resolution) = match (dtype, units) {
            (&DataType::DateTime(unit), _) => {
                (shown, Calendar::Proleptic, Duration::of_numpy(unit).map_or(0, Duration::nominal))
            }
            (_, units) => {
                let calendar = units.map_or(Calendar::Proleptic, |units| units.calendar);
                (time::shown(&labels, calendar), calendar, 0)
            }
        };
        return Ok((
            shown,
            LabelKeys::Dates(Dates { calendar, instants: labels, bounds, resolution, is_rounded }),
        ));
    }
    let is_number = with_number!(dtype, _T => true, else matches!(dtype, DataType::TimeDelta(_)));
    let keys = match (understood, long_integers(&shown)) {
        _ if is_text(dtype) => LabelKeys::Text,
        _ if !is_number => {
            LabelKeys::Unusable(format!("labels of type {dtype} cannot be searched"))
        }
        (Err(reason), _) => LabelKeys::Unusable(reason.to_string()),
        (_, Some(integers)) => LabelKeys::Integers(integers),
        _ => {
            let source = labels.categories.as_deref().unwrap_or(labels);
            let is_packed = source.decoding()?.is_some_and(|decoding| decoding.is_packed());
            let are_whole = !source.array().values.info().dtype.is_float() && !is_packed;
            let bounds = edges.as_ref().map(floats).unwrap_or_default().as_chunks().0.to_vec();
            LabelKeys::Numbers { labels: floats(&shown), bounds, are_whole, are_regular: false }
        }
    };
    Ok((shown, keys))
}

impl Coordinate {
    pub fn len(&self) -> u64 {
        (self.slab.values.len() / self.dtype.size()) as u64
    }

    fn element(&self, index: u64) -> &[u8] {
        &self.slab.values[index as usize * self.dtype.size()..][..self.dtype.size()]
    }

    /// The label at `index`, as JSON shows it.
    pub fn value(&self, index: u64) -> Result<Value> {
        spelling::value(&self.dtype, self.element(index), &self.slab.heap)
    }

    /// The same as text.
    pub fn text(&self, index: u64) -> Result<String> {
        match spelling::text(&self.dtype, self.element(index), &self.slab.heap)? {
            Some(text) => Ok(text),
            None => Ok(self.value(index)?.to_string().replace('"', "")),
        }
    }
}
