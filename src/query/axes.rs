//! The stored array's axes, and the way to their labels.

use std::sync::Arc;

use super::labels::{self, Coordinate};
use crate::catalog::{Node, Snapshot};
use crate::error::{Result, error, excerpt};
use crate::grid::{Pick, Selector, find_axis};
use crate::output::{Column, Labels};
use crate::read::SharedValues;

pub struct Axes {
    snapshot: Snapshot,
    path: String,
    values: SharedValues,
    /// Names that the array does not store itself.
    implied: Option<Vec<Option<String>>>,
}

impl Axes {
    /// `node` is the array at `path`.
    pub async fn new(snapshot: &Snapshot, path: &str, node: &Node) -> Result<Self> {
        Ok(Self {
            snapshot: snapshot.clone(),
            path: path.into(),
            values: node.array()?.values.clone(),
            implied: labels::implied_dims(snapshot, path, node).await?,
        })
    }

    pub fn dims(&self) -> &[Option<String>] {
        self.implied.as_deref().unwrap_or(&self.values.info().dims)
    }

    pub fn shape(&self) -> &[u64] {
        &self.values.info().shape
    }

    fn name(&self, axis: usize) -> String {
        self.dims()[axis].clone().unwrap_or_else(|| format!("dim_{axis}"))
    }

    async fn source(&self, axis: usize) -> Result<Option<labels::Source>> {
        let Some(name) = &self.dims()[axis] else { return Ok(None) };
        labels::find(&self.snapshot, &self.path, name, self.shape()[axis]).await
    }

    pub(super) async fn coordinate(&self, axis: usize) -> Result<Arc<Coordinate>> {
        let source = self.source(axis).await?.ok_or_else(|| {
            let extent = self.shape()[axis];
            let wanted = format!("no array of {extent} labels has the axis's name");
            error!(BadRequest, "{wanted}, in this group or above it; select by index with sel")
        })?;
        source.whole(self.snapshot.reading()).await
    }

    /// Applies the terms of `at`. Returns the name and label of each axis that they drop.
    pub(super) async fn select(
        &self,
        terms: &[String],
        selector: &mut Selector<'_>,
    ) -> Result<Vec<(String, String)>> {
        let mut wanted = Vec::new();
        for term in terms {
            let (name, text) = term.split_once('=').ok_or_else(|| {
                error!(BadRequest, "'{}' names no axis; write it as lat=40.5", excerpt(term))
            })?;
            let axis = find_axis(self.dims(), name.trim())?;
            // A repeated axis is refused here, before any of its labels are read twice.
            if wanted.iter().any(|&(other, _)| other == axis) {
                return Err(error!(BadRequest, "{} is selected twice", selector.describe(axis)));
            }
            wanted.push((axis, text));
        }
        wanted.sort_unstable();
        let picks = wanted.iter().map(|&(axis, text)| async move {
            self.pick(axis, text).await.map_err(|error| error.at(self.name(axis)))
        });
        let mut taken = Vec::new();
        for (&(axis, _), picked) in wanted.iter().zip(futures::future::join_all(picks).await) {
            let (pick, label) = picked?;
            selector.choose(axis, pick, label.is_some())?;
            taken.extend(label.map(|label| (self.name(axis), label)));
        }
        Ok(taken)
    }

    /// What `text` selects, and the label taken if that drops the axis.
    async fn pick(&self, axis: usize, text: &str) -> Result<(Pick, Option<String>)> {
        /// Up to this many labels, times the request's characters, changing threads costs more.
        const INLINE: u64 = 1 << 16;
        let is_quick = self.shape()[axis].saturating_mul(text.len() as u64) <= INLINE;
        let (coordinate, text) = (self.coordinate(axis).await?, text.to_owned());
        let search = async move {
            let (pick, dropped) = coordinate.pick(&text)?;
            let label = dropped.then(|| coordinate.text(pick.get(0))).transpose()?;
            Ok((pick, label))
        };
        if is_quick { search.await } else { self.snapshot.engine().run(search).await }
    }

    /// The labels of `pick` on the axis `stored`, which is the result's axis `axis`.
    pub(super) async fn column(&self, stored: usize, axis: usize, pick: Pick) -> Result<Column> {
        let name = self.name(stored);
        let labelled = async {
            match self.source(stored).await? {
                Some(source) => source.part(self.snapshot.reading(), pick).await,
                None => Ok((Labels::Indices, pick)),
            }
        };
        let (labels, pick) = labelled.await.map_err(|error| error.at(&name))?;
        Ok(Column { name, axis, pick, labels })
    }
}
