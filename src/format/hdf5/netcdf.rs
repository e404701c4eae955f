//! What netCDF-C hides or renames in the HDF5 file that holds a NetCDF-4 dataset.

use std::sync::Arc;

use serde_json::Value;

use super::attributes::{self, ObjectAttributes};
use super::file::{Hdf5, Kept, all};
use super::header::ObjectHeader;
use super::links::Link;
use super::messages::Dataspace;
use super::object::Hdf5Object;
use crate::array::Attributes as Members;
use crate::error::{Kind, Result};

/// Marks a variable that has a dimension's name, and is not its coordinate.
const NOT_A_COORDINATE: &str = "_nc4_non_coord_";
const ONLY_A_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";
const MARKS: [&str; 2] = ["_NCProperties", "_nc3_strict"];
const HIDDEN: [&str; 6] =
    ["CLASS", "NAME", "_Netcdf4Dimid", "_Netcdf4Coordinates", "_IsNetcdf4", "_SuperblockVersion"];

/// In a file that is named as HDF5, every dataset can be read by the name that h5py shows.
pub fn keeps_stored_names(h5: &Hdf5) -> bool {
    super::ends_in(&h5.file, &["h5", "hdf5", "he5"])
}

/// Files from before netCDF-C 4.4.1 have no mark, and are known only by their names.
pub async fn is_netcdf(h5: &Hdf5, root: &ObjectHeader) -> Result<bool> {
    Ok(super::ends_in(&h5.file, &["nc", "nc4"])
        || attributes::names(h5, root).await?.iter().any(|name| MARKS.contains(&name.as_str())))
}

/// The attributes without the library's own. A list of one value is that value.
pub fn attributes(mut members: Members) -> Members {
    members.retain(|name, _| !HIDDEN.iter().chain(&MARKS).any(|hidden| hidden == name));
    for value in members.values_mut() {
        if let Some([only]) = value.as_array_mut().map(Vec::as_mut_slice) {
            *value = only.take();
        }
    }
    members
}

/// Whether a dataset only stands for a dimension that has no variable. It holds no values.
pub fn is_placeholder(attributes: &ObjectAttributes) -> bool {
    attributes.text("NAME").is_some_and(|name| name.starts_with(ONLY_A_DIMENSION))
}

pub fn shown_name(stored: &str) -> &str {
    stored.strip_prefix(NOT_A_COORDINATE).unwrap_or(stored)
}

pub async fn link(group: &Hdf5Object, name: &str) -> Result<Option<Link>> {
    let links = &group.links().await?.by_name;
    let renamed = links.get(&format!("{NOT_A_COORDINATE}{name}"));
    Ok(renamed.filter(|_| !keeps_stored_names(&group.h5)).or(links.get(name)).cloned())
}

pub async fn names(group: &Hdf5Object) -> Result<Vec<String>> {
    let (links, datasets) = (group.links().await?, datasets(group).await?);
    let hidden = datasets.iter().filter(|one| one.is_placeholder).map(|one| one.address);
    let hidden: std::collections::HashSet<_> = hidden.collect();
    let shown = links
        .by_name
        .iter()
        .filter(|(_, link)| !matches!(link, Link::Hard(at) if hidden.contains(at)));
    let spell = |name| if keeps_stored_names(&group.h5) { name } else { shown_name(name) };
    let names: std::collections::BTreeSet<_> = shown.map(|(name, _)| spell(name).into()).collect();
    Ok(names.into_iter().collect())
}

/// What a dataset says of the dimensions of its group.
pub struct DimensionFacts {
    pub address: u64,
    pub is_placeholder: bool,
    /// The number of the dimension that it is the scale of.
    pub dimension: Option<u64>,
    /// The number and the stored length of each of its axes.
    pub axes: Vec<(u64, u64)>,
}

/// The numbers of the dimensions of a variable, if it states them.
pub fn dimension_numbers(attributes: &ObjectAttributes) -> Vec<u64> {
    let numbers = attributes.values.get("_Netcdf4Coordinates").and_then(Value::as_array);
    numbers.into_iter().flatten().filter_map(Value::as_u64).collect()
}

/// One damaged dataset fails by itself, and does not take its group with it.
pub fn unless_damaged<T>(result: Result<Option<T>>) -> Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.kind(), Kind::Damaged | Kind::Unsupported | Kind::TooLarge) =>
        {
            Ok(None)
        }
        other => other,
    }
}

/// Every dataset of a group. All their headers are read at once.
pub async fn datasets(group: &Hdf5Object) -> Result<Arc<Vec<DimensionFacts>>> {
    let h5 = &group.h5;
    let summarize = |address: u64| async move {
        let header = ObjectHeader::read(h5, address).await?;
        if !header.is_dataset() {
            return Ok(None);
        }
        let (attributes, space) =
            futures::try_join!(ObjectAttributes::read(h5, &header), Dataspace::of(h5, &header))?;
        Ok(Some(DimensionFacts {
            address,
            is_placeholder: is_placeholder(&attributes),
            dimension: attributes
                .text("CLASS")
                .and(attributes.values.get("_Netcdf4Dimid"))
                .and_then(Value::as_u64),
            axes: dimension_numbers(&attributes).into_iter().zip(space.shape).collect(),
        }))
    };
    let load = async {
        let links = group.links().await?;
        let found = all(links
            .by_address
            .keys()
            .map(|&at| async move { unless_damaged(summarize(at).await) }));
        let datasets: Vec<_> = found.await?.into_iter().flatten().collect();
        let bytes = 2 * size_of_val(&*datasets) as u64;
        Ok((datasets, bytes))
    };
    h5.cached(Kept::Variables, group.address, 0, load).await
}
