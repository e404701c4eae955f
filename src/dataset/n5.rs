//! The geometry of N5 images, as Neuroglancer, N5 Viewer, BigDataViewer, Paintera and COSEM write it.
//!
//! Levels are the datasets `s0`, `s1` and so on, and each inherits the attributes of its group. The
//! file lists its fastest axis first, so every list is reversed as it is read.

use std::sync::Arc;

use serde_json::Value;

use super::ome;
use super::pyramid::{Image, Placement, PyramidAxis, list, numbers, readable, shape, text};
use crate::array::Attributes;
use crate::catalog::{Node, Snapshot};
use crate::error::Result;
use crate::store::join;

/// Each level has at most half the elements of the one before.
const MOST_LEVELS: usize = 64;

/// The pyramid that the group at `path` holds, if it holds one.
pub async fn pyramid(snapshot: &Snapshot, path: &str, group: &Node) -> Result<Option<Image>> {
    let may_hold = match group.description.format {
        "n5" => true,
        // A folder has been listed already, so this asks the store for little or nothing.
        "folder" => {
            let page = readable(snapshot.children(path, Some("s/".into()), 1).await)?;
            page.is_some_and(|page| page.nodes.first().is_some_and(|(name, _)| name == "s0"))
        }
        _ => false,
    };
    let mut levels: Vec<(String, Arc<Node>)> = Vec::new();
    for name in (0..MOST_LEVELS).take_while(|_| may_hold).map(|n| format!("s{n}")) {
        let Some(level) = readable(snapshot.node(&join(path, &name)).await)? else { break };
        let fits = levels.first().is_none_or(|first| shape(&first.1).len() == shape(&level).len());
        if level.description.format != "n5" || shape(&level).is_empty() || !fits {
            break;
        }
        levels.push((name, level));
    }
    let Some((_, finest)) = levels.first() else { return Ok(None) };
    let (group, rank) = (group.attributes(), shape(finest).len());
    let base = Inherited::of(finest, group);
    let place = |(n, (name, level)): (usize, &(String, Arc<Node>))| {
        let own = Inherited { own: level.attributes(), group, rank };
        let listed =
            ["downsamplingFactors", "scales"].iter().find_map(|key| group.get(*key)?.get(n));
        let declared = own.own.get("downsamplingFactors").and_then(|value| own.reversed(value));
        let sizes = own.resolution().zip(base.resolution()).filter(|(own, base)| own != base);
        let placement = match (declared, sizes) {
            (Some(factors), _) => own.placement(&factors, own.resolution()),
            // A level may give its own size in place of its factors.
            (None, Some((sizes, finest))) => {
                let factors: Vec<_> = sizes.iter().zip(&finest).map(|(a, b)| a / b).collect();
                own.placement(&factors, Some(finest))
            }
            (None, None) => {
                let listed = listed.and_then(|value| own.reversed(value));
                let factors = listed.unwrap_or_else(|| factors(shape(finest), shape(level)));
                own.placement(&factors, own.resolution())
            }
        };
        (name.clone(), placement)
    };
    let axes = base.axes();
    Ok(Some(Image { axes, levels: levels.iter().enumerate().map(place).collect() }))
}

/// The geometry of a dataset that is no level of a pyramid, if it or its group gives any.
pub fn single(node: &Node, group: &Attributes) -> Option<Image> {
    let own = Inherited::of(node, group);
    let is_placed = own.resolution().is_some() || own.transform().is_some();
    let factors = own.own.get("downsamplingFactors").and_then(|value| own.reversed(value));
    let placement = own
        .placement(&factors.unwrap_or(vec![1.0; own.rank]), own.resolution())
        .filter(|_| is_placed);
    (is_placed || own.texts("axes").is_some())
        .then(|| Image { axes: own.axes(), levels: vec![(String::new(), placement)] })
}

/// How much coarser a level is, where only its shape tells.
pub(super) fn factors(finest: &[u64], level: &[u64]) -> Vec<f64> {
    let ratio = |(&fine, &coarse): (&u64, &u64)| (fine as f64 / coarse.max(1) as f64).round();
    finest.iter().zip(level).map(ratio).map(|ratio| ratio.max(1.0)).collect()
}

/// A dataset's attributes, over those of its group.
struct Inherited<'a> {
    own: &'a Attributes,
    group: &'a Attributes,
    rank: usize,
}

impl<'a> Inherited<'a> {
    fn of(node: &'a Node, group: &'a Attributes) -> Self {
        Self { own: node.attributes(), group, rank: shape(node).len() }
    }

    fn get(&self, name: &str) -> &'a Value {
        self.own.get(name).or(self.group.get(name)).unwrap_or(&Value::Null)
    }

    fn reversed(&self, value: &Value) -> Option<Vec<f64>> {
        Some(numbers(value, self.rank)?.into_iter().rev().collect())
    }

    /// COSEM's description, which alone is in C order unless it says otherwise.
    fn transform(&self) -> Option<Attributes> {
        let mut transform = self.own.get("transform")?.as_object()?.clone();
        if transform.get("ordering").is_some_and(|ordering| ordering == "F") {
            transform.values_mut().filter_map(Value::as_array_mut).for_each(|list| list.reverse());
        }
        numbers(transform.get("scale")?, self.rank).map(|_| transform)
    }

    /// A text for each axis, in our order.
    fn texts(&self, name: &str) -> Option<Vec<String>> {
        let texts = |value: &Value| {
            let all = list(value).iter().map(|item| item.as_str().map(String::from));
            all.collect::<Option<Vec<_>>>().filter(|all| all.len() == self.rank)
        };
        let transformed = self.transform().and_then(|transform| texts(transform.get(name)?));
        transformed.or_else(|| Some(texts(self.get(name))?.into_iter().rev().collect()))
    }

    fn resolution(&self) -> Option<Vec<f64>> {
        [self.own, self.group].into_iter().find_map(|attributes| {
            let size = attributes.get("pixelResolution").or(attributes.get("resolution"))?;
            self.reversed(size.get("dimensions").unwrap_or(size))
        })
    }

    fn axes(&self) -> Vec<PyramidAxis> {
        let (names, units) = (self.texts("axes"), self.texts("units"));
        let axis = |n: usize| {
            // Writers agree on the order of up to three unnamed axes, and on no more.
            let usual = || match self.rank {
                ..=3 => ["x", "y", "z"][self.rank - 1 - n].into(),
                _ => format!("dim_{n}"),
            };
            let name = names.as_ref().map(|names| names[n].clone()).filter(|name| !name.is_empty());
            let name = name.unwrap_or_else(usual);
            let named = PyramidAxis::named(name.trim_end_matches(['\'', '^']));
            let common = self.get("pixelResolution")["unit"].as_str().filter(|_| named.is("space"));
            let unit = units.as_ref().map(|units| units[n].as_str()).or(common).and_then(ome::unit);
            let labels = self.get("coordinateArrays")[&name].as_array();
            PyramidAxis {
                unit,
                labels: labels.and_then(|all| all.iter().map(text).collect()),
                name,
                ..named
            }
        };
        (0..self.rank).map(axis).collect()
    }

    fn placement(&self, factors: &[f64], finest: Option<Vec<f64>>) -> Option<Placement> {
        let (placement, shift) = match self.transform() {
            Some(transform) => (
                Placement::identity(self.rank).scaled(&numbers(&transform["scale"], self.rank)?)?,
                transform.get("translate").and_then(|value| numbers(value, self.rank)),
            ),
            None => (
                Placement::coarser(factors)?.scaled(&finest.unwrap_or(vec![1.0; self.rank]))?,
                self.reversed(self.get("offset")),
            ),
        };
        Some(placement.shifted(&shift.unwrap_or_default()))
    }
}
