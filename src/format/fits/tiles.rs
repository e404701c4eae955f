//! Tile-compressed images: a binary table with a row for each tile, which points into the heap.
//!
//! Only the rows of the tiles that a request touches are read. Tiles at the edges are short.

use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::header::FitsHeader;
use super::image::{Pixels, Scaling, header_only};
use super::table::{self, FitsColumn, numeric, read_number};
use super::tile::{Method, Quantized, Tile};
use crate::array::{ArrayInfo, Attributes, DataType, Swap};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Result, bail, ensure, excerpt};
use crate::format::kit::File;
use crate::format::{Address, Chunked, Description, Locator};
use crate::grid::{Axis, Coords, volume};
use crate::memory::KIB;
use crate::store::Origin;

/// Rows that lie in one such stretch of the table are read together.
const STRETCH: u64 = 256 * KIB;
const READS_AT_ONCE: usize = 16;

/// A number that a column gives for each tile, or a keyword for all.
enum TileParameter {
    Column(DataType, usize),
    Keyword(Option<f64>),
}

impl TileParameter {
    fn of(header: &FitsHeader, columns: &[FitsColumn], name: &str) -> Result<Self> {
        let Some(column) = find(columns, name) else {
            return Ok(Self::Keyword(header.float(name)?));
        };
        match numeric(column.code).filter(DataType::is_real) {
            Some(dtype) => Ok(Self::Column(dtype, column.bytes.start)),
            None => bail!(Damaged, "the column {name} does not hold numbers"),
        }
    }

    fn get(&self, row: &[u8]) -> Option<f64> {
        match self {
            Self::Column(dtype, at) => Some(read_number(dtype, &row[*at..])),
            Self::Keyword(value) => *value,
        }
    }
}

fn find<'a>(columns: &'a [FitsColumn], name: &str) -> Option<&'a FitsColumn> {
    columns.iter().find(|column| column.repeat > 0 && column.name.eq_ignore_ascii_case(name))
}

/// A column that may point to a tile, and how the tiles in it are encoded.
struct Holder {
    /// The place of its count and offset in a row.
    pointer: Range<usize>,
    item: u64,
    gzip: bool,
    method: Method,
    /// Tiles that could not be quantized are kept as they are, in columns of their own.
    is_fallback: bool,
}

struct Tiles {
    file: File,
    shape: Vec<u64>,
    edges: Vec<u64>,
    table: u64,
    row_len: u64,
    heap: Range<u64>,
    holders: Vec<Holder>,
    scale: TileParameter,
    zero: TileParameter,
    null: TileParameter,
    /// The first tile's place in the random sequence, if tiles are dithered.
    dither: Option<u64>,
    keeps_zero: bool,
    is_quantized: bool,
    /// What all tiles share.
    tile: Tile,
}

/// Whether the tiles are in gzip, and how they are encoded within that.
fn method(header: &FitsHeader) -> Result<(bool, Method)> {
    let setting = |name: &str, default: i64| {
        let names = (1..).map_while(|n| header.text(&format!("ZNAME{n}")));
        let found = names.zip(1..).find(|(own, _)| own.trim().eq_ignore_ascii_case(name));
        found.and_then(|(_, n)| header.integer(&format!("ZVAL{n}"))).unwrap_or(default)
    };
    Ok(match header.text("ZCMPTYPE").unwrap_or_default().trim() {
        "RICE_1" | "RICE_ONE" => match (setting("BYTEPIX", 4), setting("BLOCKSIZE", 32)) {
            (width @ (1 | 2 | 4), block @ 1..) => {
                (false, Method::Rice { width: width as usize, block: block as usize })
            }
            (width, block) => {
                bail!(
                    Unsupported,
                    "Rice with BYTEPIX {width} and BLOCKSIZE {block} is not supported"
                )
            }
        },
        "GZIP_1" => (true, Method::Plain { shuffled: false }),
        "GZIP_2" => (true, Method::Plain { shuffled: true }),
        "NOCOMPRESS" => (false, Method::Plain { shuffled: false }),
        "HCOMPRESS_1" => (false, Method::Hcompress { smooth: setting("SMOOTH", 0) != 0 }),
        "PLIO_1" => (false, Method::Plio),
        other => bail!(Unsupported, "the compression '{}' is not supported", excerpt(other)),
    })
}

fn holders(header: &FitsHeader, columns: &[FitsColumn]) -> Result<Vec<Holder>> {
    let mut holders = Vec::new();
    for name in ["COMPRESSED_DATA", "GZIP_COMPRESSED_DATA", "UNCOMPRESSED_DATA"] {
        let Some(column) = find(columns, name) else { continue };
        let Some(target) = column.target.and_then(numeric).filter(|_| column.repeat == 1) else {
            bail!(Damaged, "the column {name} does not point into the heap");
        };
        let item = target.size() as u64;
        let (gzip, method) = match name {
            "COMPRESSED_DATA" => method(header)?,
            "GZIP_COMPRESSED_DATA" => (true, Method::Plain { shuffled: false }),
            _ => (false, Method::Typed(target)),
        };
        let (pointer, is_fallback) = (column.bytes.clone(), name != "COMPRESSED_DATA");
        holders.push(Holder { pointer, item, gzip, method, is_fallback });
    }
    ensure!(!holders.is_empty(), Damaged, "the column COMPRESSED_DATA is missing");
    let is_masked = find(columns, "NULL_PIXEL_MASK").is_some();
    ensure!(!is_masked, Unsupported, "the column NULL_PIXEL_MASK is not supported");
    Ok(holders)
}

pub fn describe(file: &File, header: FitsHeader) -> Result<Description> {
    let (shape, columns) = (header.shape("ZNAXIS")?, table::columns(&header)?);
    if shape.is_empty() {
        return Ok(header_only(header));
    }
    // Writers that have a null for each tile need not name one for the image.
    let blank = header.integer("BLANK").or(header.integer("ZBLANK"));
    let pixels = Pixels::of(&header, "ZBITPIX", blank)?;
    let info = ArrayInfo::new(shape.clone(), pixels.dtype.clone())?;
    let edge = |(&len, axis): (&u64, usize)| {
        let edge = header.count_or(&format!("ZTILE{axis}"), if axis == 1 { len } else { 1 })?;
        Ok(edge.min(len.max(1)))
    };
    let edges: Vec<_> =
        shape.iter().zip((1..=shape.len()).rev()).map(edge).collect::<Result<_>>()?;
    let grid = shape.iter().zip(&edges).map(|(&len, &edge)| Axis::regular(len, edge));
    let grid = grid.collect::<Result<_>>()?;
    let count = volume(shape.iter().zip(&edges).map(|(len, &edge)| len.div_ceil(edge.max(1))));
    let (row_len, rows) = (header.count("NAXIS1")?, header.count("NAXIS2")?);
    ensure!(rows == count, Damaged, "its table has {rows} rows for {count} tiles");
    ensure!(row_len <= STRETCH, TooLarge, "a row has {row_len} bytes; the limit is {STRETCH}");

    let quantization = header.text("ZQUANTIZ").unwrap_or("NO_DITHER").trim();
    let is_dithered = match quantization {
        "SUBTRACTIVE_DITHER_1" | "SUBTRACTIVE_DITHER_2" => true,
        "NO_DITHER" | "NONE" => false,
        other => bail!(Unsupported, "the quantization '{}' is not supported", excerpt(other)),
    };
    let first_random = (header.integer("ZDITHER0").unwrap_or(1).rem_euclid(10_000) + 9_999) as u64;
    let scale = TileParameter::of(&header, &columns, "ZSCALE")?;
    let null = match TileParameter::of(&header, &columns, "ZBLANK")? {
        TileParameter::Keyword(None) => TileParameter::Keyword(blank.map(|blank| blank as f64)),
        given => given,
    };
    let has_own_nulls = matches!(null, TileParameter::Column(..)) && !pixels.stored.is_float();
    ensure!(
        !has_own_nulls || pixels.blank.is_some(),
        Unsupported,
        "a ZBLANK column in an image of integers is not supported without BLANK"
    );
    let holders = holders(&header, &columns)?;
    let table_len = row_len.saturating_mul(rows);
    let tiles = Tiles {
        file: file.clone(),
        table: header.end,
        row_len,
        heap: header.end.saturating_add(header.count_or("THEAP", table_len)?)
            ..header.end + header.data_len()?,
        zero: TileParameter::of(&header, &columns, "ZZERO")?,
        dither: is_dithered.then_some(first_random),
        keeps_zero: quantization == "SUBTRACTIVE_DITHER_2",
        is_quantized: quantization != "NONE" && !matches!(scale, TileParameter::Keyword(None)),
        tile: Tile {
            method: holders[0].method.clone(),
            pixels: volume(edges.iter().copied()) as usize,
            stored: pixels.stored.clone(),
            dtype: pixels.dtype.clone(),
            quantized: None,
            null: None,
            blank: pixels.blank,
        },
        shape,
        edges,
        holders,
        scale,
        null,
    };
    let encoding = tiles.encoding(tiles.holders[0].gzip, tiles.tile.clone());
    let codecs = vec![json!({"name": header.text("ZCMPTYPE")})];
    let locator = Arc::new(tiles);
    let chunked = Chunked { info, grid, shards: Vec::new(), encoding, locator, codecs };
    Ok(pixels.describe(image_header(header.cards), chunked))
}

/// The header of the image: without the keywords of the table, and with its own restored.
fn image_header(cards: Attributes) -> Attributes {
    const TABLE: &str = "XTENSION BITPIX NAXIS PCOUNT GCOUNT TFIELDS TTYPE TFORM THEAP CHECKSUM \
        DATASUM ZIMAGE ZTILE ZNAME ZVAL";
    const KEPT: &str = "ZSIMPLE ZBITPIX ZNAXIS ZEXTEND ZPCOUNT ZGCOUNT ZDATASUM";
    let card = |(name, value): (String, Value)| {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let among = |list: &str| list.split(' ').any(|word| word == stem);
        match stem {
            "ZTENSION" => Some(("XTENSION".into(), value)),
            "ZHECKSUM" => Some(("CHECKSUM".into(), value)),
            _ if among(KEPT) => Some((name[1..].into(), value)),
            _ => (!among(TABLE)).then_some((name, value)),
        }
    };
    cards.into_iter().filter_map(card).collect()
}

impl Tiles {
    fn encoding(&self, gzip: bool, tile: Tile) -> Encoding {
        let dtype = tile.dtype.clone();
        let steps = gzip.then_some(Step::Gzip).into_iter().chain([Step::Other(Arc::new(tile))]);
        Encoding {
            dtype,
            steps: steps.collect(),
            order: Order::c(self.shape.len()),
            swap: Swap::None,
        }
    }

    fn row_of(&self, cell: &Coords) -> u64 {
        let axes = cell.iter().zip(self.shape.iter().zip(&self.edges));
        axes.fold(0, |row, (n, (len, &edge))| row * len.div_ceil(edge) + n)
    }

    async fn locate_near(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let numbers: Vec<_> = cells.iter().map(|cell| self.row_of(cell)).collect();
        let first = numbers.iter().copied().min().unwrap_or(0);
        let last = numbers.iter().copied().max().unwrap_or(0);
        let at = |row: u64| self.table + row * self.row_len;
        let rows = self.file.read(at(first)..at(last + 1)).await?;
        let address = |(cell, number): (&Coords, u64)| {
            let row = &rows[(at(number) - at(first)) as usize..];
            let address = self.address(cell, number, row);
            address.map_err(|error| error.at(format!("tile {number}")).at(self.file.name()))
        };
        cells.iter().zip(numbers).map(address).collect()
    }

    fn address(&self, cell: &Coords, number: u64, row: &[u8]) -> Result<Address> {
        let unsigned = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let found = self.holders.iter().find_map(|holder| {
            let (count, offset) = row[holder.pointer.clone()].split_at(holder.pointer.len() / 2);
            let len = unsigned(count).saturating_mul(holder.item);
            (len > 0).then(|| (holder, self.heap.start.saturating_add(unsigned(offset)), len))
        });
        let Some((holder, start, len)) = found else { bail!(Damaged, "it has no data") };
        ensure!(start.saturating_add(len) <= self.heap.end, Damaged, "it lies outside the heap");
        let axes = cell.iter().zip(self.shape.iter().zip(&self.edges));
        let pixels = volume(axes.map(|(n, (len, &edge))| edge.min(len - n * edge))) as usize;
        let mut tile = Tile { method: holder.method.clone(), pixels, ..self.tile.clone() };
        if !holder.is_fallback {
            tile.null = self.null.get(row).map(|null| null as i64);
            tile.quantized = self.quantized(number, row)?;
        }
        let encoding = Arc::new(self.encoding(holder.gzip, tile));
        Ok(self.file.address(start..start + len).encoded_as(encoding))
    }

    fn quantized(&self, number: u64, row: &[u8]) -> Result<Option<Quantized>> {
        let Some(scale) = self.scale.get(row).filter(|_| self.is_quantized) else {
            return Ok(None);
        };
        let scaling = Scaling { scale, zero: self.zero.get(row).unwrap_or(0.0) };
        if !self.tile.stored.is_float() {
            ensure!(scaling.is_identity(), Unsupported, "ZSCALE on integers is not supported");
            return Ok(None);
        }
        let dither = self.dither.map(|first| (first + number) as usize);
        Ok(Some(Quantized { scaling, dither, keeps_zero: self.keeps_zero }))
    }
}

#[async_trait::async_trait]
impl Locator for Tiles {
    fn origin(&self) -> Origin {
        self.file.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let stretch = |cell: &Coords| self.row_of(cell) * self.row_len / STRETCH;
        let near = cells.chunk_by(|a, b| stretch(a) == stretch(b));
        let reads: Vec<_> = near.map(|cells| self.locate_near(cells)).collect();
        futures::stream::iter(reads).buffered(READS_AT_ONCE).try_concat().await
    }
}
