//! A grid of independent matrices. Blocks are opened when they are first read.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::{Value, json};

use super::describe;
use super::group::MatrixGroup;
use super::matrix::{Matrix, Sparse};
use crate::array::{ArrayInfo, Attributes, DataType, common_type};
use crate::error::{Result, ensure};
use crate::format::{Content, Probe, json, zarr};
use crate::grid::{Axis, Coords, Place, Places, Selection, Window};
use crate::read::{Engine, Join, Part, Parts, Reading, Values};
use crate::store::{Fresh, FreshCache, Origin, Time, Versions, Want, join};

/// How many blocks decide the stack's type. Any later one must convert to it exactly.
const SAMPLED: usize = 64;
/// How many places are tried for them, where the store cannot list.
const SEARCHED: usize = 4096;

type OpenedBlock = Arc<Fresh<Option<Arc<Matrix>>>>;

struct StackBlocks {
    probe: Probe,
    prefix: String,
    opened: FreshCache<Coords, Option<Arc<Matrix>>>,
}

impl StackBlocks {
    fn key(&self, cell: &[u64]) -> String {
        join(&self.prefix, &format!("{}.{}", cell[0], cell[1]))
    }

    async fn get(&self, engine: &Engine, cell: Coords, since: Time) -> Result<OpenedBlock> {
        let load = async {
            let (probe, key) = (self.probe.apart(), self.key(&cell));
            let mut matrix = None;
            if let Some(group) = zarr::detect(&probe, &key).await? {
                if let Content::Folder { store, .. } = &group.content {
                    let reading = Reading::for_metadata(engine, &probe.watch);
                    let arrays =
                        MatrixGroup { probe: &probe.on(store.clone()), key: &key, tree: None };
                    matrix = describe::matrix(&arrays, &reading, &group.attributes).await?;
                }
                ensure!(
                    matrix.is_some(),
                    Damaged,
                    "{}: this block is not a sparse matrix",
                    probe.store.name(&key)
                );
            }
            if matrix.is_none() {
                let (store, name) = (&probe.store, probe.store.name(&key));
                let is_file =
                    !store.origin().remote && store.open(&key, Want::Nothing).await?.is_some();
                let is_absent =
                    !is_file && store.list(&key).await?.is_none_or(|entries| entries.is_empty());
                ensure!(is_absent, Damaged, "{name}: this block exists, but has no Zarr metadata");
            }
            Ok(Fresh::new(matrix.map(Arc::new), probe.watch.finish(), 4096))
        };
        self.opened.get_or_load(&cell, since, load).await
    }

    /// The first few blocks that can be opened.
    async fn sample(
        &self,
        engine: &Engine,
        grid: &[Axis],
        shape: &[u64],
    ) -> Result<Vec<OpenedBlock>> {
        let mut cells: Vec<Coords> = match self.probe.store.list(&self.prefix).await? {
            Some(entries) => entries
                .iter()
                .filter_map(|entry| entry.name.split('.').map(|part| part.parse().ok()).collect())
                .collect(),
            None => Places::new(grid, &Selection::all(shape).takes())
                .take(SEARCHED)
                .map(|place| place.cell())
                .collect(),
        };
        cells.retain(|cell| {
            cell.len() == 2 && cell.iter().zip(grid).all(|(&at, axis)| at < axis.chunk_count())
        });
        cells.sort_unstable();
        let mut failure = None;
        for some in cells.chunks(SAMPLED) {
            let opened: Vec<_> = futures::stream::iter(some.to_vec())
                .map(|cell| self.get(engine, cell, 0))
                .buffered(SAMPLED)
                .boxed()
                .collect()
                .await;
            failure =
                failure.or_else(|| opened.iter().find_map(|block| block.as_ref().err().cloned()));
            let present: Vec<_> =
                opened.into_iter().flatten().filter(|block| block.value.is_some()).collect();
            if !present.is_empty() {
                return Ok(present);
            }
        }
        failure.map_or(Ok(Vec::new()), Err)
    }
}

pub async fn open(engine: &Engine, probe: &Probe, prefix: &str, layout: &Value) -> Result<Sparse> {
    let parse = || {
        let layout: Attributes = json::typed(layout.clone())?;
        let shape: [u64; 2] = json::required(&layout, "shape")?;
        Result::<_>::Ok((
            shape,
            zarr::grid::rectilinear(&json::required(&layout, "chunk_shapes")?, &shape)?,
        ))
    };
    let (shape, grid) =
        parse().map_err(|error| error.at(probe.store.name(&join(prefix, "sparse_blocks"))))?;
    let opened = FreshCache::for_metadata(Engine::metadata_capacity(&engine.options) / 4);
    let blocks = StackBlocks { probe: probe.clone(), prefix: prefix.into(), opened };
    let sample = blocks.sample(engine, &grid, &shape).await?;
    // The stack is described anew when its first block changes, or while it has none.
    let lasting = || Versions::lasting(probe.store.origin().max_age);
    probe.watch.add(sample.first().map_or_else(lasting, |block| block.versions.clone()));
    let matrices = sample.iter().flat_map(|block| &block.value);
    let dtype = if sample.is_empty() {
        DataType::Float64
    } else {
        common_type(matrices.clone().map(|matrix| &matrix.info.dtype))
    };
    let (bytes, elements) = matrices.fold((0.0, 1.0), |(bytes, elements), matrix| {
        let all = Selection::all(&matrix.info.shape);
        (bytes + matrix.work(&all.takes()).bytes as f64, elements + all.count() as f64)
    });
    let info = ArrayInfo::new(shape.into(), dtype)?;
    let values = Arc::new(Join::new(info, grid.clone(), blocks).sparse(bytes / elements));
    Ok(Sparse { values, grid, codecs: vec![json!({"name": "sparse_blocks"})] })
}

#[async_trait::async_trait]
impl Parts for StackBlocks {
    fn origin(&self) -> Origin {
        self.probe.store.origin()
    }

    async fn open(&self, reading: &Reading, place: &Place) -> Result<Option<Part>> {
        let block = self.get(&reading.engine, place.cell(), reading.since).await?;
        reading.uses_metadata(&block.versions);
        let Some(matrix) = block.value.clone() else { return Ok(None) };
        let name = self.probe.store.name(&self.key(&place.cell()));
        let (shape, wanted) = (&matrix.info.shape, place.clipped());
        ensure!(
            shape[..] == wanted[..],
            Damaged,
            "{name}: the block has shape {shape:?}, not {wanted:?}"
        );
        Ok(Some(Part { name: name.into(), values: matrix, window: Window::whole(2) }))
    }
}
