//! Repositories that the `icechunk` crate writes on the spot.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use icechunk::format::SnapshotId;
use icechunk::format::format_constants::SpecVersionBin::{self, V1, V2};
use icechunk::format::manifest::{
    Checksum, SecondsSinceEpoch, VirtualChunkLocation, VirtualChunkRef,
};
use icechunk::{Repository, Store};
use serde_json::json;
use tempfile::{TempDir, tempdir};
use tokio::runtime::Runtime;

use crate::check::damaged_keys;
use crate::support::*;

/// Too long to be kept inline.
const CHUNK: usize = 600;

/// The folder `repo`, with the array `g/a` of very many chunks of bytes.
struct Writer {
    folder: TempDir,
    repository: Repository,
    runtime: Runtime,
}

impl Writer {
    fn new(version: SpecVersionBin) -> Self {
        let (folder, runtime) = (tempdir().unwrap(), Runtime::new().unwrap());
        let repository = runtime.block_on(async {
            let storage = icechunk::new_local_filesystem_storage(&folder.path().join("repo")).await;
            Repository::create(storage.unwrap()).spec_version(version).execute().await.unwrap()
        });
        let writer = Self { folder, repository, runtime };
        writer.commit("main", async |store| {
            let group = json!({"zarr_format": 3, "node_type": "group"});
            let array = metadata("uint8", &[1 << 40], &[CHUNK as u64], json!({}));
            let scalar = metadata("uint8", &[], &[], json!({}));
            for (path, document) in
                [("", &group), ("g/", &group), ("g/a/", &array), ("s/", &scalar)]
            {
                store.set(&format!("{path}zarr.json"), document.to_string().into()).await.unwrap();
            }
            store.set("s/c", vec![42].into()).await.unwrap();
        });
        writer
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("repo")
    }

    fn commit(&self, branch: &str, change: impl AsyncFnOnce(&Store)) -> SnapshotId {
        self.runtime.block_on(async {
            let session = self.repository.writable_session(branch).await.unwrap();
            let session = Arc::new(tokio::sync::RwLock::new(session));
            change(&Store::from_session(session.clone()).await).await;
            session.write().await.commit("a change").execute().await.unwrap()
        })
    }

    /// Fills the second chunk of `g/a` with `value`.
    fn fill(&self, branch: &str, value: u8) -> SnapshotId {
        self.commit(branch, async |store| {
            store.set("g/a/c/1", vec![value; CHUNK].into()).await.unwrap()
        })
    }

    /// A configuration whose source `data` is the repository, with `settings` in its table.
    fn config(&self, settings: &str) -> String {
        let file = self.folder.path().join("config.toml");
        put(&file, format!("[sources.data]\nlocation = 'repo'\n{settings}"));
        file.to_str().unwrap().into()
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

#[test]
fn both_formats_are_read_from_a_folder_a_server_and_a_bucket() {
    for version in [V1, V2] {
        let writer = Writer::new(version);
        writer.fill("main", 7);
        let store = MockStore::start(&writer.folder);
        let config = writer.folder.path().join("bucket.toml");
        let table = "[sources.data]\nlocation = 's3://repo'\nanonymous = true";
        put(&config, format!("{table}\noptions = {{ endpoint = '{}', region = 'x' }}", store.url));
        for server in [
            Server::on(writer.path(), &[]),
            Server::on(format!("{}/repo", store.url), &[]),
            Server::start(&["--config", config.to_str().unwrap()]),
        ] {
            assert_eq!(server.values("g/a?sel=[599,600,1200]"), json!([0, 7, 0]));
            assert_eq!(server.values("s"), 42);
            let node = server.get("/v1/nodes/data").ok().json();
            assert_eq!(node["format"], "icechunk");
            let names = node["children"].as_array().unwrap().iter().map(|child| &child["name"]);
            assert_eq!(names.collect::<Vec<_>>(), ["g", "s"]);
        }
    }
}

#[test]
fn a_source_names_its_branch_tag_or_snapshot() {
    for version in [V1, V2] {
        let writer = Writer::new(version);
        let (first, second) = (writer.fill("main", 1), writer.fill("main", 2));
        writer.runtime.block_on(async {
            writer.repository.create_branch("draft", &first).await.unwrap();
            writer.repository.create_tag("v1", &first).await.unwrap();
            writer.repository.create_tag("old", &first).await.unwrap();
            writer.repository.delete_tag("old").await.unwrap();
        });
        writer.fill("main", 3);
        writer.fill("draft", 4);
        let serve = |settings: &str| Server::start(&["--config", &writer.config(settings)]);
        let snapshot = format!("snapshot = '{second}'");
        for (settings, value) in
            [("", 3), ("branch = 'draft'", 4), ("tag = 'v1'", 1), (&snapshot, 2)]
        {
            assert_eq!(serve(settings).values("g/a?sel=600"), value, "{settings}");
        }
        serve("tag = 'old'").get("/v1/nodes/data/g").refused(502, "has no tag 'old'");
        serve("branch = 'v1'").get("/v1/nodes/data").refused(502, "has no branch 'v1'");
        for (settings, words) in
            [("tag = 'a'\nbranch = 'b'", "only one"), ("snapshot = 'x'", "not an id")]
        {
            let arguments = ["info", "data", "--config", &writer.config(settings)];
            let output = hyperslab().args(arguments).output().unwrap();
            assert!(String::from_utf8_lossy(&output.stderr).contains(words), "{output:?}");
        }
    }
}

#[test]
fn a_new_commit_shows() {
    for version in [V1, V2] {
        let writer = Writer::new(version);
        let server = Server::on(&writer.folder, &["--max-age", "50ms"]);
        for value in 1..3 {
            writer.fill("main", value);
            eventually("the commit shows", || server.values("repo/g/a?sel=600") == value);
        }
    }
}

#[test]
fn labels_and_values_come_from_one_commit() {
    let writer = Writer::new(V2);
    let publish = |value: u8| {
        writer.commit("main", async |store| {
            let document = metadata("uint8", &[1], &[1], json!({"dimension_names": ["x"]}));
            for name in ["x", "v"] {
                store.set(&format!("{name}/zarr.json"), document.to_string().into()).await.unwrap();
                store.set(&format!("{name}/c/0"), vec![value].into()).await.unwrap();
            }
        })
    };
    publish(1);
    let server = Server::on(writer.path(), &["--max-age", "20ms"]);
    std::thread::scope(|scope| {
        let commits = scope.spawn(|| (2..40).for_each(|value| _ = publish(value)));
        let mut answers = 0;
        while !commits.is_finished() {
            // A request may be overtaken at every attempt, which is an error and no mixture.
            let table = server.get("/v1/slice/data/v?format=csv").text();
            let Some((label, value)) =
                table.strip_prefix("x,value\n").and_then(|row| row.trim().split_once(','))
            else {
                continue;
            };
            assert_eq!(label, value);
            answers += 1;
        }
        assert!(answers > 0);
    });
}

#[test]
fn a_virtual_chunk_needs_permission_and_the_recorded_version() {
    let (writer, outside) = (Writer::new(V2), tempdir().unwrap());
    let file = outside.path().join("data.bin");
    put(&file, [[1].as_slice(), &[9; CHUNK]].concat());
    let store = MockStore::start(&outside);
    let (local, remote) = (format!("file://{}", file.display()), format!("{}/data.bin", store.url));
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    let etag = Reply::of(client.head(&remote)).header("etag").to_owned();
    let tagged = |etag: &str| Some(Checksum::ETag(icechunk::storage::ETag(etag.into())));
    let until = |seconds| Some(Checksum::LastModified(SecondsSinceEpoch(seconds)));
    let chunks = [
        (&local, None, true),
        (&local, until(u32::MAX), true),
        (&local, until(1), false),
        (&remote, until(1_700_000_000), true),
        (&remote, until(1_699_999_999), false),
        (&remote, tagged(&etag), true),
        (&remote, tagged("another"), false),
    ];
    writer.commit("main", async |store| {
        for (n, (url, checksum, _)) in chunks.iter().enumerate() {
            let location = VirtualChunkLocation::from_url(url).unwrap();
            let checksum = checksum.clone();
            let chunk = VirtualChunkRef { location, offset: 1, length: CHUNK as u64, checksum };
            store.set_virtual_ref(&format!("g/a/c/{n}"), chunk, false).await.unwrap();
        }
    });
    let strict = Server::on(writer.path(), &[]);
    let server = Server::on(writer.path(), &["--allow", &local, "--allow", &store.url]);
    for (n, (.., is_current)) in chunks.into_iter().enumerate() {
        let target = format!("/v1/slice/data/g/a?sel={}", n * CHUNK);
        strict.get(&target).refused(403, "--allow");
        if is_current {
            assert_eq!(server.get(&target).ok().json()["data"], 9);
        } else {
            server.get(&target).refused(502, &format!("g/a/c/{n}: its file has changed"));
        }
    }
}

#[test]
fn a_lost_or_torn_file_is_damage() {
    let writer = Writer::new(V2);
    writer.fill("main", 7);
    assert_eq!(damaged_keys(writer.path()), [""; 0]);
    let read = || Server::on(writer.path(), &[]).get("/v1/slice/data/g/a?sel=600");
    files_in(&writer.path().join("chunks")).for_each(|file| std::fs::remove_file(file).unwrap());
    read().refused(502, "g/a/c/1: it refers to chunks/");
    assert_eq!(damaged_keys(writer.path()), ["g/a/c/1"]);
    for folder in ["manifests", "snapshots"] {
        for file in files_in(&writer.path().join(folder)) {
            put(&file, &std::fs::read(&file).unwrap()[..60]);
        }
        read().refused(502, &format!("{folder}/"));
    }
    put(writer.path().join("repo"), "");
    read().refused(502, "repo: it is not a valid Icechunk file");
}

#[test]
fn a_file_that_is_merely_called_repo_is_ignored() {
    let folder = tempdir().unwrap();
    put(folder.path().join("repo"), "#!/bin/sh");
    assert_eq!(Server::on(&folder, &[]).get("/v1/nodes/data").ok().json()["format"], "folder");
}
