//! Local heaps, which hold names, and global heaps, which hold values of variable length.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bytes::Bytes;

use super::cursor::until_nul;
use super::file::{Hdf5, Kept, all};
use crate::error::{Result, error};

pub struct LocalHeap(Bytes);

impl LocalHeap {
    pub async fn read(h5: &Hdf5, address: u64) -> Result<Self> {
        let len = 4 + 2 * h5.widths.length + h5.widths.address;
        let header = h5.signed(address, "HEAP", len as u64).await?;
        let mut cursor = h5.cursor(&header);
        let len = cursor.skip(4)?.length()?;
        h5.read(cursor.skip(h5.widths.length)?.address()?, len).await.map(Self)
    }

    pub fn name(&self, offset: u64) -> Result<&[u8]> {
        let name = self.0.get(offset as usize..).map(until_nul);
        name.ok_or_else(|| error!(Damaged, "a name lies outside its heap"))
    }
}

/// One collection of the global heap.
pub struct HeapCollection {
    bytes: Bytes,
    /// Each object's number and its bytes, in order of number.
    objects: Vec<(u32, std::ops::Range<usize>)>,
}

impl HeapCollection {
    pub async fn read(h5: &Hdf5, address: u64) -> Result<Arc<Self>> {
        h5.cached(Kept::Collection, address, 0, Self::load(h5, address)).await
    }

    async fn load(h5: &Hdf5, address: u64) -> Result<(Self, u64)> {
        // The collection's header is as long as each object's.
        let prefix = (8 + h5.widths.length).next_multiple_of(8);
        let len =
            h5.cursor(&h5.signed(address, "GCOL", prefix as u64 - 4).await?).skip(4)?.length()?;
        let bytes = Bytes::copy_from_slice(&h5.read(address, len).await?);
        let (mut objects, mut at) = (Vec::new(), prefix);
        while let Some(header) = bytes.get(at..at + prefix) {
            let mut cursor = h5.cursor(header);
            let (number, len) = (cursor.u16()? as u32, cursor.skip(6)?.length()? as usize);
            // Object 0 is the free space at the end.
            if number == 0 {
                break;
            }
            at += prefix;
            h5.cursor(&bytes[at..]).skip(len)?;
            objects.push((number, at..at + len));
            at += len.next_multiple_of(8);
        }
        objects.sort_by_key(|object| object.0);
        let footprint = len + size_of_val(&*objects) as u64;
        Ok((Self { bytes, objects }, footprint))
    }

    pub fn object(&self, number: u32) -> Result<&[u8]> {
        // Objects are numbered from 1, and seldom deleted.
        let guess = (number as usize).wrapping_sub(1);
        let found = match self.objects.get(guess) {
            Some(object) if object.0 == number => Ok(guess),
            _ => self.objects.binary_search_by_key(&number, |object| object.0),
        };
        let n = found.map_err(|_| error!(Damaged, "a value is missing from its global heap"))?;
        Ok(&self.bytes[self.objects[n].1.clone()])
    }
}

/// An element of variable length, as a dataset or an attribute stores it.
#[derive(Clone, Copy)]
pub struct HeapId {
    /// In elements of the base type.
    pub len: usize,
    /// None if the value is empty.
    pub collection: Option<u64>,
    number: u32,
}

impl HeapId {
    pub fn parse(h5: &Hdf5, element: &[u8]) -> Result<Self> {
        let mut cursor = h5.cursor(element);
        let len = cursor.u32()? as usize;
        let collection = cursor.optional_address()?.filter(|&address| address > 0 && len > 0);
        Ok(Self { len, collection, number: cursor.u32()? })
    }
}

/// The collections that some values point into.
#[derive(Default)]
pub struct Collections {
    loaded: HashMap<u64, Arc<HeapCollection>, foldhash::fast::RandomState>,
    bytes: u64,
}

impl Collections {
    pub async fn load(&mut self, h5: &Hdf5, addresses: BTreeSet<u64>) -> Result<()> {
        for some in Vec::from_iter(addresses).chunks(256) {
            let collections =
                all(some.iter().map(|&address| HeapCollection::read(h5, address))).await?;
            self.bytes += collections.iter().map(|one| one.bytes.len() as u64).sum::<u64>();
            h5.admit("the text of a chunk or an attribute", self.bytes)?;
            self.loaded.extend(some.iter().copied().zip(collections));
        }
        Ok(())
    }

    /// The value of `id`, in elements of `size` bytes, unless its collection is not loaded.
    pub fn get(&self, id: HeapId, size: usize) -> Result<Option<&[u8]>> {
        let Some(address) = id.collection else { return Ok(Some(&[])) };
        let Some(collection) = self.loaded.get(&address) else { return Ok(None) };
        let value = collection.object(id.number)?.get(..id.len.saturating_mul(size));
        value.map(Some).ok_or_else(|| error!(Damaged, "a value is longer than its heap's object"))
    }
}

/// The strings that `elements` of `size` bytes point to, encoded as `vlen-utf8`.
pub async fn strings(h5: &Hdf5, elements: &[u8], size: usize) -> Result<Vec<u8>> {
    let ids = elements.chunks_exact(size).map(|element| HeapId::parse(h5, element));
    let ids = ids.collect::<Result<Vec<_>>>()?;
    let mut collections = Collections::default();
    let mut addresses: Vec<_> = ids.iter().filter_map(|id| id.collection).collect();
    addresses.dedup();
    collections.load(h5, addresses.into_iter().collect()).await?;
    let mut encoded = (ids.len() as u32).to_le_bytes().to_vec();
    for id in ids {
        let text = until_nul(collections.get(id, 1)?.unwrap_or_default());
        // Any number of elements may point to the same long string.
        h5.admit("the text of a chunk", (encoded.len() + text.len()) as u64)?;
        encoded.extend((text.len() as u32).to_le_bytes());
        encoded.extend_from_slice(text);
    }
    Ok(encoded)
}
