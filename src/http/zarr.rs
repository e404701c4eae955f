//! `/v1/zarr` and `/v1/anndata`: every node as a plain Zarr v3 store.

use std::collections::BTreeMap;

use axum::extract::FromRequestParts;
use axum::http::{HeaderMap, HeaderValue, header, request};
use axum::response::Response;
use utoipa::openapi::{self, RefOr, ResponseBuilder};

use super::access::AllowedPath;
use super::parameters::Parameters;
use super::problem::Problems;
use super::respond::Reply;
use super::{App, SharedApp};
use crate::catalog::Snapshot;
use crate::error::{Error, Result};
use crate::views::zarr::{ColumnParts, ViewObject, ZarrView};

#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes")]
struct ViewKey {
    /// A node's path, then `zarr.json` or a chunk's key, such as `c/0/1`.
    #[param(example = "demo/climate.zarr/temperature/zarr.json")]
    path: String,
}

/// A request for a key.
pub struct Asked {
    app: SharedApp,
    target: AllowedPath,
    reply: Reply,
}

impl FromRequestParts<SharedApp> for Asked {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut request::Parts, app: &SharedApp) -> Result<Self> {
        let target = AllowedPath::from_request_parts(parts, app).await?;
        Parameters::from_request_parts(parts, app).await?.finish()?;
        let reply = suited(Reply::from_request_parts(parts, app).await?, app, &parts.headers);
        Ok(Self { app: app.clone(), target, reply })
    }
}

impl Asked {
    async fn find(
        &self,
        snapshot: Snapshot,
        parts: ColumnParts,
    ) -> Result<(HeaderMap, ViewObject)> {
        let object = ZarrView { snapshot, parts }.find(&self.target.path).await?;
        let headers = HeaderMap::from_iter([
            (header::CONTENT_TYPE, HeaderValue::from_static(object.media_type())),
            (header::CACHE_CONTROL, self.target.cache_control.clone()),
            (header::ACCEPT_RANGES, HeaderValue::from_static("bytes")),
            // A stored XML file could hold a script.
            (header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox")),
        ]);
        Ok((headers, object))
    }

    async fn get(self, parts: ColumnParts) -> Result<Response> {
        let asked = &self;
        let attempt = |snapshot: Snapshot| async move {
            let (headers, object) = asked.find(snapshot.clone(), parts).await?;
            Ok((headers, object.read(&snapshot).await?))
        };
        let (headers, bytes) = self.app.service.catalog.read(attempt).await?;
        self.reply.send_part(headers, bytes).await
    }

    async fn head(self, parts: ColumnParts) -> Result<Response> {
        if self.reply.is_conditional() {
            return self.get(parts).await;
        }
        let found = self.app.service.catalog.read(|snapshot| self.find(snapshot, parts));
        let (headers, object) = found.await?;
        Ok(self.reply.only_headers(headers, object.length()))
    }
}

/// Zarr libraries always accept compression, which only slows one on this machine.
pub fn suited(reply: Reply, app: &App, request: &HeaderMap) -> Reply {
    let is_proxied =
        ["forwarded", "x-forwarded-for", "via"].iter().any(|&name| request.contains_key(name));
    if app.is_loopback && !is_proxied { reply.uncompressed() } else { reply }
}

/// What GET answers, apart from problems.
struct KeyContent;

impl utoipa::IntoResponses for KeyContent {
    fn responses() -> BTreeMap<String, RefOr<openapi::Response>> {
        let with = |description, media_types: &[&str]| {
            let empty = ResponseBuilder::new().description(description);
            media_types
                .iter()
                .fold(empty, |all, one| all.content(*one, openapi::Content::default()))
                .build()
        };
        let bytes =
            ["application/json", "application/octet-stream", "application/xml", "text/html"];
        let problem = ["application/problem+json"];
        let responses = [
            ("200", with("The document, the chunk, or a group's list of children", &bytes)),
            ("206", with("The bytes that `Range` asks for", &bytes)),
            ("304", with("It still has the ETag in `If-None-Match`", &[])),
            ("412", with("It has none of the ETags in `If-Match`", &problem)),
            ("416", with("`Range` starts past the end", &problem)),
        ];
        responses.into_iter().map(|(status, response)| (status.into(), response.into())).collect()
    }
}

#[derive(utoipa::IntoResponses)]
#[expect(dead_code, reason = "it only describes")]
enum Headers {
    /// The key exists
    #[response(status = 200)]
    Exists,
    /// It still has the ETag in `If-None-Match`
    #[response(status = 304)]
    Unchanged,
    /// It has none of the ETags in `If-Match`
    #[response(status = 412)]
    Changed,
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
    params(ViewKey),
    responses(KeyContent, Problems)
)]
pub async fn get(asked: Asked) -> Result<Response> {
    asked.get(ColumnParts::Joined).await
}

/// Describe a key of the Zarr view without reading a chunk
#[utoipa::path(
    head,
    path = "/v1/zarr/{*path}",
    operation_id = "head_zarr",
    tag = "zarr",
    params(ViewKey),
    responses(Headers, Problems)
)]
pub async fn head(asked: Asked) -> Result<Response> {
    asked.head(ColumnParts::Joined).await
}

/// Read a key of the AnnData view
///
/// This is the Zarr view, except that sparse matrices, categoricals and nullable columns stay the
/// groups that `anndata.read_zarr` expects.
#[utoipa::path(
    get,
    path = "/v1/anndata/{*path}",
    operation_id = "get_anndata",
    tag = "zarr",
    params(ViewKey),
    responses(KeyContent, Problems)
)]
pub async fn get_anndata(asked: Asked) -> Result<Response> {
    asked.get(ColumnParts::Kept).await
}

/// Describe a key of the AnnData view without reading a chunk
#[utoipa::path(
    head,
    path = "/v1/anndata/{*path}",
    operation_id = "head_anndata",
    tag = "zarr",
    params(ViewKey),
    responses(Headers, Problems)
)]
pub async fn head_anndata(asked: Asked) -> Result<Response> {
    asked.head(ColumnParts::Kept).await
}
