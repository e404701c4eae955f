//! The cache on disk, which never gives a wrong value and never fails a read.

use std::fs;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::support::*;

const SHAPE: [u64; 3] = [12, 100, 120];

/// The same values as whole chunks (`maps`) and in shards (`shards`), and a folder for the cache.
struct Setup {
    data: TempDir,
    cache: TempDir,
    values: Vec<i32>,
}

impl Setup {
    fn new() -> Self {
        let (data, maps) = (tempdir().unwrap(), [1, 100, 120]);
        let shards = json!({"codecs": sharded(&maps, zstd_codecs())});
        write_ramp(data.path().join("shards"), &SHAPE, &[6, 100, 120], shards);
        let values =
            write_ramp(data.path().join("maps"), &SHAPE, &maps, json!({"codecs": zstd_codecs()}));
        // A version is trusted only once its clock has moved on.
        std::thread::sleep(Duration::from_millis(2100));
        Self { data, cache: tempdir().unwrap(), values }
    }

    fn flags(&self) -> [&str; 4] {
        ["--cache-size", "0", "--cache-dir", self.cache.path().to_str().unwrap()]
    }

    fn serve(&self, more: &[&str]) -> Server {
        Server::on(&self.data, &[&self.flags(), more].concat())
    }

    fn entries(&self) -> Vec<PathBuf> {
        let found = fs::read_dir(self.cache.path().join("hyperslab-cache"));
        let paths = found.into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.file_name().unwrap().len() == 32).collect()
    }

    fn fill(&self, server: &Server) {
        for name in ["maps", "shards"] {
            server.values(&format!("{name}?sel=:,0,0"));
        }
        eventually("every chunk is kept", || self.entries().len() == 24);
    }

    fn check(&self, server: &Server, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        for name in ["maps", "shards"].repeat(8) {
            let (sel, indices) = draw_selection(&mut rng, &SHAPE);
            let got = server.get(&format!("/v1/slice/data/{name}?format=raw&sel={sel}")).ok().body;
            assert!(
                got == select(bytemuck::cast_slice(&self.values), 4, &SHAPE, &indices),
                "{sel}"
            );
        }
    }
}

#[test]
fn after_a_restart_nothing_is_decoded_until_its_source_changes() {
    let setup = Setup::new();
    setup.fill(&setup.serve(&[]));
    let private = |path: &PathBuf| path.metadata().unwrap().permissions().mode() & 0o077 == 0;
    assert!(setup.entries().iter().all(private));
    let server = setup.serve(&["--max-age", "10ms"]);
    setup.check(&server, 1);
    assert_eq!(server.metric("chunks_decoded_total"), 0.0);

    let chunk = |n| setup.data.path().join(format!("maps/c/{n}/0/0"));
    fs::copy(chunk(1), chunk(0)).unwrap();
    eventually("the new chunk shows", || server.values("maps?sel=0,0,0") == 12_001);
    assert_eq!(setup.serve(&[]).values("maps?sel=0,0,0"), 12_001);
}

#[test]
fn a_second_visit_to_a_remote_chunk_fetches_nothing() {
    let setup = Setup::new();
    let store = MockStore::start(&setup.data);
    let serve = || Server::on(&store.url, &[&setup.flags()[..], &["--max-age", "1h"]].concat());
    let server = serve();
    setup.fill(&server);
    store.take();
    setup.check(&server, 2);
    assert_eq!(store.take().len(), 0);
    setup.check(&serve(), 3);
    assert!(store.take().iter().all(|seen| !seen.key.starts_with("maps/c") || seen.bytes == 0));
}

#[test]
fn damaged_foreign_and_missing_entries_are_misses() {
    let (setup, mut rng) = (Setup::new(), Rng::with_seed(4));
    let server = setup.serve(&[]);
    for round in 0..6 {
        setup.fill(&server);
        let entries = setup.entries();
        for path in &entries {
            let file = fs::File::options().read(true).write(true).open(path).unwrap();
            let len = file.metadata().unwrap().len();
            match round {
                0 => file.set_len(rng.u64(..len)).unwrap(),
                1 => fs::write(path, fs::read(&entries[0]).unwrap()).unwrap(),
                2 => _ = fs::remove_dir_all(&setup.cache),
                _ => {
                    let (mut byte, at) = ([0], rng.u64(..len.min([40, 500, len][round - 3])));
                    file.read_exact_at(&mut byte, at).unwrap();
                    file.write_all_at(&[byte[0] ^ 1 << rng.u8(..8)], at).unwrap();
                }
            }
            if round == 2 {
                break;
            }
        }
        for name in ["maps", "shards"] {
            let got = server.get(&format!("/v1/slice/data/{name}?format=raw")).ok();
            assert!(got.numbers::<i32>() == setup.values, "round {round}");
        }
    }
}

#[test]
fn two_servers_share_a_small_folder_and_may_be_killed_while_they_write() {
    let setup = Setup::new();
    for seed in 0..4 {
        let servers = [(); 2].map(|()| setup.serve(&["--cache-dir-size", "400KiB"]));
        std::thread::scope(|scope| {
            for (n, server) in (0..).zip(&servers) {
                let setup = &setup;
                scope.spawn(move || setup.check(server, 2 * seed + n));
            }
        });
    }
    let bytes: u64 = setup.entries().iter().map(|path| path.metadata().unwrap().len()).sum();
    // Each server may have been in the middle of one entry.
    assert!((1..(400 + 2 * 52) << 10).contains(&bytes), "{bytes}");
}

#[test]
fn a_disk_that_takes_no_more_fails_no_read() {
    let setup = Setup::new();
    let mut command = Command::new("/bin/sh");
    let limited = "trap '' XFSZ; ulimit -f 32; exec \"$@\"";
    command.env_clear().args(["-c", limited, "sh", env!("CARGO_BIN_EXE_hyperslab"), "serve"]);
    let server = Server::from(
        command.arg(format!("data={}", setup.data.path().display())).args(setup.flags()),
    );
    setup.check(&server, 5);
    eventually("it is logged", || server.log().contains("cannot write to cache_dir"));
    assert!(setup.entries().is_empty());
}

#[test]
fn get_keeps_what_it_read_and_a_folder_open_to_others_is_refused() {
    let setup = Setup::new();
    let get = || {
        hyperslab()
            .arg("get")
            .arg(setup.data.path().join("maps"))
            .args(["--sel", ":,1,1"])
            .args(setup.flags())
            .output()
            .unwrap()
    };
    assert!(get().status.success() && setup.entries().len() == 12);
    let open = fs::Permissions::from_mode(0o777);
    fs::set_permissions(setup.cache.path().join("hyperslab-cache"), open).unwrap();
    assert!(String::from_utf8_lossy(&get().stderr).contains("open to other users"));
}
