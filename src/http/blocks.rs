//! `/v1/blocks`: a selection cut into parts that can be read one by one.

use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};

use super::SharedApp;
use super::access::AllowedPath;
use super::openapi::NodePath;
use super::parameters::{Page, Parameters};
use super::problem::Problems;
use super::respond::Reply;
use crate::config::Size;
use crate::error::{Result, ensure, error, excerpt};
use crate::query::{Block, Blocks, Query, Request};
use crate::read::WHOLE_ANSWER;

/// A page ends early once its `sel` strings, which may hold long lists, are this long.
const MOST_TEXT: usize = 4 << 20;

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Cutting {
    /// The selection, as in `/v1/slice`.
    #[param(example = ":,10:20")]
    sel: Option<String>,
    /// The selection by label, as in `/v1/slice`.
    #[serde(default)]
    #[param(required = false)]
    at: Vec<String>,
    /// The most bytes of values in a block, unless one chunk holds more.
    #[param(default = "16MiB", example = "1MiB")]
    size: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(example = json!({
    "shape": [366, 10, 180], "dtype": "float32", "dims": ["time", "lat", "lon"], "next": "121.0.0",
    "blocks": [{"sel": "0:121,10:20,0:180", "offset": [0, 0, 0], "shape": [121, 10, 180]}]
}))]
struct BlockPage {
    /// The shape of the whole result.
    shape: Vec<u64>,
    dtype: String,
    dims: Vec<Option<String>>,
    blocks: Vec<Block>,
    next: Option<String>,
}

fn page_of(query: Query, size: u64, page: &Page) -> Result<BlockPage> {
    let (values, selection) = &query.stored;
    let all = Blocks::new(values.tiles(), selection, size / query.result.0.element_weight());
    let mut rest = page.resume(all, Blocks::resume)?;
    let (mut blocks, mut text) = (Vec::new(), 0);
    while blocks.len() < page.limit()
        && text < MOST_TEXT
        && let Some(block) = rest.next()
    {
        text += block.sel.len();
        blocks.push(block);
    }
    let (header, next) = (query.header, rest.into_corner().map(Page::cursor_at));
    Ok(BlockPage {
        dtype: header.dtype.to_string(),
        shape: header.shape,
        dims: header.dims,
        blocks,
        next,
    })
}

/// Cut a selection into blocks
///
/// The blocks cover the selection exactly once, and no two of them read the same chunk.
#[utoipa::path(
    get,
    path = "/v1/blocks/{*path}",
    tag = "values",
    params(NodePath, Cutting, Page),
    responses(
        (status = 200, description = "A page of blocks, in C order", body = BlockPage),
        Problems
    )
)]
pub async fn blocks(
    State(app): State<SharedApp>,
    target: AllowedPath,
    mut parameters: Parameters,
    reply: Reply,
) -> Result<Response> {
    let page = parameters.page()?;
    let Cutting { sel, at, size } = parameters.parse()?;
    let size = size.map(|text| text.parse::<Size>()).transpose();
    let size = size.map_err(|cause| error!(BadRequest, "size: {}", excerpt(cause)))?;
    let size = size.map_or(WHOLE_ANSWER, |size| size.0);
    ensure!(size > 0, BadRequest, "size: it must be at least 1 byte");
    let (engine, request) = (&app.service.engine, Request { sel, at, ..Request::default() });
    let query = Query::resolve(&app.service.catalog, &target.path, &request).await?;
    let document = engine.run(async move { page_of(query, size, &page) }).await?;
    reply.json(target.cache_control, &document).await
}
