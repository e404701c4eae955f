//! `/v1/labels`: the labels of an axis, for a person to choose from.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde::ser::{Error, SerializeSeq};
use serde::{Deserialize, Serialize, Serializer};

use super::SharedApp;
use super::access::AllowedPath;
use super::openapi::NodePath;
use super::parameters::Parameters;
use super::problem::Problems;
use super::respond::Reply;
use crate::catalog::Snapshot;
use crate::dataset::{Coordinate, Match, Variable};
use crate::error::{Result, bail};
use crate::grid::{Selector, find_axis};

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct LabelsRequest {
    /// By name or number. Without it, the array's own values must be CF times, and are given as dates
    #[param(example = "time")]
    axis: Option<String>,
    /// With `axis`: give the 20 best labels that hold this text, also from the text arrays along it
    search: Option<String>,
    /// Without `axis`: the values to give, as in a slice
    sel: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(example = json!({"labels": ["2020-01-01T00:00:00", "2020-01-02T00:00:00"]}))]
enum LabelsDocument {
    /// As JSON's `coords` has them. Null if the axis has none.
    #[schema(value_type = Option<Vec<serde_json::Value>>)]
    Labels(Option<List>),
    Matches(Vec<Match>),
}

/// Written one at a time, so that no second copy of a long axis is held.
struct List(Arc<Coordinate>);

impl Serialize for List {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for index in 0..self.0.len() {
            list.serialize_element(&self.0.value(index).map_err(S::Error::custom)?)?;
        }
        list.end()
    }
}

/// List or search the labels of an axis
#[utoipa::path(
    get,
    path = "/v1/labels/{*path}",
    tag = "nodes",
    params(NodePath, LabelsRequest),
    responses((status = 200, description = "The labels", body = LabelsDocument), Problems)
)]
pub async fn labels(
    State(app): State<SharedApp>,
    target: AllowedPath,
    parameters: Parameters,
    reply: Reply,
) -> Result<Response> {
    let (path, request) = (&target.path, &parameters.parse::<LabelsRequest>()?);
    let attempt = |snapshot: Snapshot| async move {
        let variable = Variable::open(&snapshot, path).await?;
        let find = |axis| find_axis(&variable.dims, axis).map_err(|error| error.at("axis"));
        Ok(match (&request.axis, &request.search, &request.sel) {
            (Some(axis), None, None) => {
                LabelsDocument::Labels(variable.listed(&snapshot, find(axis)?).await?.map(List))
            }
            (Some(axis), Some(text), None) => {
                LabelsDocument::Matches(variable.search(&snapshot, find(axis)?, text).await?)
            }
            (None, None, sel) => {
                let mut selector = Selector::new(variable.shape(), &variable.dims);
                if let Some(sel) = sel {
                    selector.parse(sel).map_err(|error| error.at("sel"))?;
                }
                let dates = variable.dates(&snapshot, &selector.finish()).await?;
                LabelsDocument::Labels(Some(List(dates.into())))
            }
            (None, Some(_), _) => bail!(BadRequest, "search: it needs axis"),
            (Some(_), _, Some(_)) => bail!(BadRequest, "sel: it does not go with axis"),
        })
    };
    let document = app.service.catalog.read(attempt).await?;
    let send = async move { reply.json(target.cache_control, &document).await };
    app.service.engine.run(send).await
}
