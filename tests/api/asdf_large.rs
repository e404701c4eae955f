//! ASDF blocks that are too large to fetch, or to hold, whole.

use std::io::Write;
use std::os::unix::fs::FileExt;

use md5::{Digest, Md5};
use reqwest::Method;
use tempfile::tempdir;

use crate::support::asdf::*;
use crate::support::*;

#[test]
fn a_cutout_of_an_uncompressed_image_fetches_under_five_percent() {
    for side in [4096_u64, 40_000] {
        let folder = tempdir().unwrap();
        let tree =
            ndarray("image", &format!("source: 0, datatype: uint32, shape: [{side}, {side}]"));
        let size = 4 * side * side;
        let start = [head(&tree), header(0, &[0; 4], size, size, [1; 16])].concat();
        // A sparse file, which holds only the cutout.
        let file = std::fs::File::create(folder.path().join("a.asdf")).unwrap();
        file.write_all_at(&start, 0).unwrap();
        file.set_len(start.len() as u64 + size).unwrap();
        let (corner, cutout) = (side - 150, (1..=10_000).collect::<Vec<u32>>());
        for (row, values) in (corner..).zip(cutout.chunks(100)) {
            let at = start.len() as u64 + 4 * (row * side + corner);
            file.write_all_at(bytemuck::cast_slice(values), at).unwrap();
        }
        let store = MockStore::start(&folder);
        let server = Server::on(&store.url, &[]);
        let target = "/v1/slice/data/a.asdf/image?format=raw&sel=-150:-50,-150:-50";
        assert_eq!(server.get(target).ok().numbers::<u32>(), cutout);
        let seen = store.take();
        let fetched: u64 = seen.iter().map(|seen| seen.bytes).sum();
        assert!(fetched < size / 20, "{fetched} of {size} bytes");
        assert!(seen.len() < 30, "{} requests", seen.len());
    }
}

/// Just over the least that is ever decoded as a stream, in rows of a mebibyte.
const ROWS: usize = 33;
const ROW: usize = 1 << 20;
const SMALL_MEMORY: [&str; 4] = ["--working-memory", "64MiB", "--cache-size", "0"];

/// Each row begins and ends with its number plus one.
fn rows() -> Vec<u8> {
    let mut data = vec![0; ROWS * ROW];
    for (row, number) in data.chunks_mut(ROW).zip(1..) {
        (row[0], row[ROW - 1]) = (number, number);
    }
    data
}

fn large_file(compression: &[u8; 4], stored: &[u8], md5: [u8; 16]) -> Vec<u8> {
    let tree = ndarray("a", &format!("source: 0, datatype: uint8, shape: [{ROWS}, {ROW}]"));
    let header = header(0, compression, stored.len() as u64, (ROWS * ROW) as u64, md5);
    [&head(&tree), &header, stored].concat()
}

fn lz4_frames<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let frame = |part: &[u8]| {
        let block = lz4_literals(part);
        let sizes = [(4 + block.len() as u32).to_be_bytes(), (part.len() as u32).to_le_bytes()];
        [sizes.concat(), block].concat()
    };
    parts.into_iter().map(frame).collect::<Vec<_>>().concat()
}

#[test]
fn a_block_larger_than_memory_is_decoded_once_for_all_its_slabs() {
    let (folder, data) = (tempdir().unwrap(), rows());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&data).unwrap();
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &SMALL_MEMORY);
    // Frames this small are not found one by one.
    let lz4 = lz4_frames(data.chunks(60_001));
    for (compression, stored) in
        [(b"zlib", zlib(&data)), (b"bzp2", bzip2.finish().unwrap()), (b"lz4\0", lz4)]
    {
        let name = format!("{}.asdf", compression[0] as char);
        put(folder.path().join(&name), large_file(compression, &stored, [0; 16]));
        let before = server.metric("decoded_bytes_total");
        assert!(server.get(&format!("/v1/slice/data/{name}/a?format=raw")).ok().body == data);
        assert_eq!(server.metric("decoded_bytes_total") - before, data.len() as f64);
    }
    let ends = server.get("/v1/slice/data/l.asdf/a?format=raw&sel=[32,4,4],[-1,0,1]").ok().body;
    assert_eq!(ends, [33, 33, 0, 5, 5, 0, 5, 5, 0]);
    let reversed = server.get("/v1/slice/data/l.asdf/a?format=raw&sel=::-1").ok().body;
    assert!(reversed.chunks(ROW).eq(data.chunks(ROW).rev()));
}

#[test]
fn damage_at_the_end_of_a_stream_fails_even_a_read_of_its_start() {
    let (folder, stored) = (tempdir().unwrap(), zlib(&rows()));
    let mut flipped = stored.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let cases = [
        ("good", large_file(b"zlib", &stored, Md5::digest(&stored).into()), ""),
        ("md5", large_file(b"zlib", &stored, [1; 16]), "MD5"),
        ("adler", large_file(b"zlib", &flipped, [0; 16]), "zlib cannot"),
        ("short", large_file(b"zlib", &stored[..stored.len() - 2], [0; 16]), "cut short"),
    ];
    let server = Server::on(&folder, &SMALL_MEMORY);
    for (name, content, words) in cases {
        put(folder.path().join(format!("{name}.asdf")), content);
        let reply = server.get(&format!("/v1/slice/data/{name}.asdf/a?format=raw&sel=0,0"));
        match words {
            "" => assert_eq!(reply.ok().body, [1]),
            _ => reply.refused(502, words),
        }
    }
    let long = server.request(Method::GET, "/v1/slice/data/adler.asdf/a?format=raw&sel=:20");
    let response = long.send().unwrap();
    assert!(response.status() == 502 || response.bytes().is_err());
}

#[test]
fn a_cutout_of_an_lz4_block_decodes_one_frame_and_check_verifies_them_all() {
    let (folder, data) = (tempdir().unwrap(), rows());
    let stored = lz4_frames(data.chunks(3_000_001));
    put(
        folder.path().join("good.asdf"),
        large_file(b"lz4\0", &stored, Md5::digest(&stored).into()),
    );
    put(folder.path().join("md5.asdf"), large_file(b"lz4\0", &stored, [1; 16]));
    let few = lz4_frames(data[..9 * ROW].chunks(3_000_001));
    put(folder.path().join("few.asdf"), large_file(b"lz4\0", &few, [0; 16]));
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &SMALL_MEMORY);
    assert_eq!(server.get("/v1/slice/data/good.asdf/a?format=raw&sel=20,:2").ok().body, [21, 0]);
    assert!(server.metric("decoded_bytes_total") <= 3.0 * ROW as f64);
    let fetched: u64 = store.take().iter().map(|seen| seen.bytes).sum();
    assert!(fetched < 5 * ROW as u64, "{fetched} bytes");
    server.get("/v1/slice/data/few.asdf/a?format=raw&sel=20,:2").refused(502, "cut short");

    let check = |name| hyperslab().arg("check").arg(folder.path().join(name)).output().unwrap();
    assert!(check("good.asdf").status.success());
    let failed = check("md5.asdf");
    let said = String::from_utf8([failed.stdout, failed.stderr].concat()).unwrap();
    assert!(!failed.status.success() && said.contains("MD5"), "{said}");
}

#[test]
fn every_view_of_an_lz4_block_is_right_whatever_the_sizes_of_its_frames() {
    let (folder, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let data: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(5 << 20).collect();
    let (mut rest, mut parts) = (&data[..], Vec::new());
    while !rest.is_empty() {
        let len = if parts.is_empty() { 300_001 } else { rng.usize(..900_000) };
        parts.push(rest.split_off(..len.min(rest.len())).unwrap());
    }
    // Shape, strides and offset: rows, a plane larger than a frame, Fortran order, and gaps.
    let views = [
        ([1, 700, 3001], [0, 6002, 2], 1001),
        ([2, 600, 2001], [2_401_200, 4002, 2], 0),
        ([3001, 7, 100], [2, 6002, 42_014], 70_000),
        ([2, 300, 1000], [2_000_000, 4002, 4], 6),
    ];
    let tree = views.iter().enumerate().map(|(n, (shape, strides, offset))| {
        let place = format!("shape: {shape:?}, strides: {strides:?}, offset: {offset}");
        ndarray(&format!("v{n}"), &format!("source: 0, datatype: uint16, {place}"))
    });
    let block = encoded_block(b"lz4\0", &lz4_frames(parts), data.len());
    put(folder.path().join("a.asdf"), file(&tree.collect::<String>(), &[block]));
    let server = Server::on(&folder, &[]);
    for (n, (shape, strides, offset)) in views.into_iter().enumerate() {
        let got = server.get(&format!("/v1/slice/data/a.asdf/v{n}?format=raw")).ok().body;
        assert_eq!(got.len(), 2 * shape.iter().product::<usize>());
        for (at, element) in got.chunks(2).enumerate() {
            let index = [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]];
            let start =
                offset + index[0] * strides[0] + index[1] * strides[1] + index[2] * strides[2];
            assert_eq!(element, &data[start..start + 2], "v{n} at {index:?}");
        }
    }
}
