//! An open HDF5 file: its superblock, and bounded, verified reads of the structures in it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use hdf5_reader::checksum::jenkins_lookup3;

use super::cursor::{Cursor, Widths, uint};
use crate::error::{Result, bail, ensure, error};
use crate::format::kit::File;

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
const LONGEST_SUPERBLOCK: u64 = 160;
/// How many structures of one file are waited for at once.
const AT_ONCE: usize = 128;
const OPEN_FOR_WRITING: u8 = 0x1;
const SINGLE_WRITER_MANY_READERS: u8 = 0x4;

/// What is kept of the structure at an address.
#[derive(Clone, Copy)]
pub enum Kept {
    Verified,
    Header,
    Links,
    HeapBlock,
    Collection,
    ChunkNode,
    DimensionLength,
    Variables,
    Longest,
}

#[derive(Clone)]
pub struct Hdf5 {
    pub file: File,
    pub widths: Widths,
    /// Where the superblock is. Addresses count from there.
    base: u64,
    pub root: u64,
    /// The header that holds the superblock's optional messages.
    pub extension: Option<u64>,
}

impl Hdf5 {
    /// Reads the superblock, if the file has one.
    pub async fn open(file: File) -> Result<Option<Self>> {
        let Some(base) = find_superblock(&file).await? else { return Ok(None) };
        let bytes = file.read(base..file.len().min(base + LONGEST_SUPERBLOCK)).await?;
        ensure!(bytes.len() >= 16, Damaged, "it is truncated inside its superblock");
        let version = bytes[8];
        ensure!(version <= 3, Unsupported, "HDF5 superblock version {version} is not supported");
        let at = if version < 2 { 13 } else { 9 };
        let widths = Widths { address: bytes[at].into(), length: bytes[at + 1].into() };
        let sane = [widths.address, widths.length].iter().all(|n| [2, 4, 8, 16].contains(n));
        ensure!(sane, Damaged, "its superblock is not valid");
        let mut cursor = Cursor::new(&bytes, widths);
        let stated_base = cursor.skip([24, 28, 12, 12][usize::from(version)])?.address()?;
        let (extension, end) = (cursor.optional_address()?, cursor.address()?);
        if version < 2 {
            if cursor.optional_address()?.is_some() {
                return Err(in_several_files());
            }
            cursor.skip(widths.length)?;
        }
        let root = cursor.address()?;
        if version >= 2 {
            cursor.skip(4)?;
            verify(&bytes[..bytes.len() - cursor.rest().len()], "its superblock")?;
        }
        // Only version 3 keeps these flags true.
        let flags = if version == 3 { bytes[11] } else { 0 };
        if flags & SINGLE_WRITER_MANY_READERS == 0 {
            ensure!(
                flags & OPEN_FOR_WRITING == 0,
                Damaged,
                "it is being written, or its writer did not close it (`h5clear -s` resets that)"
            );
            let (len, end) = (file.len(), end.saturating_sub(stated_base).saturating_add(base));
            ensure!(len >= end, Damaged, "it is truncated: it has {len} of its {end} bytes");
        }
        Ok(Some(Self { file, widths, base, root, extension: extension.filter(|_| version >= 2) }))
    }

    pub fn cursor<'a>(&self, bytes: &'a [u8]) -> Cursor<'a> {
        Cursor::new(bytes, self.widths)
    }

    /// Where in the file the `len` bytes at `address` are.
    pub fn range(&self, address: u64, len: u64) -> Result<Range<u64>> {
        let start = address.saturating_add(self.base);
        let (end, has) = (start.saturating_add(len), self.file.len());
        ensure!(
            end <= has,
            Damaged,
            "it is truncated or damaged: it refers to {len} bytes at {start}, and has {has} in all"
        );
        Ok(start..end)
    }

    /// Refuses metadata that is larger than `max_metadata`.
    pub fn admit(&self, what: &str, bytes: u64) -> Result<()> {
        let limit = self.file.limit();
        ensure!(bytes <= limit, TooLarge, "{what} takes over {limit} bytes, which is max_metadata");
        Ok(())
    }

    pub async fn read(&self, address: u64, len: u64) -> Result<Bytes> {
        let range = self.range(address, len)?;
        self.admit("a part of its metadata", len)?;
        self.file.read(range).boxed().await
    }

    /// Up to `len` bytes, for a structure whose length is not known yet.
    pub async fn peek(&self, address: u64, len: u64) -> Result<Bytes> {
        let start = self.range(address, 1)?.start;
        self.read(address, len.min(self.file.len() - start)).await
    }

    /// What follows the signature of a structure that has `len` bytes after it, and no checksum.
    pub async fn signed(&self, address: u64, signature: &str, len: u64) -> Result<Bytes> {
        unsign(self.read(address, len.saturating_add(4)).await?, signature, address)
    }

    /// The `len` bytes between a structure's signature, which may be empty, and its checksum.
    pub async fn verified(&self, address: u64, signature: &str, len: u64) -> Result<Bytes> {
        let whole = len.saturating_add(signature.len() as u64 + 4);
        let load = async {
            let bytes = Bytes::copy_from_slice(&self.read(address, whole).await?);
            unsign(bytes.clone(), signature, address)?;
            verify(&bytes, format_args!("the metadata at {address}"))?;
            Ok((bytes.slice(..bytes.len() - 4), whole))
        };
        let bytes = self.cached(Kept::Verified, address, whole, load).await?;
        unsign(Bytes::clone(&bytes), signature, address)
    }

    /// Keeps what `load` makes of `address`. `variant` tells apart ways to read the same bytes.
    pub fn cached<'a, T: Send + Sync + 'static>(
        &'a self,
        kept: Kept,
        address: u64,
        variant: u64,
        load: impl Future<Output = Result<(T, u64)>> + Send + 'a,
    ) -> BoxFuture<'a, Result<Arc<T>>> {
        let id = u128::from(variant << 8 | kept as u64) << 64 | u128::from(address);
        self.file.cached(id, load.boxed()).boxed()
    }
}

/// The superblock follows a user block of 0, 512, 1,024 or more bytes.
async fn find_superblock(file: &File) -> Result<Option<u64>> {
    let places = std::iter::once(0).chain((9..62).map(|power| 1u64 << power));
    let start = file.start();
    let (near, far): (Vec<_>, Vec<_>) =
        places.take_while(|at| at + 8 <= file.len()).partition(|at| at + 8 <= start.len() as u64);
    let found = near.into_iter().find(|&at| start[at as usize..].starts_with(SIGNATURE));
    // Files of other formats are not worth a search.
    if found.is_some() || !super::ends_in(file, super::ENDINGS) {
        return Ok(found);
    }
    let starts = all(far.iter().map(|&at| file.read_once(at..at + 8))).await?;
    Ok(starts.iter().position(|start| start == SIGNATURE).map(|n| far[n]))
}

pub fn in_several_files() -> crate::error::Error {
    error!(Unsupported, "HDF5 files of the family, multi and split drivers are not supported")
}

pub fn unsign(bytes: Bytes, signature: &str, address: u64) -> Result<Bytes> {
    if !bytes.starts_with(signature.as_bytes()) {
        bail!(Damaged, "the metadata at {address} lacks its signature, {signature}");
    }
    Ok(bytes.slice(signature.len()..))
}

/// Checks a structure that ends in its checksum.
pub fn verify(bytes: &[u8], what: impl std::fmt::Display) -> Result<()> {
    let (content, stated) = bytes.split_at(bytes.len().saturating_sub(4));
    check_sum(content, stated, what)
}

#[allow(unexpected_cfgs, reason = "fuzz/run sets it")]
pub fn check_sum(content: &[u8], stated: &[u8], what: impl std::fmt::Display) -> Result<()> {
    // A fuzzer cannot guess checksums, and would never get past them.
    let agrees = cfg!(fuzzing) || u64::from(jenkins_lookup3(content)) == uint(stated);
    ensure!(agrees, Damaged, "the checksum of {what} does not match");
    Ok(())
}

/// The results of `reads` in order. They overlap, so that many cost one round trip.
pub fn all<'a, T: Send + 'a>(
    reads: impl IntoIterator<Item = impl Future<Output = Result<T>> + Send + 'a>,
) -> BoxFuture<'a, Result<Vec<T>>> {
    let reads: Vec<_> = reads.into_iter().map(FutureExt::boxed).collect();
    futures::stream::iter(reads).buffered(AT_ONCE).try_collect().boxed()
}
