//! The central directory of a zip file, with Zip64. It alone says what the archive holds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::member::ZipMember;
use crate::error::{Result, bail, ensure, error};
use crate::format::Large;
use crate::format::contiguous::within;
use crate::format::kit::File;

/// The end record with the longest comment, after a Zip64 record and its locator.
const LONGEST_END: u64 = 56 + 20 + 22 + 65_535;
/// What a field holds whose value is in a Zip64 record.
const IN_ZIP64: u64 = 0xffff_ffff;

/// The members by name. Of two with one name the later counts, as when Zarr rewrites a document.
pub type ZipMembers = BTreeMap<String, ZipMember>;

/// The little-endian number of `width` bytes at `at`.
pub fn number(bytes: &[u8], at: usize, width: usize) -> Result<u64> {
    let field =
        bytes.get(at..at + width).ok_or_else(|| error!(Damaged, "a record is cut short"))?;
    Ok(field.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
}

#[derive(Clone)]
pub struct Archive {
    pub file: File,
    directory: Range<u64>,
    count: u64,
}

impl Archive {
    pub async fn open(file: &File) -> Result<Option<Self>> {
        if !matches!(file.start()[..], [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) {
            return Ok(None);
        }
        let tail = file.read_once(file.len().saturating_sub(LONGEST_END)..file.len()).await?;
        let is_end = |&at: &usize| {
            tail[at..].starts_with(b"PK\x05\x06")
                && number(&tail, at + 20, 2).is_ok_and(|len| at + 22 + len as usize <= tail.len())
        };
        let Some(end) = (0..tail.len()).rfind(is_end) else {
            bail!(Damaged, "it is cut short, or is still being written: it has no zip directory");
        };
        let (mut disk, mut count) = (number(&tail, end + 4, 2)?, number(&tail, end + 10, 2)?);
        let (mut len, mut start) = (number(&tail, end + 12, 4)?, number(&tail, end + 16, 4)?);
        if end >= 20 && tail[end - 20..].starts_with(b"PK\x06\x07") {
            let record = file.read(within(file, number(&tail, end - 12, 8)?, 56)?).await?;
            ensure!(record.starts_with(b"PK\x06\x06"), Damaged, "its Zip64 record is missing");
            (disk, count) = (number(&record, 16, 4)?, number(&record, 32, 8)?);
            (len, start) = (number(&record, 40, 8)?, number(&record, 48, 8)?);
        }
        ensure!(disk == 0, Unsupported, "archives in several parts are not supported");
        let limit = file.limit();
        let directory = within(file, start, len)?;
        ensure!(
            len <= limit,
            TooLarge,
            "its directory has {len} bytes; the limit, max_metadata, is {limit}"
        );
        let archive = Self { file: file.clone(), directory, count };
        let first = file.len() - tail.len() as u64;
        let held =
            start.checked_sub(first).and_then(|at| tail.get(at as usize..)?.get(..len as usize));
        archive.load(held).await?;
        Ok(Some(archive))
    }

    pub async fn members(&self) -> Result<Arc<Large<ZipMembers>>> {
        self.load(None).await.map_err(|error| error.at(self.file.name()))
    }

    async fn load(&self, held: Option<&[u8]>) -> Result<Arc<Large<ZipMembers>>> {
        // A member takes under three times as much here as in the directory.
        let len = self.directory.end - self.directory.start;
        let load = async {
            let members = match held {
                Some(bytes) => parse(bytes, self.count),
                None => parse(&self.file.read_once(self.directory.clone()).await?, self.count),
            };
            Ok((members?, 3 * len))
        };
        self.file.cached_large(0, 4 * len, load).await
    }
}

fn parse(mut bytes: &[u8], count: u64) -> Result<ZipMembers> {
    let mut members = Vec::new();
    while !bytes.is_empty() {
        ensure!(bytes.starts_with(b"PK\x01\x02"), Damaged, "its directory is damaged");
        let field = |at, width| number(bytes, at, width);
        let name_end = 46 + field(28, 2)? as usize;
        let extra_end = name_end + field(30, 2)? as usize;
        let end = extra_end + field(32, 2)? as usize;
        ensure!(end <= bytes.len(), Damaged, "its directory is cut short");
        let mut wide = zip64(&bytes[name_end..extra_end]).as_chunks().0.iter();
        let mut widened = |at| -> Result<u64> {
            let narrow = field(at, 4)?;
            let wide = (narrow == IN_ZIP64).then(|| wide.next()).flatten();
            Ok(wide.map_or(narrow, |&word| u64::from_le_bytes(word)))
        };
        let member = ZipMember {
            len: widened(24)?,
            stored: widened(20)?,
            header: widened(42)?,
            crc: field(16, 4)? as u32,
            name_crc: super::member::crc32(&bytes[46..name_end]),
            method: field(10, 2)? as u16,
            is_encrypted: field(8, 2)? & 1 == 1,
        };
        // Some Windows tools write backslashes, and `zip -r . ` a leading dot.
        let name = String::from_utf8_lossy(&bytes[46..name_end]).replace('\\', "/");
        members.push((name.trim_start_matches("./").trim_start_matches('/').to_owned(), member));
        bytes = &bytes[end..];
    }
    // Without Zip64, writers let the count wrap or stay at its greatest.
    let found = members.len() as u64;
    let agrees = [found, found % 65_536, found.min(65_535)].contains(&count);
    ensure!(agrees, Damaged, "its directory has {found} of {count} members");
    let is_data = |name: &str| !name.ends_with('/') && !name.starts_with("__MACOSX/");
    Ok(members.into_iter().filter(|(name, _)| is_data(name)).collect())
}

/// The body of the Zip64 field among a member's extra fields.
fn zip64(mut extra: &[u8]) -> &[u8] {
    while let [a, b, c, d, rest @ ..] = extra
        && let Some((body, rest)) = rest.split_at_checked(u16::from_le_bytes([*c, *d]).into())
    {
        if [*a, *b] == [1, 0] {
            return body;
        }
        extra = rest;
    }
    &[]
}
