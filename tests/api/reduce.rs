//! `reduce` and `/v1/stats`.

pub mod groups;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn serve<T: bytemuck::Pod>(
    dtype: &str,
    shape: &[u64],
    chunks: &[u64],
    values: &[T],
) -> (TempDir, Server) {
    let folder = tempfile::tempdir().unwrap();
    write_array(folder.path().join("a"), &metadata(dtype, shape, chunks, json!({})), values);
    let server = Server::on(&folder, &["--cache-size", "0"]);
    (folder, server)
}

fn naive(reduction: &str, values: &[f64]) -> f64 {
    let present = values.iter().copied().filter(|value| !value.is_nan());
    let (count, sum) = (present.clone().count() as f64, present.clone().sum::<f64>());
    match reduction {
        "count" => count,
        "sum" => sum,
        "mean" => sum / count,
        "min" => present.fold(f64::NAN, f64::min),
        "max" => present.fold(f64::NAN, f64::max),
        _ => (present.map(|value| (value - sum / count).powi(2)).sum::<f64>() / count).sqrt(),
    }
}

#[track_caller]
fn assert_close(actual: f64, expected: f64, what: &str) {
    let close = (actual - expected).abs() <= 1e-11 * expected.abs().max(1.0);
    assert!(close || (actual.is_nan() && expected.is_nan()), "{what}: {actual} is not {expected}");
}

#[test]
fn any_reduction_of_any_selection_equals_a_naive_one() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
    let shape = [11, 37, 150];
    // The run of zeros leaves chunks absent.
    let draw = |n| if n < 4 * 37 * 150 { 0 } else { rng.i16(-9..20) };
    let stored: Vec<i16> = (0..11 * 37 * 150).map(draw).collect();
    let transposed =
        json!([{"name": "transpose", "configuration": {"order": [2, 0, 1]}}, little()]);
    let arrays = [
        ("plain", [4, 20, 150], json!({})),
        ("masked", [3, 37, 70], json!({"attributes": {"_FillValue": 3}, "codecs": transposed})),
        ("sharded", [4, 20, 80], json!({"codecs": sharded(&[2, 5, 40], zstd_codecs())})),
    ];
    let server = Server::on(&folder, &[]);
    for (name, chunks, changes) in arrays {
        write_array(
            folder.path().join(name),
            &metadata("int16", &shape, &chunks, changes),
            &stored,
        );
        let decode =
            |&value: &i16| if name == "masked" && value == 3 { f64::NAN } else { value.into() };
        let decoded: Vec<f64> = stored.iter().map(decode).collect();
        for round in 0..120 {
            let (sel, indices) = draw_selection(&mut rng, &shape);
            let (sel, indices) = match round < 24 {
                true => (":,:,:".into(), shape.iter().map(|&len| (0..len).collect()).collect()),
                false => (sel, indices),
            };
            let dropped = |axis: usize| {
                sel.split(['[', ']'])
                    .step_by(2)
                    .collect::<String>()
                    .split(',')
                    .nth(axis)
                    .unwrap()
                    .starts_with('-')
            };
            let axes: Vec<usize> = (0..3).filter(|&axis| !dropped(axis) && rng.bool()).collect();
            if axes.is_empty() {
                continue;
            }
            let mut cells = std::collections::BTreeMap::<_, Vec<f64>>::new();
            let selected = select(bytemuck::cast_slice(&decoded), 8, &shape, &indices);
            for (n, value) in selected.chunks(8).enumerate() {
                let (rows, columns) = (indices[1].len(), indices[2].len());
                let mut cell = [n / columns / rows, n / columns % rows, n % columns];
                axes.iter().for_each(|&axis| cell[axis] = 0);
                cells.entry(cell).or_default().push(bytemuck::pod_read_unaligned(value));
            }
            let reduction = ["sum", "mean", "min", "max", "std", "count"][round % 6];
            let axis = format!("{axes:?}").replace(['[', ']', ' '], "");
            let query =
                format!("{name}?sel={sel}&reduce={reduction}&axis={axis}&dtype=float64&format=raw");
            let actual = server.get(&format!("/v1/slice/data/{query}")).ok().numbers::<f64>();
            assert_eq!(actual.len(), cells.len(), "{query}");
            for (actual, values) in actual.into_iter().zip(cells.values()) {
                assert_close(actual, naive(reduction, values), &query);
            }
        }
    }
}

#[test]
fn results_have_the_documented_types_even_without_values() {
    let (_folder, server) = serve("uint8", &[2, 2], &[1, 2], &[200_u8, 100, 250, 50]);
    let cases = [
        ("reduce=sum", "uint64", json!(600)),
        ("reduce=max&axis=-1", "uint8", json!([200, 250])),
        ("reduce=count&axis=0", "int64", json!([2, 2])),
        ("reduce=mean&sel=0,0", "float64", json!(200.0)),
        ("reduce=sum&sel=0:0&axis=0", "uint64", json!([0, 0])),
        ("reduce=std&sel=0:0", "float64", json!("NaN")),
        ("reduce=min&sel=0:0", "float64", json!("NaN")),
        ("reduce=min&sel=0:0&axis=1", "uint8", json!([])),
    ];
    for (query, dtype, data) in cases {
        let slice = server.get(&format!("/v1/slice/data/a?{query}")).ok().json();
        assert_eq!((&slice["dtype"], &slice["data"]), (&json!(dtype), &data), "{query}");
    }
    server.get("/v1/slice/data/a?reduce=median").refused(400, "mean");
    server.get("/v1/slice/data/a?axis=0").refused(400, "reduce");
    server.get("/v1/slice/data/a?reduce=sum&axis=0,-2").refused(400, "twice");
    server.get("/v1/slice/data/a?reduce=sum&axis=0&sel=1").refused(400, "drops");
    server.get("/v1/slice/data/a?reduce=sum&axis=z").refused(400, "[0, 1]");
}

#[test]
fn integer_sums_are_exact_or_refused() {
    let (_folder, server) = serve("int64", &[4], &[3], &[i64::MAX, i64::MAX, i64::MIN, -3]);
    assert_eq!(server.values("a?reduce=sum"), json!((i64::MAX - 4).to_string()));
    assert_eq!(server.values("a?reduce=min"), json!(i64::MIN.to_string()));
    server.get("/v1/slice/data/a?reduce=sum&sel=:2").refused(400, "does not fit in int64");
}

#[test]
fn a_small_spread_around_a_large_value_keeps_its_digits() {
    let mut rng = fastrand::Rng::with_seed(3);
    let values: Vec<f64> = (0..4000).map(|_| 1e9 + rng.f64()).collect();
    let noise: Vec<f64> = values.iter().map(|value| value - 1e9).collect();
    let (_folder, server) = serve("float64", &[200, 20], &[1, 20], &values);
    assert_close(server.values("a?reduce=std").as_f64().unwrap(), naive("std", &noise), "all");
    let column: Vec<f64> = noise.iter().copied().step_by(20).collect();
    assert_close(
        server.values("a?reduce=std&axis=0")[0].as_f64().unwrap(),
        naive("std", &column),
        "one",
    );
    let mean = server.values("a?reduce=mean").as_f64().unwrap();
    assert!((mean - 1e9 - naive("mean", &noise)).abs() < 2e-7, "{mean}");
}

#[test]
fn infinities_count_as_values() {
    let (_folder, server) =
        serve("float64", &[4], &[2], &[1.0, f64::INFINITY, f64::NAN, f64::NEG_INFINITY]);
    assert_eq!(server.values("a?reduce=mean&sel=:3"), json!("Infinity"));
    assert_eq!(server.values("a?reduce=sum"), json!("NaN"));
    assert_eq!(server.values("a?reduce=std&sel=:3"), json!("NaN"));
    let expected = json!({
        "count": 3, "missing": 1, "min": "-Infinity", "max": "Infinity", "mean": null, "std": null,
        "histogram": {"edges": [0.5, 1.5], "counts": [1]},
    });
    assert_eq!(server.get("/v1/stats/data/a").ok().json(), expected);
    let nothing = server.get("/v1/stats/data/a?sel=2").ok().json();
    assert_eq!((&nothing["min"], &nothing["histogram"]["counts"]), (&Value::Null, &json!([])));
}

#[test]
fn each_chunk_is_read_once_and_limits_apply_to_the_result() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(
        folder.path().join("a"),
        &[40, 30, 20],
        &[10, 10, 10],
        json!({"codecs": zstd_codecs()}),
    );
    let mut command = hyperslab();
    command.env("HYPERSLAB_MAX_RESPONSE", "8KiB").args(["serve", "--cache-size", "0"]);
    let server = Server::from(command.arg(format!("data={}", folder.path().display())));
    server.get("/v1/slice/data/a").refused(413, "max_response");
    for (n, route) in ["slice/data/a?reduce=std&axis=0", "stats/data/a"].iter().enumerate() {
        server.get(&format!("/v1/{route}")).ok();
        assert_eq!(server.metric("chunks_decoded_total"), 24.0 * (n + 1) as f64);
    }
}

#[test]
fn a_result_larger_than_the_memory_is_cut_into_slabs() {
    let folder = tempfile::tempdir().unwrap();
    let values = write_ramp(folder.path().join("a"), &[2, 400, 1000], &[1, 50, 500], json!({}));
    let server = Server::on(&folder, &["--working-memory", "16MiB"]);
    let sums = server.get("/v1/slice/data/a?reduce=sum&axis=0&sel=:,::-1&format=raw").ok();
    let rows = values[..400_000].chunks(1000).rev().flatten();
    assert!(rows.map(|&value| 2 * i64::from(value) + 400_000).eq(sums.numbers::<i64>()));
}

#[test]
fn histograms_are_exact_for_their_edges() {
    let mut rng = fastrand::Rng::with_seed(4);
    // Each row has a scale of its own, so that the range grows from chunk to chunk.
    let scales = [1e-310, 1e-3, 1.0, 0.0, 7e5, f64::MAX];
    let values: Vec<f64> = (0..3000).map(|n| (rng.f64() - 0.4) * scales[n / 500]).collect();
    let (_folder, server) = serve("float64", &[6, 500], &[1, 200], &values);
    let ranges =
        [("", f64::MIN, f64::MAX), ("&vmin=-0.1&vmax=0.3", -0.1, 0.3), ("&vmin=0", 0.0, f64::MAX)];
    for (rows, (range, low, high)) in (1..=6).flat_map(|rows| ranges.map(|range| (rows, range))) {
        let bins = [1, 10, 256][rng.usize(..3)];
        let stats =
            server.get(&format!("/v1/stats/data/a?sel=:{rows}&bins={bins}{range}")).ok().json();
        let selected = &values[..500 * rows];
        assert_eq!(
            (&stats["count"], &stats["max"]),
            (&json!(500 * rows), &json!(naive("max", selected)))
        );
        let edges: Vec<f64> = serde_json::from_value(stats["histogram"]["edges"].clone()).unwrap();
        let mut expected = vec![0; edges.len() - 1];
        for value in selected.iter().filter(|value| (low..=high).contains(*value)) {
            assert!((edges[0]..=edges[expected.len()]).contains(value));
            let bin = edges[1..expected.len()].partition_point(|edge| edge <= value);
            expected[bin] += 1;
        }
        assert_eq!(stats["histogram"]["counts"], json!(expected), "{rows} {bins} {range}");
        assert!(expected.len() <= bins && (rows == 1 || expected.len() * 10 >= bins * 9));
    }
    server.get("/v1/stats/data/a?bins=0").refused(400, "bins");
    server.get("/v1/stats/data/a?vmin=2&vmax=1").refused(400, "vmin");
}

#[test]
fn a_sparse_matrix_is_reduced_by_its_entries() {
    let (folder, width) = (tempfile::tempdir().unwrap(), 1_i64 << 40);
    let matrix = folder.path().join("m");
    write_group(&matrix, json!({"encoding-type": "csr_matrix", "shape": [3, width]}));
    let members =
        [("data", &[5, -2, 7][..]), ("indices", &[9, width - 1, 0]), ("indptr", &[0, 2, 2, 3])];
    for (name, values) in members {
        write_array(
            matrix.join(name),
            &metadata("int64", &[values.len() as u64], &[2], json!({})),
            values,
        );
    }
    let server = Server::on(&folder, &[]);
    assert_eq!(server.values("m?reduce=sum&axis=1"), json!([3, 0, 7]));
    assert_eq!(server.values("m?reduce=min&axis=1&dtype=int8"), json!([-2, 0, 0]));
    assert_eq!(server.values("m?reduce=count"), json!(3 * width));
    let stats = server.get("/v1/stats/data/m?bins=2&vmin=-2&vmax=8").ok().json();
    assert_eq!(stats["histogram"]["counts"], json!([3 * width - 2, 2]));
    let points = json!({"points": {"sel": {"0": [2, 0, 1], "1": [0, -1, 9]}}});
    assert_eq!(server.post("/v1/slice/data/m", &points).ok().json()["data"], json!([7, -2, 0]));
}

#[test]
fn the_nat_that_xarray_stores_is_missing() {
    let (folder, nat) = (tempfile::tempdir().unwrap(), i64::MIN);
    let times = json!({"attributes": {"units": "days since 2020-01-01"}, "fill_value": nat});
    // The first chunk is absent.
    let values = [nat, nat, nat, 4, nat, 2];
    write_array(&folder, &metadata("int64", &[6], &[2], times), &values);
    let server = Server::on(&folder, &[]);
    let reduced = ["count", "sum", "min", "max", "mean", "std"]
        .map(|reduction| server.values(&format!("?reduce={reduction}")));
    assert_eq!(json!(reduced), json!([2, 6, 2, 4, 3.0, 1.0]));
    let stats = server.get("/v1/stats/data").ok().json();
    assert_eq!(json!([stats["missing"], stats["min"], stats["mean"]]), json!([4, 2, 3.0]));
    assert_eq!(stats["histogram"]["counts"], json!([1, 0, 1]));
    assert_eq!(server.values("?reduce=count&decode=false"), 6);
}
