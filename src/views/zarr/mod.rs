//! Any node as plain Zarr v3: a regular grid of chunks that every client decodes.

mod attributes;
mod chunk;
mod compression;
mod document;
mod grid;
mod ome;
mod spelling;

use bytes::Bytes;
use chunk::ViewChunk;

use super::served::Served;
use crate::catalog::{Node, Snapshot};
use crate::dataset::{Variable, is_variable};
use crate::error::{Error, Kind, Result, error, excerpt};

/// What becomes of the arrays that AnnData stores in parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ColumnParts {
    /// A sparse matrix or a column is one dense array.
    Joined,
    /// They stay the groups that AnnData reads.
    Kept,
}

#[derive(Clone)]
pub struct ZarrView {
    pub snapshot: Snapshot,
    pub parts: ColumnParts,
}

/// What a key of the view names.
pub enum ViewObject {
    /// A media type, and the content.
    Document(&'static str, Bytes),
    Chunk(Box<ViewChunk>),
}

impl ZarrView {
    /// Reads no chunk. The error is `NotFound` only if nothing is there.
    pub async fn find(&self, key: &str) -> Result<ViewObject> {
        if let Some((path, cell)) = split_chunk_key(key)
            && let Some(array) = self.owner(path).await.map_err(never_absent)?
        {
            let chunk = ViewChunk::new(&array, &cell).ok_or_else(|| no_key(key))?;
            return Ok(ViewObject::Chunk(chunk.into()));
        }
        let (view, key) = (self.clone(), key.to_owned());
        self.snapshot.engine().run(async move { view.metadata(&key).await }).await
    }

    /// The array at `path`, if there is one.
    async fn owner(&self, path: &str) -> Result<Option<Served>> {
        match self.snapshot.node(path).await {
            Err(error) if error.kind() == Kind::NotFound => Ok(None),
            node => self.array(path, &*node?, false).await,
        }
    }

    async fn metadata(&self, key: &str) -> Result<ViewObject> {
        if let Some(path) = key.strip_suffix("/zarr.json") {
            return Ok(ViewObject::Document("application/json", self.document(path).await?.into()));
        }
        if let Some(xml) = ome::xml(&self.snapshot, key).await? {
            return Ok(ViewObject::Document("application/xml", xml));
        }
        // Clients probe for Zarr v2, which need not cost a search of the store.
        let is_probe = key.rsplit('/').next().is_some_and(|name| name.starts_with(".z"));
        let path = key.trim_end_matches('/');
        let node = if is_probe { None } else { Some(self.snapshot.node(path).await?) };
        if node.is_some_and(|node| !self.is_array(&node)) {
            return Ok(ViewObject::Document("text/html", self.listing(path).await?.into()));
        }
        Err(no_key(key))
    }

    fn is_array(&self, node: &Node) -> bool {
        let encoding = node.attributes().get("encoding-type");
        let is_anndatas = encoding.is_some_and(|kind| kind == "csr_matrix" || kind == "csc_matrix");
        match self.parts {
            ColumnParts::Joined => is_variable(node),
            ColumnParts::Kept => {
                node.array.as_ref().is_some_and(|array| !(array.sparse && is_anndatas))
            }
        }
    }

    /// `None` for a group.
    async fn array(&self, path: &str, node: &Node, needs_names: bool) -> Result<Option<Served>> {
        if !self.is_array(node) {
            return Ok(None);
        }
        let variable = Variable::open_as(&self.snapshot, path, needs_names).await?;
        Ok(Some(match self.parts {
            // AnnData 0.7 has codes in place of a categorical.
            ColumnParts::Kept if variable.is_nullable() => Served::stored(variable),
            _ => Served::new(variable)?,
        }))
    }
}

impl ViewObject {
    pub fn media_type(&self) -> &'static str {
        match self {
            Self::Document(media_type, _) => media_type,
            Self::Chunk(_) => "application/octet-stream",
        }
    }

    /// The length, if it is known without reading.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Document(_, bytes) => Some(bytes.len() as u64),
            Self::Chunk(chunk) => chunk.length(),
        }
    }

    pub async fn read(self, snapshot: &Snapshot) -> Result<Bytes> {
        match self {
            Self::Document(_, bytes) => Ok(bytes),
            Self::Chunk(chunk) => chunk.read(snapshot.reading()).await.map_err(never_absent),
        }
    }
}

fn no_key(key: &str) -> Error {
    error!(
        NotFound,
        "there is no key '{}'; the view has a zarr.json for each node, and chunks below c/",
        excerpt(key)
    )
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
