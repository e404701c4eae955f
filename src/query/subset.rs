//! A result as a CF dataset: its arrays, with the coordinates, bounds, grid mappings and attributes
//! that make it open in xarray as the subset of the original would.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

use super::{AxisSource, LabelOrigin, POINT, Query, Request, ResultAxis, ResultCoordinate};
use crate::array::{Attributes, DataType, Number, with_number};
use crate::catalog::Snapshot;
use crate::dataset::{Variable, cf, is_bookkeeping, unless_unreadable, wcs};
use crate::error::{Result, ensure};
use crate::grid::{Pick, Selection};
use crate::output::{ArrayContent, OutputArray, UniqueNames, netcdf};
use crate::read::{Plan, SharedValues};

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
struct SubsetDimension {
    wanted: String,
    len: u64,
    pick: Option<Pick>,
    name: String,
}

struct SubsetEntry {
    wanted: String,
    /// The array that it is part of. Members from different ones are never taken for each other.
    path: Option<String>,
    member: OutputArray,
}

pub struct Subset<'a> {
    snapshot: &'a Snapshot,
    dims: Vec<SubsetDimension>,
    dim_names: UniqueNames,
    members: Vec<SubsetEntry>,
    names: UniqueNames,
}

impl Query {
    /// The name of an axis of the result.
    pub(super) fn axis_name(&self, n: usize) -> String {
        let stored = match self.axes[n].source {
            AxisSource::Stored { axis, .. } | AxisSource::Blocks { axis, .. } => axis,
            _ => n,
        };
        self.axes[n].name.clone().unwrap_or_else(|| format!("dim_{stored}"))
    }

    /// The indices on each stored axis, if the result is a box that has them all.
    fn cutout(&self) -> Option<Vec<Range<u64>>> {
        let span = |axis: &ResultAxis| match axis.source {
            AxisSource::Stored { pick: Pick::Range { start, step: 1, len }, .. } => {
                Some(start..start + len)
            }
            _ => None,
        };
        let has_all = self.axes.len() == self.variable().dims.len();
        self.axes.iter().map(span).collect::<Option<_>>().filter(|_| has_all)
    }
}

/// `attributes`, without those that only the source's own format or layout gives a meaning.
pub fn portable(attributes: &Attributes) -> Attributes {
    // GDAL's transform and a FITS header would put the subset at the corner of the whole grid.
    let is_kept = |name: &str| {
        !is_bookkeeping(name)
            && !REFERENCES.contains(&name)
            && name != "GeoTransform"
            && !wcs::is_of_whole_image(attributes, name)
    };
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
    // A narrow float is given in full, so that it still equals the values once they are widened.
    let mut missing = decoding.missing.iter().filter_map(|bytes| {
        with_number!(stored, T => {
            let number = T::read(bytes);
            match T::FLOAT {
                true if number.to_f64() == f64::INFINITY => Some("Infinity".into()),
                true if number.to_f64() == f64::NEG_INFINITY => Some("-Infinity".into()),
                true => Some(number.to_f64().into()),
                false => serde_json::Number::from_i128(number.to_i128()).map(Value::Number),
            }
        }, else None)
    });
    if let Some(first) = missing.next() {
        attributes.insert("_FillValue".into(), first);
        attributes.remove("missing_value");
    }
    let others: Vec<Value> = missing.collect();
    attributes.extend((!others.is_empty()).then(|| ("missing_value".into(), others.into())));
    Ok(attributes)
}

/// Refuses a cast of stored values after which their attributes would decode them wrongly.
fn check_cast(variable: &Variable, dtype: &DataType) -> Result<()> {
    let stored = &variable.array().values.info().dtype;
    let is_safe = variable.decoding()?.is_none_or(|decoding| {
        dtype == stored || decoding.source == *stored && (dtype.is_float() || !stored.is_float())
    });
    ensure!(
        is_safe,
        BadRequest,
        "dtype: these stored values could not be decoded as {dtype}; leave out dtype or decode=false"
    );
    Ok(())
}

impl<'a> Subset<'a> {
    pub async fn of(
        snapshot: &'a Snapshot,
        queries: &[(String, Query)],
        request: &Request,
    ) -> Result<Vec<OutputArray>> {
        let (dims, members, (dim_names, names)) = (Vec::new(), Vec::new(), Default::default());
        let mut subset = Self { snapshot, dims, dim_names, members, names };
        // The arrays that were asked for come first, so that they keep their names.
        for (name, query) in queries {
            subset.add_result(name, query, request.decode != Some(false))?;
        }
        for (n, (_, query)) in queries.iter().enumerate() {
            subset.describe(n, query).await?;
        }
        Ok(subset.members.into_iter().map(|entry| entry.member).collect())
    }

    fn dim(&mut self, wanted: &str, len: u64, pick: Option<&Pick>) -> String {
        let is_same = |dim: &&SubsetDimension| {
            (&*dim.wanted, dim.len, dim.pick.as_ref()) == (wanted, len, pick)
        };
        if let Some(dim) = self.dims.iter().find(is_same) {
            return dim.name.clone();
        }
        let name = self.dim_names.claim(&netcdf::legal(wanted));
        self.dims.push(SubsetDimension {
            wanted: wanted.into(),
            len,
            pick: pick.cloned(),
            name: name.clone(),
        });
        name
    }

    /// Adds `member` unless it is there already, and gives its number.
    fn add(&mut self, mut member: OutputArray, path: Option<&str>) -> usize {
        let is_same = |other: &SubsetEntry| {
            (&other.wanted, &other.member.dims) == (&member.name, &member.dims)
                && path.zip(other.path.as_deref()).is_none_or(|(own, other)| own == other)
        };
        self.members.iter().position(is_same).unwrap_or_else(|| {
            let name = self.names.claim(&netcdf::legal(&member.name));
            let wanted = std::mem::replace(&mut member.name, name);
            self.members.push(SubsetEntry { wanted, path: path.map(Into::into), member });
            self.members.len() - 1
        })
    }

    fn refer(&mut self, from: usize, attribute: &str, to: usize) {
        let name = self.members[to].member.name.clone();
        let attributes = &mut self.members[from].member.attributes;
        let earlier = cf::text(attributes, attribute).unwrap_or_default();
        // Spaces separate the names, so one that holds a space cannot be listed.
        if from != to
            && !name.contains(char::is_whitespace)
            && !earlier.split(' ').any(|listed| listed == name)
        {
            attributes.insert(attribute.into(), format!("{earlier} {name}").trim_start().into());
        }
    }

    fn add_result(&mut self, name: &str, query: &Query, decodes: bool) -> Result<()> {
        let dim = |n: usize| {
            let pick = match &query.axes[n].source {
                AxisSource::Stored { pick, .. } => Some(pick),
                AxisSource::Points => Some(&query.selected.numbers),
                AxisSource::Blocks { .. } | AxisSource::Groups { .. } => None,
            };
            self.dim(&query.axis_name(n), query.axes[n].len, pick)
        };
        let dims: Vec<_> = (0..query.axes.len()).map(dim).collect();
        let name = match &query.steps.reduction {
            // The name of a dimension is for its labels.
            Some((reduction, _)) if dims.iter().any(|dim| dim == name) => {
                format!("{name}_{}", format!("{reduction:?}").to_lowercase())
            }
            _ => name.into(),
        };
        let dtype = query.header.dtype.clone();
        let mut attributes = portable(&query.attributes());
        if let Some(spans) = query.cutout() {
            attributes.extend(wcs::of_cutout(query.variable().attributes(), &spans));
        }
        if !decodes && query.steps.reduction.is_none() {
            check_cast(query.variable(), &dtype)?;
            attributes = of_stored(query.variable(), attributes)?;
        } else if dtype.is_float() {
            attributes.insert("_FillValue".into(), "NaN".into());
        }
        let (shape, content) =
            (query.header.shape.clone(), ArrayContent::Read(query.plan.clone().into()));
        let unpacks_to_single = query.variable().dtype() == DataType::Float32;
        let member =
            OutputArray { name, dims, shape, dtype, attributes, unpacks_to_single, content };
        self.add(member, Some(&query.variable().path));
        Ok(())
    }

    /// Adds what the member numbered `own`, which is `query`'s result, refers to.
    async fn describe(&mut self, own: usize, query: &Query) -> Result<()> {
        let (variable, dims) = (query.variable(), self.members[own].member.dims.clone());
        let (mut coordinates, taken) = (query.coordinates(false).await?, &query.stored.1);
        for axis in (0..taken.picks.len()).filter(|&axis| taken.dropped[axis]) {
            let labels = query.labels(axis, &taken.picks[axis], 1).await;
            coordinates.extend(unless_unreadable(labels.map(Some))?);
        }
        for coordinate in coordinates {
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
            let Some(auxiliary) = self.open(variable, name).await? else { continue };
            let Some(added) = self.add_auxiliary(own, query, &auxiliary, false)? else { continue };
            self.refer(own, "coordinates", added);
            if let Some(name) = cf::text(auxiliary.attributes(), "bounds")
                && !self.members[added].member.attributes.contains_key("bounds")
                && let Some(bounds) = self.open(&auxiliary, name).await?
                && let Some(bounds) = self.add_auxiliary(own, query, &bounds, true)?
            {
                self.refer(added, "bounds", bounds);
            }
        }
        if let Some((path, node)) = variable.grid_mapping(self.snapshot).await? {
            let mut attributes = portable(node.attributes());
            attributes.remove("_FillValue");
            let (name, content) = (base_name(&path), ArrayContent::Held(vec![0; 4]));
            let mapping = OutputArray {
                attributes,
                ..OutputArray::new(name, vec![], vec![], DataType::Int32, content)
            };
            let mapping = self.add(mapping, Some(&path));
            self.refer(own, "grid_mapping", mapping);
        }
        Ok(())
    }

    /// The array that an attribute of `from` names, if it can be read.
    async fn open(&self, from: &Variable, name: &str) -> Result<Option<Arc<Variable>>> {
        let found = unless_unreadable(from.referred(self.snapshot, name).await)?;
        let Some((path, _)) = found else { return Ok(None) };
        unless_unreadable(Variable::open(self.snapshot, &path).await.map(Some))
    }

    /// The stored values of `variable` that `selection` takes behind `step`, along `dims`.
    fn stored(
        &self,
        name: String,
        variable: &Variable,
        (step, selection): (impl Fn(&SharedValues) -> Result<SharedValues>, Selection),
        dims: Vec<String>,
    ) -> Result<OutputArray> {
        let mut attributes = portable(variable.attributes());
        let values = if variable.needs_decoding() {
            attributes.retain(|name, _| !cf::ENCODING.contains(&name.as_str()));
            variable.values_behind(step)?
        } else {
            attributes = of_stored(variable, attributes)?;
            step(&variable.array().values)?
        };
        let (shape, dtype) = (selection.shape(), values.info().dtype.clone());
        let content =
            ArrayContent::Read(Plan::new(self.snapshot.reading(), values, &selection).into());
        let unpacks_to_single = variable.dtype() == DataType::Float32;
        Ok(OutputArray { name, dims, shape, dtype, attributes, unpacks_to_single, content })
    }

    fn add_coordinate(
        &mut self,
        name: String,
        dim: Option<String>,
        coordinate: ResultCoordinate,
    ) -> Result<Option<usize>> {
        let (ResultCoordinate { column, origin, .. }, dims) = (coordinate, Vec::from_iter(dim));
        let (shape, is_scalar) = (vec![column.pick.len(); dims.len()], dims.is_empty());
        let member = |dtype, attributes, content| OutputArray {
            attributes,
            ..OutputArray::new(name.clone(), dims.clone(), shape.clone(), dtype, content)
        };
        let doubles = |numbers: &[f64]| ArrayContent::Held(bytemuck::cast_slice(numbers).into());
        let mut path = None;
        let (labels, bounds) = match origin {
            LabelOrigin::Indices if is_scalar => return Ok(None),
            // Points are numbered only if `where` has left some out.
            LabelOrigin::Indices
                if column.name == POINT && (0..shape[0]).all(|n| column.pick.get(n) == n) =>
            {
                return Ok(None);
            }
            LabelOrigin::Indices if column.name != POINT && dims[0] == name => return Ok(None),
            LabelOrigin::Indices => {
                (member(DataType::Int64, Attributes::new(), ArrayContent::Labels(column)), None)
            }
            LabelOrigin::Stored { dimension, pick } => {
                let along = |more: Option<Pick>| {
                    let picks: Vec<_> = [pick.clone()].into_iter().chain(more).collect();
                    let dropped = [is_scalar, false][..picks.len()].into();
                    (|values: &SharedValues| Ok(values.clone()), Selection { dropped, picks })
                };
                path = dimension.variable().filter(|_| is_scalar).map(|labels| labels.path.clone());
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
                        member(column.dtype(), units.collect(), ArrayContent::Labels(column))
                    }
                };
                (labels, bounds.transpose()?)
            }
            LabelOrigin::Made { attributes, numbers, bounds } => {
                let bounds = (!bounds.is_empty()).then(|| OutputArray {
                    name: format!("{name}_bnds"),
                    dims: [&dims[..], &[self.dim("bnds", 2, None)]].concat(),
                    shape: [&shape[..], &[2]].concat(),
                    ..member(DataType::Float64, Attributes::new(), doubles(bounds.as_flattened()))
                });
                match numbers {
                    Some(numbers) => {
                        (member(DataType::Float64, attributes, doubles(&numbers)), bounds)
                    }
                    None => {
                        (member(column.dtype(), attributes, ArrayContent::Labels(column)), bounds)
                    }
                }
            }
        };
        let labels = self.add(labels, path.as_deref());
        if let Some(bounds) = bounds {
            let bounds = self.add(bounds, None);
            self.refer(labels, "bounds", bounds);
        }
        Ok(Some(labels))
    }

    /// Adds the part of `auxiliary` that goes with the result, unless one of its axes was combined
    /// away. Bounds and strings of characters end with an axis of their own.
    fn add_auxiliary(
        &mut self,
        own: usize,
        query: &Query,
        auxiliary: &Variable,
        is_bounds: bool,
    ) -> Result<Option<usize>> {
        let (stored, selected) = (query.variable(), &query.selected);
        let (mut axes, mut lengths) =
            (Vec::new(), auxiliary.dims.iter().zip(auxiliary.shape()).peekable());
        while let Some(&(dim, &len)) = lengths.peek()
            && let Some(axis) = (0..stored.dims.len()).find(|axis| {
                dim.is_some()
                    && stored.dims[*axis] == *dim
                    && stored.shape()[*axis] == len
                    && !axes.contains(axis)
            })
        {
            axes.push(axis);
            lengths.next();
        }
        let ((gather, mut selection), mut kept) = (selected.of(&axes), Vec::new());
        let is_gathered = selection.picks.len() > axes.len();
        if is_gathered {
            kept.push(query.axes.iter().position(|own| matches!(own.source, AxisSource::Points)));
        }
        let dropped = &selection.dropped[usize::from(is_gathered)..];
        for (&axis, _) in axes.iter().zip(dropped).filter(|(_, dropped)| !**dropped) {
            let is_along = |own: &ResultAxis| matches!(own.source, AxisSource::Stored { axis: at, .. } if at == axis);
            kept.push(query.axes.iter().position(is_along));
        }
        let name = |axis: Option<usize>| Some(self.members[own].member.dims[axis?].clone());
        let Some(mut dims) = kept.into_iter().map(name).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        if let Some((dim, &len)) = lengths.next() {
            let may_have_it = is_bounds || auxiliary.dtype() == DataType::PaddedBytes(1);
            if !may_have_it || lengths.next().is_some() {
                return Ok(None);
            }
            dims.push(self.dim(dim.as_deref().unwrap_or("width"), len, None));
            selection.picks.push(Pick::span(0..len));
            selection.dropped.push(false);
        }
        let member =
            self.stored(base_name(&auxiliary.path), auxiliary, (gather, selection), dims)?;
        Ok(Some(self.add(member, Some(&auxiliary.path))))
    }
}

fn base_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or_default().into()
}
