//! A failing store gives bounded retries and then an error, which is neither fill nor cached.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use serde_json::json;

use crate::support::*;

const SILENCE: Fault = Fault::Delay(Duration::from_secs(600));

/// The arrays `plain` and `sharded`, each one object that holds 1 to 4.
fn write_arrays(root: &Path) {
    write_ramp(root.join("plain"), &[4], &[4], json!({}));
    write_ramp(root.join("sharded"), &[4], &[4], json!({"codecs": sharded(&[2], zstd_codecs())}));
}

fn fail_on(store: &MockStore, key: &str, fault: &Fault) {
    let (key, fault) = (key.to_owned(), fault.clone());
    store.set(move |seen| if seen.key == key { fault.clone() } else { Fault::None });
}

#[test]
fn a_lasting_fault_is_an_error_that_ends_with_the_fault() {
    for (fault, words, attempts) in [
        (Fault::Status(500), "HTTP 500", 2),
        (Fault::Status(503), "HTTP 503", 2),
        (Fault::Status(429), "HTTP 429", 2),
        (Fault::Status(400), "HTTP 400", 1),
        (Fault::Status(401), "credentials", 1),
        (Fault::Status(403), "forbidden_is_absent", 1),
        (Fault::Status(405), "HTTP 405", 1),
        (Fault::Message(404, "<Code>NoSuchBucket</Code>"), "bucket", 1),
        (Fault::Reset, "broke", 2),
        (Fault::Close, "broke", 2),
        (Fault::ShortBody, "broke", 2),
    ] {
        let Remote { server, store, .. } = &Remote::start(&["--store-retries", "1"], write_arrays);
        for key in ["plain/zarr.json", "plain/c/0", "sharded/c/0"] {
            let array = key.split('/').next().unwrap();
            fail_on(store, key, &fault);
            let reply = server.get(&format!("/v1/slice/data/{array}"));
            reply.refused(502, words);
            reply.refused(502, key);
            assert_eq!(reply.header("cache-control"), "no-store");
            let asked = store.take().iter().filter(|seen| seen.key == key).count();
            assert_eq!(asked, attempts, "{fault:?} on {key}");
        }
        store.set(|_| Fault::None);
        assert_eq!(
            [server.values("plain"), server.values("sharded")],
            [[1, 2, 3, 4]; 2].map(|n| json!(n))
        );
    }
}

#[test]
fn a_passing_fault_is_not_seen() {
    let arguments = ["--cache-size", "0", "--store-timeout", "2s"];
    let Remote { server, store, .. } = &Remote::start(&arguments, write_arrays);
    let faults = [Fault::Status(500), Fault::Status(429), Fault::Reset, Fault::ShortBody, SILENCE];
    for (fault, array) in faults.into_iter().zip(["plain", "sharded"].into_iter().cycle()) {
        let struck = AtomicBool::new(false);
        store.set(move |seen| {
            if seen.key.contains("/c/") && !struck.swap(true, SeqCst) {
                fault.clone()
            } else {
                Fault::None
            }
        });
        assert_eq!(server.values(array), json!([1, 2, 3, 4]));
    }
}

#[test]
fn a_silent_store_is_a_504() {
    let Remote { server, store, .. } = &Remote::start(&["--store-timeout", "1s"], write_arrays);
    let gate = Gate::before(store, "/c/");
    server.get("/v1/slice/data/plain").refused(504, "plain/c/0");
    assert!(gate.arrivals() <= 2);
    gate.open();
    assert_eq!(server.values("plain"), json!([1, 2, 3, 4]));
}

#[test]
fn requests_that_wait_for_one_object_share_its_failure() {
    // First while it is loaded, then while its version is compared.
    for is_cached in [false, true] {
        let arguments = ["--store-timeout", "1s", "--store-retries", "0", "--max-age", "0"];
        let Remote { server, store, .. } = &Remote::start(&arguments, write_arrays);
        if is_cached {
            server.get("/v1/slice/data/plain").ok();
        }
        let gate = Gate::before(store, if is_cached { "zarr.json" } else { "/c/" });
        let mut waiting = [(); 12].map(|()| Wire::get(server, "/v1/slice/data/plain"));
        assert_eq!(waiting.each_mut().map(Wire::status), [504; 12]);
        assert!(gate.arrivals() < 6, "{} requests tried in turn", gate.arrivals());
    }
}

#[test]
fn forbidden_means_absent_only_where_that_is_set() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[2], json!({}));
    let store = MockStore::start(&folder);
    fail_on(&store, "c/1", &Fault::Status(403));
    let text = format!("[sources.data]\nlocation = '{}'\nforbidden_is_absent = true", store.url);
    assert_eq!(Server::configured(&folder, &text).values(""), json!([1, 2, 0, 0]));
}

#[test]
fn a_folder_that_vanishes_does_not_read_as_fill() {
    let folder = tempfile::tempdir().unwrap();
    let (here, gone) = (folder.path().join("here"), folder.path().join("gone"));
    write_ramp(&here, &[4], &[2], json!({}));
    let server = Server::on(&here, &["--max-age", "1h"]);
    assert_eq!(server.values("?sel=0"), 1);
    std::fs::rename(&here, &gone).unwrap();
    server.get("/v1/slice/data").refused(502, "folder does not exist");
    std::fs::rename(&gone, &here).unwrap();
    assert_eq!(server.values(""), json!([1, 2, 3, 4]));
}

#[test]
fn an_unreachable_source_does_not_stop_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    write_arrays(folder.path());
    let store = MockStore::start(&folder);
    store.set(|_| Fault::Reset);
    let text = format!(
        "store_retries = 0\n[sources]\ndata.location = '.'\ndown.location = '{}'\ngone.location = 'gone'",
        store.url
    );
    let server = Server::configured(&folder, &text);
    assert_eq!(server.values("plain"), json!([1, 2, 3, 4]));
    server.get("/v1/slice/down/plain").refused(502, "broke");
    server.get("/v1/slice/gone/plain").refused(502, "does not exist");
    server.get("/readyz").ok();
    let listing = server.get("/v1/nodes").ok().json();
    let kinds = [0, 1, 2].map(|n| listing["children"][n]["kind"].as_str().unwrap());
    assert_eq!(kinds, ["group", "unreadable", "unreadable"]);
    store.set(|_| Fault::None);
    server.get("/v1/slice/down/plain").ok();
}

#[test]
fn a_silent_store_leaves_memory_for_other_sources() {
    let folder = tempfile::tempdir().unwrap();
    write_arrays(folder.path());
    let codecs = json!({"codecs": zstd_codecs()});
    let wide = metadata("uint8", &[100, 1 << 18], &[1, 1 << 18], codecs);
    write_metadata(folder.path().join("wide"), &wide);
    let [store, other] = [(); 2].map(|()| MockStore::start(&folder));
    let sources = format!(
        "[sources]\ndata.location = '.'\nfar.location = '{}'\nnear.location = '{}'",
        store.url, other.url
    );
    let settings = "working_memory = '32MiB'\nstore_timeout = '1h'";
    let server = Server::configured(&folder, &format!("{settings}\n{sources}"));
    let gate = Gate::before(&store, "/c/");
    let _waiting = Wire::get(&server, "/v1/slice/far/wide?sel=:,0");
    eventually("the store had many requests", || gate.arrivals() >= 8);
    assert_eq!(server.get("/v1/slice/near/plain").ok().json()["data"], json!([1, 2, 3, 4]));
    assert_eq!(server.values("plain"), json!([1, 2, 3, 4]));
}
