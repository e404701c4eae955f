//! Where a GeoTIFF lies: its keys, and the affine map from pixels to the map's coordinates.

use std::collections::BTreeMap;

use super::page::TiffPage;
use super::tag::Tag;
use crate::error::Result;

const RASTER_TYPE: u64 = 1025;
const PIXEL_IS_POINT: u64 = 2;

/// The keys of the `GeoKeyDirectory`.
#[derive(Clone, Default, PartialEq)]
pub struct GeoKeys {
    codes: BTreeMap<u64, u64>,
    numbers: BTreeMap<u64, Vec<f64>>,
    texts: BTreeMap<u64, String>,
}

/// GDAL's six numbers: `x = t[0] + column * t[1] + row * t[2]`, and `y` likewise from `t[3]`,
/// where a pixel's outer corner has whole numbers.
#[derive(Clone, Copy, PartialEq)]
pub struct Transform(pub [f64; 6]);

#[derive(Clone, PartialEq)]
pub struct MapPlacement {
    pub transform: Transform,
    pub keys: GeoKeys,
}

impl GeoKeys {
    /// The most that one key holds. The longest are ESRI's descriptions of a CRS.
    const LONGEST: usize = 8192;

    async fn read(page: &TiffPage) -> Result<Self> {
        let table = page.integers(Tag::GeoKeyDirectory).await?;
        let numbers = page.floats(Tag::GeoDoubleParams).await?;
        let text = match page.directory.get(Tag::GeoAsciiParams) {
            Some(entry) => page.tiff.bytes(entry).await?,
            None => bytes::Bytes::new(),
        };
        let mut keys = Self::default();
        let count = table.get(3).map_or(0, |&count| count.min(256) as usize);
        for &[key, tag, count, at] in table.as_chunks().0.iter().skip(1).take(count) {
            let within = |len: usize| {
                let start = len.min(at as usize);
                start..len.min(start + Self::LONGEST.min(count as usize))
            };
            if tag == 0 {
                keys.codes.insert(key, at);
            } else if tag == Tag::GeoDoubleParams as u64 {
                keys.numbers.insert(key, numbers[within(numbers.len())].to_vec());
            } else if tag == Tag::GeoAsciiParams as u64 {
                let text = String::from_utf8_lossy(&text[within(text.len())]);
                keys.texts.insert(key, text.trim_end_matches(['|', '\0']).into());
            }
        }
        Ok(keys)
    }

    /// The key's code, unless it is undefined or user-defined.
    pub fn code(&self, key: u64) -> Option<u64> {
        self.codes.get(&key).copied().filter(|code| (1..32767).contains(code))
    }

    pub fn numbers(&self, key: u64) -> &[f64] {
        self.numbers.get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn number(&self, key: u64) -> Option<f64> {
        self.numbers(key).first().copied().filter(|number| number.is_finite())
    }

    pub fn text(&self, key: u64) -> Option<&str> {
        self.texts.get(&key).map(String::as_str)
    }
}

impl MapPlacement {
    /// `None` without an affine map, as where a page has only ground control points.
    pub async fn read(page: &TiffPage) -> Result<Option<Self>> {
        let (scale, ties) =
            (page.floats(Tag::ModelPixelScale).await?, page.floats(Tag::ModelTiepoint).await?);
        let mut t = match (&scale[..], &ties[..], &page.floats(Tag::ModelTransformation).await?[..])
        {
            (&[dx, dy, ..], &[column, row, _, x, y, ..], _) if dx != 0.0 && dy != 0.0 => {
                // As GDAL does, take a negative height for a writer's way to say north up.
                let dy = -dy.abs();
                [x - column * dx, dx, 0.0, y - row * dy, 0.0, dy]
            }
            (.., m) if m.len() == 16 => [m[3], m[0], m[1], m[7], m[4], m[5]],
            _ => return Ok(None),
        };
        let keys = GeoKeys::read(page).await?;
        if keys.code(RASTER_TYPE) == Some(PIXEL_IS_POINT) {
            t[0] -= (t[1] + t[2]) / 2.0;
            t[3] -= (t[4] + t[5]) / 2.0;
        }
        let usable = t.iter().all(|number| number.is_finite()) && t[1] * t[5] != t[2] * t[4];
        Ok(usable.then_some(Self { transform: Transform(t), keys }))
    }
}

impl Transform {
    /// The map for a level whose pixels are this many times as tall and as wide.
    pub fn coarser(self, tall: f64, wide: f64) -> Self {
        let t = self.0;
        Self([t[0], t[1] * wide, t[2] * tall, t[3], t[4] * wide, t[5] * tall])
    }

    /// The outer edge and the step of `x` and of `y`, unless each depends on both axes.
    pub fn axes(self) -> Option<[(f64, f64); 2]> {
        let t = self.0;
        (t[2] == 0.0 && t[4] == 0.0).then_some([(t[0], t[1]), (t[3], t[5])])
    }
}
