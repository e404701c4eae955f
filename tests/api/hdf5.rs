//! HDF5 and NetCDF-4: what is read to answer, and what damage does. The corpus checks the values.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// The files that `tests/fixtures/hdf5.py` writes, in a folder that a test may change.
fn files() -> TempDir {
    let folder = TempDir::new().unwrap();
    let packed = include_bytes!("../fixtures/hdf5.tar.zst");
    tar::Archive::new(zstd::Decoder::new(&packed[..]).unwrap()).unpack(&folder).unwrap();
    folder
}

/// A store that is slow enough for requests which are sent together to be seen together.
fn remote(folder: &TempDir) -> (MockStore, Server) {
    let store = MockStore::start(folder);
    let server = Server::on(&store.url, &["--max-age", "1h"]);
    store.set(|_| Fault::Delay(Duration::from_millis(300)));
    store.take();
    (store, server)
}

fn round_trips(seen: &[Seen]) -> usize {
    seen.iter().map(|request| request.round).collect::<BTreeSet<_>>().len()
}

#[test]
fn the_first_map_of_a_remote_netcdf_file_takes_eight_round_trips_and_the_next_one() {
    let folder = files();
    for variable in [0, 11, 23] {
        let (store, server) = remote(&folder);
        for (step, most) in [(0, 8), (2, 1)] {
            let url = format!("/v1/slice/data/wide.nc/v{variable}?sel=time={step}&format=raw");
            let map = server.get(&url).ok().numbers::<f32>();
            assert_eq!(map, [(100 * variable + step) as f32; 100 * 200]);
            let seen = store.take();
            assert!((1..=most).contains(&round_trips(&seen)), "v{variable}: {seen:#?}");
        }
    }
}

#[test]
fn a_point_among_a_million_chunks_reads_one_path_of_the_index() {
    let folder = files();
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &[]);
    for name in ["fixed", "growing"] {
        store.take();
        assert_eq!(
            server.values(&format!("million.h5/{name}?sel=777,250:252")),
            json!([777_250, 0])
        );
        let bytes: u64 = store.take().iter().map(|request| request.bytes).sum();
        assert!(bytes < 1 << 20, "{name} read {bytes} bytes of an index of 8 MB");
    }
}

#[test]
fn neighbouring_chunks_are_fetched_together() {
    let folder = files();
    let store = MockStore::start(&folder);
    let server = Server::on(&store.url, &[]);
    server.get("/v1/slice/data/wide.nc/v5?sel=0&format=raw").ok();
    store.take();
    server.get("/v1/slice/data/wide.nc/v5?sel=1:&format=raw").ok();
    assert_eq!(store.take().len(), 1);
}

#[test]
fn links_may_run_in_circles() {
    let folder = files();
    let server = Server::on(&folder, &[]);
    for file in ["old.h5", "new.h5"] {
        assert_eq!(server.values(&format!("{file}/inner/circle/inner/soft?sel=1,1")), json!(7.0));
        server.get(&format!("/v1/slice/data/{file}/inner/loop")).refused(502, "circle");
        let inside = server.get(&format!("/v1/nodes/data/{file}/inner/circle")).ok().json();
        assert_eq!(inside["children"], json!([]));
    }
}

#[test]
fn a_truncated_file_is_refused_by_name() {
    let folder = files();
    let server = Server::on(&folder, &[]);
    for file in ["old.h5", "new.h5"] {
        let whole = std::fs::read(folder.path().join(file)).unwrap();
        for len in [0, 7, 8, 20, 47, 95, 600, whole.len() / 2, whole.len() - 1] {
            let name = format!("{len}-{file}");
            put(folder.path().join(&name), &whole[..len]);
            server.get(&format!("/v1/slice/data/{name}/plain")).refused(502, &name);
        }
    }
}

#[test]
fn a_change_to_checksummed_metadata_is_refused() {
    let folder = files();
    let server = Server::on(&folder, &[]);
    let whole = std::fs::read(folder.path().join("new.h5")).unwrap();
    let signatures =
        ["OHDR", "FRHP", "FHDB", "BTHD", "BTLF", "FAHD", "FADB", "EAHD", "EAIB", "EADB"];
    for signature in signatures {
        let mut changed = whole.clone();
        for at in (0..whole.len()).filter(|&at| whole[at..].starts_with(signature.as_bytes())) {
            changed[at + 13] ^= 1;
        }
        let name = format!("{signature}.h5");
        put(folder.path().join(&name), changed);
        let mut replies = ["plain", "fixed", "growing", "free"]
            .map(|array| server.get(&format!("/v1/slice/data/{name}/{array}")))
            .into_iter();
        replies.find(|reply| reply.status != 200).expect(signature).refused(502, &name);
    }
}

#[test]
fn a_replaced_file_is_read_anew() {
    let folder = files();
    let server = Server::on(&folder, &["--max-age", "0s"]);
    let path = folder.path().join("a.h5");
    for file in ["old.h5", "million.h5", "new.h5"] {
        std::fs::copy(folder.path().join(file), &path).unwrap();
        let expected = if file == "million.h5" { 1000 } else { 6 };
        assert_eq!(server.values("a.h5/fixed?sel=1,0"), json!(expected));
    }
}
