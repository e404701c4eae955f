//! The view's chunk shape.
//!
//! Clients keep it while the array grows, so it follows only what an append leaves alone: the type
//! and the first stored chunk, and never the shape.

use crate::array::varlen;
use crate::grid::volume;
use crate::memory::{KIB, MIB};
use crate::views::served::Served;

/// Smaller chunks are joined, since a request costs about as much as sending this.
const SMALLEST: u64 = 64 * KIB;
/// Larger chunks are split.
const LARGEST: u64 = 8 * MIB;
/// The size aimed for where there are no stored chunks to follow.
const FREE: u64 = MIB;
/// A sparse matrix has no chunks of rows and columns.
const SPARSE_EDGE: u64 = 512;

pub fn chunk_shape(served: &Served) -> Vec<u64> {
    let (node, array) = (&served.variable.node, served.variable.array());
    let dtype = &served.values.info().dtype;
    let item = if dtype.is_varlen() { varlen::TYPICAL } else { dtype.size() } as u64;
    if array.sparse {
        return vec![SPARSE_EDGE; array.values.info().shape.len()];
    }
    let mut edges: Vec<_> = array.grid.iter().map(|axis| axis.locate(0).edge).collect();
    for subchunk in &array.subchunks {
        edges.iter_mut().zip(subchunk).for_each(|(edge, &inner)| *edge = inner.min(*edge));
    }
    // An ASDF array is one block, which grows along its first axis.
    if node.description.format == "asdf"
        && let [rows, rest @ ..] = &mut edges[..]
    {
        *rows = 1 << (FREE / bytes(rest, item)).max(1).ilog2();
    }
    resized(edges, item)
}

fn bytes(edges: &[u64], item: u64) -> u64 {
    volume(edges.iter().copied().chain([item]))
}

/// Joins whole chunks, or splits one along its leading axes, into equal parts where it can.
fn resized(mut edges: Vec<u64>, item: u64) -> Vec<u64> {
    while bytes(&edges, item) < SMALLEST
        && let Some(shortest) = edges.iter_mut().min()
    {
        *shortest *= 2;
    }
    while bytes(&edges, item) > LARGEST
        && let Some(edge) = edges.iter_mut().find(|edge| **edge > 1)
    {
        let parts = [2, 3, 5, 7].into_iter().find(|&parts| edge.is_multiple_of(parts));
        *edge = edge.div_ceil(parts.unwrap_or(2));
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_are_kept_joined_or_split() {
        assert_eq!(resized(vec![31, 90, 180], 4), [31, 90, 180]);
        assert_eq!(resized(vec![1, 720], 4), [32, 720]);
        assert_eq!(resized(vec![10, 10], 4), [160, 160]);
        assert_eq!(resized(vec![45, 1000, 1000], 2), [1, 1000, 1000]);
        assert_eq!(resized(vec![1 << 61, 1 << 61], 8), [1, 1 << 20]);
        assert_eq!(resized(vec![3], 16 * MIB), [1]);
        assert_eq!(resized(vec![], 1), [0; 0]);
    }
}
