//! The Zarr view, read back by zarrs, and its documents, keys and ranges.

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::tempdir;
use zarrs::array::{Array, ArrayBytes};
use zarrs::storage::store::MemoryStore;
use zarrs::storage::{StoreKey, WritableStorageTraits};

use crate::support::*;

fn key(server: &Server, key: &str) -> Reply {
    server.get(&format!("/v1/zarr/data/{key}"))
}

fn document(server: &Server, path: &str) -> Value {
    key(server, &format!("{path}/zarr.json")).ok().json()
}

fn chunk_shape(server: &Server, path: &str) -> Value {
    document(server, path)["chunk_grid"]["configuration"]["chunk_shape"].take()
}

/// Copies every key of an array, and reads the copy with zarrs.
fn read_back(server: &Server, path: &str) -> Vec<u8> {
    let store = Arc::new(MemoryStore::new());
    let copy = |name: &str| {
        let body = key(server, &format!("{path}/{name}")).ok().body;
        store.set(&StoreKey::new(name).unwrap(), body.into()).unwrap();
    };
    copy("zarr.json");
    let array = Array::open(store.clone(), "/").unwrap();
    let mut names = vec![String::from("c")];
    for &count in array.chunk_grid_shape() {
        names =
            names.iter().flat_map(|name| (0..count).map(move |n| format!("{name}/{n}"))).collect();
    }
    names.iter().for_each(|name| copy(name));
    let bytes: ArrayBytes = array.retrieve_array_subset(&array.subset_all()).unwrap();
    bytes.into_fixed().unwrap().to_vec()
}

#[test]
fn zarrs_reads_the_stored_values_of_the_samples() {
    let server = Server::on(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/data"), &[]);
    for path in ["climate.zarr/elevation", "climate.zarr/time", "volume.zarr/1", "cells.zarr/X"] {
        let stored = server.get(&format!("/v1/slice/data/{path}?format=raw&decode=false")).ok();
        assert!(read_back(&server, path) == stored.body, "{path}");
    }
    assert_eq!(chunk_shape(&server, "climate.zarr/temperature"), json!([31, 24, 76]));
    let dense = json!({"encoding-type": "array", "encoding-version": "0.2.0"});
    assert_eq!(document(&server, "cells.zarr/X")["attributes"], dense);
    assert_eq!(document(&server, "cells.zarr/obs/_index")["dimension_names"], json!(["obs"]));
}

#[test]
fn an_append_keeps_the_chunk_shape() {
    let folder = tempdir().unwrap();
    let server = Server::on(&folder, &["--max-age", "0"]);
    for (rows, edges) in [(3, json!([3])), (200, json!([3, 190, 7]))] {
        let grid = json!({"fill_value": -1, "chunk_grid": {"name": "rectilinear",
            "configuration": {"kind": "inline", "chunk_shapes": [edges, [100, 150]]}}});
        let values = write_ramp(folder.path().join("a"), &[rows, 250], &[1, 1], grid);
        assert_eq!(chunk_shape(&server, "a"), json!([192, 100]));
        assert!(read_back(&server, "a") == bytemuck::cast_slice::<_, u8>(&values));
    }
    let corner = key(&server, "a/c/1/2").ok().numbers::<i32>();
    assert_eq!((corner.len(), corner[49], corner[50], corner[800]), (19_200, 193 * 250, -1, -1));
}

#[test]
fn only_what_is_absent_is_not_found() {
    let (folder, outside) = (tempdir().unwrap(), tempdir().unwrap());
    // Its path looks like a chunk's key.
    let array = folder.path().join("c/0");
    write_group(folder.path().join("c"), json!({}));
    write_metadata(&array, &metadata("uint8", &[3 << 16], &[1 << 16], json!({"fill_value": 9})));
    put(array.join("c/1"), [1; 5]);
    put(outside.path().join("chunk"), [1; 1 << 16]);
    std::os::unix::fs::symlink(outside.path().join("chunk"), array.join("c/2")).unwrap();
    let server = Server::on(&folder, &[]);
    assert_eq!(key(&server, "c/0/c/0").ok().body, [9; 1 << 16]);
    for (header, is_compressed) in [("x-direct", false), ("x-forwarded-for", true)] {
        let headers = [("accept-encoding", "gzip"), (header, "127.0.0.1")];
        let reply = server.get_with("/v1/zarr/data/c/0/c/0", &headers).ok();
        assert_eq!(reply.headers.contains_key("content-encoding"), is_compressed);
    }
    key(&server, "c/0/c/1").refused(502, "c/0/c/1");
    key(&server, "c/0/c/2").refused(502, "--allow");
    for name in [
        ".zarray",
        ".zattrs",
        ".zgroup",
        ".zmetadata",
        "0",
        "c",
        "c/3",
        "c/00",
        "c/+0",
        "c/0/0",
        "c/18446744073709551615",
        "other/zarr.json",
        "c/zarr.json",
    ] {
        key(&server, &format!("c/0/{name}")).refused(404, "there is no");
    }
    key(&server, "c/c/0").refused(404, "there is no");
}

#[test]
fn head_and_range() {
    let folder = tempdir().unwrap();
    write_ramp(&folder, &[20_000], &[20_000], json!({}));
    let store = MockStore::start(&folder);
    let (server, target) = (Server::on(&store.url, &[]), "/v1/zarr/data/c/0");
    let head = |target| Reply::of(server.request(Method::HEAD, target));
    assert_eq!(head(target).ok().header("content-length"), "80000");
    assert_eq!(head("/v1/zarr/data/c/1").status, 404);
    assert!(store.take().iter().all(|seen| !seen.key.contains("c/")));
    let whole = server.get(target).ok();
    for (range, span) in
        [("4-11", 4..12), ("-8", 79_992..80_000), ("10-", 10..80_000), ("0-99999", 0..80_000)]
    {
        let headers = [("range", &*format!("bytes={range}")), ("accept-encoding", "gzip")];
        let part = server.get_with(target, &headers);
        assert_eq!(
            part.header("content-range"),
            format!("bytes {}-{}/80000", span.start, span.end - 1)
        );
        assert!(part.status == 206 && part.body == whole.body[span]);
    }
    let past = server.get_with(target, &[("range", "bytes=80000-")]);
    past.refused(416, "80000");
    assert_eq!(past.header("content-range"), "bytes */80000");
    let status =
        |name, value| server.get_with(target, &[("range", "bytes=0-3"), (name, value)]).status;
    assert_eq!(status("if-range", whole.header("etag")), 206);
    assert_eq!(status("if-range", "\"other\""), 200);
    assert_eq!(status("if-none-match", whole.header("etag")), 304);
    server.get_with(target, &[("range", "bytes=0-1,5-6")]).ok();
}

#[test]
fn a_group_lists_all_that_can_be_read_or_fails() {
    let folder = tempdir().unwrap();
    let array = metadata("int8", &[2], &[2], json!({}));
    for group in ["good", "good/inner", "mixed"] {
        write_group(folder.path().join(group), json!({}));
        write_metadata(folder.path().join(group).join("a"), &array);
    }
    put(folder.path().join("mixed/b/zarr.json"), "{");
    put(folder.path().join("bad/b/zarr.json"), "{");
    write_metadata(folder.path().join("odd/<b onclick=\"x\">"), &array);
    (0..2001).for_each(|n| write_metadata(folder.path().join(format!("many/{n}")), &array));
    let server = Server::on(&folder, &[]);
    let listed = |server, path| document(server, path)["consolidated_metadata"]["metadata"].take();
    let names =
        |path| listed(&server, path).as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(names("good"), ["a", "inner", "inner/a"]);
    assert_eq!(listed(&server, "good")["inner/a"], document(&server, "good/inner/a"));
    assert_eq!((names("mixed"), names("many").len()), (vec!["a".into()], 2001));
    assert!(key(&server, "mixed").ok().text().ends_with("utf-8>\n<a href=\"a\">a</a><br>\n"));
    assert!(key(&server, "odd/").ok().text().contains(">%3Cb onclick=%22x%22%3E</a>"));

    // Without consolidated metadata, a client asks for the group's own URL.
    let store = MockStore::start(&folder);
    let unlistable = Server::on(&store.url, &[]);
    assert!(listed(&server, "bad").is_null() && listed(&unlistable, "good").is_null());
    key(&server, "bad").refused(502, "bad/b/zarr.json");
    key(&unlistable, "good").refused(501, "cannot list");
}

#[test]
fn stored_chunks_pass_through_only_when_they_are_whole() {
    let folder = tempdir().unwrap();
    let server = Server::on(&folder, &["--max-age", "0"]);
    let gzip = json!({"name": "gzip", "configuration": {"level": 5}});
    let blosc = json!({"name": "blosc", "configuration": {"cname": "zstd", "clevel": 3,
        "shuffle": "bitshuffle", "typesize": 4, "blocksize": 0}});
    for (name, codecs) in [
        ("zstd", zstd_codecs()),
        ("gzip", json!([little(), gzip])),
        ("blosc", json!([little(), blosc])),
    ] {
        let (array, changes) = (folder.path().join(name), json!({"codecs": codecs}));
        // The last chunk is then shortened, and the second is absent.
        write_ramp(&array, &[50], &[50], changes.clone());
        let short = std::fs::read(array.join("c/0")).unwrap();
        let mut want = write_ramp(&array, &[40_050], &[20_000], changes);
        put(array.join("c/2"), short);
        std::fs::remove_file(array.join("c/1")).unwrap();
        want[20_000..40_000].fill(0);
        want.splice(40_000.., 1..=50);
        let stored = std::fs::read(array.join("c/0")).unwrap();
        assert_eq!(document(&server, name)["codecs"][1]["name"], name);
        assert!(read_back(&server, name) == bytemuck::cast_slice::<_, u8>(&want), "{name}");
        let decoded = server.metric("chunks_decoded_total");
        assert!(key(&server, &format!("{name}/c/0")).ok().body == stored, "{name}");
        assert_eq!(server.metric("chunks_decoded_total"), decoded);
        put(array.join("c/0"), &stored[..stored.len() / 2]);
        key(&server, &format!("{name}/c/0")).refused(502, &format!("{name}/c/0"));
    }
    let checked = json!([little(), gzip, {"name": "crc32c"}]);
    let cases = [(sharded(&[100, 200], zstd_codecs()), 2), (sharded(&[100, 200], checked), 1)];
    for (n, (codecs, count)) in cases.into_iter().enumerate() {
        let (name, changes) = (n.to_string(), json!({"codecs": codecs}));
        let want = write_ramp(folder.path().join(&name), &[250, 450], &[200, 400], changes);
        assert_eq!(document(&server, &name)["codecs"].as_array().unwrap().len(), count);
        let decoded = server.metric("chunks_decoded_total");
        assert!(read_back(&server, &name) == bytemuck::cast_slice::<_, u8>(&want));
        assert_eq!(server.metric("chunks_decoded_total") == decoded, count == 2);
    }
}

#[test]
fn masks_are_attributes_where_those_can_say_them() {
    let folder = tempdir().unwrap();
    let cf = json!({"fill_value": -9, "dimension_names": ["x"],
        "attributes": {"units": "m", "missing_value": [7, 8]}});
    write_ramp(folder.path().join("cf"), &[2], &[2], cf);
    let flags = "a: !core/ndarray-1.0.0 {data: [1, 2], datatype: int16, mask: [false, true]}";
    put(folder.path().join("flags.asdf"), asdf::head(flags));
    let server = Server::on(&folder, &[]);
    let attributes = json!({"units": "m", "missing_value": [8, -9], "_FillValue": 7});
    assert_eq!(document(&server, "cf")["attributes"], attributes);
    let decoded: Vec<f32> = read_back(&server, "flags.asdf/a")
        .as_chunks()
        .0
        .iter()
        .map(|&word| f32::from_le_bytes(word))
        .collect();
    assert!(decoded[0] == 1.0 && decoded[1].is_nan());
}

#[test]
fn the_anndata_view_keeps_what_the_zarr_view_joins() {
    let server = Server::on(concat!(env!("CARGO_MANIFEST_DIR"), "/samples/data"), &[]);
    let listed = |route: &str| {
        let mut root = server.get(&format!("/v1/{route}/data/cells.zarr/zarr.json")).ok().json();
        root["consolidated_metadata"]["metadata"].take()
    };
    let (joined, kept) = (listed("zarr"), listed("anndata"));
    let encoding = |document: &Value| document["attributes"]["encoding-type"].clone();
    assert_eq!([&joined["X"], &joined["obs/cell_type"]].map(encoding), ["array", "string-array"]);
    assert_eq!([&kept["X"], &kept["obs/cell_type"]].map(encoding), ["csr_matrix", "categorical"]);
    assert!(joined.get("X/indptr").is_none() && kept["X/indptr"]["shape"] == json!([601]));
    server.get("/v1/anndata/data/cells.zarr/X/c/0/0").refused(404, "there is no");
}

#[test]
fn version_2_attributes_take_their_version_3_spelling() {
    let folder = tempdir().unwrap();
    let write = |name: &str, dtype: &str, fill: Value, attributes: &str| {
        let array = json!({"zarr_format": 2, "shape": [2, 2], "chunks": [2, 2], "dtype": dtype,
            "fill_value": fill, "order": "C", "compressor": null, "filters": null});
        put(folder.path().join(name).join(".zarray"), array.to_string());
        put(folder.path().join(name).join(".zattrs"), attributes);
    };
    let named = r#"{"_ARRAY_DIMENSIONS": ["lat", "lon"], "limit": Infinity}"#;
    write("float", ">f4", json!(-2.0), named);
    write("integer", "<i2", json!(-99), named);
    write("zero", "<i2", json!(0), named);
    write("image/0", "<u2", json!(7), "{}");
    let axes = json!([{"name": "y", "type": "space"}, {"name": "x", "type": "space"}]);
    let image = json!({"axes": axes, "datasets": [{"path": "0"}]});
    let mut old =
        json!({"multiscales": [image], "omero": {"channels": [], "version": "0.4"}, "by": "me"});
    old["multiscales"][0]["version"] = "0.4".into();
    put(folder.path().join("image/.zgroup"), r#"{"zarr_format": 2}"#);
    put(folder.path().join("image/.zattrs"), old.to_string());
    let server = Server::on(&folder, &[]);
    let attributes = |path| document(&server, path)["attributes"].take();
    assert_eq!(attributes("float"), json!({"limit": "Infinity", "_FillValue": "AAAAAAAAAMA="}));
    assert_eq!(attributes("integer"), json!({"limit": "Infinity", "_FillValue": -99}));
    assert_eq!(attributes("zero"), json!({"limit": "Infinity"}));
    assert_eq!(attributes("image/0"), json!({}));
    assert_eq!(document(&server, "float")["dimension_names"], json!(["lat", "lon"]));
    assert_eq!(document(&server, "image/0")["dimension_names"], json!(["y", "x"]));
    let ome = json!({"version": "0.5", "multiscales": [image], "omero": {"channels": []}});
    let multiscales = &old["multiscales"];
    let want = json!({"by": "me", "ome": ome, "multiscales": multiscales, "omero": ome["omero"]});
    assert_eq!(attributes("image"), want);
}
