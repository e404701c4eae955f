//! `/v1/plan`: what a slice would cost.

use axum::extract::State;
use axum::response::Response;
use serde::Serialize;

use super::SharedApp;
use super::access::AllowedPath;
use super::openapi::NodePath;
use super::parameters::{Page, Parameters};
use super::problem::Problems;
use super::respond::Reply;
use crate::catalog::Snapshot;
use crate::error::Result;
use crate::grid::{Place, Places, Take};
use crate::query::{Request, variables};
use crate::read::{Plan, Work};

const MOST_MEMBERS: usize = 100_000;

#[derive(Serialize, utoipa::ToSchema)]
#[schema(example = json!({
    "shape": [180], "dtype": "float32", "dims": ["lon"], "chunk_count": 3,
    "spans": [[0, 1], [0, 1], [0, 180]],
    "bytes_to_decode": 535680, "bytes_to_return": 720, "refused": null, "next": "0.0.76",
    "chunks": [{"index": [0, 0, 0], "origin": [0, 0, 0], "shape": [31, 24, 76]}]
}))]
struct SlicePlan {
    shape: Vec<u64>,
    dtype: String,
    dims: Vec<Option<String>>,
    /// For each stored axis, the start and stop of the shortest range that holds what is selected.
    spans: Vec<[u64; 2]>,
    /// Chunks or subchunks read. One that is cut by the memory budget counts once per cut.
    chunk_count: u64,
    /// Their decoded size. Partial decoding and the cache may make the real work less.
    bytes_to_decode: u64,
    /// The size of the result as packed values.
    bytes_to_return: u64,
    /// The limit that the slice would be refused for.
    refused: Option<String>,
    /// For a collection, the members that the read touches, or the first 100,000 of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    members: Option<Vec<String>>,
    chunks: Vec<TouchedChunk>,
    next: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct TouchedChunk {
    /// Its place in the grid of chunks, or of subchunks if the array is sharded.
    index: Vec<u64>,
    /// Its first element.
    origin: Vec<u64>,
    /// Its shape inside the array.
    shape: Vec<u64>,
}

impl From<Place> for TouchedChunk {
    fn from(place: Place) -> Self {
        let origin = place.0.iter().map(|hit| hit.start).collect();
        Self { index: place.cell().to_vec(), origin, shape: place.clipped().to_vec() }
    }
}

fn span(take: &Take) -> [u64; 2] {
    if take.len() == 0 { [0, 0] } else { [take.source(0), take.last_source() + 1] }
}

/// What a slice would cost
///
/// No chunk of the array is read. With `vars`, the counts are those of all the arrays, and the
/// shape and chunks are those of the first.
#[utoipa::path(
    get,
    path = "/v1/plan/{*path}",
    tag = "values",
    params(NodePath, Request, Page),
    responses((status = 200, description = "The plan", body = SlicePlan), Problems)
)]
pub async fn plan(
    State(app): State<SharedApp>,
    target: AllowedPath,
    mut parameters: Parameters,
    reply: Reply,
) -> Result<Response> {
    let page = parameters.page()?;
    let (engine, request) = (&app.service.engine, parameters.parse::<Request>()?);
    let (path, asked) = (&target.path, &request);
    let resolve = |snapshot: Snapshot| async move {
        let mut queries = variables::queries(&snapshot, path, asked).await?;
        let plans = queries.iter().map(|(_, query)| &query.plan);
        let work: Work = plans.clone().map(Plan::work).sum();
        let bytes = plans.map(Plan::bytes).fold(0, u64::saturating_add);
        // Entries are counted as they are read, so the dense size does not matter to them.
        let checked = match asked.sparse {
            Some(true) => work.checked(&engine.options),
            _ => variables::checked_work(&snapshot, &queries),
        };
        let (_, first) = queries.swap_remove(0);
        Ok((snapshot.node(&first.variable().path).await?, first, work, bytes, checked))
    };
    let (node, query, work, bytes, checked) = app.service.catalog.read(resolve).await?;
    let (values, selection) = &query.stored;
    let mut places =
        page.resume(Places::new(values.tiles(), &selection.takes()), Places::resume)?;
    let chunks = places.by_ref().take(page.limit()).map(TouchedChunk::from).collect();
    let next = places.next().map(|place| Page::cursor_at(place.0.iter().map(|hit| hit.start)));
    let plan = SlicePlan {
        members: node.members(&selection.takes(), MOST_MEMBERS),
        dtype: query.header.dtype.to_string(),
        shape: query.header.shape,
        dims: query.header.dims,
        spans: selection.takes().iter().map(span).collect(),
        chunk_count: work.chunks,
        bytes_to_decode: work.bytes,
        bytes_to_return: bytes,
        refused: checked.err().map(|error| error.to_string()),
        chunks,
        next,
    };
    reply.json(target.cache_control, &plan).await
}
