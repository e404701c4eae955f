//! `/v1/nodes`: sources, groups and arrays.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderValue;
use axum::response::Response;
use serde::Serialize;
use serde_json::Value;

use super::SharedApp;
use super::access::{AllowedPath, Caller};
use super::openapi::NodePath;
use super::parameters::{Page, Parameters};
use super::problem::Problems;
use super::respond::Reply;
use crate::array::Attributes;
use crate::array::spelling;
use crate::catalog::{Children, Node, Overview, Snapshot};
use crate::dataset::pyramid::{self, Pyramid};
use crate::dataset::{Summary, Variable, cf, is_variable, unless_unreadable};
use crate::error::{Result, error};
use crate::format::zarr::grid::spell;
use crate::output::npy;

/// How long the list of sources waits for any one of them.
const SOURCE_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
enum NodeKind {
    Group,
    Array,
    Unreadable,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(example = json!({
    "kind": "array", "format": "zarr3", "attributes": {"units": "degC"}, "shape": [366, 90, 180],
    "dtype": "float32", "stored_dtype": "float32", "numpy_dtype": "<f4",
    "dims": ["time", "lat", "lon"], "fill_value": "NaN",
    "chunk_shapes": [[31, 29, 31, 30, 31, 30, [31, 2], 30, 31, 30, 31], [24, 38, 28], [76, 44, 60]],
    "subchunk_shapes": [], "codecs": [{"name": "bytes"}, {"name": "zstd"}], "sparse": false,
    "units": "degC", "axes": [
        {"name": "time", "length": 366, "role": "time"},
        {"name": "lat", "length": 90, "role": "latitude", "units": "degrees_north", "coordinate": {
            "path": "demo/climate.zarr/lat", "dtype": "float32", "first": -89, "last": 89, "min": -89, "max": 89
        }},
        {"name": "lon", "length": 180, "role": "longitude"}
    ]
}))]
struct NodeDocument<'a> {
    kind: NodeKind,
    /// How it is stored, such as `zarr3`, `zarr2` or `folder`.
    format: &'static str,
    #[schema(value_type = Object)]
    attributes: &'a Attributes,
    /// What it is made of, if it is the root of a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    collection: Option<&'a Overview>,
    #[serde(flatten)]
    details: Details,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(untagged)]
enum Details {
    Array(Box<ArrayDetails>),
    Group(GroupDetails),
}

#[derive(Serialize, utoipa::ToSchema)]
struct ArrayDetails {
    shape: Vec<u64>,
    /// The Zarr v3 name of the type that a slice returns by default.
    dtype: String,
    /// The type with `decode=false`.
    stored_dtype: String,
    /// NumPy's spelling of `dtype`, with its length, unit or fields.
    numpy_dtype: Option<String>,
    dims: Vec<Option<String>>,
    /// The stored value of an absent chunk.
    fill_value: Value,
    /// For each axis, the lengths of its chunks or shards; `[length, count]` is a run.
    chunk_shapes: Vec<Value>,
    /// The subchunk shape at each level of sharding. Subchunks count from their shard's corner.
    subchunk_shapes: Vec<Vec<u64>>,
    codecs: Vec<Value>,
    sparse: bool,
    #[serde(flatten)]
    summary: Summary,
}

#[derive(Serialize, utoipa::ToSchema)]
struct GroupDetails {
    children: Vec<Child>,
    next: Option<String>,
    /// If false, the store cannot list, and children that are not shown can still be read by name.
    listable: bool,
    /// The levels, if it is a multiscale image. A slice of the group reads the finest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pyramid: Option<Pyramid>,
}

#[derive(Serialize, utoipa::ToSchema)]
struct Child {
    name: String,
    kind: NodeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    format: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shape: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stored_dtype: Option<String>,
    /// The names of its axes, if it stores them itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    dims: Option<Vec<Option<String>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    units: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    long_name: Option<String>,
    /// Why it cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

fn kind(node: &Node) -> NodeKind {
    if is_variable(node) { NodeKind::Array } else { NodeKind::Group }
}

impl ArrayDetails {
    fn new(variable: &Variable, summary: Summary) -> Result<Self> {
        let (array, dtype) = (variable.array(), &variable.dtype());
        let info = array.values.info();
        Ok(Self {
            shape: info.shape.clone(),
            dtype: dtype.to_string(),
            stored_dtype: info.dtype.to_string(),
            numpy_dtype: dtype.numpy().or_else(|| npy::descr(dtype)),
            dims: variable.dims.clone(),
            fill_value: spelling::value(&info.dtype, &info.fill[..info.dtype.size()], &info.fill)?,
            chunk_shapes: array.grid.iter().map(spell).collect(),
            subchunk_shapes: array.subchunks.clone(),
            codecs: array.codecs.clone(),
            sparse: array.sparse,
            summary,
        })
    }
}

impl Details {
    fn of_group(Children { nodes, next, listable }: Children, pyramid: Option<Pyramid>) -> Self {
        let child = |(name, node): (String, Result<Arc<Node>>)| {
            let info = node
                .as_ref()
                .ok()
                .and_then(|node| node.array.as_ref())
                .map(|array| array.values.info());
            let text = |name| Some(cf::text(node.as_ref().ok()?.attributes(), name)?.into());
            Child {
                name,
                kind: node.as_deref().map_or(NodeKind::Unreadable, kind),
                format: node.as_ref().ok().map(|node| node.description.format),
                shape: info.map(|info| info.shape.clone()),
                stored_dtype: info.map(|info| info.dtype.to_string()),
                dims: info
                    .map(|info| info.dims.clone())
                    .filter(|dims| dims.iter().any(Option::is_some)),
                units: text("units"),
                long_name: text("long_name"),
                error: node.as_ref().err().map(ToString::to_string),
            }
        };
        Self::Group(GroupDetails {
            children: nodes.into_iter().map(child).collect(),
            next,
            listable,
            pyramid,
        })
    }
}

/// List the sources
#[utoipa::path(
    get,
    path = "/v1/nodes",
    tag = "nodes",
    params(Page),
    responses(
        (status = 200, description = "A group of the sources that the caller may see",
            body = NodeDocument),
        Problems
    )
)]
pub async fn sources(
    State(app): State<SharedApp>,
    caller: Caller,
    mut parameters: Parameters,
    reply: Reply,
) -> Result<Response> {
    let catalog = &app.service.catalog;
    let mut names: Vec<_> = catalog
        .sources()
        .iter()
        .filter(|(_, source)| caller.may_see(&app, source))
        .map(|(name, _)| name)
        .collect();
    if names.is_empty() {
        return Err(caller.refusal(&app, ""));
    }
    let page = parameters.page()?;
    parameters.finish()?;
    names.retain(|&name| page.cursor.as_ref().is_none_or(|after| name > after));
    let next = (names.len() > page.limit()).then(|| names[page.limit() - 1].clone());
    let open = async |name: &String| {
        let node = tokio::time::timeout(SOURCE_PATIENCE, catalog.glance(name)).await;
        (
            name.clone(),
            node.unwrap_or_else(|_| Err(error!(StoreTimeout, "the store is slow to answer"))),
        )
    };
    let nodes = futures::future::join_all(names.into_iter().take(page.limit()).map(open)).await;
    let details = Details::of_group(Children { nodes, next, listable: true }, None);
    let document = NodeDocument {
        kind: NodeKind::Group,
        format: "sources",
        attributes: &Attributes::new(),
        collection: None,
        details,
    };
    reply.json(HeaderValue::from_static("private, no-cache"), &document).await
}

/// Describe a group or an array
#[utoipa::path(
    get,
    path = "/v1/nodes/{*path}",
    tag = "nodes",
    params(NodePath, Page),
    responses((status = 200, description = "The node", body = NodeDocument), Problems)
)]
pub async fn node(
    State(app): State<SharedApp>,
    target: AllowedPath,
    mut parameters: Parameters,
    reply: Reply,
) -> Result<Response> {
    let page = parameters.page()?;
    parameters.finish()?;
    let (path, page) = (&target.path, &page);
    let attempt = |snapshot: Snapshot| async move {
        let node = snapshot.node(path).await?;
        let details = if is_variable(&node) {
            let variable = Variable::open(&snapshot, path).await?;
            let summary = Summary::of(&snapshot, &variable).await?;
            Details::Array(ArrayDetails::new(&variable, summary)?.into())
        } else {
            let children = snapshot.children(path, page.cursor.clone(), page.limit());
            let (children, pyramid) = futures::join!(children, pyramid::of(&snapshot, path, &node));
            Details::of_group(children?, unless_unreadable(pyramid)?)
        };
        Ok((node, details))
    };
    let (node, details) = app.service.catalog.read(attempt).await?;
    let document = NodeDocument {
        kind: kind(&node),
        format: node.description.format,
        attributes: node.attributes(),
        collection: node.overview(),
        details,
    };
    reply.json(target.cache_control, &document).await
}
