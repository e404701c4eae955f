//! `by`, `weights` and `nonzero`.

use std::path::Path;

use fastrand::Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::labels::write_labels;
use crate::support::*;

/// Writes `float64` values along named axes.
pub fn write_along(path: &Path, axes: &[(&str, u64, u64)], values: &[f64], mut changes: Value) {
    let (names, shape, chunks): (Vec<_>, Vec<_>, Vec<_>) = axes.iter().copied().collect();
    changes["dimension_names"] = json!(names);
    write_array(path, &metadata("float64", &shape, &chunks, changes), values);
}

/// Writes an AnnData group with the table `obs`, whose column `kind` has these codes.
pub fn write_cells(root: &Path, categories: &[&str], codes: &[i8]) {
    write_group(root, json!({"encoding-type": "anndata"}));
    for (table, len) in [("obs", codes.len() as i32), ("var", 3)] {
        write_group(root.join(table), json!({"encoding-type": "dataframe", "_index": "id"}));
        let document = metadata("int32", &[len as u64], &[100], json!({}));
        write_array(root.join(table).join("id"), &document, &Vec::from_iter(0..len));
    }
    write_group(root.join("obs/kind"), json!({"encoding-type": "categorical"}));
    let document = metadata("int8", &[codes.len() as u64], &[4], json!({}));
    write_array(root.join("obs/kind/codes"), &document, codes);
    write_strings(&root.join("obs/kind/categories"), categories);
}

pub fn write_strings(path: &Path, texts: &[&str]) {
    let changes = json!({"fill_value": "", "codecs": [{"name": "vlen-utf8"}]});
    let len = texts.len() as u64;
    write_metadata(path, &metadata("string", &[len], &[len], changes));
    let mut bytes = (len as u32).to_le_bytes().to_vec();
    for text in texts {
        bytes.extend((text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()));
    }
    put(path.join("c/0"), bytes);
}

/// `a` counts from 1 along these days of 2020, at two latitudes.
fn days(days: &[i32], calendar: &str, arguments: &[&str]) -> (TempDir, Server) {
    let (folder, len) = (tempfile::tempdir().unwrap(), days.len() as u64);
    let units = json!({"units": "days since 2020-01-01", "calendar": calendar});
    write_labels(folder.path(), "time", ("int32", days), units);
    write_labels(folder.path(), "lat", ("float64", &[0.0, 60.0]), json!({}));
    let names = json!({"dimension_names": ["time", "lat"]});
    write_ramp(folder.path().join("a"), &[len, 2], &[20, 1], names);
    let server = Server::on(&folder, arguments);
    (folder, server)
}

fn naive(reduction: &str, pairs: &[(f64, f64)]) -> f64 {
    let present = pairs.iter().filter(|pair| !pair.0.is_nan());
    let total = |term: &dyn Fn(f64) -> f64| present.clone().map(|p| term(p.0) * p.1).sum::<f64>();
    let mean = total(&|x| x) / total(&|_| 1.0);
    match reduction {
        "count" => total(&|_| 1.0),
        "nonzero" => total(&|x| f64::from(x != 0.0)),
        "sum" if pairs.is_empty() => f64::NAN,
        "sum" => total(&|x| x),
        "mean" => mean,
        "max" => present.fold(f64::NAN, |max, pair| max.max(pair.0)),
        _ => (total(&|x| (x - mean).powi(2)) / total(&|_| 1.0)).sqrt(),
    }
}

/// Writes the same matrix with absent chunks, transposed, and sparse in both orders.
fn write_forms(root: &Path, [rows, columns]: [u64; 2], values: &[f64], fill: f64) {
    let axes = [("obs", rows, 70), ("var", columns, 100)];
    write_along(&root.join("layers/dense"), &axes, values, json!({"fill_value": fill}));
    let codecs = json!([{"name": "transpose", "configuration": {"order": [1, 0]}}, little()]);
    write_along(&root.join("layers/turned"), &axes, values, json!({"codecs": codecs}));
    for (format, lines, steps) in
        [("CSR", [rows, columns], [columns, 1]), ("CSC", [columns, rows], [1, columns])]
    {
        let (mut pointers, mut indices, mut data) = (vec![0.0], Vec::new(), Vec::new());
        for line in 0..lines[0] {
            let entries =
                (0..lines[1]).map(|n| (n, values[(line * steps[0] + n * steps[1]) as usize]));
            for (index, value) in entries.filter(|entry| entry.1 != fill) {
                indices.push(index as f64);
                data.push(value);
            }
            pointers.push(data.len() as f64);
        }
        let folder = root.join("layers").join(format);
        let description = json!({"version": "0.1", "format": format, "shape": [rows, columns],
            "number_of_stored_values": data.len(), "fill": true, "data_types": {"values": "float64"}});
        write_group(&folder, json!({"binsparse": description}));
        for (name, list) in [("pointers_to_1", pointers), ("indices_1", indices)] {
            let list: Vec<u64> = list.into_iter().map(|n| n as u64).collect();
            write_array(
                folder.join(name),
                &metadata("uint64", &[list.len() as u64], &[999], json!({})),
                &list,
            );
        }
        for (name, list) in [("values", data), ("fill_value", vec![fill])] {
            write_array(
                folder.join(name),
                &metadata("float64", &[list.len() as u64], &[999], json!({})),
                &list,
            );
        }
    }
}

#[test]
fn groups_and_weights_of_any_matrix_equal_naive_ones() {
    const SHAPE: [u64; 2] = [150, 260];
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(16));
    let server = Server::on(&folder, &[]);
    for (name, fill) in [("zeros", 0.0), ("twos", 2.0)] {
        let root = folder.path().join(name);
        let mut draw = |len: u64, draw: &dyn Fn(u64, f64) -> f64| {
            Vec::from_iter((0..len).map(|n| draw(n, rng.f64())))
        };
        let values = draw(150 * 260, &|n, r| match r {
            _ if n < 70 * 260 && n % 260 < 100 || r > 0.3 => fill,
            ..0.02 => f64::NAN,
            _ => (r * 100.0).round() - 9.0,
        });
        write_group(&root, json!({"encoding-type": "anndata"}));
        write_forms(&root, SHAPE, &values, fill);
        let code = |_, r: f64| if r < 0.1 { f64::NAN } else { (r * 4.0).floor() };
        let (obs, var) = (("obs", SHAPE[0], 64), ("var", SHAPE[1], 64));
        let mut tables = std::collections::HashMap::new();
        for (name, axes) in [("rows", &[obs][..]), ("columns", &[var]), ("both", &[obs, var])] {
            let len = axes.iter().map(|axis| axis.1).product();
            for (name, values) in
                [(name.into(), draw(len, &code)), (format!("w{name}"), draw(len, &|_, r| r))]
            {
                write_along(&root.join(&name), axes, &values, json!({}));
                tables.insert(name, values);
            }
        }
        let at = |name: &str, [row, column]: [u64; 2]| match name.trim_start_matches('w') {
            "rows" => tables[name][row as usize],
            "columns" => tables[name][column as usize],
            _ => tables[name][(row * SHAPE[1] + column) as usize],
        };
        for round in 0..70 {
            let (mut sel, mut indices) = draw_selection(&mut rng, &SHAPE);
            if round % 2 == 0 || indices.iter().any(|taken| taken.len() == 1) {
                (sel, indices) = (":".into(), SHAPE.map(|len| Vec::from_iter(0..len)).into());
            }
            let reduction = rng.choice(["sum", "mean", "std", "max", "count", "nonzero"]).unwrap();
            let weights = rng.choice(["wrows", "wcolumns", "wboth", ""]).unwrap();
            let weights = Some(weights)
                .filter(|name| !name.is_empty() && ["sum", "mean", "std"].contains(&reduction));
            // What becomes of each axis: it is kept, reduced, cut into blocks, or grouped.
            let fates = match rng.u8(0..6) {
                0 => ["both", ""],
                _ => [
                    ["kept", "", "obs/3", "obs/80", "rows"],
                    ["kept", "", "var/4", "var/90", "columns"],
                ]
                .map(|fates| rng.choice(fates).unwrap()),
            };
            if fates == ["kept"; 2] {
                continue;
            }
            let mut query = format!("sel={sel}&reduce={reduction}&format=raw&dtype=f8");
            query.extend(weights.map(|name| format!("&weights={name}")));
            let whole = (0..2).filter(|&axis| fates[axis].is_empty() && fates[0] != "both");
            query.extend(
                whole
                    .map(|axis| axis.to_string())
                    .reduce(|a, b| format!("{a},{b}"))
                    .map(|axes| format!("&axis={axes}")),
            );
            query.extend(
                fates
                    .iter()
                    .filter(|fate| !["kept", ""].contains(fate))
                    .map(|by| format!("&by={by}")),
            );

            let mut cells = std::collections::BTreeMap::<[u64; 2], Vec<(f64, f64)>>::new();
            for (n, &row) in (0..).zip(&indices[0]) {
                for (m, &column) in (0..).zip(&indices[1]) {
                    let key =
                        [(fates[0], n), (fates[1], m)].map(|(fate, position): (&str, u64)| {
                            match fate.split_once('/') {
                                Some((_, size)) => Some(position / size.parse::<u64>().unwrap()),
                                None if fate == "kept" => Some(position),
                                None if fate.is_empty() => Some(0),
                                None => Some(at(fate, [row, column]))
                                    .filter(|code| !code.is_nan())
                                    .map(|code| code as u64),
                            }
                        });
                    if let [Some(a), Some(b)] = key {
                        let weight = weights.map_or(1.0, |name| at(name, [row, column]));
                        cells
                            .entry([a, b])
                            .or_default()
                            .push((values[(row * SHAPE[1] + column) as usize], weight));
                    }
                }
            }
            let forms = ["dense", "turned", "CSR", "CSC"];
            let answers = forms.map(|form| {
                server.get(&format!("/v1/slice/data/{name}/layers/{form}?{query}")).ok()
            });
            for (form, answer) in forms.iter().zip(&answers) {
                let actual = answer.numbers::<f64>();
                assert_eq!(actual.len(), cells.len(), "{name} {form} {query}");
                for (actual, pairs) in actual.into_iter().zip(cells.values()) {
                    let expected = naive(reduction, pairs);
                    let is_close = (actual - expected).abs() <= 1e-9 * expected.abs().max(1.0);
                    let agrees = is_close || actual.is_nan() && expected.is_nan();
                    assert!(agrees, "{name} {form} {query}: {actual} is not {expected}");
                }
                // Exact sums do not depend on how values are stored, or on the order of their pieces.
                if weights.is_none() || fill == 0.0 {
                    assert_eq!(
                        answer.numbers::<u64>(),
                        answers[0].numbers::<u64>(),
                        "{form} {query}"
                    );
                }
            }
        }
    }
}

#[test]
fn periods_are_consecutive_and_an_empty_one_is_missing() {
    let (_folder, server) = days(&[30, 31, 59, 100], "standard", &[]);
    let answer = server.get("/v1/slice/data/a?sel=:,0&reduce=mean&by=time/P1M").ok().json();
    assert_eq!(answer["data"], json!([1.0, 4.0, "NaN", 7.0]));
    assert_eq!(answer["coords"]["time"][2], "2020-03-01T00:00:00");
    for (reduction, expected) in [
        ("sum", json!([1.0, 8.0, "NaN", 7.0])),
        ("max", json!([1.0, 5.0, "NaN", 7.0])),
        ("count", json!([1, 2, 0, 1])),
    ] {
        assert_eq!(server.values(&format!("a?sel=:,0&reduce={reduction}&by=time/P1M")), expected);
    }
    assert_eq!(server.values("a?sel=::-1,0&reduce=sum&by=time/P2M"), json!([9, 7]));
    assert_eq!(server.values("a?sel=0:0&reduce=sum&by=time/P1M"), json!([]));
    let table = server.get("/v1/slice/data/a?reduce=sum&by=time.season&axis=lat&format=csv");
    assert_eq!(table.ok().text().replace('\r', ""), "season,value\nDJF,21\nMAM,15\n");

    let (_folder, server) = days(&[30, 31, 59, 60], "360_day", &[]);
    assert_eq!(server.values("a?sel=:,0&reduce=count&by=time.month"), json!([3, 1]));
}

#[test]
fn a_step_belongs_to_the_period_that_its_bounds_cover() {
    let (folder, server) = days(&[31, 60, 91], "standard", &[]);
    let attributes = json!({"units": "days since 2020-01-01", "bounds": "edges"});
    write_labels(folder.path(), "time", ("int32", &[31, 60, 91]), attributes);
    let edges = [0.0, 31.0, 31.0, 60.0, 60.0, 91.0];
    write_along(&folder.path().join("edges"), &[("time", 3, 3), ("nv", 2, 2)], &edges, json!({}));
    drop(server);
    let answer = Server::on(&folder, &[]).get("/v1/slice/data/a?reduce=max&by=time.month").ok();
    assert_eq!(answer.json()["coords"]["month"], json!([1, 2, 3]));
}

#[test]
fn blocks_are_labelled_by_their_mean_also_across_the_seam() {
    let folder = tempfile::tempdir().unwrap();
    let labels = Vec::from_iter((0..36).map(|n| f64::from(10 * n)));
    write_labels(folder.path(), "lon", ("float64", &labels), json!({}));
    write_ramp(folder.path().join("a"), &[36], &[5], json!({"dimension_names": ["lon"]}));
    let server = Server::on(&folder, &[]);
    let answer = server.get("/v1/slice/data/a?at=lon=-30..10&reduce=sum&by=lon/2").ok().json();
    assert_eq!(answer["coords"]["lon"], json!([335.0, 355.0, 10.0]));
    assert_eq!(answer["data"], json!([69, 37, 2]));
}

#[test]
fn categories_keep_their_order_and_several_terms_cross() {
    let folder = tempfile::tempdir().unwrap();
    write_cells(folder.path(), &["T", "unused", "B"], &[2, 0, -1, 0, 2]);
    let batches = metadata("int32", &[5], &[5], json!({}));
    write_array(folder.path().join("obs/batch"), &batches, &[7, 7, 7, 3, 7]);
    write_ramp(folder.path().join("X"), &[5, 3], &[2, 2], json!({}));
    let server = Server::on(&folder, &[]);
    let answer = server.get("/v1/slice/data/X?sel=:,0&reduce=mean&by=kind&by=batch").ok().json();
    assert_eq!(answer["coords"], json!({"kind": ["T", "B"], "batch": [3, 7]}));
    assert_eq!(answer["data"], json!([[10.0, 4.0], ["NaN", 7.0]]));
    let body =
        json!({"reduce": "nonzero", "by": ["obs/kind"], "axis": "var", "where": ["batch=7"]});
    assert_eq!(server.post("/v1/slice/data/X", &body).ok().json()["data"], json!([3, 6]));
    let mut command = hyperslab();
    command.arg("get").arg(folder.path().join("X"));
    command.args("--reduce sum --by kind --axis var --where batch=7 --weights batch".split(' '));
    let printed = command.args(["--format", "json"]).output().unwrap().stdout;
    assert_eq!(serde_json::from_slice::<Value>(&printed).unwrap()["data"], json!([105.0, 336.0]));
}

#[test]
fn coslat_weighs_by_latitude_wherever_that_is_selected() {
    let (_folder, server) = days(&[0, 1], "standard", &[]);
    let close =
        |actual: Value, expected: f64| assert!((actual.as_f64().unwrap() - expected).abs() < 1e-12);
    close(server.values("a?sel=0&reduce=mean&weights=coslat"), 2.0 / 1.5);
    close(server.values("a?sel=:,1&reduce=sum&weights=coslat"), 3.0);
    let points = json!({"sel": {"time": [0, 1, 1], "lat": [1, 0, 1]}});
    let body = json!({"points": points, "reduce": "sum", "weights": "coslat"});
    close(server.post("/v1/slice/data/a", &body).ok().json()["data"].take(), 6.0);
}

#[test]
fn each_chunk_is_read_once_even_if_the_cells_outgrow_the_memory() {
    let (folder, days) = (tempfile::tempdir().unwrap(), Vec::from_iter(0..120));
    write_labels(
        folder.path(),
        "time",
        ("int32", &days),
        json!({"units": "days since 2020-01-01"}),
    );
    let changes = json!({"dimension_names": ["time", "x"], "codecs": zstd_codecs()});
    write_ramp(folder.path().join("a"), &[120, 40_000], &[25, 2500], changes);
    let server = Server::on(&folder, &["--working-memory", "32MiB", "--cache-size", "0"]);
    for by in ["time/P1M", "time.month", "time/30"] {
        let query = format!("data/a?reduce=mean&by={by}");
        let plan = server.get(&format!("/v1/plan/{query}")).ok().json();
        assert_eq!(
            (&plan["shape"], &plan["chunk_count"]),
            (&json!([4, 40_000]), &json!(80)),
            "{by}"
        );
        let means = server.get(&format!("/v1/slice/{query}&format=raw")).ok().numbers::<f64>();
        let middles =
            if by == "time/30" { [14.5, 44.5, 74.5, 104.5] } else { [15.0, 45.0, 75.0, 105.0] };
        let expected =
            middles.iter().flat_map(|day| (1..=40_000).map(move |x| day * 4e4 + f64::from(x)));
        assert!(means.into_iter().eq(expected), "{by}");
    }
}

#[test]
fn groups_that_outgrow_the_memory_are_made_in_slabs() {
    let (folder, len) = (tempfile::tempdir().unwrap(), 300_000);
    write_ramp(folder.path().join("a"), &[len], &[7001], json!({"dimension_names": ["x"]}));
    let codes = Vec::from_iter((0..len).map(|n| (n % 100_000) as f64));
    write_along(&folder.path().join("code"), &[("x", len, 50_000)], &codes, json!({}));
    let server = Server::on(&folder, &["--working-memory", "64MiB"]);
    let sums = |query| {
        server.get(&format!("/v1/slice/data/a?reduce=sum&format=raw&{query}")).ok().numbers::<i64>()
    };
    assert!(sums("by=x/2").into_iter().eq((0..150_000).map(|n| 4 * n + 3)));
    assert!(sums("by=x/2&sel=::-1").into_iter().eq((0..150_000).rev().map(|n| 4 * n + 3)));
    assert!(sums("by=code").into_iter().eq((0..100_000).map(|n| 3 * n + 300_003)));
}

#[test]
fn what_cannot_be_grouped_or_weighted_is_refused_with_what_can() {
    let (folder, server) = days(&[0, 400], "standard", &["--max-age", "0s"]);
    write_along(&folder.path().join("area"), &[("lat", 2, 2)], &[1.0, f64::INFINITY], json!({}));
    write_along(&folder.path().join("far"), &[("depth", 2, 2)], &[1.0, 2.0], json!({}));
    write_along(&folder.path().join("long"), &[("lat", 3, 3)], &[1.0; 3], json!({}));
    for (query, status, words) in [
        ("by=time/P1M", 400, "by: it needs reduce"),
        ("weights=coslat", 400, "weights: it needs reduce"),
        (
            "reduce=mean&by=basin",
            400,
            "the axes are [time, lat], and the arrays along them are [area",
        ),
        ("reduce=mean&by=time/monthly", 400, "time/P1Y, P1M"),
        ("reduce=mean&by=time.fortnight", 400, "month, year, season"),
        ("reduce=mean&by=time/P1M1D", 400, "is not understood"),
        ("reduce=mean&by=lat/0", 400, "is not understood"),
        ("reduce=mean&by=lat.month", 400, "not dates"),
        ("reduce=mean&by=far", 400, "an axis that this array lacks"),
        ("reduce=mean&weights=far", 400, "an axis that this array lacks"),
        ("reduce=mean&weights=long", 400, "3 values along an axis of 2"),
        ("reduce=mean&weights=size", 400, "[area"),
        ("reduce=mean&weights=area", 400, "infinite"),
        ("reduce=max&weights=coslat", 400, "only to mean, sum and std"),
        ("reduce=mean&by=time.month&sel=0", 400, "no axis to group"),
        ("reduce=mean&by=time.month&axis=time", 400, "already reduces it"),
        ("reduce=mean&by=time.month&by=time/2", 400, "cannot be grouped again"),
        ("reduce=mean&by=time/P1M&by=time/P1Y", 400, "two axes named 'time'"),
        ("reduce=mean&by=time/PT1S", 413, "34560001 groups; the limit is 1000000"),
        ("reduce=mean&by=time/PT0.000000001S", 413, "the limit is 1000000"),
    ] {
        server.get(&format!("/v1/slice/data/a?{query}")).refused(status, words);
    }
}
