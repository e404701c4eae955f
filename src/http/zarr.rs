//! `/v1/zarr`: every node as a plain Zarr v3 store.

use std::ops::Range;

use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};

use super::Shared;
use super::access::Target;
use super::parameters::Parameters;
use super::problem::{Problem, Problems};
use super::respond::{Reply, etag, header_value, only_headers};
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

/// The part of `len` bytes that `Range` asks for. Anything but one range of bytes is ignored.
fn wanted(range: &HeaderValue, len: u64) -> Option<Range<u64>> {
    let (first, last) = range.to_str().ok()?.strip_prefix("bytes=")?.trim().split_once('-')?;
    if first.is_empty() {
        return Some(len.saturating_sub(last.parse().ok()?)..len);
    }
    let (first, last) =
        (first.parse().ok()?, if last.is_empty() { u64::MAX } else { last.parse().ok()? });
    (first <= last).then(|| first..len.min(last.saturating_add(1)))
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
    let (mut headers, bytes) = app.service.catalog.read(attempt).await?;
    let len = bytes.len() as u64;
    if let Some(range) = request.get(header::RANGE).and_then(|range| wanted(range, len))
        && let etag = etag([&bytes], None)
        && !reply.already_has(&etag)
        && request.get(header::IF_RANGE).is_none_or(|expected| *expected == etag)
    {
        if range.is_empty() {
            let detail = format!("Range: it selects none of the {len} bytes");
            let problem = Problem::new(416, "range_not_satisfiable", detail);
            return Ok(
                ([(header::CONTENT_RANGE, format!("bytes */{len}"))], problem).into_response()
            );
        }
        let Range { start, end } = range;
        headers.insert(
            header::CONTENT_RANGE,
            header_value(format!("bytes {start}-{}/{len}", end - 1)),
        );
        headers.insert(header::ETAG, header_value(etag));
        let part = bytes.slice(start as usize..end as usize);
        return Ok((StatusCode::PARTIAL_CONTENT, headers, part).into_response());
    }
    // Zarr libraries always accept compression, which only slows one on this machine.
    let is_proxied =
        ["forwarded", "x-forwarded-for", "via"].iter().any(|&name| request.contains_key(name));
    let reply = if app.is_loopback && !is_proxied { reply.uncompressed() } else { reply };
    reply.send(headers, Some(len), stream::iter([Ok(bytes)]).boxed()).await
}

/// Describe a key of the Zarr view without reading a chunk
#[utoipa::path(
    head,
    path = "/v1/zarr/{*path}",
    operation_id = "head_zarr",
    tag = "zarr",
    params(Key),
    responses((status = 200, description = "The key exists"), Problems)
)]
pub async fn head(
    State(app): State<Shared>,
    target: Target,
    parameters: Parameters,
) -> Result<Response> {
    parameters.finish()?;
    let (headers, object) = app.service.catalog.read(|snapshot| find(snapshot, &target)).await?;
    Ok(only_headers(headers, object.length()))
}
