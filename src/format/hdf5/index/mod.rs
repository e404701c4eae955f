//! The six indexes of chunks. A search reads only the paths that lead to the cells it is given.

mod arrays;
mod trees;

use super::cursor::Cursor;
use super::file::{Hdf5, all};
use crate::error::{Result, bail, ensure};

pub enum ChunkIndex {
    Single(StoredChunk),
    /// Every chunk is there, unfiltered, from this address on.
    Implicit(u64),
    FixedArray(u64),
    ExtensibleArray(u64),
    Tree1(u64),
    Tree2(u64),
}

#[derive(Clone, Copy)]
pub struct StoredChunk {
    pub address: u64,
    /// None if the chunk has no filters.
    pub len: Option<u64>,
    /// A bit for each filter that the chunk skipped.
    pub mask: u32,
}

impl StoredChunk {
    pub fn plain(address: u64) -> Self {
        Self { address, len: None, mask: 0 }
    }

    /// Reads an entry that is an address and, with filters, a length of any width and a mask.
    fn parse(mut entry: Cursor) -> Result<Option<Self>> {
        let Some(address) = entry.optional_address()? else { return Ok(None) };
        Ok(Some(match entry.rest().len() {
            0 => Self::plain(address),
            rest @ 5.. => Self { address, len: Some(entry.uint(rest - 4)?), mask: entry.u32()? },
            _ => bail!(Damaged, "the entries of its chunk index have the wrong size"),
        }))
    }
}

/// What an index knows of its dataset.
pub struct DatasetGeometry<'a> {
    pub edges: &'a [u64],
    /// How far each axis may grow, in elements.
    pub most: &'a [Option<u64>],
    /// The bytes of a chunk before its filters.
    pub chunk_len: u64,
}

impl DatasetGeometry<'_> {
    /// Numbers cells in C order over the largest grid, with the unlimited axis moved first.
    fn numbers(&self, cells: &[&[u64]], unlimited_axes: usize) -> Result<Vec<u64>> {
        let unlimited = self.most.iter().filter(|most| most.is_none()).count();
        ensure!(unlimited == unlimited_axes, Damaged, "its chunk index does not suit its shape");
        let (mut strides, mut count) = (vec![None; self.edges.len()], 1u64);
        for (axis, most) in self.most.iter().enumerate().rev() {
            if let Some(most) = most {
                strides[axis] = Some(count);
                count = count.saturating_mul(most.div_ceil(self.edges[axis]));
            }
        }
        let number = |cell: &&[u64]| {
            let terms =
                cell.iter().zip(&strides).map(|(n, by)| n.saturating_mul(by.unwrap_or(count)));
            terms.fold(0, u64::saturating_add)
        };
        Ok(cells.iter().map(number).collect())
    }
}

type FoundChunk = Vec<Option<StoredChunk>>;

impl ChunkIndex {
    /// Starts to fetch the top of a remote index, whose keys have `rank` numbers, without waiting.
    pub fn read_ahead(&self, h5: &Hdf5, rank: usize) {
        if let Self::Tree1(root) = *self
            && h5.file.origin().remote
        {
            // A failure shows again when a chunk is looked for.
            tokio::spawn(trees::top(h5.clone(), root, rank));
        }
    }

    /// Where each cell's chunk is, if it was written. The cells lie inside the dataset.
    pub async fn find(
        &self,
        h5: &Hdf5,
        geometry: &DatasetGeometry<'_>,
        cells: &[&[u64]],
    ) -> Result<FoundChunk> {
        match *self {
            Self::Single(chunk) => {
                let is_first = cells.iter().all(|cell| cell.iter().all(|&n| n == 0));
                ensure!(is_first, Damaged, "its chunk index does not suit its shape");
                Ok(vec![Some(chunk); cells.len()])
            }
            Self::Implicit(first) => {
                let at = |n: u64| first.saturating_add(n.saturating_mul(geometry.chunk_len));
                Ok(geometry
                    .numbers(cells, 0)?
                    .into_iter()
                    .map(|n| Some(StoredChunk::plain(at(n))))
                    .collect())
            }
            Self::FixedArray(at) => arrays::fixed(h5, at, &geometry.numbers(cells, 0)?).await,
            Self::ExtensibleArray(at) => {
                arrays::extensible(h5, at, &geometry.numbers(cells, 1)?).await
            }
            Self::Tree1(at) => trees::version1(h5, at, geometry.edges, cells).await,
            Self::Tree2(at) => trees::version2(h5, at, geometry.edges.len(), cells).await,
        }
    }
}

/// What one node says of one cell.
enum Descent<P> {
    Found(Option<StoredChunk>),
    Below(P),
}

/// Follows `count` cells down from `root`, a level at a time. The nodes of a level are read
/// together, and `step` says where a node sends the cell with a given number.
async fn descend<P, N, F>(
    root: P,
    count: usize,
    read: impl Fn(P) -> F,
    step: impl Fn(P, &N, usize) -> Result<Descent<P>>,
) -> Result<FoundChunk>
where
    P: Copy + Eq + std::hash::Hash,
    N: Send,
    F: Future<Output = Result<N>> + Send,
{
    let mut found = vec![None; count];
    let mut level = vec![(root, Vec::from_iter(0..count))];
    while !level.is_empty() {
        let mut below = foldhash::HashMap::<P, Vec<usize>>::default();
        for some in level.chunks(256) {
            let nodes = all(some.iter().map(|(pointer, _)| read(*pointer))).await?;
            for ((pointer, cells), node) in some.iter().zip(&nodes) {
                for &cell in cells {
                    match step(*pointer, node, cell)? {
                        Descent::Found(chunk) => found[cell] = chunk,
                        Descent::Below(child) => below.entry(child).or_default().push(cell),
                    }
                }
            }
        }
        level = below.into_iter().collect();
        level.sort_unstable_by_key(|(_, cells)| cells[0]);
    }
    Ok(found)
}
