//! Sparse matrices: random ones against a dense copy, what they cost at the store, and damage.

use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

fn vector<T: bytemuck::Pod>(folder: &Path, dtype: &str, chunk: u64, values: &[T]) {
    let document =
        metadata(dtype, &[values.len() as u64], &[chunk], json!({"codecs": zstd_codecs()}));
    write_array(folder, &document, values);
}

fn write_csr(
    folder: &Path,
    shape: [u64; 2],
    chunk: u64,
    pointers: &[i32],
    indices: &[i32],
    data: &[f32],
) {
    write_group(folder, json!({"encoding-type": "csr_matrix", "shape": shape}));
    vector(&folder.join("indptr"), "int32", 1000, pointers);
    vector(&folder.join("indices"), "int32", chunk, indices);
    vector(&folder.join("data"), "float32", chunk, data);
}

/// Writes sorted `(line, index, value)` entries as binsparse, with `more` in its description.
fn write_binsparse(
    folder: &Path,
    format: &str,
    shape: [u64; 2],
    entries: &[(u64, u64, i32)],
    more: Value,
) {
    let mut description = json!({"version": "0.1", "format": format, "shape": shape,
        "number_of_stored_values": entries.len(), "data_types": {"values": "int32"}});
    description.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    write_group(folder, json!({"binsparse": description}));
    let mut lines: Vec<u64> = entries.iter().map(|entry| entry.0).collect();
    if !format.starts_with("COO") {
        lines.dedup();
        if !format.starts_with('D') {
            lines = (0..shape[usize::from(format.ends_with('C'))]).collect();
        }
        let start = |&line: &u64| entries.partition_point(|entry| entry.0 < line) as u64;
        let pointers: Vec<u64> = lines.iter().map(start).chain([entries.len() as u64]).collect();
        vector(&folder.join("pointers_to_1"), "uint64", 16, &pointers);
    }
    vector(&folder.join("indices_0"), "uint64", 50, &lines);
    vector(
        &folder.join("indices_1"),
        "uint64",
        37,
        &entries.iter().map(|entry| entry.1).collect::<Vec<_>>(),
    );
    vector(
        &folder.join("values"),
        "int32",
        23,
        &entries.iter().map(|entry| entry.2).collect::<Vec<_>>(),
    );
}

#[test]
fn random_matrices_equal_their_dense_copies() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(3));
    let servers = [
        Server::on(&folder, &[]),
        Server::on(&folder, &["--working-memory", "1MiB", "--cache-size", "0"]),
    ];
    let structures =
        ["", "symmetric_lower", "symmetric_upper", "skew_symmetric_lower", "skew_symmetric_upper"];
    for (n, format) in
        ["CSR", "CSC", "DCSR", "DCSC", "COO", "COOC"].iter().cycle().take(30).enumerate()
    {
        let structure = structures[n / 6];
        let rows = rng.u64(130..200);
        let shape = [rows, if structure.is_empty() { rng.u64(130..200) } else { rows }];
        let (mut dense, mut entries) = (vec![0_i32; (shape[0] * shape[1]) as usize], Vec::new());
        for _ in 0..rng.usize(0..1500) {
            let (mut row, mut column, value) =
                (rng.u64(0..shape[0]) / 2 * 2, rng.u64(0..shape[1]), rng.i32(1..100));
            if !structure.is_empty() && (row < column) == structure.ends_with("lower") {
                (row, column) = (column, row);
            }
            if dense[(row * shape[1] + column) as usize] == 0 {
                if !structure.is_empty() {
                    dense[(column * shape[1] + row) as usize] =
                        if structure.starts_with("skew") { -value } else { value };
                }
                dense[(row * shape[1] + column) as usize] = value;
                entries.push(if format.ends_with('C') {
                    (column, row, value)
                } else {
                    (row, column, value)
                });
            }
        }
        entries.sort_unstable();
        let more = if structure.is_empty() { json!({}) } else { json!({"structure": structure}) };
        write_binsparse(&folder.path().join(n.to_string()), format, shape, &entries, more);
        for turn in 0..8 {
            let (sel, indices) = draw_selection(&mut rng, &shape);
            let got = servers[turn % 2]
                .get(&format!("/v1/slice/data/{n}?format=raw&sel={sel}"))
                .ok()
                .body;
            assert!(
                got == select(bytemuck::cast_slice(&dense), 4, &shape, &indices),
                "{format} {structure} {sel}"
            );
        }
    }
}

#[test]
fn a_matrix_that_several_threads_search_equals_its_dense_copy() {
    let (folder, mut rng, shape) = (tempfile::tempdir().unwrap(), Rng::with_seed(4), [900, 700]);
    let (mut dense, mut pointers, mut indices, mut data) = (vec![], vec![0], vec![], vec![]);
    for row in 0..shape[0] {
        let is_empty = !(5..890).contains(&row) || rng.bool();
        for column in 0..shape[1] as i32 {
            let value = if is_empty { 0.0 } else { f32::from(rng.u8(0..5)) };
            dense.push(value);
            if value != 0.0 {
                indices.push(column);
                data.push(value);
            }
        }
        pointers.push(data.len() as i32);
    }
    write_csr(&folder.path().join("m"), shape, 100_000, &pointers, &indices, &data);
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("m?reduce=count"), 900 * 700);
    assert_eq!(server.values("m?reduce=sum"), data.iter().map(|&n| f64::from(n)).sum::<f64>());
    assert_eq!(server.values("m?sparse=true"), json!(data));
    for _ in 0..30 {
        let (sel, indices) = draw_selection(&mut rng, &shape);
        let got = server.get(&format!("/v1/slice/data/m?format=raw&sel={sel}")).ok().body;
        assert!(got == select(bytemuck::cast_slice(&dense), 4, &shape, &indices), "{sel}");
    }
}

#[test]
fn complex_hermitian_and_boolean_values() {
    let folder = tempfile::tempdir().unwrap();
    let (complex, flags) = (folder.path().join("complex"), folder.path().join("flags"));
    let entries = [(0, 0, 0), (1, 0, 0)];
    let types = json!({"values": "complex[float32]"});
    write_binsparse(
        &complex,
        "CSR",
        [2, 2],
        &entries,
        json!({"data_types": types, "structure": "hermitian_lower"}),
    );
    vector(&complex.join("values"), "float32", 3, &[1.0_f32, 0.0, 2.0, 3.0]);
    write_binsparse(
        &flags,
        "COO",
        [2, 2],
        &entries,
        json!({"data_types": {"values": "iso[bint8]"}}),
    );
    vector(&flags.join("values"), "uint8", 1, &[1_u8]);
    let server = Server::on(&folder, &[]);
    assert_eq!(
        server.values("complex"),
        json!([[[1.0, 0.0], [2.0, -3.0]], [[2.0, 3.0], [0.0, 0.0]]])
    );
    assert_eq!(server.values("flags"), json!([[true, false], [true, false]]));
}

#[test]
fn a_vast_matrix_costs_by_its_entries() {
    let folder = tempfile::tempdir().unwrap();
    let vast = 1 << 50;
    write_binsparse(
        &folder.path().join("m"),
        "DCSR",
        [vast, vast],
        &[(7, vast - 1, 5), (vast - 1, 3, 6)],
        json!({}),
    );
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("m?sel=[7,8,-1],[3,-1]"), json!([[0, 5], [0, 0], [6, 0]]));
    server.get("/v1/slice/data/m?format=raw").refused(413, "max_response");
    assert!(server.get("/v1/plan/data/m?sparse=true").ok().json()["refused"].is_null());
}

#[test]
fn rows_take_one_round_of_requests_once_pointers_and_indexes_are_known() {
    let folder = tempfile::tempdir().unwrap();
    let (matrix, count) = (folder.path().join("X"), 2000 * 10);
    let indices: Vec<i32> = (0..count).map(|n| n % 10 * 7).collect();
    write_csr(
        &matrix,
        [2000, 70],
        count as u64,
        &(0..=2000).map(|row| row * 10).collect::<Vec<_>>(),
        &[0],
        &[0.0],
    );
    let shards = |dtype| {
        metadata(
            dtype,
            &[count as u64],
            &[count as u64],
            json!({"codecs": sharded(&[250], zstd_codecs())}),
        )
    };
    write_array(matrix.join("indices"), &shards("int32"), &indices);
    write_array(
        matrix.join("data"),
        &shards("float32"),
        &(0..count).map(|n| n as f32).collect::<Vec<_>>(),
    );
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &["--cache-size", "0", "--max-age", "1h"]);
    assert_eq!(server.values("X?sel=3,7"), 31.0);
    store.take();
    store.set(|_| Fault::Delay(Duration::from_millis(300)));
    assert_eq!(server.values("X?sel=1000:1032")[31][63], 10319.0);
    let seen = store.take();
    assert!(seen.len() == 2 && seen.iter().all(|request| request.round == 0), "{seen:?}");
    let stored = std::fs::metadata(matrix.join("data/c/0")).unwrap().len();
    assert!(seen.iter().map(|request| request.bytes).sum::<u64>() < stored / 10, "{seen:?}");
}

#[test]
fn a_stack_of_linked_blocks_of_several_types() {
    let folder = tempfile::tempdir().unwrap();
    let (stack, elsewhere) = (folder.path().join("stack"), folder.path().join("elsewhere"));
    write_group(&stack, json!({"sparse_blocks": {"shape": [3, 4], "chunk_shapes": [2, [[2, 2]]]}}));
    write_csr(&elsewhere, [2, 2], 4, &[0, 1, 1], &[1], &[0.5]);
    std::os::unix::fs::symlink(&elsewhere, stack.join("0.0")).unwrap();
    write_binsparse(&stack.join("1.1"), "CSC", [1, 2], &[(1, 0, 16_777_217)], json!({}));
    let server = Server::on(&folder, &[]);
    assert_eq!(server.get("/v1/nodes/data/stack").ok().json()["dtype"], "float64");
    assert_eq!(server.values("stack?sel=:2,2:"), json!([[0.0, 0.0], [0.0, 0.0]]));
    assert_eq!(server.metric("chunks_decoded_total"), 0.0, "an absent block costs no decoding");
    assert_eq!(
        server.values("stack?sel=::2"),
        json!([[0.0, 0.5, 0.0, 0.0], [0.0, 0.0, 0.0, 16_777_217.0]])
    );

    let fenced = Server::on(&stack, &[]);
    fenced.get("/v1/slice/data?sel=0").refused(403, "0.0");
    assert_eq!(fenced.get("/v1/slice/data?sel=2,3").ok().json()["data"], 16_777_217);
    write_csr(&stack.join("1.0"), [2, 2], 4, &[0, 0, 0], &[], &[]);
    server.get("/v1/slice/data/stack?sel=2,3").ok();
    eventually("the new block shows", || server.get("/v1/slice/data/stack?sel=2,0").status != 200);
    server
        .get("/v1/slice/data/stack?sel=2,0")
        .refused(502, "stack/1.0: the block has shape [2, 2], not [1, 2]");
}

#[test]
fn damage_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let csr = |name: &str, pointers: &[i32], indices: &[i32], words: &str| {
        write_csr(&folder.path().join(name), [3, 4], 2, pointers, indices, &[1.0, 2.0, 3.0]);
        server
            .get(&format!("/v1/slice/data/{name}?sel=:,0"))
            .refused(502, &format!("{name}/{words}"));
    };
    csr("backwards", &[0, 2, 1, 3], &[0, 1, 2], "indptr: the pointers run backwards at position 2");
    csr("beyond", &[0, 1, 2, 9], &[0, 1, 2], "indptr: pointer 3 is 9");
    csr("lost", &[0, 0, 0, 0], &[0, 1, 2], "indptr: the pointers do not span");
    csr("few", &[0, 3], &[0, 1, 2], "indptr has 2 elements, not 4");
    csr("outside", &[0, 1, 2, 3], &[0, 4, 2], "indices: index 4 at position 1");
    csr("negative", &[0, 1, 2, 3], &[0, 1, -1], "indices: index -1 at position 2");
    csr("uneven", &[0, 1, 2, 2], &[0, 1], "data has 3 elements, not 2");
    assert_eq!(
        server.values("outside?sel=0"),
        json!([1.0, 0.0, 0.0, 0.0]),
        "other rows still read"
    );

    let binsparse =
        |name: &str, entries: &[(u64, u64, i32)], more: Value, status: u16, words: &str| {
            write_binsparse(&folder.path().join(name), "COO", [3, 3], entries, more);
            server.get(&format!("/v1/slice/data/{name}")).refused(status, words);
        };
    binsparse(
        "unsorted",
        &[(2, 0, 1), (1, 0, 1)],
        json!({}),
        502,
        "unsorted/indices_0: the indices are not in order",
    );
    binsparse(
        "twice",
        &[(1, 1, 1), (1, 1, 1)],
        json!({}),
        502,
        "twice/indices_1: a line has index 1 twice",
    );
    binsparse(
        "triangle",
        &[(0, 2, 1)],
        json!({"structure": "symmetric_lower"}),
        502,
        "triangle/indices_1: index 2",
    );
    binsparse("no_fill", &[], json!({"fill": true}), 502, "no_fill/fill_value");
    binsparse("custom", &[], json!({"format": "custom"}), 501, "'custom'");
}

#[test]
fn a_block_without_metadata_is_damage_and_a_description_may_be_text() {
    let folder = tempfile::tempdir().unwrap();
    write_group(&folder, json!({"sparse_blocks": {"shape": [3, 1], "chunk_shapes": [1, 1]}}));
    let block = folder.path().join("0.0");
    write_binsparse(&block, "COO", [1, 1], &[(0, 0, 4)], json!({}));
    let description = json!({"format": "COO", "shape": [1, 1], "data_types": {"values": "int32"}});
    write_group(&block, json!({"binsparse": json!({"binsparse": description}).to_string()}));
    put(folder.path().join("1.0/data/c/0"), [1]);
    put(folder.path().join("2.0"), [1]);
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("?sel=0,0"), 4);
    server.get("/v1/slice/data?sel=1").refused(502, "1.0: this block exists");
    server.get("/v1/slice/data?sel=2").refused(502, "2.0: this block exists");
}
