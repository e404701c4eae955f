//! Zarr v3 arrays made on the spot, with zarrs as the writer.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use zarrs::array::{Array, ArrayBytes};
use zarrs::filesystem::FilesystemStore;

use super::put;

pub fn little() -> Value {
    json!({"name": "bytes", "configuration": {"endian": "little"}})
}

pub fn zstd_codecs() -> Value {
    json!([little(), {"name": "zstd", "configuration": {"level": 1, "checksum": false}}])
}

pub fn sharded(subchunk: &[u64], codecs: Value) -> Value {
    json!([{"name": "sharding_indexed", "configuration": {
        "chunk_shape": subchunk, "codecs": codecs, "index_codecs": [little(), {"name": "crc32c"}], "index_location": "end",
    }}])
}

/// The `zarr.json` of an uncompressed array whose fill value is 0, with `changes` laid over it.
pub fn metadata(dtype: &str, shape: &[u64], chunks: &[u64], changes: Value) -> Value {
    let mut document = json!({
        "zarr_format": 3, "node_type": "array", "shape": shape, "data_type": dtype, "fill_value": 0,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "chunk_key_encoding": {"name": "default"}, "codecs": [little()],
    });
    document.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    document
}

/// Writes only the metadata, so that every chunk is absent.
pub fn write_metadata(folder: impl AsRef<Path>, metadata: &Value) {
    put(folder.as_ref().join("zarr.json"), metadata.to_string());
}

pub fn write_group(folder: impl AsRef<Path>, attributes: Value) {
    write_metadata(
        folder,
        &json!({"zarr_format": 3, "node_type": "group", "attributes": attributes}),
    );
}

pub fn write_array<T: bytemuck::Pod>(folder: impl AsRef<Path>, metadata: &Value, values: &[T]) {
    write_metadata(&folder, metadata);
    let array = Array::open(Arc::new(FilesystemStore::new(folder).unwrap()), "/").unwrap();
    let bytes: &[u8] = bytemuck::cast_slice(values);
    array.store_array_subset(&array.subset_all(), ArrayBytes::from(bytes)).unwrap();
}

/// Writes an `int32` array that counts from 1 in C order, and returns its values.
pub fn write_ramp(
    folder: impl AsRef<Path>,
    shape: &[u64],
    chunks: &[u64],
    changes: Value,
) -> Vec<i32> {
    let values: Vec<i32> = (1..=shape.iter().product::<u64>() as i32).collect();
    write_array(folder, &metadata("int32", shape, chunks, changes), &values);
    values
}

/// A random selection on `shape`: its `sel` string, and the indices that it takes on each axis.
pub fn draw_selection(rng: &mut fastrand::Rng, shape: &[u64]) -> (String, Vec<Vec<u64>>) {
    let mut draw = |&len: &u64| -> (String, Vec<u64>) {
        let (a, b) = (rng.u64(0..len.max(1)), rng.u64(0..len.max(1)));
        let (low, high, step) = (a.min(b), a.max(b), [1, 1, 2, 3, 7, 29][rng.usize(0..6)]);
        match rng.u8(0..6) {
            kind if kind == 0 || len == 0 => (":".into(), (0..len).collect()),
            1 => ((a as i64 - len as i64).to_string(), vec![a]),
            2 => {
                let list: Vec<u64> = (0..rng.usize(1..7)).map(|_| rng.u64(0..len)).collect();
                (format!("{list:?}").replace(' ', ""), list)
            }
            3 => (format!("{high}::-{step}"), (0..=high).rev().step_by(step).collect()),
            _ => (format!("{low}:{}:{step}", high + 1), (low..=high).step_by(step).collect()),
        }
    };
    let (terms, indices): (Vec<_>, _) = shape.iter().map(&mut draw).unzip();
    (terms.join(","), indices)
}

/// The naive reader: the outer product of `indices`, from elements of `item` bytes in C order.
pub fn select(values: &[u8], item: usize, shape: &[u64], indices: &[Vec<u64>]) -> Vec<u8> {
    let mut offsets = vec![0];
    for (len, taken) in shape.iter().zip(indices) {
        offsets = offsets
            .iter()
            .flat_map(|offset| taken.iter().map(move |index| offset * len + index))
            .collect();
    }
    offsets.iter().flat_map(|&offset| &values[offset as usize * item..][..item]).copied().collect()
}
