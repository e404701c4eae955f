//! Attributes in their Zarr v3 spelling, so that they mean in the view what they mean where stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::spelling;
use crate::array::{Attributes, DataType, Number, with_number};
use crate::catalog::Array;
use crate::format::Mask;
use crate::format::zarr::fill;

/// What OME-Zarr 0.4 keeps at the top of a group's attributes.
const OME_KEYS: [&str; 8] = [
    "multiscales",
    "omero",
    "image-label",
    "plate",
    "well",
    "bioformats2raw.layout",
    "labels",
    "series",
];

pub fn of_array(stored: &Attributes, array: &Array) -> Attributes {
    let (mut attributes, dtype) = (stored.clone(), &array.values.info().dtype);
    attributes.shift_remove("_ARRAY_DIMENSIONS");
    if array.sparse {
        as_dense(&mut attributes);
    }
    // Strict JSON has no NaN, and as a string it would be compared with the numbers.
    if dtype.is_float() && attributes.get("missing_value").is_some_and(|value| value == "NaN") {
        attributes.shift_remove("missing_value");
    }
    let mut missing = stored.get("_FillValue").and_then(|value| match value.as_array() {
        Some(list) if list.len() == 1 => fill::parse(&list[0], dtype).ok(),
        _ => fill::parse(value, dtype).ok().filter(|_| !value.is_null()),
    });
    if let Some(Mask::Value(mask)) = &array.mask
        && let Some(other) = missing.replace(mask.to_vec()).filter(|other| **other != **mask)
        && let Ok(other @ Value::Number(_)) = spelling::fill_value(dtype, &other)
    {
        attributes.entry("missing_value").or_insert(other);
    }
    if let Some(spelled) = missing.and_then(|element| xarray_fill(dtype, &element)) {
        attributes.insert("_FillValue".into(), spelled);
    }
    attributes
}

/// `_FillValue` as xarray writes it in Zarr v3, for the types that it can mask.
fn xarray_fill(dtype: &DataType, element: &[u8]) -> Option<Value> {
    if let Some(part) = dtype.complex_part() {
        return element.chunks(part.size()).map(|bytes| xarray_fill(&part, bytes)).collect();
    }
    let number = with_number!(dtype, T => Some(T::read(element).to_f64()), else None);
    match number {
        Some(float) if dtype.is_float() => Some(BASE64_STANDARD.encode(float.to_le_bytes()).into()),
        Some(_) => spelling::fill_value(dtype, element).ok(),
        None => None,
    }
}

/// The view of a sparse matrix is dense, so nothing may send a reader to look for its indices.
fn as_dense(attributes: &mut Attributes) {
    attributes.retain(|name, _| !matches!(name.as_str(), "binsparse" | "sparse_blocks"));
    if attributes.contains_key("encoding-type") {
        attributes.shift_remove("shape");
        attributes.insert("encoding-type".into(), "array".into());
        attributes.insert("encoding-version".into(), "0.2.0".into());
    }
}

/// Whether the attributes of the group `name` are those of OME-Zarr 0.4.
fn is_old_ome(attributes: &Attributes, name: &str) -> bool {
    let has =
        |key: &str, member: &str| attributes.get(key).is_some_and(|value| value[member].is_array());
    let lists = |key: &str| attributes.get(key).is_some_and(Value::is_array);
    match attributes.get("multiscales") {
        _ if attributes.contains_key("ome") => false,
        // Before 0.4, axes were not objects, and there were no transformations to carry over.
        Some(images) => images[0]["axes"][0].is_object(),
        None => {
            has("plate", "wells")
                || has("well", "images")
                || attributes.contains_key("bioformats2raw.layout")
                || name == "labels" && lists("labels")
                || name == "OME" && lists("series")
        }
    }
}

/// OME-Zarr 0.5 differs from 0.4 in having one version, and everything below `ome`.
pub fn of_group(stored: &Attributes, name: &str) -> Attributes {
    let mut attributes = stored.clone();
    if is_old_ome(stored, name) {
        let mut ome = json!({"version": "0.5"});
        for key in OME_KEYS {
            let Some(mut value) = attributes.shift_remove(key) else { continue };
            let versioned = match &mut value {
                Value::Array(items) => &mut items[..],
                other => std::slice::from_mut(other),
            };
            for members in versioned.iter_mut().filter_map(Value::as_object_mut) {
                members.shift_remove("version");
            }
            ome[key] = value;
        }
        attributes.insert("ome".into(), ome);
    }
    attributes
}

/// The axes that an OME-Zarr 0.4 group gives its array `name`. In 0.5, the array must name them.
pub fn ome_axes(group: &Attributes, name: &str) -> Option<Vec<Option<String>>> {
    let lists = |image: &&Value| {
        image["datasets"]
            .as_array()
            .is_some_and(|all| all.iter().any(|level| level["path"] == name))
    };
    let image = group.get("multiscales")?.as_array()?.iter().find(lists)?;
    image["axes"].as_array()?.iter().map(|axis| Some(Some(axis["name"].as_str()?.into()))).collect()
}
