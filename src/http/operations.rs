//! `/healthz`, `/readyz` and `/metrics`. They need no token, and name no source.

use axum::extract::State;
use axum::http::HeaderName;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

use super::SharedApp;
use super::problem::Problem;
use crate::error::{Result, ensure};

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const NO_STORE: (HeaderName, &str) = (CACHE_CONTROL, "no-store");

/// Whether the process is alive
#[utoipa::path(
    get,
    path = "/healthz",
    tag = "operations",
    security(()),
    responses((status = 200, description = "It is", body = String, example = "ok"))
)]
pub async fn health() -> impl IntoResponse {
    ([NO_STORE], "ok\n")
}

/// Whether the server has room for a request
///
/// An unreachable source does not count, since every replica would fail alike.
#[utoipa::path(
    get,
    path = "/readyz",
    tag = "operations",
    security(()),
    responses(
        (status = 200, description = "It has", body = String, example = "ok"),
        (status = 503, description = "It is at `max_requests`", body = Problem,
            content_type = "application/problem+json"),
    )
)]
pub async fn ready(State(app): State<SharedApp>) -> Result<impl IntoResponse> {
    ensure!(app.turns.available_permits() > 0, Overloaded, "the server is at max_requests");
    Ok(health().await)
}

/// Prometheus metrics
#[utoipa::path(
    get,
    path = "/metrics",
    tag = "operations",
    security(()),
    responses(
        (status = 200, description = "The metrics", body = String,
            content_type = "application/openmetrics-text")
    )
)]
pub async fn metrics(State(app): State<SharedApp>) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPENMETRICS), NO_STORE], app.metrics.render())
}
