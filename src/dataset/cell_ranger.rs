//! Cell Ranger's matrix, which keeps the labels of its axes inside its own group.

use crate::catalog::Node;

/// The path of the labels of the axis `name`, if the node at `path` is such a matrix.
pub fn labels(node: &Node, path: &str, name: &str) -> Option<String> {
    let inside = match name {
        "barcodes" | "genes" => name,
        "features" => "features/id",
        _ => return None,
    };
    node.array.as_ref()?.sparse.then(|| format!("{path}/{inside}"))
}
