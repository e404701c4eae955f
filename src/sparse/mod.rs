//! Sparse matrices and stacks of them, read as pieces through the engine from their 1-D arrays.
//!
//! A line is a row of a row-major matrix, or a column of a column-major one.

mod arithmetic;
mod batch;
mod describe;
mod group;
mod lines;
mod matrix;
mod mirror;
mod scan;
mod stack;
mod stored;
mod values;

use std::sync::Arc;

pub use matrix::Sparse;

use self::group::MatrixGroup;
use crate::error::Result;
use crate::format::{Content, Description, Probe};
use crate::grid::Axis;
use crate::read::{Engine, Reading};

/// The matrix or stack that the node at `key` is, if it is a group that holds one.
pub async fn open(
    engine: &Engine,
    probe: &Probe,
    key: &str,
    node: &Description,
) -> Result<Option<Sparse>> {
    let (probe, key, tree) = match &node.content {
        Content::Folder { store, prefix } => (&probe.on(store.clone()), prefix.as_str(), None),
        Content::Tree(tree) if node.format == "hdf5" => (probe, key, Some(tree)),
        _ => return Ok(None),
    };
    if let Some(layout) = node.attributes.get("sparse_blocks").filter(|_| tree.is_none()) {
        return stack::open(engine, probe, key, layout).await.map(Some);
    }
    let (group, reading) =
        (MatrixGroup { probe, key, tree }, Reading::for_metadata(engine, &probe.watch));
    let Some(matrix) = describe::matrix(&group, &reading, &node.attributes).await? else {
        return Ok(None);
    };
    let grid =
        matrix.info.shape.iter().map(|&extent| Axis::whole(extent)).collect::<Result<_>>()?;
    Ok(Some(Sparse { grid, codecs: matrix.codecs.clone(), values: Arc::new(matrix) }))
}
