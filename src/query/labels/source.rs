//! Finds the array that labels an axis: a CF coordinate variable, or the index of an AnnData table.

use std::sync::Arc;

use crate::catalog::{Node, Snapshot};
use crate::error::{Kind, Result};

/// The arrays that hold an axis's labels.
#[derive(Clone)]
pub struct Source {
    /// The axis's name.
    pub name: String,
    /// One element for each index.
    pub node: Arc<Node>,
    /// If present, those elements are positions in this array.
    pub categories: Option<Arc<Node>>,
}

fn encoding(node: &Node) -> Option<&str> {
    node.attributes().get("encoding-type")?.as_str()
}

async fn optional(snapshot: &Snapshot, path: &str) -> Result<Option<Arc<Node>>> {
    match snapshot.node(path).await {
        Err(error) if error.kind() == Kind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// Looks beside the array at `path`, and then in each group above it.
pub async fn find(
    snapshot: &Snapshot,
    path: &str,
    name: &str,
    extent: u64,
) -> Result<Option<Source>> {
    let groups = path.trim_end_matches('/').rmatch_indices('/').map(|(end, _)| &path[..end]);
    for (height, group) in groups.enumerate() {
        let path = format!("{group}/{name}");
        let Some(node) = optional(snapshot, &path).await? else { continue };
        let is_table = encoding(&node) == Some("dataframe");
        let (node, categories) =
            if is_table { index(snapshot, &path, &node).await? } else { (node, None) };
        let Some(info) = node.array.as_ref().map(|array| array.values.info()) else { continue };
        // Further up, a name alone could be a coincidence.
        let along = |dim: &Option<String>| dim.as_deref().map_or(height == 0, |dim| dim == name);
        if info.shape == [extent] && (is_table || along(&info.dims[0])) {
            return Ok(Some(Source { name: name.into(), node, categories }));
        }
    }
    Ok(None)
}

/// The index of the table at `path`, and its categories if it has them.
async fn index(
    snapshot: &Snapshot,
    path: &str,
    table: &Node,
) -> Result<(Arc<Node>, Option<Arc<Node>>)> {
    let column = table.attributes().get("_index").and_then(|name| name.as_str());
    let path = format!("{path}/{}", column.unwrap_or("_index"));
    let column = unwrapped(snapshot, &path).await?;
    if encoding(&column) != Some("categorical") {
        return Ok((column, None));
    }
    let codes = snapshot.node(&format!("{path}/codes")).await?;
    Ok((codes, Some(unwrapped(snapshot, &format!("{path}/categories")).await?)))
}

/// The node at `path`, or its values if it is a group that adds a mask to them.
async fn unwrapped(snapshot: &Snapshot, path: &str) -> Result<Arc<Node>> {
    let node = snapshot.node(path).await?;
    match encoding(&node).is_some_and(|name| name.starts_with("nullable-")) {
        true => snapshot.node(&format!("{path}/values")).await,
        false => Ok(node),
    }
}

/// The table that has a row for each element of the array at `path`; otherwise `path`.
async fn table_around<'a>(snapshot: &Snapshot, mut path: &'a str) -> Result<&'a str> {
    while let Some((parent, name)) = path.rsplit_once('/')
        && let Some(group) = optional(snapshot, parent).await?
        && let Some(kind) = encoding(&group)
        && (kind == "dataframe" || kind.starts_with("nullable-") || name == "codes")
    {
        path = parent;
    }
    Ok(path)
}

/// The names that an array's place in an AnnData group gives to its unnamed axes.
pub async fn implied_dims(
    snapshot: &Snapshot,
    path: &str,
    node: &Node,
) -> Result<Option<Vec<Option<String>>>> {
    let dims = &node.array()?.values.info().dims;
    if dims.iter().any(Option::is_some) || encoding(node).is_none() {
        return Ok(None);
    }
    let whole = Box::pin(table_around(snapshot, path.trim_end_matches('/'))).await?;
    let Some((parent, name)) = whole.rsplit_once('/') else { return Ok(None) };
    let (above, group) = parent.rsplit_once('/').unwrap_or_default();
    let (root, names): (_, &[&str]) = match (group, name) {
        ("layers", _) | ("raw", "X") => (above, &["obs", "var"]),
        ("obsm" | "obsp", _) => (above, &["obs"]),
        ("varm" | "varp", _) => (above, &["var"]),
        (_, "X") => (parent, &["obs", "var"]),
        (_, "obs") => (parent, &["obs"]),
        (_, "var") => (parent, &["var"]),
        _ => return Ok(None),
    };
    let root = Box::pin(optional(snapshot, root)).await?;
    let is_anndata = root.is_some_and(|root| matches!(encoding(&root), Some("anndata" | "raw")));
    let named = (0..dims.len()).map(|axis| names.get(axis).map(|&name| name.into()));
    Ok(is_anndata.then(|| named.collect()))
}
