//! Sparse matrices and stacks of them, read as pieces through the engine from their 1-D arrays.
//!
//! A line is a row of a row-major matrix, or a column of a column-major one.

mod arithmetic;
mod batch;
mod describe;
mod lines;
mod matrix;
mod mirror;
mod scan;
mod stack;

use std::sync::Arc;

use serde_json::Value;

use crate::error::Result;
use crate::format::{Content, Description, Probe};
use crate::grid::Axis;
use crate::read::{Engine, Reading, SharedValues};

/// A group that is served as a 2-D array.
pub struct Sparse {
    pub values: SharedValues,
    /// The blocks of a stack. A single matrix is one block.
    pub grid: Vec<Axis>,
    /// How it is stored, to show to users.
    pub codecs: Vec<Value>,
}

/// The matrix or stack that `group` is, if its attributes say that it is one.
pub async fn open(engine: &Engine, probe: &Probe, group: &Description) -> Result<Option<Sparse>> {
    let Content::Folder { store, prefix } = &group.content else { return Ok(None) };
    let probe = probe.on(store.clone());
    if let Some(layout) = group.attributes.get("sparse_blocks") {
        return stack::open(engine, &probe, prefix, layout).await.map(Some);
    }
    let Some(matrix) = describe::matrix(
        &probe,
        &Reading::for_metadata(engine, &probe.watch),
        prefix,
        &group.attributes,
    )
    .await?
    else {
        return Ok(None);
    };
    let grid =
        matrix.info.shape.iter().map(|&extent| Axis::whole(extent)).collect::<Result<_>>()?;
    Ok(Some(Sparse { grid, codecs: matrix.codecs.clone(), values: Arc::new(matrix) }))
}
