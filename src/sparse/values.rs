//! One matrix as [`Values`].

use std::sync::Arc;

use super::matrix::Matrix;
use super::mirror;
use crate::array::{ArrayInfo, Sink};
use crate::error::Result;
use crate::grid::{Axis, Take};
use crate::read::{Reading, Values, Work};

#[async_trait::async_trait]
impl Values for Matrix {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.tiles
    }

    fn is_remote(&self) -> bool {
        self.indices.values.is_remote()
    }

    /// An estimate, which takes every line to have as many entries.
    fn work(&self, takes: &[Take]) -> Work {
        let mirrored = if self.structure.is_some() { takes[1 - self.major].len() } else { 0 };
        let share =
            (takes[self.major].len() + mirrored) as f64 / self.info.shape[self.major].max(1) as f64;
        let members = [&self.indices].into_iter().chain(self.iso.is_none().then_some(&self.values));
        members
            .map(|member| {
                member
                    .values
                    .work(&[Take::span(0..(share.min(1.0) * member.len as f64).ceil() as u64, 0)])
            })
            .sum()
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let takes = [takes[0].clone(), takes[1].clone()];
        match self.structure {
            Some(structure) => mirror::pieces(self, structure, reading, takes, &*sink).await,
            None => self.stored(reading, takes, false, sink).await,
        }
    }
}
