//! Logs, metrics and the health check.

use serde_json::{Value, json};

use crate::support::*;

fn remote(arguments: &[&str]) -> Remote {
    Remote::start(arguments, |root| _ = write_ramp(root, &[4], &[2], json!({})))
}

#[test]
fn each_request_is_a_line_of_json_with_its_id() {
    let Remote { server, store, .. } = &remote(&["--log-format", "json"]);
    let given = server.get_with("/v1/slice/data?sel=0", &[("x-request-id", "trace-1")]);
    assert_eq!(given.header("x-request-id"), "trace-1");
    server.get("/healthz");
    store.set(|_| Fault::Status(400));
    let failed = server.get_with("/v1/slice/data?sel=3", &[("x-request-id", "\"odd\"")]);
    assert_eq!(failed.header("x-request-id").len(), 16);
    eventually("both were logged", || server.log().matches('\n').count() == 2);
    let log = server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let fields =
        |line: &Value| json!(["level", "id", "method", "path", "status"].map(|key| &line[key]));
    assert_eq!(fields(&lines[0]), json!(["INFO", "trace-1", "GET", "/v1/slice/data", 200]));
    let id = failed.header("x-request-id");
    assert_eq!(fields(&lines[1]), json!(["WARN", id, "GET", "/v1/slice/data", 502]));
    assert_eq!(lines[1]["detail"], failed.json()["detail"]);
    assert!(lines[0]["micros"].is_u64() && lines[0]["timestamp"].is_string());
}

#[test]
fn a_name_cannot_forge_a_log_line_and_the_level_is_obeyed() {
    let folder = tempfile::tempdir().unwrap();
    put(folder.path().join("a\nINFO \x1b[2J/zarr.json"), "{");
    let server = Server::on(&folder, &["--log", "warn"]);
    server.get("/v1/nodes").ok();
    server.get("/v1/nodes/data/a%0AINFO%20%1B[2J").refused(502, "JSON");
    eventually("it was logged", || server.log().ends_with('\n'));
    let log = server.log();
    assert!(log.lines().count() == 1 && log.contains("[2J") && !log.contains('\x1b'), "{log}");
}

#[test]
fn metrics_count_requests_cache_store_and_memory() {
    let Remote { server, store, .. } = &remote(&["--cache-size", "8MiB", "--max-age", "1h"]);
    let fetched = ["store_requests_total", "store_bytes_total"].map(|name| server.metric(name));
    for _ in 0..3 {
        server.values("?sel=0");
    }
    store.set(|_| Fault::Status(400));
    server.get("/v1/slice/data?sel=3").refused(502, "400");
    for (name, value) in [
        ("requests_total{route=\"slice\",status=\"200\"}", 3.0),
        ("requests_total{route=\"slice\",status=\"502\"}", 1.0),
        ("chunks_decoded_total", 1.0),
        ("decoded_bytes_total", 8.0),
        ("cache_hits_total", 2.0),
        ("cache_limit_bytes", f64::from(8 << 20)),
        ("store_requests_total", fetched[0] + 2.0),
        ("store_bytes_total", fetched[1] + 8.0),
        ("store_failures_total", 1.0),
        ("working_memory_bytes", 0.0),
        ("connections", 1.0),
    ] {
        assert_eq!(server.metric(name), value, "{name}");
    }
    assert!(server.metric("cache_bytes") >= 8.0 && server.metric("request_seconds_count") > 4.0);
    assert!(server.get("/metrics").text().ends_with("# EOF\n"));
}

#[test]
fn the_health_command_tells_a_live_server_from_a_failing_one() {
    let health = |url: &str| {
        let listen = url.trim_start_matches("http://");
        hyperslab().arg("health").env("HYPERSLAB_LISTEN", listen).output().unwrap().status.success()
    };
    let Remote { server, store, .. } = &remote(&["--token", "sesame"]);
    assert!(health(&server.url));
    for fault in [Fault::Status(500), Fault::Reset] {
        store.set(move |_| fault.clone());
        assert!(!health(&store.url));
    }
}
