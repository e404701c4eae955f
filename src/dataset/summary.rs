//! A variable's meaning as `/v1/nodes` and `info` show it.

use serde::Serialize;
use serde_json::Value;

use super::pyramid::{self, Pyramid};
use super::time::Units;
use super::{Dimension, LabelKeys, Role, Variable, is_lasting, unless_unreadable};
use crate::array::{Attributes, DataType, spelling};
use crate::catalog::Snapshot;
use crate::error::{Kind, Result};
use crate::grid::Pick;

/// Members that do not apply are left out.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    /// Present if the values count time from a date. `/v1/labels` gives them as dates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calendar: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<Missing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packing: Option<Packing>,
    /// How many categories a categorical column has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub categories: Option<u64>,
    /// One for each axis, in order.
    pub axes: Vec<AxisSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid_mapping: Option<GridMapping>,
    /// The image of which this array is a level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pyramid: Option<Pyramid>,
}

/// What `decode=true` masks, in stored values.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Missing {
    pub values: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub valid_max: Option<f64>,
    /// Whether a second array marks missing elements.
    pub mask: bool,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct Packing {
    pub scale_factor: f64,
    pub add_offset: f64,
}

/// The CF variable that gives the map projection.
#[derive(Serialize, utoipa::ToSchema)]
pub struct GridMapping {
    pub path: String,
    #[schema(value_type = Object)]
    pub attributes: Attributes,
}

#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct AxisSummary {
    pub name: Option<String>,
    pub length: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub units: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calendar: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coordinate: Option<LabelRange>,
    /// Why its labels cannot be read or searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// An axis's labels. Those of an empty axis have no ends, and text has no `min` or `max`.
#[derive(Serialize, utoipa::ToSchema)]
pub struct LabelRange {
    /// The array that holds them. An image's metadata may imply them instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The array that holds the edges of their cells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<String>,
    pub dtype: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<Value>,
}

fn calendar(variable: &Variable) -> Option<&'static str> {
    Some(Units::of(variable.attributes()).ok()??.calendar.name())
}

impl Summary {
    /// This reads the coordinates. One that cannot be read fails only its own axis.
    pub async fn of(snapshot: &Snapshot, variable: &Variable) -> Result<Self> {
        let axes = (0..variable.dims.len()).map(|axis| AxisSummary::of(snapshot, variable, axis));
        let pyramid = async {
            unless_unreadable(pyramid::of(snapshot, &variable.path, &variable.node).await)
        };
        let (axes, grid_mapping, pyramid) = futures::try_join!(
            futures::future::try_join_all(axes),
            variable.grid_mapping(snapshot),
            pyramid
        )?;
        let decoding = variable.decoding().ok().flatten();
        let shown = |decoding: &super::Decoding| {
            decoding
                .missing
                .iter()
                .map(|element| spelling::value(&decoding.source, element, &[]))
                .collect()
        };
        let values: Vec<_> = decoding.map_or(Ok(Vec::new()), shown)?;
        let [valid_min, valid_max] = decoding.map_or([None; 2], |decoding| decoding.valid);
        let mask = variable.needs_decoding() && variable.categories.is_none();
        let masks = mask || !values.is_empty() || valid_min.or(valid_max).is_some();
        Ok(Self {
            units: variable.units().map(Into::into),
            calendar: calendar(variable).filter(|_| variable.dtype().is_real()),
            missing: masks.then_some(Missing { values, valid_min, valid_max, mask }),
            packing: decoding.filter(|decoding| decoding.is_packed()).map(|decoding| Packing {
                scale_factor: decoding.scale.unwrap_or(1.0),
                add_offset: decoding.offset.unwrap_or(0.0),
            }),
            categories: variable.categories.as_ref().and_then(|all| all.shape().first().copied()),
            axes,
            grid_mapping: grid_mapping
                .map(|(path, node)| GridMapping { path, attributes: node.attributes().clone() }),
            pyramid,
        })
    }
}

impl AxisSummary {
    async fn of(snapshot: &Snapshot, variable: &Variable, axis: usize) -> Result<Self> {
        let mut summary = Self {
            name: variable.dims[axis].clone(),
            length: variable.shape()[axis],
            ..Self::default()
        };
        let described =
            async { summary.describe(snapshot, variable.dimension(snapshot, axis).await?).await };
        match described.await {
            // Labels of another length may be those of another version, which a second try mends.
            Err(error)
                if is_lasting(&error)
                    || error.kind() == Kind::Changed && snapshot.reading().since > 0 =>
            {
                summary.error = Some(error.to_string());
            }
            outcome => outcome?,
        }
        Ok(summary)
    }

    async fn describe(&mut self, snapshot: &Snapshot, dimension: Dimension) -> Result<()> {
        (self.role, self.units) = (dimension.role, dimension.units.clone());
        let labels = dimension.variable();
        self.calendar = labels.and_then(|labels| calendar(labels));
        // Text has no extent, and a very long axis is taken to run one way: their ends will do.
        let is_text = labels.is_some_and(|labels| {
            labels.dtype().is_varlen() || matches!(labels.dtype(), DataType::Utf32(_))
        });
        let outer = Pick::List(
            dimension.len.checked_sub(1).map_or(Vec::new(), |last| vec![0, last]).into(),
        );
        let found = match is_text {
            true => dimension.only(snapshot, &outer).await?,
            false => dimension.part(snapshot, &outer).await?,
        };
        let Some((coordinate, outer)) = found else { return Ok(()) };
        let label = |index: Option<u64>| index.map(|index| coordinate.value(index)).transpose();
        let (ends, edge) = (coordinate.ends, |n| (outer.len() > 0).then(|| outer.get(n)));
        self.coordinate = Some(LabelRange {
            path: labels.map(|labels| labels.path.clone()),
            bounds: dimension.bounds().map(|bounds| bounds.path.clone()),
            dtype: coordinate.dtype.to_string(),
            first: label(ends.map(|ends| ends.first).or(edge(0)))?,
            last: label(ends.map(|ends| ends.last).or(edge(1)))?,
            min: label(ends.map(|ends| ends.least))?,
            max: label(ends.map(|ends| ends.greatest))?,
        });
        if let LabelKeys::Unusable(reason) = &coordinate.keys {
            self.error = Some(reason.clone());
        }
        Ok(())
    }
}
