//! `points`: lists of indices or labels, taken together instead of as an outer product.

mod gather;
mod picker;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use gather::Gathered;
use serde::Deserialize;

use super::axes::{Axes, Curved};
use super::description::ResultCoordinate;
use crate::error::{Result, bail, ensure, error};
use crate::grid::find_axis;

const MOST_POINTS: usize = 2_000_000;

/// Lists of one length, by axis name or number.
#[derive(Clone, Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"at": {"lat": [51.5, 48.9], "lon": [-0.1, 2.4]}}))]
pub struct Points {
    /// Indices. A negative one counts from the end
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Vec<i64>>)]
    sel: BTreeMap<String, Vec<Whole>>,
    /// Labels, each as `at` takes it
    #[serde(default)]
    at: BTreeMap<String, Vec<Label>>,
}

#[derive(Clone, Debug, Deserialize, utoipa::ToSchema)]
#[serde(untagged, expecting = "expected a label: a number or a string")]
enum Label {
    #[schema(value_type = f64)]
    Number(serde_json::Number),
    Text(String),
}

/// An integer, which JSON may also spell as `5.0`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "serde_json::Number")]
struct Whole(i64);

impl TryFrom<serde_json::Number> for Whole {
    type Error = String;

    fn try_from(number: serde_json::Number) -> Result<Self, String> {
        let exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2_f64.powi(53);
        let whole = number.as_i64().or_else(|| Some(number.as_f64().filter(exact)? as i64));
        whole.map(Self).ok_or_else(|| format!("{number} is not an index; labels go in at"))
    }
}

/// A stored axis, and each point's index on it.
pub type PointList = (usize, Arc<[u64]>);

impl Points {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.sel.keys().chain(self.at.keys()).map(String::as_str)
    }

    /// How many indices and labels the lists have together.
    pub(super) fn items(&self) -> usize {
        self.sel.values().map(Vec::len).chain(self.at.values().map(Vec::len)).sum()
    }

    /// The lists with these names, if there are any.
    pub(super) fn only(&self, names: &[String]) -> Option<Self> {
        let mut kept = self.clone();
        kept.sel.retain(|name, _| names.contains(name));
        kept.at.retain(|name, _| names.contains(name));
        (!names.is_empty() || self.names().next().is_none()).then_some(kept)
    }

    pub(super) fn uses_labels(&self) -> bool {
        !self.at.is_empty()
    }

    /// The lists as indices, in order of axis, and the places that they took on a curved grid.
    pub(super) async fn resolve(
        &self,
        axes: &Axes,
    ) -> Result<(Vec<PointList>, Vec<ResultCoordinate>)> {
        let mut lengths = self.sel.values().map(Vec::len).chain(self.at.values().map(Vec::len));
        let count = lengths.next().ok_or_else(|| error!(BadRequest, "give a list in sel or at"))?;
        if let Some(other) = lengths.find(|&length| length != count) {
            bail!(BadRequest, "the lists must have one length, and have {count} and {other} items");
        }
        ensure!(count <= MOST_POINTS, TooLarge, "there are {count}; the limit is {MOST_POINTS}");
        let mut lists = Vec::new();
        for (name, indices) in &self.sel {
            let axis = find_axis(axes.dims(), name)?;
            let extent = axes.shape()[axis];
            let index = |&Whole(index): &Whole| {
                let inside = if index < 0 { extent } else { 0 }.checked_add_signed(index);
                inside.filter(|&inside| inside < extent).ok_or_else(|| {
                    error!(
                        BadRequest,
                        "index {index} is outside the axis, whose length is {extent}"
                    )
                })
            };
            lists.push((axis, each(name, indices, index)?));
        }
        let terms = self.at.iter().map(|(name, labels)| (name.as_str(), labels.as_slice()));
        let (sorted, mut places) = (axes.sorted(terms.collect()).await?, Vec::new());
        for (named, labels) in &sorted.lists {
            let name = axes.name_of(named);
            let found = axes.searchable(named).await.map_err(|error| error.at(&name))?;
            lists
                .push((found.axis, each(&name, labels, |label| found.index.index(&label.text()))?));
        }
        if let Some(Curved { arrays, terms, grid }) = sorted.curved {
            let [Some(latitudes), Some(longitudes)] = terms else {
                bail!(BadRequest, "give both {} and {}", arrays[0].name, arrays[1].name)
            };
            let pairs: Vec<_> = latitudes.iter().zip(longitudes).collect();
            let cells = each(&arrays[0].name, &pairs, |(a, b)| grid.cell([&a.text(), &b.text()]))?;
            for (n, array) in arrays.iter().enumerate() {
                lists.push((array.axes[n], cells.iter().map(|cell| cell[n]).collect()));
                let degrees: Vec<_> = cells.iter().map(|&cell| grid.place(cell)[n]).collect();
                places.push(ResultCoordinate::of_numbers(array, &degrees));
            }
        }
        lists.sort_by_key(|list| list.0);
        Ok((lists, places))
    }
}

impl Label {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => text.into(),
        }
    }
}

fn each<T, R>(name: &str, items: &[T], index: impl Fn(&T) -> Result<R>) -> Result<Arc<[R]>> {
    let placed = |(n, item)| index(item).map_err(|error| error.at(format_args!("{name}[{n}]")));
    items.iter().enumerate().map(placed).collect()
}
