//! Labels for a person to choose from: all of an axis, or those that hold some text.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::decode::is_text;
use super::time::{self, Units};
use super::{Companion, Coordinate, Dimension, LabelKeys, Variable, cf, unless_unreadable};
use crate::catalog::Snapshot;
use crate::error::{Result, ensure, error};
use crate::format::unique_id;
use crate::grid::Selection;

const MOST_LABELS: u64 = 500_000;
const MOST_DATES: u64 = 65_536;
const MOST_MATCHES: usize = 20;
/// The most labels of other arrays that one search reads.
const MOST_ALIASES: u64 = 2_000_000;

/// A label that holds the text that was searched for.
#[derive(Serialize, utoipa::ToSchema)]
pub struct Match {
    /// The first position on the axis that has this label.
    pub index: u64,
    pub label: String,
    /// The axis's name, or that of the other array along it which holds the label.
    pub name: String,
}

impl Variable {
    /// All the labels of an axis. `None` if it has none.
    pub async fn listed(
        &self,
        snapshot: &Snapshot,
        axis: usize,
    ) -> Result<Option<Arc<Coordinate>>> {
        let len = self.shape()[axis];
        ensure!(
            len <= MOST_LABELS,
            TooLarge,
            "the axis has {len} labels; the limit is {MOST_LABELS}"
        );
        self.dimension(snapshot, axis).await?.coordinate(snapshot).await
    }

    /// The selected values as dates, in C order. They must count time in CF's `units`.
    pub async fn dates(&self, snapshot: &Snapshot, selection: &Selection) -> Result<Coordinate> {
        let units = Units::of(self.attributes())?.filter(|_| self.dtype().is_real());
        let units =
            units.ok_or_else(|| error!(BadRequest, "its values are not times; give axis"))?;
        let (count, takes, values) = (selection.count(), selection.takes(), self.labels(true)?);
        ensure!(count <= MOST_DATES, TooLarge, "this is {count} dates; the limit is {MOST_DATES}");
        values.work(&takes).checked(&snapshot.engine().options)?;
        let numbers = snapshot.reading().slab(&values, &takes).await?;
        let instants = units.instants(&values.info().dtype, &numbers.values);
        let (dtype, slab) = time::shown(&instants, units.calendar);
        Ok(Coordinate {
            id: unique_id(),
            dtype,
            slab: slab.into(),
            keys: LabelKeys::Text,
            role: None,
            units: None,
            duration: None,
            ends: None,
        })
    }

    /// The labels of an axis that hold `text` in any letter case, and those of the text arrays
    /// along it. Equal labels come first, then those that begin with it.
    pub async fn search(&self, snapshot: &Snapshot, axis: usize, text: &str) -> Result<Vec<Match>> {
        let own = self.dimension(snapshot, axis).await?;
        let others = self.aliases(snapshot, axis, &own).await?;
        let most = (MOST_ALIASES / own.len.max(1)) as usize;
        let mut found = Vec::new();
        for (n, dimension) in [own].into_iter().chain(others.into_iter().take(most)).enumerate() {
            let labels = dimension.coordinate(snapshot).await;
            // A column that cannot be read must not hide the axis's own labels.
            let Some(labels) = (if n == 0 { labels } else { unless_unreadable(labels) })? else {
                continue;
            };
            let (name, text) = (dimension.name.unwrap_or_default(), text.to_owned());
            found.extend(
                snapshot.engine().run(async move { matches(&labels, &name, &text) }).await?,
            );
        }
        found.sort_by_key(|(rank, _)| *rank);
        Ok(found.into_iter().take(MOST_MATCHES).map(|(_, found)| found).collect())
    }

    /// The text arrays along an axis, which `at` also takes.
    pub async fn aliases(
        &self,
        snapshot: &Snapshot,
        axis: usize,
        own: &Dimension,
    ) -> Result<Vec<Dimension>> {
        // The attribute finds them in a store that cannot be listed.
        let named = cf::text(self.attributes(), "coordinates").unwrap_or_default();
        let mut names = self.companion_names(snapshot).await;
        names.extend(named.split_whitespace().map(String::from));
        let mut seen: HashSet<_> = own.variable().map(|own| own.path.clone()).into_iter().collect();
        let mut found = Vec::new();
        for name in names {
            let find = async |name: &str| unless_unreadable(self.companion(snapshot, name).await);
            let array = match (find(&name).await?, &own.name) {
                // Both tables may have a column of this name.
                (None, Some(table)) => find(&format!("{table}/{name}")).await?,
                (array, _) => array,
            };
            if let Some(Companion { name, variable, axes }) = array
                && axes == [axis]
                && is_text(&variable.dtype())
                && seen.insert(variable.path.clone())
            {
                let labels = Dimension::new(snapshot, &name, variable).await;
                found.extend(unless_unreadable(labels.map(Some))?);
            }
        }
        Ok(found)
    }
}

/// The first few different labels of each rank. A lower rank is a closer match.
fn matches(labels: &Coordinate, name: &str, text: &str) -> Result<Vec<(usize, Match)>> {
    let wanted = text.to_lowercase();
    let (mut found, mut seen, mut counts) = (Vec::new(), HashSet::new(), [0; 4]);
    for index in 0..labels.len() {
        let label = labels.text(index)?;
        let lower = label.to_lowercase();
        let tests =
            [label == text, lower == wanted, lower.starts_with(&wanted), lower.contains(&wanted)];
        if let Some(rank) = tests.iter().position(|&holds| holds)
            && counts[rank] < MOST_MATCHES
            && seen.insert(label.clone())
        {
            counts[rank] += 1;
            found.push((rank, Match { index, label, name: name.into() }));
        }
    }
    Ok(found)
}
