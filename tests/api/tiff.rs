//! TIFF: other writers' files, files built here to be odd or damaged, and the cost of a remote COG.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

fn fixtures() -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tiff");
    let mut files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn name(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

/// A directory of bytes, whose tags are `LONG`, `DOUBLE` or text.
#[derive(Clone, Default)]
struct Page {
    tags: Vec<(u16, u16, Vec<u8>)>,
    segments: Vec<Vec<u8>>,
}

impl Page {
    /// One row in one strip.
    fn row(values: &[u8]) -> Self {
        let page = Self { segments: vec![values.into()], ..Self::default() };
        page.with(256, &[values.len() as u32]).with(257, &[1]).with(258, &[8])
    }

    fn tag(mut self, tag: u16, kind: u16, bytes: &[u8]) -> Self {
        self.tags.retain(|old| old.0 != tag);
        self.tags.push((tag, kind, bytes.into()));
        self
    }

    fn with(self, tag: u16, values: &[u32]) -> Self {
        self.tag(tag, 4, bytemuck::cast_slice(values))
    }

    fn doubles(self, tag: u16, values: &[f64]) -> Self {
        self.tag(tag, 12, bytemuck::cast_slice(values))
    }

    fn described(self, text: &str) -> Self {
        self.tag(270, 2, text.as_bytes())
    }
}

/// A little-endian file in the order of a COG: directories, their long values, then pixels.
fn tiff(pages: &[Page]) -> Vec<u8> {
    with_preamble(&[], pages)
}

/// The same, with `preamble` between the header and the first directory.
fn with_preamble(preamble: &[u8], pages: &[Page]) -> Vec<u8> {
    let first = 8 + preamble.len();
    let mut file = [b"II*\0", &(first as u32).to_le_bytes(), preamble].concat();
    let with_tables = |page: &Page, mut at: u32| {
        let counts: Vec<u32> = page.segments.iter().map(|bytes| bytes.len() as u32).collect();
        let place = |count: &u32| {
            at += count;
            if *count == 0 { 0 } else { at - count }
        };
        let mut all = Page::default().with(273, &counts.iter().map(place).collect::<Vec<_>>());
        all = all.with(279, &counts);
        page.tags.iter().fold(all, |all, (tag, kind, bytes)| all.tag(*tag, *kind, bytes))
    };
    let drafts: Vec<_> = pages.iter().map(|page| with_tables(page, 0)).collect();
    let directories = first + drafts.iter().map(|page| 6 + 12 * page.tags.len()).sum::<usize>();
    let long = drafts.iter().flat_map(|page| &page.tags).map(|tag| tag.2.len()).filter(|&n| n > 4);
    let data_start = directories + long.sum::<usize>();
    let (mut values, mut data) = (Vec::new(), Vec::new());
    for (n, page) in pages.iter().enumerate() {
        let tags = with_tables(page, (data_start + data.len()) as u32).tags;
        data.extend(page.segments.concat());
        file.extend((tags.len() as u16).to_le_bytes());
        for (tag, kind, mut bytes) in tags {
            let size = [(4, 4), (12, 8)].iter().find(|one| one.0 == kind).map_or(1, |one| one.1);
            file.extend([tag.to_le_bytes(), kind.to_le_bytes()].concat());
            file.extend((bytes.len() as u32 / size).to_le_bytes());
            if bytes.len() > 4 {
                file.extend(((directories + values.len()) as u32).to_le_bytes());
                values.extend(bytes);
            } else {
                bytes.resize(4, 0);
                file.extend(bytes);
            }
        }
        let next = if n + 1 < pages.len() { file.len() as u32 + 4 } else { 0 };
        file.extend(next.to_le_bytes());
    }
    [file, values, data].concat()
}

fn serve(files: &[(&str, Vec<u8>)]) -> (tempfile::TempDir, Server) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| put(folder.path().join(name), bytes));
    let server = Server::on(&folder, &["--max-age", "0s"]);
    (folder, server)
}

#[track_caller]
fn refused(bytes: Vec<u8>, status: u16, words: &str) {
    let (_folder, server) = serve(&[("bad.tif", bytes)]);
    let reply = server.get("/v1/slice/data/bad.tif/0/data");
    reply.refused(status, words);
    reply.refused(status, "bad.tif");
}

#[test]
fn every_codec_gives_the_values_that_were_written() {
    let files = fixtures();
    let server = Server::on(files[0].parent().unwrap(), &[]);
    for name in files.iter().map(|file| name(file)) {
        let target = format!("/v1/slice/data/{name}/0/data?decode=false&dtype=float64&format=raw");
        let values: Vec<f64> = server.get(&target).ok().numbers();
        let wanted = |n: usize| if name.starts_with("group") { n % 97 % 2 } else { n % 97 } as f64;
        let error = values.iter().enumerate().map(|(n, value)| (value - wanted(n)).abs());
        let slack = if matches!(name, "jpeg.tif" | "webp_lossy.tif") { 4.0 } else { 0.0 };
        assert!(values.len() >= 360 && error.sum::<f64>() <= slack * values.len() as f64, "{name}");
    }
}

#[test]
fn a_map_has_coordinates_packing_and_a_grid_mapping() {
    let server = Server::on(fixtures()[0].parent().unwrap(), &[]);
    assert_eq!(server.values("map.tif/0/data?sel=0,4:7"), json!([102.0, "NaN", 103.0]));
    assert_eq!(server.values("map.tif/0/data?at=x=691&at=y=869"), json!(111.5));
    assert_eq!(server.values("map.tif/0/y?sel=:2"), json!([885.0, 855.0]));
    assert_eq!(server.values("map.tif/1/x?sel=:2"), json!([630.0, 690.0]));
    let mapping = &server.get("/v1/nodes/data/map.tif/1/spatial_ref").ok().json()["attributes"];
    assert_eq!(mapping["grid_mapping_name"], "albers_conical_equal_area");
    assert_eq!(mapping["standard_parallel"], json!([29.5, 45.5]));
    assert_eq!(mapping["GeoTransform"], "600.0 60.0 0.0 900.0 0.0 -60.0");
}

#[test]
fn only_an_upright_map_whose_pages_agree_has_coordinates() {
    let mut matrix = [0.0; 16];
    (matrix[0], matrix[3], matrix[5], matrix[7]) = (2.0, 100.0, 3.0, 50.0);
    let upright = Page::row(&[1, 2]).doubles(34264, &matrix);
    matrix[3] = 200.0;
    let moved = Page::row(&[1, 2]).doubles(34264, &matrix);
    matrix[1] = 0.5;
    let (_folder, server) = serve(&[
        ("upright.tif", tiff(std::slice::from_ref(&upright))),
        ("apart.tif", tiff(&[upright, moved])),
        ("rotated.tif", tiff(&[Page::row(&[1, 2]).doubles(34264, &matrix)])),
    ]);
    assert_eq!(server.values("upright.tif/0/x"), json!([101.0, 103.0]));
    assert_eq!(server.values("upright.tif/0/y"), json!([51.5]));
    for name in ["apart", "rotated"] {
        assert_eq!(server.get(&format!("/v1/nodes/data/{name}.tif/0/x")).status, 404);
        assert_eq!(server.get(&format!("/v1/slice/data/{name}.tif/0/data?at=x=1")).status, 400);
    }
}

#[test]
fn samples_of_odd_widths_are_widened() {
    let one = |bits, format, bytes: &[u8]| {
        tiff(&[Page::row(bytes).with(256, &[2]).with(258, &[bits]).with(339, &[format])])
    };
    let (_folder, server) = serve(&[
        ("signed.tif", one(5, 2, &[0b1111_0011, 0b1100_0000])),
        ("wide.tif", one(36, 1, &[0x80, 0, 0, 0, 0x10, 0, 0, 0, 0x02])),
        ("float.tif", one(24, 3, &[0, 0x80, 0x3f, 0, 0x40, 0xc1])),
    ]);
    assert_eq!(server.values("signed.tif/0/data"), json!([[-2, 15]]));
    assert_eq!(server.values("wide.tif/0/data"), json!([[(1_u64 << 35) + 1, 2]]));
    assert_eq!(server.values("float.tif/0/data"), json!([[1.5, -5.0]]));
}

#[test]
fn a_predictor_means_nothing_without_compression() {
    let (_folder, server) = serve(&[("a.tif", tiff(&[Page::row(&[1, 2, 3]).with(317, &[2])]))]);
    assert_eq!(server.values("a.tif/0/data"), json!([[1, 2, 3]]));
}

#[test]
fn a_strip_may_be_padded_to_more_rows_than_the_image_has() {
    let page = Page { segments: vec![asdf::zlib(&[1, 2, 0, 0, 0, 0])], ..Page::row(&[0; 2]) };
    let strip = |rows| tiff(&[page.clone().with(259, &[8]).with(278, &[rows])]);
    let (_folder, server) = serve(&[("a.tif", strip(3))]);
    assert_eq!(server.values("a.tif/0/data"), json!([[1, 2]]));
    refused(strip(2), 502, "more than the expected");
}

#[test]
fn a_bottom_tile_may_lack_the_rows_below_the_image() {
    let tiles = Page { segments: vec![vec![1, 2], vec![3, 9]], ..Page::row(&[0; 3]) };
    let tiles = tiles.with(322, &[2]).with(323, &[50_000]);
    let (_folder, server) = serve(&[("a.tif", tiff(&[tiles]))]);
    assert_eq!(server.values("a.tif/0/data"), json!([[1, 2, 3]]));
}

#[test]
fn damage_and_absurd_counts_are_refused_with_the_name_of_the_file() {
    let page = || Page::row(&[1, 2, 3, 4, 5]);
    let sound = tiff(&[page()]);
    let patched = |at: usize, bytes: &[u8]| {
        let mut file = sound.clone();
        file[at..at + bytes.len()].copy_from_slice(bytes);
        file
    };
    let link = 10 + 12 * 5;
    refused(patched(link, &[8]), 502, "circle");
    refused(patched(link, &[0, 0, 1]), 502, "cut short");
    refused(patched(8, &[0xff, 0xff]), 502, "claims 65535 tags");
    refused(patched(14, &[0xff; 4]), 502, "cut short");
    refused(sound[..sound.len() - 1].into(), 502, "cut short");
    refused(sound[..6].into(), 502, "no directory");
    refused(tiff(&[page().with(279, &[4])]), 502, "4 bytes, not 5");
    refused(tiff(&[page().with(257, &[2]).with(278, &[1])]), 502, "has 1 values");
    refused(tiff(&[page().with(259, &[32773])]), 502, "decodes to");
    refused(tiff(&[page().with(259, &[8])]), 502, "zlib");
    refused(tiff(&[page().with(277, &[70_000])]), 502, "70000 samples");
    refused(tiff(&[page().with(322, &[0])]), 502, "no size");
    let vast = page().with(259, &[8]).with(256, &[u32::MAX]).with(257, &[u32::MAX]);
    let (_folder, server) = serve(&[("vast.tif", tiff(&[vast]))]);
    server.get("/v1/slice/data/vast.tif/0/data?sel=0,0").refused(413, "");
}

#[test]
fn directories_that_share_one_long_value_are_refused() {
    let mut pages = vec![Page::row(&[1]).with(330, &[0]); 400];
    pages[399].segments[0] = vec![0; 1 << 20];
    let mut file = tiff(&pages);
    let table = [1 << 18, file.len() as u32 - (1 << 20)];
    for directory in file[8..].chunks_mut(6 + 12 * 6).take(400) {
        directory[66..74].copy_from_slice(bytemuck::cast_slice(&table));
    }
    refused(file, 502, "far more bytes");
}

#[test]
fn what_is_not_read_is_named_and_hides_no_other_image() {
    let page = || Page::row(&[1, 2, 3]);
    refused(tiff(&[page().with(259, &[50002])]), 501, "JPEG XL");
    refused(tiff(&[page().with(259, &[8]).with(317, &[34892])]), 501, "predictor 34892");
    refused(tiff(&[page().with(259, &[7]).with(258, &[12])]), 501, "12-bit");
    refused(tiff(&[page().with(277, &[3]).with(258, &[5, 6, 5])]), 501, "BitsPerSample");
    let (_folder, server) =
        serve(&[("a.tif", tiff(&[page().with(259, &[6]), Page::row(&[7, 8, 9, 6])]))]);
    assert_eq!(server.values("a.tif/image1/0/data"), json!([[7, 8, 9, 6]]));
}

/// OME-XML for `planes` of `width` by 1, of which `places` lists the plane, file and directory.
fn ome(width: usize, planes: usize, places: &[(usize, &str, usize)]) -> String {
    let data = places.iter().map(|(z, file, ifd)| {
        let uuid = format!(r#"<UUID FileName="{file}">urn:uuid:{file}</UUID>"#);
        format!(r#"<TiffData FirstZ="{z}" IFD="{ifd}">{uuid}</TiffData>"#)
    });
    let sizes = format!(r#"SizeX="{width}" SizeY="1" SizeZ="{planes}" SizeC="1" SizeT="1""#);
    format!(
        r#"<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:a.tif">
        <Image><Pixels DimensionOrder="XYZCT" {sizes}>{}</Pixels></Image></OME>"#,
        data.collect::<String>()
    )
}

#[test]
fn ome_planes_come_from_companion_files_which_must_exist() {
    let places = [(0, "a.tif", 0), (1, "b.tif", 1), (3, "b.tif", 0)];
    let first = tiff(&[Page::row(&[1, 2]).described(&ome(2, 4, &places))]);
    let second = |last| tiff(&[Page::row(&[7, last]), Page::row(&[3, 4])]);
    let (folder, server) = serve(&[
        ("a.tif", first.clone()),
        ("renamed.tif", first),
        ("b.tif", second(8)),
        ("all.companion.ome", ome(2, 2, &[(0, "b.tif", 1), (1, "b.tif", 0)]).into()),
        ("short.companion.ome", ome(2, 2, &[(0, "b.tif", 1), (1, "b.tif", 2)]).into()),
        ("out.companion.ome", ome(2, 1, &[(0, "../b.tif", 0)]).into()),
    ]);
    for name in ["a.tif", "renamed.tif"] {
        let stack = server.values(&format!("{name}/0/data"));
        assert_eq!(stack, json!([[[1, 2]], [[3, 4]], [[0, 0]], [[7, 8]]]));
    }
    assert_eq!(server.values("all.companion.ome/0/data"), json!([[[3, 4]], [[7, 8]]]));
    server.get("/v1/slice/data/short.companion.ome/0/data").refused(502, "b.tif: it lacks");
    assert_eq!(server.get("/v1/slice/data/out.companion.ome/0/data").status, 403);

    put(folder.path().join("draft"), second(9));
    std::fs::rename(folder.path().join("draft"), folder.path().join("b.tif")).unwrap();
    assert_eq!(server.values("a.tif/0/data?sel=3"), json!([[7, 9]]));
    std::fs::remove_file(folder.path().join("b.tif")).unwrap();
    server.get("/v1/slice/data/a.tif/0/data").refused(502, "'b.tif', which does not exist");
}

#[test]
fn the_positions_of_a_renamed_micro_manager_stack_are_an_axis() {
    let image =
        |pages: [usize; 2]| ome(1, 2, &[(0, "old.tif", pages[0]), (1, "old.tif", pages[1])]);
    let (first, second) = (image([0, 1]), image([2, 3]));
    let xml = first.replace("</OME>", &second[second.find("<Image>").unwrap()..]);
    let mut pages = [1, 2, 3, 4].map(|value| Page::row(&[value]));
    pages[0] = Page::row(&[1]).described(&xml.replace(r#" UUID="urn:uuid:a.tif""#, ""));
    let summary = br#"{"MicroManagerVersion": "2.0", "Frames": 1}"#;
    let words = [54_773_648, 0, 0, 0, 0, 0, 2_355_492, summary.len() as u32];
    let preamble = [bytemuck::cast_slice(&words), &summary[..]].concat();
    let (_folder, server) = serve(&[("new.tif", with_preamble(&preamble, &pages))]);
    assert_eq!(server.values("new.tif/0/data?sel=position=1"), json!([[[3]], [[4]]]));
}

#[test]
fn each_plane_is_decoded_as_its_own_directory_says() {
    const WIDTH: usize = 128 * 1000;
    let packed = Page { segments: vec![[129, 5].repeat(1000)], ..Page::row(&[0; WIDTH]) };
    let reversed = Page::row(&[0x40; WIDTH]).with(266, &[2]);
    let xml = ome(WIDTH, 3, &[(0, "a.tif", 0), (1, "a.tif", 1), (2, "a.tif", 2)]);
    let pages = [Page::row(&[1; WIDTH]).described(&xml), packed.with(259, &[32773]), reversed];
    let (_folder, server) = serve(&[("a.tif", tiff(&pages))]);
    assert_eq!(server.values("a.tif/0/data?sel=:,0,-1"), json!([1, 5, 2]));
}

#[test]
fn deeply_nested_xml_does_not_exhaust_the_stack() {
    let xml = format!("<OME>{}{}</OME>", "<a>".repeat(200_000), "</a>".repeat(200_000));
    let (_folder, server) = serve(&[("a.tif", tiff(&[Page::row(&[1]).described(&xml)]))]);
    assert_eq!(server.values("a.tif/0/data"), json!([[1]]));
}

#[test]
fn a_window_of_a_remote_cog_takes_three_round_trips_and_then_one() {
    // The tables of 40,000 tiles reach well past the bytes that are read first.
    let level = |tiles: u32| {
        let segments = (0..tiles * tiles).map(|n| [129, n as u8].repeat(2)).collect();
        let page = Page { segments, ..Page::row(&[0]) }.with(259, &[32773]);
        page.with(256, &[16 * tiles]).with(257, &[16 * tiles]).with(322, &[16]).with(323, &[16])
    };
    let folder = tempfile::tempdir().unwrap();
    put(folder.path().join("cog.tif"), tiff(&[level(200), level(100).with(254, &[1])]));
    let store = MockStore::start(&folder);
    let server = Server::on(format!("{}/", store.url), &["--max-age", "1h"]);
    store.set(|_| Fault::Delay(Duration::from_millis(150)));
    store.take();
    let rounds = |row: u32| {
        let window =
            server.values(&format!("cog.tif/0/data?sel={0}:{1},0:48", 16 * row, 16 * row + 48));
        assert_eq!(window[47][47], ((row + 2) * 200 + 2) % 256);
        let seen = store.take();
        assert!(seen.iter().map(|seen| seen.bytes).sum::<u64>() < 250_000, "{seen:?}");
        seen.iter().map(|seen| seen.round).collect::<BTreeSet<_>>().len()
    };
    assert!(rounds(150) <= 3);
    assert_eq!(rounds(155), 1);
}

#[test]
fn no_damaged_byte_is_a_fault_of_the_server() {
    let (mut rng, folder) = (fastrand::Rng::with_seed(15), tempfile::tempdir().unwrap());
    let server = Server::on(&folder, &[]);
    for file in fixtures() {
        let sound = std::fs::read(&file).unwrap();
        for round in 0..60 {
            let mut bytes = sound.clone();
            for _ in 0..rng.usize(1..4) {
                // Directories mostly come first.
                let reach = if rng.bool() { bytes.len() } else { bytes.len().min(250) };
                bytes[rng.usize(..reach)] = [0, 1, 0xff, rng.u8(..)][rng.usize(..4)];
            }
            let name = format!("{round}-{}", name(&file));
            put(folder.path().join(&name), bytes);
            let reply =
                server.get(&format!("/v1/slice/data/{name}/0/data?sel=...,:20,:20&format=raw"));
            assert!(reply.status != 500 && reply.status < 503, "{name}: {}", reply.text());
        }
    }
    assert!(!server.log().contains("panicked"), "{}", server.log());
}
