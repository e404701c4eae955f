//! Labels that are not an axis's own: columns, auxiliary coordinates, curved grids, and `where`.

use serde_json::json;
use tempfile::TempDir;

use crate::reduce::groups::{write_along, write_cells, write_strings};
use crate::support::*;

/// `X` counts from 1 along five cells and three genes.
fn cells() -> (TempDir, Server) {
    let folder = tempfile::tempdir().unwrap();
    write_cells(folder.path(), &["T", "NK", "B"], &[2, 0, -1, 1, 2]);
    write_strings(&folder.path().join("var/symbol"), &["CD4", "CD8A", "CD4"]);
    let column = |name: &str, values: &[f64]| {
        let document = metadata("float64", &[values.len() as u64], &[2], json!({}));
        write_array(folder.path().join(name), &document, values);
    };
    column("obs/dose", &[0.5, 1.0, 1.5, f64::NAN, 1.0]);
    column("obs/total", &[1.0; 5]);
    column("var/total", &[1.0, 2.0, 3.0]);
    write_ramp(folder.path().join("X"), &[5, 3], &[2, 2], json!({}));
    let server = Server::on(&folder, &[]);
    (folder, server)
}

#[test]
fn at_takes_any_list_along_an_axis() {
    let (_folder, server) = cells();
    assert_eq!(server.values("X?at=symbol=CD8A"), json!([2, 5, 8, 11, 14]));
    assert_eq!(server.values("X?at=symbol=[CD8A,CD4]&at=kind=NK"), json!([11, 10, 12]));
    assert_eq!(server.values("X?at=var/total=3&sel=0"), json!(3));
    let body = json!({"points": {"at": {"kind": ["T", "NK"], "symbol": ["CD8A", "CD8A"]}}});
    assert_eq!(server.post("/v1/slice/data/X", &body).ok().json()["data"], json!([5, 11]));
    for (query, words) in [
        ("at=symbol=CD4", "matches 2 places"),
        ("at=symbol=CD8", "the nearest are 'CD8A'"),
        ("at=gene=CD4", "the arrays along them are [dose, id, kind, total, symbol]"),
        ("at=var=CD8A", "also has labels in [symbol], so try at=symbol="),
        ("at=total=1", "write obs/total or var/total"),
        ("at=kind=T&at=dose=1", "where narrows it"),
    ] {
        server.get(&format!("/v1/slice/data/X?{query}")).refused(400, words);
    }
}

#[test]
fn where_narrows_a_selection_and_keeps_the_axis() {
    let (_folder, server) = cells();
    for (query, expected) in [
        ("sel=:,0&where=kind=NK", json!([10])),
        ("sel=:,0&where=kind=[NK,B]", json!([1, 10, 13])),
        ("sel=[4,1,4,0],0&where=kind=B&where=dose=1..", json!([13, 13])),
        ("sel=:,0&where=dose=1", json!([4, 13])),
        ("sel=:,0&where=dose=0.9", json!([])),
        ("sel=:,0&where=dose=7..", json!([])),
        ("sel=1&where=symbol=CD4&where=kind=T", json!([4, 6])),
    ] {
        assert_eq!(server.values(&format!("X?{query}")), expected, "{query}");
    }
    assert_eq!(server.values("obs/dose?where=kind=B"), json!([0.5, 1.0]));
    assert_eq!(server.get("/v1/stats/data/X?where=kind=B").ok().json()["count"], 6);
    let points = json!({"sel": {"obs": [1, 4, 3, 0], "var": [0, 1, 2, 2]}});
    let body = json!({"points": points, "where": ["kind=B"]});
    let answer = server.post("/v1/slice/data/X", &body).ok().json();
    assert_eq!((&answer["data"], &answer["coords"]["obs"]), (&json!([14, 3]), &json!([4, 0])));
    for (query, words) in [
        ("where=kind=b", "the nearest are 'B'"),
        ("where=kind=B..T", "give a list"),
        ("where=kind", "names no axis"),
        ("sel=0&where=kind=T", "does not match"),
    ] {
        server.get(&format!("/v1/slice/data/X?{query}")).refused(400, words);
    }
}

#[test]
fn a_curved_grid_is_searched_on_the_sphere() {
    let folder = tempfile::tempdir().unwrap();
    let cells = || (0..20 * 30).map(|n| (f64::from(n / 30), f64::from(n % 30)));
    let mut north: Vec<_> = cells().map(|(y, x)| 60.0 + 0.5 * y + 0.125 * x).collect();
    let east = cells().map(|(y, x)| (170.0 + x - 0.25 * y + 180.0) % 360.0 - 180.0);
    north[5 * 30 + 5] = -999.0;
    let axes = [("y", 20, 8), ("x", 30, 8)];
    for (name, values, units) in
        [("nav_lat", north, "degrees_north"), ("nav_lon", east.collect(), "degrees_east")]
    {
        write_along(
            &folder.path().join(name),
            &axes,
            &values,
            json!({"attributes": {"units": units}}),
        );
    }
    let changes =
        json!({"dimension_names": ["y", "x"], "attributes": {"coordinates": "nav_lon nav_lat"}});
    write_ramp(folder.path().join("a"), &[20, 30], &[7, 7], changes);
    let server = Server::on(&folder, &["--max-age", "0s"]);
    let get = |query: &str| server.get(&format!("/v1/slice/data/a?{query}"));

    let answer = get("at=nav_lat=64.6&at=nav_lon=189.2").ok().json();
    assert_eq!(answer["data"], 4 * 30 + 21);
    assert_eq!(answer["coords"], json!({"nav_lat": 64.5, "nav_lon": -171.0}));
    assert_eq!(server.values("a?at=nav_lat=59.8&at=nav_lon=170"), 1);
    assert_eq!(server.values("a?at=nav_lat=~40&at=nav_lon=170"), 1);
    assert_eq!(server.values("a?at=nav_lat=61.2..61.4&at=nav_lon=179.9..-179"), json!([[11, 12]]));
    assert_eq!(server.values("a?at=nav_lat=..60.2"), json!([[1, 2]]));
    let points = json!({"at": {"nav_lat": [64.6, 60], "nav_lon": [-170.8, 170]}});
    let answer = server.post("/v1/slice/data/a", &json!({"points": points})).ok().json();
    assert_eq!(
        (&answer["data"], &answer["coords"]["nav_lat"]),
        (&json!([141, 1]), &json!([64.5, 60.0]))
    );

    get("at=nav_lat=59.4&at=nav_lon=170").refused(400, "outside the grid");
    get("at=nav_lat=-60&at=nav_lon=-10").refused(400, "outside the grid");
    get("at=nav_lat=0..10&at=nav_lon=0..10").refused(400, "no cell");
    get("at=nav_lat=61").refused(400, "one value for both");
    get("at=nav_lat=61&at=nav_lon=175&sel=3").refused(400, "selected twice");
    get("where=nav_lat=61..").refused(400, "one axis");

    let moved: Vec<_> = cells().map(|(y, x)| 61.0 + 0.5 * y + 0.125 * x).collect();
    let units = json!({"attributes": {"units": "degrees_north"}});
    write_along(&folder.path().join("nav_lat"), &axes, &moved, units);
    assert_eq!(server.values("a?at=nav_lat=65.6&at=nav_lon=189.2"), 4 * 30 + 21);
}
