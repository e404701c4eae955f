//! A grid of independent matrices. Blocks are opened when they are first read.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::{Value, json};

use super::arithmetic::{common_type, convert};
use super::group::Group;
use super::matrix::Matrix;
use super::{Sparse, describe};
use crate::array::{ArrayInfo, Attributes, DataType, Piece, Sink, SparsePiece};
use crate::error::{Result, bail, ensure, error};
use crate::format::{Content, Probe, json, zarr};
use crate::grid::{Axis, Coords, Cost, Place, Places, Selection, Take};
use crate::read::{Engine, Reading, Values, Work};
use crate::store::{Fresh, FreshCache, Time, Versions, Want, join};

/// How many blocks decide the stack's type. Any later one must convert to it exactly.
const SAMPLED: usize = 64;
/// How many places are tried for them, where the store cannot list.
const SEARCHED: usize = 4096;

type Block = Arc<Fresh<Option<Arc<Matrix>>>>;

struct Blocks {
    probe: Probe,
    prefix: String,
    opened: FreshCache<Coords, Option<Arc<Matrix>>>,
}

impl Blocks {
    fn key(&self, cell: &[u64]) -> String {
        join(&self.prefix, &format!("{}.{}", cell[0], cell[1]))
    }

    async fn get(&self, engine: &Engine, cell: Coords, since: Time) -> Result<Block> {
        let load = async {
            let (probe, key) = (self.probe.apart(), self.key(&cell));
            let mut matrix = None;
            if let Some(group) = zarr::detect(&probe, &key).await? {
                if let Content::Folder { store, .. } = &group.content {
                    let reading = Reading::for_metadata(engine, &probe.watch);
                    let arrays = Group { probe: &probe.on(store.clone()), key: &key, tree: None };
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
    async fn sample(&self, engine: &Engine, grid: &[Axis], shape: &[u64]) -> Result<Vec<Block>> {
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

struct Stack {
    info: ArrayInfo,
    grid: Vec<Axis>,
    blocks: Blocks,
    /// The bytes decoded for each element, going by the sampled blocks.
    density: f64,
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
    let blocks = Blocks { probe: probe.clone(), prefix: prefix.into(), opened };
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
    let stack = Stack {
        info: ArrayInfo::new(shape.into(), dtype)?,
        grid: grid.clone(),
        blocks,
        density: bytes / elements,
    };
    Ok(Sparse { values: Arc::new(stack), grid, codecs: vec![json!({"name": "sparse_blocks"})] })
}

impl Stack {
    async fn block(
        self: Arc<Self>,
        reading: Reading,
        place: Place,
        mut sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let block = self.blocks.get(&reading.engine, place.cell(), reading.since).await?;
        reading.uses_metadata(&block.versions);
        let takes = [place.0[0].take.clone(), place.0[1].take.clone()];
        let Some(matrix) = block.value.clone() else {
            return sink.put_sparse(&SparsePiece {
                takes: &takes,
                fill: &self.info.fill,
                positions: &[],
                values: &[],
            });
        };
        let (name, shape, wanted) = (
            self.blocks.probe.store.name(&self.blocks.key(&place.cell())),
            &matrix.info.shape,
            place.clipped(),
        );
        ensure!(
            shape[..] == wanted[..],
            Damaged,
            "{name}: the block has shape {shape:?}, not {wanted:?}"
        );
        if matrix.info.dtype != self.info.dtype {
            sink = Arc::new(Converting {
                name,
                from: matrix.info.dtype.clone(),
                to: self.info.dtype.clone(),
                sink,
            });
        }
        matrix.pieces(&reading, &takes, sink).await
    }
}

#[async_trait::async_trait]
impl Values for Stack {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn tiles(&self) -> &[Axis] {
        &self.grid
    }

    fn is_remote(&self) -> bool {
        self.blocks.probe.store.origin().remote
    }

    fn work(&self, takes: &[Take]) -> Work {
        let Cost { chunks, elements } = Cost::of(&self.grid, takes);
        Work { chunks, bytes: (elements as f64 * self.density) as u64 }
    }

    async fn pieces(
        self: Arc<Self>,
        reading: &Reading,
        takes: &[Take],
        sink: Arc<dyn Sink>,
    ) -> Result<()> {
        let blocks = Places::new(&self.grid, takes)
            .map(|place| self.clone().block(reading.clone(), place, sink.clone()));
        reading.engine.run_all(reading.engine.width(self.is_remote()) / 2, blocks).await
    }
}

/// Passes on the pieces of a block whose type is not the stack's.
struct Converting {
    name: String,
    from: DataType,
    to: DataType,
    sink: Arc<dyn Sink>,
}

impl Sink for Converting {
    fn put(&self, _: &Piece) -> Result<()> {
        bail!(Internal, "a sparse matrix gave a dense piece")
    }

    fn put_sparse(&self, piece: &SparsePiece) -> Result<()> {
        let Self { name, from, to, sink } = self;
        let converted = |values| {
            convert(values, from, to).ok_or_else(|| {
                let target = "the type of the stack's first blocks";
                error!(Unsupported, "{name}: its {from} values do not fit in {to}, {target}")
            })
        };
        sink.put_sparse(&SparsePiece {
            fill: &converted(piece.fill)?,
            values: &converted(piece.values)?,
            ..*piece
        })
    }
}
