//! The planner and the engine against a naive reader, on random grids, selections and budgets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::*;
use crate::format::{Content, Probe, zarr};
use crate::grid::{Pick, Places, Selection};
use crate::store::{Links, MemoryStore, SharedStore};

const FILL: u32 = 7;

fn product(axes: &[Vec<u64>]) -> Vec<Vec<u64>> {
    let extend = |cells: Vec<Vec<u64>>, axis: &Vec<u64>| {
        cells
            .iter()
            .flat_map(|cell| axis.iter().map(move |&n| [&cell[..], &[n]].concat()))
            .collect()
    };
    axes.iter().fold(vec![vec![]], extend)
}

/// The `(start, edge)` of each chunk that overlaps `0..extent`.
fn spans(extent: u64, edges: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
    let with_starts =
        edges.scan(0, |next, edge| Some((std::mem::replace(next, *next + edge), edge)));
    with_starts.take_while(|span| span.0 < extent).collect()
}

/// A random array of `uint32`, written by the rules of the format and none of our code.
struct Case {
    shape: Vec<u64>,
    grid: Vec<Vec<(u64, u64)>>,
    levels: Vec<(Vec<u64>, bool)>,
    order: Vec<usize>,
    big_endian: bool,
    compressor: Option<&'static str>,
    /// Indexed in C order. Absent chunks are set to the fill value as they are left out.
    values: Vec<u32>,
}

impl Case {
    fn new(rng: &mut Rng, large: bool) -> Self {
        let rank = if large { rng.usize(1..=3) } else { rng.usize(0..=4) };
        let longest = if large { [150_000, 500, 70][rank - 1] } else { [0, 200, 40, 14, 8][rank] };
        let shape: Vec<u64> =
            (0..rank).map(|_| rng.u64(if large { longest * 3 / 4 } else { 0 }..=longest)).collect();
        let mut axis = |&extent: &u64| {
            let (low, high) = if large { (longest / 2, longest) } else { (1, longest / 2) };
            let mut edge = rng.u64(low..=high);
            let next = || {
                edge = if rng.u8(0..3) == 0 { rng.u64(low..=high) } else { edge };
                Some(edge)
            };
            spans(extent, std::iter::from_fn(next))
        };
        let grid = shape.iter().map(&mut axis).collect();
        let edges = if large { longest / 2..longest } else { 1..longest / 2 + 2 };
        let levels = (0..rng.usize(0..3))
            .map(|_| ((0..rank).map(|_| rng.u64(edges.clone())).collect(), rng.bool()))
            .collect();
        let mut order: Vec<usize> = (0..rank).collect();
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        let values = (0..shape.iter().product::<u64>() as u32)
            .map(|n| n.wrapping_mul(0x0101_0003) & 0x03ff_ffff)
            .collect();
        let compressor = [None, None, Some("zstd"), Some("blosc")][rng.usize(0..4)];
        Self { shape, grid, levels, order, big_endian: rng.bool(), compressor, values }
    }

    fn offset(&self, index: impl Iterator<Item = u64>) -> Option<usize> {
        index
            .zip(&self.shape)
            .try_fold(0, |offset, (n, &len)| (n < len).then(|| offset * len as usize + n as usize))
    }

    /// The offsets of a box's elements in stored order; `None` outside the array.
    fn offsets(&self, spans: &[(u64, u64)]) -> Vec<Option<usize>> {
        let mut offsets = vec![Some(0)];
        for &axis in &self.order {
            let ((start, edge), stride) =
                (spans[axis], self.shape[axis + 1..].iter().product::<u64>());
            let step = |offset: Option<usize>, n: u64| {
                offset.filter(|_| n < self.shape[axis]).map(|offset| offset + (n * stride) as usize)
            };
            offsets = offsets
                .into_iter()
                .flat_map(|offset| (start..start + edge).map(move |n| step(offset, n)))
                .collect();
        }
        offsets
    }

    fn encode(&mut self, rng: &mut Rng, place: &[(u64, u64)], depth: usize) -> Option<Vec<u8>> {
        if rng.u8(0..7) == 0 {
            self.offsets(place).into_iter().flatten().for_each(|offset| self.values[offset] = FILL);
            return None;
        }
        let Some((subchunk, index_first)) = self.levels.get(depth).cloned() else {
            let clip =
                |(&(start, edge), &extent): (&(u64, u64), &u64)| (start, edge.min(extent - start));
            let place = if depth == 0 && rng.bool() {
                place.iter().zip(&self.shape).map(clip).collect()
            } else {
                place.to_vec()
            };
            let word = |offset: Option<usize>| offset.map_or(0xdead, |offset| self.values[offset]);
            let bytes =
                |word: u32| if self.big_endian { word.to_be_bytes() } else { word.to_le_bytes() };
            let plain: Vec<u8> =
                self.offsets(&place).into_iter().map(word).flat_map(bytes).collect();
            return Some(match self.compressor {
                None => plain,
                Some("zstd") => zstd::encode_all(&plain[..], 1)
                    .ok()
                    .filter(|_| rng.u8(0..4) == 0)
                    .unwrap_or_else(|| zstd::bulk::compress(&plain, 1).unwrap()),
                Some(_) => blosc(rng, &plain),
            });
        };
        let cut = |(&(start, edge), &inner): (&(u64, u64), &u64)| {
            spans(edge, std::iter::repeat(inner))
                .into_iter()
                .map(|(at, _)| (start + at, inner.min(edge - at)))
                .collect()
        };
        let inner = cells(&place.iter().zip(&subchunk).map(cut).collect::<Vec<_>>());
        let (mut index, mut body) = (vec![[u64::MAX; 2]; inner.len()], Vec::new());
        let mut turns: Vec<usize> = (0..inner.len()).collect();
        rng.shuffle(&mut turns);
        for n in turns {
            if let Some(bytes) = self.encode(rng, &inner[n].1, depth + 1) {
                index[n] = [
                    (body.len() + if index_first { 16 * inner.len() } else { 0 }) as u64,
                    bytes.len() as u64,
                ];
                body.extend(bytes);
            }
        }
        let index: &[u8] = bytemuck::cast_slice(&index);
        Some(if index_first { [index, &body] } else { [&body, index] }.concat())
    }

    fn codecs(&self) -> Value {
        let bytes = |endian| json!({"name": "bytes", "configuration": {"endian": endian}});
        let innermost = [
            json!({"name": "transpose", "configuration": {"order": self.order}}),
            bytes(if self.big_endian { "big" } else { "little" }),
        ];
        let innermost = innermost
            .into_iter()
            .chain(self.compressor.map(|name| json!({"name": name})))
            .collect();
        self.levels.iter().rfold(innermost, |codecs: Value, (subchunk, index_first)| {
            json!([{"name": "sharding_indexed", "configuration": {
                "chunk_shape": subchunk, "codecs": codecs, "index_codecs": [bytes("little")],
                "index_location": if *index_first { "start" } else { "end" }}}])
        })
    }

    async fn open(&mut self, rng: &mut Rng) -> SharedValues {
        let edges: Vec<Vec<u64>> =
            self.grid.iter().map(|axis| axis.iter().map(|span| span.1).collect()).collect();
        let grid = json!({"kind": "inline", "chunk_shapes": edges});
        let document = json!({
            "zarr_format": 3, "node_type": "array", "shape": self.shape, "data_type": "uint32",
            "chunk_grid": {"name": "rectilinear", "configuration": grid}, "fill_value": FILL,
            "chunk_key_encoding": {"name": "default"}, "codecs": self.codecs()});
        let mut objects = BTreeMap::from([("zarr.json".to_owned(), document.to_string().into())]);
        for (cell, place) in cells(&self.grid) {
            let key = cell.iter().fold("c".to_owned(), |key, n| format!("{key}/{n}"));
            objects.extend(self.encode(rng, &place, 0).map(|bytes| (key, bytes.into())));
        }
        let store: SharedStore = Arc::new(MemoryStore(objects));
        let probe = Probe {
            links: Arc::new(Links::new(store.clone(), None)),
            store,
            watch: Default::default(),
            indexes: crate::format::Indexes::new(1 << 20, std::time::Duration::MAX),
            limit: u64::MAX,
        };
        let Content::Array { chunked, .. } =
            zarr::detect_v3(&probe, "").await.unwrap().unwrap().content
        else {
            panic!()
        };
        Arc::new(Dense::new(chunked))
    }
}

type TestCell = (Vec<u64>, Vec<(u64, u64)>);

fn cells(grid: &[Vec<(u64, u64)>]) -> Vec<TestCell> {
    let numbers: Vec<_> = grid.iter().map(|axis| (0..axis.len() as u64).collect()).collect();
    let place = |cell: &[u64]| cell.iter().zip(grid).map(|(&n, axis)| axis[n as usize]).collect();
    product(&numbers).into_iter().map(|cell| (cell.clone(), place(&cell))).collect()
}

/// C-Blosc's own frames, with any compressor, shuffle, element size and block size.
fn blosc(rng: &mut Rng, plain: &[u8]) -> Vec<u8> {
    let mut frame = vec![0; plain.len() + 16];
    let name = [c"lz4", c"lz4", c"zstd", c"zlib", c"blosclz"][rng.usize(0..5)];
    let (level, shuffle, item) =
        (rng.i32(0..4), [0, 1, 1, 2][rng.usize(0..4)], [1, 2, 3, 4, 4, 8, 20][rng.usize(0..7)]);
    let (from, to, block) =
        (plain.as_ptr().cast(), frame.as_mut_ptr().cast(), [0, 512, 40_000][rng.usize(0..3)]);
    // SAFETY: both lengths are the buffers' own.
    let len = unsafe {
        blosc_src::blosc_compress_ctx(
            level,
            shuffle,
            item,
            plain.len(),
            from,
            to,
            frame.len(),
            name.as_ptr(),
            block,
            1,
        )
    };
    frame.truncate(usize::try_from(len).unwrap());
    frame
}

fn draw(rng: &mut Rng, &extent: &u64) -> Pick {
    if extent == 0 || rng.u8(0..5) == 0 {
        return Pick::span(0..extent);
    }
    let (start, step) = (rng.u64(0..extent), [1, 1, 1, 2, 3, 17, -1, -2, -9][rng.usize(0..9)]);
    let room = if step > 0 { extent - 1 - start } else { start } / i64::unsigned_abs(step) + 1;
    match rng.u8(0..5) {
        0 => Pick::List((0..rng.usize(0..9)).map(|_| rng.u64(0..extent)).collect()),
        1 => Pick::span(start..start + 1),
        _ => Pick::Range { start, step, len: rng.u64(1..=room) },
    }
}

async fn check(seed: u64, large: bool) {
    let mut rng = Rng::with_seed(seed);
    let mut case = Case::new(&mut rng, large);
    let values = case.open(&mut rng).await;
    let engine = Engine::new(
        EngineOptions {
            threads: rng.usize(1..4),
            cache_size: [0, 20_000, 1 << 26][rng.usize(0..3)],
            working_memory: if large { 1 << rng.u32(20..26) } else { 1 << rng.u32(10..20) },
            whole_answer: [0, 0, WHOLE_ANSWER][rng.usize(0..3)],
            max_response: u64::MAX,
            max_chunks: u64::MAX,
            max_decoded: u64::MAX,
            patience: std::time::Duration::from_secs(20),
        },
        None,
    );
    let engine = engine.unwrap();
    for _ in 0..6 {
        let picks: Vec<_> = case.shape.iter().map(|extent| draw(&mut rng, extent)).collect();
        let indices: Vec<Vec<u64>> =
            picks.iter().map(|pick| (0..pick.len()).map(|n| pick.get(n)).collect()).collect();
        let selection = Selection { dropped: vec![false; picks.len()], picks };

        let touched = |(indices, axis): (&Vec<u64>, &crate::grid::Axis)| {
            indices
                .iter()
                .map(|&index| axis.locate(index).chunk)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect()
        };
        let touched = product(&indices.iter().zip(values.tiles()).map(touched).collect::<Vec<_>>());
        let planned: Vec<_> = Places::new(values.tiles(), &selection.takes())
            .map(|place| place.cell().to_vec())
            .collect();
        assert_eq!(planned, touched, "seed {seed}");
        assert_eq!(values.work(&selection.takes()).chunks, touched.len() as u64, "seed {seed}");

        let (mut slabs, mut got) = (
            Plan::new(&Reading::new(&engine, None, 0), values.clone(), &selection).slabs().unwrap(),
            Vec::new(),
        );
        while let Some(slab) =
            slabs.try_next().await.unwrap_or_else(|error| panic!("seed {seed}: {error}"))
        {
            let bound = engine.budget.share().max(engine.options.whole_answer);
            assert!(slab.values.len() as u64 <= bound, "seed {seed}");
            got.extend(crate::array::numbers::<u32>(&slab.values));
        }
        let wanted = product(&indices)
            .into_iter()
            .map(|index| case.values[case.offset(index.into_iter()).unwrap()]);
        assert!(got.into_iter().eq(wanted), "seed {seed}: {selection:?}");
        assert_eq!(engine.budget.used(), 0, "seed {seed}");
    }
}

#[tokio::test]
async fn small_chunks() {
    for seed in 0..400 {
        check(seed, false).await;
    }
}

/// Large enough to be decoded in part, or read by ranges.
#[tokio::test]
async fn large_chunks() {
    for seed in 0..40 {
        check(seed, true).await;
    }
}
