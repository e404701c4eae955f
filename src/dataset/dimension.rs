//! One axis of a variable: what it stands for, and where its labels come from.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::Serialize;

use super::time::Units;
use super::{Coordinate, Variable, anndata, cell_ranger, cf, groups_above, is_variable, optional};
use crate::array::{Attributes, DataType};
use crate::catalog::{Node, Snapshot};
use crate::error::{Result, ensure};
use crate::grid::{Pick, Take};
use crate::read::Engine;

/// What an axis stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Latitude,
    Longitude,
    /// Projected, across.
    X,
    /// Projected, up the map.
    Y,
    Time,
    /// Vertical, with labels that grow upward.
    Up,
    /// Vertical, with labels that grow downward.
    Down,
    /// Vertical, in an unknown direction.
    Vertical,
    Channel,
}

/// An axis as the metadata of an image describes it.
#[derive(Clone, Debug, Default)]
pub struct ImageAxis {
    pub name: Option<String>,
    pub role: Option<Role>,
    pub units: Option<String>,
    pub labels: Option<Implied>,
}

/// Labels that no array holds.
#[derive(Clone, Debug)]
pub enum Implied {
    Regular { start: f64, step: f64 },
    Names(Vec<String>),
}

#[derive(Clone)]
pub(super) enum LabelSource {
    Stored { labels: Arc<Variable>, bounds: Option<Arc<Variable>> },
    Implied(Implied),
}

#[derive(Clone)]
pub struct Dimension {
    pub name: Option<String>,
    pub len: u64,
    pub role: Option<Role>,
    pub units: Option<String>,
    pub(super) source: Option<LabelSource>,
}

/// The array that labels the axis `name` of the array at `path`: a CF coordinate variable, or the
/// index of an AnnData table. It is beside that array, or in the nearest group above that has one.
pub(super) async fn find(
    snapshot: &Snapshot,
    path: &str,
    name: &str,
    len: u64,
) -> Result<Option<(String, Arc<Node>)>> {
    if let Some(inside) = cell_ranger::labels(&*snapshot.node(path).await?, path, name)
        && let Some(node) = optional(snapshot, &inside).await?
    {
        return Ok(Some((inside, node)));
    }
    // A collection of bare arrays is an array, and has its coordinates below itself.
    let holds_them = !path.contains('/') && snapshot.source(path)?.assembled.is_some();
    for (height, group) in
        holds_them.then_some(path).into_iter().chain(groups_above(path)).enumerate()
    {
        let path = format!("{group}/{name}");
        let Some(node) = optional(snapshot, &path).await? else { continue };
        if let Some(index) = anndata::index(&node, &path) {
            let column = snapshot.node(&index).await?;
            return Ok(is_variable(&column).then_some((index, column)));
        }
        let Some(info) = node.array.as_ref().map(|array| array.values.info()) else { continue };
        let is_list = info.shape.len() == 1
            || info.shape.len() == 2 && info.dtype == DataType::PaddedBytes(1);
        // Further up, a name alone could be a coincidence. Beside the array, a coordinate of another
        // length is the right one at another version.
        let fits = |dim: &Option<String>| match dim {
            Some(dim) => dim == name && (height == 0 || info.shape[0] == len),
            None => height == 0 && info.shape[0] == len,
        };
        if is_list && fits(&info.dims[0]) {
            return Ok(Some((path, node)));
        }
    }
    Ok(None)
}

impl Variable {
    /// Describes an axis from metadata. No label is read yet.
    pub async fn dimension(&self, snapshot: &Snapshot, axis: usize) -> Result<Dimension> {
        let (name, len) = (self.dims[axis].clone(), self.shape()[axis]);
        if let Some(name) = &name
            && let Some((path, node)) = find(snapshot, &self.path, name, len).await?
        {
            let labels = Variable::auxiliary(snapshot, path, node).await?;
            let count = labels.shape().first().copied().unwrap_or(0);
            ensure!(
                count == len,
                Changed,
                "it has {count} labels for {len} positions; if the dataset is being written, try again"
            );
            return Dimension::new(snapshot, name, labels).await;
        }
        let image = self.image_axes(snapshot).await?;
        let ImageAxis { role, units, labels, .. } =
            image.iter().flatten().nth(axis).cloned().unwrap_or_default();
        let role = role.or_else(|| cf::role(name.as_ref()?, &Attributes::new()));
        let labels = labels
            .filter(|labels| !matches!(labels, Implied::Names(names) if names.len() as u64 != len));
        Ok(Dimension { name, len, role, units, source: labels.map(LabelSource::Implied) })
    }
}

impl Dimension {
    /// The axis `name`, with the elements of any list as its labels.
    pub async fn new(snapshot: &Snapshot, name: &str, labels: Arc<Variable>) -> Result<Self> {
        let (attributes, shape) = (labels.attributes(), labels.shape());
        let dtype = &labels.array().values.info().dtype;
        let is_list = shape.len() == 1 || shape.len() == 2 && *dtype == DataType::PaddedBytes(1);
        ensure!(is_list, BadRequest, "labels must have one axis, and these have {}", shape.len());
        let has_dates =
            matches!(dtype, DataType::DateTime(_)) || !matches!(Units::of(attributes), Ok(None));
        let role = if has_dates { Some(Role::Time) } else { cf::role(name, attributes) };
        let (len, mut bounds) = (shape[0], None);
        // A subset often keeps the attribute and loses the array.
        if let Some(reference) = cf::text(attributes, "bounds")
            && let Some((path, node)) =
                labels.referred(snapshot, reference).await.map_err(|error| error.at(reference))?
            && let Some(&[count, 2]) =
                node.array.as_ref().map(|array| &array.values.info().shape[..])
        {
            ensure!(
                count == len,
                Changed,
                "{reference} has {count} cells for {len} labels; if the dataset is being written, try again"
            );
            bounds = Some(Variable::auxiliary(snapshot, path, node).await?);
        }
        let units = labels.units().map(Into::into);
        Ok(Self {
            name: Some(name.into()),
            len,
            role,
            units,
            source: Some(LabelSource::Stored { labels, bounds }),
        })
    }

    /// The array that holds the labels, if one does.
    pub fn variable(&self) -> Option<&Arc<Variable>> {
        match &self.source {
            Some(LabelSource::Stored { labels, .. }) => Some(labels),
            _ => None,
        }
    }

    /// The array that holds the two edges of each label's cell.
    pub fn bounds(&self) -> Option<&Arc<Variable>> {
        match &self.source {
            Some(LabelSource::Stored { bounds, .. }) => bounds.as_ref(),
            _ => None,
        }
    }

    /// Names the labels in the cache. It changes with all that they are made from.
    fn id(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.len, self.role, &self.units).hash(&mut hasher);
        match &self.source {
            Some(LabelSource::Implied(Implied::Regular { start, step })) => {
                [start, step].map(|n| n.to_bits()).hash(&mut hasher)
            }
            Some(LabelSource::Implied(Implied::Names(names))) => names.hash(&mut hasher),
            _ => [self.variable(), self.bounds()]
                .map(|part| part.map(|part| &part.version))
                .hash(&mut hasher),
        }
        hasher.finish()
    }

    /// All the labels, which are kept until their arrays change. `None` if the axis has none.
    pub async fn coordinate(&self, snapshot: &Snapshot) -> Result<Option<Arc<Coordinate>>> {
        if self.source.is_none() {
            return Ok(None);
        }
        let dimension = self.clone();
        let make = move |reading| dimension.clone().load(reading, Take::span(0..dimension.len, 0));
        snapshot.reading().derived(self.id(), "labels", make).await.map(Some)
    }

    /// Whether all the labels are few enough to keep.
    pub fn is_small(&self, snapshot: &Snapshot) -> bool {
        self.weigh(self.len) <= Engine::metadata_capacity(&snapshot.engine().options) / 2
    }

    /// The labels of `pick`, and their places in the result. Of a very long axis, only those are read.
    pub async fn part(
        &self,
        snapshot: &Snapshot,
        pick: &Pick,
    ) -> Result<Option<(Arc<Coordinate>, Pick)>> {
        if self.source.is_none() || self.is_small(snapshot) {
            return Ok(self.coordinate(snapshot).await?.map(|whole| (whole, pick.clone())));
        }
        self.only(snapshot, pick).await
    }

    /// The same for an axis that has labels, reading only those of `pick`.
    pub(super) async fn only(
        &self,
        snapshot: &Snapshot,
        pick: &Pick,
    ) -> Result<Option<(Arc<Coordinate>, Pick)>> {
        let load = self.clone().load(snapshot.reading().clone(), pick.take());
        let (coordinate, _) = snapshot.engine().run(load).await?;
        Ok(Some((coordinate.into(), Pick::span(0..pick.len()))))
    }
}
