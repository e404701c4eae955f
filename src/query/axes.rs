//! A variable's axes, as a request selects them by label and as its answer labels them.

use std::sync::Arc;

use super::labels::Index;
use crate::catalog::Snapshot;
use crate::dataset::{Coordinate, Keys, Variable};
use crate::error::{Result, error, excerpt};
use crate::grid::{Pick, Selector, find_axis};
use crate::output::{Column, Labels};

pub struct Axes {
    pub snapshot: Snapshot,
    pub variable: Arc<Variable>,
}

/// An axis that `at` dropped.
pub struct Taken {
    pub axis: usize,
    pub name: String,
    pub label: String,
    index: u64,
    coordinate: Arc<Coordinate>,
}

impl Taken {
    /// The label for the body. Text matches exactly, so it would tell nothing new.
    pub fn column(&self) -> Option<Column> {
        let (name, pick) = (self.name.clone(), Pick::span(self.index..self.index + 1));
        let is_text = matches!(self.coordinate.keys, Keys::Text);
        (!is_text).then(|| Column { name, axis: None, pick, labels: shown(&self.coordinate) })
    }
}

fn shown(coordinate: &Coordinate) -> Labels {
    Labels::Values { dtype: coordinate.dtype.clone(), slab: coordinate.slab.clone() }
}

impl Axes {
    pub fn dims(&self) -> &[Option<String>] {
        &self.variable.dims
    }

    pub fn shape(&self) -> &[u64] {
        self.variable.shape()
    }

    fn name(&self, axis: usize) -> String {
        self.dims()[axis].clone().unwrap_or_else(|| format!("dim_{axis}"))
    }

    pub(super) async fn index(&self, axis: usize) -> Result<Arc<Index>> {
        let dimension = self.variable.dimension(&self.snapshot, axis).await?;
        let coordinate = dimension.coordinate(&self.snapshot).await?.ok_or_else(|| {
            let wanted = format!("no array of {} labels has the axis's name", dimension.len);
            error!(BadRequest, "{wanted}, in this group or above it; select by index with sel")
        })?;
        Index::of(self.snapshot.reading(), coordinate).await
    }

    /// Applies the terms of `at`. Returns the axes that they drop.
    pub(super) async fn select(
        &self,
        terms: &[String],
        selector: &mut Selector<'_>,
    ) -> Result<Vec<Taken>> {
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
            taken.extend(label);
        }
        Ok(taken)
    }

    /// What `text` selects, and the label taken if that drops the axis.
    async fn pick(&self, axis: usize, text: &str) -> Result<(Pick, Option<Taken>)> {
        /// Up to this many labels, times the request's characters, changing threads costs more.
        const INLINE: u64 = 1 << 16;
        let is_quick = self.shape()[axis].saturating_mul(text.len() as u64) <= INLINE;
        let (labels, text, name) = (self.index(axis).await?, text.to_owned(), self.name(axis));
        let search = async move {
            let (pick, dropped) = labels.pick(&text)?;
            if !dropped {
                return Ok((pick, None));
            }
            let (index, coordinate) = (pick.get(0), labels.coordinate.clone());
            Ok((
                pick,
                Some(Taken { axis, name, label: coordinate.text(index)?, index, coordinate }),
            ))
        };
        if is_quick { search.await } else { self.snapshot.engine().run(search).await }
    }

    /// The labels of `pick` on the axis `stored`, which is the result's axis `axis`.
    pub(super) async fn column(&self, stored: usize, axis: usize, pick: Pick) -> Result<Column> {
        let name = self.name(stored);
        let part = async {
            self.variable.dimension(&self.snapshot, stored).await?.part(&self.snapshot, &pick).await
        };
        let (labels, pick) = match part.await.map_err(|error| error.at(&name))? {
            Some((coordinate, pick)) => (shown(&coordinate), pick),
            None => (Labels::Indices, pick),
        };
        Ok(Column { name, axis: Some(axis), pick, labels })
    }
}
