//! The command line, the samples and the API's own documents.

use std::io::BufRead;
use std::process::Output;

use crate::support::*;

fn run(arguments: &[&str]) -> Output {
    hyperslab().current_dir(corpus().join("data")).args(arguments).output().unwrap()
}

fn printed(arguments: &[&str]) -> String {
    let output = run(arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn serve_prints_a_request_that_works() {
    let array = corpus().join("data/zarr3/consolidated.zarr/run 1");
    for server in [Server::start(&["--demo"]), Server::start(&[array.to_str().unwrap()])] {
        let line = &server.example;
        let target = line.split('\'').nth(1).unwrap().strip_prefix(&server.url).unwrap();
        assert!(server.get(target).ok().json()["data"].is_array(), "{line}");
    }
    let empty = tempfile::tempdir().unwrap();
    let mut server = Server::on(&empty, &[]);
    let remark = (&mut server.stdout).lines().next().unwrap().unwrap();
    assert!(remark.starts_with("No array was found"), "{remark}");
    let missing = run(&["serve", "nowhere"]);
    assert!(
        !missing.status.success()
            && String::from_utf8_lossy(&missing.stderr).contains("nowhere does not exist")
    );
}

#[test]
fn get_says_which_label_it_took_and_what_was_mistyped() {
    let array = "demo/climate.zarr/temperature";
    let said = |arguments: &[&str]| {
        String::from_utf8(run(&[&["get"], arguments].concat()).stderr).unwrap()
    };
    assert_eq!(said(&["--demo", array, "--sel", "0", "--at", "lat=51.4"]), "at lat=51.0\n");
    for label in ["lat=40:50", "lat=50,lon=0"] {
        assert!(said(&["--demo", array, "--at", label]).contains("a range is a..b"), "{label}");
    }
    assert!(said(&[array]).ends_with("the samples need --demo\n"));
    assert_eq!(said(&["dta/a.zarr"]), "error: there is no array or group at 'dta/a.zarr'\n");
    assert!(!said(&["--demo", array, "-o", "nowhere/a.npy"]).contains(".tmp"));
}

#[test]
fn the_samples_are_served() {
    let server = Server::start(&["--demo"]);
    let temperature = server.get("/v1/nodes/demo/climate.zarr/temperature").ok().json();
    assert_eq!(temperature["chunk_shapes"][0][1], 29, "February is a chunk");
    for (array, shape) in [
        ("climate.zarr/temperature?sel=0", "90,180"),
        ("volume.zarr/0?sel=24", "256,256"),
        ("galaxy.asdf/image?", "384,384"),
        ("cells.zarr/X?", "600,200"),
    ] {
        let reply = server.get(&format!("/v1/slice/demo/{array}&format=raw")).ok();
        assert!(
            reply.header("x-array-shape") == shape && reply.body.iter().any(|&byte| byte != 0),
            "{array}"
        );
    }
}

#[test]
fn get_writes_what_numpy_saved() {
    let cases: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(corpus().join("cases.json")).unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.npy");
    for path in ["rectilinear/run_lengths.zarr", "asdf/basic.asdf/roman/data"] {
        let case = cases.iter().find(|case| case["path"] == path).unwrap();
        printed(&["get", path, "--sel", "::1", "-o", out.to_str().unwrap()]);
        assert!(
            std::fs::read(&out).unwrap()
                == std::fs::read(corpus().join(case["expected"].as_str().unwrap())).unwrap()
        );
    }
    assert!(
        printed(&["get", "real/climate_v3.zarr/lat", "--sel", "-1"]).contains("\"data\":-90.0")
    );

    let store = MockStore::start(corpus().join("data"));
    for root in [".", &store.url] {
        let array = format!("{root}/real/climate_v2.zarr/tas");
        let table =
            printed(&["get", &array, "--sel", "0,:,0", "--at", "lat=[85]", "--format", "csv"]);
        assert!(
            table.lines().nth(1).unwrap().starts_with("85"),
            "labels lie beside the array: {table}"
        );
    }

    let never = folder.path().join("never.npy");
    let failed = run(&["get", "damaged/flipped_byte.zarr", "-o", never.to_str().unwrap()]);
    assert!(!failed.status.success() && !never.exists());
    assert!(String::from_utf8_lossy(&failed.stderr).contains("c/0/0"));
}

#[test]
fn info_shows_the_tree() {
    let tree = printed(&["info", "real"]);
    assert!(
        tree.contains("\n  climate_v2.zarr/  zarr2\n    lat  zarr2  float64 (lat: 37)"),
        "{tree}"
    );
    assert!(
        tree.contains("shards (1, 128, 128) of (1, 32, 32)  sharding_indexed > bytes > zstd"),
        "{tree}"
    );
    assert!(printed(&["info", "damaged"]).contains("not_json.zarr  unreadable: "));
}

#[test]
fn the_committed_openapi_document_is_current_and_browsable() {
    let document = printed(&["openapi"]);
    let committed = include_str!("../../openapi/openapi.json");
    assert!(document == committed, "run: cargo run -- openapi > openapi/openapi.json");
    let server = Server::start(&["--demo"]);
    assert_eq!(server.get("/openapi.json").ok().text(), document);
    let page = server.get("/docs").ok().text();
    let assets: Vec<_> =
        page.split(['"']).filter(|word| word.ends_with(".js") || word.ends_with(".css")).collect();
    assert!(assets.len() > 2 && !page.contains("://"));
    for asset in assets {
        server.get(&format!("/docs/{asset}")).ok();
    }
    assert!(server.get("/docs/swagger-initializer.js").ok().text().contains("../openapi.json"));
}
