//! Tells which format, if any, lies at a key.

use std::sync::Arc;

use super::{Node, Source};
use crate::error::Result;
use crate::format::{Description, Probe, asdf, icechunk, kerchunk, n5, zarr};
use crate::store::{Entry, Evidence};

/// The endings of the files that hold arrays.
const FILE_ENDINGS: [&str; 2] = ["asdf", "json"];
/// Files that describe their folder, and are not nodes themselves.
const FOLDER_METADATA: [&str; 2] = ["zarr.json", "attributes.json"];

/// The ending of `key`, if it is one that a file of arrays has.
pub fn file_ending(key: &str) -> Option<&'static str> {
    let name = key.rsplit('/').next().filter(|name| !FOLDER_METADATA.contains(name))?;
    let (_, ending) = name.rsplit_once('.')?;
    FILE_ENDINGS.into_iter().find(|known| known.eq_ignore_ascii_case(ending))
}

/// The node whose own metadata lies at `key`.
pub async fn detect(source: &Source, probe: &Probe, key: &str) -> Result<Option<Node>> {
    Ok(describe(source, probe, key).await?.map(|description| Node::new(Arc::new(description))))
}

async fn describe(source: &Source, probe: &Probe, key: &str) -> Result<Option<Description>> {
    // References count from the source's own keys, and could otherwise nest without end.
    let in_source = Arc::ptr_eq(&probe.store, &source.store);
    let file = match file_ending(key) {
        Some("asdf") => asdf::detect(probe, key).await?,
        Some(_) if in_source => kerchunk::detect(probe, key, &source.indexes).await?,
        _ => None,
    };
    if file.is_some() {
        return Ok(file);
    }
    if let Some(description) = zarr::detect_v3(probe, key).await? {
        return Ok(Some(description));
    }
    // One more round trip covers the rest.
    let repository = async {
        match in_source {
            true => icechunk::detect(probe, key, &source.revision, &source.indexes).await,
            false => Ok(None),
        }
    };
    let (v2, n5, repository) =
        futures::join!(zarr::detect_v2(probe, key), n5::detect(probe, key), repository,);
    [v2, n5, repository].into_iter().find_map(Result::transpose).transpose()
}

/// A source that has no metadata of its own is a plain folder, unless it is one file.
pub async fn root(source: &Source, probe: &Probe) -> Result<Option<Node>> {
    if !source.entry.is_empty() {
        // It was named on purpose, so its ending does not matter.
        let file = match asdf::detect(probe, &source.entry).await? {
            None => kerchunk::detect(probe, &source.entry, &source.indexes).await?,
            found => found,
        };
        return Ok(file.map(|description| Node::new(Arc::new(description))));
    }
    probe.watch.add(Evidence::lasting(source.store.origin().max_age));
    // A local folder that is gone fails here.
    if !source.store.origin().remote {
        source.store.list("").await?;
    }
    Ok(Some(Node::folder(&source.store, String::new())))
}

/// Whether a listed entry is worth probing.
pub fn may_be_node(entry: &Entry) -> bool {
    !entry.name.starts_with('.') && (entry.is_folder || file_ending(&entry.name).is_some())
}
