//! An image: pages arranged as an array, with its smaller levels.
//!
//! The axes that number the planes come first, and a page's own follow in their stored order.

use std::sync::Arc;

use super::ome::PlacedPlanes;
use super::page::TiffPage;
use crate::array::Attributes;
use crate::grid::volume;

/// What an index along an axis picks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DimensionRole {
    /// A page. Several such axes count pages in C order.
    Plane,
    Sample,
    Depth,
    Row,
    Column,
}

#[derive(Clone, Debug)]
pub struct ImageDimension {
    /// tifffile's letter for the axis.
    pub code: char,
    pub len: u64,
    pub role: DimensionRole,
}

/// Where the planes of a level are.
pub enum Planes {
    /// In the directories at these offsets of the first page's file.
    Directories(Vec<u64>),
    /// In the directories of the file's chain, from the first.
    Chain,
    /// Uncompressed, one after the other, each of `len` bytes.
    Following { start: u64, len: u64 },
    /// Where OME-XML puts them or, for a smaller level, in this SubIFD of each.
    Placed(Arc<PlacedPlanes>, Option<u64>),
}

pub struct TiffLevel {
    pub dims: Vec<ImageDimension>,
    /// The first page, which stands for all.
    pub page: Arc<TiffPage>,
    pub planes: Planes,
}

/// The distance between neighbours along an axis of the finest level.
#[derive(Clone)]
pub struct Spacing {
    pub code: char,
    pub step: f64,
    /// The position of the first.
    pub start: f64,
    pub unit: Option<&'static str>,
}

#[derive(Clone)]
pub struct Channel {
    pub name: Option<String>,
    /// `0xRRGGBB`.
    pub color: Option<u32>,
}

#[derive(Default)]
pub struct TiffImage {
    pub name: Option<String>,
    /// From the finest; never empty.
    pub levels: Vec<Arc<TiffLevel>>,
    /// GDAL's masks, which belong to the levels of their size.
    pub masks: Vec<Arc<TiffLevel>>,
    pub spacings: Vec<Spacing>,
    pub channels: Vec<Channel>,
    pub attributes: Attributes,
}

impl ImageDimension {
    pub fn plane(code: char, len: u64) -> Self {
        Self { code, len, role: DimensionRole::Plane }
    }

    /// The axes of one page.
    pub fn of(page: &TiffPage) -> Vec<Self> {
        let (geometry, dim) = (&page.geometry, |code, len, role| Self { code, len, role });
        let [depth, rows, columns] = geometry.size;
        let mut dims =
            vec![dim('Y', rows, DimensionRole::Row), dim('X', columns, DimensionRole::Column)];
        if depth > 1 {
            dims.insert(0, dim('Z', depth, DimensionRole::Depth));
        }
        if geometry.samples > 1 {
            let at = if geometry.separate { 0 } else { dims.len() };
            dims.insert(at, dim('S', geometry.samples, DimensionRole::Sample));
        }
        dims
    }
}

impl TiffLevel {
    /// Pages along the `leading` axes, of which those of one element are dropped.
    pub fn new(
        leading: impl IntoIterator<Item = ImageDimension>,
        page: Arc<TiffPage>,
        planes: Planes,
    ) -> Self {
        let dims = leading
            .into_iter()
            .filter(|dim| dim.len > 1)
            .chain(ImageDimension::of(&page))
            .collect();
        Self { dims, page, planes }
    }

    /// Equal pages, in their order.
    pub fn stack(page: Arc<TiffPage>, offsets: Vec<u64>) -> Self {
        Self::new(
            [ImageDimension::plane('I', offsets.len() as u64)],
            page,
            Planes::Directories(offsets),
        )
    }

    pub fn plane_count(&self) -> u64 {
        volume(self.dims.iter().filter(|dim| dim.role == DimensionRole::Plane).map(|dim| dim.len))
    }
}

impl TiffImage {
    pub fn of(level: TiffLevel) -> Self {
        Self { levels: vec![Arc::new(level)], ..Self::default() }
    }

    pub fn finest(&self) -> &TiffLevel {
        &self.levels[0]
    }
}
