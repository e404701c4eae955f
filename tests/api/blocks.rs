//! `/v1/blocks`: the blocks tile the result, and share no chunk.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

fn all_blocks(server: &Server, target: &str) -> Vec<Value> {
    let (mut blocks, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = server.get(&format!("{target}{cursor}")).ok().json();
        blocks.extend(page["blocks"].as_array().unwrap().clone());
        let Some(next) = page["next"].as_str() else { return blocks };
        cursor = format!("&cursor={next}");
    }
}

fn numbers(list: &Value) -> Vec<u64> {
    serde_json::from_value(list.clone()).unwrap()
}

#[test]
fn blocks_cover_a_selection_once_and_share_no_chunk() {
    let (folder, mut rng, shape) = (tempdir().unwrap(), Rng::with_seed(4), [30, 17, 22]);
    let uneven = json!({"chunk_grid": {"name": "rectilinear", "configuration":
        {"kind": "inline", "chunk_shapes": [[3, 11, [4, 4]], 9, [1, 12, 30]]}}});
    let shards = json!({"codecs": sharded(&[5, 6, 8], zstd_codecs())});
    write_ramp(folder.path().join("0"), &shape, &[7, 6, 10], json!({}));
    write_ramp(folder.path().join("1"), &shape, &[7, 6, 10], uneven);
    write_ramp(folder.path().join("2"), &shape, &[10, 12, 16], shards);
    let server = Server::on(&folder, &[]);
    for turn in 0..60 {
        let (sel, size) = (draw_selection(&mut rng, &shape).0, 1 << rng.u8(0..14));
        let route = |route: &str, sel: &str| format!("/v1/{route}/data/{}?sel={sel}", turn % 3);
        let read = |sel: &str| server.get(&(route("slice", sel) + "&format=raw")).ok().body;
        let (whole, plan) = (read(&sel), server.get(&route("plan", &sel)).ok().json());
        let offsets: Vec<u32> = (0..whole.len() as u32 / 4).collect();
        let (mut covered, mut chunks) = (Vec::<u8>::new(), HashSet::new());
        for block in all_blocks(&server, &format!("{}&size={size}&limit=7", route("blocks", &sel)))
        {
            let own = block["sel"].as_str().unwrap();
            let spans = numbers(&block["offset"]).into_iter().zip(numbers(&block["shape"]));
            let indices: Vec<_> =
                spans.map(|(start, len)| (start..start + len).collect()).collect();
            let part = |all: &[u8]| select(all, 4, &numbers(&plan["shape"]), &indices);
            assert_eq!(read(own), part(&whole), "{sel}: {block}");
            covered.extend(part(bytemuck::cast_slice(&offsets)));
            let cost = server.get(&route("plan", own)).ok().json();
            assert_eq!(cost["shape"], block["shape"]);
            for chunk in cost["chunks"].as_array().unwrap() {
                assert!(chunks.insert(chunk["index"].to_string()), "{sel}: {chunk} is read twice");
            }
            if turn % 3 == 0 && !sel.contains('[') {
                assert!(cost["bytes_to_return"].as_u64().unwrap() <= size.max(4 * 7 * 6 * 10));
            }
        }
        let mut covered: Vec<u32> = covered.chunks(4).map(bytemuck::pod_read_unaligned).collect();
        covered.sort_unstable();
        assert_eq!(covered, offsets, "{sel}");
    }
}

#[test]
fn a_page_of_a_huge_grid_comes_at_once() {
    let folder = tempdir().unwrap();
    let far = 1_u64 << 50;
    write_metadata(folder.path().join("a"), &metadata("int16", &[far, 100], &[8, 10], json!({})));
    write_metadata(folder.path().join("scalar"), &metadata("int16", &[], &[], json!({})));
    let server = Server::on(&folder, &[]);
    let get = |query: &str| server.get(&format!("/v1/blocks/data/{query}"));
    let first = get("a?sel=3:&size=4KiB&limit=2").ok().json();
    assert_eq!(
        first["blocks"],
        json!([{"sel": "3:16,0:100", "offset": [0, 0], "shape": [13, 100]},
               {"sel": "16:32,0:100", "offset": [13, 0], "shape": [16, 100]}])
    );
    assert_eq!((&first["shape"], &first["next"]), (&json!([far - 3, 100]), &json!("29.0")));
    let last = get(&format!("a?size=4KiB&cursor={}.0", far - 16)).ok().json();
    assert_eq!((&last["blocks"][0]["shape"], &last["next"]), (&json!([16, 100]), &Value::Null));
    assert_eq!(get("a?sel=0:0").ok().json()["blocks"], json!([]));
    assert_eq!(
        get("scalar").ok().json()["blocks"],
        json!([{"sel": "", "offset": [], "shape": []}])
    );
    for cursor in ["1.0", "0", "0.100", "x"] {
        get(&format!("a?cursor={cursor}")).refused(400, "cursor");
    }
    get("a?size=0").refused(400, "size");
    get("a?size=big").refused(400, "size");
    get("a?format=npy").refused(400, "format");
}
