//! The OpenAPI document, and the pages that show it.

use std::collections::BTreeMap;

use axum::Router;
use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use clap::ValueEnum;
use serde_json::json;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    ContentBuilder, HeaderBuilder, Object, OneOfBuilder, Ref, RefOr, Response, ResponseBuilder,
    Type,
};
use utoipa::{IntoParams, IntoResponses, OpenApi, ToSchema};
use utoipa_swagger_ui::Config;

use super::SharedApp;
use super::access::TOKEN_PARAMETER;
use super::problem::Problem;
use crate::error::{Result, error};
use crate::output::Format;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "hyperslab",
        description = "Any slice of a chunked array, over HTTP. The examples read the samples of \
                       `hyperslab serve --demo`."
    ),
    servers((url = ".")),
    security((), ("bearer" = []), ("access_token" = [])),
    components(schemas(Problem, JsonSlice, JsonVariables)),
    tags(
        (name = "nodes", description = "What there is"),
        (name = "values", description = "Reading arrays"),
        (name = "zarr", description = "Every node as plain Zarr v3"),
        (name = "dap", description = "Every array by OPeNDAP 2"),
        (name = "operations", description = "Health and metrics"),
    )
)]
struct Outline;

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it only describes")]
pub struct NodePath {
    /// The source's name, then the path inside it, which may run through files.
    #[param(example = "demo/climate.zarr/temperature")]
    path: String,
}

/// A slice as JSON.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes")]
struct JsonSlice {
    shape: Vec<u64>,
    dtype: String,
    dims: Vec<Option<String>>,
    /// When labels were used to select: a list for each axis that has them, or the one label taken
    /// on an axis that was dropped.
    #[schema(nullable = false)]
    coords: Option<BTreeMap<String, serde_json::Value>>,
    /// With `sparse=true`: the value wherever there is no entry.
    fill_value: Option<serde_json::Value>,
    /// With `sparse=true`: for each axis of the result, the position of each entry.
    #[schema(nullable = false)]
    indices: Option<Vec<Vec<serde_json::Value>>>,
    /// Nested lists, or one list of entries. Non-finite floats, integers beyond ±(2^53 − 1) and
    /// times are strings, and a complex number is `[re, im]`.
    data: serde_json::Value,
}

/// The arrays of `vars` as JSON.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes")]
struct JsonVariables {
    /// As in a slice.
    #[schema(nullable = false)]
    coords: Option<BTreeMap<String, serde_json::Value>>,
    /// Each has its `units` too.
    vars: BTreeMap<String, JsonSlice>,
}

pub struct SliceResponses;

impl IntoResponses for SliceResponses {
    fn responses() -> BTreeMap<String, RefOr<Response>> {
        let header = |text: &str| {
            HeaderBuilder::new()
                .schema(Some(Object::with_type(Type::String)))
                .description(Some(text))
                .build()
        };
        let mut values = ResponseBuilder::new()
            .description("The values")
            .header("X-Array-Shape", header("The result's shape, such as `3,4`"))
            .header("X-Array-Dtype", header("The result's type, such as `float32`"))
            .header(
                "X-Array-At",
                header(
                    "The label taken on each axis that `at` dropped, percent-encoded, \
                 such as `lat=41.0,lon=271.0`",
                ),
            )
            .header("Server-Timing", header("Milliseconds until the headers were sent"));
        for &format in Format::value_variants() {
            let mut content = ContentBuilder::new();
            if format == Format::Json {
                let example = json!({"shape": [2], "dtype": "float32", "dims": ["lon"],
                    "data": [12.5, "NaN"]});
                let [one, several] = ["JsonSlice", "JsonVariables"].map(Ref::from_schema_name);
                let either = OneOfBuilder::new().item(one).item(several);
                content = content.schema(Some(either)).example(Some(example));
            }
            values = values.content(format.media_type(), content.build());
        }
        let unchanged = Response::new("The answer still has the ETag in `If-None-Match`");
        let changed = Response::new("The answer has none of the ETags in `If-Match`");
        let responses = [("200", values.build()), ("304", unchanged), ("412", changed)];
        responses.into_iter().map(|(status, response)| (status.into(), response.into())).collect()
    }
}

/// The document, as JSON.
pub fn document() -> String {
    let mut document = Outline::openapi().merge_from(super::api().into_openapi());
    // The router's wildcard is not OpenAPI's syntax.
    let paths = std::mem::take(&mut document.paths.paths);
    document.paths.paths =
        paths.into_iter().map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    let components = document.components.get_or_insert_default();
    components
        .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme(
        "access_token",
        SecurityScheme::ApiKey(ApiKey::Query(ApiKeyValue::new(TOKEN_PARAMETER))),
    );
    document.to_pretty_json().expect("the document is plain data") + "\n"
}

/// Every link is relative, so that the pages work under a path prefix.
pub fn pages() -> Router<SharedApp> {
    let document = bytes::Bytes::from(document());
    Router::new()
        .route("/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], document)))
        .route("/docs", get(async || Redirect::to("docs/")))
        .route("/docs/", get(async || swagger_file("index.html")))
        .route("/docs/{file}", get(async |Path(file): Path<String>| swagger_file(&file)))
}

fn swagger_file(name: &str) -> Result<axum::response::Response> {
    let config = Config::from("../openapi.json").validator_url("none").try_it_out_enabled(true);
    let file = utoipa_swagger_ui::serve(name, config.use_base_layout().into()).ok().flatten();
    let file = file.ok_or_else(|| error!(NotFound, "the API docs have no such file"))?;
    Ok(([(CONTENT_TYPE, file.content_type)], file.bytes).into_response())
}
