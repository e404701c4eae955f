//! `/v1/dap`: arrays and groups as OPeNDAP 2 datasets.

use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::TryFutureExt;

use super::SharedApp;
use super::access::{AllowedPath, Caller, TOKEN_PARAMETER, path_of};
use super::problem::Problem;
use super::respond::Reply;
use super::zarr::suited;
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::output::Payload;
use crate::views::dap::{self, DapResponse};

const TEXT: &str = "text/plain; charset=utf-8";

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes")]
struct DapPath {
    /// The path of a group or an array, then `.dds`, `.das` or `.dods`.
    #[param(example = "demo/climate.zarr.dds")]
    path: String,
}

fn headers(description: &'static str, media_type: &'static str) -> HeaderMap {
    let pairs = [
        (header::CONTENT_TYPE, media_type),
        (HeaderName::from_static("content-description"), description),
        (HeaderName::from_static("xdods-server"), "dods/3.2"),
    ];
    pairs.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
}

/// Read a dataset by OPeNDAP 2
///
/// Give `/v1/dap/` and a node's path to any netCDF or DAP client. The query is a DAP constraint,
/// such as `temperature[0:2:9][3][4],lat`. Errors have the usual statuses, and DAP's own text.
#[utoipa::path(
    get,
    path = "/v1/dap/{*path}",
    operation_id = "get_dap",
    tag = "dap",
    params(DapPath),
    responses(
        (status = 200, description = "The structure, the attributes or the values",
            content(("text/plain"), ("application/octet-stream"))),
        (status = "default", description = "A DAP error, or the usual problem if it is about access",
            content(("text/plain"), ("application/problem+json")))
    )
)]
pub async fn get(State(app): State<SharedApp>, mut request: Parts) -> Response {
    answer(&app, &mut request).await.unwrap_or_else(|error| failure(error.into()))
}

async fn answer(app: &SharedApp, request: &mut Parts) -> Result<Response> {
    let caller = Caller::from_request_parts(request, app).await?;
    let path = path_of(request).await?;
    let asked = DapResponse::of(&path);
    let target = AllowedPath::new(app, &caller, asked.as_ref().map_or(&*path, |own| own.0).into())?;
    let (_, answer) = asked?;
    let is_constraint = |part: &&str| !matches!(part.split('=').next(), Some("" | TOKEN_PARAMETER));
    let parts = request.uri.query().unwrap_or_default().split('&').filter(is_constraint);
    let constraint = parts.collect::<Vec<_>>().join("&");
    let attempt = |snapshot: Snapshot| {
        let (path, constraint) = (target.path.clone(), constraint.clone());
        let body = async move { answer.body(&snapshot, &path, &constraint).await };
        app.service.engine.run(body).and_then(|(length, body)| Payload::begin(body, length))
    };
    let payload = app.service.catalog.read(attempt).await?;
    let mut headers = match answer {
        DapResponse::Structure => headers("dods_dds", TEXT),
        DapResponse::Attributes => headers("dods_das", TEXT),
        DapResponse::Data => headers("dods_data", "application/octet-stream"),
    };
    headers.insert(header::CACHE_CONTROL, target.cache_control);
    let reply = suited(Reply::from_request_parts(request, app).await?, app, &request.headers);
    reply.send(headers, payload.length, payload.into_body()).await
}

/// A problem in the form that DAP clients show to their users.
fn failure(problem: Problem) -> Response {
    let detail = problem.detail.clone();
    let (mut parts, mut body) = problem.into_response().into_parts();
    if parts.status == StatusCode::UNAUTHORIZED {
        // netCDF-C sends the password in its URL only once it has been asked for one.
        let challenge = HeaderValue::from_static("Basic realm=\"hyperslab\"");
        parts.headers.append(header::WWW_AUTHENTICATE, challenge);
    } else {
        parts.headers.extend(headers("dods_error", TEXT));
        body = dap::problem(parts.status.as_u16(), &detail).into();
    }
    Response::from_parts(parts, body)
}
