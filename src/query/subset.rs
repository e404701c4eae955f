//! A result as a CF dataset: its arrays, with the coordinates, bounds, grid mappings and attributes
//! that make it open in xarray as the subset of the original would.

use std::sync::Arc;

use serde_json::Value;

use super::{Origin, Query, Request, ResultCoordinate, Source};
use crate::array::{Attributes, DataType};
use crate::catalog::Snapshot;
use crate::dataset::{Variable, cf, is_bookkeeping, is_lasting, unless_unreadable};
use crate::error::Result;
use crate::grid::{Pick, Selection};
use crate::output::{Content, Member, UniqueNames, element, netcdf};
use crate::read::Plan;

/// They name other variables, and are written anew for those that the subset has.
const REFERENCES: [&str; 6] = [
    "coordinates",
    "bounds",
    "climatology",
    "grid_mapping",
    "cell_measures",
    "ancillary_variables",
];

/// A dimension of the subset. Axes share one only if they have the same name and selection.
struct Dim {
    wanted: String,
    len: u64,
    pick: Option<Pick>,
    name: String,
}

pub struct Subset<'a> {
    snapshot: &'a Snapshot,
    dims: Vec<Dim>,
    dim_names: UniqueNames,
    /// Each with the name that it asked for.
    members: Vec<(String, Member)>,
    names: UniqueNames,
}

impl Query {
    /// The name of an axis of the result.
    pub(super) fn axis_name(&self, n: usize) -> String {
        let stored = match self.axes[n].source {
            Source::Stored { axis, .. } | Source::Blocks { axis, .. } => axis,
            _ => n,
        };
        self.axes[n].name.clone().unwrap_or_else(|| format!("dim_{stored}"))
    }
}

/// `attributes`, without those that only the source's own format or layout gives a meaning.
pub fn portable(attributes: &Attributes) -> Attributes {
    let is_kept = |name: &str| !is_bookkeeping(name) && !REFERENCES.contains(&name);
    attributes
        .iter()
        .filter(|(name, _)| is_kept(name))
        .map(|(a, b)| (a.clone(), b.clone()))
        .collect()
}

/// The attributes of stored values, with every missing value named as CF names it.
fn of_stored(variable: &Variable, mut attributes: Attributes) -> Result<Attributes> {
    let Some(decoding) = variable.decoding()? else { return Ok(attributes) };
    let stored = &variable.array().values.info().dtype;
    let mut missing = decoding.missing.iter().map(|bytes| {
        // JSON spells long integers as text.
        let value = element::value(stored, bytes, &[])?;
        let number = value.as_str().and_then(|text| serde_json::from_str(text).ok());
        Result::<Value>::Ok(number.unwrap_or(value))
    });
    if let Some(first) = missing.next() {
        attributes.insert("_FillValue".into(), first?);
        attributes.remove("missing_value");
    }
    let others: Vec<_> = missing.collect::<Result<_>>()?;
    attributes.extend((!others.is_empty()).then(|| ("missing_value".into(), others.into())));
    Ok(attributes)
}

impl<'a> Subset<'a> {
    pub async fn of(
        snapshot: &'a Snapshot,
        queries: &[(String, Query)],
        request: &Request,
    ) -> Result<Vec<Member>> {
        let (dims, members, (dim_names, names)) = (Vec::new(), Vec::new(), Default::default());
        let mut subset = Self { snapshot, dims, dim_names, members, names };
        // The arrays that were asked for come first, so that they keep their names.
        for (name, query) in queries {
            subset.add_result(name, query, request.decode != Some(false))?;
        }
        for (n, (_, query)) in queries.iter().enumerate() {
            subset.describe(n, query).await?;
        }
        Ok(subset.members.into_iter().map(|(_, member)| member).collect())
    }

    fn dim(&mut self, wanted: &str, len: u64, pick: Option<&Pick>) -> String {
        let is_same =
            |dim: &&Dim| (&*dim.wanted, dim.len, dim.pick.as_ref()) == (wanted, len, pick);
        if let Some(dim) = self.dims.iter().find(is_same) {
            return dim.name.clone();
        }
        let name = self.dim_names.claim(&netcdf::legal(wanted));
        self.dims.push(Dim { wanted: wanted.into(), len, pick: pick.cloned(), name: name.clone() });
        name
    }

    /// Adds `member` unless it is there already, and gives its number.
    fn add(&mut self, mut member: Member) -> usize {
        let is_same = |(wanted, other): &(String, Member)| {
            *wanted == member.name && other.dims == member.dims
        };
        self.members.iter().position(is_same).unwrap_or_else(|| {
            let name = self.names.claim(&netcdf::legal(&member.name));
            self.members.push((std::mem::replace(&mut member.name, name), member));
            self.members.len() - 1
        })
    }

    fn refer(&mut self, from: usize, attribute: &str, to: usize) {
        let name = self.members[to].1.name.clone();
        let attributes = &mut self.members[from].1.attributes;
        let earlier = cf::text(attributes, attribute).unwrap_or_default();
        if from != to && !earlier.split(' ').any(|listed| listed == name) {
            attributes.insert(attribute.into(), format!("{earlier} {name}").trim_start().into());
        }
    }

    fn add_result(&mut self, name: &str, query: &Query, decodes: bool) -> Result<()> {
        let dim = |n: usize| {
            let pick = if let Source::Stored { pick, .. } = &query.axes[n].source {
                Some(pick)
            } else {
                None
            };
            self.dim(&query.axis_name(n), query.axes[n].len, pick)
        };
        let (dims, dtype) = ((0..query.axes.len()).map(dim).collect(), query.header.dtype.clone());
        let mut attributes = portable(&query.attributes());
        if !decodes && query.steps.reduction.is_none() {
            attributes = of_stored(query.variable(), attributes)?;
        } else if dtype.is_float() {
            attributes.insert("_FillValue".into(), "NaN".into());
        }
        let (shape, content) =
            (query.header.shape.clone(), Content::Read(query.plan.clone().into()));
        let unpacks_to_single = query.variable().dtype() == DataType::Float32;
        self.add(Member {
            name: name.into(),
            dims,
            shape,
            dtype,
            attributes,
            unpacks_to_single,
            content,
        });
        Ok(())
    }

    /// Adds what the member numbered `own`, which is `query`'s result, refers to.
    async fn describe(&mut self, own: usize, query: &Query) -> Result<()> {
        let (variable, dims) = (query.variable(), self.members[own].1.dims.clone());
        for coordinate in query.coordinates(false).await? {
            let dim = coordinate.column.axis.map(|axis| dims[axis].clone());
            let is_axis = coordinate
                .column
                .axis
                .is_some_and(|n| query.axis_name(n) == coordinate.column.name);
            let name = dim.clone().filter(|_| is_axis).unwrap_or(coordinate.column.name.clone());
            if let Some(added) = self.add_coordinate(name, dim, coordinate)?.filter(|_| !is_axis) {
                self.refer(own, "coordinates", added);
            }
        }
        for name in
            cf::text(variable.attributes(), "coordinates").unwrap_or_default().split_whitespace()
        {
            let Some((path, _)) = unless_unreadable(variable.referred(self.snapshot, name).await)?
            else {
                continue;
            };
            match Variable::open(self.snapshot, &path).await {
                Ok(auxiliary) => self.add_auxiliary(own, query, &auxiliary)?,
                Err(error) if is_lasting(&error) => {}
                Err(error) => return Err(error),
            }
        }
        if let Some((path, node)) = variable.grid_mapping(self.snapshot).await? {
            let mut attributes = portable(node.attributes());
            // GDAL's transform would put the subset at the corner of the whole grid.
            attributes.retain(|name, _| name != "GeoTransform" && name != "_FillValue");
            let (name, content) = (base_name(&path), Content::Held(vec![0; 4]));
            let mapping = Member {
                attributes,
                ..Member::new(name, vec![], vec![], DataType::Int32, content)
            };
            let mapping = self.add(mapping);
            self.refer(own, "grid_mapping", mapping);
        }
        Ok(())
    }

    /// The stored values of `variable` at `picks`, one for each of its axes, along `dims`.
    fn stored(
        &self,
        name: String,
        variable: &Variable,
        selection: Selection,
        dims: Vec<String>,
    ) -> Result<Member> {
        let mut attributes = portable(variable.attributes());
        let values = if variable.needs_decoding() {
            attributes.clear();
            variable.values()?
        } else {
            attributes = of_stored(variable, attributes)?;
            variable.array().values.clone()
        };
        let (shape, dtype) = (selection.shape(), values.info().dtype.clone());
        let content = Content::Read(Plan::new(self.snapshot.reading(), values, &selection).into());
        let unpacks_to_single = variable.dtype() == DataType::Float32;
        Ok(Member { name, dims, shape, dtype, attributes, unpacks_to_single, content })
    }

    fn add_coordinate(
        &mut self,
        name: String,
        dim: Option<String>,
        coordinate: ResultCoordinate,
    ) -> Result<Option<usize>> {
        let (ResultCoordinate { column, origin, .. }, dims) = (coordinate, Vec::from_iter(dim));
        let (shape, is_scalar) = (vec![column.pick.len(); dims.len()], dims.is_empty());
        let member = |dtype, attributes, content| Member {
            attributes,
            ..Member::new(name.clone(), dims.clone(), shape.clone(), dtype, content)
        };
        let doubles = |numbers: &[f64]| Content::Held(bytemuck::cast_slice(numbers).into());
        let (labels, bounds) = match origin {
            Origin::Indices if column.name == super::POINT || column.axis.is_none() => {
                return Ok(None);
            }
            Origin::Indices if dims[0] == name => return Ok(None),
            Origin::Indices => {
                (member(DataType::Int64, Attributes::new(), Content::Labels(column)), None)
            }
            Origin::Stored { dimension, pick } => {
                let along = |more: Option<Pick>| {
                    let picks: Vec<_> = [pick.clone()].into_iter().chain(more).collect();
                    Selection { dropped: [is_scalar, false][..picks.len()].into(), picks }
                };
                let bounds = dimension.bounds().map(|bounds| {
                    let edge = self.dim(bounds.dims[1].as_deref().unwrap_or("bnds"), 2, None);
                    let dims = [&dims[..], &[edge]].concat();
                    self.stored(
                        base_name(&bounds.path),
                        bounds,
                        along(Some(Pick::span(0..2))),
                        dims,
                    )
                });
                let labels = match dimension.variable().filter(|labels| labels.shape().len() == 1) {
                    Some(labels) => self.stored(name.clone(), labels, along(None), dims.clone())?,
                    None => {
                        let units = dimension
                            .units
                            .iter()
                            .map(|units| ("units".into(), units.clone().into()));
                        member(column.dtype(), units.collect(), Content::Labels(column))
                    }
                };
                (labels, bounds.transpose()?)
            }
            Origin::Made { attributes, numbers, bounds } => {
                let bounds = (!bounds.is_empty()).then(|| Member {
                    name: format!("{name}_bnds"),
                    dims: [&dims[..], &[self.dim("bnds", 2, None)]].concat(),
                    shape: [&shape[..], &[2]].concat(),
                    ..member(DataType::Float64, Attributes::new(), doubles(bounds.as_flattened()))
                });
                match numbers {
                    Some(numbers) => {
                        (member(DataType::Float64, attributes, doubles(&numbers)), bounds)
                    }
                    None => (member(column.dtype(), attributes, Content::Labels(column)), bounds),
                }
            }
        };
        let labels = self.add(labels);
        if let Some(bounds) = bounds {
            let bounds = self.add(bounds);
            self.refer(labels, "bounds", bounds);
        }
        Ok(Some(labels))
    }

    /// Adds a coordinate that the result's `coordinates` attribute names, unless one of its axes
    /// was combined away.
    fn add_auxiliary(
        &mut self,
        own: usize,
        query: &Query,
        auxiliary: &Arc<Variable>,
    ) -> Result<()> {
        let (mut selection, mut dims) = (Selection::all(auxiliary.shape()), Vec::new());
        let (stored, taken) = (query.variable(), &query.stored.1);
        for (n, (dim, &len)) in auxiliary.dims.iter().zip(auxiliary.shape()).enumerate() {
            let is_same = |&axis: &usize| {
                dim.is_some() && stored.dims[axis] == *dim && stored.shape()[axis] == len
            };
            let Some(axis) = (0..stored.dims.len()).find(is_same) else {
                // The characters of a string have an axis of their own.
                if auxiliary.dtype() != DataType::PaddedBytes(1) {
                    return Ok(());
                }
                dims.push(self.dim(dim.as_deref().unwrap_or("characters"), len, None));
                continue;
            };
            (selection.picks[n], selection.dropped[n]) =
                (taken.picks[axis].clone(), taken.dropped[axis]);
            let is_along = |own: &super::ResultAxis| matches!(own.source, Source::Stored { axis: at, .. } if at == axis);
            match query.axes.iter().position(is_along) {
                Some(kept) => dims.push(self.members[own].1.dims[kept].clone()),
                None if taken.dropped[axis] => {}
                None => return Ok(()),
            }
        }
        let member = self.stored(base_name(&auxiliary.path), auxiliary, selection, dims)?;
        let added = self.add(member);
        self.refer(own, "coordinates", added);
        Ok(())
    }
}

fn base_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().into()
}
