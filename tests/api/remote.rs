//! Web servers and stores that bend HTTP still give the right values, within bounds.

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;

const LEN: u64 = 1 << 18;
const GZIP: Fault = Fault::Headers("Content-Encoding: gzip\r\n");

/// Ramps that are read whole, by a shard's index at its end, and by ranges of one plain chunk.
fn write_arrays(root: &Path) {
    write_ramp(root.join("small"), &[8], &[4], json!({"codecs": zstd_codecs()}));
    let codecs = json!({"codecs": sharded(&[1 << 12], json!([little()]))});
    write_ramp(root.join("sharded"), &[LEN], &[LEN], codecs);
    write_ramp(root.join("plain"), &[LEN], &[LEN], json!({}));
}

fn assert_ramps(server: &Server) {
    assert_eq!(server.values("small?sel=3:5"), json!([4, 5]));
    for (array, at) in [("sharded", 5), ("sharded", LEN - 2), ("plain", LEN - 2), ("plain", 5)] {
        let values = server.values(&format!("{array}?sel={at}:{}", at + 2));
        assert_eq!(values, json!([at + 1, at + 2]), "{array}");
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encode_files(folder: &Path, encode: fn(&[u8]) -> Vec<u8>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match std::fs::read(&path) {
            Ok(bytes) => put(&path, encode(&bytes)),
            Err(_) => encode_files(&path, encode),
        }
    }
}

/// Serves the ramps, revalidated by every request, from a store that follows `policy`.
fn serve(keys: &str, policy: impl Fn(&Seen) -> Fault + Send + Sync + 'static) -> Remote {
    let folder = tempfile::tempdir().unwrap();
    write_arrays(folder.path());
    let store = MockStore::start(&folder);
    store.set(policy);
    let text = format!("max_age = '0s'\n[sources.data]\nlocation = '{}'\n{keys}", store.url);
    Remote { server: Server::configured(&folder, &text), store, folder }
}

#[test]
fn a_refused_head_is_neither_a_failure_nor_an_absent_chunk() {
    for status in [400, 403, 405, 501] {
        let Remote { server, store, folder } = &serve("forbidden_is_absent = true", move |seen| {
            if seen.method == "HEAD" { Fault::Status(status) } else { Fault::None }
        });
        assert_ramps(server);
        store.take();
        assert_ramps(server);
        let again = store.take();
        assert!(again.iter().all(|seen| seen.method == "GET" && seen.bytes < LEN), "{again:?}");
        std::fs::remove_file(folder.path().join("plain/c/0")).unwrap();
        assert_eq!(server.values("plain?sel=5"), 0);
    }
}

#[test]
fn a_suffix_range_that_is_ignored_is_asked_for_once() {
    let is_suffix = |seen: &Seen| seen.range.as_ref().is_some_and(|range| range.contains("=-"));
    let Remote { server, store, .. } =
        &serve("", move |seen| if is_suffix(seen) { Fault::IgnoreRange } else { Fault::None });
    assert_ramps(server);
    let large: Vec<_> = store.take().into_iter().filter(|seen| seen.bytes >= LEN).collect();
    assert!(large.len() == 1 && is_suffix(&large[0]), "{large:?}");
}

#[test]
fn a_server_without_ranges_or_lengths_is_read_whole() {
    for fault in [Fault::IgnoreRange, Fault::Chunked] {
        assert_ramps(&serve("", move |_| fault.clone()).server);
    }
}

#[test]
fn an_object_that_is_read_whole_is_not_kept_if_a_change_would_not_show() {
    let Remote { server, store, folder } = &serve("", |_| Fault::None);
    let chunk = |value: &str| Fault::Answer(200, String::new(), value.repeat(1 << 20));
    write_metadata(
        folder.path().join("text"),
        &metadata("uint8", &[1 << 20], &[1 << 20], json!({})),
    );
    for (letter, code) in [("a", 97), ("b", 98)] {
        store.set(move |seen| if seen.key == "text/c/0" { chunk(letter) } else { Fault::None });
        assert_eq!(server.values("text?sel=5"), code);
    }
}

#[test]
fn a_large_object_is_not_read_whole_for_a_part() {
    let Remote { server, folder, .. } = &serve("", |_| Fault::IgnoreRange);
    let array = folder.path().join("large");
    write_metadata(&array, &metadata("uint8", &[65 << 20], &[65 << 20], json!({})));
    put(array.join("c/0"), vec![0; 65 << 20]);
    server.get("/v1/slice/data/large?sel=5").refused(502, "ignores Range");
}

#[test]
fn an_answer_with_other_bytes_than_were_asked_for_is_an_error() {
    for (status, range, words) in [
        (206, "bytes 1-4/1048576", "another range"),
        (206, "bytes 4-1/1048576", "Content-Range"),
        (202, "", "HTTP 202"),
    ] {
        let answer = Fault::Answer(status, format!("Content-Range: {range}\r\n"), "wait".into());
        let Remote { server, .. } = &serve("", move |seen| match seen.method.as_str() {
            "GET" if seen.key.contains("/c/") => answer.clone(),
            _ => Fault::None,
        });
        server.get("/v1/slice/data/sharded?sel=5").refused(502, words);
        server.get("/v1/slice/data/small").refused(502, "HTTP 20");
    }
}

#[test]
fn objects_stored_with_a_content_encoding_are_read_in_their_decoded_form() {
    type Encode = fn(&[u8]) -> Vec<u8>;
    let codings: [(Fault, Encode); 4] = [
        (GZIP, gzip),
        (Fault::Headers("Content-Encoding: aws-chunked, GZIP\r\n"), gzip),
        (Fault::Headers("Content-Encoding: deflate\r\n"), asdf::zlib),
        (Fault::Headers("Content-Encoding: zstd\r\n"), |it| zstd::encode_all(it, 1).unwrap()),
    ];
    for (fault, encode) in codings {
        let Remote { server, folder, .. } = &serve("", move |_| fault.clone());
        encode_files(folder.path(), encode);
        assert_ramps(server);
        put(folder.path().join("plain/c/0"), encode(&vec![0; 4 * LEN as usize]));
        assert_eq!(server.values("plain?sel=5"), 0);
    }
}

#[test]
fn many_parts_of_an_encoded_object_take_one_download() {
    let Remote { server, store, folder } = &serve("", |_| GZIP);
    encode_files(folder.path(), gzip);
    for at in (0..LEN).step_by(1 << 15) {
        assert_eq!(server.values(&format!("sharded?sel={at}")), at + 1);
    }
    let is_whole =
        |seen: &Seen| seen.key == "sharded/c/0" && seen.range.is_none() && seen.bytes > 0;
    assert_eq!(store.take().into_iter().filter(is_whole).count(), 1);
}

#[test]
fn a_bomb_or_a_false_content_encoding_is_an_error() {
    let Remote { server, store, folder } =
        &serve("", |seen| if seen.key.contains("/c/") { GZIP } else { Fault::None });
    server.get("/v1/slice/data/small").refused(502, "not in the Content-Encoding");
    // Its members add up to 4 GiB.
    let bomb = gzip(&vec![0; 4 << 20]).repeat(1 << 10);
    for array in ["small", "sharded"] {
        put(folder.path().join(array).join("c/0"), &bomb);
        server.get(&format!("/v1/slice/data/{array}?sel=0")).refused(413, "more than 64 MiB");
    }
    store.set(|_| Fault::Headers("Content-Encoding: compress\r\n"));
    server.get("/v1/slice/data/plain").refused(501, "Content-Encoding compress");
}

#[test]
fn retry_after_is_obeyed_within_store_timeout() {
    let busy =
        |status, after| Fault::Answer(status, format!("Retry-After: {after}\r\n"), "".into());
    let Remote { server, store, .. } = &Remote::start(&["--store-retries", "1"], write_arrays);
    let first = OnceLock::new();
    store.set(move |seen| {
        let waited = || first.get_or_init(Instant::now).elapsed();
        let is_busy = seen.key == "small/c/0" && waited() < Duration::from_secs(2);
        if is_busy { busy(429, "1") } else { Fault::None }
    });
    assert_eq!(server.values("small?sel=0"), 1);
    assert!(store.take().iter().filter(|seen| seen.key == "small/c/0").count() <= 3);
    for after in ["3600", "18446744073709551615", "Fri, 01 Jan 2100 00:00:00 GMT"] {
        store.set(move |seen| if seen.key == "small/c/1" { busy(503, after) } else { Fault::None });
        server.get("/v1/slice/data/small?sel=4").refused(502, "past store_timeout");
        assert_eq!(store.take().iter().filter(|seen| seen.key == "small/c/1").count(), 1);
    }
}

#[test]
fn a_redirect_carries_no_secret_to_another_host_and_a_refused_one_says_what_to_allow() {
    let folder = tempfile::tempdir().unwrap();
    write_arrays(&folder.path().join("bucket"));
    let [store, other] = [(); 2].map(|()| MockStore::start(&folder));
    let target = other.url.clone();
    store.set(move |seen| Fault::Redirect(format!("{target}/{}?signature=theirs", seen.key)));
    let url = format!("data={}/bucket?token=hush", store.url.replace("//", "//me:hush@"));
    let cloud = [
        ("AWS_ENDPOINT_URL", store.url.as_str()),
        ("AWS_ACCESS_KEY_ID", "hush"),
        ("AWS_SECRET_ACCESS_KEY", "hush"),
        ("AWS_SESSION_TOKEN", "hush"),
    ];
    for source in [url.as_str(), "data=s3://bucket"] {
        let serve = |more: &[&str]| {
            Server::from(hyperslab().args(["serve", source]).args(more).envs(cloud))
        };
        let refused = serve(&[]).get("/v1/slice/data/small");
        refused.refused(403, &format!("--allow {}/", other.url));
        assert!(!refused.text().contains("theirs") && other.take().is_empty());

        assert_ramps(&serve(&["--allow", &format!("{}/", other.url)]));
        assert!(store.take().iter().all(|seen| seen.head.contains("hush")));
        for seen in other.take() {
            assert!(!seen.head.contains("hush") && seen.authorization.is_none(), "{seen:?}");
        }
    }
}

/// The binary under a shell's `ulimit`.
fn limited(limit: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    let script = format!("ulimit {limit} && exec \"$0\" \"$@\"");
    command.env_clear().args(["-c", &script, env!("CARGO_BIN_EXE_hyperslab"), "serve"]);
    command
}

#[test]
fn many_sources_share_the_descriptors() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[64], &[1], json!({}));
    let stores = [(); 16].map(|()| MockStore::start(&folder));
    let sources = stores.iter().enumerate().map(|(n, store)| format!("s{n}={}", store.url));
    let server = Server::from(limited("-n 128").args(sources).args(["--store-retries", "0"]));
    for (n, store) in stores.iter().enumerate() {
        store.set(|_| Fault::Delay(Duration::from_millis(20)));
        let values = server.get(&format!("/v1/slice/s{n}?format=raw")).ok().numbers::<i32>();
        assert_eq!(values, Vec::from_iter(1..=64));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_soft_limit_is_raised_and_a_lack_of_descriptors_is_named() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[64], &[1], json!({}));
    let store = MockStore::start(&folder);
    let server = Server::from(limited("-S -n 100").arg(format!("data={}", store.url)));
    server.get("/readyz").ok();
    let pid = Some(Pid::from_child(&server.process));
    let maximum = rustix::process::getrlimit(Resource::Nofile).maximum;
    let before = prlimit(pid, Resource::Nofile, Rlimit { current: Some(8), maximum }).unwrap();
    assert_eq!(before.current, maximum);
    // The connections that are open stay busy, so that more are needed.
    store.set(|_| Fault::Delay(Duration::from_secs(1)));
    server.get("/v1/slice/data").refused(503, "file descriptors");
}

#[test]
fn a_server_that_denies_dot_files_still_serves_zarr_v3_and_files() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(folder.path().join("group/a"), &[3], &[2], json!({}));
    write_group(folder.path().join("group"), json!({}));
    std::fs::copy("samples/data/rain/2020-01.nc", folder.path().join("rain.nc")).unwrap();
    let store = MockStore::start(folder.path());
    store.set(|seen| match seen.key.split('/').any(|name| name.starts_with('.')) {
        true => Fault::Status(403),
        false => Fault::None,
    });
    let (far, near) = (Server::on(&store.url, &[]), Server::on(&folder, &[]));
    assert_eq!(far.values("group/a"), json!([1, 2, 3]));
    assert_eq!(far.values("rain.nc/pr?sel=3"), near.values("rain.nc/pr?sel=3"));
}

#[test]
fn a_remote_file_may_have_any_ending() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::copy("samples/data/rain/2020-01.nc", folder.path().join("rain.v2")).unwrap();
    let store = MockStore::start(folder.path());
    let far = Server::on(format!("{}/rain.v2", store.url), &[]);
    let near = Server::on("samples/data/rain/2020-01.nc", &[]);
    assert_eq!(far.values("pr?sel=3"), near.values("pr?sel=3"));
}
