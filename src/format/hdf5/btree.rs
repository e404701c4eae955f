//! The nodes of both versions of B-tree. A child is one level lower, so no search runs in a circle.

use std::cmp::Ordering;
use std::collections::HashSet;

use bytes::Bytes;

use super::cursor::width_of;
use super::file::{Hdf5, all};
use crate::error::{Result, ensure};

/// The first of `0..len` for which `is_before` is false. It is false for all later ones too.
pub fn partition_point(len: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) { low = middle + 1 } else { high = middle }
    }
    low
}

/// A node of version 1: children, with a key before, between and after them.
pub struct Node1 {
    pub level: u8,
    pub len: usize,
    entries: Bytes,
    key: usize,
    stride: usize,
}

impl Node1 {
    /// Reads a node of type `kind`, whose keys have `key` bytes.
    pub async fn read(h5: &Hdf5, address: u64, kind: u8, key: usize) -> Result<Self> {
        let start = h5.signed(address, "TREE", 4).await?;
        ensure!(start[0] == kind, Damaged, "the B-tree node at {address} has the wrong type");
        let (len, stride) = (h5.cursor(&start[2..]).u16()?, key + h5.widths.address);
        let first = address + 8 + 2 * h5.widths.address as u64;
        let entries = Bytes::copy_from_slice(&h5.read(first, (len * stride + key) as u64).await?);
        Ok(Self { level: start[1], len, entries, key, stride })
    }

    /// Checks that the node may be a child of one at the level `parent`, if it is not the root.
    pub fn check_below(&self, parent: Option<u8>) -> Result<()> {
        let fits =
            parent.is_none_or(|parent| self.len > 0 && parent.checked_sub(1) == Some(self.level));
        ensure!(fits, Damaged, "a B-tree node is empty or at the wrong level");
        Ok(())
    }

    pub fn key(&self, n: usize) -> &[u8] {
        &self.entries[n * self.stride..][..self.key]
    }

    pub fn child(&self, h5: &Hdf5, n: usize) -> Result<u64> {
        h5.cursor(&self.entries[n * self.stride + self.key..]).address()
    }

    pub fn footprint(&self) -> u64 {
        self.entries.len() as u64
    }
}

/// Where a node of version 2 is, and what its parent knows of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pointer {
    address: u64,
    records: usize,
    depth: usize,
}

/// A B-tree of version 2, which has records at every level.
pub struct Tree2 {
    pub root: Option<Pointer>,
    pub kind: u8,
    pub record: usize,
    /// The width of a pointer's count of records.
    count_width: usize,
    /// The bytes of one pointer in a node of each depth.
    pointers: Vec<usize>,
}

pub struct Node2 {
    pub len: usize,
    depth: usize,
    bytes: Bytes,
}

impl Tree2 {
    pub async fn open(h5: &Hdf5, address: u64) -> Result<Self> {
        let widths = h5.widths;
        let header = h5.verified(address, "BTHD", (14 + widths.address + widths.length) as u64);
        let header = header.await?;
        let mut cursor = h5.cursor(&header);
        cursor.version("a B-tree", 0..=0)?;
        let (kind, size) = (cursor.u8()?, u64::from(cursor.u32()?));
        let (record, depth) = (cursor.u16()?, cursor.u16()?);
        let (root, records) = (cursor.skip(2)?.optional_address()?, cursor.u16()?);
        ensure!(record > 0 && depth < 64, Damaged, "the B-tree at {address} is not valid");
        // The width of every count follows from the most records that nodes can hold.
        let room = size.saturating_sub(10);
        let mut most_below = room / record as u64;
        let (count_width, mut pointers) = (width_of(most_below), vec![0]);
        for level in 1..=depth {
            let total_width = if level > 1 { width_of(most_below) } else { 0 };
            let pointer = widths.address + count_width + total_width;
            let most = room.saturating_sub(pointer as u64) / (record + pointer) as u64;
            most_below = most_below.saturating_mul(most + 1).saturating_add(most);
            pointers.push(pointer);
        }
        let root = root.map(|address| Pointer { address, records, depth });
        Ok(Self { root, kind, record, count_width, pointers })
    }

    pub async fn node(&self, h5: &Hdf5, pointer: Pointer) -> Result<Node2> {
        let Pointer { address, records, depth } = pointer;
        let len = 2 + records * self.record + (records + 1) * self.pointers[depth];
        let bytes = h5.verified(address, if depth == 0 { "BTLF" } else { "BTIN" }, len as u64);
        Ok(Node2 { len: records, depth, bytes: bytes.await?.slice(2..) })
    }

    pub fn record<'a>(&self, node: &'a Node2, n: usize) -> &'a [u8] {
        &node.bytes[n * self.record..][..self.record]
    }

    /// The child that holds what comes before record `n`. A leaf has none.
    pub fn child(&self, h5: &Hdf5, node: &Node2, n: usize) -> Result<Option<Pointer>> {
        let Some(depth) = node.depth.checked_sub(1) else { return Ok(None) };
        let at = node.len * self.record + n * self.pointers[node.depth];
        let mut cursor = h5.cursor(&node.bytes[at..]);
        let (address, records) = (cursor.address()?, cursor.uint(self.count_width)? as u32);
        Ok(Some(Pointer { address, records: records as usize, depth }))
    }

    /// The records that `compare` finds equal to what is sought, in no particular order.
    pub async fn find(
        &self,
        h5: &Hdf5,
        compare: impl Fn(&[u8]) -> Ordering + Send,
    ) -> Result<Vec<Bytes>> {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        let (mut level, mut bytes) = (Vec::from_iter(self.root), 0u64);
        while !level.is_empty() {
            for pointer in &level {
                ensure!(seen.insert(pointer.address), Damaged, "a B-tree holds a node twice");
                bytes += (pointer.records as u64 + 1) * (self.record + size_of::<Bytes>()) as u64;
                h5.admit("an index of names", bytes)?;
            }
            for node in all(level.drain(..).map(|pointer| self.node(h5, pointer))).await? {
                let order = |n| compare(self.record(&node, n));
                let first = partition_point(node.len, |n| order(n).is_lt());
                let end = partition_point(node.len, |n| order(n).is_le());
                found.extend((first..end).map(|n| node.bytes.slice_ref(self.record(&node, n))));
                for n in first..=end {
                    level.extend(self.child(h5, &node, n)?);
                }
            }
        }
        Ok(found)
    }
}
