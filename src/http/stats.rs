//! `/v1/stats`: a summary of a selection.

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;

use super::SharedApp;
use super::access::AllowedPath;
use super::openapi::NodePath;
use super::parameters::Parameters;
use super::problem::Problems;
use super::respond::Reply;
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::query::{Bins, Query, Request, Stats};

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct StatsRequest {
    /// By index, as in a slice
    #[param(example = "0")]
    sel: Option<String>,
    /// By label, as in a slice
    #[serde(default)]
    #[param(required = false)]
    at: Vec<String>,
    /// By other labels, as in a slice
    #[serde(default, rename = "where")]
    #[param(required = false)]
    filters: Vec<String>,
    /// Apply CF packing and missing values, and masks. `false` summarises the stored values
    #[param(default = true)]
    decode: Option<bool>,
    /// The bins of the histogram: exactly this many with `vmin` and `vmax`, otherwise at most
    #[param(minimum = 1, maximum = 65536, default = 256)]
    bins: Option<usize>,
    /// The least value that the histogram counts
    vmin: Option<f64>,
    /// The greatest value that the histogram counts
    vmax: Option<f64>,
}

/// Summarise a selection
///
/// Each chunk is read once.
#[utoipa::path(
    get,
    path = "/v1/stats/{*path}",
    tag = "values",
    params(NodePath, StatsRequest),
    responses((status = 200, description = "The summary", body = Stats), Problems)
)]
pub async fn stats(
    State(app): State<SharedApp>,
    target: AllowedPath,
    parameters: Parameters,
    reply: Reply,
) -> Result<Response> {
    let StatsRequest { sel, at, filters, decode, bins, vmin, vmax } = parameters.parse()?;
    let bins = Bins::new(bins.unwrap_or(256), vmin, vmax)?;
    let (path, request) =
        (&target.path, &Request { sel, at, filters, decode, ..Request::default() });
    let attempt = |snapshot: Snapshot| async move {
        Query::new(&snapshot, path, request).await?.stats(snapshot.reading(), bins).await
    };
    let stats = app.service.catalog.read(attempt).await?;
    reply.json(target.cache_control, &stats).await
}
