//! NetCDF-3, FITS, NumPy, zip and Parquet, on the small files of other writers.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const ARRAYS: [&str; 17] = [
    "netcdf3/cdf1.nc/v",
    "netcdf3/cdf2.nc/v",
    "netcdf3/cdf5.nc/v",
    "fits/unsigned.fits/V",
    "fits/rice.fits/V",
    "fits/gzip.fits/1",
    "fits/hcompress.fits/v",
    "fits/plio.fits/V",
    "fits/dithered.fits/V",
    "archives/v.npy",
    "archives/stored.npz/v",
    "archives/deflated.npz/v",
    "archives/stored.ozx/v",
    "archives/deflated.zip/v",
    "archives/refs.parq/v",
    "archives/snappy.preffs/v",
    "archives/v2.preffs/v",
];

fn small() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/small")
}

fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(small().join(path)).unwrap()
}

#[test]
fn every_file_holds_the_same_values_locally_and_remotely() {
    let values: Vec<f64> = (0..120).map(|n| f64::from(n * n % 251)).collect();
    let (store, mut rng) = (MockStore::start(small()), fastrand::Rng::with_seed(1));
    for server in [Server::on(small(), &[]), Server::on(&store.url, &["--cache-size", "0"])] {
        for path in ARRAYS.repeat(4) {
            let (sel, indices) = draw_selection(&mut rng, &[12, 10]);
            let want = select(bytemuck::cast_slice(&values), 8, &[12, 10], &indices);
            let target = format!("/v1/slice/data/{path}?sel={sel}&dtype=float64&format=raw");
            let got = server.get(&target).ok().numbers::<f64>();
            // Dithering is off by less than its step of 0.001.
            let got: Vec<_> =
                got.iter().map(|value| (value * 100.0).round().abs() / 100.0).collect();
            assert_eq!(bytemuck::cast_slice::<f64, u8>(&got), want, "{target}");
        }
    }
}

#[test]
fn headers_are_attributes_and_tables_are_records() {
    let server = Server::on(small(), &[]);
    let node = |path: &str| server.get(&format!("/v1/nodes/data/{path}")).ok().json();
    let variable = node("netcdf3/cdf5.nc/v");
    assert_eq!(variable["dims"], json!(["time", "x"]));
    assert_eq!(
        variable["attributes"],
        json!({"_FillValue": -1, "units": "K", "flag_values": [1, 2]})
    );
    assert_eq!(node("fits/unsigned.fits/V")["dtype"], "uint16");
    assert_eq!(node("fits/rice.fits/V")["attributes"]["NAXIS1"], 10);
    let row = server.get("/v1/slice/data/fits/table.fits/ROWS?sel=1&format=raw").ok().body;
    let grid: &[u8] = bytemuck::cast_slice(&[4f32, 5.0, 6.0, 7.0]);
    assert_eq!(row, [b"\xff\xff\0cdef", grid, b"\0\x01\x01"].concat());
}

#[test]
fn a_file_that_is_cut_short_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::on(&folder, &[]);
    for path in ARRAYS.iter().filter(|path| !path.contains(".parq")) {
        let (group, rest) = path.split_once('/').unwrap();
        let (file, inner) = rest.split_once('/').unwrap_or((rest, ""));
        let bytes = fixture(&format!("{group}/{file}"));
        // FITS data ends in its last block.
        let last = if group == "fits" { bytes.len() - 2880 + 40 } else { bytes.len() - 1 };
        for len in [0, 20, last / 2, last] {
            put(folder.path().join(format!("{len}{file}")), &bytes[..len]);
            let reply = server.get(&format!("/v1/slice/data/{len}{file}/{inner}"));
            reply.refused(502, &format!("{len}{file}"));
        }
    }
}

#[test]
fn a_changed_byte_in_a_zip_member_fails_its_checksum() {
    let folder = tempfile::tempdir().unwrap();
    let mut bytes = fixture("archives/stored.npz");
    bytes[300] ^= 1;
    put(folder.path().join("a.npz"), bytes);
    Server::on(&folder, &[]).get("/v1/slice/data/a.npz/v").refused(502, "CRC-32");
}

#[test]
fn a_read_loads_only_the_partitions_that_it_needs() {
    let store = MockStore::start(small().join("archives"));
    let server = Server::on(&store.url, &[]);
    assert_eq!(server.values("refs.parq/v?sel=11,9"), 119 * 119 % 251);
    let seen = store.take().into_iter().map(|seen| seen.key);
    let partitions: Vec<_> = seen.filter(|key| key.contains("/v/refs.")).collect();
    assert_eq!(partitions, ["refs.parq/v/refs.1.parq"]);
}

#[test]
fn formats_that_are_not_read_say_so() {
    let folder = tempfile::tempdir().unwrap();
    let info = |path: &Path| {
        let output = hyperslab().arg("info").arg(path).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert!(info(folder.path()).contains("no array"));
    put(folder.path().join("forecast.grib2"), b"GRIB\0\0\0\x02 and so on");
    put(folder.path().join("modis.hdf"), b"\x0e\x03\x13\x01 and so on");
    let mut server = Server::on(&folder, &[]);
    let listing = server.get("/v1/nodes/data").ok().json();
    for (n, (name, reason)) in
        [("forecast.grib2", "GRIB"), ("modis.hdf", "HDF4")].iter().enumerate()
    {
        let (child, reason): (&Value, _) =
            (&listing["children"][n], format!("{reason} is not read"));
        assert!(child["name"] == *name && child.to_string().contains(&reason), "{listing}");
        server.get(&format!("/v1/slice/data/{name}/t")).refused(501, &reason);
        assert!(info(folder.path()).contains(&reason));
        assert!(info(&folder.path().join(name)).contains(&reason));
    }
    let mut greeting = String::new();
    std::io::BufRead::read_line(&mut server.stdout, &mut greeting).unwrap();
    assert!(greeting.contains("is not read"), "{greeting}");
}

#[test]
fn variables_that_overlap_are_damage() {
    let (folder, mut bytes) = (tempfile::tempdir().unwrap(), fixture("netcdf3/cdf1.nc"));
    let x = bytes.windows(8).position(|name| name == b"x\0\0\0\0\0\0\x0a").unwrap();
    bytes[x + 7] = 11;
    put(folder.path().join("a.nc"), bytes);
    Server::on(&folder, &[]).get("/v1/slice/data/a.nc/x").refused(502, "overlaps");
}

#[test]
fn get_runs_through_each_file() {
    for path in ARRAYS {
        let mut get = hyperslab();
        let output = get
            .arg("get")
            .arg(small().join(path))
            .args(["--sel", "1,0", "--format", "json"])
            .output()
            .unwrap();
        let answer: Value = serde_json::from_slice(&output.stdout).expect(path);
        assert_eq!(answer["data"].as_f64().unwrap().round(), 100.0, "{path}");
    }
}
