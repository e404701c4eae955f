//! Arrays that are rewritten, retyped, appended to and deleted while they are read. Every answer
//! is right for one version, or is an error.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

/// A version of the array `a`, all of whose elements decode to its number.
#[derive(Clone)]
struct Version {
    number: u64,
    len: u64,
    edge: u64,
    dtype: &'static str,
    divisor: u64,
}

impl Version {
    fn draw(rng: &mut Rng, number: u64) -> Self {
        let (dtype, divisor) = (["int32", "float32", "int64"][rng.usize(..3)], 1 << rng.u32(..3));
        Self { number, len: rng.u64(1..40), edge: [4, 4, 7][rng.usize(..3)], dtype, divisor }
    }

    /// Writes the chunks from element `from` on, and then the metadata.
    fn write(&self, folder: &Path, from: u64) {
        let stored = self.number * self.divisor;
        let element = match self.dtype {
            "int32" => (stored as i32).to_le_bytes().to_vec(),
            "float32" => (stored as f32).to_le_bytes().to_vec(),
            _ => stored.to_le_bytes().to_vec(),
        };
        for cell in from / self.edge..self.len.div_ceil(self.edge) {
            let mut bytes = element.repeat(self.edge.min(self.len - cell * self.edge) as usize);
            bytes.resize(self.edge as usize * element.len(), 0);
            replace(&folder.join(format!("c/{cell}")), &bytes);
        }
        let packing = json!({"attributes": {"scale_factor": 1.0 / self.divisor as f64}});
        let document = metadata(self.dtype, &[self.len], &[self.edge], packing);
        replace(&folder.join("zarr.json"), document.to_string().as_bytes());
    }
}

struct Writer {
    root: PathBuf,
    current: Version,
}

impl Writer {
    /// One change, in an order that never leaves metadata without its chunks.
    fn change(&mut self, rng: &mut Rng, published: &Mutex<BTreeSet<(u64, u64)>>) {
        let (array, draft) = (self.root.join("a"), self.root.join(".draft"));
        let (kind, earlier) = (rng.u8(..5), self.current.clone());
        let (number, len) = (earlier.number + 1, earlier.len + rng.u64(1..9));
        self.current = match kind {
            0 => Version { len, ..earlier },
            1 => Version { number, ..earlier },
            _ => Version::draw(rng, number),
        };
        published.lock().unwrap().insert((self.current.number, self.current.len));
        match kind {
            0 => self.current.write(&array, earlier.len),
            _ if rng.bool() => {
                fs::remove_file(array.join("zarr.json")).unwrap();
                fs::remove_dir_all(&array).unwrap();
                std::thread::sleep(Duration::from_millis(rng.u64(..3)));
                self.current.write(&array, 0);
            }
            _ => {
                self.current.write(&draft, 0);
                fs::rename(&array, self.root.join(".old")).unwrap();
                fs::rename(&draft, &array).unwrap();
                fs::remove_dir_all(self.root.join(".old")).unwrap();
            }
        }
    }
}

/// The one number in an answer and how often it occurs, or `None` after an error.
fn read(server: &Server, location: &str, route: usize) -> Option<(f64, u64)> {
    let ok = |reply: Reply| {
        assert!([200, 400, 404, 502].contains(&reply.status), "{}", reply.text());
        (reply.status == 200).then_some(reply)
    };
    let get = |route: &str, query: &str| ok(server.get(&format!("/v1/{route}/data/a{query}")));
    let floats = |list: &Value| list.as_array().unwrap().iter().flat_map(Value::as_f64).collect();
    let values: Vec<f64> = match route {
        0 => get("slice", "?format=raw&dtype=float64")?.numbers(),
        1 => floats(&get("slice", "")?.json()["data"]),
        2 => {
            let table = get("slice", "?format=csv")?.text();
            table
                .lines()
                .skip(1)
                .map(|row| row.split(',').nth(1).unwrap().parse().unwrap())
                .collect()
        }
        3 => floats(&ok(server.post("/v1/slice/data/a", &json!({"sel": "::-1"})))?.json()["data"]),
        4 => {
            let stats = get("stats", "")?.json();
            assert_eq!(stats["min"], stats["max"], "{stats}");
            return Some((stats["min"].as_f64().unwrap(), stats["count"].as_u64().unwrap()));
        }
        5 => {
            assert_eq!(get("slice", "?reduce=std")?.json()["data"], 0.0);
            return None;
        }
        6 => {
            // The view's one chunk holds stored values, and then only padding.
            let bytes = get("zarr", "/c/0")?.body;
            let mut words: Vec<_> = bytes.chunks(4).filter(|word| *word != [0; 4]).collect();
            words.dedup();
            assert_eq!(words.len(), 1, "{words:?}");
            return None;
        }
        _ => {
            let done = hyperslab().args(["get", &format!("{location}/a")]).output().unwrap();
            let answer =
                done.status.success().then(|| serde_json::from_slice::<Value>(&done.stdout));
            floats(&answer?.unwrap()["data"])
        }
    };
    assert!(values.iter().all(|&value| value == values[0]), "route {route}: {values:?}");
    Some((values[0], values.len() as u64))
}

fn read_while_writing(seed: u64, is_remote: bool, arguments: &[&str]) {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
    let mut writer = Writer { root: folder.path().into(), current: Version::draw(&mut rng, 1) };
    writer.current.write(&folder.path().join("a"), 0);
    let published = Mutex::new(BTreeSet::from([(1, writer.current.len)]));
    let store = MockStore::start(&folder);
    store.set(|_| Fault::TrueDates);
    let location = if is_remote { store.url.clone() } else { folder.path().display().to_string() };
    let (server, done) = (Server::on(&location, arguments), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut numbers = BTreeSet::new();
            for turn in 0.. {
                if let Some((number, len)) = read(&server, &location, turn % 8) {
                    let is_known = published.lock().unwrap().contains(&(number as u64, len));
                    assert!(
                        is_known && number.fract() == 0.0,
                        "route {}: {len} of {number}",
                        turn % 8
                    );
                    numbers.insert(number as u64);
                }
                if turn > 240 && numbers.len() > 10 {
                    break;
                }
                assert!(turn < 5000, "nearly every answer is an error");
            }
            done.store(true, SeqCst);
        });
        while !done.load(SeqCst) && !reader.is_finished() {
            writer.change(&mut rng, &published);
            std::thread::sleep(Duration::from_millis([0, 1, 3, 10, 40][rng.usize(..5)]));
        }
    });
}

#[test]
fn every_local_answer_is_of_one_version() {
    read_while_writing(1, false, &["--max-age", "30ms"]);
    read_while_writing(2, false, &["--cache-size", "0"]);
}

#[test]
fn every_remote_answer_is_of_one_version() {
    read_while_writing(3, true, &["--max-age", "30ms"]);
    read_while_writing(4, true, &["--cache-size", "0"]);
}

/// Whether a long answer completes if `change` happens after its first bytes. If so, it is right.
fn survives(change: impl Fn(&Version, &Path)) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let old = Version { number: 7, len: 6_000_000, edge: 1 << 17, dtype: "int32", divisor: 2 };
    old.write(folder.path(), 0);
    let server = Server::on(&folder, &["--threads", "1"]);
    let mut answer = server.request(Method::GET, "/v1/slice/data?format=raw").send().unwrap();
    let mut body = vec![0; 1 << 20];
    answer.read_exact(&mut body).unwrap();
    change(&old, folder.path());
    answer.read_to_end(&mut body).is_ok() && {
        assert!(body == 7_f64.to_le_bytes().repeat(old.len as usize));
        true
    }
}

#[test]
fn a_long_answer_survives_only_an_append() {
    assert!(survives(|old, at| Version { len: old.len + 200_000, ..*old }.write(at, old.len)));
    assert!(!survives(|old, at| Version { divisor: 4, ..*old }.write(at, 0)));
    assert!(!survives(|old, at| Version { dtype: "float32", ..*old }.write(at, 0)));
    assert!(!survives(|old, at| Version { number: 8, ..*old }.write(at, 0)));
    assert!(!survives(|old, at| Version { number: 8, len: old.len + 9, ..*old }.write(at, 0)));
    assert!(!survives(|_, at| fs::remove_dir_all(at).unwrap()));
}

#[test]
fn cached_chunks_are_never_mixed_with_newer_ones() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[2], &[1], json!({}));
    let server = Server::on(&folder, &["--max-age", "1h"]);
    assert_eq!(server.values("?sel=0"), 1);
    for cell in ["c/0", "c/1"] {
        replace(&folder.path().join(cell), &9_i32.to_le_bytes());
    }
    assert_eq!(server.values(""), json!([9, 9]));
}
