//! What the attributes of the CF conventions say, however a converter has spelled them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Role;
use super::decode::ESCAPE;
use crate::array::{Attributes, DataType, Number, with_number};
use crate::error::{Result, error, excerpt};

/// They say how stored numbers are decoded, and are untrue of decoded ones.
pub const ENCODING: [&str; 8] = [
    "scale_factor",
    "add_offset",
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "_Unsigned",
];

pub const MISSING: [&str; 2] = ["_FillValue", "missing_value"];

/// Any of these shows that an array follows CF. `_CRS` is GDAL's, and `proj:` is GeoZarr's.
const MARKS: [&str; 20] = [
    "units",
    "scale_factor",
    "add_offset",
    "standard_name",
    "long_name",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "coordinates",
    "cell_methods",
    "flag_values",
    "flag_masks",
    "grid_mapping",
    "_CRS",
    "crs",
    "crs_wkt",
    "proj:code",
    "proj:wkt2",
    "proj:epsg",
];

pub fn is_marked(attributes: &Attributes) -> bool {
    MARKS.iter().any(|&name| attributes.contains_key(name))
}

/// A text attribute that is not empty.
pub fn text<'a>(attributes: &'a Attributes, name: &str) -> Option<&'a str> {
    match items(attributes.get(name)?) {
        [Value::String(text)] => {
            Some(text.trim_matches([' ', '\0'])).filter(|text| !text.is_empty())
        }
        _ => None,
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())
}

/// What the axis `name` stands for, by the attributes of its coordinate and then by its name.
pub fn role(name: &str, attributes: &Attributes) -> Option<Role> {
    let lower = |name| text(attributes, name).unwrap_or_default().to_ascii_lowercase();
    let (name, standard) = (name.to_ascii_lowercase(), lower("standard_name"));
    let units = lower("units").replace(['_', ' '], "").replace("degrees", "degree");
    let is_angle = matches!(&*units, "" | "degree" | "deg" | "°");
    let is_length = matches!(
        units.trim_end_matches('s'),
        "m" | "km" | "meter" | "metre" | "kilometer" | "kilometre" | "ft"
    );
    let is_pressure =
        matches!(&*units, "pa" | "hpa" | "kpa" | "mb" | "mbar" | "millibar" | "millibars" | "dbar");
    let is_vertical = lower("axis") == "z";
    Some(match (&*units, &*name, &*standard) {
        ("degreeeast" | "degreee", ..) => Role::Longitude,
        ("degreenorth" | "degreen", ..) => Role::Latitude,
        (_, "lon" | "long" | "longitude", _) | (.., "longitude" | "grid_longitude") if is_angle => {
            Role::Longitude
        }
        (_, "lat" | "latitude", _) | (.., "latitude" | "grid_latitude") if is_angle => {
            Role::Latitude
        }
        _ if standard.starts_with("projection_x_") || lower("axis") == "x" => Role::X,
        _ if standard.starts_with("projection_y_") || lower("axis") == "y" => Role::Y,
        (_, "x" | "easting", _) if is_length => Role::X,
        (_, "y" | "northing", _) if is_length => Role::Y,
        (_, "time", _) | (.., "time") => Role::Time,
        _ if lower("axis") == "t" => Role::Time,
        _ if lower("positive") == "up" => Role::Up,
        _ if lower("positive") == "down" || is_pressure => Role::Down,
        (_, "depth", _) | (.., "depth") => Role::Down,
        (_, "height" | "altitude", _) | (.., "height" | "altitude") => Role::Up,
        _ if is_vertical => Role::Vertical,
        (_, "band" | "channel", _) => Role::Channel,
        _ => return None,
    })
}

/// The least valid stored value and the greatest, where the type holds others beyond them.
pub fn valid_range(
    attributes: &Attributes,
    dtype: &DataType,
    scale: Option<f64>,
    offset: Option<f64>,
) -> [Option<f64>; 2] {
    let given = match attributes.get("valid_range").map(items) {
        Some([low, high]) => [Some(low), Some(high)],
        _ => ["valid_min", "valid_max"].map(|name| items(attributes.get(name)?).first()),
    };
    let mut ends = given.map(|end| number(end?).filter(|end| end.is_finite()));
    if ends == [None; 2] || !dtype.is_real() {
        return [None; 2];
    }
    let nearest = |number: f64| with_number!(dtype, T => T::from_f64(number).to_f64(), else number);
    let (least, greatest) = (nearest(f64::NEG_INFINITY), nearest(f64::INFINITY));
    let is_float =
        |end: &&Value| end.is_f64() || end.as_str().is_some_and(|text| text.contains('.'));
    if dtype.is_float() {
        ends = ends.map(|end| end.map(nearest));
    } else if scale.or(offset).is_some() && given.iter().flatten().any(is_float) {
        let (scale, offset) = (scale.unwrap_or(1.0), offset.unwrap_or(0.0));
        if scale < 0.0 {
            ends.reverse();
        }
        // An end stays valid although it, or the packing, was rounded to a float32.
        let packed = |end: f64, outward: f64| {
            let doubt = f64::from(f32::EPSILON) * (end.abs() + offset.abs()) / scale.abs();
            (end - offset) / scale + outward * doubt.min(0.5)
        };
        ends = [
            ends[0].map(|end| packed(end, -1.0).ceil()),
            ends[1].map(|end| packed(end, 1.0).floor()),
        ];
    } else if least == 0.0 && attributes.contains_key("_Unsigned") {
        // The attribute has the stored, signed type. A negative lower end alone bounds nothing.
        let wraps = ends[1].is_none_or(|high| high < 0.0);
        ends = ends
            .map(|end| end.map(|end| if wraps && end < 0.0 { end + greatest + 1.0 } else { end }));
    }
    match ends {
        [Some(low), Some(high)] if low > high => [None; 2],
        [low, high] => [low.filter(|&low| low > least), high.filter(|&high| high < greatest)],
    }
}

/// NetCDF-3 has no unsigned integers, so its files say in an attribute which ones are.
pub fn with_declared_sign(stored: &DataType, attributes: &Attributes) -> DataType {
    use DataType::*;
    let Some(flag) = attributes.get("_Unsigned") else { return stored.clone() };
    let unsigned = flag.as_bool().or_else(|| flag.as_str()?.to_ascii_lowercase().parse().ok());
    let pairs = [[Int8, UInt8], [Int16, UInt16], [Int32, UInt32], [Int64, UInt64]];
    match (pairs.iter().find(|pair| pair.contains(stored)), unsigned) {
        (Some(pair), Some(unsigned)) => pair[usize::from(unsigned)].clone(),
        _ => stored.clone(),
    }
}

/// NetCDF attributes are lists, and converters leave some of them so.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn factor(attributes: &Attributes, name: &str) -> Result<Option<f64>> {
    let Some(value) = attributes.get(name).filter(|value| !value.is_null()) else {
        return Ok(None);
    };
    let number = match items(value) {
        [item] => number(item),
        _ => None,
    };
    let invalid = || error!(Damaged, "{name} is {}, not a number; {ESCAPE}", excerpt(value));
    number.map(Some).ok_or_else(invalid)
}

/// `_FillValue` and `missing_value`, spelled as fill values are, without those that are NaN.
pub fn declared_missing(attributes: &Attributes, dtype: &DataType) -> Vec<Value> {
    let mut declared = Vec::new();
    for value in MISSING.iter().filter_map(|&name| attributes.get(name)) {
        let values = items(value).iter().map(without_base64);
        if dtype.complex_part().is_some() && values.len() == 2 {
            declared.push(values.collect());
        } else {
            declared.extend(values);
        }
    }
    // A finite number beyond the type's range must not come to match its infinities.
    let overflows = |number: f64| match dtype {
        _ if !dtype.is_float() => false,
        _ => with_number!(dtype, T => number.cast::<T>().to_f64().is_infinite(), else false),
    };
    declared.retain(|value| {
        !value.is_null() && value != "NaN" && !value.as_f64().is_some_and(overflows)
    });
    declared
}

/// In Zarr v3, xarray writes a float's `_FillValue` as the base64 of a double.
fn without_base64(value: &Value) -> Value {
    let bytes = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    match bytes.and_then(|bytes| bytes.try_into().ok()) {
        Some(double) => crate::format::json::float(f64::from_le_bytes(double)),
        None => value.clone(),
    }
}
