//! Fractal heaps, which hold the links and attributes of objects that have many.
//!
//! Blocks form a table whose rows double in size. A block that is too large to hold objects holds
//! a smaller table, so every search ends.

use std::sync::Arc;

use bytes::Bytes;

use super::btree::Tree2;
use super::cursor::{Cursor, uint, width_of};
use super::file::{Hdf5, Kept, check_sum, unsign};
use super::filters::Pipeline;
use crate::codec::hdf5::undo;
use crate::error::{Result, bail, ensure, error};

pub struct FractalHeap<'a> {
    h5: &'a Hdf5,
    checksummed: bool,
    huge_index: Option<u64>,
    /// The logarithms of the blocks in a row, and of the first and the largest direct block's size.
    width_bits: u32,
    first_bits: u32,
    direct_bits: u32,
    offset_width: usize,
    length_width: usize,
    root: Option<HeapExtent>,
    /// Zero if the root is a direct block.
    root_rows: u32,
    pipeline: Option<Pipeline>,
}

/// Where a block or a huge object is. In a heap with filters, also its stored length and mask.
#[derive(Clone, Copy)]
struct HeapExtent {
    address: u64,
    filtered: Option<(u64, u32)>,
}

fn filtered(cursor: &mut Cursor, present: bool) -> Result<Option<(u64, u32)>> {
    present.then(|| Ok((cursor.length()?, cursor.u32()?))).transpose()
}

impl<'a> FractalHeap<'a> {
    pub async fn open(h5: &'a Hdf5, address: u64) -> Result<Self> {
        let (offsets, lengths) = (h5.widths.address, h5.widths.length);
        let filter_len = uint(&h5.signed(address, "FRHP", 5).await?[3..]) as usize;
        let filter_part = if filter_len > 0 { lengths + 4 + filter_len } else { 0 };
        let len = 18 + 12 * lengths + 3 * offsets + filter_part;
        let header = h5.verified(address, "FRHP", len as u64).await?;
        let mut cursor = h5.cursor(&header);
        cursor.version("a fractal heap", 0..=0)?;
        let (flags, largest) = (cursor.skip(4)?.u8()?, cursor.u32()?);
        let huge_index = cursor.skip(lengths)?.optional_address()?;
        let width = cursor.skip(9 * lengths + offsets)?.uint(2)?;
        let (first, direct, heap_bits) = (cursor.length()?, cursor.length()?, cursor.u16()?);
        let (root, root_rows) = (cursor.skip(2)?.optional_address()?, cursor.u16()? as u32);
        let filtered = filtered(&mut cursor, filter_len > 0)?;
        let sane = [width, first, direct].iter().all(|size| size.is_power_of_two())
            && (first..=1 << 31).contains(&direct)
            && heap_bits <= 64
            && root_rows + width.ilog2() + first.ilog2() <= 65;
        ensure!(sane, Damaged, "the fractal heap at {address} is not valid");
        // Every object lies below the root. Reading it now overlaps the search of an index.
        if let Some(root) = root {
            h5.peek(root, 1).await?;
        }
        Ok(Self {
            h5,
            checksummed: flags & 2 != 0,
            huge_index,
            width_bits: width.ilog2(),
            first_bits: first.ilog2(),
            direct_bits: direct.ilog2(),
            offset_width: heap_bits.div_ceil(8),
            length_width: width_of(largest.into()).min(direct.ilog2().div_ceil(8) as usize),
            root: root.map(|address| HeapExtent { address, filtered }),
            root_rows,
            pipeline: filtered.map(|_| Pipeline::parse(cursor)).transpose()?,
        })
    }

    /// The object with this ID.
    pub async fn get(&self, id: &[u8]) -> Result<Bytes> {
        let mut cursor = self.h5.cursor(id);
        let flags = cursor.u8()?;
        match flags >> 4 {
            0 => {
                let offset = cursor.uint(self.offset_width)?;
                self.managed(offset, cursor.uint(self.length_width)? as usize).await
            }
            1 => self.huge(cursor.rest()).await,
            2 => Ok(Bytes::copy_from_slice(cursor.take(usize::from(flags & 0xf) + 1)?)),
            _ => bail!(Damaged, "a heap ID is not valid"),
        }
    }

    async fn managed(&self, mut offset: u64, len: usize) -> Result<Bytes> {
        let outside = || error!(Damaged, "a heap ID points outside its heap");
        let h5 = self.h5;
        let direct_rows = self.direct_bits - self.first_bits + 2;
        let row_bits = self.first_bits + self.width_bits;
        let (plain, has_filters) = (h5.widths.address as u64, self.pipeline.is_some());
        let direct_entry = plain + if has_filters { h5.widths.length as u64 + 4 } else { 0 };
        // The bytes of an indirect block, after its signature, that precede entry `n`.
        let before = |n: u64| {
            let direct = n.min(u64::from(direct_rows) << self.width_bits);
            self.prefix() as u64 + direct * direct_entry + (n - direct) * plain
        };
        let (mut block, mut rows) = (self.root.ok_or_else(outside)?, self.root_rows);
        let mut size_bits = self.first_bits;
        while rows > 0 {
            let table =
                h5.verified(block.address, "FHIB", before(u64::from(rows) << self.width_bits));
            let table = table.await?;
            let row = (offset >> row_bits).checked_ilog2().map_or(0, |bits| bits + 1);
            if row >= rows {
                return Err(outside());
            }
            size_bits = self.first_bits + row.saturating_sub(1);
            let column = offset >> size_bits & ((1 << self.width_bits) - 1);
            offset &= (1 << size_bits) - 1;
            let entry = before((u64::from(row) << self.width_bits) + column);
            let mut cursor = h5.cursor(&table[entry as usize..]);
            let (address, is_direct) = (cursor.address()?, row < direct_rows);
            block =
                HeapExtent { address, filtered: filtered(&mut cursor, is_direct && has_filters)? };
            let below = size_bits.checked_sub(row_bits).map(|bits| bits + 1);
            rows = if is_direct { 0 } else { below.ok_or_else(outside)? };
        }
        let block = self.direct(block, 1 << size_bits).await?;
        let object = block.get(offset as usize..).and_then(|rest| rest.get(..len));
        object.map(|object| block.slice_ref(object)).ok_or_else(outside)
    }

    /// The length of a block's version, its heap's address and its own offset.
    fn prefix(&self) -> usize {
        1 + self.h5.widths.address + self.offset_width
    }

    async fn direct(&self, block: HeapExtent, len: u64) -> Result<Arc<Bytes>> {
        let address = block.address;
        let load = async {
            let mut bytes = unsign(self.read(block, len).await?, "FHDB", address)
                .map(|rest| [b"FHDB", &rest[..]].concat())?;
            if self.checksummed {
                // The checksum covers the whole block, with zeros in its own place.
                let at = 4 + self.prefix();
                let stated = self.h5.cursor(&bytes).skip(at)?.take(4)?.to_vec();
                bytes[at..at + 4].fill(0);
                check_sum(&bytes, &stated, format_args!("the heap block at {address}"))?;
            }
            Ok((Bytes::from(bytes), len))
        };
        self.h5.cached(Kept::HeapBlock, address, len, load).await
    }

    /// A huge object's ID holds its place if it has room, and else its key in an index.
    async fn huge(&self, id: &[u8]) -> Result<Bytes> {
        let (widths, has_filters) = (self.h5.widths, self.pipeline.is_some());
        let len = widths.address + if has_filters { 2 * widths.length + 4 } else { widths.length };
        let mut place = Bytes::copy_from_slice(id);
        if id.len() < len {
            let missing = || error!(Damaged, "a huge object is missing from its heap");
            let index = Tree2::open(self.h5, self.huge_index.ok_or_else(missing)?).await?;
            let compare =
                |record: &[u8]| uint(record.get(len..).unwrap_or_default()).cmp(&uint(id));
            place = index.find(self.h5, compare).await?.pop().ok_or_else(missing)?;
        }
        let mut cursor = self.h5.cursor(&place);
        let (address, filtered) = (cursor.address()?, filtered(&mut cursor, has_filters)?);
        self.read(HeapExtent { address, filtered }, cursor.length()?).await
    }

    async fn read(&self, stored: HeapExtent, len: u64) -> Result<Bytes> {
        let (Some(pipeline), Some((stored_len, mask))) = (&self.pipeline, stored.filtered) else {
            return self.h5.read(stored.address, len).await;
        };
        self.h5.admit("a block of a heap", len)?;
        undo(&pipeline.steps(mask), &self.h5.read(stored.address, stored_len).await?, len)
    }
}
