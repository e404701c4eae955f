//! A level as an array of chunks, each a strip or tile. Directories and their tables of offsets are
//! read when a chunk of theirs is asked for, and only around its entry.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{try_join, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::directory::{DirectoryEntry, Tiff};
use super::image::{DimensionRole, Planes, TiffLevel};
use super::page::{PageGeometry, PageStorage, TiffPage};
use crate::array::{ArrayInfo, Swap};
use crate::codec::tiff::{Predictor, Segment};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Result, ensure, error};
use crate::format::{Address, Chunked, Locator};
use crate::grid::{Axis, Coords, volume};
use crate::store::{Origin, Watch};

/// Entries of a table that are at most this far apart are read together.
const GAP: u64 = 2048;

/// How many planes are looked up at once.
const PLANES: usize = 32;

struct Segments {
    level: Arc<TiffLevel>,
    /// The first page's, or with one strip for each plane if those follow it.
    geometry: PageGeometry,
    /// The array's own encoding.
    segment: Segment,
    /// The files that OME-XML names.
    files: Vec<Arc<Tiff>>,
}

/// A chunk, by the numbers that TIFF gives it.
struct Spot {
    plane: u64,
    /// Its entry in the page's tables.
    index: u64,
    /// Its rows and columns that lie inside the image.
    inside: (usize, usize),
}

/// The array of `level`, which `info` describes. The versions of companion files go into `watch`.
pub async fn chunked(level: &Arc<TiffLevel>, info: ArrayInfo, watch: &Watch) -> Result<Chunked> {
    let (mut geometry, mut segment) = (level.page.geometry, level.page.segment.clone()?);
    let mut files = Vec::new();
    match &level.planes {
        Planes::Following { .. } => {
            geometry.segment[1] = geometry.size[1];
            segment.rows = geometry.size[1] as usize;
            segment.inside.0 = segment.rows;
        }
        Planes::Placed(placed, _) => files = placed.open(watch).await?,
        Planes::Directories(_) | Planes::Chain => {}
    }
    let count = volume(geometry.segments().into_iter().chain([geometry.samples]));
    ensure!(count < 1 << 48, TooLarge, "a page claims {count} strips or tiles");
    let grid = level.dims.iter().map(|dim| {
        let edge = match dim.role {
            DimensionRole::Sample if !geometry.separate => dim.len,
            DimensionRole::Plane | DimensionRole::Sample => 1,
            DimensionRole::Depth => geometry.segment[0],
            DimensionRole::Row => geometry.segment[1],
            DimensionRole::Column => geometry.segment[2],
        };
        Axis::regular(dim.len, edge)
    });
    Ok(Chunked {
        grid: grid.collect::<Result<_>>()?,
        shards: Vec::new(),
        encoding: encoding(segment.clone(), segment.is_plain(), level.dims.len()),
        codecs: codecs(&segment),
        locator: Arc::new(Segments { level: level.clone(), geometry, segment, files }),
        info,
    })
}

/// A `plain` chunk is stored as its elements, so that a part of it can be read alone.
fn encoding(segment: Segment, plain: bool, rank: usize) -> Encoding {
    let dtype = segment.sample.dtype();
    let swap = Swap::of(&dtype, plain && segment.big_endian);
    let steps = if plain { Vec::new() } else { vec![Step::Other(Arc::new(segment))] };
    Encoding { dtype, steps, order: Order::c(rank), swap }
}

fn codecs(segment: &Segment) -> Vec<Value> {
    let mut codec = json!({"name": segment.compression.name()});
    match segment.predictor {
        Predictor::None => {}
        Predictor::Horizontal => codec["predictor"] = 2.into(),
        Predictor::FloatingPoint => codec["predictor"] = 3.into(),
    }
    if !segment.sample.is_native() {
        codec["bits"] = segment.sample.bits().into();
    }
    vec![codec]
}

#[async_trait::async_trait]
impl Locator for Segments {
    fn origin(&self) -> Origin {
        self.level.page.tiff.file.origin()
    }

    async fn locate(&self, cells: &[Coords]) -> Result<Vec<Address>> {
        let spots: Vec<Spot> = cells.iter().map(|cell| self.spot(cell)).collect();
        let planes = spots.chunk_by(|a, b| a.plane == b.plane);
        let planes: Vec<_> = planes.map(|spots| self.in_plane(spots)).collect();
        let found = stream::iter(planes).buffered(PLANES).try_concat().await;
        found.map_err(|error| match self.files.len() {
            ..=1 => error.at(self.level.page.tiff.file.name()),
            _ => error,
        })
    }
}

impl Segments {
    fn spot(&self, cell: &[u64]) -> Spot {
        let (mut plane, mut sample, mut at) = (0, 0, [0; 3]);
        for (dim, &n) in self.level.dims.iter().zip(cell) {
            match dim.role {
                DimensionRole::Plane => plane = plane * dim.len + n,
                DimensionRole::Sample => sample = n,
                DimensionRole::Depth => at[0] = n,
                DimensionRole::Row => at[1] = n,
                DimensionRole::Column => at[2] = n,
            }
        }
        let PageGeometry { size, segment, .. } = self.geometry;
        let index =
            self.geometry.segments().iter().zip(at).fold(sample, |n, (all, at)| n * all + at);
        let [depth, rows, columns] =
            std::array::from_fn(|side| segment[side].min(size[side] - at[side] * segment[side]));
        let inside = (((depth - 1) * segment[1] + rows) as usize, columns as usize);
        Spot { plane, index, inside }
    }

    async fn in_plane(&self, spots: &[Spot]) -> Result<Vec<Address>> {
        let (plane, own) = (spots[0].plane, &self.level.page.tiff);
        let (found, below) = match &self.level.planes {
            Planes::Following { start, len } => return self.following(spots, *start, *len),
            Planes::Directories(offsets) => (Some((own, offsets[plane as usize])), None),
            Planes::Chain => (own.nth(plane).await?.map(|offset| (own, offset)), None),
            Planes::Placed(placed, below) => (placed.find(&self.files, plane).await?, *below),
        };
        let Some((tiff, offset)) = found else {
            return Ok(spots.iter().map(|_| Address::absent()).collect());
        };
        let found =
            async { self.in_page(tiff, &*self.storage(tiff, offset, below).await?, spots).await };
        found.await.map_err(|error| error.at(tiff.file.name()))
    }

    fn following(&self, spots: &[Spot], start: u64, len: u64) -> Result<Vec<Address>> {
        let tiff = &self.level.page.tiff;
        let strip = (self.segment.rows as u64).saturating_mul(self.segment.stored_row() as u64);
        let address = |spot: &Spot| {
            let within =
                spot.plane.saturating_mul(len).saturating_add(spot.index.saturating_mul(strip));
            Ok(tiff.file.address(tiff.span("a plane", start.saturating_add(within), strip)?))
        };
        spots.iter().map(address).collect()
    }

    async fn storage(
        &self,
        tiff: &Arc<Tiff>,
        offset: u64,
        below: Option<u64>,
    ) -> Result<Arc<PageStorage>> {
        let load = async {
            let mut page = TiffPage::expect(tiff, offset).await?;
            if let Some(number) = below {
                page = page.below(number).await?;
            }
            let storage = page.storage()?;
            let footprint = storage.footprint();
            Ok((storage, footprint))
        };
        let id = u128::from(below.map_or(0, |n| n + 1)) << 64 | u128::from(offset);
        tiff.file.cached(id, load).await
    }

    async fn in_page(
        &self,
        tiff: &Tiff,
        page: &PageStorage,
        spots: &[Spot],
    ) -> Result<Vec<Address>> {
        let (own, plane) = (page.geometry, spots[0].plane);
        let picture = |of: PageGeometry| (of.size, of.samples, of.format, of.bits);
        let same = picture(own) == picture(self.geometry);
        ensure!(same, Damaged, "plane {plane} differs from the first in size or type");
        let same = (own.segment, own.separate) == (self.geometry.segment, self.geometry.separate);
        ensure!(same, Unsupported, "plane {plane} has other strips or tiles than the first");
        let PageStorage { ref segment, offsets, counts, .. } = *page;
        let counts = async {
            let Some(counts) = counts else { return Ok(None) };
            entries(tiff, counts, spots).await.map(Some)
        };
        let (offsets, counts) = try_join(entries(tiff, offsets, spots), counts).await?;

        let (is_usual, mut encodings) = (*segment == self.segment, HashMap::new());
        let mut addresses = Vec::with_capacity(spots.len());
        for (n, (spot, offset)) in spots.iter().zip(offsets).enumerate() {
            let count = counts.as_ref().map(|counts| counts[n]);
            let Some((len, plain)) = stored_len(page, spot, offset, count)? else {
                addresses.push(Address::absent());
                continue;
            };
            let what = if own.tiled { "a tile" } else { "a strip" };
            let address = tiff.file.address(tiff.span(what, offset, len)?);
            if is_usual && plain == segment.is_plain() && (plain || spot.inside == segment.inside) {
                addresses.push(address);
                continue;
            }
            let encoding = encodings.entry((spot.inside, plain)).or_insert_with(|| {
                let segment = Segment { inside: spot.inside, ..segment.clone() };
                Arc::new(encoding(segment, plain, self.level.dims.len()))
            });
            addresses.push(address.encoded_as(encoding.clone()));
        }
        Ok(addresses)
    }
}

/// The stored bytes of a segment that is not absent, and whether they are a chunk as they are.
fn stored_len(
    page: &PageStorage,
    spot: &Spot,
    offset: u64,
    count: Option<u64>,
) -> Result<Option<(u64, bool)>> {
    let segment = &page.segment;
    let bytes = |rows: usize| (rows as u64).saturating_mul(segment.stored_row() as u64);
    let (needed, whole) = (bytes(spot.inside.0), bytes(segment.rows));
    let is_only = page.geometry.segments() == [1; 3] && !page.geometry.tiled;
    let count = match count {
        _ if offset == 0 => return Ok(None),
        // Some cameras leave out the count of their one strip, or set it to zero.
        None | Some(0) if segment.is_uncompressed() && (is_only || count.is_none()) => needed,
        Some(0) if !is_only => return Ok(None),
        count => count.filter(|&count| count > 0).ok_or_else(|| {
            error!(Damaged, "it does not say how long its compressed strips or tiles are")
        })?,
    };
    if !segment.is_uncompressed() {
        return Ok(Some((count, false)));
    }
    ensure!(count >= needed, Damaged, "a strip or tile has {count} bytes, not {needed}");
    Ok(Some(match page.geometry.tiled {
        false => (needed, segment.is_plain()),
        true if count >= whole => (whole, segment.is_plain()),
        true => (needed, false),
    }))
}

/// The entries of a table for `spots`, which ascend.
async fn entries(tiff: &Tiff, table: DirectoryEntry, spots: &[Spot]) -> Result<Vec<u64>> {
    let runs = spots.chunk_by(|a, b| (a.index..=a.index + GAP).contains(&b.index));
    let reads: Vec<_> = runs.map(|run| near(tiff, table, run)).collect();
    Ok(try_join_all(reads).await?.concat())
}

async fn near(tiff: &Tiff, table: DirectoryEntry, spots: &[Spot]) -> Result<Vec<u64>> {
    let (first, last) = (spots[0].index, spots[spots.len() - 1].index);
    let places: Vec<u64> = spots.iter().map(|spot| spot.index - first).collect();
    tiff.pick(table, first..last + 1, places.into_iter()).await
}
