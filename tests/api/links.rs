//! Symbolic links and references are followed within their source, or under `--allow`.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::kerchunk::zarray;
use crate::support::*;

/// Holds the source `in`, and beside it `out` and `outer`. Each has `two.bin` and the array `a`.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(tempdir().unwrap());
        for (folder, first) in [("in", 1), ("out", 3), ("outer", 5)] {
            put(site.path(folder).join("two.bin"), [first, first + 1]);
            write_ramp(site.path(folder).join("a"), &[2], &[2], json!({}));
        }
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    /// Writes `in/sub/refs.json`, whose array number `n` lies in `targets[n]`.
    fn refer(&self, targets: &[&str]) {
        let mut references = json!({});
        for (n, target) in targets.iter().enumerate() {
            references[format!("{n}/.zarray")] = zarray(2);
            references[format!("{n}/0")] = json!([target, 0, 2]);
        }
        put(self.path("in/sub/refs.json"), references.to_string());
    }
}

fn referred(server: &Server, n: usize) -> Reply {
    server.get(&format!("/v1/slice/data/sub/refs.json/{n}?format=raw"))
}

#[test]
fn a_symbolic_link_leaves_its_source_only_if_allowed() {
    let site = Site::new();
    for (target, name) in [("a", "near"), ("../out/a", "far"), ("../outer/a", "farther")] {
        symlink(target, site.path("in").join(name)).unwrap();
    }
    let server = Server::on(site.path("in"), &[]);
    assert_eq!(server.values("near"), json!([1, 2]));
    server.get("/v1/slice/data/far").refused(403, "--allow");
    server.get("/v1/nodes/data/far").refused(403, "--allow");
    server.get("/v1/slice/data/..%2Fout%2Fa").refused(404, "'..'");
    let server = Server::on(site.path("in"), &["--allow", &site.text("out")]);
    assert_eq!(server.values("far"), json!([1, 2]));
    server.get("/v1/slice/data/farther").refused(403, "--allow");
}

#[test]
fn a_chunk_behind_a_refused_or_broken_link_is_not_fill() {
    let site = Site::new();
    let server = Server::on(site.path("in"), &[]);
    for (target, status) in [("out/a/c/0", 403), ("in/gone", 502)] {
        std::fs::remove_file(site.path("in/a/c/0")).unwrap();
        symlink(site.path(target), site.path("in/a/c/0")).unwrap();
        server.get("/v1/slice/data/a").refused(status, "a/c/0: a symbolic link");
    }
}

#[test]
fn a_reference_within_the_source_is_followed_however_it_is_spelled() {
    let site = Site::new();
    symlink("in", site.path("alias")).unwrap();
    put(site.path("in/50% #1.bin"), [1, 2]);
    let targets = [
        "../two.bin",
        "../../in/two.bin",
        &site.text("in/two.bin"),
        &site.text("alias/two.bin"),
        &format!("file://{}", site.text("in/50% #1.bin")),
    ];
    site.refer(&targets);
    for source in ["in", "alias", "out/../in"] {
        let server = Server::on(site.path(source), &[]);
        (0..targets.len()).for_each(|n| assert_eq!(referred(&server, n).ok().body, [1, 2]));
    }
}

#[test]
fn a_reference_leaves_its_source_only_if_allowed() {
    let site = Site::new();
    symlink("../out", site.path("in/door")).unwrap();
    let (absolute, sneaking) = (site.text("out/two.bin"), site.text("out/../outer/two.bin"));
    site.refer(&[
        "../../out/two.bin",
        &absolute,
        "../door/two.bin",
        &sneaking,
        "../../outer/two.bin",
    ]);
    let server = Server::on(site.path("in"), &[]);
    (0..5).for_each(|n| referred(&server, n).refused(403, "--allow"));
    for prefix in [site.text("out"), absolute] {
        let server = Server::on(site.path("in"), &["--allow", &prefix]);
        (0..3).for_each(|n| assert_eq!(referred(&server, n).ok().body, [3, 4]));
        (3..5).for_each(|n| referred(&server, n).refused(403, "--allow"));
    }
}

#[test]
fn a_source_that_is_one_file_refers_only_into_its_folder() {
    let site = Site::new();
    put(site.path("in/sub/own.bin"), [8, 9]);
    site.refer(&["own.bin", "../two.bin"]);
    let server = Server::on(site.path("in/sub/refs.json"), &[]);
    assert_eq!(server.values("0"), json!([8, 9]));
    server.get("/v1/slice/data/1").refused(403, "--allow");
}

#[test]
fn errors_under_a_wide_prefix_show_no_path_of_the_host() {
    let site = Site::new();
    put(site.path("out/short.bin"), [1]);
    symlink("nowhere", site.path("out/broken.bin")).unwrap();
    site.refer(&["../../out/gone.bin", "../../out/short.bin", "../../out/broken.bin"]);
    let server = Server::on(site.path("in"), &["--allow", &site.text("")]);
    for (n, name) in ["gone.bin", "short.bin", "broken.bin"].into_iter().enumerate() {
        let reply = referred(&server, n);
        reply.refused(502, name);
        assert!(!reply.text().contains("out/"), "{}", reply.text());
    }
}

#[test]
fn a_remote_reference_is_not_even_asked_for_unless_allowed() {
    let site = Site::new();
    let store = MockStore::start(&site.0);
    let url = |path: &str| format!("{}/{path}", store.url);
    let targets = [
        &url("out/two.bin"),
        "../../out/two.bin",
        &url("outer/two.bin"),
        &url("out/%2e%2e/outer/two.bin"),
        "../../../out/two.bin",
        &site.text("in/two.bin"),
        &url("out/two.bin?version=1"),
    ];
    site.refer(&targets);
    let server = Server::on(url("in"), &[]);
    (0..6).for_each(|n| referred(&server, n).refused(403, "--allow"));
    assert!(store.take().iter().all(|seen| seen.key.split('/').next() == Some("in")));
    let server = Server::on(url("in"), &["--allow", &url("out")]);
    (0..2).for_each(|n| assert_eq!(referred(&server, n).ok().body, [3, 4]));
    (2..6).for_each(|n| referred(&server, n).refused(403, "--allow"));
    referred(&server, 6).refused(501, "query");
}

#[test]
fn a_bucket_is_reached_with_the_options_of_a_local_source() {
    let site = Site::new();
    put(site.path("out/50% #1.bin"), [3, 4]);
    site.refer(&["s3://out/two.bin", "s3a://out/50% #1.bin", "s3://outer/two.bin"]);
    let store = MockStore::start(&site.0);
    let config = format!(
        "allow = ['s3://out']\n[sources.data]\nlocation = 'in'\nanonymous = true\n\
         options = {{ endpoint = '{}', region = 'local' }}",
        store.url
    );
    put(site.path("config.toml"), config);
    let server = Server::start(&["--config", &site.text("config.toml")]);
    (0..2).for_each(|n| assert_eq!(referred(&server, n).ok().body, [3, 4]));
    referred(&server, 2).refused(403, "--allow");
}
