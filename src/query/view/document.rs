//! A node's `zarr.json`.

use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};

use super::grid::chunk_shape;
use super::{attributes, spelling};
use crate::catalog::{Node, Snapshot};
use crate::error::{Error, Kind, Result};
use crate::output::UniqueNames;
use crate::query::labels;
use crate::store::join;

/// A group with more below it than this has no consolidated metadata.
const MOST_NODES: usize = 2000;
const MOST_BYTES: usize = 16 << 20;
/// How many groups are listed at once.
const LISTINGS: usize = 8;

/// The document, with those of all descendants if it is a group's.
pub async fn complete(snapshot: &Snapshot, path: &str) -> Result<Vec<u8>> {
    let node = snapshot.node(path).await?;
    let mut document = own(snapshot, path, &node).await?;
    if node.array.is_none()
        && let Some(documents) = descendants(snapshot, path).await?
    {
        document["consolidated_metadata"] = consolidated(documents);
    }
    Ok(document.to_string().into())
}

fn consolidated(documents: Map<String, Value>) -> Value {
    let mut member = json!({"kind": "inline", "must_understand": false});
    member["metadata"] = documents.into();
    member
}

async fn own(snapshot: &Snapshot, path: &str, node: &Node) -> Result<Value> {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
    let Some(array) = &node.array else {
        let attributes = attributes::of_group(node.attributes(), name);
        return Ok(json!({"zarr_format": 3, "node_type": "group", "attributes": attributes}));
    };
    let (info, chunk_shape) = (array.values.info(), chunk_shape(node, array));
    let mut document = json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": info.shape,
        "data_type": spelling::data_type(&info.dtype)?,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": spelling::fill_value(&info.dtype, &info.fill)?,
        "codecs": spelling::codecs(&info.dtype),
        "attributes": attributes::of_array(node.attributes(), array),
    });
    let implied = labels::implied_dims(snapshot, path, node).await?;
    let dims = implied.as_ref().unwrap_or(&info.dims);
    if dims.iter().any(Option::is_some) {
        // TensorStore refuses a name that repeats, as on a covariance matrix.
        let mut names = UniqueNames::default();
        document["dimension_names"] =
            dims.iter().map(|dim| dim.as_deref().map(|name| names.claim(name))).collect();
    } else if node.description.format == "zarr2"
        && let Some(group) = unless_unreadable(snapshot.node(parent).await)?
        && let Some(names) = attributes::ome_axes(group.attributes(), name)
        && names.len() == info.dims.len()
    {
        document["dimension_names"] = json!(names);
    }
    Ok(document)
}

/// `None` for what cannot be read. A failure that may pass stays one, and changes no document.
fn unless_unreadable<T>(outcome: Result<T>) -> Result<Option<T>> {
    let may_pass = |error: &Error| {
        matches!(error.kind(), Kind::StoreFailed | Kind::StoreTimeout | Kind::Changed)
    };
    outcome.map(Some).or_else(|error| if may_pass(&error) { Err(error) } else { Ok(None) })
}

/// The documents below a group by relative path, or `None` unless they are all of them.
async fn descendants(snapshot: &Snapshot, root: &str) -> Result<Option<Map<String, Value>>> {
    let (mut documents, mut bytes, mut groups) = (Map::new(), 0, vec![String::new()]);
    while !groups.is_empty() {
        let room = MOST_NODES + 1 - documents.len();
        let list = |group: String| async move {
            let children = snapshot.children(&format!("{root}/{group}"), None, room).await;
            (group, children)
        };
        let mut level = stream::iter(std::mem::take(&mut groups)).map(list).buffered(LISTINGS);
        while let Some((group, children)) = level.next().await {
            // A bucket that may be read but not listed is no reason to fail.
            let Some(children) = children.ok().filter(|page| page.listable && page.next.is_none())
            else {
                return Ok(None);
            };
            for (name, node) in children.nodes {
                let Some(node) = unless_unreadable(node)? else { return Ok(None) };
                let path = join(&group, &name);
                let document = own(snapshot, &join(root, &path), &node).await;
                let Some(mut document) = unless_unreadable(document)? else { return Ok(None) };
                if node.array.is_none() {
                    // As zarr-python writes it: the group's children are in the one flat list.
                    document["consolidated_metadata"] = consolidated(Map::new());
                    groups.push(path.clone());
                }
                bytes += document.to_string().len();
                documents.insert(path, document);
                if documents.len() > MOST_NODES || bytes > MOST_BYTES {
                    return Ok(None);
                }
            }
        }
    }
    Ok(Some(documents))
}
