//! `.zarray`. `zarrs_metadata` cannot read record types, nor tell that a separator is undeclared.

use std::sync::Arc;

use serde_json::Value;

use super::json2::JsonStrings;
use super::separator::EitherSeparator;
use super::{codecs, dtype, fill, grid, nczarr, older};
use crate::array::{ArrayInfo, Attributes, DataType};
use crate::codec::{Encoding, Order, Step};
use crate::error::{Result, bail, ensure};
use crate::format::{Chunked, Content, Description, Keyed, Mask, json};
use crate::store::{Keys, SharedStore, join};

/// The array that `document` describes, whose chunks lie below `path`.
pub fn array(
    store: &SharedStore,
    path: &str,
    document: &Attributes,
    attributes: Attributes,
) -> Result<Description> {
    let document = &mut older::v2(document);
    nczarr::mend(document, &attributes);
    let version: u64 = json::required(document, "zarr_format")?;
    ensure!(version == 2, Damaged, "zarr_format is {version}, not 2");
    let shown: Vec<Value> = json::required(document, "filters")?;
    let first = shown.first().and_then(|codec| codec["id"].as_str());
    let (dtype, swap) = dtype::from_v2(&json::required(document, "dtype")?, first)?;
    let mut steps = codecs::from_v2(&shown[usize::from(dtype.is_varlen())..], &dtype)?;
    let is_json = first == Some("json2");
    steps.extend(is_json.then(|| Step::Other(Arc::new(JsonStrings))));

    let mut info = ArrayInfo::new(json::required(document, "shape")?, dtype.clone())?;
    let rank = info.shape.len();
    let fill_value = document.get("fill_value").and_then(|value| fill::declared(value, &dtype));
    // With no fill value, zarr-python leaves out chunks of zeros, or of NaT if they hold times.
    let is_time = matches!(dtype, DataType::DateTime(_) | DataType::TimeDelta(_));
    if let Some(value) = fill_value.or(is_time.then_some(&"NaT".into())) {
        info.fill = fill::parse_v2(value, &dtype, &swap)?.into();
    }
    let names = json::optional::<Vec<Option<String>>>(&attributes, "_ARRAY_DIMENSIONS").ok();
    let names = names.flatten().or_else(|| nczarr::dims(document, &attributes));
    // What a declared fill value means is for `dataset` to say. VirtualiZarr's default is zero.
    let is_default = document.contains_key("attributes") && info.fill.iter().all(|&byte| byte == 0);
    let mask = (fill_value.is_some() && !is_default).then_some(Mask::DeclaredFill);
    if let Some(names) = names.filter(|names| names.len() == rank) {
        info.dims = names;
    }
    let order = match json::required(document, "order")? {
        'C' => Order::c(rank),
        'F' if is_json => Order::c(rank),
        'F' => Order::fortran(rank),
        other => bail!(Damaged, "order is '{other}', not 'C' or 'F'"),
    };
    let separator = json::optional(document, "dimension_separator")?;
    let is_either = separator.is_none() && rank > 1;
    let store = if is_either { EitherSeparator::over(store) } else { store.clone() };
    let chunked = Chunked {
        grid: grid::regular(&json::required::<Vec<u64>>(document, "chunks")?, &info.shape)?,
        shards: Vec::new(),
        encoding: Encoding { dtype, steps, order, swap },
        locator: Arc::new(Keyed { store, keys: keys(path, separator.unwrap_or('.'), rank)? }),
        codecs: shown,
        info,
    };
    Ok(Description {
        format: "zarr2",
        attributes,
        content: Content::Array { chunked: Arc::new(chunked), mask },
    })
}

pub(super) fn checked(separator: char) -> Result<char> {
    ensure!(
        matches!(separator, '.' | '/'),
        Damaged,
        "the key separator is {separator:?}, not '.' or '/'"
    );
    Ok(separator)
}

pub(super) fn keys(path: &str, separator: char, rank: usize) -> Result<Keys> {
    if rank == 0 {
        return Ok(Keys::Single(join(path, "0")));
    }
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    Ok(Keys::Joined { prefix, separator: checked(separator)?, reversed: false })
}
