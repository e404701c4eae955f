//! What a result is: its axes, their labels, its units and its attributes. Outputs take theirs here.

use std::sync::Arc;

use futures::future::join_all;

use super::{POINT, Query, Reduction, groups};
use crate::array::{Attributes, DataType, Number, spelling, with_number};
use crate::dataset::time::{self, Calendar, SECOND};
use crate::dataset::{Companion, Coordinate, Dimension, Role, Variable, cf, is_lasting};
use crate::error::{Kind, Result};
use crate::grid::Pick;
use crate::memory::Buffer;
use crate::output::{Column, Format, Labels};

/// They say what labels are, and stay true of labels that are made from those.
const NAMING: [&str; 5] = ["standard_name", "long_name", "units", "axis", "positive"];

pub struct ResultAxis {
    pub name: Option<String>,
    pub len: u64,
    pub source: AxisSource,
}

/// What an axis of the result runs along.
pub enum AxisSource {
    Stored {
        axis: usize,
        pick: Pick,
    },
    Points,
    /// Every `size` of the selected positions on a stored axis.
    Blocks {
        axis: usize,
        pick: Pick,
        size: u64,
    },
    /// Periods or other groups, in place of this stored axis.
    Groups {
        axis: usize,
        labels: Box<ResultCoordinate>,
    },
}

/// Labels of the result.
#[derive(Clone)]
pub struct ResultCoordinate {
    pub column: Column,
    pub role: Option<Role>,
    pub origin: LabelOrigin,
}

/// Where labels come from.
#[derive(Clone)]
pub enum LabelOrigin {
    /// The axis has none.
    Indices,
    /// These indices of the dimension's own.
    Stored { dimension: Dimension, pick: Pick },
    /// They are computed. Dates are also given as `numbers`, in the units that `attributes` name.
    /// `bounds` are in the same units, and may be empty.
    Made { attributes: Attributes, numbers: Option<Vec<f64>>, bounds: Vec<[f64; 2]> },
}

/// The attributes of `variable` that stay true of labels made from it.
pub(super) fn naming(variable: Option<&Arc<Variable>>) -> Attributes {
    let attributes = variable.iter().flat_map(|variable| variable.attributes());
    let kept = attributes.filter(|(name, _)| NAMING.contains(&name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

impl ResultCoordinate {
    fn indices(name: String, pick: Pick) -> Self {
        let column = Column { name, axis: None, pick, labels: Labels::Indices };
        Self { column, role: None, origin: LabelOrigin::Indices }
    }

    /// The indices `pick` of a dimension. `found` has their labels, and says where among its own.
    pub(super) fn stored(
        name: String,
        dimension: Dimension,
        pick: Pick,
        found: Option<(&Coordinate, Pick)>,
    ) -> Self {
        let role = dimension.role;
        let Some((Coordinate { dtype, slab, .. }, places)) = found else {
            return Self { role, ..Self::indices(name, pick) };
        };
        let labels = Labels::Values { dtype: dtype.clone(), slab: slab.clone() };
        let column = Column { name, axis: None, pick: places, labels };
        Self { column, role, origin: LabelOrigin::Stored { dimension, pick } }
    }

    pub(super) fn made(name: String, labels: Labels, pick: Pick, attributes: Attributes) -> Self {
        let origin = LabelOrigin::Made { attributes, numbers: None, bounds: Vec::new() };
        Self { column: Column { name, axis: None, pick, labels }, role: None, origin }
    }

    /// Labels that are these packed elements.
    pub(super) fn packed(
        name: String,
        dtype: DataType,
        bytes: Vec<u8>,
        attributes: Attributes,
    ) -> Self {
        let pick = Pick::span(0..(bytes.len() / dtype.size()) as u64);
        let labels = Labels::Values { dtype, slab: Arc::new(Buffer::from(bytes).into()) };
        Self::made(name, labels, pick, attributes)
    }

    /// Some of the numbers of an array, in its own type.
    pub(super) fn of_numbers(array: &Companion, numbers: &[f64]) -> Self {
        let dtype = array.variable.dtype();
        let bytes = with_number!(dtype, T => {
            bytemuck::cast_slice(&numbers.iter().map(|&n| <T as Number>::from_f64(n)).collect::<Vec<_>>()).to_vec()
        }, else Vec::new());
        let attributes = naming(Some(&array.variable));
        Self { role: array.role(), ..Self::packed(array.name.clone(), dtype, bytes, attributes) }
    }

    /// Dates, with the start and end of each if `edges` is not empty.
    pub(super) fn of_dates(
        name: String,
        calendar: Calendar,
        instants: &[Option<i128>],
        edges: &[[i128; 2]],
        mut attributes: Attributes,
    ) -> Self {
        let zero =
            instants.iter().flatten().min().map_or(0, |first| first.div_euclid(SECOND) * SECOND);
        let seconds = |instant: i128| (instant - zero) as f64 / SECOND as f64;
        let since = time::spell(zero, calendar, 0).replace('T', " ");
        attributes.insert("units".into(), format!("seconds since {since}").into());
        attributes.insert("calendar".into(), calendar.name().into());
        let numbers =
            Some(instants.iter().map(|instant| instant.map_or(f64::NAN, seconds)).collect());
        let bounds = edges.iter().map(|edges| edges.map(seconds)).collect();
        let (dtype, slab) = time::shown(instants, calendar);
        let (pick, labels) =
            (Pick::span(0..instants.len() as u64), Labels::Values { dtype, slab: slab.into() });
        let column = Column { name, axis: None, pick, labels };
        Self {
            column,
            role: Some(Role::Time),
            origin: LabelOrigin::Made { attributes, numbers, bounds },
        }
    }

    /// The first label, if it is a number, as JSON spells it.
    pub(super) fn first_text(&self) -> String {
        let Labels::Values { dtype, slab } = &self.column.labels else { return String::new() };
        let value = spelling::value(dtype, &slab.values[..dtype.size()], &[]);
        value.map_or(String::new(), |value| value.to_string())
    }

    fn along(mut self, axis: usize) -> Self {
        self.column.axis = Some(axis);
        self
    }
}

/// What a request did to the values.
pub(super) struct Steps {
    pub decodes: bool,
    /// With the names of the axes that it combined.
    pub reduction: Option<(Reduction, Vec<String>)>,
    /// Whether there are weights that have units of their own.
    pub weights_have_units: bool,
}

impl Query {
    /// The variable that is read.
    pub fn variable(&self) -> &Arc<Variable> {
        &self.selected.axes.variable
    }

    /// Those of the variable that are true of the result, and what a reduction adds.
    pub fn attributes(&self) -> Attributes {
        let (Steps { decodes, reduction, weights_have_units }, variable) =
            (&self.steps, self.variable());
        let mut attributes = variable.attributes().clone();
        if *decodes || reduction.is_some() {
            attributes.retain(|name, _| !cf::ENCODING.contains(&name.as_str()));
        }
        let Some((reduction, names)) = reduction else { return attributes };
        let is_packed = !decodes
            && cf::ENCODING[..2].iter().any(|&name| variable.attributes().contains_key(name));
        let since = variable.units().and_then(|units| units.split_once(" since "));
        let (method, units) = match reduction {
            Reduction::Count | Reduction::Nonzero => (None, Some("1")),
            Reduction::Sum if *weights_have_units || since.is_some() => (Some("sum"), None),
            Reduction::Sum => (Some("sum"), variable.units()),
            Reduction::Std => {
                (Some("standard_deviation"), since.map(|since| since.0).or(variable.units()))
            }
            Reduction::Mean => (Some("mean"), variable.units()),
            Reduction::Min => (Some("minimum"), variable.units()),
            Reduction::Max => (Some("maximum"), variable.units()),
        };
        let units = units.filter(|_| !is_packed || method.is_none());
        attributes.retain(|name, _| match name.as_str() {
            "actual_range" | "flag_values" | "flag_masks" | "flag_meanings" => false,
            "units" | "calendar" | "standard_name" => units == variable.units() && method.is_some(),
            _ => true,
        });
        attributes.extend(units.map(|units| ("units".into(), units.into())));
        if let Some(method) = method.filter(|_| !names.is_empty()) {
            let earlier = cf::text(&attributes, "cell_methods").unwrap_or_default();
            let methods = format!("{earlier} {}: {method}", names.join(": "));
            attributes.insert("cell_methods".into(), methods.trim_start().into());
        }
        attributes
    }

    pub fn units(&self) -> Option<String> {
        cf::text(&self.attributes(), "units").map(Into::into)
    }

    /// At least one for every axis of the result, and one for each number or date that `at` took.
    /// After those of `points`, they are in the order of the stored axes.
    ///
    /// If `is_lenient`, labels that cannot be read are left out.
    pub async fn coordinates(&self, is_lenient: bool) -> Result<Vec<ResultCoordinate>> {
        let (mut all, mut wanted) = (Vec::new(), Vec::new());
        for (n, ResultAxis { source, .. }) in self.axes.iter().enumerate() {
            match source {
                AxisSource::Stored { axis, pick } => {
                    wanted.push((Some(*axis), n, *axis, pick.clone(), 1))
                }
                AxisSource::Blocks { axis, pick, size } => {
                    wanted.push((Some(*axis), n, *axis, pick.clone(), *size))
                }
                AxisSource::Groups { axis, labels } => {
                    all.push((Some(*axis), n, labels.clone().along(n)))
                }
                AxisSource::Points => {
                    let numbers = self.selected.numbers.clone();
                    all.push((None, n, ResultCoordinate::indices(POINT.into(), numbers).along(n)));
                    let lists = self.selected.points.iter();
                    wanted.extend(
                        lists.map(|(axis, list)| (None, n, *axis, Pick::List(list.clone()), 1)),
                    );
                }
            }
        }
        let each: Vec<_> =
            wanted.iter().map(|(_, _, axis, pick, size)| self.labels(*axis, pick, *size)).collect();
        for (&(place, n, ..), labels) in wanted.iter().zip(join_all(each).await) {
            match labels {
                Err(error)
                    if is_lenient && is_lasting(&error) && error.kind() != Kind::TooLarge => {}
                labels => all.push((place, n, labels?.along(n))),
            }
        }
        if let Some(ResultAxis { source: AxisSource::Points, .. }) = self.axes.first() {
            for mut labels in self.selected.point_labels.iter().cloned() {
                labels.column.pick = self.selected.numbers.clone();
                all.push((None, 0, labels.along(0)));
            }
        }
        all.extend(
            self.taken.iter().filter_map(|taken| Some((Some(taken.axis), 0, taken.shown.clone()?))),
        );
        all.sort_by_key(|&(place, n, _)| (place, n));
        Ok(all.into_iter().map(|entry| entry.2).collect())
    }

    /// JSON does without the labels that cannot be read. A table cannot, since it has no gaps.
    pub async fn columns(&self, format: Format) -> Result<Vec<Column>> {
        let all = self.coordinates(format == Format::Json).await?;
        Ok(all.into_iter().map(|labels| labels.column).collect())
    }

    /// The labels of `pick` on a stored axis, or of its blocks of `size`.
    pub(super) async fn labels(
        &self,
        axis: usize,
        pick: &Pick,
        size: u64,
    ) -> Result<ResultCoordinate> {
        let axes = &self.selected.axes;
        let (name, snapshot) = (axes.name(axis), &axes.snapshot);
        let read = async {
            let dimension = axes.variable.dimension(snapshot, axis).await?;
            Result::<_>::Ok((dimension.part(snapshot, pick).await?, dimension))
        };
        let (found, dimension) = read.await.map_err(|error| error.at(&name))?;
        if size == 1 {
            let found = found.as_ref().map(|(coordinate, places)| (&**coordinate, places.clone()));
            return Ok(ResultCoordinate::stored(name, dimension, pick.clone(), found));
        }
        let (role, count) = (dimension.role, pick.len().div_ceil(size));
        let Some((coordinate, places)) = found else {
            return Ok(ResultCoordinate {
                role,
                ..ResultCoordinate::indices(name, Pick::span(0..count))
            });
        };
        let means = move || Ok(groups::block_labels(name, &dimension, &coordinate, &places, size));
        Ok(ResultCoordinate { role, ..axes.search(pick.len(), means).await? })
    }
}
