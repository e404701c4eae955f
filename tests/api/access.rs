//! Host names, tokens, and the bounds of a source.

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn ramps(names: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in names {
        write_ramp(folder.path().join(name), &[4], &[2], json!({}));
    }
    folder
}

#[test]
fn a_foreign_host_is_refused_unless_it_is_configured() {
    let server = Server::start(&["--demo", "--hosts", "arrays.example"]);
    let get = |host| server.get_with("/v1/nodes", &[("host", host)]);
    for host in ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80", "Arrays.Example:8080"] {
        get(host).ok();
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "x.arrays.example"] {
        get(host).refused(403, "--hosts");
    }
    let other = [("host", "other.example")];
    Server::start(&["--demo"]).get_with("/metrics", &other).refused(403, "other.example");
    Server::start(&["--demo", "--hosts", "*"]).get_with("/v1/nodes", &other).ok();
}

#[test]
fn without_a_token_or_hosts_only_names_that_no_web_page_can_own_are_served() {
    let server = Server::start(&["--demo"]);
    let get = |host| server.get_with("/v1/nodes", &[("host", host)]);
    let names = ["arrays:8080", "Desk.Local", "host.docker.internal", "a.b.svc", "a.b.svc.local."];
    for host in names.into_iter().chain(["10.1.2.3:80", "[fd00::1]", "a.localhost"]) {
        get(host).ok();
    }
    for host in ["a.example", "a.example.", "example.", "a.local.example", "a.notlocal"] {
        get(host).refused(403, "--hosts");
    }
    let guarded = Server::start(&["--demo", "--token", "sesame"]);
    guarded.get_with("/v1/nodes?access_token=sesame", &[("host", "a.example")]).ok();
    guarded.get_with("/v1/nodes", &[("host", "a.example")]).refused(401, "token");
}

#[test]
fn the_servers_token_guards_every_documented_route() {
    let folder = ramps(&["a"]);
    let server = Server::from(
        hyperslab().arg("serve").arg(folder.path().join("a")).env("HYPERSLAB_TOKEN", "sesame\n"),
    );
    let document = server.get("/openapi.json").ok().json();
    let mut guarded = 0;
    for (path, item) in document["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys() {
            let method = Method::from_bytes(method.to_uppercase().as_bytes()).unwrap();
            let target = path.replace("{path}", "a");
            let request = || server.request(method.clone(), &target);
            if !path.starts_with("/v1/") {
                Reply::of(request()).ok();
                continue;
            }
            for request in [request(), request().bearer_auth("sesam"), request().bearer_auth("")] {
                let reply = Reply::of(request);
                assert_eq!((reply.status, reply.header("www-authenticate")), (401, "Bearer"));
            }
            for request in
                [request().bearer_auth("sesame"), request().query(&[("access_token", "sesame")])]
            {
                let reply = Reply::of(request);
                assert_ne!(reply.status, 401, "{method} {target}");
                assert!(!reply.text().contains("access_token"), "{method} {target}");
                let caching = reply.header("cache-control");
                assert!(caching.starts_with("private") || caching == "no-store", "{target}");
            }
            guarded += 1;
        }
    }
    assert!(guarded >= 6);
    let lowercase = [("authorization", "bearer sesame")];
    assert_eq!(server.get_with("/v1/slice/a", &lowercase).ok().json()["data"], json!([1, 2, 3, 4]));
}

const SOURCES: &str = r#"
    [sources]
    open = { location = "open" }
    red = { location = "red", tokens = ["red-1", "red-2"] }
    blue = { location = "blue", tokens = "blue-1" }
"#;

#[test]
fn a_token_does_not_see_other_sources_even_by_name() {
    let folder = ramps(&["open", "red", "blue"]);
    let server = Server::configured(&folder, SOURCES);
    let names = |query: &str| -> Value {
        let listing = server.get(&format!("/v1/nodes{query}")).ok().json();
        listing["children"].as_array().unwrap().iter().map(|child| child["name"].clone()).collect()
    };
    assert_eq!(names(""), json!(["open"]));
    assert_eq!(names("?access_token=red-2"), json!(["open", "red"]));
    assert_eq!(names("?access_token=blue-1"), json!(["blue", "open"]));
    for (query, status) in [("", 401), ("?access_token=wrong", 401), ("?access_token=red-1", 404)] {
        let [hidden, missing] =
            ["blue", "grey"].map(|name| server.get(&format!("/v1/slice/{name}{query}")));
        assert_eq!(hidden.status, status);
        assert_eq!(hidden.text(), missing.text().replace("grey", "blue"));
    }
    let caching = |target| server.get(target).ok().header("cache-control").to_owned();
    assert_eq!(caching("/v1/slice/open"), "public, max-age=1");
    assert_eq!(caching("/v1/slice/red?access_token=red-1"), "private, max-age=1");
    assert_eq!(caching("/v1/nodes"), "private, no-cache");
    assert!(!server.get("/metrics").text().contains("blue"));
}

#[test]
fn the_servers_token_opens_all_sources_and_closes_the_open_ones() {
    let folder = ramps(&["open", "red", "blue"]);
    let server = Server::configured(&folder, &format!("token = 'master'\n{SOURCES}"));
    server.get("/v1/slice/open").refused(401, "token");
    server.get("/v1/slice/open?access_token=red-1").refused(404, "no source");
    server.get("/v1/slice/red?access_token=red-1").ok();
    server.get("/v1/slice/blue?access_token=master").ok();
}

#[test]
fn no_path_leads_out_of_a_source() {
    let folder = ramps(&["open", "red", "blue"]);
    let server = Server::configured(&folder, SOURCES);
    let absolute = format!("open/{}/red", folder.path().display());
    for path in ["open/../red", "open/%2e%2e/red", "open%2f..%2fred", "open/..%5cred", &absolute] {
        assert_eq!(Wire::get(&server, &format!("/v1/slice/{path}")).status(), 404, "{path}");
    }
}

#[test]
fn tokens_are_never_logged_wherever_they_are_put() {
    let folder = ramps(&["a"]);
    let text =
        "log = 'debug'\n[sources]\na = {location = 'a'}\nb = {location = 'a', tokens = 'sesame'}";
    let server = Server::configured(&folder, text);
    server.get_with("/v1/slice/b", &[("authorization", "Bearer sesame")]).ok();
    for target in [
        "/v1/slice/b?access_token=sesame",
        "/v1/slice/b?access_token=sesame2",
        "/v1/slice/a?sel=0?access_token=sesame",
        "/v1/slice/a?format=raw?access_token=sesame",
        "/v1/slice/a&access_token=sesame",
        "/v1/slice/a%3Faccess_token=sesame",
        "/healthz?access_token=sesame",
    ] {
        server.get(target);
    }
    eventually("the last request was logged", || server.log().contains("/healthz"));
    assert!(!server.log().contains("sesame"), "{}", server.log());
}

#[test]
fn a_redirect_is_followed_only_inside_the_source_or_an_allowed_prefix() {
    let folder = ramps(&["in/a", "in/b", "inner/b"]);
    let [store, other] = [(); 2].map(|()| MockStore::start(&folder));
    let redirect = |to: String| {
        store.set(move |seen| {
            let rest = seen.key.strip_prefix("in/a/c/");
            rest.map_or(Fault::None, |rest| Fault::Redirect(format!("{to}/c/{rest}")))
        });
    };
    let source = format!("{}/in", store.url);
    let server = Server::on(&source, &["--cache-size", "0"]);
    redirect("/in/b".into());
    assert_eq!(server.values("a"), json!([1, 2, 3, 4]));
    redirect("/in/a".into());
    server.get("/v1/slice/data/a").refused(502, "more than 5 times");
    for outside in ["/inner/b".into(), "/in/../inner/b".into(), format!("{}/in/b", other.url)] {
        redirect(outside);
        server.get("/v1/slice/data/a").refused(403, "--allow");
    }
    assert!(other.take().is_empty());
    assert!(store.take().iter().all(|seen| seen.key.split('/').next() == Some("in")));
    let allowing = Server::on(&source, &["--allow", &format!("{}/in/b", other.url)]);
    assert_eq!(allowing.values("a"), json!([1, 2, 3, 4]));
}

#[test]
fn credentials_in_a_url_go_to_its_own_store_and_nowhere_else() {
    let folder = ramps(&["a"]);
    let [store, other] = [(); 2].map(|()| MockStore::start(&folder));
    let location = format!("{}/a?sig=hush", store.url.replace("//", "//me:hush%21@"));
    let arguments = ["--cache-size", "0", "--store-retries", "0", "--allow", &other.url];
    let server = Server::on(location, &arguments);
    assert_eq!(server.values("?sel=0"), 1);
    for seen in store.take() {
        assert_eq!(seen.authorization.as_deref(), Some("Basic bWU6aHVzaCE="));
        assert_eq!(seen.query, "sig=hush");
    }
    let elsewhere = other.url.clone();
    store.set(move |seen| Fault::Redirect(format!("{elsewhere}/{}", seen.key)));
    assert_eq!(server.values("?sel=3"), 4);
    assert_eq!(other.take()[0].authorization, None);
    store.set(|_| Fault::Message(500, "hush"));
    let failed = server.get("/v1/slice/data");
    failed.refused(502, "500");
    eventually("the failure was logged", || server.log().contains("status=502"));
    assert!(!(failed.text() + &server.log()).contains("hush"));
}

#[test]
fn a_token_may_be_a_password_or_a_prefix_and_is_never_logged() {
    let folder = tempfile::tempdir().unwrap();
    write_ramp(&folder, &[2], &[2], json!({}));
    let server = Server::on(&folder, &["--token", "open/sesame", "--log", "debug"]);
    let status = |target: &str| server.get(target).status;
    for route in ["slice/data?sel=1", "zarr/data/c/0", "dap/data.dds", "nodes"] {
        assert_eq!(status(&format!("/token/open%2Fsesame/v1/{route}")), 200);
        assert_eq!(status(&format!("/token/sesame/v1/{route}")), 401);
        let basic = |password| {
            let request = server.request(reqwest::Method::GET, &format!("/v1/{route}"));
            Reply::of(request.basic_auth("anyone", Some(password)))
        };
        assert_eq!((basic("open/sesame").status, basic("sesame").status), (200, 401));
        // A challenge for Basic would make a browser prompt for a password.
        let challenges = basic("").headers.get_all("www-authenticate").iter().count();
        assert_eq!(challenges, if route.starts_with("dap") { 2 } else { 1 });
    }
    assert_eq!(status("/v1/dap/data.dods?data[0]&access_token=open/sesame"), 200);
    assert_eq!(status("/token/open%2Fsesame?x"), 200);
    for misplaced in ["/v1/token/sesame/zarr", "/token/a/token/sesame/v1", "//token/sesame/last"] {
        assert_eq!(status(misplaced), 404);
    }
    eventually("the last request is logged", || server.log().contains("//token/"));
    assert!(server.log().contains("/v1/zarr/data/c/0") && !server.log().contains("sesame"));
}
