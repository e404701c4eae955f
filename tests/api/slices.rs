//! `/v1/slice` and `/v1/plan`: selections, formats and refusals.

use reqwest::Method;
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// `data/a` counts from 1 over (time: 4, lat: 5, lon: 6), in uneven chunks.
fn ramp(arguments: &[&str]) -> (TempDir, Server) {
    let folder = tempfile::tempdir().unwrap();
    let grid = json!({"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [[1, 3], 2, [[2, 2], 5]]}});
    let changes = json!({"chunk_grid": grid, "dimension_names": ["time", "lat", "lon"]});
    write_ramp(folder.path().join("a"), &[4, 5, 6], &[], changes);
    let server = Server::on(&folder, arguments);
    (folder, server)
}

#[test]
fn selections_mean_what_they_do_in_numpy() {
    let (_folder, server) = ramp(&[]);
    for (sel, expected) in [
        ("1,2,3", json!(46)),
        ("-1,-1,-1", json!(120)),
        ("0,0,1:4", json!([2, 3, 4])),
        ("0,0,::-2", json!([6, 4, 2])),
        ("0,0,4:0:-3", json!([5, 2])),
        ("0,0,-100:99999999999999999999999:4", json!([1, 5])),
        ("0,0,3:1", json!([])),
        ("0,:2,9:", json!([[], []])),
        ("...,0,0", json!([1, 31, 61, 91])),
        ("3,...,5", json!([96, 102, 108, 114, 120])),
        ("0,[3,1,3],[0,-1]", json!([[19, 24], [7, 12], [19, 24]])),
        ("0,0,[]", json!([])),
        ("lon=1,time=0:2,lat=0", json!([2, 32])),
        ("2,lon=[0],lat=4", json!([85])),
        (":,0,0,time=3", json!(91)),
        ("%200%20,%20[%201%20,%202%20]%20,%200%20,", json!([7, 13])),
    ] {
        assert_eq!(server.values(&format!("a?sel={sel}")), expected, "{sel}");
    }
    let document = server.get("/v1/slice/data/a?sel=:1,0,:2").ok().json();
    assert_eq!(
        document,
        json!({"shape": [1, 2], "dtype": "int32", "dims": ["time", "lon"], "data": [[1, 2]]})
    );
    let long: Vec<u64> = (0..50_000).map(|n| n % 6).collect();
    let posted = server
        .post("/v1/slice/data/a", &json!({"sel": format!("0,0,{long:?}"), "format": "raw"}))
        .ok();
    assert!(posted.numbers::<i32>().into_iter().eq(long.iter().map(|&n| n as i32 + 1)));
}

#[test]
fn bad_requests_name_the_axis_or_the_parameter() {
    let (_folder, server) = ramp(&[]);
    for (query, words) in [
        ("sel=4", "axis 0 (time): index 4 is outside"),
        ("sel=0,-6", "axis 1 (lat): index -6"),
        ("sel=0,0,[1,6]", "axis 2 (lon): index 6"),
        ("sel=99999999999999999999", "axis 0 (time)"),
        ("sel=0,::0", "axis 1 (lat): the step is 0"),
        ("sel=0,1.5", "axis 1 (lat): '1.5' is not an integer"),
        ("sel=time=2020-03", "select by label with at"),
        ("sel=[0, 25, 0:3]", "leave out the outer brackets"),
        ("sel=0,1:2:3:4", "axis 1 (lat)"),
        ("sel=0,,1", "axis 1 (lat)"),
        ("sel=[1,2", "axis 0 (time)"),
        ("sel=0,0,0,0", "no axis 3"),
        ("sel=...,...", "only once"),
        ("sel=0,time=1", "axis 0 (time) is selected twice"),
        ("sel=depth=1", "the axes are [time, lat, lon]"),
        ("slice=1", "slice"),
        ("sel=1&sel=2", "'sel' is given twice"),
        ("format=tiff", "npy"),
    ] {
        server.get(&format!("/v1/slice/data/a?{query}")).refused(400, words);
    }
    server.get("/v1/slice/data").refused(400, "group");
    server.get("/v1/slice/data/b").refused(404, "data/b");
    server.get("/v1/slice/data/a/c").refused(404, "data/a/c");
    server.get("/v1/slice/other/a").refused(404, "other");
    server.get("/v1/slice/data/a%2F..%2F..").refused(404, "'..'");
    server.get("/v2").refused(404, "route");
    Reply::of(server.request(Method::PUT, "/v1/slice/data/a")).refused(405, "method");
}

#[test]
fn formats_and_headers() {
    let (_folder, server) = ramp(&["--cors", "https://example.org/"]);
    let raw = server
        .get_with("/v1/slice/data/a?sel=0,:2,:3&format=raw", &[("origin", "https://example.org")])
        .ok();
    assert_eq!(raw.numbers::<i32>(), [1, 2, 3, 7, 8, 9]);
    assert_eq!(
        ["content-length", "x-array-shape", "x-array-dtype"].map(|name| raw.header(name)),
        ["24", "2,3", "int32"]
    );
    assert_eq!(raw.header("access-control-allow-origin"), "https://example.org");
    for name in ["x-array-shape", "x-array-dtype", "server-timing"] {
        assert!(
            raw.headers.contains_key(name)
                && raw.header("access-control-expose-headers").contains(name)
        );
    }
    let foreign = server.get_with("/healthz", &[("origin", "https://example.com")]).ok();
    assert!(!foreign.headers.contains_key("access-control-allow-origin"));

    let accepting =
        |types: &str| server.get_with("/v1/slice/data/a?sel=0,:2,:3", &[("accept", types)]);
    assert_eq!(accepting("application/octet-stream").ok().body, raw.body);
    assert!(accepting("application/json;q=0.5, application/x-npy").ok().body.ends_with(&raw.body));
    assert_eq!(accepting("*/*").ok().header("content-type"), "application/json");
    accepting("audio/wav").refused(406, "application/json");

    let decoded = server.metric("chunks_decoded_total");
    let head = Reply::of(server.request(Method::HEAD, "/v1/slice/data/a?format=npy")).ok();
    assert_eq!((head.header("content-length"), head.header("x-array-shape")), ("608", "4,5,6"));
    assert!(
        !Reply::of(server.request(Method::HEAD, "/v1/slice/data/a"))
            .ok()
            .headers
            .contains_key("content-length")
    );
    assert_eq!(server.metric("chunks_decoded_total"), decoded);
}

#[test]
fn json_is_strict_and_lossless() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    let text = |dtype: &str, count: u64, bytes: &[u8]| {
        let fill = if dtype == "complex64" { json!([0, 0]) } else { json!(0) };
        write_metadata(
            folder.path().join(dtype),
            &metadata(dtype, &[count], &[count], json!({"fill_value": fill})),
        );
        put(folder.path().join(dtype).join("c/0"), bytes);
        let text = server.get(&format!("/v1/slice/data/{dtype}")).ok().text();
        text.split_once("\"data\":").unwrap().1.trim_end_matches('}').to_owned()
    };
    let floats = [0.1, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e-45, 7.038_531e-26];
    let expected = r#"[0.1,-0.0,"NaN","Infinity","-Infinity",1e-45,7.038530691851209e-26]"#;
    assert_eq!(text("float32", 7, bytemuck::cast_slice(&floats)), expected);
    let integers = [(1_i64 << 53) - 1, 1 << 53, i64::MIN];
    assert_eq!(
        text("int64", 3, bytemuck::cast_slice(&integers)),
        r#"[9007199254740991,"9007199254740992","-9223372036854775808"]"#
    );
    assert_eq!(text("uint64", 1, &[255; 8]), r#"["18446744073709551615"]"#);
    assert_eq!(text("complex64", 1, bytemuck::cast_slice(&[1.5, f32::NAN])), r#"[[1.5,"NaN"]]"#);

    let halves: Vec<_> = (0..0x7c00).map(half::f16::from_bits).collect();
    let read: Vec<f64> =
        serde_json::from_str(&text("float16", 0x7c00, bytemuck::cast_slice(&halves))).unwrap();
    let nearest = |n: usize| {
        halves[n.saturating_sub(1)..halves.len().min(n + 2)]
            .iter()
            .all(|other| (other.to_f64() - read[n]).abs() >= (halves[n].to_f64() - read[n]).abs())
    };
    assert!((0..halves.len()).all(nearest));
    assert_eq!(read[usize::from(half::f16::from_f32(0.1).to_bits())], 0.1);
}

#[test]
fn a_long_answer_streams_in_order_inside_a_small_budget() {
    let folder = tempfile::tempdir().unwrap();
    let values = write_ramp(folder.path().join("a"), &[20, 500, 500], &[20, 250, 300], json!({}));
    let server = Server::on(&folder, &["--working-memory", "8MiB", "--cache-size", "0"]);
    assert!(
        server.get("/v1/slice/data/a?format=raw").ok().body
            == bytemuck::cast_slice::<_, u8>(&values)
    );
    let backward = server.get("/v1/slice/data/a?format=raw&sel=::-1,::-1,::-1").ok();
    assert!(backward.numbers::<i32>().iter().eq(values.iter().rev()));
    assert_eq!(server.values("a?sel=:,::5,:")[19][99][499], values[values.len() - 1 - 4 * 500]);
    eventually("all memory is returned", || server.metric("working_memory_bytes") == 0.0);
}

#[test]
fn a_plan_pages_through_the_chunks_and_reads_none() {
    let (folder, server) = ramp(&[]);
    let first = server.get("/v1/plan/data/a?sel=::3,4,[5,0]&limit=3").ok().json();
    assert_eq!(
        (&first["shape"], &first["chunk_count"], &first["bytes_to_return"]),
        (&json!([2, 2]), &json!(4), &json!(16))
    );
    assert_eq!(first["bytes_to_decode"], (1 + 3) * 2 * (2 + 5) * 4);
    assert_eq!(
        first["chunks"][1],
        json!({"index": [0, 2, 2], "origin": [0, 4, 4], "shape": [1, 1, 2]})
    );
    let cursor = first["next"].as_str().unwrap();
    let second =
        server.get(&format!("/v1/plan/data/a?sel=::3,4,[5,0]&cursor={cursor}")).ok().json();
    assert_eq!((&second["chunks"][0]["index"], &second["next"]), (&json!([1, 2, 2]), &json!(null)));
    server.get("/v1/plan/data/a?cursor=x").refused(400, "cursor");
    assert_eq!(server.metric("chunks_decoded_total"), 0.0);

    write_metadata(
        folder.path().join("vast"),
        &metadata("uint8", &[1 << 50, 1 << 20], &[1, 1], json!({"fill_value": 9})),
    );
    let vast = server.get("/v1/plan/data/vast?sel=:,0&limit=1").ok().json();
    assert!(
        vast["chunk_count"] == 1_u64 << 50
            && vast["refused"].as_str().unwrap().contains("max_response")
    );
    assert_eq!(server.values("vast?sel=-1,-1"), 9);
}

#[test]
fn a_large_chunk_is_kept_when_it_is_asked_for_again() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(folder.path().join("a"), &[1 << 18], &[1 << 18], json!({"codecs": zstd_codecs()}));
    let server = Server::on(&folder, &["--max-age", "1h"]);
    for (at, decoded) in [(5, 1.0), (70_000, 2.0), (200_000, 2.0)] {
        assert_eq!(server.values(&format!("a?sel={at}")), json!(at + 1));
        assert_eq!(server.metric("chunks_decoded_total"), decoded);
    }
}
