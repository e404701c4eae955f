//! `points`.

use serde_json::json;

use crate::labels::write_labels;
use crate::support::*;

const SHAPE: [u64; 3] = [12, 90, 160];

#[test]
fn points_on_any_axes_equal_a_naive_gather() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(6));
    let turned = json!([{"name": "transpose", "configuration": {"order": [2, 0, 1]}}, {"name": "bytes", "configuration": {"endian": "big"}}]);
    let arrays = [
        ("ranged", SHAPE, json!({})),
        ("turned", [5, 40, 30], json!({"codecs": turned})),
        ("sharded", [6, 60, 80], json!({"codecs": sharded(&[3, 20, 40], zstd_codecs())})),
    ];
    let server = Server::on(&folder, &[]);
    for (name, chunks, changes) in arrays {
        let values = write_ramp(folder.path().join(name), &SHAPE, &chunks, changes);
        for _ in 0..40 {
            let (fixed, count) = (rng.u8(1..8), rng.usize(0..30));
            let (mut lists, mut terms, mut indices) = (json!({}), Vec::new(), Vec::new());
            for (axis, len) in SHAPE.into_iter().enumerate() {
                let (mut term, mut taken) = draw_selection(&mut rng, &[len]);
                if fixed >> axis & 1 == 1 {
                    (term, taken[0]) = (":".into(), (0..count).map(|_| rng.u64(0..len)).collect());
                    lists[axis.to_string()] = json!(taken[0]);
                }
                terms.push(term);
                indices.append(&mut taken);
            }
            let expected = (0..count).flat_map(|point| {
                let own = |axis: usize| match fixed >> axis & 1 {
                    1 => vec![indices[axis][point]],
                    _ => indices[axis].clone(),
                };
                select(bytemuck::cast_slice(&values), 4, &SHAPE, &[0, 1, 2].map(own))
            });
            let body = json!({"points": {"sel": lists}, "sel": terms.join(","), "format": "raw"});
            let reply = server.post(&format!("/v1/slice/data/{name}"), &body).ok();
            assert!(expected.eq(reply.body), "{name}: {body}");
        }
    }
}

#[test]
fn a_hundred_thousand_points_read_each_chunk_once() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(7));
    write_ramp(folder.path().join("a"), &[300, 400], &[100, 100], json!({"codecs": zstd_codecs()}));
    let server = Server::on(&folder, &["--cache-size", "0"]);
    let [rows, columns] =
        [300, 400].map(|len| Vec::from_iter((0..100_000).map(|_| rng.i32(0..len))));
    let body = json!({"points": {"sel": {"0": rows, "-1": columns}}, "format": "raw"});
    let expected = rows.iter().zip(&columns).map(|(row, column)| 400 * row + column + 1);
    assert!(expected.eq(server.post("/v1/slice/data/a", &body).ok().numbers::<i32>()));
    assert_eq!(server.metric("chunks_decoded_total"), 12.0);
}

#[test]
fn stations_are_labelled_decoded_and_reduced() {
    let folder = tempfile::tempdir().unwrap();
    let changes =
        json!({"dimension_names": ["time", "lat", "lon"], "attributes": {"_FillValue": 6}});
    write_ramp(folder.path().join("a"), &[2, 2, 3], &[1, 2, 2], changes);
    write_labels(folder.path(), "lat", ("int16", &[50_i16, 40]), json!({}));
    write_labels(folder.path(), "lon", ("int16", &[0_i16, 120, 240]), json!({}));
    let server = Server::on(&folder, &[]);
    let post = |mut body: serde_json::Value| {
        if body["points"].is_null() {
            body["points"] = json!({"at": {"lat": [41, "49.5"], "lon": [-119, 3.5]}});
        }
        server.post("/v1/slice/data/a", &body)
    };
    let series = post(json!({})).ok().json();
    assert_eq!(series["dims"], json!(["point", "time"]));
    assert_eq!(series["data"], json!([["NaN", 12.0], [1.0, 7.0]]));
    assert_eq!(series["coords"], json!({"lat": [40, 50], "lon": [240, 0]}));
    assert_eq!(post(json!({"reduce": "mean", "axis": 0})).ok().json()["data"], json!([12.0, 4.0]));
    assert_eq!(
        post(json!({"reduce": "sum", "axis": ["point"]})).ok().json()["data"],
        json!([1.0, 19.0])
    );
    let table = post(json!({"sel": "1", "format": "csv", "decode": false})).ok().text();
    assert_eq!(table.lines().skip(1).collect::<Vec<_>>(), ["0,40,240,12", "1,50,0,7"]);

    post(json!({"sel": "lat=0"})).refused(400, "twice");
    post(json!({"reduce": "sum", "axis": "lat"})).refused(400, "'point'");
    post(json!({"points": {}})).refused(400, "give a list");
    post(json!({"points": {"sel": {"lat": [0, -3]}}})).refused(400, "lat[1]: index -3");
    post(json!({"points": {"at": {"lat": [40, 90]}}})).refused(400, "lat[1]: 90 is outside");
    post(json!({"points": {"sel": {"lat": [0], "lon": [0, 1]}}})).refused(400, "one length");
}
