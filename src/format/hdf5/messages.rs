//! The messages that say what shape a dataset has, and where its elements are.

use bytes::Bytes;

use super::cursor::Cursor;
use super::file::Hdf5;
use super::header::{ObjectHeader, kind};
use super::index::{ChunkIndex, StoredChunk};
use crate::error::{Result, bail, ensure};
use crate::grid::MAX_RANK;

pub struct Dataspace {
    /// A null dataspace has one axis, of length zero.
    pub shape: Vec<u64>,
    /// How far each axis may grow, if there is a limit.
    pub most: Vec<Option<u64>>,
}

impl Dataspace {
    pub fn parse(mut cursor: Cursor) -> Result<Self> {
        let version = cursor.version("a dataspace", 1..=2)?;
        let (rank, flags, class) = (usize::from(cursor.u8()?), cursor.u8()?, cursor.u8()?);
        ensure!(rank <= MAX_RANK, Damaged, "a dataspace has {rank} axes");
        if version == 2 && class == 2 {
            return Ok(Self { shape: vec![0], most: vec![Some(0)] });
        }
        cursor.skip_if(version == 1, 4)?;
        let shape = (0..rank).map(|_| cursor.length()).collect::<Result<Vec<_>>>()?;
        let most = |&len| if flags & 1 != 0 { cursor.optional_length() } else { Ok(Some(len)) };
        let most = shape.iter().map(most).collect::<Result<Vec<_>>>()?;
        let fits = shape.iter().zip(&most).all(|(&len, most)| most.is_none_or(|most| len <= most));
        ensure!(fits, Damaged, "the shape {shape:?} is larger than its own maximum");
        Ok(Self { shape, most })
    }

    pub async fn of(h5: &Hdf5, header: &ObjectHeader) -> Result<Self> {
        Self::parse(h5.cursor(&header.required(h5, kind::DATASPACE).await?))
    }
}

/// The stored element that stands for whatever was never written, if the writer chose one.
pub async fn fill_value(h5: &Hdf5, header: &ObjectHeader) -> Result<Option<Bytes>> {
    let is_new = header.first(kind::FILL).is_some();
    let message = header.get(h5, if is_new { kind::FILL } else { kind::OLD_FILL }).await?;
    let Some(message) = message else { return Ok(None) };
    let mut cursor = h5.cursor(&message);
    if is_new {
        let defined = match cursor.version("a fill value", 1..=3)? {
            3 => cursor.u8()? & 0x20 != 0,
            _ => cursor.skip(2)?.u8()? != 0,
        };
        if !defined {
            return Ok(None);
        }
    }
    match cursor.optional(4)? {
        None | Some(0) => Ok(None),
        Some(len) => Ok(Some(message.slice_ref(cursor.take(len as usize)?))),
    }
}

pub enum DataLayout {
    Compact(Bytes),
    /// Old versions do not state the length.
    Contiguous {
        address: Option<u64>,
        len: Option<u64>,
    },
    Chunked(Chunking),
    /// The collection and the number of the heap object that holds the mappings, if there are any.
    Virtual(Option<(u64, u32)>),
}

pub struct Chunking {
    /// The edges of a chunk, and then the size of an element.
    pub edges: Vec<u64>,
    /// None while no chunk has been written.
    pub index: Option<ChunkIndex>,
    /// Whether chunks that overhang the dataset skip all filters.
    pub plain_edges: bool,
}

impl DataLayout {
    pub fn parse(h5: &Hdf5, message: &Bytes) -> Result<Self> {
        let mut cursor = h5.cursor(message);
        let version = cursor.version("a layout", 1..=5)?;
        let old_rank = if version < 3 { Some(cursor.u8()?) } else { None };
        let class = cursor.u8()?;
        cursor.skip_if(version < 3, 5)?;
        Ok(match (class, old_rank) {
            (0, _) => {
                let len = match old_rank {
                    Some(rank) => cursor.skip(4 * usize::from(rank))?.u32()? as usize,
                    None => cursor.u16()?,
                };
                Self::Compact(message.slice_ref(cursor.take(len)?))
            }
            (1, _) => {
                let address = cursor.optional_address()?;
                Self::Contiguous {
                    address,
                    len: (version >= 3).then(|| cursor.length()).transpose()?,
                }
            }
            (2, _) if version < 4 => {
                let rank = old_rank.map_or_else(|| cursor.u8(), Ok)?;
                let index = cursor.optional_address()?.map(ChunkIndex::Tree1);
                let edges = (0..rank).map(|_| cursor.uint(4)).collect::<Result<_>>()?;
                Self::Chunked(Chunking { edges, index, plain_edges: false })
            }
            (2, _) => Self::Chunked(chunking(&mut cursor)?),
            (3, None) => Self::Virtual(cursor.optional_address()?.zip(Some(cursor.u32()?))),
            _ => bail!(Damaged, "its layout has the unknown class {class}"),
        })
    }
}

fn chunking(cursor: &mut Cursor) -> Result<Chunking> {
    let (flags, rank, width) = (cursor.u8()?, cursor.u8()?, cursor.u8()?);
    let edges = (0..rank).map(|_| cursor.uint(width.into())).collect::<Result<_>>()?;
    // The parameters that are skipped are repeated in the index's own header.
    let index = match cursor.u8()? {
        1 if flags & 2 != 0 => {
            let (len, mask) = (Some(cursor.length()?), cursor.u32()?);
            cursor
                .optional_address()?
                .map(|address| ChunkIndex::Single(StoredChunk { address, len, mask }))
        }
        1 => cursor
            .optional_address()?
            .map(|address| ChunkIndex::Single(StoredChunk::plain(address))),
        2 => cursor.optional_address()?.map(ChunkIndex::Implicit),
        3 => cursor.skip(1)?.optional_address()?.map(ChunkIndex::FixedArray),
        4 => cursor.skip(5)?.optional_address()?.map(ChunkIndex::ExtensibleArray),
        5 => cursor.skip(6)?.optional_address()?.map(ChunkIndex::Tree2),
        other => bail!(Unsupported, "chunk indexes of type {other} are not supported"),
    };
    Ok(Chunking { edges, index, plain_edges: flags & 1 != 0 })
}
