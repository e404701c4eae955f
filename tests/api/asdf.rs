//! ASDF: the tree, the ways of finding blocks, views, and damage.

use std::io::Write;

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::asdf::*;
use crate::support::*;

fn serve(files: &[(&str, Vec<u8>)]) -> (TempDir, Server) {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, content)| put(folder.path().join(name), content));
    let server = Server::on(&folder, &[]);
    (folder, server)
}

fn node(server: &Server, path: &str) -> Value {
    server.get(&format!("/v1/nodes/data/{path}")).ok().json()
}

fn slice(server: &Server, path: &str) -> Reply {
    server.get(&format!("/v1/slice/data/{path}"))
}

fn bytes(name: &str, source: impl std::fmt::Display, len: usize) -> String {
    ndarray(name, &format!("source: {source}, datatype: uint8, shape: [{len}]"))
}

#[test]
fn the_tree_is_yaml_1_1_and_becomes_attributes() {
    let tree = "
base: &base {gain: 1.5e+3, mode: fast, flags: [yes, Off, ~, 'no', !!str 12, y]}
merged: {<<: [*base, {mode: slow, extra: 1}], gain: -.inf}
numbers: [017, 0x1F, 0b11, 1_000, 1:30, 1e3, 09, .5, 18446744073709551615, 2020-01-01, .]
complex: !core/complex-1.0.0 (1e-3-2j)
ordered: !!omap [b: 1, a: 2]
loop: &loop {self: *loop, 7: seven}
visits: !<tag:example.org:visits-1.0.0>
- first
- a/b: !core/ndarray-1.0.0 [[1, 2], [3, 4.5]]
  filter: F158";
    let crlf = String::from_utf8(head(tree)).unwrap().replace('\n', "\r\n");
    let (_folder, server) = serve(&[("a.asdf", head(tree)), ("crlf.asdf", crlf.into())]);
    let flags = json!([true, false, null, "no", "12", "y"]);
    let expected = json!({
        "$tag": "tag:stsci.edu:asdf/core/asdf-1.1.0",
        "base": {"gain": 1500.0, "mode": "fast", "flags": flags},
        "merged": {"gain": "-Infinity", "mode": "fast", "flags": flags, "extra": 1},
        "numbers": [15, 31, 3, 1000, 90, "1e3", "09", 0.5, u64::MAX, "2020-01-01", "."],
        "complex": [0.001, -2.0],
        "ordered": {"b": 1, "a": 2},
        "loop": {"self": null, "7": "seven"},
    });
    for file in ["a.asdf", "crlf.asdf"] {
        assert_eq!(node(&server, file)["attributes"], expected);
        assert_eq!(node(&server, &format!("{file}/visits"))["attributes"], json!({"0": "first"}));
        assert_eq!(node(&server, &format!("{file}/visits/1"))["attributes"]["filter"], "F158");
        let values = server.values(&format!("{file}/visits/1/a%252Fb"));
        assert_eq!(values, json!([[1.0, 2.0], [3.0, 4.5]]));
    }
}

#[test]
fn trees_past_a_limit_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let laughs = "a0: &a0 x\n".to_owned() + &(1..30).map(level).collect::<String>();
    let wide = "a: !core/ndarray-1.0.0 {datatype: [ascii, 16000000], data: [%]}";
    let (folder, server) = serve(&[
        ("laughs.asdf", head(&laughs)),
        ("deep.asdf", head(&format!("a: {}", "[".repeat(100_000)))),
        ("steps.asdf", head(&format!("a:\n{}x", "- ".repeat(100_000)))),
        ("wide.asdf", head(&wide.replace('%', &"x,".repeat(1000)))),
        ("many.asdf", head(&format!("a: [{}]", "1,".repeat(1000)))),
    ]);
    slice(&server, "laughs.asdf").refused(413, "aliases");
    slice(&server, "deep.asdf").refused(413, "nested");
    slice(&server, "steps.asdf").refused(413, "nested");
    slice(&server, "wide.asdf/a").refused(413, "max_metadata");
    let strict = Server::on(&folder, &["--max-metadata", "64KiB"]);
    slice(&strict, "many.asdf").refused(413, "512 items");
    slice(&strict, "deep.asdf").refused(413, "max_metadata");
}

#[test]
fn a_bad_array_is_named_and_hides_no_other() {
    let array = |name, members: &str| ndarray(name, &format!("source: 0, {members}"));
    let cases = [
        (array("long", "datatype: uint8, shape: [5]"), 502, "bytes 0 to 5"),
        (array("before", "datatype: uint8, shape: [2], strides: [-1]"), 502, "bytes -1 to"),
        (array("far", "datatype: uint8, shape: [3], strides: [9223372036854775807]"), 502, "needs"),
        (array("vast", "datatype: int64, shape: [4294967296, 4294967296]"), 413, "2^61"),
        (array("quad", "datatype: float128, shape: [1]"), 501, "float128"),
        (array("masked", "datatype: uint8, shape: [4], mask: [1, 0]"), 502, "mask"),
        (bytes("absent", 3, 1), 502, "block 3"),
        (bytes("foreign", 1, 1), 501, "zstd"),
        (bytes("flipped", 2, 4), 502, "MD5"),
        (bytes("lost", "lost.asdf", 1), 502, "lost.asdf"),
        (bytes("outside", "../other.asdf", 1), 403, "--allow"),
        (ndarray("ragged", "data: [[1, 2], [3]]"), 502, "list of 2"),
        (ndarray("wrapped", "data: [300], datatype: uint8"), 502, "300"),
    ];
    let tree = cases.iter().map(|case| &*case.0).collect::<String>() + &bytes("good", 0, 4);
    let mut flipped = block(&[1, 2, 3, 4]);
    flipped[55] ^= 1;
    let blocks = [block(&[1, 2, 3, 4]), encoded_block(b"zstd", &[0], 1), flipped];
    let (_folder, server) = serve(&[("a.asdf", file(&tree, &blocks))]);
    assert_eq!(server.values("a.asdf/good"), json!([1, 2, 3, 4]));
    assert_eq!(node(&server, "a.asdf")["children"].as_array().unwrap().len(), cases.len() + 1);
    for (entry, status, words) in cases {
        let name = entry.split(':').next().unwrap();
        slice(&server, &format!("a.asdf/{name}")).refused(status, words);
    }
}

#[test]
fn no_cut_or_flipped_byte_of_the_blocks_gives_a_wrong_value() {
    let tree = bytes("a", 0, 3) + &bytes("b", 1, 3) + &bytes("c", -1, 3);
    let blocks = [block(&[1; 3]), encoded_block(b"zlib", &zlib(&[2; 3]), 3), block(&[3; 3])];
    let (start, whole) = (head(&tree).len(), [head(&tree), blocks.concat()].concat());
    let mut files = Vec::new();
    for at in start..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x20;
        files.push((format!("flipped{at}.asdf"), flipped));
        // A file that ends between two blocks simply has another last block.
        if !whole[at..].starts_with(b"\xd3BLK") {
            files.push((format!("cut{at}.asdf"), whole[..at].into()));
        }
    }
    let named: Vec<_> = files.iter().map(|(name, content)| (&**name, content.clone())).collect();
    let (_folder, server) = serve(&named);
    for (file, _) in named {
        for (name, value) in [("a", 1), ("b", 2), ("c", 3)] {
            let reply = slice(&server, &format!("{file}/{name}?format=raw"));
            match reply.status {
                200 => assert_eq!(reply.body, [value; 3], "{file}/{name}"),
                501 => reply.refused(501, "compress"),
                413 => reply.refused(413, "max_decoded"),
                _ => reply.refused(502, file),
            }
        }
    }
}

#[test]
fn the_block_index_saves_round_trips_and_is_never_believed() {
    const COUNT: usize = 40;
    let tree: String = (0..COUNT).map(|n| bytes(&format!("a{n}"), n, 300_000)).collect();
    let unhashed = |n| [header(0, &[0; 4], 300_000, 300_000, [0; 16]), vec![n as u8; 300_000]];
    let blocks: Vec<_> = (0..COUNT).map(|n| unhashed(n).concat()).collect();
    let folder = tempdir().unwrap();
    let files = [
        ("good", file(&tree, &blocks)),
        ("none", [head(&tree), blocks.concat()].concat()),
        ("shifted", indexed(&tree, &blocks, |all| all.iter_mut().for_each(|at| *at -= 9))),
        ("gapped", indexed(&tree, &blocks, |all| _ = all.remove(7))),
    ];
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &[]);
    for (name, content) in files {
        put(folder.path().join(format!("{name}.asdf")), content);
        for n in [0, 8, COUNT - 1] {
            assert_eq!(server.values(&format!("{name}.asdf/a{n}?sel=-1")), n, "{name}");
        }
        let seen = store.take();
        let ranges = seen.iter().filter_map(|seen| seen.range.as_ref().map(|_| seen.bytes));
        // Only with the index is it known that a header is all that a request need fetch.
        assert_eq!(
            ranges.filter(|&bytes| bytes == 54).count() >= 30,
            name == "good" || name == "gapped"
        );
    }
}

#[test]
fn views_agree_with_a_naive_reader() {
    let data: Vec<u8> =
        (0..600_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let shape = [20, 30, 40];
    let views: [(i64, [i64; 3]); 4] = [
        (0, [2, 40, 1200]),
        (599_990, [-24_000, -400, -6]),
        (70_001, [0, 9000, -1000]),
        (3, [7000, 7001, 2]),
    ];
    let entry = |(n, (offset, strides)): (usize, &(i64, [i64; 3]))| {
        let (source, shape) = (n % 2, format!("{shape:?}"));
        let members = format!(
            "source: {source}, datatype: int16, shape: {shape}, offset: {offset}, strides: {strides:?}"
        );
        ndarray(&format!("v{n}"), &members)
    };
    let views = [views, [views[1], views[2], views[3], views[0]]].concat();
    let tree: String = views.iter().enumerate().map(entry).collect();
    let blocks = [block(&data), encoded_block(b"zlib", &zlib(&data), data.len())];
    let (folder, local) = serve(&[("a.asdf", file(&tree, &blocks))]);
    let remote = Server::on(MockStore::start(&folder).url, &[]);
    let mut rng = fastrand::Rng::with_seed(1);
    for (n, (offset, [a, b, c])) in views.into_iter().enumerate() {
        let address = |i: i64| (offset + i / 1200 * a + i / 40 % 30 * b + i % 40 * c) as usize;
        let packed: Vec<u8> = (0..24_000).flat_map(|i| &data[address(i)..][..2]).copied().collect();
        for server in [&local, &remote].repeat(8) {
            let (sel, indices) = draw_selection(&mut rng, &shape);
            let got = slice(server, &format!("a.asdf/v{n}?format=raw&sel={sel}")).ok().body;
            assert!(got == select(&packed, 2, &shape, &indices), "v{n} {sel}");
        }
    }
}

#[test]
fn masks_are_values_arrays_or_nulls() {
    let masked = |name, mask: &str| {
        ndarray(name, &format!("source: 0, datatype: uint8, shape: [2, 2], mask: {mask}"))
    };
    let column = "!core/ndarray-1.1.0 {source: 1, datatype: bool8, byteorder: big, shape: [2, 1]}";
    let tree = masked("value", "3")
        + &masked("row", "!core/ndarray-1.1.0 [true, false]")
        + &masked("column", column)
        + &masked("never", "-999")
        + &ndarray("nulls", "data: [1.5, null]");
    let (_folder, server) =
        serve(&[("a.asdf", file(&tree, &[block(&[1, 2, 3, 4]), block(&[0, 1])]))]);
    assert_eq!(server.values("a.asdf/value"), json!([[1.0, 2.0], ["NaN", 4.0]]));
    assert_eq!(server.values("a.asdf/row"), json!([["NaN", 2.0], ["NaN", 4.0]]));
    assert_eq!(server.values("a.asdf/column"), json!([[1.0, 2.0], ["NaN", "NaN"]]));
    assert_eq!(server.values("a.asdf/never"), json!([[1, 2], [3, 4]]));
    assert_eq!(server.values("a.asdf/nulls"), json!([1.5, "NaN"]));
    assert_eq!(server.values("a.asdf/value?decode=false"), json!([[1, 2], [3, 4]]));
}

#[test]
fn a_stream_is_read_while_it_grows_and_a_new_file_is_never_read_as_the_old() {
    let tree = ndarray("rows", "source: -1, datatype: uint8, shape: ['*', 2]");
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.asdf");
    put(&path, [head(&tree), header(1, &[0; 4], 0, 0, [0; 16]), vec![1, 2, 3]].concat());
    let server = Server::on(&folder, &["--cache-size", "0"]);
    assert_eq!(server.values("a.asdf/rows"), json!([[1, 2]]));

    std::fs::File::options().append(true).open(&path).unwrap().write_all(&[4]).unwrap();
    eventually("the new row shows", || server.values("a.asdf/rows") == json!([[1, 2], [3, 4]]));

    put(
        &path,
        file(&(bytes("other", 0, 9) + &bytes("rows", 1, 1)), &[block(&[7; 9]), block(&[8])]),
    );
    assert_eq!(slice(&server, "a.asdf/rows?format=raw").ok().body, [8]);
}

#[test]
fn tags_are_kept_and_columns_have_names() {
    let folder = tempdir().unwrap();
    let tree = "wcs: !transform/gnomonic-1.2.0 {inner: !<asdf://x/y-1.0> {}, plain: !!map {}}
table: !<tag:astropy.org:astropy/table/table-1.3.0>
  colnames: [id, flux]
  columns:
  - !table/column-1.2.0 {name: id, unit: m, data: !core/ndarray-1.1.0 [7, null]}
  - !unit/quantity-1.3.0 {unit: Jy, value: !core/ndarray-1.1.0 [1.5, 2.5]}
core: !core/table-1.0.0
  columns: [!core/column-1.0.0 {name: a/b, data: !core/ndarray-1.1.0 [3]}]
records: !core/ndarray-1.1.0
  {source: 0, byteorder: little, shape: [2], datatype:
    [{name: id, datatype: uint8}, {name: band, datatype: int16, byteorder: big, shape: [2]}]}";
    let records = block(&[1, 0, 2, 0, 3, 4, 0, 5, 1, 0]);
    put(folder.path().join("a.asdf"), [head(tree), records].concat());
    let server = Server::on(&folder, &[]);
    let tag = "tag:stsci.edu:asdf/transform/gnomonic-1.2.0";
    let wcs = json!({"$tag": tag, "inner": {"$tag": "asdf://x/y-1.0"}, "plain": {}});
    assert_eq!(node(&server, "a.asdf")["attributes"]["wcs"], wcs);
    assert_eq!(server.values("a.asdf/table/id"), json!([7.0, "NaN"]));
    assert_eq!(node(&server, "a.asdf/table/id")["attributes"]["units"], "m");
    assert_eq!(server.values("a.asdf/table/flux"), json!([1.5, 2.5]));
    assert_eq!(server.values("a.asdf/core/a%252Fb"), json!([3]));
    assert_eq!(server.values("a.asdf/records/id"), json!([1, 4]));
    assert_eq!(server.values("a.asdf/records/band?sel=::-1"), json!([[5, 256], [2, 3]]));
    server.get("/v1/slice/data/a.asdf/records/other").refused(404, "records/other");
}
