//! The arrays that lie along a variable's axes: auxiliary coordinates, columns, regions and areas.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::{Role, Variable, cf, groups_above, is_variable, optional};
use crate::array::DataType;
use crate::catalog::{Node, Snapshot};
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::grid::find_axis;

/// The most children of a group that are looked at for a message.
const MOST_LISTED: usize = 200;

pub struct Companion {
    /// The last part of its path.
    pub name: String,
    pub variable: Arc<Variable>,
    /// For each of its axes, the one that it lies along. The width of `char` strings is no axis.
    pub axes: Vec<usize>,
}

impl Companion {
    pub fn role(&self) -> Option<Role> {
        cf::role(&self.name, self.variable.attributes())
    }

    /// Names what is derived from these arrays in the cache. It changes whenever one of them does.
    pub fn id(all: &[&Self]) -> u64 {
        let mut hasher = DefaultHasher::new();
        all.iter().for_each(|one| (&one.variable.version, &one.axes).hash(&mut hasher));
        hasher.finish()
    }
}

/// How many of its axes an array needs a partner for.
fn rank(shape: &[u64], dtype: &DataType) -> usize {
    if shape.len() == 2 && *dtype == DataType::PaddedBytes(1) { 1 } else { shape.len() }
}

impl Variable {
    /// The labels that a categorical's stored elements are positions in.
    pub fn categories(&self) -> Option<&Self> {
        self.categories.as_deref()
    }

    /// The array called `name`, in a table of one of our axes, in our group, or in one above.
    pub async fn companion(&self, snapshot: &Snapshot, name: &str) -> Result<Option<Companion>> {
        if name.is_empty() {
            return Ok(None);
        }
        let in_table = async |axis: usize| {
            let Some((table, _)) = self.table(snapshot, axis).await? else { return Ok(None) };
            let path = format!("{table}/{name}");
            let column = optional(snapshot, &path).await?.filter(|node| is_variable(node));
            Result::<_>::Ok(column.map(|_| (path, axis)))
        };
        let each: Vec<_> = (0..self.dims.len()).map(in_table).collect();
        let columns = futures::future::try_join_all(each).await?;
        let (path, axis) = match &columns.into_iter().flatten().collect::<Vec<_>>()[..] {
            [(path, axis)] => (path.clone(), Some(*axis)),
            [(_, a), (_, b), ..] => {
                let [a, b] = [*a, *b].map(|axis| self.dims[axis].as_deref().unwrap_or_default());
                bail!(BadRequest, "both {a} and {b} have '{name}'; write {a}/{name} or {b}/{name}")
            }
            [] => match self.referred(snapshot, name).await? {
                Some((path, node)) if is_variable(&node) => (path, None),
                _ => return Ok(None),
            },
        };
        let (variable, name) = (Self::open(snapshot, &path).await?, excerpt(name));
        let lengths = &variable.shape()[..rank(variable.shape(), &variable.dtype())];
        let axes = match axis.filter(|_| lengths.len() == 1) {
            Some(axis) => vec![axis],
            None => {
                self.partners(&variable.dims[..lengths.len()], lengths).map_err(|e| e.at(&name))?
            }
        };
        for (&axis, &len) in axes.iter().zip(lengths) {
            let own = self.shape()[axis];
            ensure!(len == own, BadRequest, "{name} has {len} values along an axis of {own}");
        }
        let name = path.rsplit('/').next().unwrap_or_default().into();
        Ok(Some(Companion { name, variable, axes }))
    }

    /// The group whose children are columns along an axis: `obs`, `var` or Cell Ranger's `features`.
    async fn table(&self, snapshot: &Snapshot, axis: usize) -> Result<Option<(String, Arc<Node>)>> {
        let found = match self.dims[axis].as_deref() {
            Some(name @ ("obs" | "var")) => self.referred(snapshot, name).await?,
            Some("features") if self.array().sparse => {
                let path = format!("{}/features", self.path);
                optional(snapshot, &path).await?.map(|node| (path, node))
            }
            _ => None,
        };
        Ok(found.filter(|(_, node)| node.array.is_none()))
    }

    /// Our axes that have these names. An axis without a name goes by its length.
    fn partners(&self, names: &[Option<String>], lengths: &[u64]) -> Result<Vec<usize>> {
        if names.iter().all(Option::is_none) && lengths == self.shape() {
            return Ok((0..lengths.len()).collect());
        }
        let mut axes = Vec::new();
        for (name, len) in names.iter().zip(lengths) {
            let fitting: Vec<_> = (0..self.dims.len())
                .filter(|axis| self.shape()[*axis] == *len && !axes.contains(axis))
                .collect();
            // As many axes of one length in both arrays are partners in order.
            let alike = lengths[axes.len()..].iter().filter(|&other| other == len).count();
            let axis = match name {
                Some(name) => find_axis(&self.dims, name).map_err(|cause| {
                    error!(BadRequest, "it lies along an axis that this array lacks: {cause}")
                })?,
                None if fitting.len() == alike => fitting[0],
                None => bail!(
                    BadRequest,
                    "its axes have no names, and its shape {lengths:?} does not fit {:?} in one way",
                    self.shape()
                ),
            };
            ensure!(!axes.contains(&axis), BadRequest, "it has one axis twice");
            axes.push(axis);
        }
        Ok(axes)
    }

    /// The names of some companions, for a message. What cannot be listed is left out.
    pub async fn companion_names(&self, snapshot: &Snapshot) -> Vec<String> {
        let mut groups = Vec::new();
        for axis in 0..self.dims.len() {
            groups.extend(
                self.table(snapshot, axis).await.ok().flatten().map(|table| (table.0, true)),
            );
        }
        groups.extend(groups_above(&self.path).next().map(|group| (group.into(), false)));
        let lies_along = |node: &Node| {
            node.array.as_ref().is_some_and(|array| {
                let info = array.values.info();
                let dims = &info.dims[..rank(&info.shape, &info.dtype)];
                !dims.is_empty() && dims.iter().all(|dim| dim.is_some() && self.dims.contains(dim))
            })
        };
        let mut names = Vec::new();
        for (group, is_table) in groups {
            let Ok(children) = snapshot.children(&group, None, MOST_LISTED).await else { continue };
            for (name, node) in children.nodes {
                let fits =
                    node.is_ok_and(|node| is_table && is_variable(&node) || lies_along(&node));
                let is_own = self.path == format!("{group}/{name}");
                let is_new = !names.contains(&name) && !self.dims.contains(&Some(name.clone()));
                if fits && !is_own && is_new {
                    names.push(name);
                }
            }
        }
        names
    }
}
