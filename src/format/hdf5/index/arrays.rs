//! Chunks in fixed and extensible arrays. A large block of entries is cut into pages, each with
//! its own checksum, and a bitmap says which pages were ever written.

use bytes::Bytes;

use super::super::cursor::Cursor;
use super::super::file::Hdf5;
use super::{Descent, FoundChunk, StoredChunk, descend};
use crate::error::{Result, ensure};

/// A checksummed block: its address, its signature and the length of its content.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct IndexBlock(u64, &'static str, u64);

/// The entries of one array.
struct ArrayEntries<'a> {
    h5: &'a Hdf5,
    size: u64,
    per_page: u64,
}

impl<'a> ArrayEntries<'a> {
    fn new(h5: &'a Hdf5, size: u8, page_bits: u8) -> Result<Self> {
        ensure!(size > 0 && page_bits < 32, Damaged, "its chunk index is not valid");
        Ok(Self { h5, size: size.into(), per_page: 1 << page_bits })
    }

    async fn read(&self, IndexBlock(address, signature, len): IndexBlock) -> Result<Bytes> {
        self.h5.verified(address, signature, len).await
    }

    fn at<'b>(&self, block: &'b [u8], offset: u64) -> Result<Cursor<'b>> {
        self.h5.cursor(block).skip(offset as usize).cloned()
    }

    /// Entry `n` of those that start `offset` bytes into `block`.
    fn get(&self, block: &[u8], offset: u64, n: u64) -> Result<Descent<IndexBlock>> {
        let entry = self.at(block, offset + n * self.size)?.take(self.size as usize)?;
        StoredChunk::parse(self.h5.cursor(entry)).map(Descent::Found)
    }

    fn is_set(&self, block: &[u8], offset: u64, bit: u64) -> Result<bool> {
        Ok(self.at(block, offset + bit / 8)?.u8()? & 0x80 >> (bit % 8) != 0)
    }

    /// The page with entry `n`, of the `count` entries whose pages follow `block`.
    fn page(&self, IndexBlock(address, _, len): IndexBlock, count: u64, n: u64) -> IndexBlock {
        let (page, stride) = (n / self.per_page, self.per_page * self.size + 4);
        let address = address.saturating_add(len + 8).saturating_add(page * stride);
        IndexBlock(address, "", self.per_page.min(count - page * self.per_page) * self.size)
    }
}

/// No array has this many entries, so sizes that are made of counts cannot overflow.
const MOST: u64 = 1 << 48;

pub async fn fixed(h5: &Hdf5, address: u64, numbers: &[u64]) -> Result<FoundChunk> {
    let header = h5.verified(address, "FAHD", (4 + h5.widths.length + h5.widths.address) as u64);
    let header = header.await?;
    let (entries, mut cursor) =
        (ArrayEntries::new(h5, header[2], header[3])?, h5.cursor(&header[4..]));
    let count = cursor.length()?;
    let fits = count < MOST && numbers.iter().all(|&n| n < count);
    ensure!(fits, Damaged, "its chunk index does not suit its shape");
    let Some(address) = cursor.optional_address()? else { return Ok(vec![None; numbers.len()]) };
    let (prefix, pages) = (2 + h5.widths.address as u64, count.div_ceil(entries.per_page));
    let content = if pages > 1 { pages.div_ceil(8) } else { count * entries.size };
    let (root, read) = (IndexBlock(address, "FADB", prefix + content), |block| entries.read(block));
    descend(root, numbers.len(), read, |block, bytes, cell| match numbers[cell] {
        n if block != root => entries.get(bytes, 0, n % entries.per_page),
        n if pages == 1 => entries.get(bytes, prefix, n),
        n if entries.is_set(bytes, prefix, n / entries.per_page)? => {
            Ok(Descent::Below(entries.page(root, count, n)))
        }
        _ => Ok(Descent::Found(None)),
    })
    .await
}

/// The first entries are in the index block. The rest are in rows that double in length, each cut
/// into data blocks. The index block points to the data blocks of the first rows, and to a
/// secondary block for each later row.
pub async fn extensible(h5: &Hdf5, address: u64, numbers: &[u64]) -> Result<FoundChunk> {
    let (pointer, lengths) = (h5.widths.address as u64, h5.widths.length);
    let header = h5.verified(address, "EAHD", 8 + 6 * lengths as u64 + pointer).await?;
    let entries = ArrayEntries::new(h5, header[2], header[7])?;
    let [bits, inline, shortest, fewest] = [3, 4, 5, 6].map(|n| u64::from(header[n]));
    let mut cursor = h5.cursor(&header);
    let used = cursor.skip(8 + 4 * lengths)?.length()?;
    let sane = shortest.is_power_of_two() && fewest.is_power_of_two() && used < MOST;
    ensure!(sane, Damaged, "its chunk index is not valid");
    let Some(address) = cursor.skip(lengths)?.optional_address()? else {
        return Ok(vec![None; numbers.len()]);
    };
    let (direct_rows, direct_blocks) = (2 * fewest.ilog2(), 2 * (fewest - 1));
    let secondaries = (1 + bits).saturating_sub((shortest.ilog2() + direct_rows).into());
    let (prefix, block_prefix) = (2 + pointer, 2 + pointer + bits.div_ceil(8));
    let pointers = prefix + inline * entries.size;
    let root = IndexBlock(address, "EAIB", pointers + (direct_blocks + secondaries) * pointer);
    let step = |block: IndexBlock, bytes: &Bytes, cell: usize| {
        let n = match numbers[cell] {
            n if n >= used => return Ok(Descent::Found(None)),
            n if n < inline => return entries.get(bytes, prefix, n),
            n => n - inline,
        };
        let row = (n / shortest + 1).ilog2();
        let (blocks, count) = (1u64 << (row / 2), shortest << row.div_ceil(2));
        let in_row = n - shortest * ((1 << row) - 1);
        let (column, n) = (in_row / count, in_row % count);
        let pages = if count > entries.per_page { count / entries.per_page } else { 0 };
        let bitmaps = blocks * pages.div_ceil(8);
        let data = |address| match pages {
            0 => IndexBlock(address, "EADB", block_prefix + count * entries.size),
            _ => entries.page(IndexBlock(address, "EADB", block_prefix), count, n),
        };
        let follow =
            |offset: u64, n: u64| entries.at(bytes, offset + n * pointer)?.optional_address();
        let below = match block.1 {
            "EAIB" if row < direct_rows => {
                follow(pointers, (0..row).map(|row| 1 << (row / 2)).sum::<u64>() + column)?
                    .map(data)
            }
            "EAIB" => {
                follow(pointers, direct_blocks + u64::from(row - direct_rows))?.map(|address| {
                    IndexBlock(address, "EASB", block_prefix + bitmaps + blocks * pointer)
                })
            }
            "EASB"
                if pages > 0
                    && !entries.is_set(
                        bytes,
                        block_prefix,
                        column * pages + n / entries.per_page,
                    )? =>
            {
                None
            }
            "EASB" => follow(block_prefix + bitmaps, column)?.map(data),
            "EADB" => return entries.get(bytes, block_prefix, n),
            _ => return entries.get(bytes, 0, n % entries.per_page),
        };
        Ok(below.map_or(Descent::Found(None), Descent::Below))
    };
    descend(root, numbers.len(), |block| entries.read(block), step).await
}
