//! Requests that cost more than they seem to, and clients that would keep others waiting.

use std::io::Read;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::*;

const SMALL: [&str; 4] = ["--working-memory", "64MiB", "--cache-size", "0"];

/// Asserts that the server's resident memory grows by less than `mebibytes` during `work`.
#[track_caller]
fn grows_less_than(mebibytes: u64, server: &Server, work: impl FnOnce()) {
    let status = format!("/proc/{}/status", server.process.id());
    let peak = || {
        let text = std::fs::read_to_string(&status).ok()?;
        text.split_once("VmHWM:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let before = peak();
    work();
    // Only Linux tells.
    if cfg!(target_os = "linux") {
        let grown = (peak().unwrap() - before.unwrap()) >> 10;
        assert!(grown < mebibytes, "it grew by {grown} MiB");
    }
}

fn at_once(count: usize, work: impl Fn(usize) + Sync) {
    let work = &work;
    std::thread::scope(|scope| (0..count).for_each(|n| _ = scope.spawn(move || work(n))));
}

fn listed(count: usize, period: usize) -> String {
    format!("{:?}", (0..count).map(|n| n % period).collect::<Vec<_>>()).replace(' ', "")
}

/// Makes every chunk up to `count` along the first axis the same as the first.
fn repeat_chunk(folder: &std::path::Path, count: u64, rest: &str) {
    for n in 1..count {
        let key = folder.join(format!("c/{n}{rest}"));
        std::fs::create_dir_all(key.parent().unwrap()).unwrap();
        std::fs::hard_link(folder.join(format!("c/0{rest}")), key).unwrap();
    }
}

#[test]
fn compressed_remote_shards_stay_in_the_budget() {
    let folder = tempdir().unwrap();
    let mut codecs = sharded(&[1, 1 << 18], json!([little()]));
    codecs.as_array_mut().unwrap().push(zstd_codecs()[1].clone());
    let document =
        |len| metadata("uint8", &[len, 1 << 22], &[1, 1 << 22], json!({"codecs": codecs}));
    write_array(&folder, &document(1), &vec![3_u8; 1 << 22]);
    write_metadata(&folder, &document(100));
    repeat_chunk(folder.path(), 100, "/0");
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &SMALL);
    grows_less_than(100, &server, || assert_eq!(server.values("?sel=:,64"), json!(vec![3; 100])));
}

#[test]
fn remote_strings_stay_in_the_budget() {
    let folder = tempdir().unwrap();
    let strings = json!({"codecs": [{"name": "vlen-utf8"}], "fill_value": ""});
    write_metadata(&folder, &metadata("string", &[200], &[2], strings));
    let lengths = bytemuck::cast::<_, [u8; 8]>([2_u32, 1]);
    let long = [&(4_u32 << 20).to_le_bytes()[..], &vec![b'x'; 4 << 20]].concat();
    put(folder.path().join("c/0"), [&lengths[..], b"a", &long].concat());
    repeat_chunk(folder.path(), 100, "");
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &SMALL);
    grows_less_than(130, &server, || {
        assert_eq!(server.values("?sel=::2"), json!(vec!["a"; 100]));
        server.get("/v1/slice/data?sel=1::2").refused(413, "working_memory");
    });
}

#[test]
fn repeated_indices_take_no_more_memory() {
    let folder = tempdir().unwrap();
    let document =
        metadata("uint8", &[2, 8, 65_536], &[2, 8, 65_536], json!({"codecs": zstd_codecs()}));
    write_array(&folder, &document, &vec![1_u8; 1 << 20]);
    write_metadata(
        &folder,
        &metadata("uint8", &[4, 8, 65_536], &[2, 8, 65_536], json!({"codecs": zstd_codecs()})),
    );
    let server = Server::on(&folder, &SMALL);
    let sum = format!("?reduce=sum&sel={},{},[0,60000]", listed(2000, 2), listed(2000, 8));
    grows_less_than(64, &server, || assert_eq!(server.values(&sum), 8_000_000));
}

#[test]
fn selected_elements_count_towards_the_limit_and_end_with_their_client() {
    let folder = tempdir().unwrap();
    write_ramp(&folder, &[8, 8, 8], &[8, 8, 8], json!({}));
    let sum = format!("/v1/slice/data?reduce=sum&sel={}", vec![listed(4000, 4); 3].join(","));
    Server::on(&folder, &["--max-decoded", "100GB"]).get(&sum).refused(413, "max_decoded");
    let server = Server::on(&folder, &["--threads", "1"]);
    let impatient = server.request(Method::GET, &sum).timeout(Duration::from_millis(300));
    assert!(impatient.send().is_err_and(|error| error.is_timeout()));
    assert_eq!(server.values("?reduce=max"), 512);
    eventually("its memory is returned", || server.metric("working_memory_bytes") == 0.0);
}

#[test]
fn long_lists_that_wait_stay_in_the_budget() {
    let folder = tempdir().unwrap();
    write_ramp(&folder, &[10, 64], &[10, 64], json!({}));
    let server = Server::on(&folder, &[&SMALL[..], &["--client-timeout", "5s"]].concat());
    let body = json!({"format": "raw", "sel": listed(900_000, 10)}).to_string();
    let head = format!("POST /v1/slice/data HTTP/1.1\r\nContent-Length: {}\r\n\r\n", body.len());
    grows_less_than(130, &server, || {
        let mut waiting: Vec<_> =
            (0..8).map(|_| Wire::send(&server, &(head.clone() + &body))).collect();
        let statuses: Vec<_> = waiting.iter_mut().take(2).map(Wire::status).collect();
        assert!(statuses.contains(&200), "{statuses:?}");
    });
    let too_long = json!({"sel": listed(2_000_000, 10)});
    server.post("/v1/slice/data", &too_long).refused(413, "working_memory");
}

#[test]
fn large_reference_tables_take_turns() {
    let folder = tempdir().unwrap();
    let array =
        json!({"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "|u1", "order": "C"});
    let references = json!({".zarray": array, "0": "AB", "notes": "x".repeat(30 << 20)});
    put(folder.path().join("0.json"), references.to_string());
    let name = |n| folder.path().join(format!("{n}.json"));
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &[&SMALL[..], &["--max-age", "1h"]].concat());
    (1..10).for_each(|n| std::fs::hard_link(name(0), name(n)).unwrap());
    grows_less_than(260, &server, || {
        at_once(10, |n| assert_eq!(server.values(&format!("{n}.json")), json!([65, 66])));
    });
    let loads = store.take().iter().filter(|seen| seen.bytes > 1 << 20).count();
    assert!((10..=20).contains(&loads), "{loads} loads");
    // What was dropped for room is read again.
    (0..3).for_each(|n| assert_eq!(server.values(&format!("{n}.json")), json!([65, 66])));
}

#[test]
fn large_attributes_are_not_copied_for_every_request() {
    let folder = tempdir().unwrap();
    write_group(&folder, json!({"notes": vec!["x".repeat(1 << 10); 8 << 10]}));
    let server = Server::on(&folder, &[&SMALL[..], &["--max-age", "1h"]].concat());
    server.get("/v1/nodes/data").ok();
    grows_less_than(64, &server, || {
        at_once(24, |_| {
            let mut answer = server.request(Method::GET, "/v1/nodes/data").send().unwrap();
            std::thread::sleep(Duration::from_millis(50));
            assert!(std::io::copy(&mut answer, &mut std::io::sink()).unwrap() > 8 << 20);
        });
    });
}

#[test]
fn slow_downloads_give_their_memory_to_others_and_still_end_right() {
    let folder = tempdir().unwrap();
    // A row of chunks fills the largest slab, of which three fill the memory for slabs.
    let values = write_ramp(folder.path().join("a"), &[6, 1 << 20], &[2, 1 << 18], json!({}));
    let server = Server::on(&folder, &[&SMALL[..], &["--client-timeout", "2m"]].concat());
    let begin = |_| server.request(Method::GET, "/v1/slice/data/a?format=raw").send().unwrap();
    let stalled: Vec<_> = (0..8).map(begin).collect();
    let small = server.get("/v1/slice/data/a?sel=2:4&format=raw").ok();
    assert!(small.numbers::<i32>() == values[2 << 20..4 << 20]);
    for mut answer in stalled {
        let mut body = Vec::new();
        answer.read_to_end(&mut body).unwrap();
        assert!(body == bytemuck::cast_slice::<_, u8>(&values));
    }
}

#[test]
fn a_wait_for_memory_ends_in_a_503() {
    let folder = tempdir().unwrap();
    write_ramp(&folder, &[10, 64], &[10, 64], json!({}));
    let timeouts = ["--client-timeout", "1s", "--store-timeout", "500ms"];
    let server = Server::on(&folder, &[&SMALL[..], &timeouts].concat());
    let body: Value = json!({"format": "raw", "sel": listed(900_000, 10)});
    let mut holder = server.request(Method::POST, "/v1/slice/data").json(&body).send().unwrap();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| server.post("/v1/slice/data", &body));
        while !waiter.is_finished() {
            std::io::copy(&mut (&mut holder).take(1 << 20), &mut std::io::sink()).unwrap();
            std::thread::sleep(Duration::from_millis(50));
        }
        waiter.join().unwrap().refused(503, "working_memory");
    });
}

#[test]
fn references_to_neighbouring_ranges_are_fetched_together() {
    let folder = tempdir().unwrap();
    put(folder.path().join("data.bin"), (0..200).collect::<Vec<u8>>());
    let array =
        json!({"zarr_format": 2, "shape": [200], "chunks": [2], "dtype": "|u1", "order": "C"});
    let mut references = json!({".zarray": array});
    (0..100).for_each(|n| references[n.to_string()] = json!(["data.bin", 2 * n, 2]));
    put(folder.path().join("refs.json"), references.to_string());
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &[]);
    assert_eq!(server.values("refs.json"), json!((0..200).collect::<Vec<_>>()));
    assert_eq!(store.take().iter().filter(|seen| seen.key == "data.bin").count(), 1);
}
