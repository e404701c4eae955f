//! The labels of a result's axes.

use super::Query;
use crate::error::Result;
use crate::output::{Column, Labels};

impl Query {
    /// At least one column for every axis of the result, in order.
    pub async fn columns(&self) -> Result<Vec<Column>> {
        let (values, selection) = &self.result;
        let column = |(axis, stored): (usize, usize)| Column {
            name: values.info().dims[stored].clone().unwrap_or_else(|| format!("dim_{stored}")),
            axis,
            pick: selection.picks[stored].clone(),
            labels: Labels::Indices,
        };
        Ok(selection.kept().enumerate().map(column).collect())
    }
}
