//! Reference JSON written by hand. The corpus has what Kerchunk itself writes.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::*;

/// The `.zarray` of bytes in chunks of two, whose fill value is 99.
pub fn zarray(len: u64) -> Value {
    json!({"zarr_format": 2, "shape": [len], "chunks": [2], "dtype": "|u1", "fill_value": 99,
        "order": "C", "compressor": null, "filters": null})
}

/// A folder with `refs.json`, and `ramp.bin`, whose bytes count from 0.
fn folder_with(references: &Value) -> TempDir {
    let folder = tempdir().unwrap();
    put(folder.path().join("ramp.bin"), Vec::from_iter(0..=255));
    put(folder.path().join("refs.json"), references.to_string());
    folder
}

/// References to every file of a folder, which are packed into `all.bin` beside it.
fn pack(folder: &Path, keys: &[&str]) -> Value {
    let (mut packed, mut references) = (b"a header".to_vec(), json!({}));
    for &key in keys {
        let bytes = std::fs::read(folder.join(key)).unwrap();
        references[key] = json!(["all.bin", packed.len(), bytes.len()]);
        packed.extend(bytes);
    }
    put(folder.with_file_name("all.bin"), [&packed[..], b"a trailer"].concat());
    references
}

#[test]
fn every_kind_of_value_is_read_in_both_versions() {
    let references = json!({
        ".zgroup": r#"{"zarr_format": 2}"#, ".zattrs": {"title": "é"}, "a/.zarray": zarray(12),
        "a/0": ["ramp.bin", 10, 2], "a/1": "AB", "a/2": "base64:/wA=", "a/3": ["two.bin"],
        "a/5": ["./x/../ramp.bin", 254.0, 2],
    });
    for document in [references.clone(), json!({"version": 1, "refs": references})] {
        let folder = folder_with(&document);
        put(folder.path().join("two.bin"), [7, 8]);
        put(folder.path().join("bom.json"), format!("\u{feff}{document:#}").replace('\n', "\r\n"));
        put(folder.path().join("named.txt"), document.to_string());
        let want = json!([10, 11, 65, 66, 255, 0, 7, 8, 99, 99, 254, 255]);
        let server = Server::on(&folder, &[]);
        assert_eq!(server.values("refs.json/a"), want);
        assert_eq!(server.values("bom.json/a"), want);
        assert_eq!(Server::on(folder.path().join("named.txt"), &[]).values("a"), want);
        let node = server.get("/v1/nodes/data/refs.json").ok().json();
        assert_eq!(
            (&node["format"], &node["attributes"]["title"]),
            (&json!("kerchunk"), &json!("é"))
        );
        assert_eq!(node["children"][0]["name"], "a");
    }
}

#[test]
fn generators_and_templates_expand() {
    let folder = folder_with(&json!({
        "version": 1, "templates": {"u": "ramp", "f": "{{stem}}.bin"},
        "refs": {".zarray": zarray(10), "0": ["{{u}}.bin", 0, 2], "1": "xx"},
        "gen": [{"key": "{{i + j}}", "url": "{{f(stem=u)}}", "offset": "{{i * 10 + j}}", "length": "2",
            "dimensions": {"i": {"start": 3, "stop": 0, "step": -2}, "j": [0, 1]}}],
    }));
    let values = Server::on(&folder, &[]).values("refs.json");
    assert_eq!(values, json!([0, 1, 10, 11, 11, 12, 30, 31, 31, 32]));
}

#[test]
fn a_generator_past_the_limit_is_refused() {
    let folder = folder_with(&json!({"version": 1, "refs": {".zarray": zarray(2)}, "gen": [
        {"key": "{{i}}", "url": "ramp.bin", "dimensions": {"i": {"stop": i64::MAX}, "j": {"stop": 9}}},
    ]}));
    Server::on(&folder, &[]).get("/v1/slice/data/refs.json").refused(413, "max_metadata");
}

#[test]
fn a_bad_target_is_damage_and_never_fill() {
    let folder = folder_with(&json!({
        "a/.zarray": zarray(12), "a/0": ["gone.bin", 0, 2], "a/1": ["ramp.bin", 255, 2],
        "a/2": ["ramp.bin", 9000, 2], "a/3": "base64:!", "a/4": ["ramp.bin", i64::MAX, i64::MAX],
        "a/5": ["ramp.bin", 0, 1],
    }));
    let store = MockStore::start(&folder);
    for server in [Server::on(&folder, &[]), Server::on(&store.url, &[])] {
        for chunk in 0..6 {
            let reply = server.get(&format!("/v1/slice/data/refs.json/a?sel={}", 2 * chunk));
            reply.refused(502, &format!("refs.json/a/{chunk}: "));
        }
    }
}

#[test]
fn other_json_is_no_node_and_broken_references_say_why() {
    let folder = folder_with(&json!({"version": 1, "refs": {"main": "abc"}}));
    put(folder.path().join("large.json"), json!({"rows": vec![12345; 500_000]}).to_string());
    put(folder.path().join("empty.json"), "");
    put(folder.path().join("cut.json"), r#"{".zgroup": "{}", "a/0": ["ramp.b"#);
    put(folder.path().join("odd.json"), r#"{".zgroup": "{}", "a/0": ["ramp.bin", -1, 2]}"#);
    put(folder.path().join("new.json"), r#"{"version": 2, "refs": {".zgroup": "{}"}}"#);
    let server = Server::on(&folder, &["--max-metadata", "1MiB"]);
    for name in ["refs", "large", "empty"] {
        server.get(&format!("/v1/nodes/data/{name}.json")).refused(404, "no array or group");
    }
    server.get("/v1/nodes/data/cut.json").refused(502, "cut.json: it is not valid JSON");
    server.get("/v1/nodes/data/odd.json").refused(502, "'a/0' is neither");
    server.get("/v1/nodes/data/new.json").refused(501, "version 2");
}

#[test]
fn a_remote_chunk_takes_one_request_and_a_shard_one_more() {
    let folder = tempdir().unwrap();
    let codecs = json!({"codecs": sharded(&[4], zstd_codecs())});
    let values = write_ramp(folder.path().join("z/shards"), &[32], &[16], codecs);
    write_ramp(folder.path().join("z/plain"), &[32], &[16], json!({"codecs": zstd_codecs()}));
    let keys = ["shards/zarr.json", "shards/c/0", "shards/c/1", "plain/zarr.json", "plain/c/1"];
    let store = MockStore::start(&folder);
    let references = pack(&folder.path().join("z"), &keys).to_string();
    let local = tempdir().unwrap();
    let url = format!("{}/all.bin", store.url);
    put(local.path().join("refs.json"), references.replace("all.bin", &url));
    let server =
        Server::on(&local, &["--allow", &store.url, "--cache-size", "0", "--max-age", "1h"]);
    for (array, requests) in [("plain", 1), ("shards", 2), ("shards", 1)] {
        server.get(&format!("/v1/nodes/data/refs.json/{array}")).ok();
        store.take();
        assert_eq!(server.values(&format!("refs.json/{array}?sel=21")), 22);
        let seen = store.take();
        assert!(seen.len() == requests && seen.iter().all(|it| it.range.is_some()), "{seen:?}");
    }
    assert_eq!(server.values("refs.json/shards"), json!(values));
}

#[test]
fn rewritten_references_and_targets_show() {
    let references = |offset| json!({"g/a/.zarray": zarray(2), "g/a/0": ["ramp.bin", offset, 2]});
    let folder = folder_with(&references(4));
    let server = Server::on(&folder, &["--max-age", "50ms"]);
    assert_eq!(server.values("refs.json/g/a"), json!([4, 5]));
    put(folder.path().join("next"), references(0).to_string());
    std::fs::rename(folder.path().join("next"), folder.path().join("refs.json")).unwrap();
    eventually("the new references show", || server.values("refs.json/g/a") == json!([0, 1]));
    put(folder.path().join("ramp.bin"), [50, 51]);
    eventually("the new target shows", || server.values("refs.json/g/a") == json!([50, 51]));
}

#[test]
fn a_url_on_the_command_line_runs_through_the_file() {
    let folder = folder_with(&json!({"g/a/.zarray": zarray(2), "g/a/0": ["ramp.bin", 4, 2]}));
    let url = format!("{}/refs.json/g/a", MockStore::start(&folder).url);
    let output = hyperslab().args(["get", &url]).output().unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).expect("it prints JSON");
    assert_eq!(answer["data"], json!([4, 5]));
}
