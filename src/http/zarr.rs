//! `/v1/zarr`: every node as a plain Zarr v3 store.

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;

use super::access::Target;
use super::parameters::Parameters;
use super::problem::{Problem, Problems};
use super::respond::Reply;
use super::{App, Shared};
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::query::view::Object;

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes")]
struct Key {
    /// A node's path, then `zarr.json` or a chunk's key, such as `c/0/1`.
    #[param(example = "demo/climate.zarr/temperature/zarr.json")]
    path: String,
}

async fn find(snapshot: Snapshot, target: &Target) -> Result<(HeaderMap, Object)> {
    let object = Object::find(&snapshot, &target.path).await?;
    let headers = HeaderMap::from_iter([
        (header::CONTENT_TYPE, HeaderValue::from_static(object.media_type())),
        (header::CACHE_CONTROL, target.cache_control.clone()),
        (header::ACCEPT_RANGES, HeaderValue::from_static("bytes")),
    ]);
    Ok((headers, object))
}

/// Zarr libraries always accept compression, which only slows one on this machine.
fn suited(reply: Reply, app: &App, request: &HeaderMap) -> Reply {
    let is_proxied =
        ["forwarded", "x-forwarded-for", "via"].iter().any(|&name| request.contains_key(name));
    if app.is_loopback && !is_proxied { reply.uncompressed() } else { reply }
}

/// Read a key of the Zarr view
///
/// Give `/v1/zarr/` and a node's path to any Zarr v3 client. Chunks hold the stored values, on a
/// regular grid. `Range` may ask for one run of bytes.
#[utoipa::path(
    get,
    path = "/v1/zarr/{*path}",
    operation_id = "get_zarr",
    tag = "zarr",
    params(Key),
    responses(
        (status = 200, description = "The document or the chunk",
            content(("application/json"), ("application/octet-stream"))),
        (status = 206, description = "The bytes that `Range` asks for",
            content(("application/json"), ("application/octet-stream"))),
        (status = 304, description = "It still has the ETag in `If-None-Match`"),
        (status = 412, description = "It has none of the ETags in `If-Match`", body = Problem,
            content_type = "application/problem+json"),
        (status = 416, description = "`Range` starts past the end", body = Problem,
            content_type = "application/problem+json"),
        Problems
    )
)]
pub async fn get(
    State(app): State<Shared>,
    target: Target,
    parameters: Parameters,
    request: HeaderMap,
    reply: Reply,
) -> Result<Response> {
    parameters.finish()?;
    let target = &target;
    let attempt = |snapshot: Snapshot| async move {
        let (headers, object) = find(snapshot.clone(), target).await?;
        Ok((headers, object.read(&snapshot).await?))
    };
    let (headers, bytes) = app.service.catalog.read(attempt).await?;
    suited(reply, &app, &request).send_part(headers, bytes).await
}

/// Describe a key of the Zarr view without reading a chunk
#[utoipa::path(
    head,
    path = "/v1/zarr/{*path}",
    operation_id = "head_zarr",
    tag = "zarr",
    params(Key),
    responses(
        (status = 200, description = "The key exists"),
        (status = 304, description = "It still has the ETag in `If-None-Match`"),
        (status = 412, description = "It has none of the ETags in `If-Match`"),
        Problems
    )
)]
pub async fn head(
    State(app): State<Shared>,
    target: Target,
    parameters: Parameters,
    request: HeaderMap,
    reply: Reply,
) -> Result<Response> {
    if reply.is_conditional() {
        return get(State(app), target, parameters, request, reply).await;
    }
    parameters.finish()?;
    let (headers, object) = app.service.catalog.read(|snapshot| find(snapshot, &target)).await?;
    Ok(suited(reply, &app, &request).only_headers(headers, object.length()))
}
