//! Tells which format, if any, lies at a key.

use std::sync::Arc;

use super::{Node, Source};
use crate::error::{Error, Result};
use crate::format::{Description, Probe, icechunk, kit, n5, parquet, zarr};
use crate::store::{Entry, Versions};

/// The node whose own metadata lies at `key`.
pub async fn detect(source: &Source, probe: &Probe, key: &str) -> Result<Option<Node>> {
    Ok(describe(source, probe, key).await?.map(|description| Node::new(Arc::new(description))))
}

async fn describe(source: &Source, probe: &Probe, key: &str) -> Result<Option<Description>> {
    // References count from the source's own keys, and could otherwise nest without end.
    let in_source = Arc::ptr_eq(&probe.store, &source.store);
    if in_source
        && kit::has_known_ending(key)
        && let Some(file) = kit::detect(probe, key).await?
    {
        return Ok(Some(file));
    }
    if let Some(description) = zarr::detect_v3(probe, key).await? {
        return Ok(Some(description));
    }
    // One more round trip covers the rest.
    let repository = async {
        match in_source {
            true => icechunk::detect(probe, key, &source.revision).await,
            false => Ok(None),
        }
    };
    let (v2, n5, repository) =
        futures::join!(zarr::detect_v2(probe, key), n5::detect(probe, key), repository,);
    // The store has just said that a key is absent, so this is a web server that hides dot files.
    let hidden = |error: Error| if error.is_denied() { Ok(None) } else { Err(error) };
    match [v2.or_else(hidden), n5, repository].into_iter().find_map(Result::transpose) {
        None if in_source => parquet::partitions::detect(probe, key).await.or_else(hidden),
        found => found.transpose(),
    }
}

/// A source that has no metadata of its own is a plain folder, unless it is one file.
pub async fn root(source: &Source, probe: &Probe) -> Result<Option<Node>> {
    if !source.entry.is_empty() {
        // It was named on purpose, so its ending does not matter.
        let file = kit::detect(probe, &source.entry).await?;
        return Ok(file.map(|description| Node::new(Arc::new(description))));
    }
    if let Some(Source { store, links, entry, .. }) = source.as_file.as_deref() {
        // Servers answer for a folder in many ways, none of which is this source's fault.
        let probe = Probe { links: links.clone(), ..probe.on(store.clone()) };
        if let Ok(Some(file)) = kit::File::open(&probe, entry).await
            && let Some(description) = kit::describe(file).await?
        {
            return Ok(Some(Node::new(Arc::new(description))));
        }
    }
    probe.watch.add(Versions::lasting(source.store.origin().max_age));
    // A local folder that is gone fails here.
    if !source.store.origin().remote {
        source.store.list("").await?;
    }
    Ok(Some(Node::folder(&source.store, String::new())))
}

/// Whether a listed entry is worth probing.
pub fn may_be_node(entry: &Entry) -> bool {
    !entry.name.starts_with('.') && (entry.is_folder || kit::has_known_ending(&entry.name))
}
