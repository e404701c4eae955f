//! Images and their coarser copies, whichever convention describes them.
//!
//! Element `i` of a level is centred at `translation + i * scale`, in each axis's unit. Every list
//! of axes is in the order of the array's shape.

use std::sync::Arc;

use futures::future::try_join_all;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{ImageAxis, Implied, Role, groups_above, n5, ome};
use crate::array::Attributes;
use crate::catalog::{Node, Snapshot};
use crate::error::Result;
use crate::store::join;

/// How far below its group a level is looked for.
const DEEPEST: usize = 4;

/// An image at several resolutions.
#[derive(Serialize, ToSchema)]
pub struct Pyramid {
    /// The path of its group.
    pub path: String,
    /// From the finest to the coarsest.
    pub levels: Vec<PyramidLevel>,
}

#[derive(Serialize, ToSchema)]
pub struct PyramidLevel {
    pub path: String,
    pub shape: Vec<u64>,
    /// The size of an element along each axis, in that axis's units.
    pub scale: Vec<f64>,
    /// The centre of the first element.
    pub translation: Vec<f64>,
}

/// What a convention says of an image.
pub struct Image {
    pub axes: Vec<PyramidAxis>,
    /// Each level's path below the group, and its place if that is given.
    pub levels: Vec<(String, Option<Placement>)>,
}

pub struct PyramidAxis {
    pub name: String,
    /// OME's `type`: `space`, `time` or `channel`.
    pub kind: Option<String>,
    pub unit: Option<String>,
    pub labels: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Placement {
    pub scale: Vec<f64>,
    pub translation: Vec<f64>,
}

impl PyramidAxis {
    /// An axis of the kind that its name usually has.
    pub(super) fn named(name: &str) -> Self {
        let kind = match name.to_ascii_lowercase().as_str() {
            "x" | "y" | "z" => Some("space"),
            "t" | "time" => Some("time"),
            "c" | "channel" => Some("channel"),
            _ => None,
        };
        Self { name: name.into(), kind: kind.map(Into::into), unit: None, labels: None }
    }

    pub(super) fn is(&self, kind: &str) -> bool {
        self.kind.as_deref() == Some(kind)
    }
}

impl Placement {
    pub(super) fn identity(rank: usize) -> Self {
        Self { scale: vec![1.0; rank], translation: vec![0.0; rank] }
    }

    /// Elements that each cover `factors` of the finest ones, from the same corner.
    pub(super) fn coarser(factors: &[f64]) -> Option<Self> {
        let centres: Vec<_> = factors.iter().map(|factor| (factor - 1.0) / 2.0).collect();
        Some(Self::identity(factors.len()).scaled(factors)?.shifted(&centres))
    }

    /// `None` if that would put all elements of an axis in one place.
    pub(super) fn scaled(mut self, factors: &[f64]) -> Option<Self> {
        for numbers in [&mut self.scale, &mut self.translation] {
            numbers.iter_mut().zip(factors).for_each(|(number, factor)| *number *= factor);
        }
        self.scale.iter().all(|step| step.is_normal()).then_some(self)
    }

    pub(super) fn shifted(mut self, shift: &[f64]) -> Self {
        self.translation.iter_mut().zip(shift).for_each(|(number, shift)| *number += shift);
        self
    }
}

impl Image {
    fn reverse_axes(&mut self) {
        self.axes.reverse();
        for placement in self.levels.iter_mut().filter_map(|level| level.1.as_mut()) {
            placement.scale.reverse();
            placement.translation.reverse();
        }
    }

    /// Conventions list the finest level first, and not every writer follows them.
    fn sort(&mut self) {
        if self.levels.iter().all(|level| level.1.is_some()) {
            let volume = |level: &(_, Option<Placement>)| {
                level.1.iter().flat_map(|own| &own.scale).product::<f64>().abs()
            };
            self.levels.sort_by(|a, b| volume(a).total_cmp(&volume(b)));
        }
    }

    fn axes_of(&self, level: usize, shape: &[u64]) -> Vec<ImageAxis> {
        let describe = |(n, axis): (usize, &PyramidAxis)| {
            let line = |own: &Placement| (own.translation[n], own.scale[n]);
            let mut lines = self.levels.iter().filter_map(|level| level.1.as_ref().map(line));
            // Labels that only repeat the indices, on every level, say nothing.
            let is_measured = axis.unit.is_some() || lines.any(|line| line != (0.0, 1.0));
            let own = self.levels[level].1.as_ref().filter(|_| is_measured && !axis.is("channel"));
            let regular = own.map(line).map(|(start, step)| Implied::Regular { start, step });
            let names = axis.labels.clone().filter(|names| names.len() as u64 == shape[n]);
            let roles = [("channel", Role::Channel), ("time", Role::Time)];
            ImageAxis {
                name: Some(axis.name.clone()),
                role: roles.into_iter().find(|(kind, _)| axis.is(kind)).map(|(_, role)| role),
                units: axis.unit.clone(),
                labels: names.map(Implied::Names).or(regular),
            }
        };
        self.axes.iter().enumerate().map(describe).collect()
    }
}

/// The images that a group holds.
pub async fn images(snapshot: &Snapshot, path: &str, group: &Node) -> Result<Vec<Image>> {
    if group.array.is_some() {
        return Ok(Vec::new());
    }
    let mut images: Vec<_> = ome::images(group.attributes()).collect();
    let is_placed = images.iter().any(|image| image.levels[0].1.is_some());
    if !is_placed && let Some(image) = n5::pyramid(snapshot, path, group).await? {
        images = vec![image];
    }
    for image in &mut images {
        // In N5, ImageJ lists OME's axes in the order of `dimensions`.
        let is_x = |axis: &PyramidAxis| axis.name.eq_ignore_ascii_case("x");
        if is_placed && group.description.format == "n5" && image.axes.first().is_some_and(is_x) {
            image.reverse_axes();
        }
        image.sort();
    }
    Ok(images)
}

/// The image that the array at `path` is a level of: its group's path, the image and the level.
async fn containing<'a>(
    snapshot: &Snapshot,
    path: &'a str,
    node: &Node,
) -> Result<Option<(&'a str, Image, usize)>> {
    for (depth, above) in groups_above(path).take(DEEPEST).enumerate() {
        let Some(group) = readable(snapshot.node(above).await)? else { break };
        // Only an N5 level can lie in a plain folder that makes it one.
        let is_folder = group.description.format == "folder";
        let images = match is_folder && (depth > 0 || node.description.format != "n5") {
            true => Vec::new(),
            false => images(snapshot, above, &group).await?,
        };
        for image in images.into_iter().filter(|image| image.axes.len() == shape(node).len()) {
            if let Some(n) = image.levels.iter().position(|level| join(above, &level.0) == path) {
                return Ok(Some((above, image, n)));
            }
        }
        if is_folder && (depth > 0 || node.description.format == "n5") {
            break;
        }
    }
    Ok(None)
}

/// The axes of an array that is a level of an image, or an N5 dataset with a geometry.
pub async fn image_axes(
    snapshot: &Snapshot,
    path: &str,
    node: &Node,
) -> Result<Option<Vec<ImageAxis>>> {
    if let Some((_, image, level)) = containing(snapshot, path, node).await? {
        return Ok(Some(image.axes_of(level, shape(node))));
    }
    if node.description.format != "n5" {
        return Ok(None);
    }
    let mut inherited = Attributes::new();
    for above in groups_above(path).take(DEEPEST) {
        let Some(group) = readable(snapshot.node(above).await)? else { break };
        for (name, value) in group.attributes().iter().filter(|_| group.description.format == "n5")
        {
            inherited.entry(name).or_insert_with(|| value.clone());
        }
    }
    Ok(n5::single(node, &inherited).map(|image| image.axes_of(0, shape(node))))
}

/// The path of a multiscale group's finest level.
pub async fn finest(snapshot: &Snapshot, path: &str, node: &Node) -> Result<Option<String>> {
    Ok(images(snapshot, path, node).await?.first().map(|image| join(path, &image.levels[0].0)))
}

/// The pyramid of a multiscale group, or of one of its levels.
pub async fn of(snapshot: &Snapshot, path: &str, node: &Node) -> Result<Option<Pyramid>> {
    let found = match node.array {
        Some(_) => containing(snapshot, path, node).await?.map(|(group, image, _)| (group, image)),
        None => images(snapshot, path, node).await?.into_iter().next().map(|image| (path, image)),
    };
    let Some((group, mut image)) = found else { return Ok(None) };
    let shapes = complete(snapshot, group, &mut image).await?;
    let level = |((path, placement), shape): ((String, Option<Placement>), Vec<u64>)| {
        let Placement { scale, translation } = placement?;
        Some(PyramidLevel { path: join(group, &path), shape, scale, translation })
    };
    let levels: Vec<_> = image.levels.into_iter().zip(shapes).filter_map(level).collect();
    Ok((!levels.is_empty()).then(|| Pyramid { path: group.into(), levels }))
}

/// Leaves out the levels that cannot be read, and gives the shapes of the others. Unless all have
/// their place, they are placed by those shapes.
pub async fn complete(
    snapshot: &Snapshot,
    group: &str,
    image: &mut Image,
) -> Result<Vec<Vec<u64>>> {
    let paths: Vec<_> = image.levels.iter().map(|level| join(group, &level.0)).collect();
    let open = |path| async move { readable(snapshot.node(path).await) };
    let nodes = try_join_all(paths.iter().map(String::as_str).map(open)).await?;
    let fits = |node: &Arc<Node>| node.array.is_some() && shape(node).len() == image.axes.len();
    let nodes: Vec<_> = nodes.into_iter().map(|node| node.filter(fits)).collect();
    let mut kept = nodes.iter();
    image.levels.retain(|_| kept.next().is_some_and(Option::is_some));
    let shapes: Vec<_> = nodes.iter().flatten().map(|node| shape(node).to_vec()).collect();
    if image.levels.iter().any(|level| level.1.is_none()) {
        image.axes.iter_mut().for_each(|axis| axis.unit = None);
        for (level, shape) in image.levels.iter_mut().zip(&shapes) {
            level.1 = Placement::coarser(&n5::factors(&shapes[0], shape));
        }
    }
    Ok(shapes)
}

/// `None` for what cannot be read. A failure that may pass stays one, so that it changes no answer.
pub fn readable<T>(outcome: Result<T>) -> Result<Option<T>> {
    super::unless_unreadable(outcome.map(Some))
}

/// An array's shape. A group has no axes.
pub(super) fn shape(node: &Node) -> &[u64] {
    node.array.as_ref().map_or(&[], |array| &array.values.info().shape)
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(Into::into)
}

/// A finite number for each of `rank` axes, also where they are written as text.
pub(super) fn numbers(value: &Value, rank: usize) -> Option<Vec<f64>> {
    let number = |item: &Value| {
        item.as_f64().or_else(|| item.as_str()?.parse().ok()).filter(|number| number.is_finite())
    };
    value.as_array().filter(|items| items.len() == rank)?.iter().map(number).collect()
}
