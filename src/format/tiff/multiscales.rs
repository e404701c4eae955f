//! The names of an image's axes, and its levels as OME-Zarr 0.4 describes them.

use serde_json::{Value, json};

use super::image::{DimensionRole, ImageDimension, TiffImage, TiffLevel};
use crate::array::{Attributes, DataType};

/// A name for each axis, no two alike. The samples of a map are its bands.
pub fn names(level: &TiffLevel, is_map: bool) -> Vec<String> {
    let has_channels = level.dims.iter().any(|dim| dim.code == 'C');
    let mut names: Vec<String> = Vec::new();
    for (n, dim) in level.dims.iter().enumerate() {
        let name = match (dim.code, dim.role) {
            (_, DimensionRole::Row) if is_map => "y".into(),
            (_, DimensionRole::Column) if is_map => "x".into(),
            (_, DimensionRole::Sample) if is_map => "band".into(),
            ('X' | 'Y', _) if is_map => format!("dim_{n}"),
            ('S', _) if !has_channels => "c".into(),
            ('I', _) => "page".into(),
            ('A', _) => "angle".into(),
            ('E', _) => "wavelength".into(),
            ('H', _) => "lifetime".into(),
            ('P', _) => "phase".into(),
            ('R', _) => "position".into(),
            (code @ ('A'..='P' | 'R'..='Z'), _) => code.to_ascii_lowercase().into(),
            _ => format!("dim_{n}"),
        };
        names.push(if names.contains(&name) { format!("dim_{n}") } else { name });
    }
    names
}

/// The attributes `multiscales` and, if channels have names or colours, `omero`.
pub fn attributes(image: &TiffImage, names: &[String]) -> Attributes {
    let finest = &image.finest().dims;
    let spacing =
        |dim: &ImageDimension| image.spacings.iter().find(|spacing| spacing.code == dim.code);
    let axes = finest.iter().zip(names).map(|(dim, name)| {
        let mut axis = json!({"name": name});
        match name.as_str() {
            "x" | "y" | "z" => axis["type"] = "space".into(),
            "t" => axis["type"] = "time".into(),
            "c" | "band" => axis["type"] = "channel".into(),
            _ => {}
        }
        if let Some(unit) = spacing(dim).and_then(|spacing| spacing.unit) {
            axis["unit"] = unit.into();
        }
        axis
    });
    let datasets = image.levels.iter().enumerate().map(|(number, level)| {
        // Every level covers the same extent, and positions are those of pixels' centres.
        let place = |(fine, coarse): (&ImageDimension, &ImageDimension)| {
            let (start, step) = spacing(fine).map_or((0.0, 1.0), |one| (one.start, one.step));
            let factor = fine.len as f64 / coarse.len as f64;
            (step * factor, start + step * (factor - 1.0) / 2.0)
        };
        let (scale, shift): (Vec<f64>, Vec<f64>) =
            finest.iter().zip(&level.dims).map(place).unzip();
        let mut steps = vec![json!({"type": "scale", "scale": scale})];
        if shift.iter().any(|&shift| shift != 0.0) {
            steps.push(json!({"type": "translation", "translation": shift}));
        }
        json!({"path": format!("{number}/data"), "coordinateTransformations": steps})
    });
    let (axes, datasets): (Value, Value) = (axes.collect(), datasets.collect());
    let mut multiscale = json!({"version": "0.4", "axes": axes, "datasets": datasets});
    if let Some(name) = &image.name {
        multiscale["name"] = name.as_str().into();
    }
    let mut attributes = Attributes::new();
    attributes.insert("multiscales".into(), json!([multiscale]));
    attributes.extend(omero(image, names).map(|omero| ("omero".into(), omero)));
    attributes
}

fn omero(image: &TiffImage, names: &[String]) -> Option<Value> {
    let finest = image.finest();
    let count = names.iter().position(|name| name == "c").map_or(1, |n| finest.dims[n].len);
    let says_more = image.channels.iter().any(|one| one.name.is_some() || one.color.is_some());
    if !says_more || image.channels.len() as u64 != count {
        return None;
    }
    let sample = finest.page.segment.as_ref().ok()?.sample;
    let values = 2_f64.powi(sample.bits() as i32);
    let (min, max) = match sample.dtype() {
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 => {
            (-values / 2.0, values / 2.0 - 1.0)
        }
        dtype if dtype.is_float() => (0.0, 1.0),
        _ => (0.0, values - 1.0),
    };
    let channels = image.channels.iter().enumerate().map(|(n, channel)| {
        json!({
            "label": channel.name.clone().unwrap_or_else(|| format!("Channel {n}")),
            "color": format!("{:06X}", channel.color.unwrap_or(0xff_ffff)),
            "window": {"min": min, "max": max, "start": min, "end": max},
        })
    });
    Some(json!({"channels": channels.collect::<Value>()}))
}
