//! The names of a dataset's axes, from its dimension scales, and their lengths in NetCDF.
//!
//! An unlimited NetCDF dimension is as long as its longest variable. Its scale does not say that.

use serde_json::Value;

use super::attributes::ObjectAttributes;
use super::file::{Hdf5, Kept, all};
use super::header::ObjectHeader;
use super::messages::Dataspace;
use super::netcdf::{self, unless_damaged};
use super::object::Hdf5Object;
use crate::error::Result;

/// A length that no unlimited dimension of the dataset's group exceeds, if that is quickly known.
///
/// It needs no attribute, and as a rule it shows that the dataset is as long as any. Finding the
/// variables of one dimension takes several round trips more.
pub async fn upper_bound(dataset: &Hdf5Object, space: &Dataspace) -> Result<Option<u64>> {
    const MOST_MEMBERS: usize = 512;
    let is_needed = dataset.is_netcdf && space.most.contains(&None);
    let Some(group) = dataset.parent.as_ref().filter(|_| is_needed) else { return Ok(None) };
    let h5 = &group.h5;
    let longest = |address: u64| async move {
        // A group has no dataspace, and what lies in it is unknown.
        let Dataspace { shape, most } =
            Dataspace::of(h5, &ObjectHeader::start(h5, address).await?).await?;
        let unlimited = shape.into_iter().zip(most).filter(|(_, most)| most.is_none());
        Ok(Some(unlimited.map(|(len, _)| len).max().unwrap_or(0)))
    };
    let load = async {
        let members = &group.links().await?.by_address;
        if members.len() > MOST_MEMBERS {
            return Ok((None, 16));
        }
        let lengths =
            all(members.keys().map(|&at| async move { unless_damaged(longest(at).await) }));
        Ok((lengths.await?.into_iter().try_fold(0, |most: u64, len| Some(most.max(len?))), 16))
    };
    h5.cached(Kept::Longest, group.address, 0, load).await.map(|bound| *bound)
}

/// The name and the length of each axis.
pub async fn of(
    dataset: &Hdf5Object,
    attributes: &ObjectAttributes,
    space: &Dataspace,
    upper_bound: Option<u64>,
) -> Result<(Vec<Option<String>>, Vec<u64>)> {
    let axes = (0..space.shape.len()).map(|axis| async move {
        let len = space.shape[axis];
        let label = attributes.values.get("DIMENSION_LABELS").and_then(|all| all[axis].as_str());
        let label = label.filter(|label| !label.is_empty()).map(String::from);
        let Some(scale) = scale(dataset, attributes, space, axis).await? else {
            return Ok((label, len));
        };
        let Some((group, name)) = home(dataset, scale).await? else {
            return Ok((label.or(unless_damaged(own_name(&dataset.h5, scale).await)?), len));
        };
        let is_unlimited = dataset.is_netcdf && space.most[axis].is_none();
        let is_beside = dataset.parent.as_ref().is_some_and(|own| own.address == group.address);
        let is_longest = is_beside && upper_bound.is_some_and(|bound| bound <= len);
        let len =
            if is_unlimited && !is_longest { len.max(longest(group, scale).await?) } else { len };
        Ok((Some(netcdf::shown_name(&name).into()), len))
    });
    Ok(all(axes).await?.into_iter().unzip())
}

/// The address of the scale of an axis. Of several, netCDF-C takes the last.
async fn scale(
    dataset: &Hdf5Object,
    attributes: &ObjectAttributes,
    space: &Dataspace,
    axis: usize,
) -> Result<Option<u64>> {
    if netcdf::is_placeholder(attributes) {
        return Ok(None);
    }
    let is_scale = attributes.text("CLASS") == Some("DIMENSION_SCALE");
    if is_scale && axis == 0 && (dataset.is_netcdf || space.shape.len() == 1) {
        return Ok(Some(dataset.address));
    }
    let attached = attributes.references.get("DIMENSION_LIST").and_then(|all| all[axis].as_array());
    if let Some(last) = attached.and_then(|scales| scales.last()) {
        return Ok(last.as_u64());
    }
    // A scale cannot have scales, so a coordinate of several axes numbers its dimensions.
    let Some(&number) = netcdf::dimension_numbers(attributes).get(axis) else { return Ok(None) };
    for group in dataset.ancestors() {
        let datasets = netcdf::datasets(group).await?;
        if let Some(scale) = datasets.iter().find(|one| one.dimension == Some(number)) {
            return Ok(Some(scale.address));
        }
    }
    Ok(None)
}

/// The nearest group above a dataset that holds its scale, and the scale's name there.
async fn home(dataset: &Hdf5Object, scale: u64) -> Result<Option<(&Hdf5Object, String)>> {
    for group in dataset.ancestors() {
        if let Some(name) = group.links().await?.by_address.get(&scale) {
            return Ok(Some((group, name.clone())));
        }
    }
    Ok(None)
}

/// What a scale calls itself.
async fn own_name(h5: &Hdf5, scale: u64) -> Result<Option<String>> {
    let attributes = ObjectAttributes::read(h5, &*ObjectHeader::read(h5, scale).await?).await?;
    let name = attributes.text("NAME").filter(|name| !name.is_empty() && !name.contains('/'));
    Ok(name.filter(|_| !netcdf::is_placeholder(&attributes)).map(String::from))
}

/// The length of the longest variable along the dimension of `scale`, if that is unlimited.
async fn longest(group: &Hdf5Object, scale: u64) -> Result<u64> {
    let h5 = &group.h5;
    let length = |address: u64, axis: u64| async move {
        let space = Dataspace::of(h5, &*ObjectHeader::read(h5, address).await?).await?;
        Ok(space.shape.get(axis as usize).copied())
    };
    let load = async {
        let header = ObjectHeader::read(h5, scale).await?;
        let space = Dataspace::of(h5, &header).await?;
        let (Some(&own), Some(None)) = (space.shape.first(), space.most.first()) else {
            return Ok((0, 8));
        };
        let attributes = ObjectAttributes::read(h5, &header).await?;
        let mut lengths = vec![(!netcdf::is_placeholder(&attributes)).then_some(own)];
        match attributes.references.get("REFERENCE_LIST").and_then(Value::as_array) {
            // Each item is a variable and one of its axes.
            Some(users) => {
                let users = users.iter().filter_map(|user| {
                    let mut fields = user.as_object()?.values().map(Value::as_u64);
                    Some(length(fields.next()??, fields.next()??))
                });
                lengths.extend(all(users.map(|user| async { unless_damaged(user.await) })).await?);
            }
            None => {
                let number = attributes.values.get("_Netcdf4Dimid").and_then(Value::as_u64);
                for dataset in
                    netcdf::datasets(group).await?.iter().filter(|one| !one.is_placeholder)
                {
                    let along = dataset.axes.iter().filter(|axis| Some(axis.0) == number);
                    lengths.extend(along.map(|axis| Some(axis.1)));
                }
            }
        }
        Ok((lengths.into_iter().flatten().max().unwrap_or(0), 8))
    };
    h5.cached(Kept::DimensionLength, scale, 0, load).await.map(|len| *len)
}
