//! The viewer's files and what it asks for. What it does in a browser is tested in `viewer/tests`.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::{Server, hyperslab};

#[test]
fn the_page_and_what_it_links_need_no_token() {
    let server =
        Server::from(hyperslab().args(["serve", "--demo"]).env("HYPERSLAB_TOKEN", "secret"));
    server.get("/v1/nodes").refused(401, "token");
    let page = server.get("/").ok();
    assert_eq!(page.header("content-type"), "text/html; charset=utf-8");
    let policy = page.header("content-security-policy");
    assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");

    let text = page.text();
    let after = |marker| text.split(marker).skip(1).filter_map(|rest| rest.split('"').next());
    let links: Vec<_> = after(" src=\"").chain(after(" href=\"")).collect();
    assert!(links.contains(&"assets/js/main.js"), "{links:?}");
    for link in links {
        assert!(!link.starts_with('/') && !link.contains(':'), "{link} is not relative");
        server.get(&format!("/{link}")).ok();
    }
}

#[test]
fn only_assets_are_served_and_an_unchanged_one_is_not_sent_again() {
    let server = Server::start(&["--demo"]);
    let script = server.get("/assets/js/main.js").ok();
    assert_eq!(script.header("content-type"), "text/javascript; charset=utf-8");
    assert_eq!(script.body, include_bytes!("../../viewer/assets/js/main.js"));
    let again = server.get_with("/assets/js/main.js", &[("if-none-match", script.header("etag"))]);
    assert_eq!((again.status, again.body.len()), (304, 0));
    for name in ["js/absent.js", "..%2Feslint.config.js"] {
        server.get(&format!("/assets/{name}")).refused(404, "no such file");
    }
}

#[test]
fn its_colour_maps_are_those_of_a_png() {
    let server = Server::start(&["--demo"]);
    let maps = server.get("/assets/colour-maps.json").ok().json();
    for (query, levels) in [("climate.zarr/temperature?sel=0", 255), ("volume.zarr/0?sel=0", 256)] {
        let file = server.get(&format!("/v1/slice/demo/{query}&format=png&cmap=turbo")).ok().body;
        let picture = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
        let given = BASE64_STANDARD.decode(maps["turbo"][levels.to_string()].as_str().unwrap());
        assert_eq!(given.unwrap(), picture.info().palette.as_ref().unwrap()[..3 * levels]);
    }
}

#[test]
fn the_labels_of_an_axis_are_listed_and_searched() {
    let server = Server::start(&["--demo"]);
    let get = |query: &str| server.get(&format!("/v1/labels/demo/{query}"));
    let values = |path| server.get(&format!("/v1/slice/demo/{path}")).ok().json()["data"].take();
    let listed = get("climate.zarr/temperature?axis=lat").ok().json();
    assert_eq!(listed["labels"], values("climate.zarr/lat"));
    assert_eq!(get("galaxy.asdf/image?axis=0").ok().json(), json!({"labels": null}));

    let found = get("climate.zarr/temperature?axis=0&search=03-").ok().json();
    let first = json!({"index": 60, "label": "2020-03-01T00:00:00", "name": "time"});
    assert_eq!((&found["matches"][0], found["matches"].as_array().unwrap().len()), (&first, 20));

    // A column of `obs` names the cells too, and each of its labels is given once.
    let kinds = values("cells.zarr/obs/cell_type");
    let kind = kinds[0].as_str().unwrap();
    let found = get(&format!("cells.zarr/X?axis=obs&search={}", kind.to_uppercase())).ok().json();
    assert_eq!(found["matches"], json!([{"index": 0, "label": kind, "name": "cell_type"}]));

    get("cells.zarr/X?search=a").refused(400, "needs axis");
    get("cells.zarr/X?axis=gene").refused(400, "no axis 'gene'");
}

#[test]
fn times_are_given_as_dates() {
    let server = Server::start(&["--demo"]);
    let dates = server.get("/v1/labels/demo/climate.zarr/time?sel=60:58:-1").ok().json();
    assert_eq!(dates["labels"], json!(["2020-03-01T00:00:00", "2020-02-29T00:00:00"]));
    assert!(server.get("/v1/nodes/demo/climate.zarr/time").json()["calendar"].is_string());
    server.get("/v1/labels/demo/climate.zarr/lat").refused(400, "not times");
}

#[test]
fn a_plan_gives_the_spans_that_hold_its_selection() {
    let server = Server::start(&["--demo"]);
    let plan =
        server.get("/v1/plan/demo/climate.zarr/temperature?at=time=2020-02&sel=lat=[9,2],lon=-1");
    assert_eq!(plan.ok().json()["spans"], json!([[31, 60], [2, 10], [179, 180]]));
}

#[test]
fn the_example_of_a_post_on_the_docs_page_is_answered() {
    let server = Server::start(&["--demo"]);
    let document = server.get("/openapi.json").json();
    let post = &document["paths"]["/v1/slice/{path}"]["post"];
    let path = post["parameters"][0]["example"].as_str().unwrap();
    let body = &post["requestBody"]["content"]["application/json"]["example"];
    assert_eq!(server.post(&format!("/v1/slice/{path}"), body).ok().json()["shape"], json!([2]));
}
