//! `/v1/slice`: the selected values.

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use clap::ValueEnum;

use super::access::Target;
use super::compress::preferences;
use super::extract::{JsonBody, Parameters};
use super::openapi::{NodePath, SliceResponses};
use super::problem::Problems;
use super::respond::{Reply, header_value};
use super::{App, Shared};
use crate::error::{Error, Result, error};
use crate::output::Format;
use crate::query::{Answer, Query, Request};

const SHAPE: HeaderName = HeaderName::from_static("x-array-shape");
const DTYPE: HeaderName = HeaderName::from_static("x-array-dtype");
/// The headers that describe a result.
pub const HEADERS: [HeaderName; 2] = [SHAPE, DTYPE];

/// The format that `Accept` asks for, if we have one.
pub struct Accepted(Option<Format>);

impl<S: Sync> FromRequestParts<S> for Accepted {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let mut wanted = preferences(&parts.headers, header::ACCEPT);
        // Among equals, a named type beats a wildcard.
        wanted.sort_by(|a, b| {
            f32::total_cmp(&b.1, &a.1).then(a.0.ends_with('*').cmp(&b.0.ends_with('*')))
        });
        let matching = |range: &str| {
            let prefix = range.strip_suffix('*').map(|prefix| prefix.trim_start_matches("*/"));
            Format::value_variants().iter().copied().find(|format| {
                let name = format.media_type().split(';').next().unwrap_or_default();
                prefix.map_or(name.eq_ignore_ascii_case(range), |prefix| name.starts_with(prefix))
            })
        };
        Ok(Self(if wanted.is_empty() {
            Some(Format::Json)
        } else {
            wanted.iter().find_map(|item| matching(item.0))
        }))
    }
}

async fn answer(
    app: &App,
    target: Target,
    accepted: Accepted,
    request: Request,
) -> Result<(HeaderMap, Answer)> {
    let format = request.format.or(accepted.0).ok_or_else(|| {
        let known: Vec<_> =
            Format::value_variants().iter().map(|format| format.media_type()).collect();
        error!(NotAcceptable, "Accept names none of {}", known.join(", "))
    })?;
    let answer = Query::new(&app.service.engine, &app.service.catalog, &target.path, &request)
        .await?
        .answer(&app.service.engine, format)?;
    let shape: Vec<_> = answer.header.shape.iter().map(u64::to_string).collect();
    let mut headers = HeaderMap::with_capacity(12);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(answer.format.media_type()));
    headers.insert(header::CACHE_CONTROL, target.cache_control);
    headers.insert(SHAPE, header_value(shape.join(",")));
    headers.insert(DTYPE, header_value(answer.header.dtype.to_string()));
    if request.format.is_none() {
        headers.insert(header::VARY, HeaderValue::from_static("accept"));
    }
    Ok((headers, answer))
}

/// Read a slice
///
/// An answer of up to 16 MiB is complete before its status is sent. If a longer one fails
/// midway, the connection is broken off.
#[utoipa::path(
    get,
    path = "/v1/slice/{*path}",
    operation_id = "get_slice",
    tag = "values",
    params(NodePath, Request),
    responses(SliceResponses, Problems)
)]
pub async fn get(
    State(app): State<Shared>,
    target: Target,
    parameters: Parameters,
    accepted: Accepted,
    reply: Reply,
) -> Result<Response> {
    let (headers, answer) = answer(&app, target, accepted, parameters.parse()?).await?;
    reply.send(headers, answer.length, answer.body).await
}

/// Describe a slice without reading it
#[utoipa::path(
    head,
    path = "/v1/slice/{*path}",
    operation_id = "head_slice",
    tag = "values",
    params(NodePath, Request),
    responses(SliceResponses, Problems)
)]
pub async fn head(
    State(app): State<Shared>,
    target: Target,
    parameters: Parameters,
    accepted: Accepted,
) -> Result<Response> {
    let (mut headers, answer) = answer(&app, target, accepted, parameters.parse()?).await?;
    headers.extend(answer.length.map(|length| (header::CONTENT_LENGTH, length.into())));
    // A body of unknown size, so that no length of zero is announced.
    Ok((headers, Body::from_stream(futures::stream::empty::<Result<Vec<u8>>>())).into_response())
}

/// Read a slice, with its parameters as JSON
///
/// For lists too long for a URL, and for `points`.
#[utoipa::path(post, path = "/v1/slice/{*path}", operation_id = "post_slice", tag = "values", params(NodePath), request_body = Request, responses(SliceResponses, Problems))]
pub async fn post(
    State(app): State<Shared>,
    target: Target,
    mut parameters: Parameters,
    accepted: Accepted,
    reply: Reply,
    JsonBody(mut request): JsonBody<Request>,
) -> Result<Response> {
    request.format =
        request.format.or(parameters.split_off(&["format"]).parse::<Request>()?.format);
    parameters.finish()?;
    // Long lists take too long to resolve on an async thread.
    let engine = app.service.engine.clone();
    let (headers, answer) =
        engine.run(async move { answer(&app, target, accepted, request).await }).await?;
    reply.send(headers, answer.length, answer.body).await
}
