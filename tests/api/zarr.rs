//! Zarr stores: what is fetched and decoded, how nodes are listed, and damage.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn only_the_needed_subchunks_of_an_odd_shard_are_fetched() {
    // A shard 997 wide has 15 subchunks of 64 and one of 37.
    let folder = tempfile::tempdir().unwrap();
    write_metadata(
        folder.path().join("a"),
        &metadata(
            "uint32",
            &[2, 997],
            &[2, 997],
            json!({"codecs": [{
                "name": "sharding_indexed", "configuration": {"chunk_shape": [2, 64], "codecs": [little()], "index_codecs": [little()]},
            }]}),
        ),
    );
    let (mut words, mut index) = (Vec::<u32>::new(), Vec::<u64>::new());
    for start in (0..997).step_by(64) {
        let columns = start..(start + 64).min(997);
        index.extend([4 * words.len() as u64, 8 * columns.len() as u64]);
        words.extend(columns.clone().chain(columns.map(|column| column + 1000)));
    }
    put(
        folder.path().join("a/c/0/0"),
        [bytemuck::cast_slice::<_, u8>(&words), bytemuck::cast_slice(&index)].concat(),
    );
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &["--cache-size", "0", "--max-age", "1h"]);
    server.get("/v1/nodes/data/a").ok();
    store.take();
    let ranges = || store.take().into_iter().map(|seen| seen.range.unwrap()).collect::<Vec<_>>();
    assert_eq!(server.values("a?sel=1,-2:"), json!([1995, 1996]));
    assert_eq!(ranges(), ["bytes=-256", "bytes=7680-7975"]);
    assert_eq!(server.values("a?sel=0,63:65"), json!([63, 64]));
    assert_eq!(ranges(), ["bytes=0-1023"], "the index is kept, and neighbours are one read");
}

#[test]
fn all_chunks_are_asked_for_at_once_and_a_cold_one_only_once() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(folder.path().join("a"), &[40, 4], &[1, 2], json!({"codecs": zstd_codecs()}));
    write_ramp(
        folder.path().join("s"),
        &[40, 4],
        &[40, 4],
        json!({"codecs": sharded(&[10, 2], zstd_codecs())}),
    );
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &["--max-age", "1h"]);
    server.get("/v1/nodes/data/a").ok();
    server.get("/v1/nodes/data/s").ok();
    store.take();
    store.set(|_| Fault::Delay(Duration::from_millis(700)));
    assert_eq!(server.values("a?sel=:,0")[39], 157);
    assert_eq!(store.take().iter().filter(|seen| seen.round == 0).count(), 40);

    for (array, requests) in [("a", 1), ("s", 2)] {
        let decoded = server.metric("chunks_decoded_total");
        std::thread::scope(|scope| {
            for _ in 0..100 {
                scope.spawn(|| assert_eq!(server.values(&format!("{array}?sel=1,3")), 8));
            }
        });
        assert_eq!(
            (store.take().len(), server.metric("chunks_decoded_total") - decoded),
            (requests, 1.0)
        );
    }
}

#[test]
fn a_scan_leaves_the_hot_set_in_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["hot", "large"] {
        write_ramp(
            folder.path().join(name),
            &[100, 5000],
            &[1, 5000],
            json!({"codecs": zstd_codecs()}),
        );
    }
    let server = Server::on(&folder, &["--cache-size", "512KiB", "--max-age", "1h"]);
    let read_hot = || assert_eq!(server.values("hot?sel=:5,0")[4], 20_001);
    // The second read keeps the chunks, and the third uses them.
    (0..3).for_each(|_| read_hot());
    server.get("/v1/slice/data/large?format=raw").ok();
    (0..100).for_each(|row| _ = server.values(&format!("large?sel={row},0")));
    let decoded = server.metric("chunks_decoded_total");
    read_hot();
    assert_eq!((decoded, server.metric("chunks_decoded_total")), (210.0, 210.0));
    assert!(server.metric("cache_bytes") <= 512.0 * 1024.0);
}

#[test]
fn nodes_describe_arrays_and_page_through_groups() {
    let server = Server::on(corpus().join("data"), &[]);
    let sharded = server.get("/v1/nodes/data/real/spots.ome.zarr/0").ok().json();
    assert_eq!(
        (&sharded["kind"], &sharded["format"], &sharded["dtype"]),
        (&json!("array"), &json!("zarr3"), &json!("uint16"))
    );
    assert_eq!(
        (&sharded["chunk_shapes"][0], &sharded["subchunk_shapes"]),
        (&json!([[1, 2]]), &json!([[1, 32, 32]]))
    );
    assert_eq!(
        (&sharded["dims"], &sharded["fill_value"], &sharded["sparse"]),
        (&json!(["c", "y", "x"]), &json!(0), &json!(false))
    );
    let loose = server.get("/v1/nodes/data/zarr2/consolidated.zarr/inner/bare_nan").ok().json();
    assert_eq!(loose["attributes"]["valid_range"], json!(["-Infinity", "Infinity"]));

    let (mut children, mut cursor) = (Vec::<Value>::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page =
            server.get(&format!("/v1/nodes/data/damaged?limit=4&cursor={after}")).ok().json();
        children.extend(page["children"].as_array().unwrap().clone());
        cursor = page["next"].as_str().map(Into::into);
    }
    let child = |name: &str| children.iter().find(|child| child["name"] == name).unwrap();
    assert_eq!((children.len(), &child("flipped_byte.zarr")["kind"]), (9, &json!("array")));
    assert!(
        child("not_json.zarr")["error"]
            .as_str()
            .unwrap()
            .contains("damaged/not_json.zarr/zarr.json")
    );
    assert_eq!(server.get("/v1/nodes").ok().json()["children"][0]["name"], "data");
}

#[test]
fn consolidated_metadata_lists_a_store_that_cannot_and_never_overrides_it() {
    let store = MockStore::start(corpus().join("data/real"));
    let server = Server::on(&store.url, &[]);
    assert_eq!(server.get("/v1/nodes/data").ok().json()["listable"], false);
    for version in [2, 3] {
        let group = server.get(&format!("/v1/nodes/data/climate_v{version}.zarr")).ok().json();
        let names: Vec<_> =
            group["children"].as_array().unwrap().iter().map(|child| &child["name"]).collect();
        assert_eq!(names, ["lat", "lon", "tas", "time"]);
    }
    let folder = tempfile::tempdir().unwrap();
    let old = metadata("int32", &[2], &[2], json!({}));
    let copies = json!({"kind": "inline", "must_understand": false, "metadata": {"grown": old, "only_here": old}});
    write_metadata(
        &folder,
        &json!({"zarr_format": 3, "node_type": "group", "consolidated_metadata": copies}),
    );
    write_ramp(folder.path().join("grown"), &[3], &[2], json!({}));
    put(folder.path().join("only_here/c/0"), [5, 0, 0, 0, 6, 0, 0, 0]);
    let server = Server::on(&folder, &[]);
    assert_eq!(
        (server.values("grown"), server.values("only_here")),
        (json!([1, 2, 3]), json!([5, 6]))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_blosc_chunk_reads_the_same_from_a_cold_page_cache() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (shape, mut rng) = ([40, 100, 200], fastrand::Rng::with_seed(3));
    let blosc = json!({"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "typesize": 4, "blocksize": 16384}});
    let values: Vec<i32> = (0..800_000).map(|_| rng.i32(0..1 << 16)).collect();
    let document = metadata("int32", &shape, &shape, json!({"codecs": [little(), blosc]}));
    write_array(&folder, &document, &values);
    let chunk = std::fs::File::open(folder.path().join("c/0/0/0")).unwrap();
    chunk.sync_all().unwrap();
    let server = Server::on(&folder, &["--cache-size", "0"]);
    for _ in 0..60 {
        rustix::fs::fadvise(&chunk, 0, None, rustix::fs::Advice::DontNeed).unwrap();
        let (sel, indices) = draw_selection(&mut rng, &shape);
        let got = server.get(&format!("/v1/slice/data?format=raw&sel={sel}")).ok().body;
        assert!(got == select(bytemuck::cast_slice(&values), 4, &shape, &indices), "{sel}");
    }
}

#[test]
fn a_damaged_chunk_is_named_and_the_rest_still_reads() {
    let folder = tempfile::tempdir().unwrap();
    let blosc = json!({"name": "blosc", "configuration": {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "typesize": 4, "blocksize": 0}});
    let checked = json!({"name": "zstd", "configuration": {"level": 1, "checksum": true}});
    let gzip = json!({"name": "gzip", "configuration": {"level": 1}});
    let chains = [
        json!([little()]),
        zstd_codecs(),
        json!([little(), checked]),
        json!([little(), blosc]),
        json!([little(), gzip]),
        json!([little(), {"name": "crc32c"}]),
    ];
    let server = Server::on(&folder, &["--cache-size", "0", "--max-age", "0"]);
    for (n, codecs) in chains.iter().enumerate() {
        let (array, other) = (folder.path().join(n.to_string()), folder.path().join("other"));
        write_ramp(&array, &[200_000], &[100_000], json!({"codecs": codecs}));
        let of_length = |len: u64| {
            write_ramp(&other, &[len], &[len], json!({"codecs": codecs}));
            std::fs::read(other.join("c/0")).unwrap()
        };
        let whole = of_length(100_000);
        let mut spoiled = vec![
            Vec::new(),
            whole[..whole.len() - 9].to_vec(),
            of_length(99_999),
            of_length(100_001),
            of_length(300_000),
        ];
        if [2, 4, 5].contains(&n) {
            spoiled.push(whole.clone());
            spoiled[5][whole.len() - 20] ^= 1;
        }
        for bytes in spoiled {
            put(array.join("c/0"), bytes);
            // Even a read that needs only the chunk's first bytes notices.
            server.get(&format!("/v1/slice/data/{n}?sel=0")).refused(502, &format!("{n}/c/0: "));
            assert_eq!(server.values(&format!("{n}?sel=-1")), 200_000);
        }
    }
    put(folder.path().join("0/c/0"), [0; 40]);
    server.get("/v1/slice/data/0?sel=0").refused(502, "resized");
}

#[test]
fn damaged_metadata_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let edges = |edges: Value| json!({"chunk_grid": {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [edges]}}});
    let cases = [
        (json!({"shape": [-1]}), 502, "shape"),
        (json!({"shape": [4, 4]}), 502, "1 axes, and the array has 2"),
        (json!({"shape": [u64::MAX]}), 413, "2^61"),
        (json!({"fill_value": 256}), 502, "fill_value 256"),
        (json!({"fill_value": "NaN"}), 502, "fill_value"),
        (json!({"dimension_names": ["a", "b"]}), 502, "dimension_names"),
        (json!({"node_type": "other"}), 502, "node_type"),
        (json!({"codecs": ["gzip", little()]}), 502, "codecs"),
        (
            json!({"codecs": [{"name": "transpose", "configuration": {"order": [1]}}, little()]}),
            502,
            "permutation",
        ),
        (json!({"codecs": sharded(&[0], zstd_codecs())}), 502, "subchunk shape"),
        (edges(json!(0)), 502, "length 0"),
        (edges(json!([1, [1, 2]])), 502, "cover 3 of an axis of 4"),
        (edges(json!([1.5])), 502, "1.5 is not a length"),
        (json!({"data_type": "int128"}), 501, "int128"),
        (json!({"chunk_grid": {"name": "hexagonal"}}), 501, "hexagonal"),
        (json!({"storage_transformers": [{"name": "other"}]}), 501, "other"),
        (json!({"extra": {"must_understand": true}}), 501, "extra"),
    ];
    for (n, (changes, status, words)) in cases.into_iter().enumerate() {
        write_metadata(folder.path().join(n.to_string()), &metadata("uint8", &[4], &[2], changes));
        let reply = server.get(&format!("/v1/slice/data/{n}"));
        reply.refused(status, words);
        reply.refused(status, &format!("{n}/zarr.json: "));
    }
    write_metadata(
        folder.path().join("fine"),
        &metadata("uint8", &[1], &[2], json!({"extra": {"must_understand": false}})),
    );
    assert_eq!(server.values("fine"), json!([0]));
}

#[test]
fn new_chunks_are_never_read_by_old_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let array = folder.path().join("a");
    write_ramp(&array, &[6], &[2], json!({}));
    let server = Server::on(&folder, &["--max-age", "1h"]);
    assert_eq!(server.values("a?sel=:2"), json!([1, 2]));
    write_array(&array, &metadata("float32", &[6], &[2], json!({})), &[0.5_f32; 6]);
    assert_eq!(server.values("a?sel=:4"), json!([0.5, 0.5, 0.5, 0.5]));
    std::fs::rename(&array, folder.path().join("b")).unwrap();
    // The folder is still in the cached listing, but it is no array of fill values.
    server.get("/v1/slice/data/a").refused(400, "not an array");
}

#[test]
fn a_deleted_array_is_not_revived_by_consolidated_metadata() {
    let folder = tempfile::tempdir().unwrap();
    let array = metadata("int32", &[4], &[2], json!({}));
    let copies = json!({"metadata": {"deleted": array, "kept": array}});
    put(folder.path().join("kept/c/0"), [5, 0, 0, 0, 6, 0, 0, 0]);
    write_metadata(
        &folder,
        &json!({"zarr_format": 3, "node_type": "group", "consolidated_metadata": copies}),
    );
    Server::on(&folder, &[]).get("/v1/slice/data/deleted").refused(404, "data/deleted");
    let unlistable = Server::on(MockStore::start(&folder).url, &[]);
    unlistable.get("/v1/slice/data/deleted").refused(502, "an array that was deleted");
    assert_eq!(unlistable.values("kept"), json!([5, 6, 0, 0]));
}

#[test]
fn version_2_follows_numpy_and_zarr_python() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, dtype: &str, filters: Value| {
        let document = json!({"zarr_format": 2, "shape": [3], "chunks": [3], "dtype": dtype, "order": "C",
            "fill_value": null, "compressor": null, "filters": filters});
        put(folder.path().join(name).join(".zarray"), document.to_string());
    };
    write("times", "<M8[s]", json!(null));
    write("sums", "<f4", json!([{"id": "delta", "dtype": "<f4", "astype": "<f8"}]));
    put(folder.path().join("sums/0"), bytemuck::cast_slice(&[16_777_216.0_f64, 1.0, 1.0]));
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("times"), json!(["NaT", "NaT", "NaT"]));
    assert_eq!(server.values("sums?sel=2"), 16_777_218.0);
}

/// A Zarr v2 array of one chunk, with `changes` laid over its `.zarray`.
fn write_v2(folder: &std::path::Path, changes: Value, attributes: Value, chunk: &[u8]) {
    let mut document = json!({"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "<i2",
        "order": "C", "fill_value": null, "compressor": null, "filters": null});
    document.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    put(folder.join(".zarray"), document.to_string());
    put(folder.join(".zattrs"), attributes.to_string());
    put(folder.join("0"), chunk);
}

#[test]
fn loose_spellings_of_version_2_read_like_clean_ones() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let (plain, shuffled) = (&[1, 1, 2, 0][..], &[1, 2, 1, 0][..]);
    let packed = &zstd::encode_all(plain, 1).unwrap()[..];
    let shuffle = |size: Value| json!({"filters": [{"id": "shuffle", "elementsize": size}]});
    let cases = [
        (shuffle(json!(0)), shuffled),
        (shuffle(json!("0")), shuffled),
        (shuffle(json!("2")), shuffled),
        (shuffle(json!(1)), plain),
        (json!({"zarr_format": "2", "shape": ["2"], "chunks": [2.0], "order": "c"}), plain),
        (json!({"compressor": {"type": "raw"}, "filters": []}), plain),
        (json!({"compressor": {"id": "null"}, "filters": [null]}), plain),
        (json!({"compressor": {}}), plain),
        (json!({"compressor": "zstd"}), packed),
        (json!({"compressor": {"type": "zstd", "level": "1"}}), packed),
        (json!({"filters": {"id": "numcodecs.zstd"}}), packed),
        (json!({"filters": [{"name": "zstd", "configuration": {"level": 1}}]}), packed),
    ];
    for (n, (changes, chunk)) in cases.into_iter().enumerate() {
        write_v2(&folder.path().join(n.to_string()), changes, json!({}), chunk);
        assert_eq!(server.values(&n.to_string()), json!([257, 2]), "case {n}");
    }
    let fills = [
        ("<i2", json!([-9]), json!(-9)),
        ("<i2", json!(["-9"]), json!(-9)),
        ("<i2", json!(""), json!(0)),
        ("<i2", json!([]), json!(0)),
        ("<f4", json!("AAAAAAAA+D8="), json!(1.5)),
        ("<f4", json!("1.5f"), json!(1.5)),
        ("|S2", json!("x"), json!("x")),
    ];
    for (n, (dtype, fill, want)) in fills.into_iter().enumerate() {
        let changes = json!({"shape": [3], "dtype": dtype, "fill_value": fill});
        write_v2(&folder.path().join(format!("fill{n}")), changes, json!({}), plain);
        assert_eq!(server.values(&format!("fill{n}?sel=2&decode=false")), want, "fill {n}");
    }
    write_v2(&folder.path().join("lz4"), json!({"compressor": {"type": "lz4"}}), json!({}), plain);
    server.get("/v1/slice/data/lz4").refused(502, "'id' is missing");
}

#[test]
fn drafts_of_version_3_imply_little_endian_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let cases = [
        (json!([little()]), json!({"codecs": [], "shape": ["4"], "fill_value": [0]})),
        (zstd_codecs(), json!({"codecs": [{"name": "zstd"}]})),
        (sharded(&[1], json!([little()])), json!({"codecs": sharded(&[1], json!([]))})),
    ];
    for (n, (codecs, changes)) in cases.into_iter().enumerate() {
        let array = folder.path().join(n.to_string());
        write_ramp(&array, &[4], &[2], json!({"codecs": codecs}));
        write_metadata(&array, &metadata("int32", &[4], &[2], changes));
        assert_eq!(server.values(&n.to_string()), json!([1, 2, 3, 4]), "case {n}");
    }
}

#[test]
fn strings_have_any_length_whatever_their_type_says() {
    let folder = tempfile::tempdir().unwrap();
    let counted = b"\x02\0\0\0\x05\0\0\0Troms\x02\0\0\0\xc3\xb8";
    for (n, dtype) in ["<U4", "<U0", "|S4", "|O", "|T16"].into_iter().enumerate() {
        let changes = json!({"dtype": dtype, "fill_value": "", "filters": [{"id": "vlen-utf8"}]});
        write_v2(&folder.path().join(n.to_string()), changes, json!({}), counted);
    }
    let fixed = json!({"name": "fixed_length_utf32", "configuration": {"length_bytes": 16}});
    let changes = json!({"data_type": fixed, "codecs": [{"name": "vlen-utf8"}]});
    write_metadata(folder.path().join("5"), &metadata("", &[2], &[2], changes));
    put(folder.path().join("5/c/0"), counted);
    let server = Server::on(&folder, &[]);
    for n in 0..6 {
        assert_eq!(server.values(&n.to_string()), json!(["Troms", "ø"]), "case {n}");
    }
}

#[test]
fn nczarr_names_axes_and_has_scalars_and_chars() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, changes, attributes, chunk: &[u8]| {
        write_v2(&folder.path().join(name), changes, attributes, chunk);
    };
    let (named, one) = (json!({"dimrefs": ["/g/k"]}), json!([1]));
    let new = json!({"_nczarr_array": {"dimension_references": ["/k"]}});
    write("new", json!({}), new, &[5, 0, 6, 0]);
    write("old", json!({"_nczarr_array": named}), json!({}), &[5, 0, 6, 0]);
    write("char", json!({"_NCZARR_ARRAY": named, "dtype": "<U1"}), json!({}), b"ab");
    let scalar = json!({"_nczarr_array": {"dimension_references": [], "scalar": 1}});
    write("scalar", json!({"shape": one, "chunks": one}), scalar, &[7, 0]);
    let server = Server::on(&folder, &[]);
    assert_eq!([server.values("new?sel=k=1"), server.values("old?sel=k=1")], [6, 6]);
    assert_eq!(server.values("char?sel=k=1"), "b");
    assert_eq!(server.values("scalar"), 7);
}

#[test]
fn a_scalar_reference_is_found_under_each_of_its_keys() {
    let folder = tempfile::tempdir().unwrap();
    let mut references = json!({".zgroup": {"zarr_format": 2}});
    for (name, key) in [("a", "a/0"), ("b", "b/"), ("c", "c/c")] {
        references[format!("{name}/.zarray")] = json!({"zarr_format": 2, "shape": [], "chunks": [],
            "dtype": "|u1", "order": "C", "fill_value": 0});
        references[key] = "A".into();
    }
    put(folder.path().join("refs.json"), json!({"version": 1, "refs": references}).to_string());
    let server = Server::on(&folder, &[]);
    assert_eq!(["a", "b", "c"].map(|name| server.values(&format!("refs.json/{name}"))), [65; 3]);
}

#[test]
fn zeros_are_data_in_an_array_at_the_top_of_a_container() {
    let folder = tempfile::tempdir().unwrap();
    let array = json!({"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "|u1", "order": "C",
        "fill_value": 0});
    put(folder.path().join("a.json"), json!({".zarray": array, "0": "\0A"}).to_string());
    assert_eq!(Server::on(&folder, &[]).values("a.json"), json!([0, 65]));
}

#[test]
fn strings_in_json_are_read() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, shape: Value, chunk: &str| {
        let changes =
            json!({"dtype": "|O", "shape": shape, "chunks": shape, "filters": [{"id": "json2"}]});
        write_v2(&folder.path().join(name), changes, json!({}), chunk.as_bytes());
        put(folder.path().join(name).join("0.0"), chunk);
    };
    write("nested", json!([2, 2]), r#"[["a", "\u00f8"], [null, "|O"], "|O", [2, 2]]"#);
    write("scalar", json!([]), r#"["only", "|O", []]"#);
    write("short", json!([2]), r#"["a", "|O", [1]]"#);
    write("objects", json!([1]), r#"[{"a": 1}, "|O", [1]]"#);
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("nested"), json!([["a", "ø"], ["", "|O"]]));
    assert_eq!(server.values("scalar"), "only");
    server.get("/v1/slice/data/short").refused(502, "short/0");
    server.get("/v1/slice/data/objects").refused(501, "other than strings");
}
