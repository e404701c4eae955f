//! The HTTP front end. It holds no array logic.

mod access;
mod blocks;
mod compress;
mod conditions;
mod dap;
mod labels;
mod metrics;
mod nodes;
mod observe;
mod openapi;
mod operations;
mod parameters;
mod plan;
mod problem;
mod respond;
mod server;
mod slice;
mod socket;
mod stats;
mod upload;
mod viewer;
mod zarr;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Method, header};
pub use openapi::document;
pub use server::Server;
use tokio::sync::Semaphore;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{Result, error};
use crate::service::Service;

/// What every handler shares.
pub struct App {
    service: Service,
    metrics: metrics::Metrics,
    /// One for each request being worked on.
    turns: Semaphore,
    uploads: upload::Uploads,
    is_loopback: bool,
}

type SharedApp = Arc<App>;

/// The documented routes.
fn api() -> OpenApiRouter<SharedApp> {
    OpenApiRouter::new()
        .routes(routes!(nodes::sources))
        .routes(routes!(nodes::node))
        .routes(routes!(labels::labels))
        .routes(routes!(slice::get, slice::head, slice::post))
        .routes(routes!(blocks::blocks))
        .routes(routes!(zarr::get, zarr::head))
        .routes(routes!(zarr::get_anndata, zarr::head_anndata))
        .routes(routes!(dap::get))
        .routes(routes!(plan::plan))
        .routes(routes!(stats::stats))
        .routes(routes!(operations::health))
        .routes(routes!(operations::ready))
        .routes(routes!(operations::metrics))
}

fn router(app: &SharedApp) -> Result<Router> {
    let settings = &app.service.settings;
    let mut router = Router::from(api())
        .route("/v1/nodes/", axum::routing::get(nodes::sources))
        .merge(openapi::pages())
        .merge(viewer::pages())
        .fallback(async || error!(NotFound, "there is no such route; /docs lists them"))
        .method_not_allowed_fallback(problem::wrong_method)
        .layer(CatchPanicLayer::custom(problem::panicked))
        .layer(axum::middleware::from_fn_with_state(app.clone(), observe::observe));
    if !settings.cors.is_empty() {
        router = router.layer(cors(&settings.cors)?);
    }
    Ok(router.with_state(app.clone()))
}

fn cors(origins: &[String]) -> Result<CorsLayer> {
    let parse = |origin: &String| {
        let parsed = url::Url::parse(origin.trim()).ok().filter(url::Url::has_host);
        let value =
            parsed.and_then(|url| HeaderValue::try_from(url.origin().ascii_serialization()).ok());
        value.ok_or_else(|| {
            error!(BadRequest, "cors: '{origin}' is not an origin such as https://example.org")
        })
    };
    let allowed = if origins.iter().any(|origin| origin == "*") {
        AllowOrigin::any()
    } else {
        AllowOrigin::list(origins.iter().map(parse).collect::<Result<Vec<_>>>()?)
    };
    let standard =
        [header::ETAG, header::CONTENT_RANGE, header::CONTENT_ENCODING, header::RETRY_AFTER];
    Ok(CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([Method::GET, Method::HEAD, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(
            standard
                .into_iter()
                .chain(slice::HEADERS)
                .chain([observe::REQUEST_ID, observe::SERVER_TIMING])
                .collect::<Vec<_>>(),
        )
        .max_age(Duration::from_secs(3600)))
}
