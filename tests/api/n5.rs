//! N5: block headers, lz4-java's stream, and folders that only look like N5.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::asdf::lz4_literals;
use crate::support::*;

/// A `uint8` dataset of 2 rows by 3 columns, in blocks of 2 by 4.
fn write_dataset(folder: &Path, compression: Value, block: &[u8]) {
    let attributes = json!({
        "dimensions": [3, 2], "blockSize": [4, 2], "dataType": "uint8",
        "compression": compression, "axes": ["x", "y"], "note": "kept",
    });
    put(folder.join("attributes.json"), attributes.to_string());
    put(folder.join("0/0"), block);
}

/// `words` are the lengths, and in mode 1 the count after them.
fn block(mode: u8, words: &[u32], body: &[u8]) -> Vec<u8> {
    let words: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    [&[0, mode, 0, 2], &words[..], body].concat()
}

fn lz4_java(data: &[u8]) -> Vec<u8> {
    let part = |method: u8, stored: &[u8], data: &[u8]| {
        let sum = twox_hash::XxHash32::oneshot(0x9747_b28c, data) & 0x0fff_ffff;
        let words = [stored.len() as u32, data.len() as u32, if data.is_empty() { 0 } else { sum }];
        [b"LZ4Block", &[method][..], bytemuck::cast_slice(&words), stored].concat()
    };
    let (first, rest) = data.split_at(4);
    [part(0x26, &lz4_literals(first), first), part(0x16, rest, rest), part(0x16, &[], &[])].concat()
}

const VALUES: [u8; 6] = [1, 2, 3, 4, 5, 6];

#[test]
fn a_header_gives_its_block_its_shape() {
    let folder = tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    for (name, kind, content) in [
        ("truncated", "raw", block(0, &[3, 2], &VALUES)),
        ("padded", "raw", block(0, &[4, 2], &[1, 2, 3, 9, 4, 5, 6, 9])),
        ("counted", "raw", block(1, &[3, 2, 6], &VALUES)),
        ("lz4", "lz4", block(0, &[3, 2], &lz4_java(&VALUES))),
    ] {
        write_dataset(&folder.path().join(name), json!({"type": kind}), &content);
        assert_eq!(server.values(name), json!([[1, 2, 3], [4, 5, 6]]), "{name}");
    }
    let node = server.get("/v1/nodes/data/lz4").ok().json();
    assert_eq!((&node["format"], &node["dims"]), (&json!("n5"), &json!(["y", "x"])));
    assert_eq!(node["attributes"], json!({"axes": ["x", "y"], "note": "kept"}));
}

#[test]
fn damaged_and_foreign_blocks_are_named() {
    let folder = tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let mut flipped = lz4_java(&VALUES);
    flipped[23] ^= 1;
    let cases = [
        ("raw", block(0, &[3, 2], &VALUES[..5]), 502, "0/0: it holds 5 bytes"),
        ("raw", block(0, &[4, 2], &VALUES), 502, "0/0: it holds 6 bytes"),
        ("raw", block(0, &[2, 2], &VALUES[..4]), 502, "length 2"),
        ("raw", block(0, &[u32::MAX, 2], &VALUES), 502, "length 4294967295"),
        ("raw", block(0, &[3], &[]), 502, "cut short"),
        ("raw", block(1, &[3, 2, 5], &VALUES[..5]), 501, "variable length"),
        ("raw", block(2, &[], &[]), 501, "mode 2"),
        ("lz4", block(0, &[3, 2], &flipped), 502, "checksum"),
        ("lz4", block(0, &[3, 2], &lz4_java(&[0; 99])), 502, "more than"),
        ("jpeg", Vec::new(), 501, "jpeg"),
    ];
    for (n, (kind, content, status, words)) in cases.into_iter().enumerate() {
        write_dataset(&folder.path().join(n.to_string()), json!({"type": kind}), &content);
        server.get(&format!("/v1/slice/data/{n}")).refused(status, words);
    }
}

#[test]
fn an_unrelated_attributes_file_leaves_its_folder_readable() {
    let folder = tempdir().unwrap();
    let unrelated = ["[1, 2]", "not JSON", "", r#"{"dimensions": "3x4 m", "dataType": "survey"}"#];
    for (n, content) in unrelated.into_iter().enumerate() {
        put(folder.path().join(format!("{n}/attributes.json")), content);
        write_ramp(folder.path().join(format!("{n}/a")), &[2], &[2], json!({}));
    }
    let server = Server::on(&folder, &[]);
    for (n, content) in unrelated.into_iter().enumerate() {
        let node = server.get(&format!("/v1/nodes/data/{n}")).ok().json();
        assert_eq!(node["children"][0]["name"], "a", "{content}");
    }
    put(folder.path().join("cut/attributes.json"), r#"{"dimensions": [3], "blockSize": [3"#);
    server.get("/v1/nodes/data/cut").refused(502, "cut/attributes.json");
}

#[test]
fn a_block_that_lz4_java_wrote() {
    // These values through `LZ4BlockOutputStream`, in blocks of 128 bytes, some left uncompressed.
    let values = (0..200_u32).map(|n| if n < 100 { n / 10 } else { n * n * 31 } as u16);
    let folder = tempdir().unwrap();
    let attributes = json!({"dimensions": [20, 10], "blockSize": [20, 10], "dataType": "uint16",
        "compression": {"type": "lz4", "blockSize": 128}});
    put(folder.path().join("a/attributes.json"), attributes.to_string());
    put(folder.path().join("a/0/0"), include_bytes!("../fixtures/lz4-java.n5-block"));
    let reply = Server::on(&folder, &[]).get("/v1/slice/data/a?format=raw").ok();
    assert!(reply.numbers::<u16>().into_iter().eq(values));
}
