//! What a request asks of an array, as steps on the engine's stream.

mod answer;
mod axes;
mod blocks;
mod cast;
mod curved;
mod description;
mod groups;
mod labels;
mod nearest;
mod orientation;
mod picture;
mod points;
mod reduce;
mod request;
mod selected;
mod sparse;
mod subset;
mod transpose;
pub mod variables;

pub use answer::Answer;
pub use axes::applies;
pub use blocks::{Block, Blocks};
pub use description::{AxisSource, LabelOrigin, ResultAxis, ResultCoordinate};
pub use groups::by_applies;
pub use points::Points;
pub use reduce::{Bins, Reduction, Stats};
pub use request::Request;

use self::axes::Axes;
use self::description::Steps;
use self::selected::{Selected, Taken};
use crate::catalog::{Catalog, Snapshot};
use crate::dataset::Variable;
use crate::error::{Result, bail};
use crate::grid::Selection;
use crate::output::Header;
use crate::read::{Plan, SharedValues};

/// The name of the axis that `points` adds.
const POINT: &str = "point";

/// A request, resolved against an array. No chunk of that array has been read yet.
pub struct Query {
    /// The stored array, and what is selected from it.
    pub stored: (SharedValues, Selection),
    pub header: Header,
    /// The axes of the result.
    pub axes: Vec<ResultAxis>,
    /// The array whose selection is the result: the stored one, behind every step of the request.
    ///
    /// Unless it is reduced, it has the stored axes, after a first one for `points` if there are any.
    pub result: (SharedValues, Selection),
    pub plan: Plan,
    /// Whether labels were used to select or to group.
    pub by_label: bool,
    /// The axes that `at` dropped.
    pub taken: Vec<Taken>,
    /// Whether NaT is missing, if the values are `int64`.
    counts_time: bool,
    selected: Selected,
    steps: Steps,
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
        let reducing = [
            ("axis", request.axis.is_some()),
            ("by", !request.by.is_empty()),
            ("weights", request.weights.is_some()),
        ];
        if let Some((name, _)) = reducing.iter().find(|given| given.1 && request.reduce.is_none()) {
            bail!(BadRequest, "{name}: it needs reduce, such as reduce=mean");
        }
        let variable =
            Variable::open_as(snapshot, path, shows_names || request.names_axes()).await?;
        let axes = Axes { snapshot: snapshot.clone(), variable: variable.clone() };
        let (selected, taken) = Selected::new(axes, request).await?;
        let stored = (variable.array().values.clone(), selected.stored.clone());

        let decodes = request.decode != Some(false);
        let (gather, selection) = selected.of(&(0..variable.dims.len()).collect::<Vec<_>>());
        let values = if decodes {
            variable.values_behind(gather)
        } else {
            gather(variable.stored_values()?)
        }?;
        let counts_time = decodes && reduce::counts_time(variable.attributes());
        let mut steps = Steps { decodes, reduction: None, weights_have_units: false };
        let (mut result, axes) = match request.reduce {
            Some(reduction) => {
                let (input, asked) = ((values, selection), (request, reduction));
                Box::pin(groups::reduce(&selected, input, asked, counts_time, &mut steps)).await?
            }
            None => {
                let axes =
                    selection.kept().map(|axis| groups::kept_axis(&selected, axis)).collect();
                ((values, selection), axes)
            }
        };
        if let Some(dtype) = &request.dtype {
            result.0 = cast::cast(result.0, dtype).map_err(|error| error.at("dtype"))?;
        }

        let header = Header {
            shape: result.1.shape(),
            dtype: result.0.info().dtype.clone(),
            dims: axes.iter().map(|axis| axis.name.clone()).collect(),
            is_nullable: decodes && variable.is_nullable(),
        };
        let plan = Plan::new(snapshot.reading(), result.0.clone(), &result.1);
        let by_label = request.uses_labels();
        Ok(Self {
            stored,
            header,
            axes,
            result,
            plan,
            by_label,
            taken,
            counts_time,
            selected,
            steps,
        })
    }
}
