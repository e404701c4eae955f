//! Flat columns of counts or of bytes, from a Parquet file in memory.
//!
//! Every count in the file is checked against a limit before it is used. The `parquet` crate
//! allocates whatever a page's header claims, which one damaged byte can make gigabytes.

use bytes::Bytes;

use super::thrift::{Value, take, varint};
use crate::codec::Step;
use crate::error::{Result, bail, ensure, error};
use crate::format::zip::crc32;

pub const MAGIC: &[u8] = b"PAR1";
const NULL: u64 = u64::MAX;

// Physical types, page types and encodings, by their numbers in `parquet.thrift`.
const INT32: u64 = 1;
const INT64: u64 = 2;
const DOUBLE: u64 = 5;
const BYTE_ARRAY: u64 = 6;
const DATA_PAGE: u64 = 0;
const DICTIONARY_PAGE: u64 = 2;
const DATA_PAGE_V2: u64 = 3;
const PLAIN: u64 = 0;
const PLAIN_DICTIONARY: u64 = 2;
const RLE: u64 = 3;
const RLE_DICTIONARY: u64 = 8;

/// A column that the file lacks is empty, and all its cells are null.
#[derive(Default)]
pub struct ParquetColumn {
    /// A count, or the start and end of some of `text` in 32 bits each.
    cells: Vec<u64>,
    text: Vec<u8>,
}

impl ParquetColumn {
    pub fn count(&self, row: usize) -> Option<u64> {
        self.cells.get(row).copied().filter(|&cell| cell != NULL)
    }

    pub fn bytes(&self, row: usize) -> Option<&[u8]> {
        self.count(row).map(|cell| &self.text[(cell >> 32) as usize..cell as u32 as usize])
    }

    pub fn footprint(&self) -> u64 {
        (8 * self.cells.capacity() + self.text.capacity()) as u64
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Counts,
    Bytes,
}

pub struct ParquetTable<'a> {
    bytes: &'a Bytes,
    footer: Value<'a>,
    pub rows: usize,
    limit: u64,
    /// How much of the limit is not yet taken.
    room: u64,
}

impl<'a> ParquetTable<'a> {
    /// Its columns, and the pages that they are decoded from, may take `limit` bytes together.
    pub fn open(bytes: &'a Bytes, limit: u64) -> Result<Self> {
        let framed = bytes.strip_prefix(MAGIC).and_then(|rest| rest.strip_suffix(MAGIC));
        let footer = framed.and_then(<[u8]>::split_last_chunk).and_then(|(rest, &len)| {
            rest.get(rest.len().checked_sub(u32::from_le_bytes(len) as usize)?..)
        });
        let mut footer =
            footer.ok_or_else(|| error!(Damaged, "it is cut short, or is not Parquet"))?;
        let limit = limit.min(u32::MAX.into());
        let mut table = Self { bytes, footer: Value::Integer(0), rows: 0, limit, room: limit };
        table.room = table.room_after(table.room, 48 * footer.len() as u64)?;
        table.footer = Value::parse(&mut footer)?;
        table.rows = table.footer.count(3)? as usize;
        Ok(table)
    }

    fn room_after(&self, room: u64, bytes: u64) -> Result<u64> {
        let limit = self.limit;
        let over =
            || error!(TooLarge, "it takes more memory than the limit, max_metadata, of {limit}");
        room.checked_sub(bytes).ok_or_else(over)
    }

    fn schema(&self, name: &str) -> Option<&Value<'a>> {
        self.footer
            .list(2)
            .iter()
            .skip(1)
            .find(|one| one.get(4).is_some_and(|own| own.is_text(name)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.schema(name).is_some()
    }

    pub fn column(&mut self, name: &str, holds: Holds) -> Result<ParquetColumn> {
        let column =
            self.read(name, holds).map_err(|error| error.at(format!("the column '{name}'")))?;
        self.room = self.room_after(self.room, column.footprint())?;
        Ok(column)
    }

    fn read(&self, name: &str, holds: Holds) -> Result<ParquetColumn> {
        let Some(schema) = self.schema(name) else { return Ok(ParquetColumn::default()) };
        let room = self.room_after(self.room, (self.rows as u64).saturating_mul(8))?;
        let (kind, is_optional) = (schema.count(1)?, schema.integer(3) == Some(1));
        ensure!(schema.integer(3) != Some(2), Unsupported, "repeated columns are not supported");
        let mut pages = Pages {
            column: ParquetColumn::default(),
            dictionary: vec![],
            kind,
            is_optional,
            holds,
        };
        for group in self.footer.list(4) {
            let mut chunks = group.list(1).iter().filter_map(|chunk| chunk.get(3));
            let chunk = chunks.find(|chunk| matches!(chunk.list(3), [own] if own.is_text(name)));
            let chunk = chunk.ok_or_else(|| error!(Damaged, "a row group lacks it"))?;
            let end = (pages.column.cells.len() as u64).saturating_add(group.count(3)?);
            ensure!(end <= self.rows as u64, Damaged, "it has more rows than its file");
            let start = chunk.count(11).ok().filter(|&at| at > 0).map_or(chunk.count(9), Ok)?;
            let mut input = self.bytes.get(start as usize..).unwrap_or_default();
            while let left @ 1.. = end - pages.column.cells.len() as u64 {
                let header = Value::parse(&mut input)?;
                let stored = self.bytes.slice_ref(take(&mut input, header.count(3)?)?);
                let is_intact = header.integer(4).is_none_or(|crc| crc as u32 == crc32(&stored));
                ensure!(is_intact, Damaged, "the checksum of a page is wrong");
                // A page is held, and its text is copied; a dictionary has a cell for four bytes.
                let peak = header.count(2)?.max(stored.len() as u64).saturating_mul(4);
                self.room_after(room, peak.saturating_add(pages.column.text.len() as u64))?;
                pages.add(&header, stored, chunk.count(4)?, left)?;
            }
        }
        let mut column = pages.column;
        ensure!(column.cells.len() == self.rows, Damaged, "it has fewer rows than its file");
        column.cells.shrink_to_fit();
        column.text.shrink_to_fit();
        Ok(column)
    }
}

fn decompress(method: u64, stored: Bytes, len: u64) -> Result<Bytes> {
    if method == 0 || len == 0 {
        return Ok(stored);
    }
    let mut out = vec![0; len as usize];
    let made = match method {
        1 => snap::raw::Decoder::new()
            .decompress(&stored, &mut out)
            .map_err(|cause| error!(Damaged, "{cause}"))?,
        2 => Step::Gzip.decode_into(&stored, &mut out)?,
        6 => Step::Zstd.decode_into(&stored, &mut out)?,
        _ => bail!(Unsupported, "only snappy, gzip and zstd pages are supported"),
    };
    ensure!(made == out.len(), Damaged, "a page holds {made} bytes, not {len}");
    Ok(out.into())
}

/// `count` numbers of `width` bits, in runs that are either repeated or packed.
fn hybrid(mut input: &[u8], width: u8, count: usize) -> Result<Vec<u32>> {
    ensure!(width <= 32, Damaged, "a page has numbers of {width} bits");
    let (width, mut numbers) = (usize::from(width), Vec::new());
    let number = |bytes: &[u8], bit: usize| {
        let word = bytes.iter().take(5).rfold(0, |word, &byte| word << 8 | u64::from(byte));
        (word >> bit & ((1 << width) - 1)) as u32
    };
    while let left @ 1.. = count - numbers.len() {
        let head = varint(&mut input)?;
        let run = (head >> 1).min(left as u64) as usize;
        if head & 1 == 0 {
            let value = number(take(&mut input, width.div_ceil(8) as u64)?, 0);
            numbers.resize(numbers.len() + run, value);
        } else {
            let run = left.min(8 * run);
            let packed = take(&mut input, (run * width).div_ceil(8) as u64)?;
            numbers.extend((0..run).map(|n| number(&packed[n * width / 8..], n * width % 8)));
        }
    }
    Ok(numbers)
}

struct Pages {
    column: ParquetColumn,
    dictionary: Vec<u64>,
    kind: u64,
    is_optional: bool,
    holds: Holds,
}

impl Pages {
    /// Adds a page of at most `most` rows.
    fn add(&mut self, header: &Value, stored: Bytes, method: u64, most: u64) -> Result<()> {
        let len = header.count(2)?;
        let page;
        let (details, levels, encoding, values) = match header.count(1)? {
            DICTIONARY_PAGE => {
                let page = decompress(method, stored, len)?;
                self.dictionary = self.plain(&page, header.field(7)?.count(1)? as usize)?;
                return Ok(());
            }
            DATA_PAGE => {
                page = decompress(method, stored, len)?;
                let (details, mut values, mut levels) = (header.field(5)?, &page[..], &[][..]);
                if self.is_optional {
                    ensure!(details.count(3)? == RLE, Unsupported, "its nulls are not in runs");
                    levels = sized(&mut values)?;
                }
                (details, levels, details.count(2)?, values)
            }
            DATA_PAGE_V2 => {
                let (details, mut rest) = (header.field(8)?, &stored[..]);
                take(&mut rest, details.count(6)?)?;
                let levels = take(&mut rest, details.count(5)?)?;
                let method = if details.integer(7) == Some(0) { 0 } else { method };
                let len = len.saturating_sub((stored.len() - rest.len()) as u64);
                page = decompress(method, stored.slice_ref(rest), len)?;
                (details, levels, details.count(4)?, &page[..])
            }
            other => bail!(Damaged, "a page has the unknown type {other}"),
        };
        let rows = details.count(1)?;
        ensure!(rows <= most, Damaged, "a page has more rows than its group");
        let rows = rows as usize;
        let present = if self.is_optional { hybrid(levels, 1, rows)? } else { vec![1; rows] };
        let count = present.iter().filter(|&&level| level == 1).count();
        let cells = match encoding {
            _ if count == 0 => Vec::new(),
            PLAIN => self.plain(values, count)?,
            PLAIN_DICTIONARY | RLE_DICTIONARY => self.look_up(values, count)?,
            other => bail!(Unsupported, "the Parquet encoding {other} is not supported"),
        };
        let mut cells = cells.into_iter();
        let cell = |&level| if level == 1 { cells.next().unwrap_or(NULL) } else { NULL };
        self.column.cells.extend(present.iter().map(cell));
        Ok(())
    }

    fn look_up(&self, mut input: &[u8], count: usize) -> Result<Vec<u64>> {
        let width = take(&mut input, 1)?[0];
        let entry = |index: u32| self.dictionary.get(index as usize).copied();
        let cells: Option<_> = hybrid(input, width, count)?.into_iter().map(entry).collect();
        cells.ok_or_else(|| error!(Damaged, "a page points past its dictionary"))
    }

    fn plain(&mut self, mut input: &[u8], count: usize) -> Result<Vec<u64>> {
        let text = &mut self.column.text;
        let cell = |_| {
            let number = match (self.kind, self.holds) {
                (BYTE_ARRAY, Holds::Bytes) => {
                    let start = text.len() as u64;
                    text.extend_from_slice(sized(&mut input)?);
                    return Ok(start << 32 | text.len() as u64);
                }
                (INT32, Holds::Counts) => u32::from_le_bytes(word(&mut input)?).into(),
                (INT64, Holds::Counts) => i64::from_le_bytes(word(&mut input)?),
                // pandas makes floats of a column that has gaps.
                (DOUBLE, _) => match f64::from_le_bytes(word(&mut input)?) {
                    gap if gap.is_nan() => return Ok(NULL),
                    whole if whole.fract() == 0.0 && self.holds == Holds::Counts => whole as i64,
                    _ => -1,
                },
                _ => bail!(Damaged, "it has the wrong type"),
            };
            u64::try_from(number).map_err(|_| error!(Damaged, "it holds a number that is no count"))
        };
        (0..count).map(cell).collect()
    }
}

fn word<const N: usize>(input: &mut &[u8]) -> Result<[u8; N]> {
    take(input, N as u64).map(|bytes| std::array::from_fn(|n| bytes[n]))
}

/// Bytes that follow their length.
fn sized<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = u32::from_le_bytes(word(input)?);
    take(input, len.into())
}
