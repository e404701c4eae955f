//! `/v1/slice`: the selected values.

use axum::body::Body;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum::response::Response;
use clap::ValueEnum;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::access::AllowedPath;
use super::compress::preferences;
use super::openapi::{NodePath, SliceResponses};
use super::parameters::Parameters;
use super::problem::Problems;
use super::respond::{Reply, header_value};
use super::upload::{Charged, JsonBody};
use super::{App, SharedApp};
use crate::catalog::Snapshot;
use crate::error::{Error, Result, error};
use crate::output::{Format, Header};
use crate::query::{Answer, Request};

const SHAPE: HeaderName = HeaderName::from_static("x-array-shape");
const DTYPE: HeaderName = HeaderName::from_static("x-array-dtype");
const AT: HeaderName = HeaderName::from_static("x-array-at");
/// The headers that describe a result.
pub const HEADERS: [HeaderName; 3] = [SHAPE, DTYPE, AT];

/// What is percent-encoded in a name or a label. Numbers and dates stay readable.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'+');

/// The format that `Accept` asks for, if we have one.
#[derive(Clone, Copy)]
pub struct Accepted(Option<Format>);

impl<S: Sync> FromRequestParts<S> for Accepted {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let mut wanted = preferences(&parts.headers, header::ACCEPT);
        // A browser that opens a link also lists the images that it can show.
        if wanted.first().is_some_and(|item| item.0 == "text/html") {
            wanted.retain(|item| !item.0.starts_with("image/"));
        }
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
    snapshot: Snapshot,
    target: &AllowedPath,
    accepted: Accepted,
    request: &Request,
) -> Result<(HeaderMap, Answer)> {
    let format = request.format.or(accepted.0).ok_or_else(|| {
        let known: Vec<_> =
            Format::value_variants().iter().map(|format| format.media_type()).collect();
        error!(NotAcceptable, "Accept names none of {}", known.join(", "))
    })?;
    let answer =
        Answer::new(&snapshot, &target.path, request, format, app.service.settings.max_pixels)
            .await?;
    let mut headers = HeaderMap::with_capacity(12);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(format.media_type()));
    headers.insert(header::CACHE_CONTROL, target.cache_control.clone());
    if let Some(Header { shape, dtype, .. }) = &answer.header {
        let shape: Vec<_> = shape.iter().map(u64::to_string).collect();
        headers.insert(SHAPE, header_value(shape.join(",")));
        headers.insert(DTYPE, header_value(dtype.to_string()));
    }
    if !answer.taken.is_empty() {
        let escaped = |text| utf8_percent_encode(text, ESCAPED);
        let pairs: Vec<_> = answer
            .taken
            .iter()
            .map(|(name, label)| format!("{}={}", escaped(name), escaped(label)))
            .collect();
        headers.insert(AT, header_value(pairs.join(",")));
    }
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
    State(app): State<SharedApp>,
    target: AllowedPath,
    parameters: Parameters,
    accepted: Accepted,
    reply: Reply,
) -> Result<Response> {
    send(&app, &target, accepted, &parameters.parse()?, &reply).await
}

async fn send(
    app: &App,
    target: &AllowedPath,
    accepted: Accepted,
    request: &Request,
    reply: &Reply,
) -> Result<Response> {
    let attempt = |snapshot| async move {
        let (headers, answer) = answer(app, snapshot, target, accepted, request).await?;
        reply.clone().send(headers, answer.length, answer.body).await
    };
    app.service.catalog.read(attempt).await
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
    State(app): State<SharedApp>,
    target: AllowedPath,
    parameters: Parameters,
    accepted: Accepted,
    reply: Reply,
) -> Result<Response> {
    if reply.is_conditional() {
        return get(State(app), target, parameters, accepted, reply).await;
    }
    let request = parameters.parse()?;
    let attempt = |snapshot| answer(&app, snapshot, &target, accepted, &request);
    let (headers, answer) = app.service.catalog.read(attempt).await?;
    Ok(reply.only_headers(headers, answer.length))
}

/// Read a slice, with its parameters as JSON
///
/// For lists too long for a URL, and for `points`.
#[utoipa::path(
    post,
    path = "/v1/slice/{*path}",
    operation_id = "post_slice",
    tag = "values",
    params(NodePath),
    request_body(content = Request, example = json!({
        "at": ["time=2020-03-01"],
        "points": {"at": {"lat": [51.5, 48.9], "lon": [-0.1, 2.4]}}
    })),
    responses(SliceResponses, Problems)
)]
pub async fn post(
    State(app): State<SharedApp>,
    target: AllowedPath,
    mut parameters: Parameters,
    accepted: Accepted,
    reply: Reply,
    JsonBody(mut request, permit): JsonBody<Request>,
) -> Result<Response> {
    request.format =
        request.format.or(parameters.split_off(&["format"]).parse::<Request>()?.format);
    parameters.finish().map_err(|error| error.at("a POST takes its parameters in the body"))?;
    // Long lists take too long to resolve on an async thread.
    let engine = app.service.engine.clone();
    let answer = engine.run(async move { send(&app, &target, accepted, &request, &reply).await });
    Ok(answer.await?.map(|body| Body::new(Charged(body, permit))))
}
