//! Many stores as one dataset, against the arrays that they were cut from.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const DIMS: [&str; 2] = ["time", "x"];

/// A store of `v`, which holds ten times the day plus `x`, on these days of 2020.
fn write_days(store: impl AsRef<Path>, days: std::ops::Range<i32>) {
    let (store, len) = (store.as_ref(), days.len() as u64);
    write_group(store, json!({"first": days.start}));
    write_time(store, "days since 2020-01-01", &days.clone().collect::<Vec<_>>());
    let values: Vec<i32> = days.flat_map(|day| [10 * day, 10 * day + 1]).collect();
    let named = json!({"dimension_names": DIMS, "attributes": {"units": "K"}});
    write_array(store.join("v"), &metadata("int32", &[len, 2], &[2, 2], named), &values);
}

fn write_time(store: &Path, units: &str, counts: &[i32]) {
    let named = json!({"dimension_names": ["time"], "attributes": {"units": units}});
    let shape = [counts.len() as u64];
    write_array(store.join("time"), &metadata("int32", &shape, &shape, named), counts);
}

fn edit(array: impl AsRef<Path>, change: impl FnOnce(&mut Value)) {
    let text = std::fs::read(array.as_ref().join("zarr.json")).unwrap();
    let mut document = serde_json::from_slice(&text).unwrap();
    change(&mut document);
    write_metadata(array, &document);
}

fn npy(values: &[u16]) -> Vec<u8> {
    let header =
        format!("{{'descr': '<u2', 'fortran_order': False, 'shape': ({},), }}", values.len());
    let header = format!("{header:<117}\n");
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), bytemuck::cast_slice(values)].concat()
}

fn shape(server: &Server, path: &str) -> Value {
    server.get(&format!("/v1/nodes/data/{path}")).ok().json()["shape"].take()
}

#[test]
fn random_cuts_read_back_equal() {
    for seed in 0..8 {
        let (mut rng, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (shape, axis) = ([rng.u64(2..30), rng.u64(2..30), rng.u64(2..9)], rng.usize(0..3));
        let whole: Vec<f64> = (0..shape.iter().product()).map(|_| f64::from(rng.i8(..))).collect();
        let (mut dims, mut start) = (["a", "b", "c"], 0);
        dims[axis] = "time";
        while start < shape[axis] {
            let end = rng.u64(start + 1..=shape[axis].min(start + 9));
            let mut indices = shape.map(|len| (0..len).collect::<Vec<_>>());
            indices[axis] = (start..end).collect();
            let part = select(bytemuck::cast_slice(&whole), 8, &shape, &indices);
            let (scale, offset) = if seed % 2 == 0 {
                (1.0, 0.0)
            } else {
                (0.5f64.powi(rng.i32(0..4)), f64::from(rng.i8(..)))
            };
            let packed =
                |bytes| ((bytemuck::pod_read_unaligned::<f64>(bytes) - offset) / scale) as i16;
            let packed: Vec<_> = part.chunks(8).map(packed).collect();
            let changes = json!({
                "dimension_names": dims, "codecs": if rng.bool() { zstd_codecs() } else { json!([little()]) },
                "attributes": {"scale_factor": scale, "add_offset": offset},
            });
            let own = indices.each_ref().map(|taken| taken.len() as u64);
            let store = folder.path().join(format!("{}.zarr", rng.u64(..)));
            write_group(&store, json!({}));
            write_array(
                store.join("v"),
                &metadata("int16", &own, &own.map(|_| rng.u64(1..8)), changes),
                &packed,
            );
            let (units, per_day) = [("days", 1), ("hours", 24)][rng.usize(0..2)];
            let counts: Vec<_> = (0..end - start).map(|day| day as i32 * per_day).collect();
            write_time(&store, &format!("{units} since 2020-01-{:02}", start + 1), &counts);
            start = end;
        }
        let server = Server::on(folder.path().join("*.zarr"), &[]);
        for _ in 0..25 {
            let (sel, indices) = draw_selection(&mut rng, &shape);
            let expected = select(bytemuck::cast_slice(&whole), 8, &shape, &indices);
            let reply = server.get(&format!("/v1/slice/data/v?format=raw&sel={sel}")).ok();
            assert!(reply.body == expected, "seed {seed}, {sel}");
        }
        let day = rng.u64(0..shape[axis]);
        let at = format!("at=time=2020-01-{:02}", day + 1);
        let sel = format!("sel={}{day}", ":,".repeat(axis));
        assert_eq!(
            server.values(&format!("v?{at}&reduce=sum")),
            server.values(&format!("v?{sel}&reduce=sum"))
        );
        let stored = server.get("/v1/slice/data/v?decode=false").status;
        let members = &server.get("/v1/nodes/data").json()["collection"]["members"];
        assert_eq!(stored, if seed % 2 == 0 || members == 1 { 200 } else { 400 });
    }
}

#[test]
fn nodes_and_plans_show_the_members() {
    let folder = tempfile::tempdir().unwrap();
    for (name, days) in [("z", 0..3), ("y", 3..8), ("x", 11..13), (".hidden", 0..9)] {
        write_days(folder.path().join(format!("{name}.zarr")), days);
    }
    let pattern = folder.path().join("*.zarr");
    let server = Server::on(&pattern, &[]);
    let root = server.get("/v1/nodes/data").ok().json();
    let gap = "'time' has a gap between 2020-01-08T00:00:00 and 2020-01-12T00:00:00";
    assert_eq!(root["collection"], json!({"members": 3, "axis": "time", "gaps": [gap]}));
    assert_eq!(root["attributes"], json!({"first": 0}));
    let chunks = &server.get("/v1/nodes/data/v").ok().json()["chunk_shapes"];
    assert_eq!(chunks[0], json!([2, 1, [2, 2], 1, 2]));
    let plan = server.get("/v1/plan/data/v?sel=4:").ok().json();
    assert_eq!((&plan["members"], &plan["chunk_count"]), (&json!(["y.zarr", "x.zarr"]), &json!(4)));
    assert_eq!(server.values("v?sel=7:9,0"), json!([70, 110]));
    server.get("/v1/slice/data/v?at=time=2020-01-10").refused(400, "2020-01-12");
    for command in ["info", "check"] {
        let output = hyperslab().arg(command).arg(&pattern).output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.success() && text.contains(gap), "{command}: {output:?}");
    }
    let output =
        hyperslab().arg("get").arg(pattern.join("v")).args(["--at", "time=last"]).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["data"], json!([120, 121]));
}

#[test]
fn names_add_axes_and_a_missing_file_is_missing_values() {
    let folder = tempfile::tempdir().unwrap();
    for (name, values) in [("z2_red", [1, 2]), ("z10_red", [3, 4]), ("z10_blue", [5, 0])] {
        put(folder.path().join(format!("2020/060/{name}.npy")), npy(&values));
    }
    let server = Server::on(folder.path().join("{time:%Y/%j}/z{z}_{channel}.npy"), &[]);
    assert_eq!(shape(&server, ""), json!([1, 2, 2, 2]));
    assert_eq!(
        server.values("?sel=0"),
        json!([[["NaN", "NaN"], [1.0, 2.0]], [[5.0, 0.0], [3.0, 4.0]]])
    );
    assert_eq!(server.values("?sel=0,[0,1,0],0&decode=false"), json!([[0, 0], [5, 0], [0, 0]]));
    assert_eq!(server.values("?sel=0,[1,1],1,::-1&decode=false"), json!([[4, 3], [4, 3]]));
    assert_eq!(
        server.values("?at=time=2020-02-29T00:00&at=z=10&at=channel=red"),
        json!([3.0, 4.0])
    );
    assert_eq!(server.values("channel"), json!(["blue", "red"]));
}

#[test]
fn members_without_labels_need_an_axis() {
    let folder = tempfile::tempdir().unwrap();
    for (name, values) in [("p10", &[4, 5][..]), ("p9", &[3]), ("p1", &[1, 2])] {
        put(folder.path().join(format!("{name}.npy")), npy(values));
    }
    let pattern = folder.path().join("*.npy");
    Server::on(&pattern, &[]).get("/v1/slice/data").refused(502, "--join");
    assert_eq!(Server::on(&pattern, &["--join", "0"]).values(""), json!([1, 2, 3, 4, 5]));
    Server::on(&pattern, &["--join", "time"])
        .get("/v1/slice/data")
        .refused(502, "no member has an axis 'time'");
}

#[test]
fn what_does_not_fit_is_named() {
    type Spoil = fn(&Path);
    let cases: [(Spoil, &str); 8] = [
        (|b| write_days(b, 2..6), "b.zarr: its labels on 'time' overlap those of a.zarr"),
        (|b| write_time(b, "hours since 2020-01-01", &[12, 36, 60]), "overlap"),
        (|b| write_time(b, "days since 2020-01-01", &[5, 4, 3]), "descend"),
        (
            |b| edit(b.join("v"), |v| v["attributes"]["units"] = "degC".into()),
            "b.zarr: its 'v' has the units 'degC', but in a.zarr it has 'K'",
        ),
        (
            |b| edit(b.join("time"), |v| v["attributes"]["calendar"] = "noleap".into()),
            "calendar 'noleap'",
        ),
        (|b| edit(b.join("v"), |v| v["shape"] = json!([3, 1])), "the shape [3, 1]"),
        (|b| put(b.join("v/zarr.json"), "{"), "b.zarr"),
        (|b| put(b.with_file_name("c.zarr"), "text"), "c.zarr"),
    ];
    for (spoil, words) in cases {
        let folder = tempfile::tempdir().unwrap();
        write_days(folder.path().join("a.zarr"), 0..3);
        write_days(folder.path().join("b.zarr"), 3..6);
        spoil(&folder.path().join("b.zarr"));
        Server::on(folder.path().join("*.zarr"), &[]).get("/v1/slice/data/v").refused(502, words);
    }
}

#[test]
fn a_member_that_lacks_a_variable_is_not_filled_in() {
    let folder = tempfile::tempdir().unwrap();
    write_days(folder.path().join("a.zarr"), 0..3);
    write_days(folder.path().join("b.zarr"), 3..6);
    write_ramp(folder.path().join("a.zarr/w"), &[3], &[3], json!({"dimension_names": ["time"]}));
    let server = Server::on(folder.path().join("*.zarr"), &[]);
    server.get("/v1/slice/data/w").refused(502, "b.zarr: it lacks 'w', which a.zarr has");
    assert_eq!(server.values("v?sel=:,1"), json!([1, 11, 21, 31, 41, 51]));
}

#[test]
fn patterns_keep_to_their_prefix() {
    let folder = tempfile::tempdir().unwrap();
    write_days(folder.path().join("outside/a.zarr"), 0..3);
    put(folder.path().join("in/a{1}*.npy"), npy(&[7]));
    std::os::unix::fs::symlink("../outside", folder.path().join("in/link")).unwrap();
    let serve = |pattern: &str| Server::on(folder.path().join(pattern), &[]);
    serve("in/*.nc").get("/v1/nodes/data").refused(404, "nothing matches '*.nc'");
    serve("in/*/*.zarr").get("/v1/slice/data/v").refused(403, "--allow");
    assert_eq!(serve("in/a{1}*.npy").values(""), json!([7]));
    for (pattern, words) in [
        ("in/*/../../*.zarr", "'..'"),
        ("{a", "not closed"),
        ("{a,b}", "name of an axis"),
        ("{t:%Q}", "%Q"),
    ] {
        let output = hyperslab().arg("info").arg(folder.path().join(pattern)).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn new_changed_and_removed_members_show() {
    let folder = tempfile::tempdir().unwrap();
    let store = |name: &str| folder.path().join(format!("{name}.zarr"));
    write_days(store("a"), 0..2);
    let server = Server::on(store("*"), &["--max-age", "0s"]);
    let series = || server.values("v?sel=:,0");
    assert_eq!(series(), json!([0, 10]));
    write_days(store("b"), 2..3);
    eventually("a new member shows", || series() == json!([0, 10, 20]));
    write_days(store("b"), 2..5);
    eventually("a member grows", || series() == json!([0, 10, 20, 30, 40]));
    std::fs::remove_dir_all(store("a")).unwrap();
    eventually("a member goes", || series() == json!([20, 30, 40]));
}

#[test]
fn a_replaced_member_is_never_read_under_its_old_labels() {
    let folder = tempfile::tempdir().unwrap();
    let (a, b) = (folder.path().join("a.npy"), folder.path().join("b.npy"));
    put(&a, npy(&[1, 2]));
    put(&b, npy(&[3]));
    let server = Server::on(
        folder.path().join("*.npy"),
        &["--join", "0", "--max-age", "1h", "--cache-size", "0"],
    );
    assert_eq!(server.values(""), json!([1, 2, 3]));
    replace(&a, &npy(&[7, 8, 9]));
    assert_eq!(server.values(""), json!([7, 8, 9, 3]));
}

/// A bucket of files `f{n}.npy`, each of which holds one number.
struct Bucket {
    folder: tempfile::TempDir,
    store: MockStore,
}

impl Bucket {
    fn of(count: u16) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let bucket = Self { store: MockStore::start(folder.path()), folder };
        (0..count).for_each(|n| bucket.put(n, &[n]));
        bucket.list(0..count);
        bucket
    }

    fn put(&self, n: u16, values: &[u16]) {
        put(self.folder.path().join(format!("bucket/f{n}.npy")), npy(values));
    }

    /// Lists a file for each ETag. `f21.npy` takes a minute to read.
    fn list(&self, etags: impl IntoIterator<Item = u16>) {
        let key =
            |(n, etag)| format!("<Contents><Key>f{n}.npy</Key><ETag>{etag}</ETag></Contents>");
        let keys: String = etags.into_iter().enumerate().map(key).collect();
        let page = format!("<ListBucketResult>{keys}</ListBucketResult>");
        self.store.set(move |seen| match &seen.key[..] {
            _ if seen.query.contains("list-type") => {
                Fault::Answer(200, String::new(), page.clone())
            }
            "bucket/f21.npy" => Fault::Delay(Duration::from_secs(60)),
            _ => Fault::None,
        });
    }

    fn command(&self, verb: &str, location: &str) -> std::process::Command {
        let mut command = hyperslab();
        command.env("AWS_ENDPOINT_URL", &self.store.url).args([verb, location, "--anonymous"]);
        command
    }

    /// The files that were asked for since the last call.
    fn files(&self) -> std::collections::BTreeSet<String> {
        let seen = self.store.take().into_iter().filter(|seen| seen.query.is_empty());
        seen.map(|seen| seen.key).collect()
    }
}

#[test]
fn with_a_cache_on_disk_a_restart_opens_only_the_first_member_and_new_ones() {
    let (bucket, cache) = (Bucket::of(12), tempfile::tempdir().unwrap());
    let get = |sel: &str| {
        let mut command = bucket.command("get", "s3://bucket/f{n}.npy");
        command.args(["--sel", sel, "--cache-dir"]).arg(cache.path());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let data = serde_json::from_slice::<Value>(&output.stdout).unwrap()["data"].take();
        (data, bucket.files().into_iter().map(|key| key[7..].to_owned()).collect::<Vec<_>>())
    };
    assert_eq!(get("7,0").1.len(), 12);
    assert_eq!(get("5,0"), (json!(5), vec!["f0.npy".into(), "f5.npy".into()]));

    bucket.put(3, &[300]);
    bucket.put(12, &[12]);
    bucket.list((0..13).map(|n| if n == 3 { 99 } else { n }));
    assert_eq!(get("0,0").1, ["f0.npy", "f12.npy", "f3.npy"]);
    assert_eq!(get("3,0"), (json!(300), vec!["f0.npy".into(), "f3.npy".into()]));

    // The listing has not caught up with these, so their saved surveys are out of date.
    for n in [4, 0] {
        std::thread::sleep(Duration::from_millis(1100));
        bucket.put(n, &[400 + n]);
        assert_eq!(get(&format!("{n},0")).0, json!(400 + n));
    }
    for entry in std::fs::read_dir(cache.path().join("hyperslab-cache")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = std::fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        put(path, bytes);
    }
    let (value, files) = get("9,0");
    assert_eq!((value, files.len()), (json!(9), 13));
}

#[test]
fn a_bucket_costs_one_listing_and_the_files_that_are_new_or_read() {
    let bucket = Bucket::of(20);
    let (add, listing) = (|n| bucket.put(n, &[n]), |count| bucket.list(0..count));
    let mut command = bucket.command("serve", "data=s3://bucket/f{n}.npy");
    let (server, files) = (Server::from(command.args(["--max-age", "100ms"])), || bucket.files());
    assert_eq!((shape(&server, ""), files().len()), (json!([20, 1]), 20));
    add(20);
    listing(21);
    eventually("the new file shows", || shape(&server, "") == json!([21, 1]));
    assert_eq!(files(), ["bucket/f20.npy".into()].into());
    // A new file that takes a minute to open leaves the others readable.
    add(21);
    listing(22);
    for _ in 0..3 {
        std::thread::sleep(Duration::from_millis(150));
        assert_eq!(server.values("?at=n=7"), json!([7]));
    }
    assert_eq!(files(), ["bucket/f7.npy".into()].into());
}

#[test]
fn a_list_of_members_needs_no_listing_and_no_open_file() {
    let folder = tempfile::tempdir().unwrap();
    (0..300).for_each(|n| put(folder.path().join(format!("{}/{n}.npy", n / 100)), npy(&[n])));
    let store = MockStore::start(folder.path());
    let list = |root: &str| {
        json!((0..300).map(|n| format!("{root}/{}/{n}.npy", n / 100)).collect::<Vec<_>>())
    };
    let config = folder.path().join("hyperslab.toml");
    let sources = [
        ("data", list(".")),
        ("far", list(&store.url)),
        ("gone", json!(["0/0.npy", "0/no.npy"])),
        ("bad", json!(format!("{}/*.npy", store.url))),
    ];
    put(
        &config,
        sources
            .map(|(name, list)| format!("[sources.{name}]\njoin = '0'\nlocation = {list}\n"))
            .concat(),
    );
    let server = Server::start(&["--config", config.to_str().unwrap(), "--max-age", "1h"]);
    let all = json!((0..300).collect::<Vec<_>>());
    assert_eq!(server.values(""), all);
    let descriptors =
        std::fs::read_dir(format!("/proc/{}/fd", server.process.id())).into_iter().flatten();
    let targets = descriptors.flatten().flat_map(|entry| std::fs::read_link(entry.path()));
    assert_eq!(
        targets.filter(|target| target.extension().is_some_and(|ending| ending == "npy")).count(),
        0
    );
    assert_eq!(server.get("/v1/slice/far").ok().json()["data"], all);
    assert_eq!(server.get("/v1/plan/far?sel=123").ok().json()["members"], json!(["1/123.npy"]));
    server.get("/v1/slice/gone").refused(502, "no.npy");
    server.get("/v1/slice/bad").refused(502, "cannot list");
}
