//! Data that changes under a running server, and the headers that let a cache sit in front.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

/// Runs `check` on a server of a fresh folder, first read locally and then through a store.
fn local_and_remote(arguments: &[&str], write: impl Fn(&Path), check: impl Fn(&Server, &Path)) {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path());
    check(&Server::on(&folder, arguments), folder.path());
    let remote = Remote::start(arguments, write);
    check(&remote.server, remote.folder.path());
}

fn in_shards(len: u64) -> Value {
    metadata("int32", &[len], &[4], json!({"codecs": sharded(&[1], json!([little()]))}))
}

/// The bytes of a shard of `in_shards`. A zero is left out, which moves the values after it.
fn shard(values: [i32; 4]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    write_array(&folder, &in_shards(4), &values);
    std::fs::read(folder.path().join("c/0")).unwrap()
}

#[test]
fn appends_rewrites_new_chunks_and_removals_show_once_max_age_has_passed() {
    let plain = |len| metadata("int32", &[len], &[4], json!({}));
    for describe in [plain, in_shards] {
        let write = |root: &Path| write_array(root.join("a"), &describe(6), &[1, 2, 3, 4, 0, 0]);
        local_and_remote(&["--max-age", "50ms"], write, |server, root| {
            assert_eq!(server.values("a"), json!([1, 2, 3, 4, 0, 0]));
            server.get("/v1/nodes/data/b").refused(404, "no array");
            let shows = |path: &str, values: &[i32]| {
                std::thread::sleep(Duration::from_millis(60));
                assert_eq!(server.values(path), json!(values));
            };
            let steps: [&[i32]; 4] = [
                &[1, 2, 3, 4, 5, 6],
                &[9, 2, 3, 4, 5, 6],
                &[0, 0, 0, 0, 5, 6],
                &[0, 0, 0, 0, 5, 6, 7, 8, 9],
            ];
            for values in steps {
                // The metadata is left alone unless the shape changes.
                let draft = tempfile::tempdir().unwrap();
                write_array(&draft, &describe(values.len() as u64), values);
                for key in ["c/0", "c/1", "c/2", "zarr.json"] {
                    let path = root.join("a").join(key);
                    match std::fs::read(draft.path().join(key)).ok() {
                        new if new == std::fs::read(&path).ok() => {}
                        Some(bytes) => replace(&path, &bytes),
                        None => std::fs::remove_file(path).unwrap(),
                    }
                }
                shows("a", values);
            }
            write_array(root.join("b"), &describe(1), &[5]);
            shows("b", &[5]);
        });
    }
}

#[test]
fn a_rewrite_that_keeps_size_and_modification_time_shows() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[1], &[1], json!({}));
    let server = Server::on(&folder, &["--max-age", "0"]);
    for value in 2..20_i32 {
        let path = folder.path().join("c/0");
        put(&path, value.to_le_bytes());
        std::fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(server.values("?sel=0"), value);
    }
}

#[test]
fn what_is_unchanged_is_not_fetched_again_and_without_a_version_everything_is() {
    let Remote { server, store, folder } =
        &Remote::start(&["--max-age", "0"], |root| _ = write_ramp(root, &[1], &[1], json!({})));
    server.values("");
    store.take();
    assert_eq!(server.values(""), json!([1]));
    let checks = store.take();
    assert!(!checks.is_empty() && checks.iter().all(|seen| seen.method == "HEAD"), "{checks:?}");
    store.set(|_| Fault::NoEtag);
    for value in [2_i32, 3] {
        put(folder.path().join("c/0"), value.to_le_bytes());
        assert_eq!(server.values("?sel=0"), value);
    }
}

#[test]
fn an_immutable_source_is_never_asked_twice() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[2], json!({}));
    let store = MockStore::start(&folder);
    let text = format!("max_age = 0\n[sources.data]\nlocation = '{}'\nimmutable = true", store.url);
    let server = Server::configured(&folder, &text);
    server.values("");
    store.take();
    let reply = server.get("/v1/slice/data").ok();
    assert_eq!(reply.header("cache-control"), "public, max-age=31536000");
    assert!(store.take().is_empty());
}

#[test]
fn a_cached_index_is_never_used_on_a_newer_shard() {
    let write = |root: &Path| write_array(root, &in_shards(4), &[0, 2, 3, 4]);
    local_and_remote(&["--max-age", "1h"], write, |server, root| {
        assert_eq!(server.values("?sel=1"), 2);
        replace(&root.join("c/0"), &shard([5, 6, 7, 0]));
        assert_eq!(server.values(""), json!([5, 6, 7, 0]));
    });
}

#[test]
fn a_removed_array_never_reads_as_fill_values() {
    for describe in [|len| metadata("int32", &[len], &[4], json!({})), in_shards] {
        // With the second, an absent chunk has been met before.
        for first in [1, 0] {
            let values = [[first; 4], [2; 4]].concat();
            let write = |root: &Path| write_array(root.join("a"), &describe(8), &values);
            local_and_remote(&["--max-age", "1h"], write, |server, root| {
                assert_eq!(server.values("a?sel=0"), first);
                std::fs::remove_dir_all(root.join("a")).unwrap();
                // Its folder may still be in a listing, and is then a group.
                assert!(matches!(server.get("/v1/slice/data/a?sel=7").status, 400 | 404));
            });
        }
    }
}

#[test]
fn a_store_that_gives_no_version_never_has_old_and_new_mixed() {
    let scaled = |by| metadata("int32", &[2], &[1], json!({"attributes": {"scale_factor": by}}));
    let folder = tempfile::tempdir().unwrap();
    write_array(folder.path().join("shard"), &in_shards(4), &[0, 2, 3, 4]);
    write_array(folder.path().join("packed"), &scaled(2), &[1, 2]);
    let store = MockStore::start(&folder);
    store.set(|_| Fault::NoEtag);
    let server = Server::on(&store.url, &["--max-age", "1h"]);
    assert_eq!(
        (server.values("shard?sel=1"), server.values("packed?sel=0")),
        (json!(2), json!(2.0))
    );
    // Every object keeps its size.
    replace(&folder.path().join("shard/c/0"), &shard([5, 6, 7, 0]));
    write_array(folder.path().join("packed"), &scaled(3), &[10, 20]);
    assert_eq!(server.values("shard"), json!([5, 6, 7, 0]));
    assert_eq!(server.values("packed?sel=1"), 60.0);
}

#[test]
fn a_shard_replaced_between_its_index_and_its_chunks_is_read_again() {
    // Without an ETag, only the size tells.
    for (new, fault) in [([5, 6, 7, 0], Fault::None), ([5, 6, 7, 8], Fault::NoEtag)] {
        let Remote { server, store, folder } =
            &Remote::start(&[], |root| write_array(root, &in_shards(4), &[0, 2, 3, 4]));
        let (path, bytes) = (folder.path().join("c/0"), shard(new));
        let replaced = AtomicBool::new(false);
        store.set(move |seen| {
            let is_chunk = seen.range.as_ref().is_some_and(|range| !range.starts_with("bytes=-"));
            if is_chunk && !replaced.swap(true, SeqCst) {
                replace(&path, &bytes);
            }
            fault.clone()
        });
        assert_eq!(server.values(""), json!(new));
    }
}

#[test]
fn a_shard_that_is_replaced_all_the_time_gives_one_version_or_an_error() {
    let versions = [[0, 2, 3, 4], [5, 6, 7, 0]];
    let shards = versions.map(shard);
    let write = |root: &Path| write_array(root, &in_shards(4), &versions[0]);
    for cache in ["0", "16MiB"] {
        local_and_remote(&["--max-age", "2ms", "--cache-size", cache], write, |server, root| {
            std::thread::scope(|scope| {
                let reader = scope.spawn(|| {
                    let replies = std::iter::repeat_with(|| server.get("/v1/slice/data"));
                    let answers = replies.take(5000).filter(|reply| {
                        assert!(reply.status == 200 || reply.json()["code"] == "changed");
                        reply.status == 200
                    });
                    answers.take(60).map(|reply| reply.json()["data"].take()).collect::<Vec<_>>()
                });
                for bytes in shards.iter().cycle().take_while(|_| !reader.is_finished()) {
                    replace(&root.join("c/0"), bytes);
                    std::thread::sleep(Duration::from_millis(1));
                }
                let answers = reader.join().unwrap();
                assert_eq!(answers.len(), 60);
                for values in answers {
                    assert!(versions.iter().any(|version| json!(version) == values), "{values}");
                }
            });
        });
    }
}

#[test]
fn a_shard_replaced_between_the_slabs_of_a_long_answer_breaks_it_off() {
    // One shard of 64 MiB, of which only the first and the last subchunk are stored.
    const LEN: usize = 64 << 20;
    let codecs = json!({"codecs": sharded(&[1 << 16], zstd_codecs())});
    let array = metadata("uint8", &[LEN as u64], &[LEN as u64], codecs);
    let [old, new] = [1_u8, 2].map(|value| {
        let mut values = vec![0; LEN];
        (values[0], values[LEN - 1]) = (value, value);
        let folder = tempfile::tempdir().unwrap();
        write_array(&folder, &array, &values);
        std::fs::read(folder.path().join("c/0")).unwrap()
    });
    let write = |root: &Path| {
        write_metadata(root, &array);
        put(root.join("c/0"), &old);
    };
    for max_age in ["0", "1h"] {
        let arguments = ["--working-memory", "32MiB", "--max-age", max_age];
        local_and_remote(&arguments, write, |server, root| {
            let target = "/v1/slice/data?format=raw";
            let mut response = server.request(Method::GET, target).send().unwrap();
            replace(&root.join("c/0"), &new);
            let mut body = Vec::new();
            assert!(response.read_to_end(&mut body).is_err() || (body[0], body[LEN - 1]) == (1, 1));
            let body = server.get(target).ok().body;
            assert_eq!((body[0], body[LEN - 1]), (2, 2));
        });
    }
}

#[test]
fn an_etag_follows_every_chunk_and_is_the_same_on_every_replica() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[4], &[2], json!({}));
    let [server, replica] = [(); 2].map(|()| Server::on(&folder, &["--max-age", "0"]));
    let target = "/v1/slice/data";
    let first = server.get(target).ok();
    let etag = first.header("etag");
    for listed in [etag, &format!("\"other\", W/{etag}")] {
        let again = replica.get_with(target, &[("if-none-match", listed)]);
        assert_eq!((again.status, again.body.len()), (304, 0));
        for name in ["etag", "cache-control", "vary"] {
            assert_eq!(again.header(name), first.header(name));
        }
    }
    let varies: Vec<_> = first.headers.get_all("vary").iter().collect();
    assert_eq!(varies, ["accept", "accept-encoding"]);
    let as_raw = [("if-none-match", etag), ("accept", "application/octet-stream")];
    assert_eq!(server.get_with(target, &as_raw).ok().numbers::<i32>(), [1, 2, 3, 4]);
    std::fs::remove_file(folder.path().join("c/1")).unwrap();
    let changed = server.get_with(target, &[("if-none-match", etag)]).ok();
    assert_eq!(changed.json()["data"], json!([1, 2, 0, 0]));
}

#[test]
fn caches_are_told_the_sources_max_age_and_a_stream_has_no_etag() {
    let Remote { server, folder, .. } = &Remote::start(&[], |root| write_sevens(root, 17));
    let caching = |server: &Server, to| server.get(to).header("cache-control").to_owned();
    assert_eq!(caching(server, "/v1/nodes/data"), "public, max-age=10");
    let local = Server::on(folder, &["--max-age", "5m"]);
    assert_eq!(caching(&local, "/v1/slice/data?sel=0,0"), "public, max-age=300");
    for target in ["/v1/nodes/data/nothing", "/healthz", "/readyz", "/metrics"] {
        assert_eq!(caching(&local, target), "no-store");
    }
    assert!(!local.get("/v1/slice/data?format=raw").ok().headers.contains_key("etag"));
}
