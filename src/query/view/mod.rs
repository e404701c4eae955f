//! Any node as plain Zarr v3: a regular grid of uncompressed chunks that hold the stored values.

mod attributes;
mod chunk;
mod document;
mod grid;
mod spelling;

use bytes::Bytes;
use chunk::Chunk;

use crate::catalog::Snapshot;
use crate::error::{Error, Kind, Result, error, excerpt};

/// What a key of the view names.
pub enum Object {
    Document(Bytes),
    Chunk(Chunk),
}

impl Object {
    /// Reads no chunk. The error is `NotFound` only if nothing is there.
    pub async fn find(snapshot: &Snapshot, key: &str) -> Result<Self> {
        if let Some(path) = key.strip_suffix("/zarr.json") {
            let (engine, snapshot, path) = (snapshot.engine(), snapshot.clone(), path.to_owned());
            let document = engine.run(async move { document::complete(&snapshot, &path).await });
            return Ok(Self::Document(document.await?.into()));
        }
        let absent = || {
            error!(
                NotFound,
                "there is no key '{}'; the view has a zarr.json for each node, and chunks below c/",
                excerpt(key)
            )
        };
        let (path, cell) = split_chunk_key(key).ok_or_else(absent)?;
        let node = snapshot.node(path).await.map_err(|error| match error.kind() {
            Kind::NotFound => error,
            _ => never_absent(error),
        })?;
        Chunk::new(&node, &cell).map(Self::Chunk).ok_or_else(absent)
    }

    pub fn media_type(&self) -> &'static str {
        match self {
            Self::Document(_) => "application/json",
            Self::Chunk(_) => "application/octet-stream",
        }
    }

    /// The length, if it is known without reading.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Document(bytes) => Some(bytes.len() as u64),
            Self::Chunk(chunk) => chunk.length(),
        }
    }

    pub async fn read(self, snapshot: &Snapshot) -> Result<Bytes> {
        match self {
            Self::Document(bytes) => Ok(bytes),
            Self::Chunk(chunk) => chunk.read(snapshot.reading()).await.map_err(never_absent),
        }
    }
}

/// Clients take 404, and some 403, for a chunk of fill values.
fn never_absent(error: Error) -> Error {
    match error.kind() {
        Kind::NotFound | Kind::Forbidden => error!(StoreFailed, "{error}"),
        _ => error,
    }
}

/// `a/c/0/1` is the cell `[0, 1]` of the array `a`.
fn split_chunk_key(key: &str) -> Option<(&str, Vec<u64>)> {
    let (mut path, mut last) = key.rsplit_once('/')?;
    let mut cell = Vec::new();
    while last != "c" {
        cell.push(last.parse().ok().filter(|number: &u64| number.to_string() == last)?);
        (path, last) = path.rsplit_once('/')?;
    }
    cell.reverse();
    Some((path, cell))
}
