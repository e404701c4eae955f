//! The labels that go with a result.

use futures::future::join_all;

use super::{POINT, Query};
use crate::dataset::is_lasting;
use crate::error::{Kind, Result};
use crate::grid::Pick;
use crate::output::{Column, Format, Labels};

impl Query {
    /// At least one column for every axis of the result, and one for each number or date that `at`
    /// took. After those of `points`, they are in the order of the stored axes.
    ///
    /// JSON does without the labels that cannot be read. A table cannot, since it has no gaps.
    pub async fn columns(&self, format: Format) -> Result<Vec<Column>> {
        let (selection, added) = (&self.result.1, usize::from(!self.points.is_empty()));
        let (mut columns, mut wanted) = (Vec::new(), Vec::new());
        for (axis, kept) in selection.kept().enumerate() {
            let pick = selection.picks[kept].clone();
            if let Some(stored) = kept.checked_sub(added) {
                wanted.push((Some(stored), self.axes.column(stored, axis, pick)));
                continue;
            }
            let (name, labels) = (POINT.into(), Labels::Indices);
            columns.push((None, Column { name, axis: Some(axis), pick, labels }));
            for (stored, list) in &self.points {
                wanted.push((None, self.axes.column(*stored, axis, Pick::List(list.clone()))));
            }
        }
        let (places, labelled): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        for (place, column) in places.into_iter().zip(join_all(labelled).await) {
            match column {
                Err(error)
                    if format == Format::Json
                        && is_lasting(&error)
                        && error.kind() != Kind::TooLarge => {}
                column => columns.push((place, column?)),
            }
        }
        columns.extend(
            self.taken.iter().filter_map(|taken| Some((Some(taken.axis), taken.column()?))),
        );
        columns.sort_by_key(|column| column.0);
        Ok(columns.into_iter().map(|column| column.1).collect())
    }
}
