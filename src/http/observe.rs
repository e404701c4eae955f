//! What happens around every request: its id, its turn, its timing, its log line.

use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body::Body;

use super::access::{TOKEN_PARAMETER, TOKEN_PREFIX, check_host};
use super::problem::Problem;
use super::respond::header_value;
use super::{App, SharedApp};
use crate::error::{Result, error};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
pub const SERVER_TIMING: HeaderName = HeaderName::from_static("server-timing");

const ROUTES: [&str; 9] =
    ["slice", "nodes", "labels", "plan", "blocks", "stats", "zarr", "anndata", "dap"];

pub async fn observe(State(app): State<SharedApp>, request: Request, next: Next) -> Response {
    let (began, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let is_plain = |id: &&HeaderValue| {
        id.len() <= 64 && id.as_bytes().iter().all(|&c| c.is_ascii_alphanumeric() || c == b'-')
    };
    let given = request.headers().get(REQUEST_ID).filter(is_plain).cloned();
    let id = given.unwrap_or_else(|| header_value(format!("{:016x}", fastrand::u64(..))));
    let verb = uri.path().strip_prefix("/v1/").and_then(|rest| rest.split('/').next());
    let route = ROUTES.into_iter().find(|&route| Some(route) == verb);

    let has_body = !request.body().is_end_stream();
    let mut response = admit(&app, route.is_some(), request, next).await.into_response();

    let (took, status) = (began.elapsed(), response.status().as_u16());
    // The connection ends if a body is left unread. A client must know, or it would use it again.
    if has_body && (status >= 400 || method != Method::POST) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    let micros = took.as_micros() as u64;
    app.metrics.record(route.unwrap_or("other"), status, took);
    // A token may be in the query string, so that is left out, as are the messages that quote it.
    let (shown_id, method) = (id.to_str().unwrap_or_default(), method.as_str());
    // So is the rest of a failed path in which one may have been put in the wrong place.
    let marks = [TOKEN_PARAMETER, TOKEN_PREFIX].into_iter().filter(|_| status >= 400);
    let path =
        marks.fold(uri.path(), |path, mark| path.split_inclusive(mark).next().unwrap_or(path));
    let problem = response.extensions().get::<Problem>();
    let code = problem.map(|problem| problem.code);
    match (problem, route) {
        (Some(Problem { detail, .. }), _) if status >= 500 => {
            tracing::warn!(id = shown_id, method, path, status, micros, code, detail);
        }
        (_, Some(_)) => tracing::info!(id = shown_id, method, path, status, micros, code),
        (_, None) => tracing::debug!(id = shown_id, method, path, status, micros, code),
    }
    let headers = response.headers_mut();
    headers.insert(
        SERVER_TIMING,
        header_value(format!("total;dur={}.{:03}", micros / 1000, micros % 1000)),
    );
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(REQUEST_ID, id);
    response
}

async fn admit(app: &App, needs_turn: bool, request: Request, next: Next) -> Result<Response> {
    check_host(app, request.headers())?;
    let _turn = match app.turns.try_acquire() {
        _ if !needs_turn => None,
        Ok(turn) => Some(turn),
        Err(_) => {
            let waited =
                tokio::time::timeout(app.service.settings.queue_timeout.0, app.turns.acquire())
                    .await;
            waited
                .map_err(|_| {
                    error!(Overloaded, "the server is at max_requests; try again shortly")
                })?
                .ok()
        }
    };
    Ok(next.run(request).await)
}
