//! Icechunk repositories, formats 1 and 2.
//!
//! The `icechunk-format` crate parses their files. Every byte comes through the source's own store,
//! so credentials, retries and the rules for links are those of any other format.

mod file;
mod snapshot;
mod stamp;

use std::collections::HashMap;
use std::sync::Arc;

use file::Files;
use icechunk_format::format_constants::{FileTypeBin, ICECHUNK_FORMAT_MAGIC_BYTES};
use icechunk_format::repo_info::RepoInfo;
use icechunk_format::snapshot::Snapshot;
use icechunk_format::{REPO_INFO_FILE_PATH, SnapshotId};
use serde::Deserialize;
use snapshot::SnapshotStore;

use super::kit::File;
use super::{Description, Probe, zarr};
use crate::error::{Error, Result, bail, error, excerpt};
use crate::store::{Want, join};

const MAIN: &str = "main";

/// Which version of a repository is served.
#[derive(Clone, Debug)]
pub enum Revision {
    Branch(String),
    Tag(String),
    Snapshot(SnapshotId),
}

impl Default for Revision {
    fn default() -> Self {
        Self::Branch(MAIN.into())
    }
}

impl Revision {
    /// From a source's settings, of which one at most is given.
    pub fn new(branch: Option<&str>, tag: Option<&str>, snapshot: Option<&str>) -> Result<Self> {
        Ok(match (branch, tag, snapshot) {
            (branch, None, None) => Self::Branch(branch.unwrap_or(MAIN).into()),
            (None, Some(tag), None) => Self::Tag(tag.into()),
            (None, None, Some(id)) => Self::Snapshot(id.try_into().map_err(|_| {
                error!(BadRequest, "snapshot: '{}' is not an id of 20 characters", excerpt(id))
            })?),
            _ => bail!(BadRequest, "give only one of branch, tag and snapshot"),
        })
    }
}

/// The repository at `key`, if there is one. Telling takes one round trip.
pub async fn detect(probe: &Probe, key: &str, revision: &Revision) -> Result<Option<Description>> {
    let files = Files::new(probe, key);
    let (info, main) = (join(key, REPO_INFO_FILE_PATH), ref_key(key, "branch", MAIN));
    let (file, main) = futures::join!(
        File::open(probe, &info),
        probe.watch.open(&probe.store, &main, Want::Nothing)
    );
    // A repository whose migration is unfinished has both, and is of format 2.
    let (id, containers) = match file? {
        Some(file) if is_repository(probe, key, &file).await? => {
            let bytes = file.read(0..file.len()).await?;
            let found = files.parse(&bytes, FileTypeBin::RepoInfo, |_, body| {
                RepoInfo::from_buffer(body)
                    .map(|info| (resolve(&info, revision), containers(&info)))
            });
            found.and_then(|(id, containers)| Ok((id?, containers))).map_err(|e| e.at(&info))?
        }
        _ if main?.is_some() => (resolve_v1(probe, key, revision).await?, HashMap::new()),
        _ => return Ok(None),
    };
    let store = SnapshotStore::open(files, &id, containers).await?;
    zarr::root(probe, Arc::new(store), "icechunk").await.map(Some)
}

/// Tells a file that is merely called `repo` from one that is damaged.
async fn is_repository(probe: &Probe, key: &str, file: &File) -> Result<bool> {
    let first = join(key, &format!("snapshots/{}", Snapshot::INITIAL_SNAPSHOT_ID));
    Ok(file.start().starts_with(ICECHUNK_FORMAT_MAGIC_BYTES)
        || probe.watch.open(&probe.store, &first, Want::Nothing).await?.is_some())
}

fn lacking(kind: &str, name: &str) -> Error {
    error!(Damaged, "the repository has no {kind} '{}'", excerpt(name))
}

fn resolve(info: &RepoInfo, revision: &Revision) -> Result<SnapshotId> {
    match revision {
        Revision::Branch(name) => info.resolve_branch(name).map_err(|_| lacking("branch", name)),
        Revision::Tag(name) => info.resolve_tag(name).map_err(|_| lacking("tag", name)),
        Revision::Snapshot(id) => Ok(id.clone()),
    }
}

fn ref_key(root: &str, kind: &str, name: &str) -> String {
    join(root, &format!("refs/{kind}.{name}/ref.json"))
}

async fn resolve_v1(probe: &Probe, root: &str, revision: &Revision) -> Result<SnapshotId> {
    let (kind, name) = match revision {
        Revision::Branch(name) => ("branch", name),
        Revision::Tag(name) => ("tag", name),
        Revision::Snapshot(id) => return Ok(id.clone()),
    };
    let key = ref_key(root, kind, name);
    let is_deleted = kind == "tag" && probe.bytes(&format!("{key}.deleted")).await?.is_some();
    let document = probe.json(&key).await?.filter(|_| !is_deleted);
    let document = document.ok_or_else(|| lacking(kind, name).at(&key))?;
    let id = document["snapshot"].as_str().and_then(|id| id.try_into().ok());
    id.ok_or_else(|| error!(Damaged, "{key}: it names no snapshot"))
}

/// The URL prefix of each named container of virtual chunks.
fn containers(info: &RepoInfo) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct VirtualContainer {
        name: Option<String>,
        url_prefix: String,
    }
    #[derive(Deserialize)]
    struct Config {
        virtual_chunk_containers: Option<HashMap<String, VirtualContainer>>,
    }
    // Only a chunk that names a container needs these, and it fails if its own is missing.
    let all = info.config::<Config>().ok().flatten().and_then(|it| it.virtual_chunk_containers);
    all.into_iter().flatten().filter_map(|(_, it)| Some((it.name?, it.url_prefix))).collect()
}
