//! What a request asks of an array, as steps on the engine's stream.

mod answer;
mod axes;
pub mod batch;
mod blocks;
mod cast;
mod coords;
mod labels;
pub mod map;
mod outlet;
mod payload;
mod picture;
mod points;
mod reduce;
mod request;
mod sparse;

pub use answer::Answer;
pub use blocks::{Block, Blocks};
pub use outlet::{Outlet, Paid};
pub use payload::{Body, Payload};
pub use points::Points;
pub use reduce::{Bins, Reduction, Stats};
pub use request::Request;

use self::axes::{Axes, Taken};
use self::points::{Gathered, PointList};
use crate::catalog::{Catalog, Snapshot};
use crate::dataset::Variable;
use crate::error::{Result, ensure};
use crate::grid::{Pick, Selection, Selector, find_axis};
use crate::output::Header;
use crate::read::{Plan, SharedValues};

/// The name of the axis that `points` adds.
const POINT: &str = "point";

/// A request, resolved against an array. No chunk of that array has been read yet.
pub struct Query {
    /// The stored array, and what is selected from it.
    pub stored: (SharedValues, Selection),
    pub header: Header,
    /// The array whose selection is the result: the stored one, behind every step of the request.
    ///
    /// It has the stored axes, after a first one for `points` if there are any.
    pub result: (SharedValues, Selection),
    pub plan: Plan,
    /// Whether labels were used to select.
    pub by_label: bool,
    /// The axes that `at` dropped.
    pub taken: Vec<Taken>,
    /// Whether NaT is missing, if the values are `int64`.
    counts_time: bool,
    axes: Axes,
    points: Vec<PointList>,
}

impl Query {
    /// A query that will only be described, and not read.
    pub async fn resolve(catalog: &Catalog, path: &str, request: &Request) -> Result<Self> {
        catalog.read(|snapshot| async move { Self::new(&snapshot, path, request).await }).await
    }

    pub async fn new(snapshot: &Snapshot, path: &str, request: &Request) -> Result<Self> {
        Self::showing(snapshot, path, request, true).await
    }

    /// Unless the answer `shows_names`, its axes may lack those that only a group above gives.
    async fn showing(
        snapshot: &Snapshot,
        path: &str,
        request: &Request,
        shows_names: bool,
    ) -> Result<Self> {
        ensure!(
            request.reduce.is_some() || request.axis.is_none(),
            BadRequest,
            "axis: it needs reduce"
        );
        let variable =
            Variable::open_as(snapshot, path, shows_names || request.names_axes()).await?;
        let axes = Axes { snapshot: snapshot.clone(), variable: variable.clone() };
        let mut selector = Selector::new(axes.shape(), axes.dims());
        if let Some(sel) = &request.sel {
            selector.parse(sel).map_err(|error| error.at("sel"))?;
        }
        // The rarer steps are boxed, so that a plain request does not carry their state.
        let (mut taken, mut points) = (Vec::new(), Vec::new());
        if !request.at.is_empty() {
            let selected = Box::pin(axes.select(&request.at, &mut selector)).await;
            taken = selected.map_err(|error| error.at("at"))?;
        }
        if let Some(given) = &request.points {
            points = Box::pin(given.resolve(&axes)).await.map_err(|error| error.at("points"))?;
            for (axis, list) in &points {
                selector
                    .choose(*axis, Pick::List(list.clone()), false)
                    .map_err(|error| error.at("points"))?;
            }
        }
        let stored = (variable.array().values.clone(), selector.finish());

        let decodes = request.decode != Some(false);
        let gather = |values: &SharedValues| gathered(values, &points);
        let values = if decodes { variable.values_behind(gather) } else { gather(&stored.0) };
        let mut result = (values?, stored.1.clone());
        if !points.is_empty() {
            result.1 = Gathered::selection(result.1, &points);
        }
        let counts_time = decodes && reduce::counts_time(variable.attributes());
        if let Some(reduction) = request.reduce {
            let reduced = reduced_axes(request.axis.as_deref(), axes.dims(), &result.1);
            let reduced = reduced.map_err(|error| error.at("axis"))?;
            result = reduce::reduce(result, reduction, &reduced, counts_time)?;
        }
        if let Some(dtype) = &request.dtype {
            result.0 = cast::cast(result.0, dtype).map_err(|error| error.at("dtype"))?;
        }

        let (values, selection) = &result;
        let dim = |axis: usize| match axis.checked_sub(usize::from(!points.is_empty())) {
            Some(stored) => axes.dims()[stored].clone(),
            None => Some(POINT.into()),
        };
        let dims = selection.kept().map(dim).collect();
        let is_nullable = decodes && variable.is_nullable();
        let header = Header {
            shape: selection.shape(),
            dtype: values.info().dtype.clone(),
            dims,
            is_nullable,
        };
        let plan = Plan::new(snapshot.reading(), values.clone(), selection);
        let by_label =
            !request.at.is_empty() || request.points.iter().any(|given| given.uses_labels());
        Ok(Self { stored, header, result, plan, by_label, taken, counts_time, axes, points })
    }
}

fn gathered(values: &SharedValues, points: &[PointList]) -> Result<SharedValues> {
    if points.is_empty() { Ok(values.clone()) } else { Gathered::over(values.clone(), points) }
}

/// The axes of `selection` that `names` means. They name the stored axes, `dims`.
fn reduced_axes(
    names: Option<&str>,
    dims: &[Option<String>],
    selection: &Selection,
) -> Result<Vec<usize>> {
    let Some(names) = names else { return Ok(selection.kept().collect()) };
    let (mut axes, added) = (Vec::new(), selection.picks.len() - dims.len());
    for name in names.trim().trim_matches(['[', ']', '(', ')']).split(',').map(str::trim) {
        let axis = if added > 0 && name == POINT { 0 } else { find_axis(dims, name)? + added };
        ensure!(!axes.contains(&axis), BadRequest, "'{name}' is given twice");
        ensure!(
            !selection.dropped[axis],
            BadRequest,
            "the selection drops '{name}'; names and numbers mean the stored array's axes{}",
            if added > 0 { ", or 'point'" } else { "" }
        );
        axes.push(axis);
    }
    Ok(axes)
}
