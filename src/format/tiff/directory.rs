//! A TIFF file's header and directories. A tag's values are read only when they are asked for, and
//! the chain of directories is followed only as far as it is needed.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use tokio::sync::Mutex;

use super::tag::Tag;
use crate::error::{Result, bail, ensure, error};
use crate::format::kit::File;
use crate::memory::MIB;

/// The most directories in a file's chain.
pub const MAX_DIRECTORIES: u64 = 1 << 20;

/// The most tags in one directory, as in libtiff.
const MAX_TAGS: u64 = 4096;

/// The most values of a tag that is read whole as numbers.
const MAX_NUMBERS: u64 = 1 << 20;

/// One version of one TIFF file.
pub struct Tiff {
    pub file: File,
    pub big_endian: bool,
    /// The bytes of an offset: four, or eight in BigTIFF.
    word: usize,
    chain: Mutex<DirectoryChain>,
    /// How many more bytes of tags' values may be read.
    allowance: AtomicU64,
}

#[derive(Default)]
struct DirectoryChain {
    offsets: Vec<u64>,
    seen: HashSet<u64>,
    /// The directory after the last of `offsets`, or zero at the end.
    next: u64,
}

pub struct Directory {
    pub offset: u64,
    entries: Vec<DirectoryEntry>,
}

#[derive(Clone, Copy)]
pub struct DirectoryEntry {
    tag: u16,
    kind: u16,
    pub count: u64,
    /// The values if they fit, or else their offset.
    field: [u8; 8],
}

impl Directory {
    pub fn all(&self, tag: Tag) -> impl Iterator<Item = DirectoryEntry> {
        self.entries.iter().copied().filter(move |entry| entry.tag == tag as u16)
    }

    pub fn get(&self, tag: Tag) -> Option<DirectoryEntry> {
        self.all(tag).find(|entry| entry.count > 0)
    }
}

impl DirectoryEntry {
    /// The bytes of one value.
    fn size(&self) -> Result<u64> {
        Ok(match self.kind {
            1 | 2 | 6 | 7 => 1,
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            kind => bail!(Damaged, "tag {} has the unknown type {kind}", self.tag),
        })
    }
}

impl Tiff {
    /// `None` if the file does not start as a TIFF does.
    pub fn new(file: File) -> Result<Option<Self>> {
        let (big_endian, word) = match file.start()[..] {
            [b'I', b'I', 42, 0, ..] => (false, 4),
            [b'M', b'M', 0, 42, ..] => (true, 4),
            [b'I', b'I', 43, 0, ..] => (false, 8),
            [b'M', b'M', 0, 43, ..] => (true, 8),
            _ => return Ok(None),
        };
        let mut tiff =
            Self { file, big_endian, word, chain: Mutex::default(), allowance: u64::MAX.into() };
        let first = tiff.file.start().get(word..2 * word).map_or(0, |bytes| tiff.unsigned(bytes));
        ensure!(first != 0, Damaged, "its header names no directory");
        tiff.chain.get_mut().next = first;
        Ok(Some(tiff))
    }

    /// Runs `work`, which may go through every directory. Since directories can share their tags'
    /// values, a small file could otherwise take any time and memory.
    pub async fn surveying<T>(&self, work: impl Future<Output = T>) -> T {
        self.allowance.store(self.file.len().saturating_mul(8).saturating_add(16 * MIB), Relaxed);
        let outcome = work.await;
        self.allowance.store(u64::MAX, Relaxed);
        outcome
    }

    fn unsigned(&self, bytes: &[u8]) -> u64 {
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// The `len` bytes at `offset`, which must lie in the file.
    pub fn span(&self, what: impl std::fmt::Display, offset: u64, len: u64) -> Result<Range<u64>> {
        let size = self.file.len();
        let end = offset.checked_add(len).filter(|&end| end <= size);
        end.map(|end| offset..end).ok_or_else(|| {
            error!(
                Damaged,
                "it is cut short: {what} at byte {offset} does not fit its {size} bytes"
            )
        })
    }

    /// Where the entries of the directory at `offset` lie. The offset of the next follows them.
    async fn entries(&self, offset: u64) -> Result<Range<u64>> {
        let head = self.span("a directory", offset, if self.word == 4 { 2 } else { 8 })?;
        let count = self.unsigned(&self.file.read(head.clone()).await?);
        ensure!(count <= MAX_TAGS, Damaged, "the directory at byte {offset} claims {count} tags");
        self.span("a directory", head.end, count * (4 + 2 * self.word as u64))
    }

    pub async fn directory(&self, offset: u64) -> Result<Directory> {
        let bytes = self.file.read(self.entries(offset).await?).await?;
        let entries = bytes.chunks_exact(4 + 2 * self.word).map(|bytes| {
            let mut field = [0; 8];
            field[..self.word].copy_from_slice(&bytes[4 + self.word..]);
            DirectoryEntry {
                tag: self.unsigned(&bytes[..2]) as u16,
                kind: self.unsigned(&bytes[2..4]) as u16,
                count: self.unsigned(&bytes[4..4 + self.word]),
                field,
            }
        });
        Ok(Directory { offset, entries: entries.collect() })
    }

    /// The offset of the directory with this number, if the chain is that long.
    pub async fn nth(&self, number: u64) -> Result<Option<u64>> {
        let mut chain = self.chain.lock().await;
        while chain.offsets.len() as u64 <= number && chain.next != 0 {
            let offset = chain.next;
            ensure!(!chain.seen.contains(&offset), Damaged, "its directories form a circle");
            ensure!(
                (chain.offsets.len() as u64) < MAX_DIRECTORIES,
                TooLarge,
                "it has more than {MAX_DIRECTORIES} directories"
            );
            let link =
                self.span("a directory", self.entries(offset).await?.end, self.word as u64)?;
            chain.next = self.unsigned(&self.file.read(link).await?);
            chain.offsets.push(offset);
            chain.seen.insert(offset);
        }
        Ok(chain.offsets.get(number as usize).copied())
    }

    /// The offsets of all directories in the chain.
    pub async fn chain(&self) -> Result<Vec<u64>> {
        self.nth(u64::MAX).await?;
        Ok(self.chain.lock().await.offsets.clone())
    }

    /// The stored bytes of some of a tag's values.
    async fn stored(&self, entry: DirectoryEntry, values: Range<u64>) -> Result<Bytes> {
        let (size, DirectoryEntry { tag, count, .. }) = (entry.size()?, entry);
        ensure!(values.end <= count, Damaged, "tag {tag} has {count} values, not {}", values.end);
        let (start, end) = (values.start.saturating_mul(size), values.end.saturating_mul(size));
        if count.saturating_mul(size) <= self.word as u64 {
            return Ok(Bytes::copy_from_slice(&entry.field[start as usize..end as usize]));
        }
        let offset = self.unsigned(&entry.field[..self.word]);
        let all = self.span(format_args!("tag {tag}"), offset, count.saturating_mul(size))?;
        let spent =
            self.allowance.try_update(Relaxed, Relaxed, |left| left.checked_sub(end - start));
        ensure!(spent.is_ok(), Damaged, "its directories claim far more bytes than it has");
        self.file.read(all.start + start..all.start + end).await
    }

    pub async fn bytes(&self, entry: DirectoryEntry) -> Result<Bytes> {
        self.stored(entry, 0..entry.count).await
    }

    /// Text up to its first NUL. TIFF asks for ASCII, and writers put UTF-8.
    pub async fn text(&self, entry: DirectoryEntry) -> Result<String> {
        let bytes = self.bytes(entry).await?;
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(text).trim().to_owned())
    }

    pub async fn text_of(&self, directory: &Directory, tag: Tag) -> Result<Option<String>> {
        let Some(entry) = directory.get(tag) else { return Ok(None) };
        self.text(entry).await.map(Some)
    }

    /// Some of the values of a tag of whole numbers.
    pub async fn table(&self, entry: DirectoryEntry, values: Range<u64>) -> Result<Vec<u64>> {
        self.pick(entry, values.clone(), 0..values.end - values.start).await
    }

    /// Of some values of a tag of whole numbers, those at these places among them.
    pub async fn pick(
        &self,
        entry: DirectoryEntry,
        values: Range<u64>,
        places: impl Iterator<Item = u64>,
    ) -> Result<Vec<u64>> {
        let whole = !matches!(entry.kind, 5 | 10..=12);
        ensure!(whole, Damaged, "tag {} does not hold whole numbers", entry.tag);
        let (bytes, size) = (self.stored(entry, values).await?, entry.size()? as usize);
        Ok(places.map(|n| self.unsigned(&bytes[n as usize * size..][..size])).collect())
    }

    fn numbers(directory: &Directory, tag: Tag) -> Result<Option<DirectoryEntry>> {
        let entry = directory.get(tag);
        let count = entry.map_or(0, |entry| entry.count);
        ensure!(count <= MAX_NUMBERS, Damaged, "the tag {tag:?} claims {count} values");
        Ok(entry)
    }

    /// All values of a tag of whole numbers; none if it is absent.
    pub async fn integers(&self, directory: &Directory, tag: Tag) -> Result<Vec<u64>> {
        let Some(entry) = Self::numbers(directory, tag)? else { return Ok(Vec::new()) };
        self.table(entry, 0..entry.count).await
    }

    pub async fn integer(&self, directory: &Directory, tag: Tag) -> Result<Option<u64>> {
        let Some(entry) = directory.get(tag) else { return Ok(None) };
        Ok(self.table(entry, 0..1).await?.pop())
    }

    /// All values of a numeric tag; none if it is absent.
    pub async fn floats(&self, directory: &Directory, tag: Tag) -> Result<Vec<f64>> {
        let Some(entry) = Self::numbers(directory, tag)? else { return Ok(Vec::new()) };
        let bytes = self.bytes(entry).await?;
        let whole = |bytes: &[u8]| {
            let spare = 64 - 8 * bytes.len();
            match entry.kind {
                6 | 8..=10 | 17 => ((self.unsigned(bytes) << spare).cast_signed() >> spare) as f64,
                _ => self.unsigned(bytes) as f64,
            }
        };
        let float = |bytes: &[u8]| match entry.kind {
            5 | 10 => whole(&bytes[..4]) / whole(&bytes[4..]),
            11 => f32::from_bits(self.unsigned(bytes) as u32).into(),
            12 => f64::from_bits(self.unsigned(bytes)),
            _ => whole(bytes),
        };
        Ok(bytes.chunks_exact(entry.size()? as usize).map(float).collect())
    }
}
