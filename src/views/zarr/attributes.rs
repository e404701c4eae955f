//! Attributes in their Zarr v3 spelling, so that they mean in the view what they mean where stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{ome, spelling};
use crate::array::{Attributes, DataType, Number, with_number};
use crate::catalog::{Node, Snapshot};
use crate::dataset::is_bookkeeping;
use crate::dataset::{ImageAxis, Implied, pyramid};
use crate::error::Result;
use crate::format::zarr::fill;
use crate::views::served::Served;

/// The attributes of N5 that have an item for each axis, or a list of such for each level.
const N5_LISTS: [&str; 7] =
    ["axes", "units", "resolution", "pixelResolution", "offset", "downsamplingFactors", "scales"];

pub async fn of_group(snapshot: &Snapshot, path: &str, node: &Node) -> Result<Attributes> {
    let mut attributes = node.attributes().clone();
    attributes.retain(|name, _| !is_bookkeeping(name));
    if node.description.format == "n5" {
        reverse_n5_axes(&mut attributes);
    }
    ome::respell(snapshot, path, node, &mut attributes).await?;
    Ok(attributes)
}

pub async fn of_array(snapshot: &Snapshot, array: &Served) -> Result<Attributes> {
    let (mut attributes, variable) = (array.attributes.clone(), &array.variable);
    let dtype = &array.values.info().dtype;
    if variable.array().sparse || array.is_decoded {
        as_dense(&mut attributes, dtype);
    }
    if variable.node.description.format == "n5" {
        reverse_n5_axes(&mut attributes);
        let axes = pyramid::image_axes(snapshot, &variable.path, &variable.node).await?;
        if let Some(axes) = axes.filter(|axes| axes.iter().any(|axis| axis.units.is_some())) {
            attributes.insert("dimension_units".into(), axes.iter().map(element_size).collect());
        }
    }
    if let Some((first, others)) = array.missing() {
        attributes.extend(xarray_fill(dtype, first).map(|fill| ("_FillValue".into(), fill)));
        let others = others.iter().filter_map(|element| spelling::fill_value(dtype, element).ok());
        match &others.filter(Value::is_number).collect::<Vec<_>>()[..] {
            [] => attributes.shift_remove("missing_value"),
            [one] => attributes.insert("missing_value".into(), one.clone()),
            several => attributes.insert("missing_value".into(), several.into()),
        };
    } else if dtype.is_real() || dtype.complex_part().is_some() {
        // What is left is NaN, or no value of this type. As text, it would be compared with numbers.
        attributes.retain(|name, value| name != "missing_value" || value.is_number());
        let declared = attributes.shift_remove("_FillValue").filter(|value| !value.is_null());
        let spelled =
            declared.and_then(|value| xarray_fill(dtype, &fill::parse(&value, dtype).ok()?));
        attributes.extend(spelled.map(|fill| ("_FillValue".into(), fill)));
    }
    Ok(attributes)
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

/// A sparse matrix or a column is one array here, so nothing may send a reader to look for parts.
fn as_dense(attributes: &mut Attributes, dtype: &DataType) {
    attributes.retain(|name, _| !matches!(name.as_str(), "binsparse" | "sparse_blocks"));
    if attributes.contains_key("encoding-type") {
        attributes.shift_remove("shape");
        let encoding = if *dtype == DataType::String { "string-array" } else { "array" };
        attributes.insert("encoding-type".into(), encoding.into());
        attributes.insert("encoding-version".into(), "0.2.0".into());
    }
}

/// Puts N5's lists in the order of the view's axes.
fn reverse_n5_axes(attributes: &mut Attributes) {
    fn reverse(value: &mut Value) {
        match value {
            Value::Array(levels) if levels.iter().all(Value::is_array) => {
                levels.iter_mut().for_each(reverse)
            }
            Value::Array(items) => items.reverse(),
            Value::Object(members) => members.get_mut("dimensions").into_iter().for_each(reverse),
            _ => {}
        }
    }
    let lists = attributes.iter_mut().filter(|(name, _)| N5_LISTS.contains(&name.as_str()));
    lists.for_each(|(_, value)| reverse(value));
}

/// An item of `dimension_units`, which TensorStore and Neuroglancer read, such as `4 nm`.
fn element_size(axis: &ImageAxis) -> Value {
    match (&axis.labels, axis.units.as_deref().and_then(crate::format::units::symbol)) {
        (Some(Implied::Regular { step, .. }), Some(symbol)) => format!("{step} {symbol}").into(),
        _ => Value::Null,
    }
}
