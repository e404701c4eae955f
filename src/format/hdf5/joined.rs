//! A virtual dataset as a join. Its axes are cut so that each cell is one strided box of one source.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use serde_json::json;

use super::dataset;
use super::hyperslab::{DataspaceSelection, StridedBlocks, not_boxes};
use super::mappings::{SourceDataset, VirtualMapping};
use super::object::Hdf5Object;
use crate::array::ArrayInfo;
use crate::error::{Result, bail, ensure, error, excerpt};
use crate::format::{Description, Joined, Sources};
use crate::grid::{Along, Axis, Window};
use crate::store::{Origin, Watch};

/// How many virtual datasets may lie between one and its values.
const DEEPEST: u8 = 8;

struct Virtual {
    dataset: Arc<Hdf5Object>,
    depth: u8,
    sources: Vec<SourceDataset>,
    /// Each with the number of its source. Where they overlap, the last wins.
    mappings: Vec<(VirtualMapping, usize)>,
    /// Where the cells of each axis start, and then its length.
    cuts: Vec<Vec<u64>>,
    /// The axis with the most cells, and the mappings that cover each of them.
    indexed: Option<(usize, Vec<Vec<usize>>)>,
}

pub fn join(
    dataset: &Arc<Hdf5Object>,
    info: ArrayInfo,
    mappings: Vec<VirtualMapping>,
    depth: u8,
) -> Result<Joined> {
    ensure!(
        depth < DEEPEST,
        Damaged,
        "its virtual datasets run in a circle, or over {DEEPEST} deep"
    );
    let mut bytes = 0u64;
    let mut spend = |entries: u64| {
        bytes = bytes.saturating_add(entries.saturating_mul(32));
        dataset.h5.admit("the grid of its mappings", bytes)
    };
    let mut cuts: Vec<_> = info.shape.iter().map(|&len| vec![0, len]).collect();
    for VirtualMapping { from, to, .. } in &mappings {
        for (blocks, cuts) in to.iter().zip(&mut cuts) {
            let block = if blocks.is_contiguous() { u64::MAX } else { blocks.block };
            cut(blocks, block, cuts, &mut spend)?;
        }
        // Blocks of a source are not a stride apart, unless each is one element.
        let DataspaceSelection::Grid(from) = from else { continue };
        for (from, axis) in from.iter().zip(partners(from, to)?) {
            if let Some(axis) = axis.filter(|_| !from.is_contiguous() && from.block > 1) {
                cut(&to[axis], from.block, &mut cuts[axis], &mut spend)?;
            }
        }
    }
    let mut grid = Vec::new();
    for (cuts, &len) in cuts.iter_mut().zip(&info.shape) {
        cuts.retain(|&cut| cut <= len);
        cuts.sort_unstable();
        cuts.dedup();
        grid.push(Axis::new(len, cuts.windows(2).map(|pair| (pair[1] - pair[0], 1)))?);
    }
    let mut indexed = None;
    if let Some(axis) = (0..cuts.len()).max_by_key(|&axis| cuts[axis].len()) {
        let (cuts, mut covering) = (&cuts[axis], vec![Vec::new(); cuts[axis].len()]);
        for (n, VirtualMapping { to, .. }) in mappings.iter().enumerate() {
            let [first, end] =
                [to[axis].start, to[axis].end()].map(|at| cuts.partition_point(|&cut| cut < at));
            spend((end - first) as u64 / 4)?;
            (first..end)
                .filter(|&cell| to[axis].contains(cuts[cell]))
                .for_each(|cell| covering[cell].push(n));
        }
        indexed = Some((axis, covering));
    }
    let (mut numbers, mut sources) = (HashMap::new(), Vec::new());
    let numbered = mappings.into_iter().map(|mapping| {
        let number = *numbers.entry(mapping.source.clone()).or_insert_with(|| {
            sources.push(mapping.source.clone());
            sources.len() - 1
        });
        (mapping, number)
    });
    let mappings = numbered.collect();
    let sources =
        Arc::new(Virtual { dataset: dataset.clone(), depth, sources, mappings, cuts, indexed });
    Ok(Joined { info, grid, codecs: vec![json!({"name": "virtual"})], sources })
}

/// Cuts around each run of `run` selected indices.
fn cut(
    blocks: &StridedBlocks,
    run: u64,
    cuts: &mut Vec<u64>,
    mut spend: impl FnMut(u64) -> Result<()>,
) -> Result<()> {
    let len = blocks.len.unwrap_or(0);
    spend(len.div_ceil(run))?;
    for first in (0..len).step_by(run as usize) {
        let last = first.saturating_add(run).min(len) - 1;
        cuts.extend([blocks.get(first), blocks.get(last).saturating_add(1)]);
    }
    Ok(())
}

/// The virtual axis that each axis of a source runs along. Axes of one element may come and go.
fn partners(from: &[StridedBlocks], to: &[StridedBlocks]) -> Result<Vec<Option<usize>>> {
    let mut long = (0..to.len()).filter(|&axis| to[axis].len != Some(1));
    let partner = |from: &StridedBlocks| match from.len {
        Some(1) => Ok(None),
        len => long.next().filter(|&axis| to[axis].len == len).map(Some).ok_or_else(not_boxes),
    };
    let partners = from.iter().map(partner).collect::<Result<_>>()?;
    long.next().map_or(Ok(partners), |_| Err(not_boxes()))
}

impl Virtual {
    fn mapping(&self, cell: &[u64]) -> Option<&(VirtualMapping, usize)> {
        let Some((axis, covering)) = &self.indexed else { return self.mappings.last() };
        let candidates = covering[cell[*axis] as usize].iter().map(|&n| &self.mappings[n]);
        candidates.rev().find(|(mapping, _)| {
            mapping
                .to
                .iter()
                .enumerate()
                .all(|(axis, to)| to.contains(self.cuts[axis][cell[axis] as usize]))
        })
    }
}

#[async_trait::async_trait]
impl Sources for Virtual {
    fn origin(&self) -> Origin {
        self.dataset.h5.file.origin()
    }

    fn source_of(&self, cell: &[u64]) -> Option<usize> {
        self.mapping(cell).map(|(_, source)| *source)
    }

    async fn open(&self, watch: &Watch, source: usize) -> Result<(String, Arc<Description>)> {
        let source = &self.sources[source];
        let name = format!("{} in {}", excerpt(&source.path), excerpt(&source.file));
        let opened = async {
            // The HDF5 library would give fill values for a source that was moved or lost.
            if let Some(object) = source.open(&self.dataset, watch).boxed().await?
                && let Some(array) =
                    dataset::describe(&object, watch, self.depth + 1).boxed().await?
            {
                return Ok(Arc::new(array));
            }
            bail!(Damaged, "this source of a virtual dataset does not exist")
        };
        let array =
            opened.await.map_err(|error| error.at(&name).at(self.dataset.h5.file.name()))?;
        Ok((name, array))
    }

    fn window(&self, cell: &[u64], shape: &[u64]) -> Result<Window> {
        let (mapping, _) =
            self.mapping(cell).ok_or_else(|| error!(Internal, "a cell has no source"))?;
        let from = mapping.from.axes(shape)?;
        let along = |(from, axis): (&StridedBlocks, Option<usize>)| {
            let before =
                |axis: usize| mapping.to[axis].count_below(self.cuts[axis][cell[axis] as usize]);
            let step = if from.block == 1 { from.stride } else { 1 };
            Along { axis, start: from.get(axis.map_or(0, before)), step }
        };
        Ok(from.iter().zip(partners(&from, &mapping.to)?).map(along).collect())
    }
}
