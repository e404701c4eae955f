//! The layout of a file: its tree, and where each block lies.
//!
//! Blocks are always found by following their headers. The index at the end of the file may be
//! stale, so it only says which bytes are worth fetching ahead.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;

use crate::codec::BlockHeader;
use crate::error::{Error, Result, bail, ensure, error};
use crate::format::kit::File;
use crate::memory::KIB;
use crate::store::Blob;

/// The least that a round trip fetches when it is not known how much is needed.
const READ_AHEAD: u64 = 64 * KIB;
/// The ranges that one round of requests fetches.
const ROUND: usize = 128;
const MAX_BLOCKS: usize = 1 << 20;
const INDEX: &[u8] = b"#ASDF BLOCK INDEX";

fn find(bytes: &[u8], pattern: &[u8]) -> Option<usize> {
    bytes.windows(pattern.len()).position(|window| window == pattern)
}

#[derive(Clone)]
pub struct BinaryBlock {
    pub start: u64,
    pub header: BlockHeader,
}

impl BinaryBlock {
    pub fn data(&self) -> Range<u64> {
        let start = self.start + self.header.size;
        start..start.saturating_add(self.header.used)
    }
}

/// The blocks of one version of a file.
pub struct BinaryBlocks {
    pub file: File,
    found: Vec<BinaryBlock>,
    /// Why the blocks after those cannot be found.
    failure: Option<Error>,
}

impl BinaryBlocks {
    /// A block by its number, which counts from the end if it is negative.
    pub fn get(&self, number: i64) -> Result<&BinaryBlock> {
        let (name, count) = (self.file.name(), self.found.len());
        let from_end = number < 0 && self.failure.is_none();
        let position = usize::try_from(if from_end { number + count as i64 } else { number });
        let Some(block) = position.ok().and_then(|position| self.found.get(position)) else {
            let absent = || error!(Damaged, "block {number} is needed, but it has {count} blocks");
            return Err(self.failure.clone().unwrap_or_else(absent).at(name));
        };
        let (end, len) = (block.data().end, self.file.len());
        ensure!(
            end <= len,
            Damaged,
            "{name}: it is cut short: block {number} ends at byte {end}, and it has {len}"
        );
        Ok(block)
    }
}

/// A file, read as far as its first block.
pub struct FileHead {
    file: File,
    blob: Blob,
    /// All that precedes the first block.
    text: Bytes,
    /// Ranges that have been fetched, by their start.
    fetched: BTreeMap<u64, Bytes>,
    /// The offsets in the block index, once they have been looked for.
    hints: Option<Vec<u64>>,
}

impl FileHead {
    pub async fn open(file: File) -> Result<Option<Self>> {
        let mut start = file.start();
        if !start.starts_with(b"#ASDF ") {
            let named = file.key().to_ascii_lowercase().ends_with(".asdf");
            ensure!(!named, Damaged, "it does not begin with '#ASDF', so it is not an ASDF file");
            return Ok(None);
        }
        let (limit, blob) = (file.limit(), file.blob().await?);
        let first = loop {
            // The magic is not UTF-8, so the tree cannot contain it.
            let (found, held) = (find(&start, BlockHeader::MAGIC), start.len() as u64);
            let end = found.unwrap_or(start.len());
            ensure!(
                end as u64 <= limit,
                TooLarge,
                "its tree has over {limit} bytes, which is the limit, max_metadata"
            );
            if found.is_some() || held == blob.len() {
                break end;
            }
            let wanted = (4 * held).min(limit.saturating_add(READ_AHEAD)).min(blob.len());
            start = [start, blob.read(held..wanted).await?].concat().into();
        };
        let text = start.slice(..first);
        Ok(Some(Self { file, blob, text, fetched: [(0, start)].into(), hints: None }))
    }

    /// The YAML, with the comments before it, and the padding after it.
    fn split(&self) -> Result<(&[u8], &[u8])> {
        let (mut end, mut begun) = (0, false);
        for line in self.text.split_inclusive(|&byte| byte == b'\n') {
            if !begun && !line.starts_with(b"#") && !line.trim_ascii().is_empty() {
                if !line[0].is_ascii_graphic() {
                    break;
                }
                begun = true;
            }
            end += line.len();
            if line.trim_ascii_end() == b"..." {
                return Ok(self.text.split_at(end));
            }
        }
        ensure!(!begun, Damaged, "it is cut short: its tree does not end with the line '...'");
        Ok(self.text.split_at(end))
    }

    pub fn tree(&self) -> Result<&str> {
        str::from_utf8(self.split()?.0).map_err(|_| error!(Damaged, "its tree is not UTF-8 text"))
    }

    /// Finds the first `most` blocks.
    pub async fn blocks(mut self, most: usize) -> Result<BinaryBlocks> {
        let (mut found, len) = (Vec::new(), self.blob.len());
        // Without its magic the first block would pass for padding, and the second for the first.
        let mut failure = find(self.split()?.1, b"\0\x30\0\0\0")
            .map(|_| error!(Damaged, "the header of block 0 is damaged"));
        let mut start = self.text.len() as u64;
        while failure.is_none() && start < len && found.len() < most {
            let bytes = self.header_at(start).await?;
            if bytes.starts_with(INDEX) || bytes.iter().all(|&byte| byte == 0) {
                break;
            }
            if found.len() == MAX_BLOCKS {
                bail!(TooLarge, "it has more blocks than the limit, {MAX_BLOCKS}");
            }
            match BlockHeader::parse(&bytes).and_then(|header| sized(header, len - start)) {
                Ok(header) => {
                    let next = (start + header.size).saturating_add(header.allocated);
                    found.push(BinaryBlock { start, header });
                    start = next;
                }
                Err(error) => failure = Some(error.at(format_args!("block {}", found.len()))),
            }
        }
        if start > len {
            failure = Some(error!(Damaged, "it is cut short after {} blocks", found.len()));
        }
        self.blob.confirm()?;
        Ok(BinaryBlocks { file: self.file, found, failure })
    }

    fn held(&self, range: &Range<u64>) -> Option<Bytes> {
        let (offset, bytes) = self.fetched.range(..=range.start).next_back()?;
        let (start, end) = ((range.start - offset) as usize, (range.end - offset) as usize);
        (end <= bytes.len()).then(|| bytes.slice(start..end))
    }

    async fn header_at(&mut self, start: u64) -> Result<Bytes> {
        let len = self.blob.len();
        let reach = |start: u64, count: u64| start..len.min(start + count);
        let header = reach(start, BlockHeader::FIELDS);
        if self.blob.is_remote() && self.held(&header).is_none() && self.hints.is_none() {
            self.hints = Some(self.index().await?);
        }
        if let Some(bytes) = self.held(&header) {
            return Ok(bytes);
        }
        let Some(hints) = &self.hints else { return self.blob.read(header).await };
        let ranges = match hints.binary_search(&start) {
            Err(_) => vec![reach(start, READ_AHEAD)],
            Ok(first) => {
                let span = self.blob.merging().gap;
                let mut ranges = Vec::<Range<u64>>::new();
                for next in hints[first..].iter().map(|&hint| reach(hint, BlockHeader::FIELDS)) {
                    let count = ranges.len();
                    match ranges.last_mut() {
                        Some(last) if next.end - last.start <= span => last.end = next.end,
                        _ if count == ROUND => break,
                        _ => ranges.push(next),
                    }
                }
                ranges
            }
        };
        let reads = ranges.iter().map(|range| self.blob.read(range.clone()));
        let parts = futures::future::try_join_all(reads).await?;
        let bytes = parts[0].slice(..(header.end - start) as usize);
        let passed = ranges.last().map_or(start, |last| last.start);
        self.fetched = self.fetched.split_off(&passed);
        self.fetched.extend(ranges.iter().map(|range| range.start).zip(parts));
        Ok(bytes)
    }

    /// The offsets that the end of the file lists, in ascending order.
    async fn index(&mut self) -> Result<Vec<u64>> {
        let (len, mut count) = (self.blob.len(), READ_AHEAD);
        let (start, tail) = loop {
            let start = len.saturating_sub(count);
            let tail = self.blob.read(start..len).await?;
            // An index longer than what was fetched is text all the way.
            let unfinished = tail.iter().all(|byte| b"0123456789-. \r\n".contains(byte));
            if !unfinished || start == 0 || count >= 16 * MAX_BLOCKS as u64 {
                break (start, tail);
            }
            count *= 16;
        };
        let listed = find(&tail, INDEX).map_or(&[][..], |at| &tail[at..]);
        let words = listed.split(|byte| !byte.is_ascii_digit());
        let numbers = words.filter_map(|word| str::from_utf8(word).ok()?.parse().ok());
        let mut offsets: Vec<u64> = numbers.filter(|&offset| offset < len).collect();
        offsets.sort_unstable();
        self.fetched.insert(start, tail);
        Ok(offsets)
    }
}

/// Gives a streamed block, which has `rest` bytes with its header, the size that it has now.
fn sized(header: BlockHeader, rest: u64) -> Result<BlockHeader> {
    if !header.streamed {
        return Ok(header);
    }
    ensure!(!header.is_compressed(), Unsupported, "compressed streamed blocks are not supported");
    let mut sized = BlockHeader::plain(rest.saturating_sub(header.size));
    sized.size = header.size;
    Ok(sized)
}
