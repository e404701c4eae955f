//! Chunks in B-trees, whose keys are cells in C order.

use super::super::btree::{Node1, Tree2, partition_point};
use super::super::file::{Hdf5, Kept, all};
use super::{Descent, FoundChunk, StoredChunk, descend};
use crate::array::numbers;
use crate::error::{Result, ensure};

/// A key of version 1 is a chunk's length and mask, its first element, and a zero.
pub async fn version1(h5: &Hdf5, root: u64, edges: &[u64], cells: &[&[u64]]) -> Result<FoundChunk> {
    let key_len = 16 + 8 * edges.len();
    fn corner(node: &Node1, n: usize) -> impl Iterator<Item = u64> {
        let key = node.key(n);
        numbers(&key[8..key.len() - 8])
    }
    let read = |(address, _): (u64, Option<u8>)| {
        h5.cached(Kept::ChunkNode, address, key_len as u64, async move {
            let node = Node1::read(h5, address, 1, key_len).await?;
            // These nodes have no checksum, and a damaged key would turn a chunk into fill.
            let sane = (0..node.len).all(|n| {
                corner(&node, n).zip(edges).all(|(at, &edge)| at.is_multiple_of(edge))
                    && (n == 0 || corner(&node, n - 1).lt(corner(&node, n)))
            });
            ensure!(sane, Damaged, "the keys of the B-tree node at {address} are not valid");
            let footprint = node.footprint();
            Ok((node, footprint))
        })
    };
    descend((root, None), cells.len(), read, |(_, parent), node, cell| {
        node.check_below(parent)?;
        let wanted = || cells[cell].iter().zip(edges).map(|(n, edge)| n * edge);
        let after = partition_point(node.len, |n| corner(node, n).le(wanted()));
        Ok(match after.checked_sub(1) {
            Some(n) if node.level > 0 => Descent::Below((node.child(h5, n)?, Some(node.level))),
            Some(n) if corner(node, n).eq(wanted()) => {
                let mut key = h5.cursor(node.key(n));
                let (len, mask) = (Some(key.uint(4)?), key.u32()?);
                Descent::Found(Some(StoredChunk { address: node.child(h5, n)?, len, mask }))
            }
            _ => Descent::Found(None),
        })
    })
    .await
}

/// Reads the root of a tree of version 1 and, if they are few, its children.
pub async fn top(h5: Hdf5, root: u64, rank: usize) -> Result<()> {
    const FEW: usize = 8;
    let read = |address| Node1::read(&h5, address, 1, 8 + 8 * rank);
    let root = read(root).await?;
    if root.level > 0 && root.len <= FEW {
        let children = (0..root.len).map(|n| root.child(&h5, n)).collect::<Result<Vec<_>>>()?;
        all(children.into_iter().map(read)).await?;
    }
    Ok(())
}

/// A record of version 2 is an entry, and then its cell.
pub async fn version2(
    h5: &Hdf5,
    address: u64,
    rank: usize,
    cells: &[&[u64]],
) -> Result<FoundChunk> {
    let tree = Tree2::open(h5, address).await?;
    let sane = matches!(tree.kind, 10 | 11) && tree.record > 8 * rank;
    ensure!(sane, Damaged, "the B-tree at {address} is not one of these chunks");
    let Some(root) = tree.root else { return Ok(vec![None; cells.len()]) };
    let entry = tree.record - 8 * rank;
    let read = |pointer| tree.node(h5, pointer);
    descend(root, cells.len(), read, |_, node, cell| {
        let order =
            |n| numbers::<u64>(&tree.record(node, n)[entry..]).cmp(cells[cell].iter().copied());
        let n = partition_point(node.len, |n| order(n).is_lt());
        if n < node.len && order(n).is_eq() {
            return StoredChunk::parse(h5.cursor(&tree.record(node, n)[..entry]))
                .map(Descent::Found);
        }
        Ok(tree.child(h5, node, n)?.map_or(Descent::Found(None), Descent::Below))
    })
    .await
}
