//! Past each limit there is a quick refusal that names it, and up to it an answer.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_slice_past_a_limit_is_refused_before_any_chunk_is_read() {
    for (flag, limit, name) in [
        ("--max-response", "160", "max_response"),
        ("--max-chunks", "4", "max_chunks"),
        ("--max-decoded", "160", "max_decoded"),
    ] {
        let Remote { server, store, .. } = &Remote::start(&[flag, limit], |root| {
            write_ramp(root.join("a"), &[100], &[10], json!({}));
        });
        server.get("/v1/slice/data/a?sel=:41").refused(413, name);
        server.post("/v1/slice/data/a", &json!({"sel": ":41"})).refused(413, name);
        assert!(store.take().iter().all(|seen| !seen.key.contains("/c/")));
        assert_eq!(server.values("a?sel=:40"), json!((1..=40).collect::<Vec<_>>()));
    }
}

#[test]
fn the_defaults_refuse_astronomical_requests_but_not_a_point_of_the_same_array() {
    let folder = tempfile::tempdir().unwrap();
    write_metadata(&folder, &metadata("uint8", &[1 << 40, 1 << 20], &[1, 1 << 20], json!({})));
    let server = Server::on(&folder, &[]);
    server.get("/v1/slice/data").refused(413, "max_response");
    server.get("/v1/slice/data?sel=:30000000,0").refused(413, "max_chunks");
    assert_eq!(server.values("?sel=-1,-1"), 0);
}

#[test]
fn the_size_of_a_decoded_chunk_follows_working_memory() {
    let folder = tempfile::tempdir().unwrap();
    let codecs = json!({"codecs": zstd_codecs()});
    write_metadata(&folder, &metadata("uint8", &[1 << 26], &[1 << 26], codecs));
    let small = Server::on(&folder, &["--working-memory", "127MiB"]);
    small.get("/v1/slice/data?sel=0").refused(413, "working_memory");
    assert_eq!(Server::on(&folder, &["--working-memory", "128MiB"]).values("?sel=0"), 0);
}

#[test]
fn metadata_is_limited_in_size_nesting_rank_element_and_depth() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, rank: usize, changes: Value| {
        let ones = vec![1; rank];
        write_metadata(folder.path().join(name), &metadata("uint8", &ones, &ones, changes));
    };
    let nested =
        |depth| json!({"attributes": {"a": (0..depth).fold(json!(0), |inner, _| json!([inner]))}});
    write("long", 1, json!({"attributes": {"a": "x".repeat(2000)}}));
    write("nested", 1, nested(190));
    write("too_nested", 1, nested(210));
    write("rank", 32, json!({}));
    write("too_high", 33, json!({}));
    let wide = json!({"name": "fixed_length_utf32", "configuration": {"length_bytes": 32 << 20}});
    write("wide", 1, json!({"data_type": wide, "fill_value": ""}));
    let store = MockStore::start(&folder);
    for location in [folder.path().to_str().unwrap(), &store.url] {
        let server = Server::on(location, &["--max-metadata", "2000"]);
        server.get("/v1/nodes/data/long").refused(413, "max_metadata");
        server.get("/v1/nodes/data/too_nested").refused(413, "200");
        server.get("/v1/nodes/data/too_high").refused(413, "32");
        server.get("/v1/nodes/data/wide").refused(413, "limit");
        server.get(&format!("/v1/nodes/data{}", "/a".repeat(64))).refused(413, "64");
        server.get(&format!("/v1/nodes/data{}", "/a".repeat(63))).refused(404, "no array");
        server.get("/v1/nodes/data/nested").ok();
        assert_eq!(server.get("/v1/slice/data/rank?format=raw").ok().body, [0]);
    }
}

const POST: &str = "POST /v1/slice/data HTTP/1.1\r\nHost: localhost\r\n";

fn padded(len: usize) -> String {
    format!("{}{{\"sel\":\"2\"}}", " ".repeat(len - 11))
}

#[test]
fn a_body_is_limited_whether_or_not_its_length_is_announced() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[4], json!({}));
    let server = Server::on(&folder, &["--max-body", "100000"]);
    let post = || server.request(Method::POST, "/v1/slice/data");
    assert_eq!(Reply::of(post().body(padded(100_000))).ok().json()["data"], 3);
    let unannounced = reqwest::blocking::Body::new(std::io::Cursor::new(padded(100_001)));
    Reply::of(post().body(unannounced)).refused(413, "max_body");
    let announced = format!("{POST}Content-Length: 100001\r\n\r\n");
    assert_eq!(Wire::send(&server, &announced).status(), 413);
    // Most clients read nothing until they have sent everything.
    let eager = format!("{POST}Content-Length: 20000000\r\n\r\n{}", padded(20_000_000));
    assert_eq!(Wire::send(&server, &eager).status(), 413);
}

#[test]
fn an_answer_that_leaves_a_body_unread_says_that_the_connection_ends() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[4], json!({}));
    let server = Server::on(&folder, &["--max-body", "1MiB"]);
    let send = |method, target, len| Reply::of(server.request(method, target).body(padded(len)));
    for (reply, status) in [
        (send(Method::POST, "/v1/slice/data", 2 << 20), 413),
        (send(Method::POST, "/v1/slice/nothing", 900_000), 404),
        (send(Method::GET, "/v1/slice/data", 900_000), 200),
    ] {
        assert_eq!((reply.status, reply.header("connection")), (status, "close"));
    }
    assert!(!send(Method::POST, "/v1/slice/data", 900_000).ok().headers.contains_key("connection"));
}

#[test]
fn all_bodies_together_are_limited_and_small_ones_still_pass() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[4], json!({}));
    let server = Server::on(&folder, &["--max-body", "1MiB", "--working-memory", "8MiB"]);
    let post = |len| Reply::of(server.request(Method::POST, "/v1/slice/data").body(padded(len)));
    let unfinished = format!("{POST}Content-Length: 1000000\r\n\r\n{}", " ".repeat(900_000));
    let mut stalled = Vec::new();
    eventually("a large body was turned away", || {
        stalled.push(Wire::send(&server, &unfinished));
        post(900_000).status == 503
    });
    assert_eq!(post(1000).ok().json()["data"], 3);
    drop(stalled);
    eventually("there was room again", || post(900_000).status == 200);
}

fn one_request_at_a_time(queue_timeout: &str) -> Remote {
    Remote::start(&["--max-requests", "1", "--queue-timeout", queue_timeout], |root| {
        write_ramp(root.join("a"), &[4], &[2], json!({}));
    })
}

#[test]
fn overload_gives_503_and_shows_in_readiness() {
    let Remote { server, store, .. } = &one_request_at_a_time("50ms");
    let gate = Gate::before(store, "/c/");
    let mut first = Wire::get(server, "/v1/slice/data/a");
    gate.wait();
    let second = server.get("/v1/nodes/data/a");
    second.refused(503, "max_requests");
    assert_eq!(second.header("retry-after"), "1");
    server.get("/readyz").refused(503, "max_requests");
    server.get("/healthz").ok();
    gate.open();
    assert_eq!(first.status(), 200);
    server.get("/readyz").ok();
}

#[test]
fn a_request_waits_for_its_turn() {
    let Remote { server, store, .. } = &one_request_at_a_time("60s");
    let gate = Gate::before(store, "/c/");
    let mut first = Wire::get(server, "/v1/slice/data/a?sel=0");
    gate.wait();
    let mut second = Wire::get(server, "/v1/slice/data/a?sel=3");
    server.get("/healthz").ok();
    assert_eq!(gate.arrivals(), 1);
    gate.open();
    assert_eq!([first.status(), second.status()], [200, 200]);
}

#[test]
fn a_connection_past_the_limit_is_told_so() {
    let server = Server::start(&["--demo", "--max-connections", "2"]);
    let mut held = [Wire::get(&server, "/healthz"), Wire::get(&server, "/healthz")];
    assert_eq!(held.each_mut().map(Wire::status), [200, 200]);
    let refused = server.get("/v1/nodes");
    refused.refused(503, "max_connections");
    assert_eq!((refused.header("retry-after"), refused.header("connection")), ("1", "close"));
    drop(held);
    eventually("there was room again", || server.get("/v1/nodes").status == 200);
    assert!(server.metric("refused_connections_total") >= 1.0);
}

#[test]
fn a_parameter_without_a_value_is_not_taken_as_absent() {
    let server = Server::start(&["--demo"]);
    server.get("/v1/nodes?limit=").refused(400, "'limit' has no value");
    server.get("/v1/slice/demo/climate.zarr/lat?reduce").refused(400, "'reduce' has no value");
    server.get("/v1/slice/demo/climate.zarr/lat?sel=&").ok();
}
