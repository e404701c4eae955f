//! `hyperslab check`.

use std::ffi::OsStr;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::kerchunk::zarray;
use crate::support::*;

/// The lines that a check prints, sorted. It fails exactly if there are any.
#[track_caller]
fn problems(location: impl AsRef<OsStr>) -> Vec<String> {
    let output = hyperslab().arg("check").arg(location).output().unwrap();
    let mut lines: Vec<String> =
        str::from_utf8(&output.stdout).unwrap().lines().map(Into::into).collect();
    assert_eq!(output.status.code(), Some((!lines.is_empty()).into()), "{output:?}");
    lines.sort();
    lines
}

#[track_caller]
pub fn damaged_keys(location: impl AsRef<OsStr>) -> Vec<String> {
    problems(location).iter().map(|line| line.split(": ").next().unwrap().into()).collect()
}

fn halve(file: impl AsRef<Path>) {
    let bytes = std::fs::read(&file).unwrap();
    put(file, &bytes[..bytes.len() / 2]);
}

#[test]
fn every_damaged_key_is_listed_once() {
    let folder = tempdir().unwrap();
    let root = folder.path();
    write_ramp(root.join("chunks"), &[40, 40], &[10, 10], json!({"codecs": zstd_codecs()}));
    write_ramp(
        root.join("g/shards"),
        &[64],
        &[16],
        json!({"codecs": sharded(&[2], zstd_codecs())}),
    );
    write_ramp(root.join("scalar"), &[], &[], json!({}));
    write_ramp(root.join("torn"), &[4], &[2], json!({}));
    write_metadata(root.join("empty"), &metadata("int32", &[0, 5], &[1, 1], json!({})));
    std::fs::remove_file(root.join("chunks/c/1/1")).unwrap();
    std::os::unix::fs::symlink("..", root.join("g/up")).unwrap();
    assert_eq!(damaged_keys(root), [""; 0]);

    let cut = ["chunks/c/0/0", "chunks/c/0/1", "chunks/c/3/3", "g/shards/c/1", "g/shards/c/3"];
    let cut = [&cut[..], &["scalar/c", "torn/zarr.json"]].concat();
    std::fs::remove_file(root.join("g/up")).unwrap();
    cut.iter().for_each(|key| halve(root.join(key)));
    assert_eq!(damaged_keys(root), cut);
    assert_eq!(damaged_keys(root.join("g/shards")), ["c/1", "c/3"]);
}

#[test]
fn damage_in_the_padding_of_an_edge_chunk_is_found() {
    let folder = tempdir().unwrap();
    let (mut rng, len) = (fastrand::Rng::with_seed(1), 200_000);
    let values: Vec<i32> = (0..len).map(|_| rng.i32(0..1000)).collect();
    let array = |extent| metadata("int32", &[extent], &[len], json!({"codecs": zstd_codecs()}));
    write_array(&folder, &array(len), &values);
    write_metadata(&folder, &array(10));
    halve(folder.path().join("c/0"));
    assert_eq!(damaged_keys(folder.path()), ["c/0"]);
}

#[test]
fn a_huge_grid_costs_only_its_stored_chunks() {
    let folder = tempdir().unwrap();
    let (root, side) = (folder.path(), 2_000_000_000_u64);
    write_metadata(root.join("absent"), &metadata("uint8", &[side, side], &[2, 1], json!({})));
    write_metadata(root.join("v3"), &metadata("uint8", &[side, side], &[2, 1], json!({})));
    let mut v2 = zarray(0);
    (v2["shape"], v2["chunks"]) = (json!([side, side]), json!([2, 1]));
    let n5 = json!({"dimensions": [side, 3], "blockSize": [2, 1], "dataType": "uint8",
        "compression": {"type": "raw"}});
    put(root.join("n5/attributes.json"), n5.to_string());
    put(root.join("dotted/.zarray"), v2.to_string());
    put(root.join("nested/.zarray"), v2.to_string());
    put(
        root.join("refs.json"),
        json!({"a/.zarray": v2, "a/7.9": "ok", "a/8.9": ["gone.bin"]}).to_string(),
    );
    put(root.join("v3/c/5/5"), "ok");
    for key in ["v3/c/999999999/7", "v3/c/1000000000/7", "dotted/12.34", "nested/12/34", "n5/77/2"]
    {
        put(root.join(key), "long");
    }
    let want = ["dotted/12.34", "n5/77/2", "nested/12/34", "refs.json/a/8.9", "v3/c/999999999/7"];
    assert_eq!(damaged_keys(root), want);
}

#[test]
fn what_cannot_be_listed_is_not_called_sound() {
    let folder = tempdir().unwrap();
    write_group(&folder, json!({}));
    write_ramp(folder.path().join("a"), &[300], &[1], json!({}));
    write_metadata(folder.path().join("huge"), &metadata("uint8", &[1 << 50], &[1], json!({})));
    halve(folder.path().join("a/c/299"));
    let store = MockStore::start(&folder);
    assert!(problems(&store.url)[0].contains("cannot list"));
    assert!(problems(format!("{}/huge", store.url))[0].contains("max_chunks"));
    assert_eq!(damaged_keys(format!("{}/a", store.url)), ["c/299"]);
}

#[test]
fn nothing_to_check_is_a_failure() {
    let folder = tempdir().unwrap();
    for location in [folder.path().to_owned(), folder.path().join("typo")] {
        let output = hyperslab().arg("check").arg(location).output().unwrap();
        assert!(!output.status.success() && output.stderr.starts_with(b"error: there is no array"));
    }
}

#[test]
fn the_corpus_has_only_the_damage_that_it_declares() {
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(corpus().join("cases.json")).unwrap()).unwrap();
    let found = problems(corpus().join("data"));
    let broken: Vec<_> = cases.iter().filter(|case| case["expected"].is_null()).collect();
    let is_about = |line: &str, case: &Value| {
        let file = case["path"].as_str().unwrap().splitn(3, '/').take(2).collect::<Vec<_>>();
        line.contains(&file.join("/")) && line.contains(case["key"].as_str().unwrap_or_default())
    };
    for case in &broken {
        assert!(found.iter().any(|line| is_about(line, case)), "{case} is not in {found:#?}");
    }
    for line in &found {
        assert!(broken.iter().any(|case| is_about(line, case)), "{line}");
    }
}

#[test]
fn a_matrix_is_checked_as_arrays_and_as_a_matrix() {
    let folder = tempdir().unwrap();
    let write = |name: &str, values: &[i32]| {
        let document = metadata("int32", &[values.len() as u64], &[1], json!({"fill_value": -1}));
        write_array(folder.path().join(name), &document, values);
    };
    write_group(&folder, json!({"encoding-type": "csr_matrix", "shape": [2, 3]}));
    write("indptr", &[0, 2, 4]);
    write("data", &[5, 6, 7, 8]);
    write("indices", &[0, 1, 1, 2]);
    assert_eq!(damaged_keys(folder.path()), [""; 0]);
    write("indices", &[0, 1, 1, 3]);
    let found = problems(folder.path());
    assert!(found.len() == 1 && found[0].contains("indices"), "{found:?}");
    write("indices", &[0, 1, 1, 2]);
    ["data/c/0", "data/c/3"].iter().for_each(|key| halve(folder.path().join(key)));
    assert_eq!(damaged_keys(folder.path()), ["data/c/0", "data/c/3"]);
}

#[test]
fn the_checksum_of_a_block_that_is_read_by_ranges_is_verified() {
    use md5::Digest;

    let (folder, data) = (tempdir().unwrap(), vec![1_u8; 1 << 20]);
    let tree = "#ASDF 1.0.0\n%YAML 1.1\n%TAG ! tag:stsci.edu:asdf/\n--- !core/asdf-1.1.0\n\
        a: !core/ndarray-1.0.0 {source: 0, datatype: uint8, byteorder: big, shape: [1048576]}\n...\n";
    let sizes = (data.len() as u64).to_be_bytes().repeat(3);
    let header = [b"\xd3BLK\0\x30", &[0; 8][..], &sizes, &md5::Md5::digest(&data)].concat();
    let mut file = [tree.as_bytes(), &header, &data].concat();
    put(folder.path().join("f.asdf"), &file);
    assert_eq!(damaged_keys(folder.path()), [""; 0]);
    *file.last_mut().unwrap() = 2;
    put(folder.path().join("f.asdf"), &file);
    let found = problems(folder.path());
    assert!(found.len() == 1 && found[0].starts_with("f.asdf"), "{found:?}");
}

#[test]
fn a_target_that_is_newer_than_its_references_is_reported() {
    let folder = tempdir().unwrap();
    let array =
        json!({"zarr_format": 2, "shape": [2], "chunks": [1], "dtype": "|u1", "order": "C"});
    let references = json!({".zgroup": {"zarr_format": 2}, "a/.zarray": array,
        "a/0": ["kept.bin", 0, 1], "a/1": ["edited.bin", 0, 1]});
    let write = |name: &str, content: &str, minutes_ago: u64| {
        put(folder.path().join(name), content);
        let date = std::time::SystemTime::now() - std::time::Duration::from_secs(60 * minutes_ago);
        std::fs::File::open(folder.path().join(name)).unwrap().set_modified(date).unwrap();
    };
    write("refs.json", &references.to_string(), 5);
    ["kept.bin", "edited.bin"].into_iter().for_each(|name| write(name, "x", 9));
    assert_eq!(damaged_keys(folder.path()), [""; 0]);
    write("edited.bin", "y", 1);
    for location in ["", "refs.json", "refs.json/a"] {
        assert_eq!(damaged_keys(folder.path().join(location)), ["edited.bin"]);
    }
}
