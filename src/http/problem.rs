//! Errors as `application/problem+json` (RFC 9457). This is the one place that picks a status.

use std::collections::BTreeMap;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::openapi::{ContentBuilder, Ref, RefOr, ResponseBuilder};

use crate::error::{Error, Kind, error};

const MEDIA_TYPE: &str = "application/problem+json";

/// Each kind's status and stable code, and an example of its detail.
const KINDS: [(Kind, u16, &str, &str); 13] = [
    (
        Kind::BadRequest,
        400,
        "bad_request",
        "sel: axis 0 (time): index 400 is outside the axis, whose length is 366",
    ),
    (
        Kind::Unauthorized,
        401,
        "unauthorized",
        "this needs a valid token, as 'Authorization: Bearer TOKEN' or access_token",
    ),
    (
        Kind::Forbidden,
        403,
        "forbidden",
        "a/zarr.json: a symbolic link leads outside the source; permit its target with --allow",
    ),
    (Kind::NotFound, 404, "not_found", "there is no array or group at 'demo/nothing'"),
    (
        Kind::NotAcceptable,
        406,
        "not_acceptable",
        "the type string has no fixed size; use format=json",
    ),
    (
        Kind::TooLarge,
        413,
        "too_large",
        "this needs 30000000 chunks; the limit, max_chunks, is 20000000",
    ),
    (Kind::Internal, 500, "internal", "a worker stopped unexpectedly"),
    (
        Kind::Unsupported,
        501,
        "unsupported",
        "a/zarr.json: the codec 'example.unknown' is not supported",
    ),
    (Kind::Damaged, 502, "damaged", "a/c/0/1: its crc32c checksum does not match"),
    (Kind::Changed, 502, "changed", "a/c/0/1: it changed while it was being read; try again"),
    (Kind::StoreFailed, 502, "store_failed", "a/c/0/1: the store answered HTTP 500"),
    (Kind::Overloaded, 503, "overloaded", "the server is busy; try again shortly"),
    (
        Kind::StoreTimeout,
        504,
        "store_timeout",
        "a/c/0/1: the store did not answer within store_timeout",
    ),
];

/// Why a request failed.
#[derive(Clone, Serialize, utoipa::ToSchema)]
pub struct Problem {
    /// The status's reason phrase.
    title: &'static str,
    status: u16,
    /// A stable name for the kind of failure.
    pub code: &'static str,
    /// What to change, or the damaged key relative to its source.
    pub detail: String,
}

impl Problem {
    pub fn new(status: u16, code: &'static str, detail: String) -> Self {
        let title = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        Self { title: title.unwrap_or_default(), status, code, detail }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let known = KINDS.into_iter().find(|entry| entry.0 == error.kind());
        let (_, status, code, _) = known.expect("every kind is listed");
        Self::new(status, code, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let headers = [(header::CONTENT_TYPE, MEDIA_TYPE), (header::CACHE_CONTROL, "no-store")];
        let mut response = (status, headers, axum::Json(&self)).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        // For the log.
        response.extensions_mut().insert(self);
        response
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        Problem::from(self).into_response()
    }
}

pub async fn wrong_method() -> Problem {
    Problem::new(405, "method_not_allowed", "this route does not take that method".into())
}

pub fn panicked(_: Box<dyn std::any::Any + Send>) -> Response {
    error!(Internal, "the request stopped unexpectedly").into_response()
}

/// Every error that a `/v1` route may give, for the OpenAPI document.
pub struct Problems;

impl utoipa::IntoResponses for Problems {
    fn responses() -> BTreeMap<String, RefOr<utoipa::openapi::Response>> {
        let describe = |kinds: &[(Kind, u16, &'static str, &str)]| {
            let (_, status, code, detail) = kinds[0];
            let example = Problem::new(status, code, detail.into());
            let codes: Vec<_> = kinds.iter().map(|entry| format!("`{}`", entry.2)).collect();
            let content = ContentBuilder::new()
                .schema(Some(Ref::from_schema_name("Problem")))
                .example(serde_json::to_value(&example).ok());
            let response = ResponseBuilder::new().description(format!(
                "{}: {}",
                example.title,
                codes.join(", ")
            ));
            (status.to_string(), response.content(MEDIA_TYPE, content.build()).build().into())
        };
        KINDS.chunk_by(|a, b| a.1 == b.1).map(describe).collect()
    }
}
