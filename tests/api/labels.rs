//! `at`, and the labels in answers.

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
            axis.selects(json!({format!("{a}"): nearest, format!("{a}..{b}"): inside}));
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
        .selects(json!({"2.1": 2, "0..9": [0, 2]}));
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
    europe.selects(json!({"-19": 2, "350..0": [0, 3], "-20..10": all}));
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
