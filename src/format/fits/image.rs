//! Images, and what `BSCALE`, `BZERO` and `BLANK` mean, whether or not an image is in tiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::FORMAT;
use super::header::FitsHeader;
use crate::array::{ArrayInfo, Attributes, DataType, Swap};
use crate::codec::{Encoding, Order};
use crate::error::{Result, bail};
use crate::format::contiguous::Contiguous;
use crate::format::kit::File;
use crate::format::{Chunked, Content, Description, Mask};
use crate::grid::volume;

pub fn stored_type(header: &FitsHeader, keyword: &str) -> Result<DataType> {
    Ok(match header.integer(keyword) {
        Some(8) => DataType::UInt8,
        Some(16) => DataType::Int16,
        Some(32) => DataType::Int32,
        Some(64) => DataType::Int64,
        Some(-32) => DataType::Float32,
        Some(-64) => DataType::Float64,
        _ => bail!(Damaged, "{keyword} is not one of 8, 16, 32, 64, -32 and -64"),
    })
}

/// A stored number `x` stands for `x * scale + zero`.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub scale: f64,
    pub zero: f64,
}

impl Scaling {
    pub fn of(header: &FitsHeader, scale: &str, zero: &str) -> Result<Self> {
        let (scale, zero) = (header.float(scale)?, header.float(zero)?);
        Ok(Self { scale: scale.unwrap_or(1.0), zero: zero.unwrap_or(0.0) })
    }

    pub fn is_identity(self) -> bool {
        self.scale == 1.0 && self.zero == 0.0
    }

    /// The type of the other sign, if this is only the offset by which FITS stores that.
    pub fn other_sign(self, stored: &DataType) -> Option<DataType> {
        let (dtype, offset) = match stored {
            DataType::UInt8 => (DataType::Int8, -128.0),
            DataType::Int16 => (DataType::UInt16, 32_768.0),
            DataType::Int32 => (DataType::UInt32, 2_147_483_648.0),
            DataType::Int64 => (DataType::UInt64, 9_223_372_036_854_775_808.0),
            _ => return None,
        };
        (self.scale == 1.0 && self.zero == offset).then_some(dtype)
    }
}

pub struct Pixels {
    pub stored: DataType,
    /// The type that is served. It differs from the stored one only in its sign.
    pub dtype: DataType,
    /// The stored integer that marks a missing pixel.
    pub blank: Option<i64>,
    scaling: Scaling,
}

impl Pixels {
    pub fn of(header: &FitsHeader, bitpix: &str, blank: Option<i64>) -> Result<Self> {
        let stored = stored_type(header, bitpix)?;
        let scaling = Scaling::of(header, "BSCALE", "BZERO")?;
        let dtype = scaling.other_sign(&stored).unwrap_or(stored.clone());
        let blank = blank.filter(|blank| integers(&stored).is_some_and(|all| all.contains(blank)));
        Ok(Self { stored, dtype, blank, scaling })
    }

    /// The header is the attributes, beside CF's names for the scaling and the unit.
    pub fn describe(self, mut attributes: Attributes, chunked: Chunked) -> Description {
        let is_offset = self.dtype != self.stored;
        if !is_offset && !self.scaling.is_identity() {
            attributes.insert("scale_factor".into(), self.scaling.scale.into());
            attributes.insert("add_offset".into(), self.scaling.zero.into());
        }
        if let Some(unit) = attributes.get("BUNIT").filter(|unit| unit.is_string() && *unit != "") {
            attributes.insert("units".into(), unit.clone());
        }
        let size = self.dtype.size();
        let mask = self.blank.map(|blank| {
            let element = blank ^ i64::from(is_offset) << (8 * size - 1);
            Mask::Value(element.to_le_bytes()[..size].into())
        });
        let content = Content::Array { chunked: Arc::new(chunked), mask };
        Description { format: FORMAT, attributes, content }
    }
}

/// The values of a stored integer type.
pub fn integers(stored: &DataType) -> Option<std::ops::RangeInclusive<i64>> {
    match stored {
        DataType::UInt8 => Some(0..=255),
        DataType::Int16 => Some(i16::MIN.into()..=i16::MAX.into()),
        DataType::Int32 => Some(i32::MIN.into()..=i32::MAX.into()),
        DataType::Int64 => Some(i64::MIN..=i64::MAX),
        _ => None,
    }
}

/// A unit without data is a group that holds only its header.
pub fn header_only(header: FitsHeader) -> Description {
    let content = Content::Tree(Arc::new(BTreeMap::new()));
    Description { format: FORMAT, attributes: header.cards, content }
}

pub fn describe(file: &File, header: FitsHeader) -> Result<Description> {
    let shape = header.shape("NAXIS")?;
    if shape.is_empty() {
        return Ok(header_only(header));
    }
    let pixels = Pixels::of(&header, "BITPIX", header.integer("BLANK"))?;
    let (dtype, order) = (pixels.dtype.clone(), Order::c(shape.len()));
    let len = volume(shape.iter().copied().chain([dtype.size() as u64]));
    let swap = match dtype == pixels.stored {
        true => Swap::of(&dtype, true),
        false => Swap::Offset(dtype.size()),
    };
    let info = ArrayInfo::new(shape, dtype.clone())?;
    let encoding = Encoding { dtype, steps: Vec::new(), order, swap };
    let chunked = Contiguous::new(file, header.end, len)?.whole(info, encoding)?;
    Ok(pixels.describe(header.cards, chunked))
}
