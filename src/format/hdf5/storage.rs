//! Where the chunks of a dataset are, and what each needs beyond its array's encoding.
//!
//! Contiguous elements are one chunk if any range of them can be used as it is. Otherwise they are
//! cut into chunks, so that a small read converts little.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::cursor::text;
use super::file::{Hdf5, all};
use super::filters::Pipeline;
use super::header::kind;
use super::heaps::{self, LocalHeap};
use super::index::{ChunkIndex, DatasetGeometry, StoredChunk};
use super::messages::{Chunking, DataLayout, Dataspace};
use super::object::{Hdf5Object, missing, other_file};
use crate::codec::hdf5::{Pad, undo};
use crate::codec::{Encoding, Step};
use crate::error::{Result, ensure};
use crate::format::kit::File;
use crate::format::{Address, Locator};
use crate::grid::{Coords, volume};
use crate::memory::KIB;
use crate::store::{Origin, Watch};

/// The size of the chunks that contiguous elements are cut into.
const CUT: u64 = 256 * KIB;

/// Stored bytes.
#[derive(Clone)]
pub enum ByteRun {
    Inline(Bytes),
    /// These ranges, one after another.
    Parts(Vec<(File, Range<u64>)>),
}

impl ByteRun {
    fn at(h5: &Hdf5, address: u64, len: u64) -> Result<Self> {
        Ok(Self::Parts(vec![(h5.file.clone(), h5.range(address, len)?)]))
    }

    fn slice(&self, mut skip: u64, mut len: u64) -> Self {
        match self {
            Self::Inline(bytes) => Self::Inline(bytes.slice(skip as usize..(skip + len) as usize)),
            Self::Parts(parts) => {
                let taken = parts.iter().filter_map(|(file, range)| {
                    let start = range.end.min(range.start.saturating_add(skip));
                    let taken = len.min(range.end - start);
                    (skip, len) = (skip - (start - range.start), len - taken);
                    (taken > 0).then(|| (file.clone(), start..start + taken))
                });
                Self::Parts(taken.collect())
            }
        }
    }

    async fn read(self) -> Result<Bytes> {
        match self {
            Self::Inline(bytes) => Ok(bytes),
            Self::Parts(parts) => {
                Ok(all(parts.iter().map(|(file, range)| file.read_once(range.clone())))
                    .await?
                    .concat()
                    .into())
            }
        }
    }

    fn address(self, name: &str) -> Address {
        match &self {
            Self::Parts(parts) if let [(file, range)] = &parts[..] => file.address(range.clone()),
            _ => Address::assembled(name, self.read()),
        }
    }
}

pub enum ChunkSource {
    Unwritten,
    /// Every element, in C order.
    Contiguous(ByteRun),
    Indexed {
        index: ChunkIndex,
        plain_edges: bool,
    },
}

impl ChunkSource {
    /// Where elements of `size` bytes are, and the edges of their chunks.
    pub async fn open(
        object: &Hdf5Object,
        watch: &Watch,
        layout: DataLayout,
        space: &Dataspace,
        size: usize,
        is_plain: bool,
    ) -> Result<(Self, Vec<u64>)> {
        let (h5, rank) = (&object.h5, space.shape.len());
        let len = volume(space.shape.iter().copied().chain([size as u64]));
        let holds = |stored: u64| {
            ensure!(stored >= len, Damaged, "it holds {stored} bytes, not {len}");
            Ok(())
        };
        let run = match layout {
            DataLayout::Chunked(Chunking { mut edges, index, plain_edges }) => {
                let fits = edges.len() == rank + 1 && !edges.contains(&0);
                ensure!(fits, Damaged, "its chunks do not suit its shape");
                edges.pop();
                let source =
                    index.map_or(Self::Unwritten, |index| Self::Indexed { index, plain_edges });
                return Ok((source, edges));
            }
            DataLayout::Virtual(_) => None,
            _ if len == 0 => None,
            DataLayout::Compact(bytes) => {
                holds(bytes.len() as u64).map(|()| Some(ByteRun::Inline(bytes)))?
            }
            _ if let Some(list) = object.header.first(kind::EXTERNAL_FILES) => {
                Some(external(h5, watch, &list.data, len).await?)
            }
            DataLayout::Contiguous { address, len: stated } => address
                .map(|at| holds(stated.unwrap_or(len)).and_then(|()| ByteRun::at(h5, at, len)))
                .transpose()?,
        };
        let is_whole = is_plain && matches!(&run, Some(ByteRun::Parts(parts)) if parts.len() == 1);
        let mut room = if is_whole { u64::MAX } else { CUT / size as u64 };
        let mut edges = space.shape.clone();
        for edge in edges.iter_mut().rev() {
            *edge = room.min(*edge).max(1);
            room /= *edge;
        }
        Ok((run.map_or(Self::Unwritten, Self::Contiguous), edges))
    }
}

/// The first `len` bytes of the raw files that hold a dataset's elements.
async fn external(h5: &Hdf5, watch: &Watch, message: &[u8], mut len: u64) -> Result<ByteRun> {
    let mut cursor = h5.cursor(message);
    let count = cursor.skip(6)?.u16()?;
    let names = LocalHeap::read(h5, cursor.address()?).await?;
    let mut parts = Vec::new();
    while len > 0 {
        ensure!(parts.len() < count, Damaged, "its external files hold too few bytes");
        let (name, start) = (text(names.name(cursor.length()?)?), cursor.length()?);
        let taken = cursor.optional_length()?.unwrap_or(len).min(len);
        let file = other_file(h5, watch, &name).await?.ok_or_else(|| missing(&name))?;
        let end = start.saturating_add(taken);
        ensure!(end <= file.len(), Damaged, "{} is truncated: it needs {end} bytes", file.name());
        file.release_start().await?;
        parts.push((file, start..end));
        len -= taken;
    }
    Ok(ByteRun::Parts(parts))
}

pub struct Storage {
    pub h5: Hdf5,
    pub name: String,
    pub source: ChunkSource,
    pub space: Dataspace,
    pub edges: Vec<u64>,
    /// The bytes of a whole chunk, and of one value in it, before filters.
    pub chunk_len: u64,
    pub size: usize,
    pub pipeline: Pipeline,
    pub conversion: Option<Step>,
    /// The stored value that is read beyond the dataspace, if the array is larger than that.
    pub padding: Option<Vec<u8>>,
    pub encoding: Encoding,
}

/// One chunk's stored bytes.
struct ChunkRecord {
    run: ByteRun,
    /// Its length without filters.
    len: u64,
    /// The filters that it skipped.
    mask: u32,
}

impl Storage {
    /// How much of each edge of the chunk at `cell` lies inside the dataspace.
    fn kept<'a>(&'a self, cell: &'a [u64]) -> impl Iterator<Item = u64> + 'a {
        let axes = self.space.shape.iter().zip(&self.edges).zip(cell);
        axes.map(|((len, &edge), n)| len.saturating_sub(n * edge).min(edge))
    }

    fn overhangs(&self, cell: &[u64]) -> bool {
        self.kept(cell).ne(self.edges.iter().copied())
    }

    async fn chunks(&self, cells: &[&[u64]]) -> Result<Vec<Option<ChunkRecord>>> {
        match &self.source {
            ChunkSource::Unwritten => Ok(cells.iter().map(|_| None).collect()),
            ChunkSource::Contiguous(run) => {
                let size = self.chunk_len / volume(self.edges.iter().copied());
                let chunk = |cell: &&[u64]| {
                    let axes = self.space.shape.iter().zip(&self.edges).zip(*cell);
                    let first = axes.fold(0, |before, ((len, edge), n)| before * len + n * edge);
                    let len = volume(self.kept(cell)) * size;
                    Some(ChunkRecord { run: run.slice(first * size, len), len, mask: 0 })
                };
                Ok(cells.iter().map(chunk).collect())
            }
            ChunkSource::Indexed { index, plain_edges } => {
                let geometry = DatasetGeometry {
                    edges: &self.edges,
                    most: &self.space.most,
                    chunk_len: self.chunk_len,
                };
                let chunk = |cell: &[u64], StoredChunk { address, len, mask }| {
                    let is_plain = self.pipeline.is_empty() || *plain_edges && self.overhangs(cell);
                    let stored = len.filter(|_| !is_plain).unwrap_or(self.chunk_len);
                    let mask = if *plain_edges && is_plain { u32::MAX } else { mask };
                    Ok(ChunkRecord {
                        run: ByteRun::at(&self.h5, address, stored)?,
                        len: self.chunk_len,
                        mask,
                    })
                };
                let found = index.find(&self.h5, &geometry, cells).await?.into_iter().zip(cells);
                found
                    .map(|(stored, cell)| stored.map(|stored| chunk(cell, stored)).transpose())
                    .collect()
            }
        }
    }

    /// `encodings` holds those that were made for other chunks, by their masks.
    fn address(
        &self,
        cell: &[u64],
        chunk: ChunkRecord,
        encodings: &mut HashMap<u32, Arc<Encoding>>,
    ) -> Address {
        let ChunkRecord { run, len, mask } = chunk;
        let pad = self
            .padding
            .as_ref()
            .filter(|_| self.overhangs(cell) && len == self.chunk_len)
            .map(|fill| {
                let values = self.chunk_len / volume(self.edges.iter().copied()) / self.size as u64;
                let (edges, kept) = (self.edges.clone(), self.kept(cell).collect());
                Step::Other(Arc::new(Pad { edges, kept, fill: fill.repeat(values as usize) }))
            });
        let steps = || self.pipeline.steps(mask).into_iter().chain(pad.clone());
        if self.encoding.dtype.is_varlen() {
            let (h5, steps, size) = (self.h5.clone(), Vec::from_iter(steps()), self.size);
            return Address::assembled(self.h5.file.name(), async move {
                let ids = undo(&steps, &run.read().await?, len)?;
                heaps::strings(&h5, &ids, size).await.map(Bytes::from)
            });
        }
        let encoding = || {
            let steps = steps().chain(self.conversion.clone()).collect();
            Arc::new(Encoding { steps, ..self.encoding.clone() })
        };
        let address = run.address(self.h5.file.name());
        match mask {
            _ if pad.is_some() => address.encoded_as(encoding()),
            0 => address,
            _ => address.encoded_as(encodings.entry(mask).or_insert_with(encoding).clone()),
        }
    }
}

#[async_trait::async_trait]
impl Locator for Storage {
    fn origin(&self) -> Origin {
        self.h5.file.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let is_stored = |cell: &[u64]| self.kept(cell).all(|len| len > 0);
        let stored: Vec<_> = cells
            .iter()
            .map(|cell| &cell[..self.edges.len()])
            .filter(|cell| is_stored(cell))
            .collect();
        let chunks = self.chunks(&stored).await.map_err(|error| error.at(self.h5.file.name()))?;
        let (mut chunks, mut encodings) = (chunks.into_iter(), HashMap::new());
        let address =
            |cell: &Coords| match is_stored(cell).then(|| chunks.next()).flatten().flatten() {
                Some(chunk) => self.address(cell, chunk, &mut encodings),
                None => Address::absent(),
            };
        Ok(cells.iter().map(address).collect())
    }

    fn name(&self, cell: &[u64]) -> Option<String> {
        Some(format!("{}: chunk {cell:?} of {}", self.h5.file.name(), self.name))
    }
}
