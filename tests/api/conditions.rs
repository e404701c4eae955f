//! Conditional, range and HEAD requests, as RFC 9110 has them.

use reqwest::Method;
use serde_json::json;

use crate::support::*;

const CHUNK: &str = "/v1/zarr/data/c/0";
const TARGETS: [&str; 3] = ["/v1/slice/data?format=raw", CHUNK, "/v1/nodes/data"];

/// A server of 80,000 bytes that compress well.
fn serve() -> (Server, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    write_array(&folder, &metadata("int32", &[20_000], &[20_000], json!({})), &[7; 20_000]);
    (Server::on(&folder, &[]), folder)
}

fn ask(server: &Server, method: Method, target: &str, headers: &[(&str, &str)]) -> Reply {
    // Through a proxy, the Zarr view compresses too.
    let request = server.request(method, target).header("via", "1.1 proxy");
    Reply::of(headers.iter().fold(request, |request, &(name, value)| request.header(name, value)))
}

#[test]
fn get_and_head_evaluate_if_match_and_then_if_none_match() {
    let (server, _folder) = serve();
    for target in TARGETS {
        let whole = server.get(target).ok();
        let tag = whole.header("etag");
        let (weak, listed) = (format!("W/{tag}"), format!("\"old\", {tag}"));
        for (headers, status) in [
            (&[("if-match", tag)][..], 200),
            (&[("if-match", &listed)], 200),
            (&[("if-match", "*")], 200),
            (&[("if-match", "\"old\"")], 412),
            (&[("if-match", &weak)], 412),
            (&[("if-match", "unquoted")], 412),
            (&[("if-none-match", &weak)], 304),
            (&[("if-none-match", "\"old\""), ("if-none-match", tag)], 304),
            (&[("if-none-match", "\"old\"")], 200),
            (&[("if-match", tag), ("if-none-match", tag)], 304),
            (&[("if-match", "\"old\""), ("if-none-match", tag)], 412),
        ] {
            for method in [Method::GET, Method::HEAD] {
                let reply = ask(&server, method.clone(), target, headers);
                assert_eq!(reply.status, status, "{method} {target} {headers:?}");
                if status != 412 {
                    assert_eq!(reply.header("etag"), tag);
                    let length = reply.headers.get("content-length");
                    assert!(length.is_none_or(|it| it == whole.header("content-length")));
                }
            }
        }
    }
}

#[test]
fn only_a_star_matches_an_answer_too_long_for_an_etag() {
    let folder = tempfile::tempdir().unwrap();
    write_metadata(&folder, &metadata("uint8", &[17 << 20], &[1 << 20], json!({})));
    let server = Server::on(&folder, &[]);
    let status = |name, value| ask(&server, Method::HEAD, TARGETS[0], &[(name, value)]).status;
    assert_eq!([status("if-match", "*"), status("if-match", "\"a\"")], [200, 412]);
    assert_eq!([status("if-none-match", "*"), status("if-none-match", "\"a\"")], [304, 200]);
}

#[test]
fn head_gives_the_length_of_get_or_none() {
    let (server, _folder) = serve();
    for target in TARGETS {
        for coding in ["identity", "gzip", "zstd"] {
            let [get, head] = [Method::GET, Method::HEAD]
                .map(|method| ask(&server, method, target, &[("accept-encoding", coding)]).ok());
            let length = head.headers.get("content-length");
            assert!(length.is_some() || coding != "identity", "{target}");
            assert!(length.is_none_or(|it| it == get.header("content-length")), "{target}");
            assert!(head.headers.get_all("vary").iter().eq(get.headers.get_all("vary")));
        }
    }
}

#[test]
fn a_range_is_of_one_version_and_varies_as_the_whole_does() {
    let (server, _folder) = serve();
    let whole = server.get(CHUNK).ok();
    let (tag, first) = (whole.header("etag"), ("range", "bytes=0-9"));
    for (headers, status) in [
        (&[first, ("if-match", tag), ("accept-encoding", "gzip")][..], 206),
        (&[first, ("if-match", "\"old\"")], 412),
        (&[first, ("if-none-match", tag), ("accept-encoding", "gzip")], 304),
        (&[first, ("if-range", tag)], 206),
        (&[first, ("if-range", "\"old\"")], 200),
        (&[first, ("if-range", "Tue, 14 Nov 2023 22:13:20 GMT")], 200),
        (&[first, ("if-range", "nonsense")], 200),
        (&[("range", "bytes=-99999")], 206),
        (&[("range", "bytes=-0")], 416),
        (&[("range", "bytes=0-1,4-5")], 200),
    ] {
        let reply = ask(&server, Method::GET, CHUNK, headers);
        assert_eq!(reply.status, status, "{headers:?}");
        assert!(status >= 400 || reply.header("vary") == "accept-encoding", "{headers:?}");
    }
    assert_eq!(ask(&server, Method::HEAD, CHUNK, &[first, ("if-match", tag)]).status, 200);
}
