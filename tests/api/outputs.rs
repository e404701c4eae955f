//! Tables, pictures, sparse entries, negotiation and compression.

use std::io::{Cursor, Read};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::*;

fn slice(server: &Server, path_and_query: &str) -> Reply {
    server.get(&format!("/v1/slice/data/{path_and_query}"))
}

fn write<T: bytemuck::Pod>(folder: &TempDir, name: &str, dtype: &str, shape: &[u64], values: &[T]) {
    write_array(folder.path().join(name), &metadata(dtype, shape, shape, json!({})), values);
}

fn csv_rows(reply: Reply) -> Vec<Vec<i64>> {
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect();
    reply.ok().text().lines().skip(1).map(row).collect()
}

/// The rows of a table of indices and `int32` values.
fn arrow_rows(reply: Reply) -> Vec<Vec<i64>> {
    let mut rows = Vec::new();
    for batch in arrow_ipc::reader::StreamReader::try_new(&reply.ok().body[..], None).unwrap() {
        let batch = batch.unwrap();
        let (values, labels) = batch.columns().split_last().unwrap();
        rows.extend((0..batch.num_rows()).map(|row| {
            let labels = labels.iter().map(|column| column.as_primitive::<Int64Type>().value(row));
            labels.chain([values.as_primitive::<Int32Type>().value(row).into()]).collect()
        }));
    }
    rows
}

#[test]
fn tables_have_a_row_for_each_element() {
    let (folder, mut rng, shape) = (tempdir().unwrap(), Rng::with_seed(5), [23, 31, 47]);
    write_ramp(folder.path().join("a"), &shape, &[5, 16, 20], json!({}));
    let server = Server::on(&folder, &[]);
    for turn in 0..30 {
        let (mut terms, mut want) = (Vec::new(), vec![vec![0]]);
        for len in shape {
            let (term, indices) = match turn {
                0 => (":".into(), vec![(0..len).collect()]),
                _ => draw_selection(&mut rng, &[len]),
            };
            // A row's last cell is the element's offset so far.
            let extended = |row: &Vec<i64>, index: u64| {
                let (offset, labels) = row.split_last().unwrap();
                let label = term.contains([':', '[']).then_some(index as i64);
                [labels, label.as_slice(), &[offset * len as i64 + index as i64]].concat()
            };
            want =
                want.iter().flat_map(|row| indices[0].iter().map(|&n| extended(row, n))).collect();
            terms.push(term);
        }
        want.iter_mut().for_each(|row| *row.last_mut().unwrap() += 1);
        let sel = terms.join(",");
        assert_eq!(csv_rows(slice(&server, &format!("a?format=csv&sel={sel}"))), want, "{sel}");
        assert_eq!(arrow_rows(slice(&server, &format!("a?format=arrow&sel={sel}"))), want, "{sel}");
    }
    assert_eq!(slice(&server, "a?format=csv&sel=0,0:0").ok().text(), "dim_1,dim_2,value\n");
    assert_eq!(slice(&server, "a?format=csv&sel=0,0,1").ok().text(), "value\n2\n");
    assert!(arrow_rows(slice(&server, "a?format=arrow&sel=0:0")).is_empty());
}

#[test]
fn csv_keeps_numbers_whole_and_text_as_text() {
    let folder = tempdir().unwrap();
    write(&folder, "floats", "float32", &[4], &[-0.1_f32, f32::NAN, f32::NEG_INFINITY, 1e-45]);
    write(&folder, "big", "uint64", &[1], &[u64::MAX]);
    let names = json!({"dimension_names": ["=real", "real"], "fill_value": [1.5, -2]});
    write_metadata(folder.path().join("complex"), &metadata("complex64", &[1, 1], &[1, 1], names));
    let cells = [
        ("plain", "plain"),
        ("", r#""""#),
        ("a,\"b\"\n", "\"a,\"\"b\"\"\n\""),
        ("=1+1", r#""'=1+1""#),
        (" @SUM(A1)", r#""' @SUM(A1)""#),
        ("-2+3", r#""'-2+3""#),
        ("\tx", "\"'\tx\""),
    ];
    for (n, (text, _)) in cells.iter().enumerate() {
        let changes = json!({"fill_value": text, "codecs": [{"name": "vlen-utf8"}]});
        write_metadata(folder.path().join(n.to_string()), &metadata("string", &[], &[], changes));
    }
    let server = Server::on(&folder, &[]);
    let csv = |name: &str| slice(&server, &format!("{name}?format=csv")).ok().text();
    assert_eq!(csv("floats"), "dim_0,value\n0,-0.1\n1,NaN\n2,-inf\n3,1e-45\n");
    assert_eq!(csv("big"), "dim_0,value\n0,18446744073709551615\n");
    assert_eq!(csv("complex"), "\"'=real\",real,real_2,imag\n0,0,1.5,-2.0\n");
    for (n, (_, cell)) in cells.iter().enumerate() {
        assert_eq!(csv(&n.to_string()), format!("value\n{cell}\n"));
    }
}

/// The width, the height and the RGBA pixels.
fn picture(reply: Reply) -> (u32, u32, Vec<[u8; 4]>) {
    let mut decoder = png::Decoder::new(Cursor::new(reply.ok().body));
    decoder.set_transformations(png::Transformations::ALPHA);
    let mut reader = decoder.read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut pixels).unwrap();
    (frame.width, frame.height, pixels.as_chunks().0.into())
}

#[test]
fn pictures_map_values_to_colours() {
    let folder = tempdir().unwrap();
    write(
        &folder,
        "a",
        "float32",
        &[1, 2, 3],
        &[1_f32, 10.0, 100.0, f32::NAN, f32::INFINITY, -1.0],
    );
    write(&folder, "bytes", "uint8", &[16, 16], &(0..=255).collect::<Vec<u8>>());
    write(&folder, "rgb", "uint8", &[2, 2, 4], &(100..116).collect::<Vec<u8>>());
    write(&folder, "wide", "float64", &[1, 3], &[f64::MIN, 0.0, f64::MAX]);
    let server = Server::on(&folder, &[]);
    let png = |query: &str| picture(slice(&server, &format!("{query}&format=png")));
    let grays = |query: &str| {
        png(query)
            .2
            .iter()
            .map(|&[gray, _, _, alpha]| if alpha == 0 { -1 } else { gray.into() })
            .collect::<Vec<i32>>()
    };
    assert_eq!((png("a?").0, png("a?").1), (3, 2));
    assert_eq!(png("a?").2[5], [0x44, 0x01, 0x54, 255], "the low end of viridis");
    assert_eq!(grays("a?cmap=gray"), [5, 27, 255, -1, 255, 0]);
    assert_eq!(grays("a?cmap=gray_r&vmin=0&vmax=10"), [230, 0, 0, -1, 0, 255]);
    assert_eq!(grays("a?cmap=gray&scale=log"), [0, 128, 255, -1, 255, -1]);
    assert_eq!(grays("a?cmap=gray&vmin=500"), [0, 0, 0, -1, 255, 0]);
    assert_eq!(grays("a?cmap=gray&sel=0,0:1,0:1"), [0]);
    assert_eq!(grays("a?cmap=gray&sel=0,1:,0:1"), [-1]);
    assert_eq!(grays("wide?cmap=gray"), [0, 128, 255]);
    assert_eq!(grays("bytes?cmap=gray"), (0..=255).collect::<Vec<_>>());
    assert_eq!(png("rgb?").2[1], [104, 105, 106, 107]);
    assert_eq!(png("rgb?sel=:,:,2::-1").2[1], [106, 105, 104, 255]);
    let whole = png("bytes?vmin=20&vmax=200").2;
    assert_eq!(png("bytes?vmin=20&vmax=200&sel=3:5").2, whole[48..80]);
    assert_eq!(png("bytes?vmin=20&vmax=200&sel=9:10").2, whole[144..160]);
}

#[test]
fn a_picture_of_many_slabs_has_one_range() {
    let folder = tempdir().unwrap();
    write_metadata(&folder, &metadata("float64", &[2200, 1000], &[100, 1000], json!({})));
    put(folder.path().join("c/0/0"), bytemuck::cast_slice(&vec![1_f64; 100_000]));
    put(folder.path().join("c/21/0"), bytemuck::cast_slice(&vec![4_f64; 100_000]));
    let server = Server::on(&folder, &["--working-memory", "16MiB"]);
    let (.., pixels) = picture(server.get("/v1/slice/data?format=png&cmap=gray"));
    assert_eq!([0, 1_000_000, 2_199_999].map(|n| pixels[n][0]), [63, 0, 255]);
}

#[test]
fn bad_requests_and_head_read_no_chunk() {
    let folder = tempdir().unwrap();
    write_ramp(folder.path().join("a"), &[5, 6, 7], &[5, 6, 7], json!({}));
    write_metadata(folder.path().join("z"), &metadata("complex64", &[2, 2], &[2, 2], json!({})));
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &["--max-pixels", "40"]);
    for (query, status, words) in [
        ("a?format=png", 400, "[5, 6, 7]"),
        ("a?format=png&sel=0,0", 400, "two axes"),
        ("a?format=png&sel=0,0:0", 400, "empty"),
        ("a?format=png&sel=0", 413, "max_pixels"),
        ("a?format=png&sel=0,:2&cmap=jet2", 400, "viridis, plasma"),
        ("a?format=png&sel=:,:,:3&cmap=gray", 400, "RGB"),
        ("a?format=png&sel=0,:2&vmin=2&vmax=1", 400, "less than"),
        ("a?format=png&sel=0,:2&vmax=nan", 400, "finite"),
        ("a?format=png&sel=0,:2&vmin=0&scale=log", 400, "above 0"),
        ("z?format=png", 406, "complex64"),
        ("a?vmin=1", 400, "vmin"),
        ("a?format=csv&scale=log", 400, "scale"),
        ("a?format=npz", 400, "sparse=true"),
        ("a?sparse=true", 400, "dense"),
        ("a?sparse=true&format=npy", 400, "npz"),
    ] {
        slice(&server, query).refused(status, words);
    }
    for format in ["json", "csv", "arrow", "png"] {
        let target = format!("/v1/slice/data/a?sel=0,:2&format={format}");
        let reply = Reply::of(server.request(Method::HEAD, &target)).ok();
        assert!(reply.header("content-type").contains(format));
        assert_eq!(reply.header("x-array-shape"), "2,7");
    }
    assert!(store.take().iter().all(|seen| !seen.key.contains("c/")));
}

#[test]
fn accept_gives_json_unless_it_asks_for_more() {
    let server = Server::start(&["--demo"]);
    for (accept, given) in [
        ("*/*", "application/json"),
        (
            "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
            "application/json",
        ),
        (
            "text/html,application/xhtml+xml,application/xml;q=0.9,image/png,image/svg+xml,*/*;q=0.8",
            "application/json",
        ),
        ("application/json, text/plain, */*", "application/json"),
        ("image/avif,image/webp,image/*,*/*;q=0.8", "image/png"),
        ("*/*, text/csv", "text/csv; charset=utf-8"),
        ("application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.stream"),
    ] {
        let reply =
            server.get_with("/v1/slice/demo/volume.zarr/1?sel=0,:2,:2", &[("accept", accept)]);
        assert_eq!(reply.ok().header("content-type"), given, "{accept}");
    }
}

#[test]
fn answers_are_compressed_where_it_pays() {
    let (folder, mut rng) = (tempdir().unwrap(), Rng::with_seed(1));
    write(
        &folder,
        "noise",
        "uint8",
        &[50_000],
        &(0..50_000).map(|_| rng.u8(..)).collect::<Vec<_>>(),
    );
    let sevens = json!({"fill_value": 7});
    write_metadata(folder.path().join("flat"), &metadata("uint8", &[20 << 20], &[1 << 20], sevens));
    let server = Server::on(&folder, &["--working-memory", "8MiB"]);
    for (query, accepted, used) in [
        ("flat?sel=:9000", "gzip, deflate, br, zstd", Some("zstd")),
        ("flat?sel=:9000", "zstd;q=0.5, GZIP", Some("gzip")),
        ("flat?sel=:9000", "gzip;q=0, br", None),
        ("flat?sel=:9000", "identity, gzip;q=0.1", None),
        ("flat?sel=:9", "zstd", None),
        ("noise?", "zstd, gzip", None),
        ("flat?", "zstd", Some("zstd")),
        ("flat?", "gzip", Some("gzip")),
    ] {
        let target = format!("/v1/slice/data/{query}&format=npy");
        let plain = server.get(&target).ok();
        let reply = server.get_with(&target, &[("accept-encoding", accepted)]).ok();
        let coding = reply.headers.get("content-encoding").map(|value| value.to_str().unwrap());
        assert_eq!((coding, reply.header("vary")), (used, "accept-encoding"), "{query} {accepted}");
        let mut body = Vec::new();
        match used {
            Some("zstd") => body = zstd::decode_all(&reply.body[..]).unwrap(),
            Some(_) => {
                _ = flate2::read::GzDecoder::new(&reply.body[..]).read_to_end(&mut body).unwrap()
            }
            None => body.clone_from(&reply.body),
        }
        assert!(body == plain.body, "{query} {accepted}");
        if let Some(etag) = plain.headers.get("etag") {
            assert_eq!(etag == reply.header("etag"), used.is_none());
        }
    }
}

/// Writes `(row, column, value)` entries, sorted by column, as binsparse.
fn write_by_column(folder: &Path, shape: [u64; 2], entries: &[(u64, u64, i32)], fill: i32) {
    let len = [entries.len() as u64];
    let description = json!({"version": "0.1", "format": "COOC", "shape": shape, "fill": true,
        "number_of_stored_values": len[0], "data_types": {"values": "int32"}});
    write_group(folder, json!({"binsparse": description}));
    let (rows, columns, values): (Vec<_>, Vec<_>, Vec<_>) = entries.iter().copied().collect();
    let vector = |dtype| metadata(dtype, &len, &[5000], json!({}));
    write_array(folder.join("indices_0"), &vector("uint64"), &columns);
    write_array(folder.join("indices_1"), &vector("uint64"), &rows);
    write_array(folder.join("values"), &vector("int32"), &values);
    write_array(folder.join("fill_value"), &metadata("int32", &[1], &[1], json!({})), &[fill]);
}

#[test]
fn sparse_entries_are_those_of_the_dense_slice_in_row_major_order() {
    let (folder, mut rng, shape) = (tempdir().unwrap(), Rng::with_seed(2), [300, 200]);
    let mut entries: Vec<_> = (0..60_000).map(|n| (n % 300, n / 300, n as i32 + 1)).collect();
    entries.retain(|_| rng.bool());
    write_by_column(&folder.path().join("m"), shape, &entries, 0);
    let server = Server::on(&folder, &[]);
    let drawn = (0..25).map(|_| draw_selection(&mut rng, &shape).0);
    for sel in drawn.chain([":", "0:0", "3,4", "[5,1,5],[9,9]"].map(String::from)) {
        let mut rows = csv_rows(slice(&server, &format!("m?sel={sel}&format=csv")));
        rows.retain(|row| row.last() != Some(&0));
        let sparse = |format| slice(&server, &format!("m?sel={sel}&sparse=true&format={format}"));
        assert_eq!(csv_rows(sparse("csv")), rows, "{sel}");
        assert_eq!(arrow_rows(sparse("arrow")), rows, "{sel}");

        let (document, dense) =
            (sparse("json").ok().json(), server.values(&format!("m?sel={sel}")));
        let (data, axes) =
            (document["data"].as_array().unwrap(), document["indices"].as_array().unwrap());
        assert_eq!(axes.len(), document["shape"].as_array().unwrap().len());
        assert_eq!(
            data.iter().map(Value::as_i64).collect::<Vec<_>>(),
            rows.iter().map(|row| row.last().copied()).collect::<Vec<_>>()
        );
        for (n, value) in data.iter().enumerate() {
            let place = axes.iter().map(|axis| axis[n].as_u64().unwrap() as usize);
            assert_eq!(place.fold(&dense, |inner, index| &inner[index]), value, "{sel}");
        }
    }
    let small = Server::on(&folder, &["--working-memory", "1MiB"]);
    slice(&small, "m?sparse=true").refused(413, "working_memory");
    slice(&small, "m?sparse=true&sel=:20").ok();
}

#[test]
fn sparse_answers_cost_by_entries_and_keep_their_fill() {
    let (folder, far) = (tempdir().unwrap(), 1 << 40);
    write_by_column(
        &folder.path().join("huge"),
        [far, far],
        &[(far - 1, 2, 5), (3, far - 2, 6)],
        0,
    );
    write_by_column(&folder.path().join("filled"), [2, 2], &[(1, 0, 5)], -1);
    let server = Server::on(&folder, &["--max-response", "1KiB"]);
    slice(&server, "huge").refused(413, "max_response");
    let document = slice(&server, "huge?sparse=true").ok().json();
    assert_eq!(document["indices"], json!([[3, far - 1], [far - 2, 2]]));
    assert_eq!(document["data"], json!([6, 5]));
    assert!(slice(&server, "huge?sparse=true&format=npz").ok().body.len() < 2000);
    assert_eq!(slice(&server, "filled?sparse=true").ok().json()["fill_value"], -1);
    for format in ["csv", "arrow", "npz"] {
        slice(&server, &format!("filled?sparse=true&format={format}")).refused(406, "are -1");
    }
    slice(&server, "filled?sparse=true&reduce=sum").refused(400, "reduce");
}

#[test]
fn sparse_entries_are_decoded_and_cast() {
    let folder = tempdir().unwrap();
    write_by_column(folder.path(), [2, 2], &[(1, 0, 5), (0, 1, 300)], 0);
    let group = folder.path().join("zarr.json");
    let mut document: Value = serde_json::from_slice(&std::fs::read(&group).unwrap()).unwrap();
    document["attributes"]["add_offset"] = 0.5.into();
    put(group, document.to_string());
    let server = Server::on(&folder, &[]);
    let get = |query: &str| server.get(&format!("/v1/slice/data?sparse=true&{query}"));
    let decoded = get("").ok().json();
    assert_eq!((&decoded["data"], &decoded["fill_value"]), (&json!([300.5, 5.5]), &json!(0.5)));
    get("format=npz").refused(406, "are 0.5");
    let cast = get("decode=false&dtype=float16&format=csv").ok().text();
    assert_eq!(cast, "dim_0,dim_1,value\n0,1,300.0\n1,0,5.0\n");
    get("decode=false&dtype=float16&format=npz").refused(406, "float16");
    get("decode=false&dtype=int8").refused(400, "300");
}

#[test]
fn get_writes_what_the_server_sends() {
    let (folder, server) = (tempdir().unwrap(), Server::start(&["--demo"]));
    for (path, ending, parameters) in [
        ("climate.zarr/temperature", "csv", "sel=:3,5,7"),
        ("climate.zarr/temperature", "arrow", "sel=:3,5"),
        ("volume.zarr/1", "png", "sel=9&cmap=magma&vmin=-1"),
        ("cells.zarr/X", "npz", "sel=:9&sparse=true"),
    ] {
        let file = folder.path().join(format!("out.{}", ending.to_uppercase()));
        let mut command = hyperslab();
        command.args(["get", "--demo", &format!("demo/{path}"), "-o"]).arg(&file);
        let run =
            command.args(parameters.split('&').map(|pair| format!("--{pair}"))).output().unwrap();
        assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
        let sent = server.get(&format!("/v1/slice/demo/{path}?format={ending}&{parameters}")).ok();
        assert!(std::fs::read(file).unwrap() == sent.body, "{ending}");
    }
}

#[test]
fn get_reads_points_from_a_file() {
    let folder = tempdir().unwrap();
    write_ramp(folder.path().join("a"), &[3, 4], &[2, 2], json!({"dimension_names": ["y", "x"]}));
    put(folder.path().join("points.json"), "\u{feff}{\"sel\": {\"y\": [2, 0], \"x\": [1, 3]}}\r\n");
    let mut command = hyperslab();
    command.current_dir(&folder).args(["get", "a", "--points", "points.json", "--format", "csv"]);
    let printed = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(
        printed
            .lines()
            .zip(["y,x,value", "2,1,10", "0,3,4"])
            .all(|(line, end)| line.ends_with(end))
    );
    assert_eq!(printed.lines().count(), 3);
}
