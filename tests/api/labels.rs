//! `at`, and the labels in answers.

mod others;

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Writes a coordinate array into `group`.
pub fn write_labels<T: bytemuck::Pod>(
    group: &Path,
    name: &str,
    (dtype, labels): (&str, &[T]),
    attributes: Value,
) {
    let changes = json!({"dimension_names": [name], "attributes": attributes});
    write_array(group.join(name), &metadata(dtype, &[labels.len() as u64], &[7], changes), labels);
}

/// An array `a` along one labelled axis, whose values are their own indices.
struct Labelled {
    server: Server,
    name: &'static str,
    folder: TempDir,
}

impl Labelled {
    fn new<T: bytemuck::Pod>(name: &'static str, labels: (&str, &[T]), attributes: Value) -> Self {
        let (folder, len) = (tempfile::tempdir().unwrap(), labels.1.len());
        write_labels(folder.path(), name, labels, attributes);
        let document = metadata("int32", &[len as u64], &[9], json!({"dimension_names": [name]}));
        write_array(folder.path().join("a"), &document, &Vec::from_iter(0..len as i32));
        Self { server: Server::on(&folder, &["--max-age", "0s"]), name, folder }
    }

    fn get(&self, term: &str) -> Reply {
        self.server.get(&format!("/v1/slice/data/a?at={}={term}", self.name))
    }

    #[track_caller]
    fn selects(&self, cases: Value) {
        for (term, expected) in cases.as_object().unwrap() {
            assert_eq!(&self.get(term).ok().json()["data"], expected, "{term}");
        }
    }
}

#[test]
fn numbers_are_found_as_a_linear_search_finds_them() {
    let mut rng = fastrand::Rng::with_seed(5);
    for order in ["ascending", "descending", "shuffled"] {
        let mut labels: Vec<f64> =
            (0..40).map(|n| f64::from(4 * n + rng.i32(0..3)) / 4.0).collect();
        let (least, greatest) = (labels[0], labels[39]);
        match order {
            "descending" => labels.reverse(),
            "shuffled" => rng.shuffle(&mut labels),
            _ => {}
        }
        let axis = Labelled::new("x", ("float64", &labels), json!({}));
        for _ in 0..60 {
            let [a, b] =
                [(); 2].map(|()| (f64::from(rng.i32(0..320)) / 8.0).clamp(least, greatest));
            let distance = |n: &usize| ((labels[*n] - a).abs(), -labels[*n]);
            let nearest = (0..40).min_by(|m, n| distance(m).partial_cmp(&distance(n)).unwrap());
            let inside: Vec<_> =
                (0..40).filter(|&n| (a.min(b)..=a.max(b)).contains(&labels[n])).collect();
            axis.selects(json!({format!("~{a}"): nearest, format!("{a}..{b}"): inside}));
        }
    }
}

#[test]
fn a_label_is_the_decimal_that_it_is_shown_as() {
    let axis = Labelled::new("lat", ("float32", &[0.4_f32, 0.3, 0.2, 0.1]), json!({}));
    axis.selects(json!({"0.1..0.3": [1, 2, 3], "0.45": 0, "0.05": 3, "..0.2": [2, 3], "[0.1, 0.41]": [3, 0], "0.11..0.12": []}));
    assert_eq!(axis.get("0.29").header("x-array-at"), "lat=0.3");
    assert_eq!(axis.get("0.25..9").json()["coords"], json!({"lat": [0.4, 0.3]}));
    for term in ["0.46", "0.04", "1..2", "[0.1,7]"] {
        axis.get(term).refused(400, "runs from 0.1 to 0.4");
    }
    axis.get("north").refused(400, "not a number");
    axis.get("0.1&sel=0").refused(400, "twice");
    axis.get("0.1&at=lat=0.2").refused(400, "twice");
    axis.get("0.1&at=lon=3").refused(400, "[lat]");
}

#[test]
fn long_integers_and_packed_labels_are_exact() {
    let first = 1_i64 << 60;
    let axis = Labelled::new("id", ("int64", &[first, first + 1, first + 2, first + 2]), json!({}));
    axis.selects(json!({(first + 1).to_string(): 1, format!("[{}]", first + 2): [2, 3]}));
    axis.get(&(first + 2).to_string()).refused(400, "2 places");
    let packed = json!({"scale_factor": 0.5, "_FillValue": 4});
    Labelled::new("z", ("int16", &[2_i16, 4, 6]), packed)
        .selects(json!({"3": 2, "~2.1": 2, "0..9": [0, 2]}));
}

#[test]
fn longitudes_wrap() {
    let east = json!({"units": "degrees_east"});
    let axis = Labelled::new("x", ("int16", &[0_i16, 60, 120, 180, 240, 300]), east.clone());
    axis.selects(json!({
        "-60": 5, "350": 0, "-179": 3, "-70..70": [5, 0, 1], "290..10": [5, 0], "170..-110": [3, 4],
        "-180..180": [3, 4, 5, 0, 1, 2], "0..360": [0, 1, 2, 3, 4, 5], "310..320": [], "-120..": [4, 5],
    }));
    let axis = Labelled::new("lon", ("float32", &[120.1_f32, 0.1, -119.9]), json!({}));
    axis.selects(json!({"240": 2, "240.1..0.1": [1, 2], "130..-10": [0, 1], "100..250": [2, 0]}));
    let regional = Labelled::new("x", ("int16", &[340_i16, 350, 0, 10]), east);
    regional.selects(json!({"-11": 1, "14": 3, "-15..5": [1, 2], "345..5": [1, 2]}));
    for term in ["16", "180", "100..200"] {
        regional.get(term).refused(400, "runs from 340 to 10");
    }
    Labelled::new("lon", ("int16", &[0_i16, 90]), json!({"units": "m"}))
        .get("360")
        .refused(400, "outside");
}

#[test]
fn open_and_falling_ranges_of_longitudes() {
    let axis = |labels: &[f64]| Labelled::new("lon", ("float64", labels), json!({}));
    let all = json!([0, 1, 2, 3]);
    axis(&[0.0, 90.0, 180.0, 270.0])
        .selects(json!({"..360": all, "360..0": all, "..-180": [0, 1, 2], "-100..": [3]}));
    axis(&[-180.0, -90.0, 0.0, 90.0]).selects(json!({"..180": all, "180..-180": all}));
    axis(&[-130.0, -120.0, -110.0, -100.0])
        .selects(json!({"200..": all, "250..240": [1, 2], "-50..-140": all}));
    axis(&[100.0, 170.0, 240.0, 300.0]).selects(json!({"300..100": all}));
    let europe = axis(&[0.0, 10.0, 340.0, 350.0]);
    europe.selects(json!({"-19": 2, "350..0": [3, 0], "-20..10": [2, 3, 0, 1], "0..360": all}));
    europe.get("180").refused(400, "outside");
}

#[test]
fn compact_dates_and_hours_as_short_floats() {
    let hours: Vec<f32> = (0..72).map(|hour| hour as f32 / 24.0).collect();
    let axis = Labelled::new("time", ("float32", &hours), json!({"units": "days since 20200101"}));
    for hour in 0..24 {
        axis.selects(json!({format!("2020-01-02T{hour:02}"): 24 + hour}));
    }
    axis.selects(json!({"20200103": Vec::from_iter(48..72)}));
    axis.get("202001").refused(400, "not a date");
}

#[test]
fn a_date_coarser_than_the_axis_is_its_whole_period() {
    let hours: Vec<i32> = (0..8).map(|n| 12 * n).collect();
    let axis = Labelled::new("time", ("int32", &hours), json!({"units": "hours since 2020-02-28"}));
    axis.selects(json!({
        "2020-02": [0, 1, 2, 3], "2020-03-01": [4, 5], "2020-03-01T11": 5, "2020-02-29..2020-03-01": [2, 3, 4, 5],
        "2020-03..2020-02-29T12:00": [3, 4, 5, 6, 7], "2020-03-01T02:00%2B02:00": 4, "[2020-03-02,2020-02-28T00]": [6, 7, 0],
    }));
    assert_eq!(axis.get("2020-03-02").json()["coords"]["time"][1], "2020-03-02T12:00:00");
    axis.get("2035").refused(400, "runs from 2020-02-28T00:00:00 to 2020-03-02T12:00:00");
    axis.get("2020-02-30").refused(400, "calendar");
    axis.get("soon").refused(400, "not a date");
}

#[test]
fn a_month_finds_the_monthly_mean_that_lies_in_it() {
    let units = json!({"units": "days since 0001-01-01", "calendar": "noleap"});
    let axis = Labelled::new("time", ("float64", &[15.5, 45.0, 74.5]), units);
    axis.selects(json!({"0001-01": 0, "0001-03": 2, "0001-02-20": 1, "0001": [0, 1, 2]}));
    axis.get("0001-04").refused(400, "to 0001-03-16T12:00:00");
}

#[test]
fn times_keep_the_digits_that_they_have() {
    let hours: Vec<f64> = (0..48).map(|n| 62_000.0 + f64::from(n) / 24.0).collect();
    let axis =
        Labelled::new("time", ("float64", &hours), json!({"units": "days since 1850-01-01"}));
    assert_eq!(axis.get("2019-10-02T01").ok().json()["data"], 1);
    assert_eq!(axis.get("..2019-10-02T01").json()["coords"]["time"][1], "2019-10-02T01:00:00");
    let (units, start) = ("nanoseconds since 1970-01-01", 1_600_000_000_000_000_001_i64);
    let labels = [start, i64::MIN, start + 1];
    let axis =
        Labelled::new("time", ("int64", &labels), json!({"units": units, "_FillValue": i64::MIN}));
    axis.selects(json!({"2020-09-13T12:26:40.000000002": 2, "2020": [0, 2]}));
}

#[test]
fn labels_are_found_in_groups_above_and_follow_changes() {
    let axis = Labelled::new("x", ("int16", &[10_i16, 20]), json!({}));
    let dims = json!({"dimension_names": ["x", "y"]});
    write_ramp(axis.folder.path().join("deep/er/b"), &[2, 1], &[2, 1], dims);
    assert_eq!(axis.server.values("deep/er/b?at=x=20"), json!([2]));
    axis.server.get("/v1/slice/data/deep/er/b?at=y=1").refused(400, "with sel");
    let table = axis.server.get("/v1/slice/data/deep/er/b?sel=::-1&format=csv").ok().text();
    assert_eq!(table.lines().skip(1).collect::<Vec<_>>(), ["20,0,2", "10,0,1"]);
    write_labels(axis.folder.path(), "x", ("int16", &[20_i16, 30]), json!({}));
    eventually("the new labels are used", || axis.server.values("deep/er/b?at=x=20") == json!([1]));
}

#[test]
fn only_continuous_axes_have_cells() {
    let levels = [92_500.0, 85_000.0, 5000.0, 1000.0, 500.0];
    let plev = Labelled::new("plev", ("float64", &levels), json!({"units": "Pa"}));
    plev.selects(json!({"85000": 1, "8.5e4": 1, "~850": 3, "~1e9": 0, "first": 0, "last": 4, "5000..last": [2, 3, 4]}));
    plev.get("850").refused(400, "its neighbours are 1000.0 and 500.0 (Pa)");
    let members = Labelled::new("member", ("int32", &[1, 2, 3]), json!({"_FillValue": -1}));
    members.selects(json!({"2.0": 1}));
    members.get("2.4").refused(400, "no label");
    Labelled::new("z", ("float32", &[0.0_f32, 10.0, 20.0]), json!({}))
        .selects(json!({"14": 1, "25": 2}));
    let lat = Labelled::new("lat", ("int16", &[0_i16, 1, 2, 60, 62]), json!({}));
    lat.selects(json!({"2.7": 2, "58.6": 3, "63": 4, "~30": 2}));
    for term in ["2.8", "30", "58.4"] {
        lat.get(term).refused(400, "no label");
    }
}

#[test]
fn rounding_loses_no_end() {
    let tenths: Vec<f64> = (0..10).map(|n| f64::from(n) * 0.1 - 0.3).collect();
    Labelled::new("y", ("float64", &tenths), json!({}))
        .selects(json!({"-0.2..0": [1, 2, 3], "0.001..0.3": [4, 5, 6]}));
    let levels = [150.0, 100.0, f64::from(0.7_f32) * 100.0, 50.0];
    Labelled::new("plev", ("float64", &levels), json!({}))
        .selects(json!({"70..100": [1, 2], "70": 2}));
    let fine = [-89.995_f32, -89.985, -89.975, 89.975, 89.985, 89.995];
    Labelled::new("lat", ("float32", &fine), json!({})).selects(json!({"90": 5, "-90": 0}));
    Labelled::new("lat", ("float64", &fine.map(f64::from)), json!({}))
        .selects(json!({"90": 5, "-89.985..89.975": [1, 2, 3]}));
    let days: Vec<f32> = (0..72).map(|hour| (43_509.0 + f64::from(hour) / 24.0) as f32).collect();
    let cases = json!({"1978-01-01T01": 1, "1978-01-01T02:00..1978-01-01T05:00": [2, 3, 4, 5]});
    let units = json!({"units": "days since 1858-11-17"});
    Labelled::new("time", ("float32", &days), units.clone()).selects(cases.clone());
    Labelled::new("time", ("float64", &Vec::from_iter(days.into_iter().map(f64::from))), units)
        .selects(cases);
}

#[test]
fn time_units_are_understood_or_refused() {
    let axis = |units: &str| {
        Labelled::new("t", ("int32", &Vec::from_iter(0..40)), json!({"units": units}))
    };
    for units in
        ["Days Since 2000-01-01", "d after 2000-1-1_00:00:00 utc", "24 hrs @ 20000101T000000Z"]
    {
        axis(units).selects(json!({"2000-02-01": 31}));
    }
    axis("months since 1999-01-31")
        .selects(json!({"2000-02-29T00:00:00": 13, "2002": [36, 37, 38, 39]}));
    axis("years since 1990-01-01").selects(json!({"2001": 11}));
    axis("days after sowing").selects(json!({"7": 7}));
    let unknown = axis("days since the start");
    unknown.get("20").refused(400, "the start");
    assert_eq!(
        unknown.server.get("/v1/slice/data/a?sel=3:4&format=csv").ok().text(),
        "t,value\n3,3\n"
    );
    axis("hours").selects(json!({"P1D": 24, "PT90M..PT3H": [2, 3], "5": 5}));
}

#[test]
fn bounds_decide_the_period_and_a_stamp_still_finds_its_step() {
    let about = json!({"units": "days since 2020-01-01", "calendar": "365", "bounds": "edges"});
    let axis = Labelled::new("time", ("float64", &[31.0, 59.0, 90.0, 151.0]), about);
    let edges = [0.0, 31.0, 31.0, 59.0, 59.0, 90.0, 120.0, 151.0];
    write_array(
        axis.folder.path().join("edges"),
        &metadata("float64", &[4, 2], &[4, 2], json!({})),
        &edges,
    );
    axis.selects(json!({
        "2020-03": 2, "2020-03-01": 2, "2020-01-01": 0, "2020-03-31T23:00": 2, "2020-02..2020-03": [1, 2],
        "2020-04-01T00:00:00": 2, "2020-03-01T00:00:00..2020-05": [1, 2, 3], "last": 3,
    }));
    axis.get("2020-04").refused(400, "no label");
    axis.get("2020-06").refused(400, "outside");
}

#[test]
fn a_period_without_labels_is_refused() {
    let units = json!({"units": "days since 2001-01-01"});
    Labelled::new("time", ("int32", &[0, 31, 90, 120]), units.clone())
        .get("2001-03")
        .refused(400, "no label");
    Labelled::new("time", ("int32", &[0, 1, 90, 91]), units)
        .get("2001-03")
        .refused(400, "no label");
}

#[test]
fn the_body_has_the_labels_that_were_taken() {
    let axis = Labelled::new("lat", ("float32", &[10.0_f32, 20.0]), json!({}));
    write_labels(axis.folder.path(), "k", ("int16", &[7_i16, 9]), json!({}));
    write_ramp(
        axis.folder.path().join("b"),
        &[2, 2],
        &[2, 2],
        json!({"dimension_names": ["lat", "k"]}),
    );
    let get = |query: &str| axis.server.get(&format!("/v1/slice/data/b?{query}")).ok();
    assert_eq!(get("at=lat=21").json()["coords"], json!({"lat": 20.0, "k": [7, 9]}));
    assert_eq!(get("at=lat=21&format=csv").text(), "lat,k,value\n20.0,7,3\n20.0,9,4\n");
    assert_eq!(get("at=k=9&reduce=sum&format=csv").text(), "k,value\n9,6\n");
    let points = json!({"points": {"sel": {"lat": [1.0, 0]}, "at": {"k": [9.0, "~1"]}}});
    assert_eq!(axis.server.post("/v1/slice/data/b", &points).ok().json()["data"], json!([4, 1]));
}

#[test]
fn an_unreadable_coordinate_fails_only_what_needs_it() {
    let axis = Labelled::new("x", ("int16", &[10_i16, 20]), json!({}));
    write_ramp(
        axis.folder.path().join("b"),
        &[2, 2],
        &[2, 2],
        json!({"dimension_names": ["x", "odd"], "fill_value": 1}),
    );
    write_metadata(
        axis.folder.path().join("odd"),
        &metadata("int8", &[2], &[2], json!({"codecs": [{"name": "unknown"}]})),
    );
    let get = |query: &str| axis.server.get(&format!("/v1/slice/data/b?{query}"));
    assert_eq!(get("at=x=20").ok().json()["coords"], json!({"x": 20}));
    get("at=odd=1").refused(501, "odd");
    get("format=csv").refused(501, "odd");
    let axes = axis.server.get("/v1/nodes/data/b").ok().json()["axes"].take();
    assert_eq!((&axes[0]["coordinate"]["max"], axes[1]["error"].is_string()), (&json!(20), true));
}

#[test]
fn a_node_says_what_its_axes_are() {
    let node =
        Server::start(&["--demo"]).get("/v1/nodes/demo/climate.zarr/temperature").ok().json();
    let roles: Vec<_> = node["axes"].as_array().unwrap().iter().map(|axis| &axis["role"]).collect();
    assert_eq!(roles, ["time", "latitude", "longitude"]);
    assert_eq!(node["axes"][0]["coordinate"]["last"], "2020-12-31T00:00:00");
    assert_eq!(node["units"], node["attributes"]["units"]);
}

/// The elements of a random axis, which rises or falls by steps that may be uneven, and its edges.
fn draw_axis(rng: &mut fastrand::Rng, dtype: &str, start: f64, step: f64) -> (Vec<u8>, Vec<u8>) {
    let (has_gaps, stamp) = (rng.bool(), [0.0, 0.5, 1.0][rng.usize(0..3)]);
    let mut cells: Vec<f64> =
        (0..12).filter(|_| !has_gaps || rng.u8(0..4) > 0).map(f64::from).collect();
    if rng.bool() {
        cells.reverse();
    }
    let element = |n: f64| {
        let number = start + n * step;
        match dtype {
            "float16" => half::f16::from_f64(number).to_le_bytes().to_vec(),
            "float32" => (number as f32).to_le_bytes().to_vec(),
            "float64" => number.to_le_bytes().to_vec(),
            _ => {
                let bits: usize = dtype.trim_start_matches(char::is_alphabetic).parse().unwrap();
                (start as i128 + (n * step) as i128).to_le_bytes()[..bits / 8].to_vec()
            }
        }
    };
    let edges = cells.iter().flat_map(|&n| [element(n), element(n + 1.0)].concat()).collect();
    (cells.iter().flat_map(|&n| element(n + stamp)).collect(), edges)
}

#[test]
fn every_stored_label_selects_itself() {
    const CALENDARS: [&str; 6] =
        ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"];
    let integers = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"];
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(12));
    let server = Server::on(&folder, &[]);
    for n in 0..132 {
        let dtype = *integers.iter().chain(&["float16", "float32", "float64"]).nth(n % 11).unwrap();
        let name = ["time", "lat", "lon", "level"][n / 11 % 4];
        let (start, step) = match (dtype, name) {
            ("int64" | "uint64", "level") => (2_f64.powi(62), 2.0),
            ("float32" | "float64", "time") => {
                (rng.f64().round() * 43_509.0, [1.0 / 24.0, 0.1, 1.0, 30.4][rng.usize(0..4)])
            }
            ("float32" | "float64", _) => {
                (rng.f64() * 160.0 - 85.0, [1e-4, 0.1, 1.0 / 3.0][rng.usize(0..3)])
            }
            ("float16", _) => (rng.f64() * 8.0 - 4.0, 0.3),
            _ => (
                f64::from(rng.i8(if dtype.starts_with('u') { 0 } else { -60 }..20)),
                f64::from(2 * rng.u8(1..3)),
            ),
        };
        let mut attributes = json!({"bounds": if rng.bool() { "edges" } else { "none" }});
        if name == "time" {
            let units = [
                "days since 1582-09-20",
                "hours since 1999-12-30 18:30",
                "months since 0001-01-01",
            ];
            attributes["units"] = units[rng.usize(0..3)].into();
            attributes["calendar"] = CALENDARS[n % 6].into();
        }
        let ((labels, edges), group) =
            (draw_axis(&mut rng, dtype, start, step), folder.path().join(n.to_string()));
        let bits: usize = dtype.trim_start_matches(char::is_alphabetic).parse().unwrap();
        let (len, dims) = ((8 * labels.len() / bits) as u64, json!([name]));
        let changes = json!({"dimension_names": dims, "attributes": attributes});
        write_array(group.join(name), &metadata(dtype, &[len], &[5], changes), &labels);
        write_array(group.join("edges"), &metadata(dtype, &[len, 2], &[5, 2], json!({})), &edges);
        write_ramp(group.join("a"), &[len], &[len], json!({"dimension_names": dims}));

        let table = server.get(&format!("/v1/slice/data/{n}/a?format=csv")).ok().text();
        let printed: Vec<_> = table
            .lines()
            .skip(1)
            .map(|row| row.split(',').next().unwrap().trim_matches('"'))
            .collect();
        let selects = |term: &str, expected: Value| {
            let reply = server
                .post(&format!("/v1/slice/data/{n}/a"), &json!({"at": [format!("{name}={term}")]}));
            assert_eq!(
                reply.json()["data"],
                expected,
                "{term} of {dtype} {attributes} in {printed:?}: {}",
                reply.text()
            );
        };
        for (index, label) in printed.iter().enumerate() {
            selects(label, json!(index + 1));
            let other = rng.usize(0..printed.len());
            selects(
                &format!("{label}..{}", printed[other]),
                Value::from_iter(index.min(other) + 1..=index.max(other) + 1),
            );
        }
    }
}

#[test]
fn genes_and_cells_are_found_by_name() {
    let server = Server::start(&["--demo"]);
    let slice = |query: &str| server.get(&format!("/v1/slice/demo/cells.zarr/{query}"));
    let genes = slice("var/_index").ok().json()["data"].take();
    let [a, b] = [7, 3].map(|n| genes[n].as_str().unwrap());
    let by_name = slice(&format!("X?at=var=[{a},'{b}']&sel=:5")).ok().json();
    assert_eq!(by_name["data"], slice("X?sel=:5,[7,3]").json()["data"]);
    assert_eq!(by_name["coords"]["var"], json!([a, b]));
    assert_eq!(by_name["coords"]["obs"], slice("obs/_index?sel=:5").json()["data"]);
    assert_eq!(slice(&format!("X?at=var={b}..{a}")).ok().header("x-array-shape"), "600,5");
    slice(&format!("X?at=var={a}x")).refused(400, &format!("the nearest are '{a}'"));
}
