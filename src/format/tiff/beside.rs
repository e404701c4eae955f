//! The small arrays that stand beside a level's data: coordinates, the grid mapping and a palette.

use bytes::Bytes;
use serde_json::{Value, json};

use super::crs::{Crs, CrsAxes};
use super::geo::Transform;
use crate::array::{ArrayInfo, Attributes, DataType, Swap};
use crate::codec::{Encoding, Order};
use crate::error::{Result, ensure};
use crate::format::kit::File;
use crate::format::{Address, Chunked, Description};
use crate::grid::Axis;

pub const GRID_MAPPING: &str = "spatial_ref";

/// Coordinates are computed this many at a time.
const CHUNK: u64 = 1 << 16;

/// The most characters in the name of a band.
const LONGEST_NAME: usize = 256;

/// An array whose chunks `bytes` makes, from the first index and the length along its first axis.
fn made(
    file: &File,
    dims: &[(&str, u64)],
    dtype: DataType,
    attributes: Value,
    bytes: impl Fn(u64, u64) -> Bytes + Clone + Send + Sync + 'static,
) -> Result<Description> {
    let mut info = ArrayInfo::new(dims.iter().map(|dim| dim.1).collect(), dtype.clone())?;
    info.dims = dims.iter().map(|dim| Some(dim.0.into())).collect();
    let edge = |n: usize, len: u64| if n == 0 { len.min(CHUNK) } else { len };
    let grid = info.shape.iter().enumerate().map(|(n, &len)| Axis::regular(len, edge(n, len)));
    let len = info.shape.first().copied().unwrap_or(1);
    let address = move |file: &File, cell: &[u64]| {
        let (bytes, first) = (bytes.clone(), cell.first().map_or(0, |n| n * CHUNK));
        Ok(Address::assembled(file.name(), async move { Ok(bytes(first, CHUNK.min(len - first))) }))
    };
    let chunked = Chunked {
        grid: grid.collect::<Result<_>>()?,
        shards: Vec::new(),
        encoding: Encoding {
            dtype,
            steps: Vec::new(),
            order: Order::c(dims.len()),
            swap: Swap::None,
        },
        locator: file.locator(address),
        codecs: Vec::new(),
        info,
    };
    let attributes =
        if let Value::Object(members) = attributes { members } else { Attributes::new() };
    Ok(super::tree::array(chunked, attributes, None))
}

/// The centres of the pixels along `x` or `y`, from the outer `edge` of the first.
pub fn coordinate(
    file: &File,
    (name, len): (&str, u64),
    (edge, step): (f64, f64),
    axes: CrsAxes,
) -> Result<Description> {
    let mut attributes = match (axes, name) {
        (CrsAxes::Degrees, "x") => json!({"standard_name": "longitude", "units": "degrees_east"}),
        (CrsAxes::Degrees, _) => json!({"standard_name": "latitude", "units": "degrees_north"}),
        _ => json!({"standard_name": format!("projection_{name}_coordinate")}),
    };
    if let CrsAxes::Projected(Some(units)) = axes {
        attributes["units"] = units.into();
    }
    attributes["axis"] = name.to_ascii_uppercase().into();
    let centres = move |first: u64, count: u64| {
        let centre = |n: u64| (edge + step * (n as f64 + 0.5)).to_le_bytes();
        (first..first + count).flat_map(centre).collect()
    };
    made(file, &[(name, len)], DataType::Float64, attributes, centres)
}

pub fn grid_mapping(file: &File, crs: &Crs, transform: Transform) -> Result<Description> {
    let mut attributes = crs.attributes.clone();
    let numbers = transform.0.map(|number| format!("{number:?}"));
    attributes.insert("GeoTransform".into(), numbers.join(" ").into());
    made(file, &[], DataType::Int32, attributes.into(), |_, _| Bytes::from_static(&[0; 4]))
}

/// Bands count from one, as they do in GDAL.
pub fn band_numbers(file: &File, count: u64) -> Result<Description> {
    let numbers =
        |first: u64, count: u64| (first + 1..=first + count).flat_map(u64::to_le_bytes).collect();
    made(file, &[("band", count)], DataType::Int64, json!({}), numbers)
}

pub fn band_names(file: &File, axis: &str, names: &[&str]) -> Result<Description> {
    let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let width = longest.clamp(1, LONGEST_NAME);
    let names: std::sync::Arc<[String]> = names.iter().map(|&name| name.into()).collect();
    let dims = [(axis, names.len() as u64)];
    let text = move |_, _| {
        let padded =
            names.iter().flat_map(|name| name.chars().chain(std::iter::repeat('\0')).take(width));
        padded.flat_map(|letter| u32::from(letter).to_le_bytes()).collect()
    };
    made(file, &dims, DataType::Utf32(width as u32), json!({}), text)
}

/// The red, green and blue of each value of a palette image.
pub fn colormap(file: &File, table: &[u64]) -> Result<Description> {
    let count = table.len() as u64;
    ensure!(count.is_multiple_of(3), Damaged, "its ColorMap has {count} values");
    let bytes: Bytes = table.iter().flat_map(|&level| (level as u16).to_le_bytes()).collect();
    let dims = [("rgb", 3), ("value", count / 3)];
    made(file, &dims, DataType::UInt16, json!({}), move |_, _| bytes.clone())
}
