//! Every spelling of a chunk grid, as run-length axes.

use serde_json::{Value, json};

use crate::array::Attributes;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::json;
use crate::grid::Axis;

pub(super) fn from_v3(name: &str, members: &Attributes, shape: &[u64]) -> Result<Vec<Axis>> {
    let edges = |key: &str| members.get(key).ok_or_else(|| error!(Damaged, "'{key}' is missing"));
    let uniform = || regular(&json::required::<Vec<u64>>(members, "chunk_shape")?, shape);
    match name {
        "regular" => uniform(),
        "zarrs.regular_bounded" => uniform()?.iter().map(Axis::clipped).collect(),
        "rectangular" => rectilinear(edges("chunk_shape")?, shape),
        "rectilinear" => match json::optional::<String>(members, "kind")?.as_deref() {
            None | Some("inline") => rectilinear(edges("chunk_shapes")?, shape),
            Some(kind) => {
                bail!(Unsupported, "rectilinear grids of kind '{kind}' are not supported")
            }
        },
        other => bail!(Unsupported, "the chunk grid '{other}' is not supported"),
    }
}

fn per_axis<T>(
    given: &[T],
    shape: &[u64],
    axis: impl Fn(&T, u64) -> Result<Axis>,
) -> Result<Vec<Axis>> {
    let (count, rank) = (given.len(), shape.len());
    ensure!(count == rank, Damaged, "the chunks have {count} axes, and the array has {rank}");
    (0..rank)
        .map(|n| axis(&given[n], shape[n]).map_err(|error| error.at(format_args!("axis {n}"))))
        .collect()
}

pub fn regular(chunks: &[u64], shape: &[u64]) -> Result<Vec<Axis>> {
    per_axis(chunks, shape, |&edge, extent| Axis::regular(extent, edge))
}

/// Each axis is an edge that repeats, or a list of edges and `[edge, count]` runs.
pub fn rectilinear(chunk_shapes: &Value, shape: &[u64]) -> Result<Vec<Axis>> {
    let number = |value: &Value| {
        value.as_u64().ok_or_else(|| error!(Damaged, "{} is not a length", excerpt(value)))
    };
    let run = |item: &Value| match item.as_array().map(Vec::as_slice) {
        Some([edge, count]) => Ok((number(edge)?, number(count)?)),
        _ => Ok((number(item)?, 1)),
    };
    let Value::Array(axes) = chunk_shapes else {
        bail!(Damaged, "the chunk shapes are not a list")
    };
    per_axis(axes, shape, |edges, extent| match edges {
        Value::Array(items) => {
            Axis::new(extent, items.iter().map(run).collect::<Result<Vec<_>>>()?)
        }
        edge => Axis::regular(extent, number(edge)?),
    })
}

/// The run-length spelling of an axis.
pub fn spell(axis: &Axis) -> Value {
    let runs = axis.runs().filter(|&(_, count)| count > 0);
    runs.map(|(edge, count)| if count == 1 { json!(edge) } else { json!([edge, count]) }).collect()
}
