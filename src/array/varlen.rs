//! Variable-length elements, as fixed-size slots that point into a heap of bytes.
//!
//! Slots are moved like any other element. In a chunk or a fill value, the heap follows the
//! slots in the same buffer, and offsets count from the buffer's start.

/// A slot is a little-endian `u64` offset and a `u64` length.
pub const SLOT: usize = 16;

/// What an element is assumed to weigh before it has been read.
pub const TYPICAL: usize = 64;

pub fn slot(offset: usize, len: usize) -> [u8; SLOT] {
    bytemuck::cast([offset as u64, len as u64])
}

pub fn resolve<'a>(slot: &[u8], heap: &'a [u8]) -> &'a [u8] {
    let [offset, len]: [u64; 2] = bytemuck::pod_read_unaligned(slot);
    &heap[offset as usize..][..len as usize]
}

/// The slots of `items`, followed by their heap.
pub fn pack<'a>(items: impl ExactSizeIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut packed = vec![0; items.len() * SLOT];
    for (n, item) in items.enumerate() {
        let slot = slot(packed.len(), item.len());
        packed[n * SLOT..][..SLOT].copy_from_slice(&slot);
        packed.extend_from_slice(item);
    }
    packed
}
