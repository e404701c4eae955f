//! What GDAL's two tags say about values: which one is missing, and how they are packed.

use std::collections::BTreeMap;

use half::f16;
use serde_json::Value;

use super::page::TiffPage;
use super::tag::Tag;
use super::xml::{self, children, number};
use crate::array::{Attributes, DataType};
use crate::error::Result;
use crate::format::json;

#[derive(Clone, Default, PartialEq)]
pub struct BandMetadata {
    nodata: Option<String>,
    /// The items that have a role, by role and band.
    roles: BTreeMap<String, BTreeMap<u64, String>>,
    count: u64,
}

/// What `page` says about its bands, and GDAL's items about the whole image.
pub async fn read(page: &TiffPage) -> Result<(BandMetadata, Attributes)> {
    let nodata = page.text(Tag::GdalNodata).await?;
    let mut bands =
        BandMetadata { nodata, count: page.geometry.samples, ..BandMetadata::default() };
    let mut items = Attributes::new();
    let text = page.text(Tag::GdalMetadata).await?.unwrap_or_default();
    let document = match xml::parse(&text) {
        Ok(document) => document,
        Err(error) if text.contains("role=") => return Err(error.at("its GDAL metadata")),
        Err(_) => return Ok((bands, items)),
    };
    for item in children(document.root_element(), "Item") {
        // GDAL escapes a value before it writes the XML, which escapes it again.
        let value = unescape(item.text().unwrap_or_default());
        match (item.attribute("name"), number(item, "sample"), item.attribute("role")) {
            (_, Some(band), Some(role)) => {
                bands.roles.entry(role.to_ascii_lowercase()).or_default().insert(band, value);
            }
            (Some(name), None, _) if item.attribute("domain").is_none_or(str::is_empty) => {
                items.insert(name.into(), value.into());
            }
            _ => {}
        }
    }
    Ok((bands, items))
}

fn unescape(text: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    entities.iter().fold(text.into(), |text, (entity, plain)| text.replace(entity, plain))
}

impl BandMetadata {
    /// Whether stored values mean the same in both.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let same = |role| self.roles.get(role) == other.roles.get(role);
        self.nodata == other.nodata && ["scale", "offset", "unittype"].into_iter().all(same)
    }

    /// The item of `role` for each band, if any band has one.
    pub fn each(&self, role: &str) -> Option<Vec<&str>> {
        let items = self.roles.get(role)?;
        Some((0..self.count).map(|band| items.get(&band).map_or("", |item| item.trim())).collect())
    }

    /// The element that stands for a missing value, if the type has it.
    pub fn nodata(&self, dtype: &DataType) -> Option<Vec<u8>> {
        let text = self.nodata.as_ref()?.to_ascii_lowercase().replace(',', ".");
        // Microsoft's C library printed `1.#QNAN` and `-1.#INF`.
        let float: f64 = match text.split_once("1.#") {
            Some((sign, word)) if word.starts_with("inf") => format!("{sign}inf").parse().ok()?,
            Some(_) => f64::NAN,
            None => text.parse().ok()?,
        };
        let whole = |low: i128, high: i128| {
            let rounded = (float.fract() == 0.0).then_some(float as i128);
            let value =
                text.parse().ok().or(rounded).filter(|value| (low..=high).contains(value))?;
            Some(value.to_le_bytes()[..dtype.size()].to_vec())
        };
        let bits = 8 * dtype.size();
        match dtype {
            DataType::Float16 => {
                let narrow = f16::from_f64(float);
                (narrow.is_finite() == float.is_finite()).then(|| narrow.to_le_bytes().into())
            }
            DataType::Float32 => {
                // The largest float32 is often printed with too few digits to be read back.
                let near = (float.abs() / f64::from(f32::MAX) - 1.0).abs() < 2e-6;
                let narrow = if near { f32::MAX.copysign(float as f32) } else { float as f32 };
                (narrow.is_finite() == float.is_finite()).then(|| narrow.to_le_bytes().into())
            }
            DataType::Float64 => Some(float.to_le_bytes().into()),
            DataType::UInt8 | DataType::UInt16 | DataType::UInt32 | DataType::UInt64 => {
                whole(0, (1 << bits) - 1)
            }
            DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
                whole(-1 << (bits - 1), (1 << (bits - 1)) - 1)
            }
            _ => None,
        }
    }

    /// CF's attributes where all bands agree, and otherwise rasterio's lists.
    pub fn attributes(&self) -> Attributes {
        let mut attributes = Attributes::new();
        let numbers = |role, default: f64| -> Vec<f64> {
            let items = self.each(role).unwrap_or_else(|| vec![""; self.count as usize]);
            items.into_iter().map(|item| item.parse().unwrap_or(default)).collect()
        };
        let (scales, offsets) = (numbers("scale", 1.0), numbers("offset", 0.0));
        let list = |numbers: Vec<f64>| numbers.into_iter().map(json::float).collect::<Value>();
        match (shared(&scales), shared(&offsets)) {
            (Some(1.0), Some(0.0)) => {}
            (Some(scale), Some(offset)) => {
                attributes.insert("scale_factor".into(), json::float(scale));
                attributes.insert("add_offset".into(), json::float(offset));
            }
            _ => {
                attributes.insert("scales".into(), list(scales));
                attributes.insert("offsets".into(), list(offsets));
            }
        }
        for (role, name) in [("unittype", "units"), ("description", "long_name")] {
            if let Some(text) = self.each(role).and_then(|items| shared(&items)) {
                attributes.insert(name.into(), text.into());
            }
        }
        attributes
    }
}

fn shared<T: Copy + PartialEq>(items: &[T]) -> Option<T> {
    items.first().copied().filter(|first| items.iter().all(|item| item == first))
}
