//! The labels of a result's axes.

use futures::future::try_join_all;

use super::{POINT, Query};
use crate::error::Result;
use crate::grid::Pick;
use crate::output::{Column, Labels};

impl Query {
    /// At least one column for every axis of the result, in order.
    pub async fn columns(&self) -> Result<Vec<Column>> {
        let (selection, added) = (&self.result.1, usize::from(!self.points.is_empty()));
        let (mut columns, mut labelled) = (Vec::new(), Vec::new());
        for (axis, kept) in selection.kept().enumerate() {
            let pick = selection.picks[kept].clone();
            if let Some(stored) = kept.checked_sub(added) {
                labelled.push(self.axes.column(stored, axis, pick));
                continue;
            }
            columns.push(Column { name: POINT.into(), axis, pick, labels: Labels::Indices });
            for (stored, list) in &self.points {
                labelled.push(self.axes.column(*stored, axis, Pick::List(list.clone())));
            }
        }
        columns.extend(try_join_all(labelled).await?);
        Ok(columns)
    }
}
