//! `vars`, NetCDF downloads, the way up of pictures, and maps in a POST body.

use std::io::{Cursor, Read};

use serde_json::json;
use tempfile::TempDir;

use crate::labels::write_labels;
use crate::support::*;

/// `a` and `b` count from 1 along `lat` and `lon`, and `c` along `lon`.
fn served(arguments: &[&str]) -> (TempDir, Server) {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    write_group(root, json!({}));
    write_labels(root, "lat", ("float64", &[10.0, 20.0]), json!({"units": "degrees_north"}));
    write_labels(root, "lon", ("float64", &[1.0, 2.0, 3.0]), json!({"units": "degrees_east"}));
    for (name, units) in [("a", "K"), ("b", "mm")] {
        let changes = json!({"dimension_names": ["lat", "lon"], "attributes": {"units": units}});
        write_ramp(root.join(name), &[2, 3], &[1, 2], changes);
    }
    write_ramp(root.join("c"), &[3], &[3], json!({"dimension_names": ["lon"]}));
    let server = Server::on(root, arguments);
    (folder, server)
}

#[test]
fn each_array_takes_the_terms_for_its_axes() {
    let (_folder, server) = served(&[]);
    let get = |query: &str| server.get(&format!("/v1/slice/data?{query}")).ok();
    assert_eq!(
        get("vars=a,c&at=lat=19&sel=lon=1:").json(),
        json!({"coords": {"lat": 20.0, "lon": [2.0, 3.0]}, "vars": {
            "a": {"shape": [2], "dtype": "int32", "dims": ["lon"], "units": "K", "data": [5, 6]},
            "c": {"shape": [2], "dtype": "int32", "dims": ["lon"], "units": null, "data": [2, 3]},
        }})
    );
    let table = get("vars=a,c&at=lat=19&sel=lon=1:&format=csv").text();
    assert_eq!(Vec::from_iter(table.lines()), ["lat,lon,a,c", "20.0,2.0,5,2", "20.0,3.0,6,3"]);
    for (reduction, a, c) in [("max", [4, 5, 6], [1, 2, 3]), ("count", [2; 3], [1; 3])] {
        let answer = get(&format!("vars=a,c&reduce={reduction}&axis=lat")).json();
        assert_eq!(
            json!([answer["vars"]["a"]["data"], answer["vars"]["c"]["data"]]),
            json!([a, c])
        );
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(get("vars=a,c&format=npz").body)).unwrap();
    assert_eq!(archive.len(), 4);
    for name in ["a", "c", "lat", "lon"] {
        let mut member = Vec::new();
        archive.by_name(&format!("{name}.npy")).unwrap().read_to_end(&mut member).unwrap();
        assert_eq!(member, server.get(&format!("/v1/slice/data/{name}?format=npy")).ok().body);
    }
}

#[test]
fn many_columns_do_not_wait_for_each_others_memory() {
    let (folder, names) =
        (TempDir::new().unwrap(), Vec::from_iter((0..40).map(|n| format!("v{n}"))));
    write_group(&folder, json!({}));
    for name in &names {
        let document = metadata("int64", &[30_000], &[7000], json!({"fill_value": 7}));
        write_metadata(folder.path().join(name), &document);
    }
    let server = Server::on(&folder, &["--working-memory", "64MiB"]);
    let target = format!("/v1/slice/data?vars={}", names.join(","));
    let table = server.get(&format!("{target}&format=csv")).ok().text();
    assert_eq!(table.lines().last().unwrap(), format!("29999{}", ",7".repeat(40)));
    let answer = server.get(&format!("{target}&sel=:5000")).ok().json();
    assert_eq!(answer["vars"]["v39"]["data"], json!(vec![7; 5000]));
}

#[test]
fn a_netcdf_download_can_be_served_again() {
    let (_folder, server) = served(&[]);
    let reply = server.get("/v1/slice/data?vars=a,c&sel=lon=::-2&format=netcdf").ok();
    assert_eq!(reply.header("content-length"), reply.body.len().to_string());
    assert!(reply.body.starts_with(b"CDF\x02"));
    let saved = TempDir::new().unwrap();
    put(saved.path().join("subset.nc"), reply.body);
    let again = Server::on(&saved, &[]);
    let answer = again.get("/v1/slice/data/subset.nc?vars=a,c").ok().json();
    assert_eq!(answer, server.get("/v1/slice/data?vars=a,c&sel=lon=::-2").ok().json());
    assert_eq!(answer["vars"]["a"]["data"], json!([[3, 1], [6, 4]]));
}

#[test]
fn pictures_are_north_up() {
    let (_folder, server) = served(&[]);
    for (query, want) in [
        ("", [3, 4, 5, 0, 1, 2]),
        ("sel=::-1", [3, 4, 5, 0, 1, 2]),
        ("origin=upper", [0, 1, 2, 3, 4, 5]),
        ("order=lon,lat", [0, 3, 1, 4, 2, 5]),
        ("order=1,0&origin=lower", [2, 5, 1, 4, 0, 3]),
    ] {
        let file = server.get(&format!("/v1/slice/data/a?format=png&vmin=0%25&vmax=257&{query}"));
        let mut pixels = [0; 6];
        let mut reader = png::Decoder::new(Cursor::new(file.ok().body)).read_info().unwrap();
        reader.next_frame(&mut pixels).unwrap();
        assert_eq!(pixels, want, "{query}");
    }
}

#[test]
fn bad_requests_say_what_there_is() {
    let (_folder, server) = served(&[]);
    for (query, status, words) in [
        ("?vars=a,z", 400, "[a, b, c, lat, lon]"),
        ("?vars=a,a", 400, "twice"),
        ("?vars=a,", 400, "empty"),
        ("/a?vars=b", 400, "its group"),
        ("?vars=a,c&format=csv", 400, "cannot share a table"),
        ("?vars=a,c&sel=0", 400, "name each axis"),
        ("?vars=a,c&at=depth=3", 400, "lon"),
        ("?vars=a,c&reduce=mean&by=kind", 400, "kind"),
        ("?vars=a,c&reduce=mean&weights=b", 400, "weights"),
        ("?vars=a,b&format=npy", 400, "npz"),
        ("?vars=a,b&format=png", 400, "one array"),
        ("/a?sel=0&sel=1", 400, "sel"),
        ("/a?sel=:,0:0&format=netcdf", 406, "empty"),
        ("/a?order=lon,lat", 400, "png"),
        ("/a?format=png&order=lat", 400, "lon"),
        ("/a?format=png&order=lat,lat", 400, "twice"),
        ("/a?format=png&vmin=101%25", 400, "100%"),
        ("/a?format=png&vmin=low", 400, "percentile"),
    ] {
        server.get(&format!("/v1/slice/data{query}")).refused(status, words);
    }
    let body =
        json!({"vars": ["a", "b", "c", "lat"], "sel": format!("lat=0{}", " ".repeat(6 << 20))});
    server.post("/v1/slice/data", &body).refused(413, "ask for fewer arrays");
    let files = Server::on("samples/data/rain", &[]);
    files.get("/v1/slice/data?vars=pr").refused(400, "a pattern such as 'FOLDER/*.nc'");
    let (_folder, server) = served(&["--max-response", "40"]);
    server.get("/v1/slice/data?vars=a,b").refused(413, "max_response");
}

#[test]
fn a_body_takes_maps_and_a_long_url_points_to_it() {
    let (_folder, server) = served(&[]);
    let post = |body| server.post("/v1/slice/data/a", &body);
    for (body, want) in [
        (json!({"sel": {"lat": -1, "lon": [2, 0]}}), json!([6, 4])),
        (json!({"sel": {"lon": "::2"}, "at": {"lat": 10}}), json!([1, 3])),
        (json!({"at": {"lat": [20], "lon": "2..3"}}), json!([[5, 6]])),
    ] {
        assert_eq!(post(body).ok().json()["data"], want);
    }
    post(json!({"sel": true})).refused(400, "a map such as");
    post(json!({"at": 5})).refused(400, "a map such as");
    let long = format!(
        "GET /v1/slice/data/a?sel=[{}0] HTTP/1.1\r\nhost: localhost\r\n\r\n",
        "0,".repeat(40_000)
    );
    let mut socket =
        std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    std::io::Write::write_all(&mut socket, long.as_bytes()).unwrap();
    let answer = std::io::read_to_string(socket).unwrap();
    assert!(answer.starts_with("HTTP/1.1 4") && answer.contains("POST"), "{answer}");
}
